//! Reconnecting to Redis, and the server configurations that the store accepts.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use gaptcha_store::{
    Bucket, ConsumeResult, HourlyCounter, OpenMode, Site, Store, StoreError, Timestamp,
};

use crate::conformance::{charge_now, issue_id, redeem_now};
use crate::redis_server::RedisServer;

#[tokio::test]
#[ignore = "needs redis-server"]
async fn the_first_request_after_a_restart_succeeds() {
    let mut server = RedisServer::start(&[]);
    let store = server.connect_store().await.unwrap();
    let id = issue_id(&store).await.unwrap();
    let snapshot = server.save_snapshot();
    assert_eq!(store.try_consume(redeem_now(id)).await.unwrap(), ConsumeResult::Consumed);
    server.restart(Some(&snapshot), &[]);
    assert_eq!(store.try_consume(redeem_now(id)).await.unwrap(), ConsumeResult::Stale);
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn a_server_that_refuses_writes_is_not_ready() {
    let (server, other) = (RedisServer::start(&[]), RedisServer::start(&[]));
    let store = server.connect_store().await.unwrap();
    let port = other.port.to_string();
    let cases: [[&[&str]; 2]; 3] = [
        [&["CONFIG", "SET", "maxmemory", "1"], &["CONFIG", "SET", "maxmemory", "0"]],
        [
            &["CONFIG", "SET", "min-replicas-to-write", "1"],
            &["CONFIG", "SET", "min-replicas-to-write", "0"],
        ],
        [&["REPLICAOF", "127.0.0.1", &port], &["REPLICAOF", "NO", "ONE"]],
    ];
    for [fault, repair] in cases {
        store.check_readiness().await.unwrap();
        server.query::<()>(fault);
        assert!(store.check_readiness().await.is_err(), "{fault:?}");
        server.query::<()>(repair);
    }
    store.check_readiness().await.unwrap();
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn the_documented_acl_is_sufficient_and_info_is_required() {
    let documentation = include_str!("../../../../docs/stores.md");
    let (_, rule) = documentation.split_once("ACL SETUSER").unwrap();
    let rule = rule.split_once("```").unwrap().0.split_whitespace();
    let server = RedisServer::start(&[]);
    server.query::<()>(&Vec::from_iter(["ACL", "SETUSER"].into_iter().chain(rule)));
    let replica = RedisServer::start(&["--replicaof", "127.0.0.1", &server.port.to_string()]);
    server.query::<()>(&["CONFIG", "SET", "repl-diskless-sync-delay", "0"]);
    while !replica.query::<String>(&["INFO", "replication"]).contains("master_link_status:up") {
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    let mut location = server.location();
    location.redis_url = Some(format!("redis://gaptcha:PASSWORD@127.0.0.1:{}/1", server.port));

    let store = location.open_or_create().await.unwrap();
    store.add_site(&Site::new("shop", Vec::new())).await.unwrap();
    store.remove_site("shop").await.unwrap();
    store.check_readiness().await.unwrap();
    let (bucket, now) = (Bucket::new("b", 9, Duration::from_hours(1)), Timestamp::now());
    store.try_consume(charge_now(vec![bucket.clone()])).await.unwrap();
    store.refund_unit(bucket.clone()).await.unwrap();
    store.get_bucket_states(vec![bucket], now).await.unwrap();
    store.get_idempotency_hash(&issue_id(&store).await.unwrap()).await.unwrap();
    let counter = HourlyCounter { sitekey: "a".into(), hour: 1, event: "e".into(), count: 1 };
    store.add_counters(vec![counter]).await.unwrap();
    store.get_counters(&["a"], 0..2).await.unwrap();
    let next_day = Arc::new(move || now.plus_seconds(86_400));
    let later = location.open_with_clock(OpenMode::Existing, next_day).await.unwrap();
    later.sweep_expired().await.unwrap();
    // The client names itself with CLIENT SETINFO, and ignores a refusal.
    for denial in server.query::<Vec<HashMap<String, redis::Value>>>(&["ACL", "LOG"]) {
        assert_eq!(denial["object"], redis::Value::BulkString("client|setinfo".into()));
    }

    server.query::<()>(&["ACL", "SETUSER", "gaptcha", "-info"]);
    let error = location.open().await.err().unwrap().to_string();
    assert!(error.contains("runs INFO in Lua scripts"), "{error}");
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn opening_an_empty_redis_creates_no_store() {
    let server = RedisServer::start(&[]);
    std::assert_matches!(server.location().open().await.err(), Some(StoreError::NotFound { .. }));
    assert_eq!(server.query::<u32>(&["DBSIZE"]), 0);
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn buckets_expire_and_ids_are_swept() {
    let server = RedisServer::start(&[]);
    let store: Store = server.connect_store().await.unwrap();
    let mut request = redeem_now(issue_id(&store).await.unwrap());
    request.buckets.push(Bucket::new("b", 110, Duration::from_hours(1)));
    store.try_consume(request).await.unwrap();
    assert!((1..=32_728).contains(&server.query::<i64>(&["PTTL", "gaptcha:1:bucket:b"])));

    let list_id_keys = || server.query::<Vec<String>>(&["KEYS", "gaptcha:1:ids*"]);
    store.sweep_expired().await.unwrap();
    assert_eq!(list_id_keys().len(), 2);
    let clock = Arc::new(|| Timestamp::now().plus_seconds(7200));
    let later = server.location().open_with_clock(OpenMode::Existing, clock).await.unwrap();
    later.sweep_expired().await.unwrap();
    assert_eq!(list_id_keys().len(), 0);
}
