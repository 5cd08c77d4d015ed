//! The arguments and the reply of `consume.lua`.
//!
//! `KEYS` are the head, the id index, the batch's distinct buckets and its distinct id partitions.
//! All requests are packed into one little-endian argument, because Redis spends more time copying
//! and parsing separate arguments than running the requests. Indexes into `KEYS` start at 1.
//!
//! | Part | Fields |
//! |---|---|
//! | Header | `u32` index of the last bucket key, `u32` request count |
//! | Request | `f64` now, `u32` bucket count, `u32` index of the id's partition or 0; its buckets; its id |
//! | Bucket | `u32` key index, capacity and cost; `f64` interval, period and maximum time to full |
//! | Id | `u32` epoch, `f64` expiry and partition end, 24 bytes of key, `u32` length and idempotency hash |

use std::collections::HashMap;
use std::time::Duration;

use redis::{RedisResult, ScriptInvocation, Value};

use super::keys::{bucket_key, get_partition_end, id_index_key, id_partition_key};
use crate::backend::PendingConsume;
use crate::consume::ConsumeResult;
use crate::timestamp::to_microseconds;

/// The index in `KEYS` of the id index, which follows the head.
const ID_INDEX_KEY_INDEX: u32 = 2;

pub(super) fn encode_batch(invocation: &mut ScriptInvocation, batch: &[PendingConsume]) {
    let requests = || batch.iter().map(|pending| &pending.request);
    invocation.key(id_index_key());
    let mut key_count = ID_INDEX_KEY_INDEX;
    let mut add_key = |key: String| {
        invocation.key(key);
        key_count += 1;
        key_count
    };
    let mut bucket_indexes = HashMap::new();
    for bucket in requests().flat_map(|request| &request.buckets) {
        bucket_indexes.entry(&bucket.name).or_insert_with(|| add_key(bucket_key(&bucket.name)));
    }

    let mut data = Vec::new();
    put_integers(&mut data, [ID_INDEX_KEY_INDEX + bucket_indexes.len() as u32, batch.len() as u32]);
    let mut partition_indexes = HashMap::new();
    for request in requests() {
        let partition_index = request.id.as_ref().map(get_partition_end).map_or(0, |end| {
            *partition_indexes.entry(end).or_insert_with(|| add_key(id_partition_key(end)))
        });
        put_times(&mut data, [request.now.0]);
        put_integers(&mut data, [request.buckets.len() as u32, partition_index]);
        for bucket in &request.buckets {
            put_integers(&mut data, [bucket_indexes[&bucket.name], bucket.capacity, bucket.cost]);
            let durations = [bucket.interval, bucket.period, bucket.max_time_to_full()];
            put_times(&mut data, durations.map(to_microseconds));
        }
        if let Some(id) = request.id {
            put_integers(&mut data, [id.epoch.0]);
            put_times(&mut data, [id.expires_at.0, get_partition_end(&id)]);
            data.extend(id.to_key());
            put_integers(&mut data, [request.idempotency_hash.len() as u32]);
            data.extend(&request.idempotency_hash);
        }
    }
    invocation.arg(&data[..]);
}

pub(super) fn decode_result(value: Value) -> RedisResult<ConsumeResult> {
    Ok(match value {
        Value::Int(0) => ConsumeResult::Consumed,
        Value::Int(-1) => ConsumeResult::AlreadyConsumed,
        Value::Int(-2) => ConsumeResult::Stale,
        pair => {
            let (bucket_index, wait) = redis::from_redis_value(pair)?;
            ConsumeResult::RateLimited { bucket_index, retry_after: Duration::from_micros(wait) }
        }
    })
}

fn put_integers<const N: usize>(data: &mut Vec<u8>, values: [u32; N]) {
    data.extend_from_slice(values.map(u32::to_le_bytes).as_flattened());
}

fn put_times<const N: usize>(data: &mut Vec<u8>, microseconds: [i64; N]) {
    data.extend_from_slice(microseconds.map(|value| (value as f64).to_le_bytes()).as_flattened());
}
