//! The cached statements that run for each batch.

use std::time::Duration;

use rusqlite::{CachedStatement, Connection, OptionalExtension, Result, params};

use crate::backend::COUNTER_RETENTION_HOURS;
use crate::bucket::BucketValue;
use crate::consume::{ConsumeTables, SingleUseId};
use crate::timestamp::{CLOCK_SKEW, Timestamp, to_microseconds};

/// Rolls back unless it is committed. Unlike rusqlite's transaction, it does not parse `BEGIN` and
/// `COMMIT` again for each batch.
pub(super) struct CachedTransaction<'a>(&'a Connection);

impl<'a> CachedTransaction<'a> {
    pub(super) fn begin(db: &'a Connection, begin_statement: &str) -> Result<Self> {
        db.prepare_cached(begin_statement)?.raw_execute()?;
        Ok(Self(db))
    }

    pub(super) fn commit(self) -> Result<()> {
        self.0.prepare_cached("COMMIT")?.raw_execute().map(drop)
    }
}

impl Drop for CachedTransaction<'_> {
    fn drop(&mut self) {
        if !self.0.is_autocommit() {
            _ = self.0.prepare_cached("ROLLBACK").and_then(|mut rollback| rollback.raw_execute());
        }
    }
}

/// The statements on ids and buckets. Each is taken from the cache at its first use in a batch.
pub(super) struct SqliteTables<'a> {
    db: &'a Connection,
    select_bucket: Option<CachedStatement<'a>>,
    upsert_bucket: Option<CachedStatement<'a>>,
    insert_id: Option<CachedStatement<'a>>,
}

impl<'a> SqliteTables<'a> {
    pub(super) fn new(db: &'a Connection) -> Self {
        Self { db, select_bucket: None, upsert_bucket: None, insert_id: None }
    }
}

impl ConsumeTables for SqliteTables<'_> {
    type Error = rusqlite::Error;

    fn get_bucket(&mut self, name: &str) -> Result<Option<BucketValue>> {
        let sql = "SELECT full_at, interval FROM buckets WHERE name = ?";
        let select = get_or_prepare(self.db, &mut self.select_bucket, sql)?;
        let row = select.query_row([name], |row| row.try_into()).optional()?;
        Ok(row.map(|(full_at, interval): (i64, Option<i64>)| BucketValue {
            full_at: Timestamp(full_at),
            interval: interval.map(|micros| Duration::from_micros(micros as u64)),
        }))
    }

    fn set_bucket(&mut self, name: &str, value: BucketValue) -> Result<()> {
        let interval = value.interval.map(to_microseconds);
        let sql = "INSERT INTO buckets VALUES (?1, ?2, ?3)
                   ON CONFLICT DO UPDATE SET full_at = ?2, interval = ?3";
        let upsert = get_or_prepare(self.db, &mut self.upsert_bucket, sql)?;
        upsert.execute(params![name, value.full_at.0, interval]).map(drop)
    }

    fn insert_id(&mut self, id: SingleUseId, idempotency_hash: &[u8]) -> Result<bool> {
        let sql = "INSERT OR IGNORE INTO marks VALUES (?, ?)";
        let insert = get_or_prepare(self.db, &mut self.insert_id, sql)?;
        Ok(insert.execute(params![id.to_key(), idempotency_hash])? == 1)
    }
}

pub(super) fn sweep_expired(db: &Connection, now: Timestamp) -> Result<()> {
    let cutoff = (now - CLOCK_SKEW).0.to_be_bytes();
    let latest_expiry: Option<[u8; 8]> =
        db.query_row("SELECT substr(max(key), 1, 8) FROM marks WHERE key < ?", [cutoff], |row| {
            row.get(0)
        })?;
    if let Some(expiry) = latest_expiry.map(i64::from_be_bytes) {
        db.execute("UPDATE head SET swept_until = max(swept_until, ?)", [expiry])?;
        db.execute("DELETE FROM marks WHERE key < ?", [cutoff])?;
    }
    db.execute("DELETE FROM buckets WHERE full_at < ?", [now.0])?;
    let first_hour = now.unix_hour().saturating_sub(COUNTER_RETENTION_HOURS);
    db.execute("DELETE FROM counts WHERE hour < ?", [first_hour]).map(drop)
}

fn get_or_prepare<'a, 'slot>(
    db: &'a Connection,
    slot: &'slot mut Option<CachedStatement<'a>>,
    sql: &str,
) -> Result<&'slot mut CachedStatement<'a>> {
    match slot {
        Some(statement) => Ok(statement),
        None => Ok(slot.insert(db.prepare_cached(sql)?)),
    }
}
