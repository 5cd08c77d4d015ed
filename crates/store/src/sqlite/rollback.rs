//! Detects that a database may have lost commits.
//!
//! A commit reaches the operating system before its caller is answered, so it survives a crash of
//! the process. Each event that can lose it leaves evidence:
//!
//! | Event | Evidence |
//! |---|---|
//! | A power failure | The boot id is new. |
//! | The directory is restored from a copy | The `anchor` file has a new ctime, which no copy preserves. |
//! | The database is restored through SQLite, or its WAL is deleted | The `commits` file is ahead of the database's own count. |
//! | The database file is overwritten, and a stale WAL hides that | Its inode or mtime differs from that recorded after the last checkpoint. |

use std::fs::{self, File};
use std::io;
#[cfg(unix)]
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::files::{DATABASE_FILE, open_private_file, to_io_error};
use crate::error::StoreError;

/// The `commits` file holds three little-endian 64-bit integers. Format 1 wrote only the first.
const COMMIT_COUNT_OFFSET: u64 = 0;
const INODE_OFFSET: u64 = 8;
const MTIME_OFFSET: u64 = 16;

pub(super) struct RollbackDetector {
    pub database_path: PathBuf,
    anchor_path: PathBuf,
    commits_file: File,
    boot_id: Option<String>,
}

/// Identifies the contents of the database file, which in WAL mode only a checkpoint modifies.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct FileStamp {
    pub inode: i64,
    mtime_nanoseconds: i64,
}

impl RollbackDetector {
    pub(super) fn open(directory: &Path) -> Result<Self, StoreError> {
        let anchor_path = directory.join("anchor");
        open_private_file(&anchor_path)?;
        Ok(Self {
            database_path: directory.join(DATABASE_FILE),
            anchor_path,
            commits_file: open_private_file(&directory.join("commits"))?,
            boot_id: fs::read_to_string("/proc/sys/kernel/random/boot_id").ok(),
        })
    }

    /// Without a boot id a power failure is undetectable, so every commit must be synced to disk.
    pub(super) fn has_boot_id(&self) -> bool {
        self.boot_id.is_some()
    }

    /// Identifies this boot of this machine, and this copy of the directory.
    pub(super) fn get_instance_fingerprint(&self) -> Result<String, StoreError> {
        let anchor = fs::metadata(&self.anchor_path).map_err(to_io_error(&self.anchor_path))?;
        let anchor = cfg_select! {
            unix => (anchor.ino(), anchor.ctime(), anchor.ctime_nsec()),
            _ => anchor.created().ok(),
        };
        Ok(format!("{anchor:?} {}", self.boot_id.as_deref().unwrap_or_default().trim()))
    }

    pub(super) fn get_commit_count(&self) -> i64 {
        self.read_integer(COMMIT_COUNT_OFFSET)
    }

    pub(super) fn record_commit_count(&self, commit_count: i64) -> io::Result<()> {
        self.write_integer(COMMIT_COUNT_OFFSET, commit_count)
    }

    pub(super) fn get_current_stamp(&self) -> Result<FileStamp, StoreError> {
        let read_stamp = || {
            let metadata = fs::metadata(&self.database_path)?;
            let mtime = metadata.modified()?.duration_since(SystemTime::UNIX_EPOCH);
            let inode = cfg_select! {
                unix => metadata.ino() as i64,
                _ => 0,
            };
            Ok(FileStamp { inode, mtime_nanoseconds: mtime.unwrap_or_default().as_nanos() as i64 })
        };
        read_stamp().map_err(to_io_error(&self.database_path))
    }

    pub(super) fn get_recorded_stamp(&self) -> FileStamp {
        let [inode, mtime_nanoseconds] =
            [INODE_OFFSET, MTIME_OFFSET].map(|at| self.read_integer(at));
        FileStamp { inode, mtime_nanoseconds }
    }

    /// A failed write costs an epoch later, and nothing else.
    pub(super) fn record_stamp(&self, stamp: FileStamp) {
        _ = self.write_integer(INODE_OFFSET, stamp.inode);
        _ = self.write_integer(MTIME_OFFSET, stamp.mtime_nanoseconds);
    }

    /// Zero past the end of the file.
    fn read_integer(&self, offset: u64) -> i64 {
        let mut bytes = [0; 8];
        let result = cfg_select! {
            unix => self.commits_file.read_exact_at(&mut bytes, offset),
            _ => std::os::windows::fs::FileExt::seek_read(&self.commits_file, &mut bytes, offset),
        };
        result.map_or(0, |_| i64::from_le_bytes(bytes))
    }

    fn write_integer(&self, offset: u64, value: i64) -> io::Result<()> {
        let (file, bytes) = (&self.commits_file, value.to_le_bytes());
        cfg_select! {
            unix => file.write_all_at(&bytes, offset),
            _ => std::os::windows::fs::FileExt::seek_write(file, &bytes, offset).map(drop),
        }
    }
}
