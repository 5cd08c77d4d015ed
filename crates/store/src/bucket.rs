//! Token buckets, by the generic cell rate algorithm (GCRA).
//!
//! A bucket is stored as the time at which it will be full. A full bucket needs no record, so
//! records expire. `redis/consume.lua` repeats this arithmetic, because it must run inside Redis;
//! the conformance suite compares the two on random requests.

use std::time::Duration;

use crate::timestamp::{CLOCK_SKEW, Timestamp, to_microseconds};

/// A rate limit, as one request applies it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Bucket {
    /// The key under which it is stored.
    pub name: String,
    /// The request is refused if it would raise the usage above this many units.
    pub capacity: u32,
    /// The units that the request consumes.
    pub cost: u32,
    /// The time to regain one unit.
    pub interval: Duration,
    /// The time to refill from empty, and the upper bound of `retry_after`.
    pub period: Duration,
}

/// What is stored for a bucket that is not full.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BucketValue {
    /// GCRA's theoretical arrival time.
    pub full_at: Timestamp,
    /// The interval at the last charge, which converts `full_at` to units after the limit has
    /// changed. `None` in a record of format 1.
    pub interval: Option<Duration>,
}

/// A bucket's usage at one time.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct BucketState {
    /// Units consumed and not yet regained. It exceeds the capacity after a limit is lowered.
    pub used: f64,
    /// The time until the request would be admitted; zero if it would be now.
    pub retry_after: Duration,
    /// The time until `used` is zero.
    pub time_to_full: Duration,
}

impl Bucket {
    /// A bucket of `capacity` units that refills from empty in `period`.
    pub fn new(name: impl Into<String>, capacity: u32, period: Duration) -> Self {
        // Whole microseconds, as they are stored.
        let interval = Duration::from_micros((period / capacity.max(1)).as_micros().max(1) as u64);
        Self { name: name.into(), capacity, cost: 1, interval, period: period.max(interval) }
    }

    /// The same bucket and refill rate with another bound: lower to leave a reserve for other
    /// requests, or higher to allow an overdraft, which also extends the period.
    #[must_use]
    pub fn with_capacity(self, capacity: u32) -> Self {
        Self { capacity, period: self.period.max(self.interval.saturating_mul(capacity)), ..self }
    }

    /// The same bucket, charged `cost` units. A cost of 0 checks the bound and consumes nothing.
    #[must_use]
    pub fn with_cost(self, cost: u32) -> Self {
        Self { cost, ..self }
    }

    /// The state at `now` of a bucket whose stored value is `value`.
    pub fn compute_state(&self, value: Option<BucketValue>, now: Timestamp) -> BucketState {
        let (time_to_full, interval) = self.decode_value(value, now);
        let excess = (time_to_full + interval.saturating_mul(self.cost))
            .saturating_sub(interval.saturating_mul(self.capacity));
        BucketState {
            used: time_to_full.div_duration_f64(interval),
            retry_after: excess.min(self.period),
            time_to_full,
        }
    }

    /// The value to store after charging `self.cost` units at `now`. The caller checks
    /// [`BucketState::retry_after`] first.
    pub fn charge(&self, value: Option<BucketValue>, now: Timestamp) -> BucketValue {
        let (mut time_to_full, stored_interval) = self.decode_value(value, now);
        if stored_interval != self.interval {
            // In f64 and in this order, so that Lua computes the same value.
            let [remaining, old, new] = [time_to_full, stored_interval, self.interval]
                .map(|duration| to_microseconds(duration) as f64);
            time_to_full = Duration::from_micros((remaining / old * new) as u64);
        }
        let full_at = now + time_to_full + self.interval.saturating_mul(self.cost);
        BucketValue { full_at, interval: Some(self.interval) }
    }

    /// The value to store after returning `self.cost` units.
    pub(crate) fn refund(&self, value: BucketValue) -> BucketValue {
        let interval = value.interval.unwrap_or(self.interval);
        BucketValue { full_at: value.full_at - interval.saturating_mul(self.cost), ..value }
    }

    /// No charge leaves a bucket further from full than this. A value beyond it was written while
    /// the clock was ahead, and is discarded.
    pub(crate) fn max_time_to_full(&self) -> Duration {
        self.period.saturating_add(CLOCK_SKEW)
    }

    /// The time until the bucket is full, and the interval at which it is refilling.
    fn decode_value(&self, value: Option<BucketValue>, now: Timestamp) -> (Duration, Duration) {
        value
            .map(|value| (value.full_at.duration_since(now), value.interval))
            .filter(|(remaining, _)| !remaining.is_zero() && *remaining <= self.max_time_to_full())
            .map_or((Duration::ZERO, self.interval), |(remaining, interval)| {
                (remaining, interval.unwrap_or(self.interval))
            })
    }
}
