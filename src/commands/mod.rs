//! One thin file per command.

#[cfg(feature = "audit")]
mod audit;
mod backup;
mod completions;
#[cfg(feature = "research")]
mod hand;
mod keys;
mod models;
#[cfg(feature = "research")]
mod paper;
mod serve;
mod site;

use std::process::ExitCode;

/// The exit status for invalid usage or input. Status 1 is a negative verdict.
pub(crate) const EXIT_BAD_INPUT: u8 = 2;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Run the service, with a demo form until there is a site.
    Serve(Box<serve::ServeArgs>),
    /// Add and change the sites that use the service, also while it runs.
    Site(Box<site::SiteArgs>),
    /// Manage the keys that sign tokens.
    Keys(keys::KeysArgs),
    /// Write the sites, secret hashes, pass codes and signing keys to a file.
    Backup(backup::BackupArgs),
    /// Load a backup into a store of either kind.
    Restore(backup::RestoreArgs),
    /// Find out how often a machine solves your text CAPTCHA.
    #[cfg(feature = "audit")]
    Audit(audit::AuditArgs),
    /// Run, train and score the hand models on files.
    #[cfg(feature = "research")]
    #[command(subcommand)]
    Hand(hand::HandCommand),
    /// Rerun a paper's experiments and draw its figures.
    #[cfg(feature = "research")]
    #[command(subcommand)]
    Paper(paper::Paper),
    /// Manage the hand models' files.
    #[command(subcommand)]
    Models(models::ModelsCommand),
    /// Print a shell's completion script.
    Completions(completions::CompletionsArgs),
}

impl Command {
    /// `build_cli` returns the root command, from which completions are generated.
    pub(crate) fn run(
        self,
        json: bool,
        build_cli: fn() -> clap::Command,
    ) -> anyhow::Result<ExitCode> {
        // SIGPIPE ends a command silently, as in `gaptcha ... | head`. The server ignores it.
        if !matches!(self, Self::Serve(_)) {
            sigpipe::reset();
        }
        match self {
            Self::Serve(args) => args.run(json),
            Self::Site(args) => args.run(json),
            Self::Keys(args) => args.run(json),
            Self::Backup(args) => args.run(json),
            Self::Restore(args) => args.run(json),
            #[cfg(feature = "audit")]
            Self::Audit(args) => args.run(json),
            #[cfg(feature = "research")]
            Self::Hand(command) => command.run(json),
            #[cfg(feature = "research")]
            Self::Paper(command) => command.run(json),
            Self::Models(command) => command.run(json),
            Self::Completions(args) => args.run(build_cli()),
        }
    }
}
