//! A SQLite store keeps its epoch across a restart, and starts a new one when ids may have been lost.

use std::error::Error;
use std::fs;
use std::path::Path;

use gaptcha_store::{ConsumeResult, SingleUseId, Store, Timestamp};

use crate::conformance::redeem_now;

type TestResult<T = ()> = Result<T, Box<dyn Error>>;

async fn issue_id(directory: &Path) -> TestResult<SingleUseId> {
    let epoch = Store::open_sqlite(directory).await?.get_catalog().await?.epoch;
    Ok(SingleUseId { value: rand::random(), expires_at: Timestamp::now().plus_seconds(600), epoch })
}

async fn consume_id(directory: &Path, id: SingleUseId) -> TestResult<ConsumeResult> {
    Ok(Store::open_sqlite(directory).await?.try_consume(redeem_now(id)).await?)
}

#[tokio::test]
async fn a_restart_keeps_redeemed_ids_and_the_epoch() -> TestResult {
    let directory = tempfile::tempdir()?;
    let id = issue_id(directory.path()).await?;
    assert_eq!(consume_id(directory.path(), id).await?, ConsumeResult::Consumed);
    assert_eq!(consume_id(directory.path(), id).await?, ConsumeResult::AlreadyConsumed);
    Ok(())
}

#[tokio::test]
async fn a_restore_starts_a_new_epoch() -> TestResult {
    for files in [&["gaptcha.db"][..], &["gaptcha.db", "commits", "anchor"]] {
        let (directory, backup) = (tempfile::tempdir()?, tempfile::tempdir()?);
        let copy = |from: &Path, to: &Path| {
            files.iter().try_for_each(|file| fs::copy(from.join(file), to.join(file)).map(drop))
        };
        let id = issue_id(directory.path()).await?;
        copy(directory.path(), backup.path())?;
        assert_eq!(consume_id(directory.path(), id).await?, ConsumeResult::Consumed);
        // File timestamps have a coarse resolution.
        std::thread::sleep(std::time::Duration::from_millis(20));
        copy(backup.path(), directory.path())?;
        assert_eq!(consume_id(directory.path(), id).await?, ConsumeResult::Stale, "{files:?}");
        assert_eq!(
            consume_id(directory.path(), issue_id(directory.path()).await?).await?,
            ConsumeResult::Consumed
        );
    }
    Ok(())
}

#[tokio::test]
async fn a_rollback_under_an_open_store_starts_a_new_epoch() -> TestResult {
    let directory = tempfile::tempdir()?;
    let id = issue_id(directory.path()).await?;
    let store = Store::open_sqlite(directory.path()).await?;
    assert_eq!(store.try_consume(redeem_now(id)).await?, ConsumeResult::Consumed);
    rusqlite::Connection::open(directory.path().join("gaptcha.db"))?
        .execute_batch("DELETE FROM marks; UPDATE head SET commits = commits - 1")?;
    assert_eq!(store.try_consume(redeem_now(id)).await?, ConsumeResult::Stale);
    Ok(())
}

#[cfg(unix)]
#[tokio::test]
async fn only_the_owner_can_read_the_keys() -> TestResult {
    use std::os::unix::fs::PermissionsExt;
    let directory = tempfile::tempdir()?;
    let _open = Store::open_sqlite(directory.path()).await?;
    for file in fs::read_dir(directory.path())? {
        assert_eq!(file?.metadata()?.permissions().mode() & 0o077, 0);
    }
    Ok(())
}

#[cfg(unix)]
#[tokio::test]
async fn a_restored_database_is_restricted_to_its_owner() -> TestResult {
    use std::os::unix::fs::PermissionsExt;
    let (original, restored) = (tempfile::tempdir()?, tempfile::tempdir()?);
    issue_id(original.path()).await?;
    let path = restored.path().join("gaptcha.db");
    fs::copy(original.path().join("gaptcha.db"), &path)?;
    fs::set_permissions(&path, fs::Permissions::from_mode(0o644))?;
    let _open = Store::open_sqlite(restored.path()).await?;
    for file in fs::read_dir(restored.path())? {
        assert_eq!(file?.metadata()?.permissions().mode() & 0o077, 0);
    }
    Ok(())
}

#[tokio::test]
async fn a_deleted_or_truncated_database_is_refused_by_name() -> TestResult {
    for length in [None, Some(0), Some(1), Some(50), Some(1024), Some(5000)] {
        let directory = tempfile::tempdir()?;
        issue_id(directory.path()).await?;
        let path = directory.path().join("gaptcha.db");
        match length {
            Some(length) => fs::File::options().write(true).open(&path)?.set_len(length)?,
            None => fs::remove_file(&path)?,
        }
        for _attempt in 0..2 {
            let error = Store::open_sqlite(directory.path()).await.err().ok_or("it opened")?;
            assert!(error.to_string().contains(&path.display().to_string()), "{length:?}: {error}");
        }
    }
    Ok(())
}

#[tokio::test]
async fn a_database_that_is_deleted_while_open_is_not_ready() -> TestResult {
    let directory = tempfile::tempdir()?;
    let store = Store::open_sqlite(directory.path()).await?;
    store.check_readiness().await?;
    fs::remove_file(directory.path().join("gaptcha.db"))?;
    assert!(store.check_readiness().await.is_err());
    Ok(())
}

#[tokio::test]
async fn sites_and_online_restores_leave_the_wal_at_once() -> TestResult {
    let directory = tempfile::tempdir()?;
    let store = Store::open_sqlite(directory.path()).await?;
    let get_wal_length = || directory.path().join("gaptcha.db-wal").metadata().unwrap().len();
    store.add_site(&gaptcha_store::Site::new("shop", Vec::new())).await?;
    assert_eq!(get_wal_length(), 0);
    rusqlite::Connection::open(directory.path().join("gaptcha.db"))?
        .execute_batch("UPDATE head SET commits = commits - 1")?;
    assert_ne!(get_wal_length(), 0);
    store.sweep_expired().await?;
    assert_eq!(get_wal_length(), 0);
    Ok(())
}

#[tokio::test]
async fn a_request_that_times_out_behind_a_lock_consumes_nothing() -> TestResult {
    let directory = tempfile::tempdir()?;
    let id = issue_id(directory.path()).await?;
    let store = Store::open_sqlite(directory.path()).await?;
    let other_process = rusqlite::Connection::open(directory.path().join("gaptcha.db"))?;
    other_process.execute_batch("BEGIN IMMEDIATE")?;
    let timeout = std::time::Duration::from_millis(100);
    assert!(tokio::time::timeout(timeout, store.try_consume(redeem_now(id))).await.is_err());
    other_process.execute_batch("COMMIT")?;
    assert_eq!(store.try_consume(redeem_now(id)).await?, ConsumeResult::Consumed);
    Ok(())
}
