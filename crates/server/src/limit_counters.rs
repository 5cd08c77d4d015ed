//! Hourly counters of rejections by the limit then in effect, from which the dashboard derives its
//! warnings. All sites share one key, so that the overview reads only sites that had rejections.

use gaptcha_store::{Requirement, Site};
use ring::digest;

use crate::admission::RejectionReason;

/// Takes the place of a site key in the store's counters. No site key contains `#`.
pub(crate) const LIMIT_COUNTERS_KEY: &str = "#limits";

/// A text that changes when the settings behind `reason` do. `None` for a rejection that the owner
/// asked for or cannot act on.
pub(crate) fn describe_limit(site: &Site, reason: RejectionReason) -> Option<String> {
    use RejectionReason::*;
    let uses_allowance = site.allowance > 0 && site.require == Requirement::Any;
    // A rule can replace a limit. Hashing the rules would be slow for a site that has thousands.
    let with_rule_count = |limit| Some(format!("{limit}+{}", site.cidr_rules.len()));
    match reason {
        AllowanceEmpty if uses_allowance => Some(site.allowance.to_string()),
        SubnetShare if uses_allowance => with_rule_count(site.allowance),
        IpLimit | IpNeedsCamera => with_rule_count(site.ip_limit),
        SubnetLimit | SubnetNeedsCamera => with_rule_count(site.subnet_limit),
        WrongHost => {
            let hosts = serde_json::to_vec(&site.hosts).ok()?;
            Some(hex::encode(&digest::digest(&digest::SHA256, &hosts).as_ref()[..4]))
        }
        NodeStreams => Some(String::new()),
        _ => None,
    }
}

/// Splits an event under [`LIMIT_COUNTERS_KEY`] into its reason, limit and site key.
pub(crate) fn parse_limit_event(event: &str) -> Option<[&str; 3]> {
    let mut parts = event.splitn(3, ':');
    Some([parts.next()?, parts.next()?, parts.next()?])
}
