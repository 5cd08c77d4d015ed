//! Faults of a SQLite store. A kill is simulated: the files are read while the nodes run, and
//! written back after they have closed. `e2e/service/test_crashes.py` kills real processes.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use gaptcha_store::{Store, StoreLocation};
use rand::RngExt;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rusqlite::Connection;
use tempfile::TempDir;

use super::{FaultyDeployment, SiteNames};

const DATABASE: &str = "gaptcha.db";
const WAL: &str = "gaptcha.db-wal";
const DIRECTORY_FILES: [&str; 4] = [DATABASE, WAL, "commits", "anchor"];

pub(super) struct SqliteDeployment {
    directory: TempDir,
    copies: Vec<SqliteCopy>,
    /// The index in `copies` that the last fault chose.
    chosen_copy: usize,
}

struct SqliteCopy {
    /// Every file of the running store, as `cp -a` or a snapshot copies them.
    files: Vec<FileImage>,
    /// The database in one file, as `.backup` or `VACUUM INTO` writes it.
    database: FileImage,
    sites: SiteNames,
}

struct FileImage {
    name: &'static str,
    bytes: Vec<u8>,
    mtime: SystemTime,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum SqliteFault {
    Restart(NodeState),
    /// `cp`, which keeps the inode.
    OverwriteDatabase(NodeState),
    /// `mv` or `rsync -a`, which keep the copy's mtime.
    ReplaceDatabase(NodeState),
    RestoreDirectory(NodeState),
    /// Through a SQLite connection, as `.restore` does.
    RestoreOnline,
    DeleteWal,
    TruncateDatabase(NodeState),
    /// Another process holds the write lock.
    Pause,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum NodeState {
    Running,
    Stopped,
    Killed,
}

use NodeState::{Killed, Running, Stopped};
use SqliteFault::*;

impl FaultyDeployment for SqliteDeployment {
    type Fault = SqliteFault;
    const FAULTS: &[SqliteFault] = &[
        Restart(Stopped),
        Restart(Killed),
        OverwriteDatabase(Running),
        OverwriteDatabase(Stopped),
        OverwriteDatabase(Killed),
        ReplaceDatabase(Running),
        ReplaceDatabase(Stopped),
        ReplaceDatabase(Killed),
        RestoreDirectory(Stopped),
        RestoreDirectory(Killed),
        RestoreOnline,
        DeleteWal,
        TruncateDatabase(Stopped),
        TruncateDatabase(Killed),
        Pause,
    ];

    async fn start() -> Self {
        Self { directory: tempfile::tempdir().unwrap(), copies: Vec::new(), chosen_copy: 0 }
    }

    fn location(&self) -> StoreLocation {
        StoreLocation { data_directory: self.directory.path().into(), redis_url: None }
    }

    fn take_copy(&mut self, rng: &mut StdRng, sites: &SiteNames) {
        let files = DIRECTORY_FILES.map(|name| FileImage::read(self.directory.path(), name));
        let scratch = tempfile::tempdir().unwrap();
        files.iter().for_each(|file| file.write(scratch.path(), false));
        // Closing merges the WAL and keeps the page layout; a vacuum changes the layout.
        let statement = ["SELECT * FROM head", "VACUUM"].choose(rng).unwrap();
        Connection::open(scratch.path().join(DATABASE)).unwrap().execute_batch(statement).unwrap();
        let database = FileImage::read(scratch.path(), DATABASE);
        self.copies.push(SqliteCopy { files: files.into(), database, sites: sites.clone() });
    }

    fn stop_nodes(&mut self, fault: SqliteFault, nodes: &mut Vec<Store>) {
        let state = match fault {
            Restart(state)
            | OverwriteDatabase(state)
            | ReplaceDatabase(state)
            | RestoreDirectory(state)
            | TruncateDatabase(state) => state,
            DeleteWal => Killed,
            RestoreOnline | Pause => Running,
        };
        let directory = self.directory.path();
        match state {
            Running => {}
            Stopped => nodes.clear(),
            Killed => {
                let images =
                    [DATABASE, WAL, "commits"].map(|name| FileImage::read(directory, name));
                nodes.clear();
                images.iter().for_each(|image| image.write(directory, true));
            }
        }
    }

    async fn inject_fault(&mut self, fault: SqliteFault, rng: &mut StdRng) -> Option<SiteNames> {
        // File timestamps have a coarse resolution.
        tokio::time::sleep(Duration::from_millis(12)).await;
        self.chosen_copy = rng.random_range(0..self.copies.len());
        let (directory, copy) = (self.directory.path(), &self.copies[self.chosen_copy]);
        let scratch = tempfile::tempdir_in(directory).unwrap();
        copy.database.write(scratch.path(), true);
        let (path, copy_path) = (self.get_path(DATABASE), scratch.path().join(DATABASE));
        match fault {
            Restart(_) => return None,
            DeleteWal => {
                fs::remove_file(self.get_path(WAL)).unwrap();
                return None;
            }
            Pause => {
                let db = Connection::open(path).unwrap();
                db.execute_batch("BEGIN IMMEDIATE").unwrap();
                tokio::time::sleep(Duration::from_millis(50)).await;
                return None;
            }
            OverwriteDatabase(_) => copy.database.write(directory, false),
            ReplaceDatabase(_) => fs::rename(copy_path, path).unwrap(),
            RestoreDirectory(_) => copy.files.iter().for_each(|file| file.write(directory, true)),
            RestoreOnline => {
                let db = Connection::open(path).unwrap();
                db.execute("ATTACH ? AS copy", [copy_path.to_str()]).unwrap();
                let statements = ["head", "records", "marks", "buckets", "counts"].map(|table| {
                    format!("DELETE FROM {table}; INSERT INTO {table} SELECT * FROM copy.{table};")
                });
                db.execute_batch(&format!("BEGIN IMMEDIATE; {} COMMIT", statements.concat()))
                    .unwrap();
            }
            TruncateDatabase(_) => {
                let file = File::options().write(true).open(path).unwrap();
                file.set_len(rng.random_range(0..3) * 1024).unwrap();
            }
        }
        Some(copy.sites.clone())
    }

    /// Follows the advice of the error messages.
    fn repair_fault(&mut self, fault: SqliteFault, nodes: &mut Vec<Store>) {
        if let OverwriteDatabase(Running | Killed)
        | ReplaceDatabase(Running | Killed)
        | TruncateDatabase(_) = fault
        {
            nodes.clear();
            [WAL, "gaptcha.db-shm"]
                .into_iter()
                .for_each(|name| _ = fs::remove_file(self.get_path(name)));
            self.copies[self.chosen_copy].database.write(self.directory.path(), false);
        }
    }
}

impl SqliteDeployment {
    fn get_path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }
}

impl FileImage {
    fn read(directory: &Path, name: &'static str) -> Self {
        let path = directory.join(name);
        let mtime = path.metadata().unwrap().modified().unwrap();
        Self { name, bytes: fs::read(path).unwrap(), mtime }
    }

    fn write(&self, directory: &Path, preserves_mtime: bool) {
        let path = directory.join(self.name);
        fs::write(&path, &self.bytes).unwrap();
        if preserves_mtime {
            File::options().write(true).open(path).unwrap().set_modified(self.mtime).unwrap();
        }
    }
}
