//! Progress reporting for long jobs.

/// The state of a running job.
#[derive(Clone, Copy, Debug)]
pub struct ProgressUpdate {
    /// The current task, in one or two words.
    pub task: &'static str,
    /// The fraction of that task that is complete, from 0 to 1.
    pub fraction_done: f64,
    /// The solve rate at the last validation.
    pub solve_rate: Option<f64>,
}

pub(crate) type ProgressCallback<'a> = &'a (dyn Fn(ProgressUpdate) + Sync);
