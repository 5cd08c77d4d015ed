//! `gaptcha hand`: the hand models on files.

mod eval;
mod inspect;
mod model_output;
mod movements;
mod report;
mod train;
mod verify;

use std::process::ExitCode;

#[derive(clap::Subcommand)]
pub(crate) enum HandCommand {
    /// Show the pose, landmarks and bend angles in photos and videos, and the movements in streams.
    Inspect(inspect::InspectArgs),
    /// Judge a recording as the server would; exit 1 if it fails.
    Verify(verify::Verify),
    /// Train a pose model on a directory per pose, or the movement recognizer on IPN HandS.
    Train(train::Train),
    /// Score poses on a directory per pose, or movements on IPN HandS or IPN Hand.
    Eval(eval::Eval),
}

impl HandCommand {
    pub(crate) fn run(self, json: bool) -> anyhow::Result<ExitCode> {
        match self {
            Self::Inspect(command) => command.run(json),
            Self::Verify(command) => command.run(json),
            Self::Train(command) => command.run(json),
            Self::Eval(command) => command.run(json),
        }
    }
}
