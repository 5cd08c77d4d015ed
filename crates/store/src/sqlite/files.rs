//! The files of a SQLite store. Only their owner may read them, because they hold the signing keys.

use std::fs::{self, File};
use std::io;
#[cfg(unix)]
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
use std::path::Path;
use std::sync::Arc;

use crate::error::StoreError;

pub(super) const DATABASE_FILE: &str = "gaptcha.db";

pub(crate) fn has_database(directory: &Path) -> bool {
    directory.join(DATABASE_FILE).is_file()
}

pub(super) fn create_private_directory(path: &Path) -> Result<(), StoreError> {
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    builder.mode(0o700);
    builder.recursive(true).create(path).map_err(to_io_error(path))
}

/// Opens or creates the file. Closing any descriptor drops the process's POSIX locks on that file,
/// so this must not be called on a database that may be open.
pub(super) fn open_private_file(path: &Path) -> Result<File, StoreError> {
    let mut options = File::options();
    #[cfg(unix)]
    options.mode(0o600);
    options.read(true).write(true).create(true).truncate(false);
    options.open(path).map_err(to_io_error(path))
}

/// A database that was restored with `cp` or `sqlite3` has the permissions of the umask.
#[cfg(unix)]
pub(super) fn restrict_permissions(directory: &Path) {
    for suffix in ["", "-wal", "-shm"] {
        let path = directory.join(format!("{DATABASE_FILE}{suffix}"));
        if fs::metadata(&path).is_ok_and(|metadata| metadata.permissions().mode() & 0o077 != 0)
            && let Err(error) = fs::set_permissions(&path, fs::Permissions::from_mode(0o600))
        {
            tracing::warn!(%error, "cannot restrict {} to its owner", path.display());
        }
    }
}

pub(super) fn to_io_error(path: &Path) -> impl FnOnce(io::Error) -> StoreError {
    move |cause| StoreError::Io { path: path.into(), cause: Arc::new(cause) }
}
