//! Host names of pages and of this server.

use std::net::IpAddr;

use axum::http::uri::Authority;

const MAX_HOST_LENGTH: usize = 253;

/// The host of `authority` (`host:port`), in lower case.
pub(crate) fn parse_host(authority: &str) -> Option<String> {
    let authority = authority.parse::<Authority>().ok().filter(|_| !authority.contains('@'))?;
    let host = authority.host().trim_end_matches('.');
    (1..=MAX_HOST_LENGTH).contains(&host.len()).then(|| host.to_ascii_lowercase())
}

/// This machine's most probable address on a home or office network.
pub(crate) fn find_lan_address() -> Option<IpAddr> {
    let interfaces = if_addrs::get_if_addrs().ok()?;
    let routable = interfaces.iter().filter(|it| !it.is_loopback() && !it.is_link_local());
    // 192.168/16 is usually Wi-Fi, and 172.16/12 usually a container bridge.
    routable.map(if_addrs::Interface::ip).min_by_key(|ip| match ip {
        IpAddr::V4(ip) => {
            [192, 10, 172].iter().position(|&first| first == ip.octets()[0]).unwrap_or(3)
        }
        IpAddr::V6(_) => 4,
    })
}
