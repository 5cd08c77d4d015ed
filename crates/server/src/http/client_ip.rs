//! Resolves the client's IP address behind any number of trusted proxies.

use std::net::{IpAddr, SocketAddr};
use std::sync::Once;

use axum::http::{HeaderMap, header};

use crate::config::ServerConfig;

/// Headers in which proxies commonly report the client.
const PROXY_HEADERS: [&str; 3] = ["x-forwarded-for", "forwarded", "x-real-ip"];
/// Headers in which CDNs report the client.
const CDN_HEADERS: [&str; 3] = ["cf-connecting-ip", "true-client-ip", "fastly-client-ip"];

/// A sign that visitors share one address's limits. Each is logged once.
#[derive(Clone, Copy, Debug, PartialEq)]
enum ProxyWarning {
    UntrustedPeer,
    OtherHeader,
    UntrustedHop,
}

pub(super) fn resolve_client_ip(
    peer: IpAddr,
    headers: &HeaderMap,
    config: &ServerConfig,
) -> IpAddr {
    static LOGGED: [Once; 3] = [const { Once::new() }; 3];
    let (client, warning) = walk_hops(peer, headers, config);
    if let Some(warning) = warning {
        LOGGED[warning as usize].call_once(|| log_warning(warning, config));
    }
    client
}

/// Returns the rightmost hop that is not a trusted proxy. The client controls all hops left of it.
fn walk_hops(
    peer: IpAddr,
    headers: &HeaderMap,
    config: &ServerConfig,
) -> (IpAddr, Option<ProxyWarning>) {
    let mut client = peer.to_canonical();
    let has_proxy_header = || PROXY_HEADERS.iter().any(|name| headers.contains_key(*name));
    if !config.is_trusted_proxy(client) {
        return (client, has_proxy_header().then_some(ProxyWarning::UntrustedPeer));
    }
    if !headers.contains_key(&config.client_ip_header) {
        return (client, has_proxy_header().then_some(ProxyWarning::OtherHeader));
    }
    let lines = headers.get_all(&config.client_ip_header).iter().rev();
    let mut hops = lines.flat_map(|line| line.as_bytes().rsplit(|&byte| byte == b','));
    let is_rfc_7239 = config.client_ip_header == header::FORWARDED;
    while config.is_trusted_proxy(client)
        && let Some(hop) = hops.next().and_then(|hop| parse_hop(hop, is_rfc_7239))
    {
        client = hop.to_canonical();
    }
    let mut cdn_clients =
        CDN_HEADERS.iter().filter_map(|name| parse_hop(headers.get(*name)?.as_bytes(), false));
    let is_behind_another_hop = hops.next().is_some() || cdn_clients.any(|ip| ip != client);
    (client, is_behind_another_hop.then_some(ProxyWarning::UntrustedHop))
}

/// Parses an address with optional brackets and port, or an RFC 7239 element's `for` parameter.
fn parse_hop(hop: &[u8], is_rfc_7239: bool) -> Option<IpAddr> {
    let mut hop = str::from_utf8(hop).ok()?.trim();
    if is_rfc_7239 {
        let mut parameters =
            hop.split(';').filter_map(|parameter| parameter.trim().split_once('='));
        hop = parameters.find(|(name, _)| name.eq_ignore_ascii_case("for"))?.1.trim_matches('"');
    }
    let unbracketed = hop.strip_prefix('[').and_then(|hop| hop.strip_suffix(']')).unwrap_or(hop);
    unbracketed.parse().or_else(|_| hop.parse().map(|socket: SocketAddr| socket.ip())).ok()
}

fn log_warning(warning: ProxyWarning, config: &ServerConfig) {
    let header = &config.client_ip_header;
    match warning {
        ProxyWarning::UntrustedPeer => tracing::warn!(
            "ignoring a forwarding header from a peer that is not trusted; if that is your proxy, \
             list it in --trusted-proxies, or all visitors share its limits"
        ),
        ProxyWarning::OtherHeader => tracing::warn!(
            "a trusted proxy sent a forwarding header other than {header}; name that header with \
             --client-ip-header, or all visitors share the proxy's limits"
        ),
        ProxyWarning::UntrustedHop => tracing::warn!(
            "a request reached the trusted proxy through another hop; if that is your CDN or load \
             balancer, list it in --trusted-proxies, or its visitors share its limits"
        ),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::ProxyWarning::*;
    use super::*;

    const XFF: &str = "x-forwarded-for";

    fn resolve(header: &str, peer: &str, lines: &[(&str, &str)]) -> (String, Option<ProxyWarning>) {
        let config = ServerConfig {
            trusted_proxies: vec!["127.0.0.1/32".parse().unwrap(), "10.0.0.0/8".parse().unwrap()],
            client_ip_header: header.parse().unwrap(),
            ..ServerConfig::default()
        };
        let mut headers = HeaderMap::new();
        for (name, value) in lines {
            let name: header::HeaderName = name.parse().unwrap();
            headers.append(name, value.as_bytes().try_into().unwrap());
        }
        let (client, warning) = walk_hops(peer.parse().unwrap(), &headers, &config);
        (client.to_string(), warning)
    }

    #[test]
    fn client_is_the_rightmost_untrusted_hop() {
        for (peer, values, expected) in [
            ("192.0.2.1", &["192.0.2.9"][..], "192.0.2.1"),
            ("127.0.0.1", &[], "127.0.0.1"),
            ("127.0.0.1", &["192.0.2.9, 192.0.2.1"], "192.0.2.1"),
            ("::ffff:127.0.0.1", &["192.0.2.9", "192.0.2.1:4711,10.1.1.1"], "192.0.2.1"),
            ("127.0.0.1", &["é, [2001:db8::1]:80"], "2001:db8::1"),
            ("127.0.0.1", &["[2001:db8::1]"], "2001:db8::1"),
            ("127.0.0.1", &["192.0.2.9, unknown"], "127.0.0.1"),
        ] {
            let lines: Vec<_> = values.iter().map(|value| (XFF, *value)).collect();
            assert_eq!(resolve(XFF, peer, &lines).0, expected, "{values:?}");
        }
    }

    #[test]
    fn only_the_configured_header_is_read() {
        let lines = [
            (XFF, "192.0.2.1"),
            ("x-real-ip", "192.0.2.2"),
            ("forwarded", r#"for=192.0.2.9, proto=https;For="[2001:db8::3]:80", for=10.0.0.1"#),
        ];
        for (header, expected) in
            [(XFF, "192.0.2.1"), ("X-Real-IP", "192.0.2.2"), ("Forwarded", "2001:db8::3")]
        {
            assert_eq!(resolve(header, "127.0.0.1", &lines).0, expected);
        }
    }

    #[test]
    fn each_misconfiguration_has_a_warning() {
        for (peer, lines, expected) in [
            ("127.0.0.1", &[][..], None),
            ("127.0.0.1", &[(XFF, "192.0.2.1, 10.0.0.1"), ("cf-connecting-ip", "192.0.2.1")], None),
            ("192.0.2.1", &[(XFF, "192.0.2.9")], Some(UntrustedPeer)),
            ("127.0.0.1", &[("forwarded", "for=192.0.2.9")], Some(OtherHeader)),
            ("127.0.0.1", &[("x-real-ip", "192.0.2.9")], Some(OtherHeader)),
            ("127.0.0.1", &[(XFF, "192.0.2.9, 192.0.2.1")], Some(UntrustedHop)),
            (
                "127.0.0.1",
                &[(XFF, "192.0.2.1"), ("cf-connecting-ip", "192.0.2.9")],
                Some(UntrustedHop),
            ),
        ] {
            assert_eq!(resolve(XFF, peer, lines).1, expected, "{lines:?}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn no_text_from_the_client_overrides_the_proxys_hop(forged in "([ -~]|for=|10\\.0\\.0\\.1|,){0,20}") {
            for (header, hop) in [(XFF, "192.0.2.1"), ("forwarded", "for=192.0.2.1")] {
                let value = format!("{forged}, {hop}");
                prop_assert_eq!(resolve(header, "127.0.0.1", &[(header, &value)]).0, "192.0.2.1");
            }
        }
    }
}
