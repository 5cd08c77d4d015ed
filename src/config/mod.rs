//! Layered settings: a flag overrides a `GAPTCHA_*` variable, which overrides the TOML file.

mod file;
mod flags;

use std::path::PathBuf;

use anyhow::{Context, anyhow};
use clap::{Arg, ArgMatches, Args, Command, FromArgMatches, ValueEnum, value_parser};
use config::Config;
use gaptcha_server::{ServerConfig, StorageConfig};
use tracing::level_filters::LevelFilter;

pub(crate) use self::file::redact_source_line;
use crate::models::ModelOptions;

/// The flags of `serve`.
pub(crate) type ServeFlags = LayeredFlags<true>;
/// The flags of a command that needs only the store. It reads the same file as `serve`.
pub(crate) type StorageFlags = LayeredFlags<false>;

/// Parsed flags, before they are layered over the file.
pub(crate) struct LayeredFlags<const IS_SERVE: bool>(ArgMatches);

/// Everything that `serve` is configured with.
pub(crate) struct ServeConfig {
    pub server: ServerConfig,
    pub models: ModelOptions,
    pub log_level: LevelFilter,
    pub log_format: Option<LogFormat>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(crate) enum LogFormat {
    Text,
    Json,
}

impl ServeFlags {
    pub(crate) fn load_config(&self) -> anyhow::Result<ServeConfig> {
        let layers = self.load_layers()?;
        let get_text = |key| layers.get_string(key).ok();
        let log_format = get_text("log_format").map(|text| LogFormat::from_str(&text, false));
        Ok(ServeConfig {
            server: flags::deserialize_server_config(&layers)?,
            models: ModelOptions {
                models: get_text("models").map(PathBuf::from),
                pose_model: get_text("pose_model").map(PathBuf::from),
                kernels: get_text("kernels").map(|text| text.parse()).transpose()?,
            },
            log_level: get_text("log").map_or(Ok(LevelFilter::INFO), |text| text.parse())?,
            log_format: log_format.transpose().map_err(|message| anyhow!(message))?,
        })
    }
}

impl StorageFlags {
    pub(crate) fn load_config(&self) -> anyhow::Result<StorageConfig> {
        Ok(self.load_layers()?.try_deserialize()?)
    }
}

impl<const IS_SERVE: bool> LayeredFlags<IS_SERVE> {
    fn load_layers(&self) -> anyhow::Result<Config> {
        let serve = ServeFlags::augment_args(Command::new("serve"));
        file::check_variable_names(&serve)?;
        let keys: Vec<_> = serve.get_arguments().filter(|flag| flag.get_id() != "config").collect();
        let file_values = match self.0.get_one::<PathBuf>("config") {
            Some(path) => file::read_config_file(path, &keys)
                .with_context(|| format!("in {}", path.display()))?,
            None => Vec::new(),
        };
        let own_flags = Self::augment_args(Command::new(""));
        Ok(flags::layer_values(file_values, own_flags.get_arguments(), &self.0)?)
    }
}

impl<const IS_SERVE: bool> Args for LayeredFlags<IS_SERVE> {
    fn augment_args(command: Command) -> Command {
        let command = command.arg(
            Arg::new("config")
                .long("config")
                .env("GAPTCHA_CONFIG")
                .value_name("FILE")
                .value_parser(value_parser!(PathBuf))
                .global(true)
                .help("A TOML file of settings, with the names of `serve`'s flags as keys"),
        );
        if !IS_SERVE {
            return command.args(flags::build_storage_flags());
        }
        let log_level = Arg::new("log")
            .long("log")
            .env("GAPTCHA_LOG")
            .value_name("LEVEL")
            .value_parser(value_parser!(LevelFilter))
            .default_value("info")
            .help("The minimum level to log: error, warn, info or off");
        let log_format = Arg::new("log_format")
            .long("log-format")
            .env("GAPTCHA_LOG_FORMAT")
            .value_name("FORMAT")
            .value_parser(value_parser!(LogFormat))
            .help("The log's format [default: text on a terminal, otherwise json]");
        ModelOptions::augment_args(
            command.args([log_level, log_format]).args(flags::build_server_flags()),
        )
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl<const IS_SERVE: bool> FromArgMatches for LayeredFlags<IS_SERVE> {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        Ok(Self(matches.clone()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        self.0 = matches.clone();
        Ok(())
    }
}
