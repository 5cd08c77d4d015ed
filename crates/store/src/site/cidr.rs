//! Per-network exceptions to a site's rate limits.

use std::fmt;
use std::net::IpAddr;

use ipnet::{IpNet, Ipv4Net};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// What applies to the clients in one network.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct CidrRule {
    /// A network in CIDR notation, or one address.
    #[serde(serialize_with = "serialize_network", deserialize_with = "deserialize_network")]
    #[cfg_attr(feature = "schema", schemars(with = "String", example = &"192.0.2.0/24"))]
    pub network: IpNet,
    /// What applies to it.
    pub action: CidrAction,
}

/// The effect of a [`CidrRule`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum CidrAction {
    /// No token, except for a pass code.
    Deny,
    /// No rate limit or backoff, and no charge to the allowance.
    Exempt,
    /// This many tokens per hour for each address, and the other limits in proportion.
    Limit(u32),
}

impl fmt::Display for CidrRule {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.action {
            CidrAction::Deny => write!(formatter, "deny {}", self.network),
            CidrAction::Exempt => write!(formatter, "exempt {}", self.network),
            CidrAction::Limit(limit) => write!(formatter, "limit {}={limit}", self.network),
        }
    }
}

/// Parses a network in CIDR notation, or one address. Host bits are cleared, and an IPv4-mapped
/// network becomes IPv4, so that each network has one representation.
pub fn parse_network(text: &str) -> Result<IpNet, String> {
    let trimmed = text.trim();
    let network = trimmed.parse().or_else(|_| trimmed.parse::<IpAddr>().map(IpNet::from));
    let network = network.map_err(|_| {
        format!("{text:?} is not an IP address or a network such as 192.0.2.0/24 or 2001:db8::/48")
    })?;
    Ok(match network.trunc() {
        IpNet::V6(network) if let Some(address) = network.addr().to_ipv4_mapped() => {
            Ipv4Net::new_assert(address, network.prefix_len() - 96).into()
        }
        network => network,
    })
}

fn serialize_network<S: Serializer>(network: &IpNet, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(network)
}

fn deserialize_network<'de, D: Deserializer<'de>>(deserializer: D) -> Result<IpNet, D::Error> {
    parse_network(&String::deserialize(deserializer)?).map_err(serde::de::Error::custom)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_network_is_normalized_or_refused() {
        for (text, expected) in [
            (" 192.0.2.7 ", "192.0.2.7/32"),
            ("192.0.2.7/24", "192.0.2.0/24"),
            ("2001:DB8::1/48", "2001:db8::/48"),
            ("::ffff:192.0.2.7/120", "192.0.2.0/24"),
            ("::ffff:192.0.2.7/64", "::/64"),
        ] {
            assert_eq!(parse_network(text).unwrap().to_string(), expected);
        }
        for text in ["", "192.0.2", "192.0.2.0/33", "example.com", "192.0.2.1-192.0.2.9"] {
            assert!(parse_network(text).unwrap_err().contains(&format!("{text:?}")));
        }
    }
}
