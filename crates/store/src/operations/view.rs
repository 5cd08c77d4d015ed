//! A site as the command line and the management API show it.

use serde::Serialize;

use crate::site::{
    CidrRule, ContactUrl, ExtraPose, HostPattern, Mode, Requirement, Site, SiteMovement,
};

/// A site's key and settings, without its secret hashes and pass codes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct SiteView {
    /// The owner's name for the site.
    pub name: String,
    /// The public site key.
    pub sitekey: String,
    /// The hosts on which the widget may run.
    pub hosts: Vec<HostPattern>,
    /// What visitors are asked first.
    pub mode: Mode,
    /// Which tokens verify.
    pub require: Requirement,
    /// The site-wide quota of proof-of-work tokens per hour.
    pub allowance: u32,
    /// The base proof-of-work difficulty in expected hashes, or null for the server's.
    pub difficulty: Option<u32>,
    /// Tokens per hour for one IPv4 address or IPv6 /64.
    pub ip_limit: u32,
    /// Tokens per hour for one /24 or /48.
    pub subnet_limit: u32,
    /// Networks that are denied, exempt or have their own limit.
    pub cidr_rules: Vec<CidrRule>,
    /// Where a visitor who cannot pass can write.
    pub contact: Option<ContactUrl>,
    /// Poses to ask for besides the default ones.
    pub extra_poses: Vec<ExtraPose>,
    /// Movements to ask for.
    pub movements: Vec<SiteMovement>,
    /// Whether the site's back end escapes the token.
    pub escapes_tokens: bool,
    /// The gate's rules, in order.
    pub gate_rules: Vec<String>,
    /// The lifetime of a gate cookie, in minutes.
    pub gate_minutes: u32,
    /// The requests that one gate cookie admits on each node.
    pub gate_requests: u32,
}

impl From<&Site> for SiteView {
    fn from(site: &Site) -> Self {
        Self {
            name: site.name.clone(),
            sitekey: site.key.clone(),
            hosts: site.hosts.clone(),
            mode: site.mode,
            require: site.require,
            allowance: site.allowance,
            difficulty: site.difficulty,
            ip_limit: site.ip_limit,
            subnet_limit: site.subnet_limit,
            cidr_rules: site.cidr_rules.clone(),
            contact: site.contact.clone(),
            extra_poses: site.extra_poses.clone(),
            movements: site.movements.clone(),
            escapes_tokens: site.escapes_tokens,
            gate_rules: site.gate_rules.iter().map(ToString::to_string).collect(),
            gate_minutes: site.gate_minutes,
            gate_requests: site.gate_requests,
        }
    }
}
