//! The SQLite backend. Writes go through one thread; reads, which never block in WAL mode and take
//! microseconds, run on the async runtime.

mod database;
mod files;
mod rollback;
mod tables;
mod writer;

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;

use parking_lot::Mutex;
use rusqlite::{Connection, OpenFlags, OptionalExtension, params};

use self::database::{
    Durability, HeadRow, WriterState, open_connection, read_head, start_new_epoch,
};
pub(crate) use self::files::has_database;
use self::files::{DATABASE_FILE, create_private_directory, to_io_error};
use self::tables::{CachedTransaction, SqliteTables};
use self::writer::WriterThread;
use crate::backend::{
    Backend, CLOCK_ROLLBACK_THRESHOLD, HourlyCounter, OpenMode, PendingConsume, RecordUpdate,
    StoreVersion,
};
use crate::bucket::{Bucket, BucketValue};
use crate::consume::{ConsumeResult, ConsumeTables, SingleUseId};
use crate::error::StoreError;
use crate::timestamp::Timestamp;

pub(crate) struct SqliteBackend {
    /// Dropped first, so that the writer's connection is the last one and removes the WAL.
    reader: Mutex<Connection>,
    writer: WriterThread,
}

impl SqliteBackend {
    pub(crate) fn open(directory: &Path, mode: OpenMode) -> Result<Self, StoreError> {
        // A directory that has lost its database, or is unreadable, gets its own error below.
        let is_absent = |name| matches!(directory.join(name).try_exists(), Ok(false));
        if mode == OpenMode::Existing && is_absent(DATABASE_FILE) && is_absent("commits") {
            return Err(StoreError::NotFound { location: directory.display().to_string() });
        }
        create_private_directory(directory)?;
        let writer =
            WriterThread::spawn(WriterState::open(directory)?).map_err(to_io_error(directory))?;
        Ok(Self { reader: Mutex::new(open_connection(&directory.join(DATABASE_FILE))?), writer })
    }
}

/// The records of a database of format 1, read without changing it; `None` for any other file.
pub(crate) fn read_format_1_records(directory: &Path) -> Option<BTreeMap<String, String>> {
    let path = directory.join(DATABASE_FILE);
    let db = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY).ok()?;
    db.pragma_query_value(None, "user_version", |row| row.get(0))
        .ok()
        .filter(|format: &i64| *format == 1)?;
    let mut select = db.prepare("SELECT name, text FROM records").ok()?;
    let rows = select.query_map([], |row| Ok((row.get(0)?, row.get(1)?))).ok()?;
    rows.collect::<Result<_, _>>().ok()
}

#[async_trait::async_trait]
impl Backend for SqliteBackend {
    async fn get_version(&self, now: Timestamp) -> Result<StoreVersion, StoreError> {
        let is_clock_set_back =
            move |head: HeadRow| head.swept_until > now + CLOCK_ROLLBACK_THRESHOLD;
        let (.., head) = read_head(&self.reader.lock())?;
        if !is_clock_set_back(head) {
            return Ok(head.version);
        }
        let reset = move |db: &Connection, head| {
            if is_clock_set_back(head) {
                start_new_epoch(db)?;
            }
            Ok(read_head(db)?.2.version)
        };
        self.writer.run_transaction(Durability::ProcessCrash, reset).await
    }

    async fn get_records(&self) -> Result<Vec<(String, String)>, StoreError> {
        let reader = self.reader.lock();
        let mut select = reader.prepare("SELECT name, text FROM records")?;
        Ok(select.query_map([], |row| row.try_into())?.collect::<Result<_, _>>()?)
    }

    async fn write_records(
        &self,
        expected: StoreVersion,
        update: RecordUpdate,
    ) -> Result<bool, StoreError> {
        let write = move |db: &Connection, head: HeadRow| {
            if head.version != expected {
                return Ok(false);
            }
            db.execute("UPDATE head SET revision = revision + 1", [])?;
            let mut replace = db.prepare("REPLACE INTO records VALUES (?, ?)")?;
            let mut delete = db.prepare("DELETE FROM records WHERE name = ?")?;
            for (name, text) in update.records {
                match text {
                    Some(text) => replace.execute([name, text])?,
                    None => delete.execute([name])?,
                };
            }
            if update.starts_new_epoch {
                start_new_epoch(db)?;
            }
            Ok(true)
        };
        self.writer.run_transaction(Durability::PowerFailure, write).await
    }

    async fn try_consume(
        &self,
        batch: Vec<PendingConsume>,
    ) -> Result<Vec<ConsumeResult>, StoreError> {
        let consume = move |db: &Connection, head: HeadRow| {
            let mut tables = SqliteTables::new(db);
            let results = batch.iter().map(|PendingConsume { request, caller }| {
                // A caller that timed out while the batch waited for the lock keeps its token.
                if caller.strong_count() == 0 {
                    return Ok(ConsumeResult::Stale);
                }
                request.execute(&mut tables, head.version.epoch, head.swept_until)
            });
            results.collect()
        };
        self.writer.run_transaction(Durability::ProcessCrash, consume).await
    }

    async fn refund_unit(&self, bucket: Bucket) -> Result<(), StoreError> {
        let refund = move |db: &Connection, _| {
            let mut tables = SqliteTables::new(db);
            let value = tables.get_bucket(&bucket.name)?;
            value.map_or(Ok(()), |value| tables.set_bucket(&bucket.name, bucket.refund(value)))
        };
        self.writer.run_transaction(Durability::ProcessCrash, refund).await
    }

    async fn get_idempotency_hash(&self, id: SingleUseId) -> Result<Option<Vec<u8>>, StoreError> {
        let reader = self.reader.lock();
        let mut select = reader.prepare_cached("SELECT receipt FROM marks WHERE key = ?")?;
        Ok(select.query_row([id.to_key()], |row| row.get(0)).optional()?)
    }

    async fn get_bucket_values(
        &self,
        buckets: &[&Bucket],
    ) -> Result<Vec<Option<BucketValue>>, StoreError> {
        let db = self.reader.lock();
        // Outside a transaction, each statement takes and releases a file lock.
        let _transaction = CachedTransaction::begin(&db, "BEGIN")?;
        let mut tables = SqliteTables::new(&db);
        Ok(buckets
            .iter()
            .map(|bucket| tables.get_bucket(&bucket.name))
            .collect::<Result<_, _>>()?)
    }

    async fn add_counters(&self, counters: Vec<HourlyCounter>) -> Result<(), StoreError> {
        let add = move |db: &Connection, _| {
            let mut upsert = db.prepare_cached(
                "INSERT INTO counts VALUES (?, ?, ?, ?)
                 ON CONFLICT DO UPDATE SET times = times + excluded.times",
            )?;
            counters.iter().try_for_each(|HourlyCounter { sitekey, hour, event, count }| {
                upsert.execute(params![hour, sitekey, event, count]).map(drop)
            })
        };
        self.writer.run_transaction(Durability::ProcessCrash, add).await
    }

    async fn get_counters(
        &self,
        sitekeys: &[&str],
        hours: Range<u32>,
    ) -> Result<Vec<HourlyCounter>, StoreError> {
        /// Bounds the time for which visitors' requests wait for the reader.
        const SITES_PER_TRANSACTION: usize = 128;
        let mut counters = Vec::new();
        for hour in hours {
            for sitekeys in sitekeys.chunks(SITES_PER_TRANSACTION) {
                tokio::task::coop::consume_budget().await;
                let db = self.reader.lock();
                let _transaction = CachedTransaction::begin(&db, "BEGIN")?;
                let mut select = db.prepare_cached(
                    "SELECT event, times FROM counts WHERE hour = ? AND site = ?",
                )?;
                for &sitekey in sitekeys {
                    for row in select.query_map(params![hour, sitekey], |row| row.try_into())? {
                        let (event, count) = row?;
                        counters.push(HourlyCounter {
                            sitekey: sitekey.into(),
                            hour,
                            event,
                            count,
                        });
                    }
                }
            }
        }
        Ok(counters)
    }

    async fn sweep_expired(&self, now: Timestamp) -> Result<(), StoreError> {
        let sweep = move |db: &Connection, _| tables::sweep_expired(db, now);
        self.writer.run_transaction(Durability::ProcessCrash, sweep).await
    }
}
