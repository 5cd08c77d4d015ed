//! Token quotas, as pure functions of a site's settings and its bucket states.
//!
//! Every token is charged to its IP prefix and its subnet. A proof-of-work token is also charged to
//! the site's allowance. Half of the allowance is a reserve, on which a subnet can draw only at the
//! rate of its fair share, so that heavy subnets cannot lock out the others.

use std::time::Duration;

use gaptcha_store::{Bucket, BucketState, Requirement, Site};

use super::rejection::{Rejection, RejectionReason};
use super::source::Source;

/// The owner is warned at this usage of the allowance, before visitors are rejected.
pub(crate) const ALLOWANCE_WARNING_THRESHOLD: f64 = 0.9;

const HOUR: Duration = Duration::from_hours(1);
/// A subnet's fair share is the allowance divided by this. A larger value withstands more heavy
/// subnets, and classes a smaller office or carrier as heavy.
const FAIR_SHARE_DIVISOR: u32 = 26;
/// A subnet can use this fraction of an hour's fair share at once. A larger burst lets fewer
/// subnets empty the reserve.
const FAIR_SHARE_BURST_DIVISOR: u32 = 4;
/// The smallest burst, so that a household can resubmit a form under a small allowance.
const MIN_FAIR_SHARE_BURST: u32 = 3;
/// Recent tokens per address that do not raise the difficulty: a few forms in a row.
const FREE_IP_TOKENS: f64 = 3.0;
/// The usage of a subnet's limit that does not raise the difficulty.
const FREE_SUBNET_USAGE: f64 = 0.2;
/// The usage of a source's limit from which `adaptive` mode shows the dialog.
const DIALOG_USAGE: f64 = 0.5;
/// The usage of a source's limit from which it must use the camera, if one is offered.
const CAMERA_USAGE: f64 = 0.75;
/// The difficulty at [`CAMERA_USAGE`], as a multiple of the base. A larger value slows a bot
/// little, and can make a puzzle expire on an old phone.
const MAX_DIFFICULTY_FACTOR: f64 = 8.0;

/// The terms on which a source can earn a proof-of-work token now.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct WorkTerms {
    /// Expected hashes.
    pub difficulty: u32,
    /// Whether the source's recent usage is low enough to solve the puzzle without a dialog.
    pub is_low_usage: bool,
    /// The used fraction of the site's allowance, from 0 to 1.
    pub allowance_usage: f64,
}

impl WorkTerms {
    /// Whether the owner should be warned about the allowance.
    pub fn is_allowance_low(&self) -> bool {
        self.allowance_usage >= ALLOWANCE_WARNING_THRESHOLD
    }

    pub(super) fn exempt(base_difficulty: u32) -> Self {
        Self { difficulty: base_difficulty, is_low_usage: true, allowance_usage: 0.0 }
    }
}

/// The quotas of one source on one site.
pub(super) struct TokenQuota<'a> {
    pub site: &'a Site,
    pub source: &'a Source,
    /// Whether the source can use the camera instead of proof of work.
    pub offers_camera: bool,
}

/// Rejects proof of work if the settings of `site` rule it out for everyone.
pub(super) fn check_work_enabled(site: &Site) -> Result<(), Rejection> {
    match (site.require, site.allowance) {
        (Requirement::Gesture, _) => Err(RejectionReason::GestureRequired.into()),
        (_, 0) => Err(RejectionReason::AllowanceEmpty.into()),
        _ => Ok(()),
    }
}

pub(super) fn build_allowance_bucket(site: &Site) -> Bucket {
    Bucket::new(site.key.clone(), site.allowance, HOUR)
}

/// The used fraction of the allowance of `site`, from 0 to 1.
pub(super) fn compute_allowance_usage(site: &Site, state: &BucketState) -> f64 {
    (state.used / f64::from(site.allowance.max(1))).min(1.0)
}

impl TokenQuota<'_> {
    /// The buckets that every method is charged to: the IP prefix, then the subnet.
    pub(super) fn build_source_buckets(&self) -> [Bucket; 2] {
        // Nested names are adjacent in a B-tree, so one charge writes one page.
        let subnet_name = [&self.site.key, "/", &self.source.subnet_hash].concat();
        let ip_name = [&subnet_name, "/", &self.source.ip_hash].concat();
        [
            Bucket::new(ip_name, self.source.ip_limit, HOUR),
            Bucket::new(subnet_name, self.source.subnet_limit, HOUR),
        ]
    }

    /// The charges of a proof-of-work token within the subnet's fair share: the source buckets,
    /// the allowance, then the share.
    pub(super) fn build_work_buckets(&self) -> Vec<Bucket> {
        let [ip, subnet] = self.build_source_buckets();
        let share_rate =
            self.site.allowance.div_ceil(FAIR_SHARE_DIVISOR).saturating_mul(self.source.scale);
        let share_burst = (share_rate / FAIR_SHARE_BURST_DIVISOR).max(MIN_FAIR_SHARE_BURST);
        let share_period = HOUR.mul_f64(f64::from(share_burst) / f64::from(share_rate.max(1)));
        let share = Bucket::new([&subnet.name, "+"].concat(), share_burst, share_period);
        vec![
            ip.with_capacity(self.compute_work_capacity(self.source.ip_limit)),
            subnet.with_capacity(self.compute_work_capacity(self.source.subnet_limit)),
            build_allowance_bucket(self.site),
            share,
        ]
    }

    /// The charges of a proof-of-work token beyond the fair share, which leave the reserve intact.
    pub(super) fn build_excess_work_buckets(&self) -> Vec<Bucket> {
        let mut buckets = self.build_work_buckets();
        buckets.truncate(2);
        buckets.push(build_allowance_bucket(self.site).with_capacity(self.unreserved_allowance()));
        buckets
    }

    /// Decides on any token, from the states of [`Self::build_source_buckets`].
    pub(super) fn check_source_limits(&self, states: &[BucketState]) -> Result<(), Rejection> {
        find_longest_rejection([
            (RejectionReason::IpLimit, states[0].retry_after),
            (RejectionReason::SubnetLimit, states[1].retry_after),
        ])
    }

    /// Decides on a proof-of-work token, from the states of [`Self::build_work_buckets`].
    pub(super) fn decide_work(
        &self,
        states: &[BucketState],
        base_difficulty: u32,
    ) -> Result<WorkTerms, Rejection> {
        let &[ip, subnet, allowance, share] = states else {
            unreachable!("build_work_buckets returns four buckets");
        };
        let Source { ip_limit, subnet_limit, scale, .. } = *self.source;
        let select_reason = |state: BucketState, limit: u32, at_limit, needs_camera| {
            let is_at_limit = !self.offers_camera || state.used + 1.0 > f64::from(limit);
            (if is_at_limit { at_limit } else { needs_camera }, state.retry_after)
        };
        // Beyond its share, a subnet waits for the share or for the unreserved half, whichever is first.
        let excess_units = allowance.used + 1.0 - f64::from(self.unreserved_allowance());
        let excess_delay =
            HOUR.mul_f64((excess_units / f64::from(self.site.allowance)).clamp(0.0, 1.0));
        let share_delay = share.retry_after.min(excess_delay);
        let allowance_reason = if allowance.retry_after.is_zero() {
            RejectionReason::SubnetShare
        } else {
            RejectionReason::AllowanceEmpty
        };
        find_longest_rejection([
            select_reason(ip, ip_limit, RejectionReason::IpLimit, RejectionReason::IpNeedsCamera),
            select_reason(
                subnet,
                subnet_limit,
                RejectionReason::SubnetLimit,
                RejectionReason::SubnetNeedsCamera,
            ),
            (allowance_reason, allowance.retry_after.max(share_delay)),
        ])?;

        let (ip_limit, subnet_limit) = (f64::from(ip_limit), f64::from(subnet_limit));
        let compute_pressure = |used: f64, free: f64, limit: f64| {
            ((used - free) / (limit * CAMERA_USAGE - free).max(1.0)).clamp(0.0, 1.0)
        };
        let pressure = compute_pressure(ip.used, FREE_IP_TOKENS * f64::from(scale), ip_limit)
            .max(compute_pressure(subnet.used, subnet_limit * FREE_SUBNET_USAGE, subnet_limit));
        Ok(WorkTerms {
            difficulty: (f64::from(base_difficulty) * MAX_DIFFICULTY_FACTOR.powf(pressure)) as u32,
            is_low_usage: (ip.used / ip_limit).max(subnet.used / subnet_limit) < DIALOG_USAGE,
            allowance_usage: compute_allowance_usage(self.site, &allowance),
        })
    }

    fn unreserved_allowance(&self) -> u32 {
        self.site.allowance.div_ceil(2)
    }

    fn compute_work_capacity(&self, limit: u32) -> u32 {
        if self.offers_camera { (f64::from(limit) * CAMERA_USAGE).ceil() as u32 } else { limit }
    }
}

/// Returns the rejection with the longest delay, unless all delays are zero.
pub(super) fn find_longest_rejection(
    delays: impl IntoIterator<Item = (RejectionReason, Duration)>,
) -> Result<(), Rejection> {
    let longest = delays.into_iter().filter(|(_, delay)| !delay.is_zero()).max_by_key(|it| it.1);
    longest.map_or(Ok(()), |(reason, delay)| Err(reason.with_retry_after(delay)))
}
