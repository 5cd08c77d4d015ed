//! The GAPTCHA paper's experiments (sections 5.3 and 6).

mod page;
mod segment_features;
mod study;
mod task;

pub use self::study::{ExperimentResult, ExperimentScores, GaMlpStudy};
pub use self::task::ClassificationTask;
