//! The output directory for a study's results and figures.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use serde::Serialize;

/// An existing directory. It is created before the study, so that an invalid path fails at once.
pub(super) struct Output<'a>(&'a Path);

impl<'a> Output<'a> {
    pub(super) fn create(output_directory: &'a Path) -> Result<Self> {
        fs::create_dir_all(output_directory)
            .with_context(|| format_write_error(output_directory))?;
        Ok(Self(output_directory))
    }

    /// Writes `files` and results.json, and prints the study: as JSON, or by `print`.
    pub(super) fn publish(
        self,
        study: &impl Serialize,
        mut files: Vec<(String, Vec<u8>)>,
        json: bool,
        print: impl FnOnce(),
    ) -> Result<()> {
        let results = serde_json::to_string(study)?;
        files.push(("results.json".into(), results.clone().into()));
        // Both copies are attempted, so that a closed pipe or a full disk loses at most one.
        let write_result =
            files.iter().try_for_each(|(name, bytes)| fs::write(self.0.join(name), bytes));
        if json {
            println!("{results}");
        } else {
            print();
        }
        write_result.with_context(|| format_write_error(self.0))?;
        eprintln!("Figures: {}", self.0.join("index.html").display());
        Ok(())
    }
}

fn format_write_error(output_directory: &Path) -> String {
    format!("cannot write to {}; choose a directory with --out", output_directory.display())
}
