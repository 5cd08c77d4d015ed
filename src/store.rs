//! The flags by which a command finds the server's store.

use std::sync::Arc;

use gaptcha_store::{OpenMode, Store, Timestamp};
use tracing::level_filters::LevelFilter;

use crate::config::StorageFlags;

#[derive(clap::Args)]
pub(crate) struct StoreOptions {
    #[command(flatten)]
    flags: StorageFlags,
}

impl StoreOptions {
    /// Only for `site add` and `site apply`.
    pub(crate) async fn open_or_create(&self) -> anyhow::Result<Store> {
        print_store_warnings();
        Ok(self.flags.load_config()?.to_location().open_or_create().await?)
    }

    /// Does not warn that an empty Redis hides a SQLite store, because a restore is the remedy.
    pub(crate) async fn open_for_restore(&self) -> anyhow::Result<Store> {
        print_store_warnings();
        let location = self.flags.load_config()?.to_location();
        Ok(location.open_with_clock(OpenMode::CreateIfMissing, Arc::new(Timestamp::now)).await?)
    }

    /// For `backup` and `site apply --dry-run`, which must not migrate the store.
    pub(crate) async fn open_for_reading(&self) -> anyhow::Result<Store> {
        print_store_warnings();
        Ok(self.flags.load_config()?.to_location().open_for_reading().await?)
    }

    pub(crate) async fn open_existing(&self) -> anyhow::Result<Store> {
        print_store_warnings();
        Ok(self.flags.load_config()?.to_location().open().await?)
    }
}

fn print_store_warnings() {
    let subscriber = tracing_subscriber::fmt().with_writer(std::io::stderr).without_time();
    subscriber.with_max_level(LevelFilter::WARN).with_target(false).init();
}
