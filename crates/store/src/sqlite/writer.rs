//! The writer thread. It answers a caller only after the commit.

use std::io;
use std::sync::mpsc;
use std::thread::{self, JoinHandle};
use std::time::Instant;

use rusqlite::Connection;
use tokio::sync::oneshot;

use super::database::{Durability, HeadRow, WriterState};
use crate::error::StoreError;

pub(super) struct WriterThread {
    jobs: Option<mpsc::Sender<WriteJob>>,
    thread: Option<JoinHandle<()>>,
}

type WriteJob = Box<dyn FnOnce(&mut WriterState) + Send>;

impl WriterThread {
    pub(super) fn spawn(mut state: WriterState) -> io::Result<Self> {
        let (jobs, queue) = mpsc::channel::<WriteJob>();
        let thread = thread::Builder::new().name("store".into()).spawn(move || {
            for job in queue {
                job(&mut state);
                // A later job retries the checkpoint, and reports a persistent error.
                _ = state.checkpoint_if_due();
            }
            // After a failure the WAL remains, as after a crash.
            _ = state.close();
        })?;
        Ok(Self { jobs: Some(jobs), thread: Some(thread) })
    }

    /// Runs `operation` in a transaction, and returns once that is committed.
    pub(super) async fn run_transaction<T: Send + 'static>(
        &self,
        durability: Durability,
        operation: impl FnOnce(&Connection, HeadRow) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T, StoreError> {
        let (caller, result) = oneshot::channel();
        let queued_at = Instant::now();
        let job = Box::new(move |state: &mut WriterState| {
            _ = caller.send(state.run_transaction(queued_at, durability, operation));
        });
        self.jobs.as_ref().and_then(|jobs| jobs.send(job).ok()).ok_or(StoreError::Stopped)?;
        result.await.map_err(|_| StoreError::Stopped)?
    }
}

/// Waits for the connection to close.
impl Drop for WriterThread {
    fn drop(&mut self) {
        self.jobs = None;
        _ = self.thread.take().map(JoinHandle::join);
    }
}
