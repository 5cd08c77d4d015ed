//! What needs an owner's attention on each site, and the change that resolves it.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::ops::Range;

use gaptcha_store::{Site, Store, StoreError};

use super::layout::DisplayCount;
use super::plot::round_up_scale;
use super::reasons::find_variant;
use crate::admission::{ALLOWANCE_WARNING_THRESHOLD, RejectionReason};
use crate::config::StorageConfig;
use crate::limit_counters::{LIMIT_COUNTERS_KEY, describe_limit, parse_limit_event};
use crate::sites::SiteKind;

/// The highest hourly limit that a site accepts.
const MAX_SUGGESTED_LIMIT: u64 = 1_000_000_000;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub(super) enum Severity {
    /// Some sources are refused, or visitors soon will be.
    Warning,
    /// Any visitor can be refused.
    Critical,
}

pub(super) struct SiteFinding {
    pub severity: Severity,
    pub title: &'static str,
    /// Requests refused in the period, since the setting last changed.
    pub rejection_count: DisplayCount,
    pub advice: &'static str,
    pub suggestion: Option<SuggestedLimit>,
}

pub(super) struct SuggestedLimit {
    /// The field in the management API. With hyphens it is the flag of `site set`.
    pub field: &'static str,
    pub label: &'static str,
    pub value: u64,
}

/// The rejections of all sites by limits that an owner can change. Only sites that had any are read.
pub(super) struct LimitRejections(HashMap<String, Vec<LimitRejection>>);

struct LimitRejection {
    reason: RejectionReason,
    /// The limit in effect at the time.
    limit: String,
    hour: u32,
    count: u32,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum LimitKind {
    Allowance,
    Hosts,
    Ip,
    Subnet,
    Streams,
}

impl LimitRejections {
    pub(super) async fn load(store: &Store, hours: Range<u32>) -> Result<Self, StoreError> {
        let mut by_sitekey = HashMap::<_, Vec<_>>::new();
        for counter in store.get_counters(&[LIMIT_COUNTERS_KEY], hours).await? {
            if let Some([reason, limit, sitekey]) = parse_limit_event(&counter.event)
                && let Some(reason) = find_variant(reason)
            {
                let (hour, count) = (counter.hour, counter.count);
                let rejection = LimitRejection { reason, limit: limit.into(), hour, count };
                by_sitekey.entry(sitekey.into()).or_default().push(rejection);
            }
        }
        Ok(Self(by_sitekey))
    }

    /// The findings of `site`, most severe first. A rejection counts only while the limit that caused
    /// it is unchanged, so a finding outlasts a burst and ends when its advice is followed.
    pub(super) fn list_findings(&self, site: &Site, allowance_usage: f64) -> Vec<SiteFinding> {
        let mut hourly_counts = HashMap::<_, HashMap<u32, u64>>::new();
        let mut was_allowance_empty = false;
        for rejection in self.0.get(&site.key).into_iter().flatten() {
            if describe_limit(site, rejection.reason).as_ref() == Some(&rejection.limit) {
                was_allowance_empty |= rejection.reason == RejectionReason::AllowanceEmpty;
                let counts = hourly_counts.entry(LimitKind::from(rejection.reason)).or_default();
                *counts.entry(rejection.hour).or_default() += u64::from(rejection.count);
            }
        }
        let uses_allowance = describe_limit(site, RejectionReason::AllowanceEmpty).is_some();
        let is_allowance_low = uses_allowance && allowance_usage >= ALLOWANCE_WARNING_THRESHOLD;
        if is_allowance_low {
            hourly_counts.entry(LimitKind::Allowance).or_default();
        }
        let findings = hourly_counts.into_iter().map(|(kind, counts)| {
            let mut finding = kind.create_finding(site, &counts);
            if kind == LimitKind::Allowance && !was_allowance_empty {
                finding.severity = Severity::Warning;
                finding.title =
                    if is_allowance_low { "Allowance almost used" } else { "Subnet share used" };
            }
            finding
        });
        let mut findings: Vec<_> = findings.collect();
        findings.sort_by_key(|finding| (Reverse(finding.compute_priority()), finding.title));
        findings
    }
}

impl SiteFinding {
    pub(super) fn compute_priority(&self) -> (Severity, DisplayCount) {
        (self.severity, self.rejection_count)
    }
}

impl From<RejectionReason> for LimitKind {
    fn from(reason: RejectionReason) -> Self {
        match reason {
            RejectionReason::AllowanceEmpty | RejectionReason::SubnetShare => Self::Allowance,
            RejectionReason::IpLimit | RejectionReason::IpNeedsCamera => Self::Ip,
            RejectionReason::SubnetLimit | RejectionReason::SubnetNeedsCamera => Self::Subnet,
            RejectionReason::WrongHost => Self::Hosts,
            _ => Self::Streams,
        }
    }
}

impl LimitKind {
    fn create_finding(self, site: &Site, hourly_counts: &HashMap<u32, u64>) -> SiteFinding {
        let suggest_double = |field, label, demand: u64| {
            let value = round_up_scale(2 * demand).min(MAX_SUGGESTED_LIMIT);
            Some(SuggestedLimit { field, label, value })
        };
        let peak_count = hourly_counts.values().copied().max().unwrap_or_default();
        let (severity, title, advice, suggestion) = match self {
            Self::Allowance => (
                Severity::Critical,
                "Allowance exhausted",
                "Visitors without a camera have to wait when it runs out. If the traffic is real, \
                 raise the allowance to twice the busiest hour's demand. If it is an attack, leave \
                 it: the camera still works, and a pass code admits someone who has none.",
                suggest_double("allowance", "allowance", u64::from(site.allowance) + peak_count),
            ),
            // Anyone can cause this with one request, so it must not outrank an exhausted allowance.
            Self::Hosts => (
                Severity::Warning,
                "Requests from an unlisted host",
                "The widget cannot work on a page whose host is not one of the site's. If the page \
                 is yours, add its host: example.com does not cover www.example.com. Otherwise the \
                 site key was copied, and no action is needed.",
                None,
            ),
            Self::Ip => (
                Severity::Warning,
                "An address reached its limit",
                "This is how a bot is stopped. If many people share the address, add a CIDR rule \
                 for it or raise the limit. If all visitors do, check --trusted-proxies.",
                suggest_double("ip_limit", "IP limit", site.ip_limit.into()),
            ),
            Self::Subnet => (
                Severity::Warning,
                "A subnet reached its limit",
                "This is how a bot with many addresses is stopped. For a campus or a carrier, add \
                 a CIDR rule or raise the limit.",
                suggest_double("subnet_limit", "subnet limit", site.subnet_limit.into()),
            ),
            Self::Streams => (
                Severity::Warning,
                "Camera streams at capacity",
                "Visitors were told to retry or to use proof of work. Add cores or nodes.",
                None,
            ),
        };
        let rejection_count = DisplayCount(hourly_counts.values().sum());
        SiteFinding { severity, title, rejection_count, advice, suggestion }
    }
}

impl SuggestedLimit {
    /// A shell command that applies the suggestion from any directory. Of the demo's limits, only
    /// the allowance is a setting.
    pub(super) fn format_command(
        &self,
        site: &Site,
        kind: SiteKind,
        storage: &StorageConfig,
    ) -> Option<String> {
        let (flag, value) = (self.field.replace('_', "-"), self.value);
        let store_flag = format_store_flag(storage)?;
        if kind == SiteKind::Demo {
            let command = format!("gaptcha serve --demo --demo-allowance {value} {store_flag}");
            return (self.field == "allowance").then_some(command);
        }
        let name_or_key = if site.name.starts_with('-') { &site.key } else { &site.name };
        let site = shlex::try_quote(name_or_key).ok()?;
        Some(format!("gaptcha site set {site} --{flag} {value} {store_flag}"))
    }
}

/// A URL with credentials or a query may hold a password, so it is replaced by its variable.
fn format_store_flag(storage: &StorageConfig) -> Option<String> {
    Some(match &storage.store {
        Some(url) if url.contains(['@', '?']) => "--store \"$GAPTCHA_STORE\"".into(),
        Some(url) => format!("--store {}", shlex::try_quote(url).ok()?),
        None => {
            let directory = std::path::absolute(&storage.data).ok()?;
            format!("--data {}", shlex::try_quote(&directory.to_string_lossy()).ok()?)
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_never_shows_the_redis_password() {
        for (url, expected) in [
            ("redis://127.0.0.1:6379/1", "--store redis://127.0.0.1:6379/1"),
            ("rediss://:hunter2@redis.example", "--store \"$GAPTCHA_STORE\""),
            ("redis://redis.example?pass=hunter2", "--store \"$GAPTCHA_STORE\""),
        ] {
            let storage = StorageConfig { store: Some(url.into()), ..StorageConfig::default() };
            assert_eq!(format_store_flag(&storage).unwrap(), expected);
        }
    }
}
