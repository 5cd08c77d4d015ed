//! `gaptcha completions`

use std::io::Write;
use std::process::ExitCode;

#[derive(clap::Args)]
pub(crate) struct CompletionsArgs {
    /// The target shell.
    shell: clap_complete::Shell,
}

impl CompletionsArgs {
    pub(crate) fn run(self, mut cli: clap::Command) -> anyhow::Result<ExitCode> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut cli, "gaptcha", &mut script);
        std::io::stdout().write_all(&script)?;
        Ok(ExitCode::SUCCESS)
    }
}
