//! The source of a request: its IP prefix, its subnet, and the limits that a site sets for them.

use std::net::IpAddr;

use gaptcha_store::{CidrAction, Site};

use super::rejection::{Rejection, RejectionReason};
use crate::token::Signer;

/// A rate-limit key: an IPv4 address or IPv6 /64, or the /24 or /48 that contains it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct IpPrefix {
    octets: [u8; 8],
    /// 4 or 8 for an address, 3 or 6 for a subnet, so that keys of different kinds never collide.
    octet_count: usize,
}

/// A client as one site's limits count it.
pub(super) struct Source {
    /// The keyed hash of the IP prefix.
    pub ip_hash: String,
    /// The keyed hash of the subnet.
    pub subnet_hash: String,
    /// Tokens per hour for the IP prefix.
    pub ip_limit: u32,
    /// Tokens per hour for the subnet.
    pub subnet_limit: u32,
    /// The multiplier of all other per-source limits: above 1 under a CIDR rule that raises them.
    pub scale: u32,
    /// Whether a CIDR rule exempts the client from all per-source limits.
    pub is_exempt: bool,
}

impl Source {
    /// Applies the CIDR rules of `site` to `ip`.
    pub(super) fn new(site: &Site, ip: IpAddr, signer: &Signer) -> Result<Self, Rejection> {
        let rule = site.find_cidr_rule(ip);
        let (ip_limit, is_exempt) = match rule.map(|rule| rule.action) {
            Some(CidrAction::Deny) => return Err(RejectionReason::Denied.into()),
            Some(CidrAction::Exempt) => (site.ip_limit, true),
            Some(CidrAction::Limit(limit)) => (limit, false),
            None => (site.ip_limit, false),
        };
        let scale = ip_limit.div_ceil(site.ip_limit.max(1)).max(1);
        // A rule has its own buckets, because its rates differ from those of the rest of the subnet.
        let scope = rule.map(|rule| format!("{} {}", site.key, rule.network)).unwrap_or_default();
        let hash = |prefix: IpPrefix| {
            signer.hash_ip_prefix(&[prefix.as_bytes(), scope.as_bytes()].concat())
        };
        let prefix = IpPrefix::from(ip);
        Ok(Self {
            ip_hash: hash(prefix),
            subnet_hash: hash(prefix.to_subnet()),
            ip_limit,
            subnet_limit: site.subnet_limit.saturating_mul(scale),
            scale,
            is_exempt,
        })
    }
}

impl IpPrefix {
    pub(super) fn to_subnet(mut self) -> Self {
        self.octet_count = self.octet_count / 4 * 3;
        self.octets[self.octet_count..].fill(0);
        self
    }

    fn as_bytes(&self) -> &[u8] {
        &self.octets[..self.octet_count]
    }
}

impl From<IpAddr> for IpPrefix {
    fn from(ip: IpAddr) -> Self {
        let (bits, octet_count) = match ip.to_canonical() {
            IpAddr::V4(ip) => (u64::from(ip.to_bits()) << 32, 4),
            IpAddr::V6(ip) => ((ip.to_bits() >> 64) as u64, 8),
        };
        Self { octets: bits.to_be_bytes(), octet_count }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse_prefix(ip: &str) -> IpPrefix {
        ip.parse::<IpAddr>().unwrap().into()
    }

    #[test]
    fn ipv6_addresses_count_by_their_64_bit_prefix() {
        assert_eq!(parse_prefix("2001:db8::1"), parse_prefix("2001:db8::2"));
        assert_ne!(parse_prefix("2001:db8::1"), parse_prefix("2001:db8:0:1::1"));
        assert_eq!(parse_prefix("::ffff:192.0.2.1"), parse_prefix("192.0.2.1"));
    }

    #[test]
    fn subnet_is_a_24_or_a_48() {
        let share_subnet = |a, b| parse_prefix(a).to_subnet() == parse_prefix(b).to_subnet();
        assert!(share_subnet("192.0.2.1", "192.0.2.200"));
        assert!(!share_subnet("192.0.2.1", "192.0.3.1"));
        assert!(share_subnet("2001:db8:1:1::", "2001:db8:1:2::"));
        assert!(!share_subnet("2001:db8:1::", "2001:db8:2::"));
    }
}
