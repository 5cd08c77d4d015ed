//! `gaptcha keys`

use std::process::ExitCode;

use gaptcha_store::Timestamp;

use crate::store::StoreOptions;

#[derive(clap::Args)]
pub(crate) struct KeysArgs {
    #[command(subcommand)]
    command: KeysCommand,
    #[command(flatten)]
    store: StoreOptions,
}

#[derive(clap::Subcommand)]
enum KeysCommand {
    /// Sign with a new key from now on, on every node.
    Rotate {
        /// Minutes for which the old key's tokens still verify; 0 if it has leaked.
        #[arg(long, value_name = "MINUTES", default_value_t = 30)]
        overlap: u16,
    },
}

impl KeysArgs {
    #[tokio::main(flavor = "current_thread")]
    pub(crate) async fn run(self, json: bool) -> anyhow::Result<ExitCode> {
        let KeysCommand::Rotate { overlap } = self.command;
        let overlap_end = Timestamp::now().plus_seconds(u32::from(overlap) * 60);
        self.store.open_existing().await?.rotate_keys(overlap_end).await?;
        if json {
            println!("{}", serde_json::json!({ "overlap_minutes": overlap }));
        } else {
            println!(
                "A new key signs from now on. Older tokens verify for {overlap} minutes at most."
            );
        }
        Ok(ExitCode::SUCCESS)
    }
}
