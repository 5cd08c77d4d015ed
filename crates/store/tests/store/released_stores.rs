//! Stores written by release 0.1.0 open with nothing lost, and survive a move between backends.
//!
//! `e2e/service/record_store_fixtures.py` records the fixtures from a release's binary.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use gaptcha_store::{
    Backup, Bucket, ConsumeRequest, ConsumeResult, OpenMode, Requirement, Site, SiteView, Store,
    StoreLocation, Timestamp,
};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::redis_server::RedisServer;

#[derive(Deserialize)]
struct ExpectedStore {
    recorded_at: Timestamp,
    token_count: u32,
    /// The release's `site list --json`.
    sites: Vec<BTreeMap<String, Value>>,
    credentials: BTreeMap<String, ExpectedCredentials>,
}

#[derive(Deserialize)]
struct ExpectedCredentials {
    revoked_secret: String,
    /// A rotated secret within its overlap, and the current one.
    secrets: [String; 2],
    pass_codes: Vec<String>,
}

fn get_fixture_path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/release-0.1.0").join(name)
}

fn read_fixture<T: serde::de::DeserializeOwned>(name: &str) -> T {
    serde_json::from_slice(&fs::read(get_fixture_path(name)).unwrap()).unwrap()
}

/// Returns the location, and the release's keyring record.
fn copy_sqlite_fixture(directory: &Path) -> (StoreLocation, String) {
    for name in ["gaptcha.db", "commits"] {
        fs::write(directory.join(name), fs::read(get_fixture_path("sqlite").join(name)).unwrap())
            .unwrap();
    }
    let keyring = rusqlite::Connection::open(directory.join("gaptcha.db"))
        .and_then(|db| {
            db.query_row("SELECT text FROM records WHERE name = 'keyring'", [], |row| row.get(0))
        })
        .unwrap();
    (StoreLocation { data_directory: directory.into(), redis_url: None }, keyring)
}

impl ExpectedStore {
    async fn open_at_recording_time(&self, location: &StoreLocation, mode: OpenMode) -> Store {
        let now = self.recorded_at;
        location.open_with_clock(mode, Arc::new(move || now)).await.unwrap()
    }

    /// Consumes the pass codes.
    async fn assert_catalog(&self, store: &Store, keyring_record: &str) {
        let (catalog, now) = (store.get_catalog().await.unwrap(), self.recorded_at);
        assert_eq!(serde_json::to_string(&catalog.keyring).unwrap(), keyring_record);
        assert_eq!(catalog.keyring.iter_keys().count(), 2);
        assert_eq!([catalog.list_sites().len(), self.sites.len()], [3, 3]);
        for (site, expected) in catalog.list_sites().into_iter().zip(&self.sites) {
            let view = json!(SiteView::from(&**site));
            expected.iter().for_each(|(field, value)| assert_eq!(view[field], *value, "{field}"));
            assert_eq!(
                (site.require, site.difficulty, site.ip_limit, site.subnet_limit),
                (Requirement::Any, None, Site::DEFAULT_IP_LIMIT, Site::DEFAULT_SUBNET_LIMIT)
            );

            let credentials = &self.credentials[&site.name];
            let is_valid = |secret, now| catalog.find_site_by_secret(secret, now) == Some(site);
            let [rotated, current] = &credentials.secrets;
            let later = now.plus_seconds(3600);
            assert!(
                is_valid(rotated, now) && !is_valid(rotated, later) && is_valid(current, later)
            );
            assert!(!is_valid(&credentials.revoked_secret, now));
            assert_eq!(credentials.pass_codes.len(), 2);
            for code in &credentials.pass_codes {
                assert!(store.redeem_pass_code(&site.key, code).await.unwrap());
                assert!(!store.redeem_pass_code(&site.key, code).await.unwrap());
            }
        }
    }

    async fn assert_buckets_and_counters(&self, store: &Store) {
        let (catalog, now) = (store.get_catalog().await.unwrap(), self.recorded_at);
        let shop = catalog.find_site("shop").unwrap();
        let buckets = vec![Bucket::new(&shop.key, shop.allowance, Duration::from_hours(1))];
        for expected in [self.token_count, self.token_count + 1] {
            let states = store.get_bucket_states(buckets.clone(), now).await.unwrap();
            assert_eq!(states[0].used.ceil(), f64::from(expected));
            let request = ConsumeRequest::for_buckets(buckets.clone(), now);
            assert_eq!(store.try_consume(request).await.unwrap(), ConsumeResult::Consumed);
        }
        let hours = now.unix_hour() - 1..now.unix_hour() + 1;
        let counters = store.get_counters(&[&shop.key], hours).await.unwrap();
        let passes = counters.iter().filter(|counter| counter.event == "passed:work");
        assert_eq!(passes.map(|counter| counter.count).sum::<u32>(), self.token_count);
        store.check_readiness().await.unwrap();
    }
}

#[tokio::test]
async fn a_released_sqlite_store_opens_whole() {
    let directory = tempfile::tempdir().unwrap();
    let (location, keyring_record) = copy_sqlite_fixture(directory.path());
    let expected: ExpectedStore = read_fixture("sqlite-expected.json");
    drop(expected.open_at_recording_time(&location, OpenMode::Existing).await);
    // The second opening finds the migrated format.
    let store = expected.open_at_recording_time(&location, OpenMode::Existing).await;
    expected.assert_catalog(&store, &keyring_record).await;
    expected.assert_buckets_and_counters(&store).await;
}

#[tokio::test]
async fn a_backup_of_a_released_sqlite_store_does_not_migrate_it() {
    let directory = tempfile::tempdir().unwrap();
    let (location, keyring_record) = copy_sqlite_fixture(directory.path());
    let database_path = directory.path().join("gaptcha.db");
    let original_bytes = fs::read(&database_path).unwrap();
    let expected: ExpectedStore = read_fixture("sqlite-expected.json");
    let file = location.open_for_reading().await.unwrap().create_backup().await.unwrap().to_json();
    assert!(fs::read(&database_path).unwrap() == original_bytes);

    let destination =
        StoreLocation { data_directory: directory.path().join("new"), redis_url: None };
    let store = expected.open_at_recording_time(&destination, OpenMode::CreateIfMissing).await;
    store.restore_backup(&Backup::from_json(file.as_bytes()).unwrap(), false).await.unwrap();
    expected.assert_catalog(&store, &keyring_record).await;
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn a_released_redis_store_opens_whole() {
    let server = RedisServer::start(&[]);
    let dump: BTreeMap<String, Value> = read_fixture("redis.json");
    for (key, value) in &dump {
        match value.as_object() {
            Some(fields) => fields.iter().for_each(|(field, value)| {
                server.query::<()>(&["HSET", key, field, value.as_str().unwrap()]);
            }),
            None => server.query(&["SET", key, value.as_str().unwrap()]),
        }
    }
    let expected: ExpectedStore = read_fixture("redis-expected.json");
    let store = expected.open_at_recording_time(&server.location(), OpenMode::Existing).await;
    expected.assert_catalog(&store, dump["gaptcha:1:records"]["keyring"].as_str().unwrap()).await;
    expected.assert_buckets_and_counters(&store).await;
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn a_released_store_moves_from_sqlite_to_redis_and_back() {
    let [first, last] = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let server = RedisServer::start(&[]);
    let (location, keyring_record) = copy_sqlite_fixture(first.path());
    let expected: ExpectedStore = read_fixture("sqlite-expected.json");
    let mut store = expected.open_at_recording_time(&location, OpenMode::Existing).await;
    let last = StoreLocation { data_directory: last.path().into(), redis_url: None };
    for destination in [server.location(), last] {
        let file = store.create_backup().await.unwrap().to_json();
        store = expected.open_at_recording_time(&destination, OpenMode::CreateIfMissing).await;
        store.restore_backup(&Backup::from_json(file.as_bytes()).unwrap(), false).await.unwrap();
    }
    expected.assert_catalog(&store, &keyring_record).await;
}
