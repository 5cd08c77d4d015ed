//! Log warnings about limits, throttled per site and reason.

use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use gaptcha_store::Site;
use governor::{DefaultKeyedRateLimiter, Quota, RateLimiter};

use crate::admission::RejectionReason;

/// The minimum interval between two warnings with the same site and reason.
const WARNING_INTERVAL: Duration = Duration::from_mins(10);

pub(crate) struct ThrottledWarnings {
    limiter: DefaultKeyedRateLimiter<u64>,
    hasher: RandomState,
}

impl ThrottledWarnings {
    pub(crate) fn new() -> Self {
        let quota = Quota::with_period(WARNING_INTERVAL).expect("the interval is not zero");
        Self { limiter: RateLimiter::keyed(quota), hasher: RandomState::new() }
    }

    /// `site` is `None` for a limit that applies before the site is known.
    pub(crate) fn log_rejection(&self, site: Option<&Site>, reason: RejectionReason) {
        let label = <&str>::from(reason);
        if self.is_due(site, label) {
            tracing::warn!(
                site = site.map(|site| site.name.as_str()),
                reason = label,
                "rejecting visitors: {}; the setting is `{}`",
                reason.description(),
                reason.setting(),
            );
        }
    }

    pub(crate) fn log_low_allowance(&self, site: &Site) {
        if self.is_due(Some(site), "allowance_low") {
            tracing::warn!(
                site = site.name,
                allowance = site.allowance,
                "the allowance is running out, so visitors without a camera will have to wait; \
                 `gaptcha site set --allowance` raises it"
            );
        }
    }

    fn is_due(&self, site: Option<&Site>, label: &str) -> bool {
        self.limiter.check_key(&self.hasher.hash_one((site.map(|site| &site.key), label))).is_ok()
    }
}
