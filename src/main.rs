//! The `gaptcha` command.

#[cfg(feature = "audit")]
mod captchas;
mod choices;
mod commands;
mod config;
mod models;
#[cfg(feature = "audit")]
mod progress;
mod store;
#[cfg(feature = "research")]
mod table;
#[cfg(feature = "research")]
mod tracker;

use std::process::ExitCode;

use clap::{CommandFactory, Parser};

/// A self-hosted CAPTCHA answered with hand gestures, and an audit for text CAPTCHAs.
#[derive(Parser)]
#[command(version, max_term_width = 100)]
struct Cli {
    /// Print only JSON on standard output.
    #[arg(long, global = true)]
    json: bool,
    #[command(subcommand)]
    command: commands::Command,
}

fn main() -> ExitCode {
    let cli = Cli::parse();
    cli.command.run(cli.json, Cli::command).unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::from(commands::EXIT_BAD_INPUT)
    })
}
