//! Rate limits in one node's memory: requests per IP prefix, and frames per stream.

use std::hash::{BuildHasher, RandomState};
use std::net::IpAddr;
use std::num::NonZeroU32;

use governor::clock::Clock;
use governor::{DefaultDirectRateLimiter, DefaultKeyedRateLimiter, Quota, RateLimiter};

use super::rejection::{Rejection, RejectionReason};
use super::source::IpPrefix;

/// Frames that may arrive at once, as they do after a network stall.
const FRAME_BURST: NonZeroU32 = NonZeroU32::new(4).expect("4 is not zero");

pub(super) struct IpRateLimiter {
    /// `None` if the limit is disabled.
    limiter: Option<DefaultKeyedRateLimiter<u64>>,
    /// Keys are hashed, so that no address stays in memory after its request.
    hasher: RandomState,
}

/// Limits the frames that one stream has judged.
pub(crate) struct FrameRateLimiter {
    limiter: DefaultDirectRateLimiter,
    /// Units that earlier, expensive frames still owe.
    debt: u32,
}

impl IpRateLimiter {
    pub(super) fn new(requests_per_minute: u32) -> Self {
        let quota = NonZeroU32::new(requests_per_minute).map(Quota::per_minute);
        Self { limiter: quota.map(RateLimiter::keyed), hasher: RandomState::new() }
    }

    pub(super) fn try_acquire(&self, ip: IpAddr) -> Result<(), Rejection> {
        let Some(limiter) = &self.limiter else { return Ok(()) };
        limiter.check_key(&self.hasher.hash_one(IpPrefix::from(ip))).map_err(|not_until| {
            let delay = not_until.wait_time_from(limiter.clock().now());
            RejectionReason::RequestRate.with_retry_after(delay)
        })
    }

    pub(super) fn remove_expired_keys(&self) {
        if let Some(limiter) = &self.limiter {
            limiter.retain_recent();
            limiter.shrink_to_fit();
        }
    }
}

impl FrameRateLimiter {
    pub(crate) fn new(frames_per_second: u32) -> Self {
        let rate = NonZeroU32::new(frames_per_second).unwrap_or(NonZeroU32::MIN);
        let quota = Quota::per_second(rate).allow_burst(FRAME_BURST);
        Self { limiter: RateLimiter::direct(quota), debt: 0 }
    }

    /// Whether the next frame may be judged.
    pub(crate) fn try_acquire(&mut self) -> bool {
        while self.limiter.check().is_ok() {
            match self.debt.checked_sub(1) {
                Some(remaining) => self.debt = remaining,
                None => return true,
            }
        }
        false
    }

    /// Charges the last frame as `weight` frames.
    pub(crate) fn charge_weight(&mut self, weight: u32) {
        self.debt += weight.saturating_sub(1);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_expensive_frame_uses_the_units_of_later_frames() {
        let mut limiter = FrameRateLimiter::new(1);
        assert!(limiter.try_acquire());
        limiter.charge_weight(3);
        assert_eq!([limiter.try_acquire(), limiter.try_acquire()], [true, false]);
    }
}
