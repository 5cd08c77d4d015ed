//! The store's integration tests. Those that need `redis-server` are ignored by default.

#![allow(clippy::unwrap_used)]

mod buckets;
mod conformance;
#[cfg(unix)]
mod faults;
mod operations;
mod redis_recovery;
mod redis_server;
mod released_stores;
mod sqlite_recovery;
