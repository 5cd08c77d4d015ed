//! A website that uses the service, as it is stored.

mod cidr;
mod gate;
mod host_pattern;

use std::net::IpAddr;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use url::Url;

pub use self::cidr::{CidrAction, CidrRule, parse_network};
pub use self::gate::{GateAction, GateRule, PathPattern};
pub use self::host_pattern::HostPattern;
use crate::secret::{self, ExpiringSecret};
use crate::timestamp::Timestamp;

/// A site's settings, and the hashes of its secrets and pass codes.
///
/// Fields with a serde default are absent from the records of earlier releases.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Site {
    /// The public site key, which appears in the site's pages.
    pub key: String,
    /// The owner's name for it.
    pub name: String,
    /// The hosts on which its widget may run.
    pub hosts: Vec<HostPattern>,
    /// What visitors are asked first.
    pub mode: Mode,
    /// Which tokens verify.
    #[serde(default)]
    pub require: Requirement,
    /// The site-wide quota of proof-of-work tokens per hour.
    pub allowance: u32,
    /// The base proof-of-work difficulty in expected hashes, or `None` for the server's.
    #[serde(default)]
    pub difficulty: Option<u32>,
    /// Tokens per hour, by any method, for one IPv4 address or IPv6 /64.
    #[serde(default = "default_ip_limit")]
    pub ip_limit: u32,
    /// Tokens per hour, by any method, for one /24 or /48.
    #[serde(default = "default_subnet_limit")]
    pub subnet_limit: u32,
    /// Networks that are denied, exempt or have their own limit.
    #[serde(default)]
    pub cidr_rules: Vec<CidrRule>,
    /// Where a visitor who cannot pass can write.
    pub contact: Option<ContactUrl>,
    /// Poses to ask for besides the default ones.
    pub extra_poses: Vec<ExtraPose>,
    /// Movements to ask for.
    pub movements: Vec<SiteMovement>,
    /// Whether its back end escapes the token, so that a visitor cannot inject `siteverify` fields.
    pub escapes_tokens: bool,
    /// The gate's rules, in order.
    #[serde(default)]
    pub gate_rules: Vec<GateRule>,
    /// The lifetime of a gate cookie, in minutes.
    #[serde(default = "default_gate_minutes")]
    pub gate_minutes: u32,
    /// The requests that one gate cookie admits on each node.
    #[serde(default = "default_gate_requests")]
    pub gate_requests: u32,
    /// The current secret first.
    pub(crate) secrets: Vec<ExpiringSecret>,
    #[serde(rename = "passes")]
    pass_codes: Vec<ExpiringSecret>,
}

/// Defines an enum whose variants have the same snake-case names in JSON, TOML and flags.
macro_rules! setting_enum {
    ($definition:item) => {
        #[derive(
            Clone,
            Copy,
            Debug,
            PartialEq,
            Eq,
            Serialize,
            Deserialize,
            strum::Display,
            strum::EnumString,
            strum::VariantNames,
            strum::VariantArray,
        )]
        #[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
        #[serde(rename_all = "snake_case")]
        #[strum(serialize_all = "snake_case", ascii_case_insensitive)]
        $definition
    };
}

setting_enum! {
    /// What a site's visitors are asked first.
    #[derive(Default)]
    pub enum Mode {
        /// The camera, with proof of work as the fallback.
        #[default]
        Gesture,
        /// Proof of work without a dialog while usage is low, and otherwise the camera.
        Adaptive,
        /// Proof of work, and never the camera.
        Work,
    }
}

setting_enum! {
    /// Which of a site's tokens verify.
    #[derive(Default)]
    pub enum Requirement {
        /// Tokens earned by any method.
        #[default]
        Any,
        /// Only tokens earned by gestures or with a pass code.
        Gesture,
    }
}

setting_enum! {
    /// A pose that is offensive in some countries, so that a site has to opt in.
    #[allow(missing_docs)]
    pub enum ExtraPose {
        ThumbsDown,
        Ok,
        Rock,
    }
}

setting_enum! {
    /// A movement that a site can add to its challenges.
    #[allow(missing_docs)]
    pub enum SiteMovement {
        ClickOne,
        ClickTwo,
        ThrowUp,
        ThrowDown,
        ThrowLeft,
        ThrowRight,
        OpenTwice,
        DoubleClickOne,
        DoubleClickTwo,
        ZoomIn,
        ZoomOut,
    }
}

/// A link that is safe to put in a page: `https:`, `http:` or `mailto:`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct ContactUrl(String);

impl Site {
    /// The `allowance` of a new site.
    pub const DEFAULT_ALLOWANCE: u32 = 4200;
    /// The `ip_limit` of a new site.
    pub const DEFAULT_IP_LIMIT: u32 = 110;
    /// The `subnet_limit` of a new site.
    pub const DEFAULT_SUBNET_LIMIT: u32 = 550;
    /// The lifetime of a new site's gate cookies: one day.
    pub const DEFAULT_GATE_MINUTES: u32 = 24 * 60;
    /// The request budget of a new site's gate cookies: about 100 pages with their resources.
    pub const DEFAULT_GATE_REQUESTS: u32 = 1000;

    /// A site with a random key, default settings and no secret.
    pub fn new(name: &str, hosts: Vec<HostPattern>) -> Self {
        Self {
            key: uuid::Builder::from_random_bytes(rand::random()).into_uuid().to_string(),
            name: name.to_owned(),
            hosts,
            mode: Mode::default(),
            require: Requirement::default(),
            allowance: Self::DEFAULT_ALLOWANCE,
            difficulty: None,
            ip_limit: Self::DEFAULT_IP_LIMIT,
            subnet_limit: Self::DEFAULT_SUBNET_LIMIT,
            cidr_rules: Vec::new(),
            contact: None,
            extra_poses: Vec::new(),
            movements: Vec::new(),
            escapes_tokens: false,
            gate_rules: Vec::new(),
            gate_minutes: Self::DEFAULT_GATE_MINUTES,
            gate_requests: Self::DEFAULT_GATE_REQUESTS,
            secrets: Vec::new(),
            pass_codes: Vec::new(),
        }
    }

    /// The rule with the longest prefix that contains `address`.
    pub fn find_cidr_rule(&self, address: IpAddr) -> Option<&CidrRule> {
        let address = address.to_canonical();
        let matching = self.cidr_rules.iter().filter(|rule| rule.network.contains(&address));
        matching.max_by_key(|rule| rule.network.prefix_len())
    }

    /// Generates a secret, which cannot be read again. Older ones expire at `overlap_end`.
    pub fn rotate_secret(&mut self, overlap_end: Timestamp) -> String {
        let secret = secret::generate_secret();
        secret::rotate_secrets(&mut self.secrets, secret::hash_secret(&secret), overlap_end);
        secret
    }

    /// Generates a code that replaces one challenge before `expires_at`.
    pub fn add_pass_code(&mut self, expires_at: Timestamp) -> String {
        let code = secret::generate_pass_code();
        let bytes = secret::hash_pass_code(&code);
        self.pass_codes.retain(|stored| stored.is_valid_at(Timestamp::now()));
        self.pass_codes.push(ExpiringSecret { bytes, expires_at: Some(expires_at) });
        code
    }

    /// Copies everything that is not a setting: the key, the secrets and the pass codes.
    pub(crate) fn copy_credentials_from(&mut self, other: &Self) {
        self.key.clone_from(&other.key);
        self.secrets.clone_from(&other.secrets);
        self.pass_codes.clone_from(&other.pass_codes);
    }

    /// Removes `code` and returns true if it is valid at `now`.
    pub(crate) fn redeem_pass_code(&mut self, code: &str, now: Timestamp) -> bool {
        let hash = secret::hash_pass_code(code);
        let is_match = |stored: &ExpiringSecret| stored.bytes == hash && stored.is_valid_at(now);
        let index = self.pass_codes.iter().position(is_match);
        index.map(|index| self.pass_codes.remove(index)).is_some()
    }
}

fn default_gate_minutes() -> u32 {
    Site::DEFAULT_GATE_MINUTES
}

fn default_gate_requests() -> u32 {
    Site::DEFAULT_GATE_REQUESTS
}

fn default_ip_limit() -> u32 {
    Site::DEFAULT_IP_LIMIT
}

fn default_subnet_limit() -> u32 {
    Site::DEFAULT_SUBNET_LIMIT
}

impl ContactUrl {
    /// The link.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

/// A bare email address becomes a `mailto:` link.
impl FromStr for ContactUrl {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let scheme = if text.contains('@') && !text.contains([':', '/']) { "mailto:" } else { "" };
        match Url::parse(&format!("{scheme}{}", text.trim())) {
            Ok(url) if ["https", "http", "mailto"].contains(&url.scheme()) => Ok(Self(url.into())),
            _ => Err(format!("contact {text:?} is neither an https:// URL nor an email address")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_contact_is_a_web_or_mail_link_and_never_a_script() {
        let parse = |text: &str| text.parse::<ContactUrl>().map(|contact| contact.0).ok();
        assert_eq!(parse("help@example.com").unwrap(), "mailto:help@example.com");
        assert_eq!(parse("https://example.com/help").unwrap(), "https://example.com/help");
        assert_eq!(parse("javascript:alert(1)//@x"), None);
        assert_eq!(parse("example.com/help"), None);
    }

    #[test]
    fn the_cidr_rule_with_the_longest_prefix_applies() {
        let mut site = Site::new("shop", Vec::new());
        site.cidr_rules = [
            ("10.0.0.0/8", CidrAction::Deny),
            ("10.1.2.3", CidrAction::Exempt),
            ("10.1.0.0/16", CidrAction::Limit(9)),
        ]
        .map(|(network, action)| CidrRule { network: parse_network(network).unwrap(), action })
        .into();
        for (address, expected) in [
            ("10.2.0.1", Some(CidrAction::Deny)),
            ("10.1.2.3", Some(CidrAction::Exempt)),
            ("::ffff:10.1.2.4", Some(CidrAction::Limit(9))),
            ("192.0.2.1", None),
        ] {
            let rule = site.find_cidr_rule(address.parse().unwrap());
            assert_eq!(rule.map(|rule| rule.action), expected, "{address}");
        }
    }
}
