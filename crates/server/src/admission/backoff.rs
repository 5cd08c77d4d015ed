//! Exponential backoff of the camera after failed challenges. Proof of work is never affected.
//!
//! Each pass cancels one failure of its IP prefix and one of its subnet. The backoff therefore
//! follows the failure ratio, and a shared address where most people pass is not locked out.

use std::time::Duration;

use gaptcha_store::{Bucket, BucketState};

use super::quota::find_longest_rejection;
use super::rejection::{Rejection, RejectionReason};
use super::source::Source;
use crate::config::LimitsConfig;

/// The first lockout, in seconds.
const INITIAL_LOCKOUT_SECONDS: u32 = 5;
/// Each further failure multiplies the lockout by this. A smaller value gives a guesser more
/// attempts before it reaches `--max-wait`.
const LOCKOUT_MULTIPLIER: u32 = 3;
/// From this failure count an address gets one stream at a time, or parallel guesses would all start
/// before the next lockout. A smaller value rejects more people on a shared address.
const SERIAL_STREAMS_FAILURE_COUNT: u32 = 3;
/// The failure count of an address saturates here.
const MAX_FAILURE_COUNT: u32 = 12;
/// A saturated failure count decays to zero in this time, so a guesser sustains 6 attempts an hour.
const FAILURE_DECAY_PERIOD: Duration = Duration::from_hours(2);
/// A subnet's failure count decays from its limit to zero in this time.
const SUBNET_DECAY_PERIOD: Duration = Duration::from_mins(30);
/// The number of addresses that it takes to lock out their subnet.
const IP_SHARE_DIVISOR: u32 = 10;

/// How a challenge that had shown a step ended without a token.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FailureKind {
    /// It ended with a verdict.
    Failed,
    /// The client left, or its link was too slow.
    Abandoned,
}

/// The backoff buckets of one source. They apply on all sites.
pub(super) struct FailureBackoff<'a> {
    pub limits: &'a LimitsConfig,
    pub source: &'a Source,
}

impl FailureKind {
    /// The failure count up to which this kind starts no lockout. A closed tab is treated more
    /// leniently than a failure, but still counts: it shows the client a challenge.
    fn free_count(self) -> u32 {
        match self {
            Self::Failed => 1,
            Self::Abandoned => 3,
        }
    }
}

impl FailureBackoff<'_> {
    /// The address's lockout timer, then the subnet's failure count if that limit is enabled.
    pub(super) fn build_check_buckets(&self) -> Vec<Bucket> {
        [self.build_lockout_bucket()].into_iter().chain(self.build_subnet_bucket()).collect()
    }

    /// Decides on a new stream, from the states of [`Self::build_check_buckets`].
    pub(super) fn check_lockout(&self, states: &[BucketState]) -> Result<(), Rejection> {
        let subnet_delay = states.get(1).map(|state| state.retry_after).unwrap_or_default();
        find_longest_rejection([
            (RejectionReason::IpBackoff, states[0].time_to_full),
            (RejectionReason::SubnetBackoff, subnet_delay),
        ])
    }

    /// Concurrent streams for the address, given the state of its failure bucket.
    pub(super) fn compute_stream_limit(&self, failures: &BucketState) -> u32 {
        if self.limits.max_wait > 0 && self.count_failures(failures) >= SERIAL_STREAMS_FAILURE_COUNT
        {
            return 1;
        }
        self.limits.streams_per_address.saturating_mul(self.source.scale)
    }

    /// The address's count of failures minus passes.
    pub(super) fn build_failure_bucket(&self) -> Bucket {
        let capacity = MAX_FAILURE_COUNT.saturating_mul(self.source.scale);
        Bucket::new(format!("failures:{}", self.source.ip_hash), capacity, FAILURE_DECAY_PERIOD)
    }

    /// The subnet's count of failures minus passes.
    pub(super) fn build_subnet_bucket(&self) -> Option<Bucket> {
        let capacity = self.limits.network_failures.saturating_mul(self.source.scale);
        let period = SUBNET_DECAY_PERIOD.min(self.max_lockout().saturating_mul(capacity));
        let name = format!("lapses:{}", self.source.subnet_hash);
        (!period.is_zero()).then(|| Bucket::new(name, capacity, period))
    }

    /// The charges of one failure to the subnet, bounded by the address's share of its limit.
    pub(super) fn build_subnet_charges(&self) -> Option<Vec<Bucket>> {
        let subnet = self.build_subnet_bucket()?;
        let share_name = format!("share:{}", self.source.ip_hash);
        let share_capacity = subnet.capacity.div_ceil(IP_SHARE_DIVISOR);
        // Streams that began before the limit was reached overdraw it, up to one maximum lockout.
        let overdraft = self.max_lockout().div_duration_f64(subnet.interval) as u32;
        let capacity = subnet.capacity.saturating_add(overdraft.saturating_sub(1));
        Some(vec![
            subnet.with_capacity(capacity),
            Bucket::new(share_name, share_capacity, SUBNET_DECAY_PERIOD),
        ])
    }

    /// The charge that starts or extends the lockout, given the state of the failure bucket.
    pub(super) fn build_lockout_charge(
        &self,
        kind: FailureKind,
        failures: &BucketState,
    ) -> Option<Bucket> {
        let exponent = self.count_failures(failures).checked_sub(kind.free_count() + 1)?;
        let seconds =
            INITIAL_LOCKOUT_SECONDS.saturating_mul(LOCKOUT_MULTIPLIER.saturating_pow(exponent));
        let seconds = seconds.min(self.limits.max_wait);
        (seconds > 0).then(|| self.build_lockout_bucket().with_cost(seconds))
    }

    /// A timer with one unit per second. The lockouts of parallel streams add up.
    fn build_lockout_bucket(&self) -> Bucket {
        let seconds = self.limits.max_wait.saturating_mul(self.limits.streams_per_address).max(1);
        let name = format!("wait:{}", self.source.ip_hash);
        Bucket::new(name, seconds, Duration::from_secs(seconds.into()))
    }

    fn count_failures(&self, failures: &BucketState) -> u32 {
        (failures.used / f64::from(self.source.scale)).ceil() as u32
    }

    fn max_lockout(&self) -> Duration {
        Duration::from_secs(self.limits.max_wait.into())
    }
}
