//! The hosts on which a site's widget may run.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use url::{Host, Url};

/// One host name or IP address, or `*.example.com` for every subdomain. Ports are ignored.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct HostPattern(String);

impl HostPattern {
    /// Whether this matches `hostname`, given as a browser writes it in `Origin`.
    pub fn matches(&self, hostname: &str) -> bool {
        match self.0.strip_prefix('*') {
            Some(suffix) => hostname.ends_with(suffix),
            None => hostname == self.0,
        }
    }
}

/// Accepts a host as people paste it: in any letter case or script, or as a whole URL.
impl FromStr for HostPattern {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        parse_pattern(text.trim()).map(Self).map_err(|reason| {
            format!("{text:?} is not a host such as example.com or *.example.com{reason}")
        })
    }
}

impl fmt::Display for HostPattern {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

/// The URL parser accepts much that is a typing error here, and returns part of it as the host. The
/// error is a suffix for the message.
fn parse_pattern(text: &str) -> Result<String, &'static str> {
    let (before_query, _) = text.split_once(['?', '#']).unwrap_or((text, ""));
    let (scheme, rest) = before_query.split_once("://").unwrap_or(("", before_query));
    if text.contains(|c: char| c.is_whitespace() || ",;|".contains(c))
        || rest.contains("://")
        || !scheme.chars().all(|c| c.is_ascii_alphabetic() || "+-".contains(c))
    {
        return Err(": give each host as a separate value");
    }
    let (authority, path) = rest.split_once(['/', '\\']).unwrap_or((rest, ""));
    if authority.contains('@') && scheme.is_empty() {
        return Err(": it is an email address");
    }
    let (wildcard, authority) = authority.strip_prefix("*.").map_or(("", authority), |a| ("*.", a));
    let url = Url::parse(&format!("http://{authority}")).map_err(|_| "")?;
    let name = url.host_str().unwrap_or_default().trim_end_matches('.');
    let is_address = !matches!(url.host(), Some(Host::Domain(_)));
    let is_host_character = |c: char| c.is_ascii_alphanumeric() || "-._[:]".contains(c);
    if !name.chars().all(is_host_character) || name.split('.').any(str::is_empty) {
        Err("")
    } else if ["http", "https"].contains(&name) || authority.ends_with(':') || path.starts_with('/')
    {
        Err(": a URL's scheme ends in ://")
    } else if is_address && scheme.is_empty() && path.parse::<u8>().is_ok() {
        Err(": networks are not supported, so list each address")
    } else if is_address && !wildcard.is_empty() {
        Err(": an IP address has no subdomains")
    } else if matches!(url.host(), Some(Host::Ipv4(_))) && !authority.contains(name) {
        Err(": an IPv4 address has four decimal numbers, and a port needs a host")
    } else {
        Ok(format!("{wildcard}{name}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_host_matches_only_itself_and_a_wildcard_only_subdomains() {
        for (pattern, hostname, expected) in [
            (" https://Example.COM:8443/login ", "example.com", true),
            ("example.com/login?next=https://example.org/", "example.com", true),
            ("bücher.example.", "xn--bcher-kva.example", true),
            ("[::1]:3000", "[::1]", true),
            ("http://192.168.1.7:8080/24", "192.168.1.7", true),
            ("capacitor://localhost", "localhost", true),
            ("example.com", "www.example.com", false),
            ("example.com", "example.com.evil.test", false),
            ("*.example.com", "a.b.example.com", true),
            ("*.example.com", "notexample.com", false),
            ("*.example.com", "example.com", false),
        ] {
            let actual = pattern.parse::<HostPattern>().unwrap().matches(hostname);
            assert_eq!(actual, expected, "{pattern}");
        }
    }

    #[test]
    fn an_invalid_host_is_refused_by_value() {
        let invalid = ["", "*", "*.", "a b", "a.com;b.com", "a*.com", ".com", "<b>", "*.10.0.0.1"];
        let mistyped = [
            "https:/example.com",
            "http//example.com",
            "htps:/example.com",
            "htps//example.com",
            "https:example.com",
            "192.168.1.0/24",
            "192.168.1",
            "8080",
            "https://a.example/ https://b.example/",
            "https://a.example/https://b.example/",
            "a.example/https://b.example",
            "help@example.com",
        ];
        for text in invalid.into_iter().chain(mistyped) {
            let message = text.parse::<HostPattern>().expect_err(text);
            assert!(message.contains(&format!("{text:?}")), "{message}");
        }
    }
}
