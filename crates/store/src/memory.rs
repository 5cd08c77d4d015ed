//! A backend in process memory, driven by the time of each request.

use std::collections::{BTreeMap, HashMap};
use std::convert::Infallible;
use std::ops::Range;
use std::time::Duration;

use parking_lot::Mutex;

use crate::backend::{
    Backend, COUNTER_RETENTION_HOURS, HourlyCounter, PendingConsume, RecordUpdate, StoreVersion,
};
use crate::bucket::{Bucket, BucketValue};
use crate::consume::{ConsumeResult, ConsumeTables, Epoch, SingleUseId};
use crate::error::StoreError;
use crate::timestamp::{CLOCK_SKEW, Timestamp};

/// In request time. A sweep visits every record, so a shorter interval slows a long simulation.
const SWEEP_INTERVAL: Duration = Duration::from_mins(5);

#[derive(Default)]
pub(crate) struct MemoryBackend(Mutex<MemoryTables>);

#[derive(Default)]
struct MemoryTables {
    revision: i64,
    epoch: u32,
    swept_until: Timestamp,
    next_sweep_at: Timestamp,
    records: BTreeMap<String, String>,
    ids: HashMap<(i64, [u8; 16]), Vec<u8>>,
    buckets: HashMap<String, BucketValue>,
    counters: BTreeMap<(u32, String, String), u32>,
}

impl MemoryTables {
    fn version(&self) -> StoreVersion {
        StoreVersion { revision: self.revision, epoch: Epoch(self.epoch) }
    }

    fn sweep_expired(&mut self, now: Timestamp) {
        let cutoff = now - CLOCK_SKEW;
        let deleted = self.ids.extract_if(|(expires_at, _), _| *expires_at < cutoff.0);
        let expiries = deleted.map(|((expires_at, _), _)| Timestamp(expires_at));
        self.swept_until = expiries.fold(self.swept_until, Timestamp::max);
        self.buckets.retain(|_, value| value.full_at >= now);
        let first_hour = now.unix_hour().saturating_sub(COUNTER_RETENTION_HOURS);
        self.counters.retain(|(hour, ..), _| *hour >= first_hour);
        self.next_sweep_at = now + SWEEP_INTERVAL;
    }
}

impl ConsumeTables for MemoryTables {
    type Error = Infallible;

    fn get_bucket(&mut self, name: &str) -> Result<Option<BucketValue>, Infallible> {
        Ok(self.buckets.get(name).copied())
    }

    fn set_bucket(&mut self, name: &str, value: BucketValue) -> Result<(), Infallible> {
        self.buckets.insert(name.into(), value);
        Ok(())
    }

    fn insert_id(&mut self, id: SingleUseId, idempotency_hash: &[u8]) -> Result<bool, Infallible> {
        let count_before = self.ids.len();
        self.ids.entry((id.expires_at.0, id.value)).or_insert_with(|| idempotency_hash.into());
        Ok(self.ids.len() > count_before)
    }
}

#[async_trait::async_trait]
impl Backend for MemoryBackend {
    async fn get_version(&self, _now: Timestamp) -> Result<StoreVersion, StoreError> {
        Ok(self.0.lock().version())
    }

    async fn get_records(&self) -> Result<Vec<(String, String)>, StoreError> {
        Ok(self.0.lock().records.clone().into_iter().collect())
    }

    async fn write_records(
        &self,
        expected: StoreVersion,
        update: RecordUpdate,
    ) -> Result<bool, StoreError> {
        let mut tables = self.0.lock();
        if tables.version() != expected {
            return Ok(false);
        }
        for (name, text) in update.records {
            match text {
                Some(text) => tables.records.insert(name, text),
                None => tables.records.remove(&name),
            };
        }
        tables.revision += 1;
        tables.epoch += u32::from(update.starts_new_epoch);
        Ok(true)
    }

    async fn try_consume(
        &self,
        batch: Vec<PendingConsume>,
    ) -> Result<Vec<ConsumeResult>, StoreError> {
        let tables = &mut *self.0.lock();
        let results = batch.iter().map(|PendingConsume { request, .. }| {
            if request.now >= tables.next_sweep_at {
                tables.sweep_expired(request.now);
            }
            let (epoch, swept_until) = (Epoch(tables.epoch), tables.swept_until);
            let Ok(result) = request.execute(tables, epoch, swept_until);
            result
        });
        Ok(results.collect())
    }

    async fn refund_unit(&self, bucket: Bucket) -> Result<(), StoreError> {
        if let Some(value) = self.0.lock().buckets.get_mut(&bucket.name) {
            *value = bucket.refund(*value);
        }
        Ok(())
    }

    async fn get_idempotency_hash(&self, id: SingleUseId) -> Result<Option<Vec<u8>>, StoreError> {
        Ok(self.0.lock().ids.get(&(id.expires_at.0, id.value)).cloned())
    }

    async fn get_bucket_values(
        &self,
        buckets: &[&Bucket],
    ) -> Result<Vec<Option<BucketValue>>, StoreError> {
        let tables = self.0.lock();
        Ok(buckets.iter().map(|bucket| tables.buckets.get(&bucket.name).copied()).collect())
    }

    async fn add_counters(&self, counters: Vec<HourlyCounter>) -> Result<(), StoreError> {
        let mut tables = self.0.lock();
        for HourlyCounter { sitekey, hour, event, count } in counters {
            *tables.counters.entry((hour, sitekey, event)).or_default() += count;
        }
        Ok(())
    }

    async fn get_counters(
        &self,
        sitekeys: &[&str],
        hours: Range<u32>,
    ) -> Result<Vec<HourlyCounter>, StoreError> {
        let counters = self.0.lock().counters.clone().into_iter();
        Ok(counters
            .filter(|((hour, sitekey, _), _)| {
                hours.contains(hour) && sitekeys.contains(&&**sitekey)
            })
            .map(|((hour, sitekey, event), count)| HourlyCounter { sitekey, hour, event, count })
            .collect())
    }

    async fn sweep_expired(&self, now: Timestamp) -> Result<(), StoreError> {
        self.0.lock().sweep_expired(now);
        Ok(())
    }
}
