//! The conformance suite of the backends. Each case gets two handles on one new store, as two nodes would have.

use std::time::Duration;

use futures_util::future::join_all;
use gaptcha_store::{
    Bucket, ConsumeRequest, ConsumeResult, Epoch, HourlyCounter, SingleUseId, Site, Store,
    StoreError, Timestamp,
};

const HOUR: Duration = Duration::from_hours(1);

macro_rules! on_both_stores {
    ($($case:ident),* $(,)?) => {
        mod sqlite {$(
            #[tokio::test]
            async fn $case() {
                let directory = tempfile::tempdir().unwrap();
                let open = async || gaptcha_store::Store::open_sqlite(directory.path()).await.unwrap();
                super::$case(&[open().await, open().await]).await.unwrap();
            }
        )*}
        mod redis {$(
            #[tokio::test]
            #[ignore = "needs redis-server"]
            async fn $case() {
                let server = crate::redis_server::RedisServer::start(&[]);
                let nodes = [server.connect_store().await.unwrap(), server.connect_store().await.unwrap()];
                super::$case(&nodes).await.unwrap();
            }
        )*}
    };
}

on_both_stores! {
    one_of_100_concurrent_requests_redeems_an_id,
    an_id_past_its_retention_is_stale,
    concurrent_requests_share_a_bucket_exactly,
    a_bucket_refills_steadily,
    a_refused_request_changes_nothing,
    each_request_of_a_batch_gets_its_own_result,
    each_query_of_a_batch_gets_its_own_states,
    a_refund_never_overfills_a_bucket,
    sites_are_seen_by_every_node_at_once,
    concurrent_updates_are_all_applied,
    a_rotated_secret_lasts_for_the_overlap,
    a_pass_code_works_once,
    nodes_agree_on_their_keys,
    counters_accumulate,
}

type TestResult = Result<(), StoreError>;

pub(crate) fn redeem_now(id: SingleUseId) -> ConsumeRequest {
    ConsumeRequest::for_id(id, Timestamp::now())
}

pub(crate) fn charge_now(buckets: Vec<Bucket>) -> ConsumeRequest {
    ConsumeRequest::for_buckets(buckets, Timestamp::now())
}

fn rate_limited(retry_after: Duration) -> ConsumeResult {
    ConsumeResult::RateLimited { bucket_index: 0, retry_after }
}

pub(crate) async fn issue_id(store: &Store) -> Result<SingleUseId, StoreError> {
    Ok(SingleUseId {
        value: rand::random(),
        expires_at: Timestamp::now() + HOUR,
        epoch: store.get_catalog().await?.epoch,
    })
}

async fn count_consumed(nodes: &[Store; 2], request: ConsumeRequest) -> Result<usize, StoreError> {
    let results =
        join_all((0..100).map(|index| nodes[index % 2].try_consume(request.clone()))).await;
    results.into_iter().map(|result| Ok(usize::from(result? == ConsumeResult::Consumed))).sum()
}

async fn add_site(store: &Store) -> Result<(Site, String), StoreError> {
    let mut site = Site::new("shop", Vec::new());
    let secret = site.rotate_secret(Timestamp::now());
    store.add_site(&site).await?;
    Ok((site, secret))
}

async fn one_of_100_concurrent_requests_redeems_an_id(nodes: &[Store; 2]) -> TestResult {
    let id = issue_id(&nodes[0]).await?;
    assert_eq!(nodes[1].get_idempotency_hash(&id).await?, None);
    assert_eq!(
        count_consumed(nodes, ConsumeRequest { idempotency_hash: vec![0, 255], ..redeem_now(id) })
            .await?,
        1
    );
    assert_eq!(nodes[1].get_idempotency_hash(&id).await?, Some(vec![0, 255]));

    let mut foreign = issue_id(&nodes[0]).await?;
    foreign.epoch.0 ^= 1;
    assert_eq!(nodes[0].try_consume(redeem_now(foreign)).await?, ConsumeResult::Stale);
    Ok(())
}

async fn an_id_past_its_retention_is_stale([store, _]: &[Store; 2]) -> TestResult {
    // It was valid when the caller checked it, an hour ago.
    let then = Timestamp(Timestamp::now().0 - HOUR.as_micros() as i64);
    let id = SingleUseId { expires_at: then.plus_seconds(1), ..issue_id(store).await? };
    assert_eq!(
        store.try_consume(ConsumeRequest { now: then, ..redeem_now(id) }).await?,
        ConsumeResult::Stale
    );
    Ok(())
}

async fn concurrent_requests_share_a_bucket_exactly(nodes: &[Store; 2]) -> TestResult {
    for capacity in [0, 1, 7] {
        let bucket = Bucket::new(capacity.to_string(), capacity, HOUR);
        assert_eq!(count_consumed(nodes, charge_now(vec![bucket])).await?, capacity as usize);
    }
    Ok(())
}

async fn a_bucket_refills_steadily([store, other]: &[Store; 2]) -> TestResult {
    let buckets = vec![Bucket::new("b", 2, HOUR)];
    let start = Timestamp::now();
    let at = |seconds| ConsumeRequest {
        now: start.plus_seconds(seconds),
        ..charge_now(buckets.clone())
    };
    assert_eq!(
        [store.try_consume(at(0)).await?, store.try_consume(at(0)).await?],
        [ConsumeResult::Consumed; 2]
    );
    assert_eq!(store.try_consume(at(600)).await?, rate_limited(HOUR / 3));
    let state = other.get_bucket_states(buckets.clone(), start.plus_seconds(900)).await?[0];
    assert_eq!((state.used, state.retry_after), (1.5, HOUR / 4));
    assert_eq!(store.try_consume(at(1800)).await?, ConsumeResult::Consumed);
    assert_eq!(store.try_consume(at(1800)).await?, rate_limited(HOUR / 2));
    Ok(())
}

async fn a_refused_request_changes_nothing([store, _]: &[Store; 2]) -> TestResult {
    let buckets = vec![Bucket::new("available", 5, HOUR), Bucket::new("empty", 0, HOUR)];
    let id = issue_id(store).await?;
    let request =
        |buckets: &[Bucket]| ConsumeRequest { buckets: buckets.to_vec(), ..redeem_now(id) };
    std::assert_matches!(
        store.try_consume(request(&buckets)).await?,
        ConsumeResult::RateLimited { .. }
    );
    assert_eq!(store.try_consume(request(&[])).await?, ConsumeResult::Consumed);
    assert_eq!(store.try_consume(request(&buckets[..1])).await?, ConsumeResult::AlreadyConsumed);
    assert_eq!(store.get_bucket_states(buckets.clone(), Timestamp::now()).await?[0].used, 0.0);
    Ok(())
}

async fn each_request_of_a_batch_gets_its_own_result([store, _]: &[Store; 2]) -> TestResult {
    let (id, other) = (issue_id(store).await?, issue_id(store).await?);
    let foreign = SingleUseId { epoch: Epoch(id.epoch.0 ^ 1), ..other };
    let (now, buckets) = (Timestamp::now(), vec![Bucket::new("b", 1, HOUR)]);
    let cases = [
        (Some(foreign), &buckets[..], ConsumeResult::Stale),
        (Some(id), &[], ConsumeResult::Consumed),
        (None, &buckets, ConsumeResult::Consumed),
        (Some(other), &buckets, rate_limited(HOUR)),
        (Some(id), &[], ConsumeResult::AlreadyConsumed),
        (Some(other), &[], ConsumeResult::Consumed),
    ];
    let requests = cases.map(|(id, buckets, _)| {
        store.try_consume(ConsumeRequest { id, now, ..charge_now(buckets.to_vec()) })
    });
    for (result, (.., expected)) in join_all(requests).await.into_iter().zip(cases) {
        assert_eq!(result?, expected);
    }
    Ok(())
}

async fn each_query_of_a_batch_gets_its_own_states([store, other]: &[Store; 2]) -> TestResult {
    let now = Timestamp::now();
    // Each bucket is named after its number of charges.
    let buckets = |used: &[u8]| used.iter().map(|n| Bucket::new(n.to_string(), 9, HOUR)).collect();
    for charged in [&[1, 2][..], &[2]] {
        store.try_consume(ConsumeRequest { now, ..charge_now(buckets(charged)) }).await?;
    }
    assert_eq!(other.get_bucket_states(Vec::new(), now).await?, []);
    let queries = [&[2, 0, 1][..], &[1], &[], &[0, 2]];
    let results = join_all(queries.map(|query| other.get_bucket_states(buckets(query), now))).await;
    for (query, states) in queries.into_iter().zip(results) {
        assert_eq!(states?.iter().map(|state| state.used as u8).collect::<Vec<_>>(), query);
    }
    Ok(())
}

async fn a_refund_never_overfills_a_bucket(nodes: &[Store; 2]) -> TestResult {
    let bucket = Bucket::new("b", 3, HOUR);
    for (refund_count, remaining) in [(2, 3), (1, 1), (5, 3)] {
        for _ in 0..refund_count {
            nodes[0].refund_unit(bucket.clone()).await?;
        }
        assert_eq!(count_consumed(nodes, charge_now(vec![bucket.clone()])).await?, remaining);
    }
    Ok(())
}

async fn sites_are_seen_by_every_node_at_once([store, other]: &[Store; 2]) -> TestResult {
    assert!(other.get_catalog().await?.is_empty());
    let (site, _) = add_site(store).await?;
    assert_eq!(other.get_catalog().await?.get_site(&site.key).map(|site| &**site), Some(&site));
    std::assert_matches!(add_site(other).await, Err(StoreError::NameTaken(_)));
    store.remove_site("shop").await?;
    assert!(other.get_catalog().await?.is_empty());
    std::assert_matches!(other.remove_site("shop").await, Err(StoreError::NoSuchSite(_)));
    Ok(())
}

async fn concurrent_updates_are_all_applied(nodes: &[Store; 2]) -> TestResult {
    let (site, _) = add_site(&nodes[0]).await?;
    let edits =
        (0..10).map(|index| nodes[index % 2].update_site("shop", |site| site.allowance += 1));
    join_all(edits).await.into_iter().try_for_each(|edited| edited.map(drop))?;
    assert_eq!(nodes[0].get_catalog().await?.list_sites()[0].allowance, site.allowance + 10);
    Ok(())
}

async fn a_rotated_secret_lasts_for_the_overlap([store, other]: &[Store; 2]) -> TestResult {
    let (_, old) = add_site(store).await?;
    let end = Timestamp::now() + HOUR;
    let (_, new) = store.update_site("shop", |site| site.rotate_secret(end)).await?;
    let catalog = other.get_catalog().await?;
    let works = |now| [&old, &new].map(|secret| catalog.find_site_by_secret(secret, now).is_some());
    assert_eq!([works(Timestamp::now()), works(end)], [[true, true], [false, true]]);
    Ok(())
}

async fn a_pass_code_works_once(nodes: &[Store; 2]) -> TestResult {
    let (site, _) = add_site(&nodes[0]).await?;
    let (_, expired) =
        nodes[0].update_site("shop", |site| site.add_pass_code(Timestamp::now())).await?;
    assert!(!nodes[1].redeem_pass_code(&site.key, &expired).await?);

    let (_, code) =
        nodes[0].update_site("shop", |site| site.add_pass_code(Timestamp::now() + HOUR)).await?;
    let typed = code.to_lowercase().replace('-', " ").replace('0', "o");
    let claims =
        join_all((0..10).map(|index| nodes[index % 2].redeem_pass_code(&site.key, &typed))).await;
    assert_eq!(
        claims.into_iter().map(|is_valid| is_valid.map(u8::from)).sum::<Result<u8, _>>()?,
        1
    );
    Ok(())
}

async fn nodes_agree_on_their_keys(nodes: &[Store; 2]) -> TestResult {
    let keys = async |store: &Store| -> Result<Vec<_>, StoreError> {
        Ok(store
            .get_catalog()
            .await?
            .keyring
            .iter_keys()
            .map(|(key, until)| (*key, until))
            .collect())
    };
    let (first, second) = tokio::try_join!(keys(&nodes[0]), keys(&nodes[1]))?;
    assert_eq!((first.len(), &first), (1, &second));
    let end = Timestamp::now() + HOUR;
    nodes[0].rotate_keys(end).await?;
    assert_eq!(keys(&nodes[1]).await?[1..], [(first[0].0, Some(end))]);
    Ok(())
}

async fn counters_accumulate([store, other]: &[Store; 2]) -> TestResult {
    let now = Timestamp::now().unix_hour();
    let count = |site: &str, hour, occurrences| HourlyCounter {
        sitekey: site.into(),
        hour,
        event: "e".into(),
        count: occurrences,
    };
    store
        .add_counters(vec![count("a", now, 2), count("b", now, 9), count("a", now - 5, 9)])
        .await?;
    other.add_counters(vec![count("a", now, 3)]).await?;
    assert_eq!(store.get_counters(&["a"], now - 2..now + 1).await?, [count("a", now, 5)]);
    Ok(())
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn a_redis_that_evicts_is_refused() {
    let server = crate::redis_server::RedisServer::start(&["--maxmemory-policy", "volatile-lru"]);
    std::assert_matches!(server.connect_store().await.err(), Some(StoreError::EvictionEnabled(policy)) if policy == "volatile-lru");
}
