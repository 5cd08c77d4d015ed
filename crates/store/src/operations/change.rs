//! A change to a site's settings, and all validation of them.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::str::FromStr;

use icu_normalizer::ComposingNormalizerBorrowed;
use serde::{Deserialize, Deserializer};

use crate::error::StoreError;
use crate::site::{
    CidrAction, CidrRule, ExtraPose, GateAction, Mode, Requirement, Site, SiteMovement,
    parse_network,
};

const MAX_NAME_LENGTH: usize = 100;
/// A bucket's interval is a whole number of microseconds, so an hourly limit cannot be much higher.
const MAX_HOURLY_LIMIT: u32 = 1_000_000_000;
/// Minutes of work on a desktop computer: a puzzle expires before a higher difficulty is solved.
const MAX_DIFFICULTY: u32 = 1_000_000_000;
/// Every request scans its site's rules.
const MAX_CIDR_RULES: usize = 10_000;
const MAX_GATE_RULES: usize = 1000;
/// Each node keeps a counter for every unexpired cookie.
const MAX_GATE_MINUTES: u32 = 30 * 24 * 60;

/// Settings to change. An absent field keeps its value, and a list replaces the old one.
#[derive(Clone, Debug, Default, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct SiteChange {
    /// Hosts whose pages may show the widget: `example.com`, or `*.example.com` for its subdomains.
    pub hosts: Option<Vec<String>>,
    /// What visitors are asked first.
    pub mode: Option<Mode>,
    /// Which tokens verify.
    pub require: Option<Requirement>,
    /// The site-wide quota of proof-of-work tokens per hour.
    #[cfg_attr(feature = "schema", schemars(range(max = MAX_HOURLY_LIMIT)))]
    pub allowance: Option<u32>,
    /// The base proof-of-work difficulty in expected hashes, or null for the server's.
    #[serde(deserialize_with = "deserialize_present", skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "schema", schemars(range(min = 1, max = MAX_DIFFICULTY)))]
    pub difficulty: Option<Option<u32>>,
    /// Tokens per hour, by any method, for one IPv4 address or IPv6 /64.
    #[cfg_attr(feature = "schema", schemars(range(min = 1, max = MAX_HOURLY_LIMIT)))]
    pub ip_limit: Option<u32>,
    /// Tokens per hour, by any method, for one /24 or /48.
    #[cfg_attr(feature = "schema", schemars(range(min = 1, max = MAX_HOURLY_LIMIT)))]
    pub subnet_limit: Option<u32>,
    /// Replaces all CIDR rules.
    pub cidr_rules: Option<Vec<CidrRule>>,
    /// Networks whose rules are removed.
    pub remove_cidr_rules: Vec<String>,
    /// Rules to add. Each replaces an existing rule for the same network.
    pub add_cidr_rules: Vec<CidrRule>,
    /// A URL or an email address for visitors who cannot pass, or null for none.
    #[serde(deserialize_with = "deserialize_present", skip_serializing_if = "Option::is_none")]
    pub contact: Option<Option<String>>,
    /// Poses to ask for besides the default ones.
    pub extra_poses: Option<Vec<ExtraPose>>,
    /// Movements, one of which each challenge asks for.
    pub movements: Option<Vec<SiteMovement>>,
    /// Whether the site's back end escapes the token, so that any `idempotency_key` is trusted.
    pub escapes_tokens: Option<bool>,
    /// The gate's rules in order, each such as `allow path=/feed.xml method=GET,HEAD`.
    pub gate_rules: Option<Vec<String>>,
    /// The lifetime of a gate cookie, in minutes.
    #[cfg_attr(feature = "schema", schemars(range(min = 1, max = MAX_GATE_MINUTES)))]
    pub gate_minutes: Option<u32>,
    /// The requests that one gate cookie admits on each node.
    #[cfg_attr(feature = "schema", schemars(range(min = 1, max = u32::MAX)))]
    pub gate_requests: Option<u32>,
}

impl SiteChange {
    /// A new, valid site with this change applied to the defaults. It has no secret yet.
    pub fn build_site(&self, name: &str) -> Result<Site, StoreError> {
        let name = name.trim();
        if !(1..=MAX_NAME_LENGTH).contains(&name.chars().count()) || name.contains(char::is_control)
        {
            return Err(StoreError::InvalidSite(format!(
                "name {name:?} must have 1 to {MAX_NAME_LENGTH} printable characters"
            )));
        }
        let name = ComposingNormalizerBorrowed::new_nfc().normalize(name);
        let mut site = Site::new(&name, Vec::new());
        self.apply_to(&mut site)?;
        Ok(site)
    }

    /// On an error `site` is partly changed, so the caller discards it.
    pub(super) fn apply_to(&self, site: &mut Site) -> Result<(), StoreError> {
        self.assign_fields(site).and_then(|()| validate_site(site)).map_err(StoreError::InvalidSite)
    }

    fn assign_fields(&self, site: &mut Site) -> Result<(), String> {
        if let Some(hosts) = &self.hosts {
            site.hosts = hosts.iter().map(|host| host.parse()).collect::<Result<_, _>>()?;
        }
        if let Some(contact) = &self.contact {
            site.contact = contact.as_deref().map(FromStr::from_str).transpose()?;
        }
        if let Some(rules) = &self.gate_rules {
            site.gate_rules = rules.iter().map(|rule| rule.parse()).collect::<Result<_, _>>()?;
        }
        assign_if_some(&mut site.gate_minutes, &self.gate_minutes);
        assign_if_some(&mut site.gate_requests, &self.gate_requests);
        assign_if_some(&mut site.mode, &self.mode);
        assign_if_some(&mut site.require, &self.require);
        assign_if_some(&mut site.allowance, &self.allowance);
        assign_if_some(&mut site.difficulty, &self.difficulty);
        assign_if_some(&mut site.ip_limit, &self.ip_limit);
        assign_if_some(&mut site.subnet_limit, &self.subnet_limit);
        assign_if_some(&mut site.extra_poses, &self.extra_poses);
        assign_if_some(&mut site.movements, &self.movements);
        assign_if_some(&mut site.escapes_tokens, &self.escapes_tokens);
        site.cidr_rules = self.merge_cidr_rules(&site.cidr_rules)?;
        Ok(())
    }

    /// The resulting rules, sorted by network.
    fn merge_cidr_rules(&self, stored: &[CidrRule]) -> Result<Vec<CidrRule>, String> {
        let mut rules = index_by_network(self.cidr_rules.as_deref().unwrap_or(stored))?;
        for text in &self.remove_cidr_rules {
            let network = parse_network(text)?;
            rules.remove(&network).ok_or_else(|| format!("the site has no rule for {network}"))?;
        }
        rules.extend(index_by_network(&self.add_cidr_rules)?);
        Ok(rules.into_values().collect())
    }
}

pub(super) fn check_range(
    parameter: &str,
    value: u32,
    range: RangeInclusive<u32>,
) -> Result<(), String> {
    let (min, max) = (range.start(), range.end());
    (range.contains(&value).then_some(()))
        .ok_or_else(|| format!("{parameter} is {value}, but must be from {min} to {max}"))
}

fn validate_site(site: &Site) -> Result<(), String> {
    if site.hosts.is_empty() {
        return Err("hosts is empty, but a site needs at least one".into());
    }
    check_range("allowance", site.allowance, 0..=MAX_HOURLY_LIMIT)?;
    check_range("difficulty", site.difficulty.unwrap_or(1), 1..=MAX_DIFFICULTY)?;
    check_range("ip_limit", site.ip_limit, 1..=MAX_HOURLY_LIMIT)?;
    check_range("subnet_limit", site.subnet_limit, 1..=MAX_HOURLY_LIMIT)?;
    if site.cidr_rules.len() > MAX_CIDR_RULES {
        let rule_count = site.cidr_rules.len();
        return Err(format!("{rule_count} CIDR rules exceed the limit of {MAX_CIDR_RULES}"));
    }
    for rule in &site.cidr_rules {
        if let CidrAction::Limit(limit) = rule.action {
            check_range(&format!("the limit for {}", rule.network), limit, 1..=MAX_HOURLY_LIMIT)?;
        }
    }
    validate_gate(site)?;
    if site.mode == Mode::Work && (site.require == Requirement::Gesture || site.allowance == 0) {
        let setting = if site.allowance == 0 { "allowance 0" } else { "require gesture" };
        return Err(format!(
            "mode work never uses the camera, so with {setting} no visitor could pass; also set \
             mode to gesture or adaptive"
        ));
    }
    Ok(())
}

fn validate_gate(site: &Site) -> Result<(), String> {
    check_range("gate_minutes", site.gate_minutes, 1..=MAX_GATE_MINUTES)?;
    check_range("gate_requests", site.gate_requests, 1..=u32::MAX)?;
    let rules = &site.gate_rules;
    if rules.len() > MAX_GATE_RULES {
        return Err(format!("{} gate rules exceed the limit of {MAX_GATE_RULES}", rules.len()));
    }
    if let Some(rule) = rules.iter().rev().skip(1).find(|rule| rule.is_unconditional()) {
        return Err(format!("gate rule `{rule}` matches every request, so it must be the last"));
    }
    match rules.iter().find(|rule| rule.action == GateAction::Gesture) {
        Some(rule) if site.mode == Mode::Work => Err(format!(
            "mode work never uses the camera, so no visitor could pass gate rule `{rule}`"
        )),
        _ => Ok(()),
    }
}

fn index_by_network(rules: &[CidrRule]) -> Result<BTreeMap<ipnet::IpNet, CidrRule>, String> {
    let mut by_network = BTreeMap::new();
    for rule in rules {
        if let Some(other) = by_network.insert(rule.network, *rule).filter(|other| other != rule) {
            return Err(format!("the rules `{other}` and `{rule}` are for the same network"));
        }
    }
    Ok(by_network)
}

fn assign_if_some<T: Clone>(field: &mut T, value: &Option<T>) {
    if let Some(value) = value {
        field.clone_from(value);
    }
}

/// Distinguishes an explicit null, `Some(None)`, from an absent field.
fn deserialize_present<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    deserializer: D,
) -> Result<Option<T>, D::Error> {
    T::deserialize(deserializer).map(Some)
}
