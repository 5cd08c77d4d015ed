//! Writes a trained model atomically.

use std::path::Path;

use anyhow::{Context, Result};
use tempfile::TempDir;

/// A destination that is checked before training, so that a wrong path wastes no time.
pub(super) struct ModelOutput<'a> {
    path: &'a Path,
    staging_directory: TempDir,
}

impl<'a> ModelOutput<'a> {
    pub(super) fn prepare(path: &'a Path) -> Result<Self> {
        anyhow::ensure!(!path.is_dir(), "--out {} is a directory, expected a file", path.display());
        let staging_directory = tempfile::tempdir_in(std::path::absolute(path)?.with_file_name(""));
        Ok(Self { path, staging_directory: staging_directory.with_context(|| format_error(path))? })
    }

    /// An existing file at the path is replaced only once the new one is complete.
    pub(super) fn write(self, bytes: &[u8]) -> Result<()> {
        let staged_path = self.staging_directory.path().join("model");
        std::fs::write(&staged_path, bytes)
            .and_then(|()| std::fs::rename(&staged_path, self.path))
            .with_context(|| format_error(self.path))
    }
}

fn format_error(path: &Path) -> String {
    format!("cannot write {}", path.display())
}
