//! The operator's settings. A field's name is its key in the TOML file, and gives its flag and
//! environment variable.

use std::fmt::Display;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use axum::http::HeaderName;
use gaptcha_challenge::FootageMemory;
use gaptcha_store::{HostPattern, Site, StoreLocation};
use ipnet::IpNet;
use serde::de::Error;
use serde::{Deserialize, Deserializer};
use url::Url;

/// The settings of one node. All keys share one namespace, so `storage` and `limits` are
/// deserialized separately from the same table.
#[derive(Clone, PartialEq, Deserialize)]
#[serde(default)]
pub struct ServerConfig {
    /// The public listener. The default depends on `lan`.
    pub listen: Option<SocketAddr>,
    /// Empty, or a path with a leading slash and no trailing one.
    #[serde(deserialize_with = "deserialize_path_prefix")]
    pub path_prefix: String,
    /// Peers whose `client_ip_header` is trusted.
    #[serde(deserialize_with = "deserialize_networks")]
    pub trusted_proxies: Vec<IpNet>,
    /// The header in which trusted proxies report the client's address.
    #[serde(deserialize_with = "deserialize_from_str")]
    pub client_ip_header: HeaderName,
    /// Whether to listen on all interfaces with a self-signed certificate.
    pub lan: bool,
    /// A PEM certificate chain.
    pub tls_cert: Option<PathBuf>,
    /// The PEM private key of `tls_cert`.
    pub tls_key: Option<PathBuf>,
    /// Whether to serve the demo even when the store has sites.
    pub demo: bool,
    /// The demo site's allowance.
    pub demo_allowance: u32,
    /// Whether the test keys exist.
    pub test_keys: bool,
    /// The listener of the dashboard and the metrics.
    pub admin_listen: Option<SocketAddr>,
    /// `Host` values that the admin listener accepts besides `localhost` and IP addresses.
    #[serde(deserialize_with = "deserialize_host_patterns")]
    pub admin_hosts: Vec<HostPattern>,
    /// A file with the token that enables the management API.
    pub admin_token_file: Option<PathBuf>,
    /// The base URL as visitors reach it.
    #[serde(deserialize_with = "deserialize_url")]
    pub public_url: Option<Url>,
    /// The store's location.
    #[serde(skip)]
    pub storage: StorageConfig,
    /// The limits that apply to all sites.
    #[serde(skip)]
    pub limits: LimitsConfig,
}

/// The location of the store.
#[derive(Clone, PartialEq, Deserialize)]
#[serde(default)]
pub struct StorageConfig {
    /// The directory of the SQLite store.
    pub data: PathBuf,
    /// A Redis URL, which takes precedence over `data`.
    pub store: Option<String>,
}

/// Resource limits and rate limits. The limits on tokens are settings of each site.
#[derive(Clone, PartialEq, Deserialize)]
#[serde(default)]
pub struct LimitsConfig {
    /// Inference threads; one per core if unset.
    pub threads: Option<NonZeroUsize>,
    /// Concurrent camera streams; estimated from the frame time if unset.
    pub streams: Option<u32>,
    /// Concurrent camera streams per IP address.
    #[serde(deserialize_with = "deserialize_in_range::<_, 1, { u32::MAX }>")]
    pub streams_per_address: u32,
    /// The percentage of `streams` that one subnet may hold on a busy node.
    #[serde(deserialize_with = "deserialize_in_range::<_, 1, 100>")]
    pub network_share: u32,
    /// Seconds after which a stream without a detected hand can be evicted.
    pub idle_seconds: u32,
    /// Judged frames per second per stream.
    #[serde(deserialize_with = "deserialize_in_range::<_, 1, { u32::MAX }>")]
    pub frame_rate: u32,
    /// WebSocket messages per stream.
    pub stream_frames: u32,
    /// Megabytes per stream.
    pub stream_megabytes: u32,
    /// Megabytes for hashes of confirmed footage; 0 disables the check for reuse.
    #[serde(deserialize_with = "deserialize_in_range::<_, 0, { FootageMemory::MAX_MEGABYTES }>")]
    pub footage_memory: u32,
    /// The client I/O timeout, in seconds.
    #[serde(deserialize_with = "deserialize_in_range::<_, 1, { u32::MAX }>")]
    pub client_seconds: u32,
    /// The maximum size of a request body, in kilobytes.
    #[serde(deserialize_with = "deserialize_in_range::<_, 4, { u32::MAX }>")]
    pub body_kilobytes: u32,
    /// Widget requests per minute per IP address; 0 disables the limit.
    pub requests_per_minute: u32,
    /// Open connections per listener.
    #[serde(deserialize_with = "deserialize_in_range::<_, 1, { u32::MAX }>")]
    pub connections: u32,
    /// Open connections per IP address, trusted proxies excepted; 0 disables the limit.
    pub connections_per_address: u32,
    /// The maximum backoff after one failure, in seconds; 0 disables backoff.
    pub max_wait: u32,
    /// Failures, minus passes, per subnet per half hour; 0 disables the limit.
    #[serde(deserialize_with = "deserialize_in_range::<_, 0, 1_000_000>")]
    pub network_failures: u32,
    /// The base difficulty, in expected hashes, for sites without their own.
    #[serde(deserialize_with = "deserialize_in_range::<_, 1, 500_000_000>")]
    pub work_price: u32,
    /// A token's TTL, in seconds.
    #[serde(deserialize_with = "deserialize_in_range::<_, 1, 1800>")]
    pub token_seconds: u32,
    /// The grace period for running challenges at shutdown, in seconds.
    pub shutdown_seconds: u32,
}

impl Default for ServerConfig {
    fn default() -> Self {
        let loopback = [IpAddr::from(Ipv4Addr::LOCALHOST), Ipv6Addr::LOCALHOST.into()];
        Self {
            listen: None,
            path_prefix: String::new(),
            trusted_proxies: loopback.map(IpNet::from).into(),
            client_ip_header: HeaderName::from_static("x-forwarded-for"),
            lan: false,
            tls_cert: None,
            tls_key: None,
            demo: false,
            demo_allowance: Site::DEFAULT_ALLOWANCE,
            test_keys: false,
            admin_listen: None,
            admin_hosts: Vec::new(),
            admin_token_file: None,
            public_url: None,
            storage: StorageConfig::default(),
            limits: LimitsConfig::default(),
        }
    }
}

impl Default for StorageConfig {
    fn default() -> Self {
        Self { data: "gaptcha-data".into(), store: None }
    }
}

impl Default for LimitsConfig {
    fn default() -> Self {
        Self {
            threads: None,
            streams: None,
            streams_per_address: 4,
            network_share: 25,
            idle_seconds: 5,
            frame_rate: 16,
            stream_frames: 8000,
            stream_megabytes: 256,
            footage_memory: 64,
            client_seconds: 10,
            body_kilobytes: 16,
            requests_per_minute: 600,
            connections: 4096,
            connections_per_address: 512,
            max_wait: 600,
            network_failures: 60,
            work_price: 1_200_000,
            token_seconds: 300,
            shutdown_seconds: 60,
        }
    }
}

impl ServerConfig {
    pub(crate) fn is_trusted_proxy(&self, ip: IpAddr) -> bool {
        self.trusted_proxies.iter().any(|network| network.contains(&ip))
    }
}

impl StorageConfig {
    /// The store that these settings select.
    pub fn to_location(&self) -> StoreLocation {
        StoreLocation { data_directory: self.data.clone(), redis_url: self.store.clone() }
    }
}

impl LimitsConfig {
    /// The number of [`HandTracker`](gaptcha_hand::HandTracker)s to give the server.
    pub fn thread_count(&self) -> usize {
        self.threads.or_else(|| std::thread::available_parallelism().ok()).map_or(1, usize::from)
    }

    pub(crate) fn max_body_bytes(&self) -> usize {
        self.body_kilobytes as usize * 1024
    }

    pub(crate) fn client_timeout(&self) -> Duration {
        Duration::from_secs(self.client_seconds.into())
    }
}

fn deserialize_in_range<'de, D: Deserializer<'de>, const MIN: u32, const MAX: u32>(
    deserializer: D,
) -> Result<u32, D::Error> {
    match u32::deserialize(deserializer)? {
        value if (MIN..=MAX).contains(&value) => Ok(value),
        value => Err(D::Error::custom(format!("{value} is not in {MIN}..={MAX}"))),
    }
}

fn deserialize_from_str<'de, D: Deserializer<'de>, T: FromStr<Err: Display>>(
    deserializer: D,
) -> Result<T, D::Error> {
    String::deserialize(deserializer)?.parse().map_err(D::Error::custom)
}

fn deserialize_url<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Url>, D::Error> {
    deserialize_from_str(deserializer).map(Some)
}

fn deserialize_path_prefix<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    parse_path_prefix(&String::deserialize(deserializer)?).map_err(D::Error::custom)
}

fn deserialize_host_patterns<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Vec<HostPattern>, D::Error> {
    let texts = Vec::<String>::deserialize(deserializer)?;
    texts.iter().map(|text| text.parse().map_err(D::Error::custom)).collect()
}

fn deserialize_networks<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Vec<IpNet>, D::Error> {
    let texts = Vec::<String>::deserialize(deserializer)?;
    let networks = texts.iter().map(|text| text.trim()).filter(|text| *text != "none");
    networks.map(|text| parse_network(text).map_err(D::Error::custom)).collect()
}

fn parse_path_prefix(text: &str) -> Result<String, &'static str> {
    let segments = text.split('/').filter(|segment| !segment.is_empty());
    let is_unreserved = |c: char| c.is_ascii_alphanumeric() || "-._~".contains(c);
    let is_valid =
        |segment: &str| segment.chars().all(is_unreserved) && !matches!(segment, "." | "..");
    if matches!(segments.clone().next_back(), Some("1" | "recaptcha" | "v0" | "healthz")) {
        Err("its last segment conflicts with one of the service's own paths")
    } else if segments.clone().all(is_valid) {
        Ok(segments.flat_map(|segment| ["/", segment]).collect())
    } else {
        Err("use a path such as /captcha, of letters, digits and -._~")
    }
}

fn parse_network(text: &str) -> Result<IpNet, &'static str> {
    (text.parse().or_else(|_| text.parse::<IpAddr>().map(IpNet::from)))
        .map_err(|_| "use an IP address or a CIDR block, such as 10.0.0.5 or 10.0.0.0/8")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn path_prefix_is_normalized_or_rejected() {
        for (input, expected) in [("/", ""), ("captcha/", "/captcha"), ("//1//v0.1~", "/1/v0.1~")] {
            assert_eq!(parse_path_prefix(input).as_deref(), Ok(expected));
        }
        for invalid in
            ["/a/1", "/recaptcha/", "/turnstile/v0", "/healthz", "/a/..", "/{a}", "/a b", "/a?b"]
        {
            assert!(parse_path_prefix(invalid).is_err(), "{invalid}");
        }
    }
}
