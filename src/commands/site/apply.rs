//! `gaptcha site apply`

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, ensure};
use gaptcha_store::{ApplyAction, ApplyOptions, ApplyOutcome, Store, StoreError};

use super::SECRET_NOTE;
use super::file::read_declarations;
use crate::store::StoreOptions;

#[derive(clap::Args)]
pub(super) struct ApplyArgs {
    /// A TOML file with one [[site]] table per site.
    file: PathBuf,
    /// Show what would change, and change nothing.
    #[arg(long)]
    dry_run: bool,
    /// Remove the stored sites that the file does not list.
    #[arg(long)]
    prune: bool,
    /// Minutes for which a replaced secret still works. 0 revokes all older ones, after a leak.
    #[arg(long, value_name = "MINUTES", default_value_t = 60)]
    overlap: u16,
}

impl ApplyArgs {
    pub(super) async fn run(self, store: &StoreOptions, json: bool) -> anyhow::Result<ExitCode> {
        let Self { file, dry_run, prune, overlap } = self;
        let declarations =
            read_declarations(&file).with_context(|| format!("in {}", file.display()))?;
        ensure!(!declarations.is_empty(), "{} has no [[site]] table", file.display());
        let store =
            if dry_run { store.open_for_reading().await } else { store.open_or_create().await };
        let store = match store {
            Err(error) if matches!(error.downcast_ref(), Some(StoreError::NotFound { .. })) => {
                eprintln!("There is no store yet; without --dry-run this command creates one.");
                Store::in_memory()
            }
            store => store?,
        };
        let options = ApplyOptions { dry_run, prune, overlap_minutes: overlap };
        let outcomes = store.apply_sites(&declarations, options).await?;
        if json {
            println!("{}", serde_json::json!({ "dry_run": dry_run, "sites": outcomes }));
        } else {
            print_outcomes(&outcomes, dry_run);
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn print_outcomes(outcomes: &[ApplyOutcome], dry_run: bool) {
    for ApplyOutcome { name, sitekey, action, changes, secret } in outcomes {
        println!("{action:<9}  {name}  {}", sitekey.as_deref().unwrap_or("(a random key)"));
        let secret = secret.as_ref().map(|secret| format!("secret: {secret}"));
        changes.iter().chain(&secret).for_each(|line| println!("{:11}{line}", ""));
    }
    if outcomes.iter().any(|outcome| outcome.secret.is_some()) {
        eprint!("{SECRET_NOTE}");
    }
    if outcomes.iter().any(|outcome| outcome.action == ApplyAction::Unlisted) {
        eprintln!("Unlisted sites are kept; --prune removes them.");
    }
    if dry_run {
        eprintln!("Dry run: nothing was changed.");
    }
}
