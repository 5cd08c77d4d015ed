//! Parsing `--store`, and finding the primary directly or through Redis Sentinel.

use std::time::Duration;

use percent_encoding::percent_decode_str;
use redis::io::tcp::TcpSettings;
use redis::sentinel::{Sentinel, SentinelNodeConnectionInfo};
use redis::{Client, IntoConnectionInfo, RedisResult, TlsMode};
use tokio::sync::Mutex;

use crate::error::StoreError;

/// The connect and response timeout: short enough that `siteverify` answers before its callers
/// time out.
pub(super) const REDIS_TIMEOUT: Duration = Duration::from_secs(2);
const DEFAULT_SENTINEL_PORT: u16 = 26379;

pub(super) enum RedisEndpoint {
    Direct(Client),
    Sentinel {
        sentinels: Mutex<Sentinel>,
        master_name: String,
        primary_settings: SentinelNodeConnectionInfo,
    },
}

impl RedisEndpoint {
    pub(super) fn parse(url: &str) -> Result<Self, StoreError> {
        match url.split_once("+sentinel://") {
            Some((scheme @ ("redis" | "rediss"), rest)) => parse_sentinel_url(scheme, rest),
            _ => {
                let info = url.into_connection_info()?.set_tcp_settings(create_tcp_settings());
                Ok(Self::Direct(Client::open(info)?))
            }
        }
    }

    pub(super) async fn find_primary(&self) -> RedisResult<Client> {
        match self {
            Self::Direct(client) => Ok(client.clone()),
            Self::Sentinel { sentinels, master_name, primary_settings } => {
                sentinels.lock().await.async_master_for(master_name, Some(primary_settings)).await
            }
        }
    }
}

/// `url` without its credentials and query, for messages.
pub(crate) fn redact_url(url: &str) -> String {
    let (scheme, rest) = url.split_once("://").unwrap_or(("redis", url));
    let location = rest.rsplit_once('@').map_or(rest, |(_, location)| location);
    // An `@` in the query would make a part of a password look like the host.
    if rest.split_once('?').is_some_and(|(_, query)| query.contains('@')) {
        return format!("{scheme}://...");
    }
    format!("{scheme}://{}", location.split('?').next().unwrap_or_default())
}

/// `rest` is `[USER:PASSWORD@]HOST:PORT,.../MASTER_NAME[/DB][?sentinel_username=&sentinel_password=]`.
/// No message quotes it, because it may hold passwords.
fn parse_sentinel_url(scheme: &str, rest: &str) -> Result<RedisEndpoint, StoreError> {
    let to_error = |reason: &str| StoreError::InvalidSentinelUrl(reason.into());
    let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
    let (authority, path) = rest.split_once('/').unwrap_or((rest, ""));
    let (credentials, hosts) = authority.split_at(authority.rfind('@').map_or(0, |at| at + 1));
    let (master_name, database) = path.split_once('/').unwrap_or((path, ""));
    if master_name.is_empty() {
        return Err(to_error("it has no master name"));
    }

    let mut sentinel_credentials = redis::RedisConnectionInfo::default();
    for (name, value) in url::form_urlencoded::parse(query.as_bytes()) {
        sentinel_credentials = match &*name {
            "sentinel_username" => sentinel_credentials.set_username(value),
            "sentinel_password" => sentinel_credentials.set_password(value),
            _ => return Err(to_error("its query takes sentinel_username and sentinel_password")),
        };
    }
    let sentinels = hosts.split(',').map(|host| {
        let mut url = redis::parse_redis_url(&format!("{scheme}://{host}"))
            .filter(|url| url.host_str().is_some_and(|host| !host.is_empty()))
            .ok_or_else(|| to_error("a Sentinel's address is not HOST or HOST:PORT"))?;
        _ = url.set_port(url.port().or(Some(DEFAULT_SENTINEL_PORT)));
        let info = url.into_connection_info()?.set_tcp_settings(create_tcp_settings());
        Ok(info.set_redis_settings(sentinel_credentials.clone()))
    });
    let sentinels = Sentinel::build(sentinels.collect::<Result<Vec<_>, StoreError>>()?)?;

    // Only the credentials and the database number of this URL are used.
    let primary = format!("redis://{credentials}primary/{database}").into_connection_info()?;
    let mut primary_settings = SentinelNodeConnectionInfo::default()
        .set_redis_connection_info(primary.redis_settings().clone())
        .set_tcp_settings(create_tcp_settings());
    if scheme == "rediss" {
        primary_settings = primary_settings.set_tls_mode(TlsMode::Secure);
    }
    let master_name = percent_decode_str(master_name).decode_utf8_lossy().into_owned();
    Ok(RedisEndpoint::Sentinel { sentinels: Mutex::new(sentinels), master_name, primary_settings })
}

fn create_tcp_settings() -> TcpSettings {
    TcpSettings::default().set_nodelay(true)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_redacted_url_has_no_password() {
        for (url, expected) in [
            ("redis://user:hunter2@db:6379/1", "redis://db:6379/1"),
            ("redis+sentinel://:a@b@s1,s2/main?sentinel_password=x", "redis+sentinel://s1,s2/main"),
            ("redis+sentinel://s1/main?sentinel_password=x@y", "redis+sentinel://..."),
            ("unix:///run/redis.sock?pass=hunter2", "unix:///run/redis.sock"),
        ] {
            assert_eq!(redact_url(url), expected);
        }
    }

    #[test]
    fn a_sentinel_url_is_parsed_or_refused_without_being_quoted() {
        let url = "rediss+sentinel://u:p@a,[::1]:26380/my%20set/2?sentinel_password=x";
        let Ok(RedisEndpoint::Sentinel { master_name, .. }) = RedisEndpoint::parse(url) else {
            panic!("{url} is valid");
        };
        assert_eq!(master_name, "my set");
        for rest in ["a:26379", "a,,b/main", "a:port/main", "a/main?password=1", "a/main/one"] {
            let error = RedisEndpoint::parse(&format!("redis+sentinel://:hunter2@{rest}")).err();
            assert!(!error.expect(rest).to_string().contains("hunter2"));
        }
    }
}
