//! The writing connection: opening, migrations, transactions, checkpoints and epochs.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::Path;
use std::time::{Duration, Instant};

use rusqlite::config::DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE;
use rusqlite::{Connection, ErrorCode, TransactionBehavior};

use super::files::{self, open_private_file, to_io_error};
use super::rollback::{FileStamp, RollbackDetector};
use super::tables::CachedTransaction;
use crate::backend::StoreVersion;
use crate::consume::Epoch;
use crate::error::StoreError;
use crate::timestamp::Timestamp;

/// Entry `n` upgrades format version `n`.
const MIGRATIONS: [&str; 2] = [include_str!("migration_1.sql"), include_str!("migration_2.sql")];
/// A commit writes whole pages to change a few bytes. Smaller pages make that cheaper, and B-trees
/// deeper.
const PAGE_BYTES: u32 = 1024;
/// Each checkpoint stalls writes while it syncs, so the write-ahead log (WAL) may grow this far.
const MAX_WAL_BYTES: u32 = 16 << 20;
/// The WAL's size is queried after this many row changes.
const WAL_CHECK_ROW_COUNT: u64 = 256;
pub(super) const BUSY_TIMEOUT: Duration = Duration::from_secs(5);
/// How long a checkpoint waits for readers. Writes are stalled meanwhile.
const CHECKPOINT_TIMEOUT: Duration = Duration::from_millis(250);
/// The pause after a checkpoint has timed out, so that a long external read stalls few writes.
const CHECKPOINT_RETRY_INTERVAL: Duration = Duration::from_secs(5);

pub(super) struct WriterState {
    connection: Connection,
    detector: RollbackDetector,
    /// Held from the start of a checkpoint until its stamp is recorded, so that other processes
    /// never mistake a checkpoint for a restore.
    lock_file: File,
    instance_fingerprint: String,
    /// The database file when this connection last verified or modified it.
    stamp: FileStamp,
    /// Whether `PRAGMA synchronous` is `FULL`.
    is_synchronous: Option<bool>,
    /// Whether the WAL may hold sites or keys, from a change or a restore. It is then emptied, so
    /// that a stale WAL cannot undo a later restore of the database file.
    wal_has_records: bool,
    /// The value of `total_changes` at which the WAL's size is next queried.
    next_wal_check: u64,
    checkpoint_retry_at: Instant,
}

/// The `head` row within a transaction.
#[derive(Clone, Copy)]
pub(super) struct HeadRow {
    pub version: StoreVersion,
    pub swept_until: Timestamp,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Durability {
    /// Survives a crash of the process. A power failure starts a new epoch.
    ProcessCrash,
    /// Survives a power failure: for sites and keys.
    PowerFailure,
}

struct DirectoryLock(File);

impl WriterState {
    pub(super) fn open(directory: &Path) -> Result<Self, StoreError> {
        let lock_file = open_private_file(&directory.join("lock"))?;
        // Switching a new file to WAL mode does not wait for SQLite's own lock, so this is needed.
        let _lock = DirectoryLock::acquire(&lock_file).map_err(to_io_error(directory))?;
        let detector = RollbackDetector::open(directory)?;
        let path = detector.database_path.clone();
        match fs::metadata(&path) {
            Ok(metadata) if metadata.len() > 0 => {}
            Err(error) if error.kind() != io::ErrorKind::NotFound => {
                return Err(to_io_error(&path)(error));
            }
            _ if detector.get_commit_count() > 0 => return Err(StoreError::DatabaseLost { path }),
            // SQLite gives the WAL the permissions of this file.
            _ => drop(open_private_file(&path)?),
        }
        #[cfg(unix)]
        files::restrict_permissions(directory);

        let mut state = Self {
            connection: open_connection(&path)?,
            instance_fingerprint: detector.get_instance_fingerprint()?,
            stamp: detector.get_current_stamp()?,
            detector,
            lock_file,
            is_synchronous: None,
            wal_has_records: false,
            next_wal_check: 0,
            checkpoint_retry_at: Instant::now(),
        };
        state.initialize().map_err(|error| name_malformed_file(error, &path))?;
        Ok(state)
    }

    /// Runs `operation` in a transaction, after starting a new epoch if commits may have been lost.
    /// The wait for a lock ends [`BUSY_TIMEOUT`] after `queued_at`, so queued jobs share one wait.
    pub(super) fn run_transaction<T>(
        &mut self,
        queued_at: Instant,
        durability: Durability,
        operation: impl FnOnce(&Connection, HeadRow) -> rusqlite::Result<T>,
    ) -> Result<T, StoreError> {
        self.connection.busy_timeout(BUSY_TIMEOUT.saturating_sub(queued_at.elapsed()))?;
        if self.detector.get_current_stamp()? != self.stamp {
            let _lock = self.lock_directory()?;
            self.verify_file()?;
        }
        let output = self.commit_operation(durability, operation)?;
        if self.wal_has_records {
            // The commit stands even if a long external read prevents the checkpoint.
            _ = self.checkpoint_if_due();
        }
        Ok(output)
    }

    /// Replaces SQLite's automatic checkpoints, which would not record the file's stamp.
    pub(super) fn checkpoint_if_due(&mut self) -> Result<(), StoreError> {
        if Instant::now() < self.checkpoint_retry_at {
            return Ok(());
        }
        if !self.wal_has_records {
            if self.connection.total_changes() < self.next_wal_check {
                return Ok(());
            }
            self.next_wal_check = self.connection.total_changes() + WAL_CHECK_ROW_COUNT;
            let query = "PRAGMA wal_checkpoint(NOOP)";
            let frame_count: i64 = self.connection.query_row(query, [], |row| row.get(1))?;
            if frame_count < i64::from(MAX_WAL_BYTES / PAGE_BYTES) {
                return Ok(());
            }
        }
        let _lock = self.lock_directory()?;
        self.verify_file()?;
        self.checkpoint()
    }

    /// If this is the last connection, leaves the whole database in its one file.
    pub(super) fn close(mut self) -> Result<(), StoreError> {
        let _lock = self.lock_directory()?;
        self.verify_file()?;
        self.connection.set_db_config(SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, false)?;
        drop(self.connection);
        self.detector.record_stamp(self.detector.get_current_stamp()?);
        Ok(())
    }

    /// The caller holds the directory lock.
    fn initialize(&mut self) -> Result<(), StoreError> {
        let is_modified = self.stamp != self.detector.get_recorded_stamp();
        if is_modified {
            self.check_integrity()?;
        }
        self.connection.pragma_update(None, "page_size", PAGE_BYTES)?;
        self.connection.pragma_update(None, "journal_mode", "WAL")?;
        self.connection.pragma_update(None, "wal_autocheckpoint", 0)?;
        // On macOS, a plain fsync leaves the data in the drive's cache.
        self.connection.pragma_update(None, "fullfsync", true)?;

        let db = self.connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        let format: i64 = db.pragma_query_value(None, "user_version", |row| row.get(0))?;
        if format == 0 && self.detector.get_commit_count() > 0 {
            return Err(StoreError::DatabaseLost { path: self.detector.database_path.clone() });
        }
        let pending = usize::try_from(format).ok().and_then(|format| MIGRATIONS.get(format..));
        for migration in pending.ok_or(StoreError::UnsupportedFormat(format))? {
            db.execute_batch(migration)?;
        }
        db.commit()?;

        if is_modified {
            return self.adopt_modified_file();
        }
        self.commit_operation(Durability::ProcessCrash, |_, _| Ok(()))?;
        if self.wal_has_records { self.checkpoint() } else { Ok(()) }
    }

    /// Handles a change of the database file since `self.stamp`. The caller holds the directory
    /// lock.
    fn verify_file(&mut self) -> Result<(), StoreError> {
        let (current, path) = (self.detector.get_current_stamp()?, &self.detector.database_path);
        if current.inode != self.stamp.inode {
            return Err(StoreError::DatabaseReplaced { path: path.clone() });
        }
        if current == self.detector.get_recorded_stamp() {
            self.stamp = current;
            return Ok(());
        }
        // Drops the cached pages of the file's previous contents.
        self.connection.execute_batch("PRAGMA shrink_memory")?;
        self.check_integrity()?;
        self.adopt_modified_file()
    }

    /// Starts a new epoch in a file that another program has written.
    fn adopt_modified_file(&mut self) -> Result<(), StoreError> {
        let path = self.detector.database_path.clone();
        if self.detector.get_commit_count() > 0 {
            log_rollback(&path, "was restored, upgraded or modified by another program");
        }
        self.commit_operation(Durability::PowerFailure, |db, _| start_new_epoch(db))?;
        self.checkpoint()
    }

    fn check_integrity(&self) -> Result<(), StoreError> {
        let path = &self.detector.database_path;
        let result = self.connection.query_row("PRAGMA integrity_check(1)", [], |row| row.get(0));
        let detail: String = result.map_err(|error| name_malformed_file(error.into(), path))?;
        if detail == "ok" {
            return Ok(());
        }
        Err(StoreError::DatabaseMalformed { path: path.clone(), detail: detail.replace('\n', " ") })
    }

    fn commit_operation<T>(
        &mut self,
        durability: Durability,
        operation: impl FnOnce(&Connection, HeadRow) -> rusqlite::Result<T>,
    ) -> Result<T, StoreError> {
        let is_synchronous = durability == Durability::PowerFailure || !self.detector.has_boot_id();
        if self.is_synchronous != Some(is_synchronous) {
            let level = if is_synchronous { "FULL" } else { "NORMAL" };
            self.connection.pragma_update(None, "synchronous", level)?;
            self.is_synchronous = Some(is_synchronous);
        }
        let changes_before = self.connection.total_changes();
        let transaction = CachedTransaction::begin(&self.connection, "BEGIN IMMEDIATE")?;
        let db = &self.connection;
        let (mut commit_count, fingerprint, mut head) = read_head(db)?;
        // SQLite can restore a backup into an open database, so this is checked on every commit.
        let recorded_count = self.detector.get_commit_count();
        if fingerprint != self.instance_fingerprint {
            self.instance_fingerprint = self.detector.get_instance_fingerprint()?;
        }
        if commit_count < recorded_count || fingerprint != self.instance_fingerprint {
            let path = &self.detector.database_path;
            if commit_count < recorded_count {
                log_rollback(path, "is older than its last commit");
            } else if recorded_count > 0 {
                log_rollback(path, "was last used in another directory or before a reboot");
            }
            commit_count = commit_count.max(recorded_count);
            let values = (commit_count, &self.instance_fingerprint);
            db.execute("UPDATE head SET commits = ?, home = ?", values)?;
            start_new_epoch(db)?;
            self.wal_has_records = true;
            (_, _, head) = read_head(db)?;
        }
        let output = operation(db, head)?;
        if db.total_changes() == changes_before {
            return Ok(output);
        }
        self.wal_has_records |= durability == Durability::PowerFailure;
        db.prepare_cached("UPDATE head SET commits = commits + 1")?.execute([])?;
        transaction.commit()?;
        // The commit stands whatever happens here, and the next one records its own number.
        _ = self.detector.record_commit_count(commit_count + 1);
        Ok(output)
    }

    /// The caller holds the directory lock.
    fn checkpoint(&mut self) -> Result<(), StoreError> {
        // Both modes wait for readers, so that the WAL is reused. Only the first also empties it.
        let mode = if self.wal_has_records { "TRUNCATE" } else { "RESTART" };
        self.connection.busy_timeout(CHECKPOINT_TIMEOUT)?;
        let query = format!("PRAGMA wal_checkpoint({mode})");
        let is_busy: rusqlite::Result<bool> =
            self.connection.query_row(&query, [], |row| row.get(0));
        self.connection.busy_timeout(BUSY_TIMEOUT)?;
        self.stamp = self.detector.get_current_stamp()?;
        self.detector.record_stamp(self.stamp);
        if matches!(is_busy, Ok(false)) {
            self.wal_has_records = false;
        } else {
            self.checkpoint_retry_at = Instant::now() + CHECKPOINT_RETRY_INTERVAL;
        }
        Ok(is_busy.map(drop)?)
    }

    fn lock_directory(&self) -> Result<DirectoryLock, StoreError> {
        DirectoryLock::acquire(&self.lock_file).map_err(to_io_error(&self.detector.database_path))
    }
}

impl DirectoryLock {
    /// Polls, because a blocking lock has no timeout and its holder may be suspended.
    fn acquire(file: &File) -> io::Result<Self> {
        let deadline = Instant::now() + 2 * BUSY_TIMEOUT;
        loop {
            match file.try_lock() {
                Ok(()) => return file.try_clone().map(Self),
                Err(TryLockError::WouldBlock) if Instant::now() < deadline => {
                    std::thread::sleep(Duration::from_millis(1));
                }
                Err(error) => return Err(error.into()),
            }
        }
    }
}

impl Drop for DirectoryLock {
    fn drop(&mut self) {
        _ = self.0.unlock();
    }
}

/// The connection does not checkpoint when it closes, so it never merges a stale WAL into a
/// restored file.
pub(super) fn open_connection(path: &Path) -> Result<Connection, StoreError> {
    let connection = Connection::open(path)?;
    connection.set_db_config(SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    connection.busy_timeout(BUSY_TIMEOUT)?;
    Ok(connection)
}

pub(super) fn start_new_epoch(db: &Connection) -> rusqlite::Result<()> {
    db.execute("UPDATE head SET epoch = ?, swept_until = 0", [rand::random::<u32>()]).map(drop)
}

/// The commit count, the instance fingerprint, and the rest of the row.
pub(super) fn read_head(db: &Connection) -> rusqlite::Result<(i64, String, HeadRow)> {
    let (commit_count, fingerprint, revision, epoch, swept_until) = db
        .prepare_cached("SELECT commits, home, revision, epoch, swept_until FROM head")?
        .query_row([], |row| row.try_into())?;
    let version = StoreVersion { revision, epoch: Epoch(epoch) };
    Ok((commit_count, fingerprint, HeadRow { version, swept_until: Timestamp(swept_until) }))
}

fn log_rollback(path: &Path, evidence: &str) {
    tracing::warn!(
        "{} {evidence}: earlier tokens no longer verify, and a restored copy lacks any later \
         change to sites and keys",
        path.display()
    );
}

fn name_malformed_file(error: StoreError, path: &Path) -> StoreError {
    match &error {
        StoreError::Sqlite(cause)
            if let Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) =
                cause.sqlite_error_code() =>
        {
            StoreError::DatabaseMalformed { path: path.into(), detail: cause.to_string() }
        }
        _ => error,
    }
}
