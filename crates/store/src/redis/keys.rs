//! The names of the Redis keys.

use crate::consume::SingleUseId;

/// The prefix of every key. The number is the version of the key layout.
const PREFIX: &str = "gaptcha:1";
/// Redeemed ids are stored in one hash per minute of expiry, and deleted a hash at a time. They
/// have no TTL, because Redis would expire them unnoticed if its clock jumped ahead.
const ID_PARTITION_MICROSECONDS: i64 = 60_000_000;

/// A hash of `revision`, `epoch`, `replid`, `commits` and `swept_until`.
pub(super) fn head_key() -> String {
    format!("{PREFIX}:head")
}

/// A hash of the catalog's records.
pub(super) fn records_key() -> String {
    format!("{PREFIX}:records")
}

/// A sorted set of the id partitions' keys, scored by [`get_partition_end`].
pub(super) fn id_index_key() -> String {
    format!("{PREFIX}:ids")
}

/// The latest expiry in the partition of `id`.
pub(super) fn get_partition_end(id: &SingleUseId) -> i64 {
    (id.expires_at.0 / ID_PARTITION_MICROSECONDS + 1) * ID_PARTITION_MICROSECONDS - 1
}

/// A hash from redeemed ids to their idempotency hashes.
pub(super) fn id_partition_key(partition_end: i64) -> String {
    format!("{PREFIX}:ids:{partition_end}")
}

/// A string, `FULL_AT INTERVAL` in microseconds, that expires when the bucket is full. The first
/// release wrote only `FULL_AT`.
pub(super) fn bucket_key(name: &str) -> String {
    [PREFIX, ":bucket:", name].concat()
}

/// A hash from events to their counts.
pub(super) fn counters_key(sitekey: &str, hour: u32) -> String {
    format!("{PREFIX}:counts:{sitekey}:{hour}")
}
