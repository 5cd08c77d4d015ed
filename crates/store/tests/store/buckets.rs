//! The bucket arithmetic, its agreement across backends, and the bound on stored buckets.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Duration;

use futures_util::future::try_join_all;
use gaptcha_store::{
    Bucket, BucketValue, ConsumeRequest, ConsumeResult, OpenMode, SingleUseId, Store,
    StoreLocation, Timestamp,
};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use crate::redis_server::RedisServer;

const HOUR: Duration = Duration::from_hours(1);
const START: Timestamp = Timestamp(1_800_000_000_000_000);

fn create_hourly_bucket(capacity: u32) -> Bucket {
    Bucket::new("site", capacity, HOUR)
}

fn consume_units(capacity: u32, unit_count: u32, now: Timestamp) -> Option<BucketValue> {
    Some(create_hourly_bucket(capacity).with_cost(unit_count).charge(None, now))
}

#[test]
fn usage_in_units_survives_a_change_of_the_limit() {
    for (old_limit, new_limit, is_admitted) in
        [(120, 1200, true), (1200, 240, true), (1200, 120, false), (1200, 60, false)]
    {
        let (value, bucket) =
            (consume_units(old_limit, 120, START), create_hourly_bucket(new_limit));
        let state = bucket.compute_state(value, START);
        assert_eq!((state.used, state.retry_after.is_zero()), (120.0, is_admitted));
        let retry_at = START + state.retry_after;
        let used = bucket.compute_state(value, retry_at).used;
        assert_eq!(used, f64::from(120.min(new_limit - 1)));
        let charged = Some(bucket.charge(value, retry_at));
        assert_eq!(bucket.compute_state(charged, retry_at).used, used + 1.0);
    }
}

#[test]
fn after_a_clock_correction_no_bucket_waits_longer_than_its_period() {
    for jump_minutes in (0..=120).chain([8 * 60, 365 * 24 * 60]) {
        for (capacity, unit_count) in [(1, 1), (120, 1), (120, 120)] {
            let value = consume_units(capacity, unit_count, START.plus_seconds(jump_minutes * 60));
            let bucket = create_hourly_bucket(capacity);
            let wait = bucket.compute_state(value, START).retry_after;
            assert!(wait <= HOUR && wait <= bucket.interval + Duration::from_mins(1), "{wait:?}");
            assert!(jump_minutes <= 61 || wait.is_zero());
        }
    }
}

#[test]
fn a_reserve_is_refused_first_and_shares_the_usage() {
    let (value, bucket) = (consume_units(100, 60, START), create_hourly_bucket(100));
    let reserve = bucket.clone().with_capacity(50).compute_state(value, START);
    assert_eq!((reserve.used, reserve.retry_after), (60.0, bucket.interval * 11));
    assert_eq!(bucket.compute_state(value, START).retry_after, Duration::ZERO);
}

/// Random batches with changing limits, reserves, costs, refunds and clock jumps.
async fn assert_agreement_with_the_in_memory_store(store: Store) {
    let (reference, mut rng) = (Store::in_memory(), StdRng::seed_from_u64(1));
    let epochs = [&store, &reference].map(async |store| store.get_catalog().await.unwrap().epoch);
    let epochs = futures_util::future::join_all(epochs).await;
    let generate_bucket = |rng: &mut StdRng| {
        let capacity = [0, 1, 7, 20, 90][rng.random_range(0..5)];
        let bucket = Bucket::new(rng.random_range(0..6).to_string(), capacity, HOUR);
        let bound = rng.random_range(capacity / 2..=capacity + 1);
        bucket.with_capacity(bound).with_cost(rng.random_range(0..4))
    };
    let (mut now, mut result_kinds) = (Timestamp::now(), std::collections::HashSet::new());
    let expires_at = now.plus_seconds(864_000);
    for _ in 0..150 {
        now = now + Duration::from_micros(rng.random_range(0..60_000_000));
        let requests: Vec<_> = (0..rng.random_range(1..8))
            .map(|_| {
                let buckets = (0..rng.random_range(0..4)).map(|_| generate_bucket(&mut rng));
                (buckets.collect::<Vec<_>>(), rng.random::<u8>())
            })
            .collect();
        let (refunded, queried) = (generate_bucket(&mut rng), generate_bucket(&mut rng));
        let mut outputs = Vec::new();
        for (store, &epoch) in [&store, &reference].into_iter().zip(&epochs) {
            let results = try_join_all(requests.iter().map(|(buckets, byte)| {
                let id = (byte % 2 == 0).then_some(SingleUseId {
                    value: [*byte; 16],
                    expires_at,
                    epoch,
                });
                let mut buckets = buckets.clone();
                if byte % 7 == 0 {
                    // Values then look as if they were written by a clock that was ahead.
                    buckets.iter_mut().for_each(|bucket| bucket.period = HOUR / 10);
                }
                store
                    .try_consume(ConsumeRequest { id, ..ConsumeRequest::for_buckets(buckets, now) })
            }));
            let results = results.await.unwrap();
            store.refund_unit(refunded.clone()).await.unwrap();
            let states = store.get_bucket_states(vec![queried.clone()], now).await.unwrap();
            result_kinds.extend(results.iter().map(std::mem::discriminant));
            outputs.push((results, states));
        }
        assert_eq!(outputs[0], outputs[1], "{requests:?}");
    }
    assert_eq!(result_kinds.len(), 3, "consumed, already consumed and rate limited");
}

#[tokio::test]
async fn sqlite_agrees_with_the_in_memory_store() {
    let directory = tempfile::tempdir().unwrap();
    let store = Store::open_sqlite(directory.path()).await.unwrap();
    assert_agreement_with_the_in_memory_store(store).await;
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn redis_agrees_with_the_in_memory_store() {
    let server = RedisServer::start(&[]);
    assert_agreement_with_the_in_memory_store(server.connect_store().await.unwrap()).await;
}

/// Each address takes one token, 100 a second. `GAPTCHA_ADDRESS_COUNT=1000000` runs the figure in
/// docs/stores.md.
#[tokio::test]
async fn the_store_does_not_grow_with_the_number_of_distinct_addresses() {
    const ADDRESSES_PER_SWEEP: u32 = 1000;
    let address_count =
        std::env::var("GAPTCHA_ADDRESS_COUNT").map_or(20_000, |n| n.parse().unwrap());
    let (directory, time) = (tempfile::tempdir().unwrap(), Arc::new(AtomicI64::new(START.0)));
    let location = StoreLocation { data_directory: directory.path().into(), redis_url: None };
    let clock_time = time.clone();
    let clock = Arc::new(move || Timestamp(clock_time.load(Ordering::Relaxed)));
    let store = location.open_with_clock(OpenMode::CreateIfMissing, clock).await.unwrap();
    let path = directory.path().join("gaptcha.db");
    let db = rusqlite::Connection::open(&path).unwrap();
    let mut max_row_count = 0;
    for round in 0..address_count / ADDRESSES_PER_SWEEP {
        let now = START.plus_seconds(round * 10);
        time.store(now.0, Ordering::Relaxed);
        let requests = (0..ADDRESSES_PER_SWEEP).map(|index| {
            let address = Bucket::new(format!("address:{round}:{index}"), 110, HOUR);
            store.try_consume(ConsumeRequest::for_buckets(vec![address], now))
        });
        let results = try_join_all(requests).await.unwrap();
        assert!(results.iter().all(|result| *result == ConsumeResult::Consumed));
        store.sweep_expired().await.unwrap();
        let row_count = db.query_row("SELECT count(*) FROM buckets", [], |row| row.get(0));
        max_row_count = u32::max(max_row_count, row_count.unwrap());
    }
    let [file_bytes, wal_bytes] =
        [path.clone(), path.with_extension("db-wal")].map(|path| path.metadata().unwrap().len());
    println!("{max_row_count} rows at most; database {file_bytes} bytes, WAL {wal_bytes} bytes");
    // A unit is regained in 33 s, so four rounds of addresses have a record.
    assert_eq!(max_row_count, 4 * ADDRESSES_PER_SWEEP);
    assert!(file_bytes < 1 << 20 && wal_bytes < 20 << 20);
}
