//! `gaptcha models`

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use serde_json::json;

#[derive(clap::Subcommand)]
pub(crate) enum ModelsCommand {
    /// Download the hand models, and print their directory
    Fetch {
        /// The output directory [default: the user's cache directory]
        #[arg(long, value_name = "DIR", env = "GAPTCHA_MODELS")]
        models: Option<PathBuf>,
    },
}

impl ModelsCommand {
    pub(crate) fn run(self, json: bool) -> Result<ExitCode> {
        let Self::Fetch { models } = self;
        let directory = crate::models::fetch_models(models)?.display().to_string();
        println!("{}", if json { json!({ "folder": directory }).to_string() } else { directory });
        Ok(ExitCode::SUCCESS)
    }
}
