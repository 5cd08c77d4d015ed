//! The store's errors.

use std::path::PathBuf;
use std::sync::Arc;

/// Why a store operation failed. Causes are in an `Arc`, because one failure reaches every call of
/// its batch.
#[derive(Clone, Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum StoreError {
    #[error(
        "there is no store in {location}; name the server's with --data, --store or --config, or \
         create one with `gaptcha site add`"
    )]
    NotFound { location: String },
    #[error("cannot use {}: {cause}", path.display())]
    Io { path: PathBuf, cause: Arc<std::io::Error> },
    #[error(
        "{} is missing or empty, but its directory has held a store; put a copy of the file back, \
         or move the directory aside and run `gaptcha restore` or start with an empty store",
        path.display()
    )]
    DatabaseLost { path: PathBuf },
    #[error(
        "{} is malformed ({detail}); to restore a copy of it, stop the server and delete \
         gaptcha.db-wal and gaptcha.db-shm before putting the copy in place",
        path.display()
    )]
    DatabaseMalformed { path: PathBuf, detail: String },
    #[error("{} was deleted or replaced while it was open; restart the server", path.display())]
    DatabaseReplaced { path: PathBuf },
    #[error("SQLite: {0}")]
    Sqlite(Arc<rusqlite::Error>),
    #[error("the store has stopped")]
    Stopped,
    #[error("the store did not answer within {0:?}")]
    Timeout(std::time::Duration),
    #[error("the store refuses newly issued ids; check that the nodes' clocks agree")]
    StaleProbe,
    #[error("Redis: {0}")]
    Redis(redis::RedisError),
    #[error(
        "the Sentinel URL is invalid: {0}; the form is \
         redis+sentinel://[USER:PASSWORD@]HOST:PORT,HOST:PORT/MASTER_NAME[/DB]"
    )]
    InvalidSentinelUrl(String),
    #[error(
        "Redis has maxmemory-policy {0}, and an evicted id would let a token verify twice; set it \
         to noeviction"
    )]
    EvictionEnabled(String),
    #[error("the store has format version {0}, which this release of Gaptcha does not support")]
    UnsupportedFormat(i64),
    #[error("the stored record {name} is invalid: {cause}")]
    InvalidRecord { name: String, cause: Arc<serde_json::Error> },
    #[error("no site has the name or key {0:?}; `gaptcha site list` shows them")]
    NoSuchSite(String),
    #[error("a site named {0:?} exists already")]
    NameTaken(String),
    #[error("{0}")]
    InvalidSite(String),
    #[error("the backup is invalid: {0}")]
    InvalidBackup(String),
    #[error(
        "the store already has {site_count} site(s); pass --overwrite to replace its signing keys \
         and every site that has the name or key of one in the backup"
    )]
    NotEmpty { site_count: usize },
}

impl From<rusqlite::Error> for StoreError {
    fn from(cause: rusqlite::Error) -> Self {
        Self::Sqlite(Arc::new(cause))
    }
}

impl From<redis::RedisError> for StoreError {
    fn from(cause: redis::RedisError) -> Self {
        Self::Redis(cause)
    }
}
