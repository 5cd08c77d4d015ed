//! Progress bars on standard error. They render only on a terminal, and are cleared when dropped.

use gaptcha_audit::ProgressUpdate;
use indicatif::{ProgressBar, ProgressStyle};

/// Creates a bar of `length` units, prefixed with `task` and followed by an optional message.
pub(crate) fn create_bar(task: &str, length: u64) -> ProgressBar {
    let style = ProgressStyle::with_template("{prefix} [{bar:24}] {percent:>3}% {wide_msg}")
        .unwrap_or_else(|_| ProgressStyle::default_bar())
        .progress_chars("=> ");
    ProgressBar::new(length).with_style(style).with_prefix(task.to_owned())
}

/// Runs an audit's `job` under a progress bar.
pub(crate) fn run_with_progress<T>(job: impl FnOnce(&(dyn Fn(ProgressUpdate) + Sync)) -> T) -> T {
    const LENGTH: u64 = 1000;
    let bar = create_bar("Listing", LENGTH);
    job(&|ProgressUpdate { task, fraction_done, solve_rate }| {
        bar.set_prefix(task);
        bar.set_message(
            solve_rate.map(|rate| format!("solves {:.0}%", 100.0 * rate)).unwrap_or_default(),
        );
        bar.set_position((fraction_done * LENGTH as f64) as u64);
    })
}
