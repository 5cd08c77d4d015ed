//! Wall-clock time, as it is stored and signed.

use std::ops::{Add, Sub};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

/// The clock difference between nodes that the store tolerates. Redeemed ids are retained for this
/// long after `expires_at`, so that a node whose clock is behind still finds them.
pub(crate) const CLOCK_SKEW: Duration = Duration::from_mins(1);

/// A source of the current time: [`Timestamp::now`], unless a test injects another.
pub type Clock = Arc<dyn Fn() -> Timestamp + Send + Sync>;

/// Unix time in microseconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Timestamp(pub i64);

impl Timestamp {
    /// The system clock.
    pub fn now() -> Self {
        Self(0) + SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
    }

    /// The time `seconds` later.
    pub fn plus_seconds(self, seconds: u32) -> Self {
        self + Duration::from_secs(seconds.into())
    }

    /// The time elapsed since `earlier`, or zero if `earlier` is later.
    pub fn duration_since(self, earlier: Self) -> Duration {
        Duration::from_micros(self.0.saturating_sub(earlier.0).max(0) as u64)
    }

    /// Whole hours since the Unix epoch.
    pub fn unix_hour(self) -> u32 {
        (self.duration_since(Self(0)).as_secs() / 3600) as u32
    }
}

impl Add<Duration> for Timestamp {
    type Output = Self;
    fn add(self, duration: Duration) -> Self {
        Self(self.0.saturating_add(to_microseconds(duration)))
    }
}

impl Sub<Duration> for Timestamp {
    type Output = Self;
    fn sub(self, duration: Duration) -> Self {
        Self(self.0.saturating_sub(to_microseconds(duration)))
    }
}

pub(crate) fn to_microseconds(duration: Duration) -> i64 {
    duration.as_micros().try_into().unwrap_or(i64::MAX)
}
