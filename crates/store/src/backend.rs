//! The interface that each database implements. `tests/store/conformance.rs` checks all of them.

use std::ops::Range;
use std::sync::Weak;
use std::time::Duration;

use crate::bucket::{Bucket, BucketValue};
use crate::consume::{ConsumeRequest, ConsumeResult, Epoch, SingleUseId};
use crate::error::StoreError;
use crate::timestamp::Timestamp;

/// How long counters are retained: 30 days.
pub(crate) const COUNTER_RETENTION_HOURS: u32 = 30 * 24;
/// How often expired records are deleted.
pub(crate) const SWEEP_INTERVAL: Duration = Duration::from_secs(10);
/// If a sweep has deleted an id that expires this far in the future, the clock has been set back,
/// and a new epoch starts. It is below the shortest lifetime of an id (5 minutes), so that new ids
/// are never stale; a smaller value would tolerate less skew between nodes.
pub(crate) const CLOCK_ROLLBACK_THRESHOLD: Duration = Duration::from_mins(3);

/// How often an event occurred on a site in one hour.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct HourlyCounter {
    /// The site's key.
    pub sitekey: String,
    /// As given by [`Timestamp::unix_hour`].
    pub hour: u32,
    /// The event's name.
    pub event: String,
    /// The number of occurrences.
    pub count: u32,
}

/// What to do when a location holds no store.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OpenMode {
    /// Fail with [`StoreError::NotFound`].
    Existing,
    /// Create an empty store.
    CreateIfMissing,
}

/// Changes whenever the records or the epoch do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct StoreVersion {
    pub revision: i64,
    pub epoch: Epoch,
}

/// An atomic change to the catalog's records.
#[derive(Clone, Default)]
pub(crate) struct RecordUpdate {
    /// Each record's name with its new JSON text, or `None` to delete it.
    pub records: Vec<(String, Option<String>)>,
    pub starts_new_epoch: bool,
}

/// A request, and a handle that is alive while its caller waits for the result.
pub(crate) struct PendingConsume {
    pub request: ConsumeRequest,
    pub caller: Weak<()>,
}

#[async_trait::async_trait]
pub(crate) trait Backend: Send + Sync {
    /// First starts a new epoch if the clock has been set back: see [`CLOCK_ROLLBACK_THRESHOLD`].
    async fn get_version(&self, now: Timestamp) -> Result<StoreVersion, StoreError>;

    /// Every record's name and JSON text, from one snapshot.
    async fn get_records(&self) -> Result<Vec<(String, String)>, StoreError>;

    /// Compare-and-swap: durably applies `update` and increments the revision if the version is
    /// still `expected`. Otherwise returns false.
    async fn write_records(
        &self,
        expected: StoreVersion,
        update: RecordUpdate,
    ) -> Result<bool, StoreError>;

    /// Runs the requests in order, each atomically.
    async fn try_consume(
        &self,
        batch: Vec<PendingConsume>,
    ) -> Result<Vec<ConsumeResult>, StoreError>;

    async fn refund_unit(&self, bucket: Bucket) -> Result<(), StoreError>;

    async fn get_idempotency_hash(&self, id: SingleUseId) -> Result<Option<Vec<u8>>, StoreError>;

    async fn get_bucket_values(
        &self,
        buckets: &[&Bucket],
    ) -> Result<Vec<Option<BucketValue>>, StoreError>;

    async fn add_counters(&self, counters: Vec<HourlyCounter>) -> Result<(), StoreError>;

    async fn get_counters(
        &self,
        sitekeys: &[&str],
        hours: Range<u32>,
    ) -> Result<Vec<HourlyCounter>, StoreError>;

    /// Deletes expired ids, full buckets and old counters, and records the latest expiry of any
    /// deleted id. Ids up to that expiry are stale from then on, whatever the clock says.
    async fn sweep_expired(&self, now: Timestamp) -> Result<(), StoreError>;
}
