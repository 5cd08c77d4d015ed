//! The request and the result of [`Store::try_consume`](crate::Store::try_consume).

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::bucket::{Bucket, BucketValue};
use crate::timestamp::Timestamp;

/// Identifies a span of time in which the store has lost no redeemed id. A store that may have
/// lost one starts a new epoch, which invalidates every id issued before.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Epoch(pub u32);

/// A single-use identifier for replay protection, like a JWT's `jti`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SingleUseId {
    /// Random, and so unique.
    pub value: [u8; 16],
    /// When the id expires and its record may be deleted. It is part of the id's identity.
    pub expires_at: Timestamp,
    /// The epoch in which the id was issued.
    pub epoch: Epoch,
}

/// An id to redeem and buckets to charge: all of them, or none.
#[derive(Clone, Debug)]
pub struct ConsumeRequest {
    /// The id to redeem, if any.
    pub id: Option<SingleUseId>,
    /// Stored with the id, to recognize a retry by the same caller.
    pub idempotency_hash: Vec<u8>,
    /// The buckets to charge. A name that occurs twice is checked twice and charged once.
    pub buckets: Vec<Bucket>,
    /// The caller's clock.
    pub now: Timestamp,
}

/// The result of a [`ConsumeRequest`]. Unless its id has long expired, only `Consumed` changes the
/// store.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ConsumeResult {
    /// The id is now redeemed and the buckets are charged.
    Consumed,
    /// The id was redeemed before.
    AlreadyConsumed,
    /// The id is from another epoch, or old enough that its record may have been deleted.
    Stale,
    /// At least one bucket is at its capacity.
    RateLimited {
        /// The index in `buckets` of the first bucket with the longest wait.
        bucket_index: usize,
        /// The time until every bucket would admit the request.
        retry_after: Duration,
    },
}

impl SingleUseId {
    /// Sorts by expiry, so that a B-tree inserts at one end and deletes at the other.
    pub(crate) fn to_key(self) -> Vec<u8> {
        [&self.expires_at.0.to_be_bytes()[..], &self.value].concat()
    }
}

impl ConsumeRequest {
    /// Redeems `id` and charges no bucket.
    pub fn for_id(id: SingleUseId, now: Timestamp) -> Self {
        Self { id: Some(id), ..Self::for_buckets(Vec::new(), now) }
    }

    /// Charges `buckets` and redeems no id.
    pub fn for_buckets(buckets: Vec<Bucket>, now: Timestamp) -> Self {
        Self { id: None, idempotency_hash: Vec::new(), buckets, now }
    }

    /// Runs the request on `tables`, which the caller has locked. `swept_until` is the latest
    /// expiry of any id that has been deleted from them in `epoch`.
    pub(crate) fn execute<T: ConsumeTables>(
        &self,
        tables: &mut T,
        epoch: Epoch,
        swept_until: Timestamp,
    ) -> Result<ConsumeResult, T::Error> {
        if self.id.is_some_and(|id| id.epoch != epoch || id.expires_at <= swept_until) {
            return Ok(ConsumeResult::Stale);
        }
        let mut values = Vec::with_capacity(self.buckets.len());
        let (mut bucket_index, mut retry_after) = (0, Duration::ZERO);
        for (index, bucket) in self.buckets.iter().enumerate() {
            let value = tables.get_bucket(&bucket.name)?;
            let state = bucket.compute_state(value, self.now);
            if state.retry_after > retry_after {
                (bucket_index, retry_after) = (index, state.retry_after);
            }
            values.push(value);
        }
        if !retry_after.is_zero() {
            return Ok(ConsumeResult::RateLimited { bucket_index, retry_after });
        }
        if let Some(id) = self.id
            && !tables.insert_id(id, &self.idempotency_hash)?
        {
            return Ok(ConsumeResult::AlreadyConsumed);
        }
        for (bucket, value) in self.buckets.iter().zip(values) {
            if bucket.cost > 0 {
                tables.set_bucket(&bucket.name, bucket.charge(value, self.now))?;
            }
        }
        Ok(ConsumeResult::Consumed)
    }
}

/// The storage on which [`ConsumeRequest::execute`] runs.
pub(crate) trait ConsumeTables {
    type Error;

    fn get_bucket(&mut self, name: &str) -> Result<Option<BucketValue>, Self::Error>;

    fn set_bucket(&mut self, name: &str, value: BucketValue) -> Result<(), Self::Error>;

    /// Returns false, and changes nothing, if `id` is present.
    fn insert_id(&mut self, id: SingleUseId, idempotency_hash: &[u8]) -> Result<bool, Self::Error>;
}
