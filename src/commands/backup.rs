//! `gaptcha backup` and `gaptcha restore`

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, ensure};
use gaptcha_store::Backup;

use crate::store::StoreOptions;

#[derive(clap::Args)]
pub(crate) struct BackupArgs {
    /// The file to write. It holds the signing keys, so only its owner can read it.
    file: PathBuf,
    #[command(flatten)]
    store: StoreOptions,
}

#[derive(clap::Args)]
pub(crate) struct RestoreArgs {
    /// A file written by `gaptcha backup`.
    file: PathBuf,
    /// Restore into a store that has sites: replace its signing keys and the sites in the backup.
    #[arg(long, alias = "force")]
    overwrite: bool,
    #[command(flatten)]
    store: StoreOptions,
}

impl BackupArgs {
    #[tokio::main(flavor = "current_thread")]
    pub(crate) async fn run(self, json: bool) -> anyhow::Result<ExitCode> {
        let backup = self.store.open_for_reading().await?.create_backup().await?;
        let (path, site_count) = (self.file.display(), backup.site_count());
        write_backup(&self.file, &backup).with_context(|| format!("cannot write {path}"))?;
        if json {
            println!("{}", serde_json::json!({ "file": path.to_string(), "sites": site_count }));
        } else {
            println!("Wrote {site_count} site(s) and the signing keys to {path}.");
        }
        Ok(ExitCode::SUCCESS)
    }
}

impl RestoreArgs {
    #[tokio::main(flavor = "current_thread")]
    pub(crate) async fn run(self, json: bool) -> anyhow::Result<ExitCode> {
        // Read first, so that a damaged file does not even create a store.
        let path = self.file.display();
        let backup = read_backup(&self.file).with_context(|| format!("cannot restore {path}"))?;
        let store = self.store.open_for_restore().await?;
        let report = store.restore_backup(&backup, self.overwrite).await?;
        if json {
            println!("{}", serde_json::to_string(&report)?);
            return Ok(ExitCode::SUCCESS);
        }
        let site_count = report.restored.len();
        println!("Restored {site_count} site(s) and the signing keys. Earlier tokens now fail.");
        for (label, names) in [("Overwritten", report.overwritten), ("Kept", report.kept)] {
            if !names.is_empty() {
                println!("{label}: {}", names.join(", "));
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn read_backup(path: &Path) -> anyhow::Result<Backup> {
    Ok(Backup::from_json(&std::fs::read(path)?)?)
}

/// Renames a complete temporary file, which has mode 0600, over `path`: a failure leaves an earlier
/// backup intact.
fn write_backup(path: &Path, backup: &Backup) -> anyhow::Result<()> {
    if let Ok(existing) = path.metadata() {
        ensure!(existing.is_file(), "it is not a regular file");
        let bytes = std::fs::read(path)?;
        ensure!(
            backup.site_count() > 0
                || Backup::from_json(&bytes).map_or(0, |old| old.site_count()) == 0,
            "it is a backup with sites, and the store has none; restore it, or name another file"
        );
        ensure!(
            bytes.is_empty() || Backup::has_signature(&bytes),
            "it exists and is not a Gaptcha backup; remove it or name another file"
        );
    }
    let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
    let directory = path.parent().context("it has no parent directory")?;
    let mut file = tempfile::NamedTempFile::new_in(directory)?;
    file.write_all(backup.to_json().as_bytes())?;
    file.as_file().sync_all()?;
    file.persist(&path)?;
    Ok(())
}
