//! The Redis and Valkey backend. Each atomic operation is a Lua script.

mod batch;
mod connection;
mod endpoint;
mod keys;

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Duration;

use redis::{Cmd, FromRedisValue, Pipeline, Script, ScriptInvocation};

use self::connection::PrimaryConnection;
use self::endpoint::RedisEndpoint;
pub(crate) use self::endpoint::redact_url;
use self::keys::{
    bucket_key, counters_key, get_partition_end, head_key, id_index_key, id_partition_key,
    records_key,
};
use crate::backend::{
    Backend, CLOCK_ROLLBACK_THRESHOLD, COUNTER_RETENTION_HOURS, HourlyCounter, OpenMode,
    PendingConsume, RecordUpdate, StoreVersion,
};
use crate::bucket::{Bucket, BucketValue};
use crate::consume::{ConsumeResult, Epoch, SingleUseId};
use crate::error::StoreError;
use crate::timestamp::{CLOCK_SKEW, Timestamp, to_microseconds};

/// How long a change to sites or keys waits for the replicas. It is below the response timeout.
const REPLICATION_TIMEOUT: Duration = Duration::from_secs(1);
/// Bounds the time for which visitors' requests queue behind a read of counters.
const MAX_PIPELINE_LENGTH: usize = 1000;

pub(crate) struct RedisBackend {
    primary: Arc<PrimaryConnection>,
    /// The highest commit count in any reply. A lower one in the store is a rollback.
    max_commit_count: AtomicI64,
    consume_script: Script,
    version_script: Script,
    write_script: Script,
    refund_script: Script,
    sweep_script: Script,
}

impl RedisBackend {
    pub(crate) async fn connect(url: &str, mode: OpenMode) -> Result<Self, StoreError> {
        let create_script = |body| Script::new(&[include_str!("epoch.lua"), body].concat());
        let backend = Self {
            primary: PrimaryConnection::new(RedisEndpoint::parse(url)?),
            max_commit_count: AtomicI64::new(0),
            consume_script: create_script(include_str!("consume.lua")),
            version_script: create_script(include_str!("version.lua")),
            write_script: create_script(include_str!("write.lua")),
            refund_script: create_script(include_str!("refund.lua")),
            sweep_script: create_script(include_str!("sweep.lua")),
        };
        if mode == OpenMode::Existing
            && !backend.run_command::<bool>(redis::cmd("EXISTS").arg(records_key())).await?
        {
            return Err(StoreError::NotFound { location: redact_url(url) });
        }
        Ok(backend)
    }

    /// Starts an invocation with the key and the arguments of `epoch.lua`.
    fn prepare_script<'a>(&self, script: &'a Script) -> ScriptInvocation<'a> {
        let mut invocation = script.key(head_key());
        invocation.arg(rand::random::<u32>()).arg(self.max_commit_count.load(Ordering::Relaxed));
        invocation
    }

    /// Returns the epoch and the script's output. A retry after a lost reply errs toward refusal:
    /// an id is reported as consumed before, or a bucket is charged twice.
    async fn run_script<T: FromRedisValue>(
        &self,
        invocation: &ScriptInvocation<'_>,
    ) -> Result<(Epoch, T), StoreError> {
        let send = |mut connection| async move { invocation.invoke_async(&mut connection).await };
        let (epoch, commit_count, output): (u32, i64, T) =
            self.primary.send_with_retry(send).await?;
        self.max_commit_count.fetch_max(commit_count, Ordering::Relaxed);
        Ok((Epoch(epoch), output))
    }

    async fn run_command<T: FromRedisValue>(&self, command: &Cmd) -> Result<T, StoreError> {
        let send = |mut connection| async move { command.query_async(&mut connection).await };
        Ok(self.primary.send_with_retry(send).await?)
    }

    async fn run_pipeline<T: FromRedisValue>(&self, pipeline: &Pipeline) -> Result<T, StoreError> {
        let send = |mut connection| async move { pipeline.query_async(&mut connection).await };
        Ok(self.primary.send_with_retry(send).await?)
    }
}

#[async_trait::async_trait]
impl Backend for RedisBackend {
    async fn get_version(&self, now: Timestamp) -> Result<StoreVersion, StoreError> {
        let mut invocation = self.prepare_script(&self.version_script);
        invocation.arg((now + CLOCK_ROLLBACK_THRESHOLD).0);
        let (epoch, (revision, policy)) = self.run_script::<(i64, String)>(&invocation).await?;
        if policy != "noeviction" {
            return Err(StoreError::EvictionEnabled(policy));
        }
        Ok(StoreVersion { revision, epoch })
    }

    async fn get_records(&self) -> Result<Vec<(String, String)>, StoreError> {
        self.run_command(redis::cmd("HGETALL").arg(records_key())).await
    }

    async fn write_records(
        &self,
        expected: StoreVersion,
        update: RecordUpdate,
    ) -> Result<bool, StoreError> {
        let mut invocation = self.prepare_script(&self.write_script);
        invocation.key(records_key()).arg(expected.revision).arg(expected.epoch.0);
        invocation.arg(u8::from(update.starts_new_epoch));
        for (name, text) in update.records {
            invocation.arg(name).arg(text.unwrap_or_default());
        }
        // `WAIT` would block every request on the shared connection.
        let mut connection = self.primary.open_dedicated().await?;
        let (_, _, replica_count): (u32, i64, i64) =
            invocation.invoke_async(&mut connection).await?;
        if replica_count > 0 {
            let mut wait = redis::cmd("WAIT");
            wait.arg(replica_count).arg(REPLICATION_TIMEOUT.as_millis() as u64);
            let result = wait.query_async::<i64>(&mut connection).await;
            if !result.as_ref().is_ok_and(|&confirmed_count| confirmed_count >= replica_count) {
                tracing::warn!(
                    replica_count,
                    confirmed = ?result,
                    "not every Redis replica confirmed this change to the sites or keys; a \
                     failover now could lose it"
                );
            }
        }
        Ok(replica_count >= 0)
    }

    async fn try_consume(
        &self,
        batch: Vec<PendingConsume>,
    ) -> Result<Vec<ConsumeResult>, StoreError> {
        let mut invocation = self.prepare_script(&self.consume_script);
        batch::encode_batch(&mut invocation, &batch);
        let (_, results) = self.run_script::<Vec<redis::Value>>(&invocation).await?;
        Ok(results.into_iter().map(batch::decode_result).collect::<Result<_, _>>()?)
    }

    async fn refund_unit(&self, bucket: Bucket) -> Result<(), StoreError> {
        let mut invocation = self.prepare_script(&self.refund_script);
        invocation.key(bucket_key(&bucket.name));
        invocation.arg(to_microseconds(bucket.interval)).arg(bucket.cost);
        self.run_script::<i64>(&invocation).await.map(drop)
    }

    async fn get_idempotency_hash(&self, id: SingleUseId) -> Result<Option<Vec<u8>>, StoreError> {
        let partition = id_partition_key(get_partition_end(&id));
        self.run_command(redis::cmd("HGET").arg(partition).arg(&id.to_key()[..])).await
    }

    async fn get_bucket_values(
        &self,
        buckets: &[&Bucket],
    ) -> Result<Vec<Option<BucketValue>>, StoreError> {
        if buckets.is_empty() {
            return Ok(Vec::new());
        }
        let keys: Vec<_> = buckets.iter().map(|bucket| bucket_key(&bucket.name)).collect();
        let texts: Vec<Option<String>> = self.run_command(redis::cmd("MGET").arg(keys)).await?;
        Ok(texts.iter().map(|text| parse_bucket_value(text.as_deref()?)).collect())
    }

    async fn add_counters(&self, counters: Vec<HourlyCounter>) -> Result<(), StoreError> {
        for counters in counters.chunks(MAX_PIPELINE_LENGTH / 2) {
            let mut pipeline = redis::pipe();
            for HourlyCounter { sitekey, hour, event, count } in counters {
                let key = counters_key(sitekey, *hour);
                pipeline.hincr(&key, event, count);
                pipeline.expire(key, (COUNTER_RETENTION_HOURS * 3600).into());
            }
            self.run_pipeline::<()>(&pipeline).await?;
        }
        Ok(())
    }

    async fn get_counters(
        &self,
        sitekeys: &[&str],
        hours: Range<u32>,
    ) -> Result<Vec<HourlyCounter>, StoreError> {
        let site_hours: Vec<_> =
            hours.flat_map(|hour| sitekeys.iter().map(move |&sitekey| (sitekey, hour))).collect();
        let mut counters = Vec::new();
        for site_hours in site_hours.chunks(MAX_PIPELINE_LENGTH) {
            let mut pipeline = redis::pipe();
            for &(sitekey, hour) in site_hours {
                pipeline.hgetall(counters_key(sitekey, hour));
            }
            let hashes: Vec<Vec<(String, u32)>> = self.run_pipeline(&pipeline).await?;
            for (&(sitekey, hour), events) in site_hours.iter().zip(hashes) {
                counters.extend(events.into_iter().map(|(event, count)| HourlyCounter {
                    sitekey: sitekey.into(),
                    hour,
                    event,
                    count,
                }));
            }
        }
        Ok(counters)
    }

    /// Buckets and counters expire by their TTL.
    async fn sweep_expired(&self, now: Timestamp) -> Result<(), StoreError> {
        let mut invocation = self.prepare_script(&self.sweep_script);
        invocation.key(id_index_key()).arg((now - CLOCK_SKEW).0);
        self.run_script::<i64>(&invocation).await.map(drop)
    }
}

fn parse_bucket_value(text: &str) -> Option<BucketValue> {
    let (full_at, interval) = text.split_once(' ').unwrap_or((text, ""));
    let interval = interval.parse().ok().map(Duration::from_micros);
    Some(BucketValue { full_at: Timestamp(full_at.parse().ok()?), interval })
}
