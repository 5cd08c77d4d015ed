//! The flags and environment variables of [`ServerConfig`], and their layering.

use std::fmt::Display;

use clap::builder::BoolishValueParser;
use clap::parser::ValueSource;
use clap::{Arg, ArgAction, ArgMatches, ValueHint};
use config::{Config, ConfigError, Value};
use gaptcha_server::{ServerConfig, StorageConfig};

/// The flags that select the store.
pub(crate) fn build_storage_flags() -> [Arg; 2] {
    let data = build_flag("data", "DIR", "The directory of the SQLite store");
    let store = build_flag(
        "store",
        "URL",
        "Use Redis or Valkey instead, at a redis://, rediss:// or redis+sentinel:// URL",
    );
    [
        data.default_value(StorageConfig::default().data.into_os_string()).global(true),
        store.hide_env_values(true).global(true),
    ]
}

/// A flag for each field of [`ServerConfig`] and of its parts.
#[rustfmt::skip]
pub(crate) fn build_server_flags() -> Vec<Arg> {
    let defaults = ServerConfig::default();
    let proxies: Vec<_> = defaults.trusted_proxies.iter().map(|proxy| proxy.addr().to_string()).collect();
    let general = [
        build_flag("listen", "IP:PORT", "The address to serve on [default: 127.0.0.1:8080, or 0.0.0.0:8443 with --lan]"),
        build_flag("path_prefix", "PATH", "Serve everything under this path, such as /captcha").default_value("/"),
        build_flag("trusted_proxies", "LIST", "Addresses or CIDR blocks whose --client-ip-header is trusted, or `none`").default_value(proxies.join(",")),
        build_flag("client_ip_header", "NAME", "The header in which your proxy reports the client, such as Forwarded or X-Real-IP").default_value(defaults.client_ip_header.to_string()),
        build_switch("lan", "Serve https to the local network with a self-signed certificate, to try it from a phone"),
        build_flag("tls_cert", "FILE", "Serve https with this PEM certificate chain"),
        build_flag("tls_key", "FILE", "The certificate's PEM private key"),
        build_switch("demo", "Serve the demo form even when there are sites"),
        build_number("demo_allowance", defaults.demo_allowance, "The demo's proof-of-work tokens per hour"),
        build_switch("test_keys", "Accept the always-pass and always-fail test keys. Never in production"),
        build_flag("admin_listen", "IP:PORT", "The address of the dashboard and metrics [default: 127.0.0.1:9180, or a free port]"),
        build_flag("admin_hosts", "LIST", "Host names by which the dashboard may be reached, besides localhost and IP addresses"),
        build_flag("admin_token_file", "FILE", "A file with the token that enables the management API and editing in the dashboard"),
        build_flag("public_url", "URL", "The base URL that visitors reach, for the dashboard's snippets"),
    ];
    let limits = defaults.limits;
    let limits = [
        build_flag("threads", "N", "Threads that judge frames [default: one per core]"),
        build_flag("streams", "N", "Concurrent camera streams [default: estimated from the measured frame time]"),
        build_number("streams_per_address", limits.streams_per_address, "Concurrent camera streams per IP address"),
        build_number("network_share", limits.network_share, "The percentage of --streams that a /24 or /48 may hold while over half are in use").value_name("PERCENT"),
        build_number("idle_seconds", limits.idle_seconds, "Seconds after which a stream that has shown no hand can be evicted for a new one"),
        build_number("frame_rate", limits.frame_rate, "Frames per second that are judged on one stream; the excess is dropped"),
        build_number("stream_frames", limits.stream_frames, "Frames and other messages per stream"),
        build_number("stream_megabytes", limits.stream_megabytes, "Megabytes per stream"),
        build_number("footage_memory", limits.footage_memory, "Megabytes for hashes that stop footage from earning a second token within an hour; 0 keeps none"),
        build_number("client_seconds", limits.client_seconds, "The timeout for a request's head, its body or a stream's next frame"),
        build_number("body_kilobytes", limits.body_kilobytes, "Kilobytes in a request's body, or in a query of `siteverify`"),
        build_number("requests_per_minute", limits.requests_per_minute, "Widget requests per minute per IP address; 0 for no limit"),
        build_number("connections", limits.connections, "Open connections; further ones wait"),
        build_number("connections_per_address", limits.connections_per_address, "Open connections per IP address, trusted proxies excepted; 0 for no limit"),
        build_number("max_wait", limits.max_wait, "The longest backoff after a failed camera challenge, in seconds; 0 for none"),
        build_number("network_failures", limits.network_failures, "Failures minus passes per half hour that lock a /24 or /48 out of the camera; 0 for no limit"),
        build_number("work_price", limits.work_price, "The base difficulty of a proof of work, in hashes, for sites without their own"),
        build_number("token_seconds", limits.token_seconds, "Seconds for which a token verifies"),
        build_number("shutdown_seconds", limits.shutdown_seconds, "Seconds that running challenges get to finish at shutdown"),
    ];
    let limits = limits.map(|flag| flag.help_heading("Limits"));
    general.into_iter().chain(build_storage_flags()).chain(limits).collect()
}

/// Layers the values of `flags` that the command line or the environment sets over `file_values`.
pub(crate) fn layer_values<'a>(
    file_values: Vec<(String, Value)>,
    flags: impl IntoIterator<Item = &'a Arg>,
    matches: &ArgMatches,
) -> Result<Config, ConfigError> {
    let mut builder = Config::builder();
    for (key, value) in file_values {
        builder = builder.set_default(key, value)?;
    }
    for flag in flags {
        builder = builder
            .set_override_option(flag.get_id().as_str(), get_explicit_value(flag, matches)?)?;
    }
    builder.build()
}

pub(crate) fn deserialize_server_config(layers: &Config) -> Result<ServerConfig, ConfigError> {
    Ok(ServerConfig {
        storage: layers.clone().try_deserialize()?,
        limits: layers.clone().try_deserialize()?,
        ..layers.clone().try_deserialize()?
    })
}

/// The value of `flag`, unless it is unset or has its default.
pub(crate) fn get_explicit_value(
    flag: &Arg,
    matches: &ArgMatches,
) -> Result<Option<Value>, ConfigError> {
    let key = flag.get_id().as_str();
    if matches.value_source(key).is_none_or(|source| source == ValueSource::DefaultValue) {
        return Ok(None);
    }
    if let Ok(Some(&is_set)) = matches.try_get_one::<bool>(key) {
        return Ok(Some(is_set.into()));
    }
    let texts = matches.get_raw(key).into_iter().flatten().map(|text| text.to_str());
    let mut texts = (texts.collect::<Option<Vec<_>>>())
        .ok_or_else(|| ConfigError::Message(format!("the value of `{key}` is not UTF-8")))?;
    Ok(if flag.get_value_delimiter().is_some() {
        Some(texts.into())
    } else {
        texts.pop().map(Value::from)
    })
}

fn build_switch(key: &'static str, help: &'static str) -> Arg {
    build_named_arg(key, help).action(ArgAction::SetTrue).value_parser(BoolishValueParser::new())
}

fn build_number(key: &'static str, default: impl Display, help: &'static str) -> Arg {
    build_flag(key, "N", help).default_value(default.to_string())
}

/// Each value is validated by deserializing it, so that clap reports an error under the flag's name.
fn build_flag(key: &'static str, value_name: &'static str, help: &'static str) -> Arg {
    let validate = move |text: &str| {
        let value = if value_name == "LIST" { Value::from(vec![text]) } else { text.into() };
        let layers = Config::builder().set_override(key, value)?.build()?;
        deserialize_server_config(&layers).map(|_| text.to_owned())
    };
    let flag = build_named_arg(key, help).value_name(value_name).value_parser(validate);
    match value_name {
        "LIST" => flag.action(ArgAction::Append).value_delimiter(','),
        "FILE" | "DIR" => flag.value_hint(ValueHint::AnyPath),
        _ => flag,
    }
}

fn build_named_arg(key: &'static str, help: &'static str) -> Arg {
    let variable = format!("GAPTCHA_{}", key.to_ascii_uppercase());
    Arg::new(key).long(key.replace('_', "-")).env(variable).help(help)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse_config(arguments: &[String]) -> ServerConfig {
        let flags: Vec<_> = build_server_flags().into_iter().map(|flag| flag.env(None)).collect();
        let command = clap::Command::new("serve").no_binary_name(true).args(&flags);
        let layers = layer_values(Vec::new(), &flags, &command.get_matches_from(arguments));
        deserialize_server_config(&layers.unwrap()).unwrap()
    }

    #[test]
    fn every_flag_sets_a_field_and_shows_its_real_default() {
        for flag in build_server_flags() {
            let name = flag.get_long().unwrap();
            let value = match flag.get_value_names().map(|names| names[0].as_str()) {
                None => "",
                Some("IP:PORT") => "=127.0.0.1:1",
                Some("LIST") => "=192.0.2.1",
                Some("URL") => "=https://example.com",
                Some(_) => "=17",
            };
            assert!(
                parse_config(&[format!("--{name}{value}")]) != ServerConfig::default(),
                "{name}"
            );
            for default in flag.get_default_values() {
                let config = parse_config(&[format!("--{name}={}", default.display())]);
                assert!(config == ServerConfig::default(), "{name}");
            }
        }
    }
}
