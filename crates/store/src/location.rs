//! Selecting and opening a deployment's store.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::backend::{Backend, OpenMode};
use crate::backup::Backup;
use crate::error::StoreError;
use crate::redis::{RedisBackend, redact_url};
use crate::sqlite::{self, SqliteBackend};
use crate::store::Store;
use crate::timestamp::{Clock, Timestamp};

/// Where a store is: the values of `--data` and `--store`.
#[derive(Clone, Default)]
pub struct StoreLocation {
    /// The directory of a SQLite store.
    pub data_directory: PathBuf,
    /// A `redis://`, `rediss://`, `redis+sentinel://` or `rediss+sentinel://` URL. It takes
    /// precedence over `data_directory`.
    pub redis_url: Option<String>,
}

impl StoreLocation {
    /// Opens an existing store. With a wrong location, a command that created one would appear to
    /// succeed.
    pub async fn open(&self) -> Result<Store, StoreError> {
        self.open_with_clock(OpenMode::Existing, Arc::new(Timestamp::now)).await
    }

    /// Opens an existing store for a command that writes nothing. A SQLite store of format 1 is
    /// copied into memory, because migrating it would lock out the release that wrote it.
    pub async fn open_for_reading(&self) -> Result<Store, StoreError> {
        if self.redis_url.is_none()
            && let Some(records) = sqlite::read_format_1_records(&self.data_directory)
        {
            let store = Store::in_memory();
            store.restore_backup(&Backup::from_records(records)?, false).await?;
            return Ok(store);
        }
        self.open().await
    }

    /// Opens the store, or creates an empty one. Logs a warning if an empty Redis store hides a
    /// SQLite store.
    pub async fn open_or_create(&self) -> Result<Store, StoreError> {
        let store =
            self.open_with_clock(OpenMode::CreateIfMissing, Arc::new(Timestamp::now)).await?;
        if let Some(url) = &self.redis_url
            && sqlite::has_database(&self.data_directory)
            && store.get_catalog().await?.is_empty()
        {
            let (url, directory) = (redact_url(url), self.data_directory.display());
            tracing::warn!(
                "the Redis store at {url} has no sites, and the SQLite store in {directory} is \
                 ignored because --store is set; to move it, run `gaptcha backup FILE` without \
                 --store and `gaptcha restore FILE` with it"
            );
        }
        Ok(store)
    }

    /// Opens the store with `clock` as the time by which it expires records.
    pub async fn open_with_clock(&self, mode: OpenMode, clock: Clock) -> Result<Store, StoreError> {
        let backend: Arc<dyn Backend> = match &self.redis_url {
            Some(url) => Arc::new(RedisBackend::connect(url, mode).await?),
            None => Arc::new(SqliteBackend::open(&self.data_directory, mode)?),
        };
        backend.get_version(clock()).await?;
        Ok(Store::from_backend(backend, clock))
    }
}

impl Store {
    /// Opens or creates a SQLite store in `directory`, readable only by its owner.
    pub async fn open_sqlite(directory: &Path) -> Result<Self, StoreError> {
        StoreLocation { data_directory: directory.into(), redis_url: None }.open_or_create().await
    }

    /// Opens or creates a store in Redis or Valkey.
    pub async fn connect_redis(url: &str) -> Result<Self, StoreError> {
        let location = StoreLocation { redis_url: Some(url.into()), ..StoreLocation::default() };
        location.open_with_clock(OpenMode::CreateIfMissing, Arc::new(Timestamp::now)).await
    }
}
