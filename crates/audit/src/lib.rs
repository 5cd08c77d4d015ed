//! Measures how often a machine solves a text CAPTCHA. The crate trains a recognizer on labelled
//! images in a local directory, scores it on held-out images, and gives a verdict and a report.
//!
//! ```
//! use gaptcha_audit::{AuditSettings, DatasetSource, RunMetadata, TrainingBudget, Verdict};
//!
//! let directory = tempfile::tempdir()?;
//! gaptcha_audit::write_demo_images(directory.path(), 300, 1)?;
//! let dataset = DatasetSource::new(directory.path()).read_labels()?;
//! let budget = TrainingBudget { steps: Some(80), time: None };
//! let settings = AuditSettings { budget, ..AuditSettings::default() };
//! let result = gaptcha_audit::run_audit(&dataset, &settings, &|_progress| {})?;
//! assert_eq!(result.verdict, Verdict::Broken);
//! assert!(result.render_report(&RunMetadata::default()).contains("Broken"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![forbid(unsafe_code)]

mod audit;
mod dataset;
mod demo;
mod duplicates;
mod error;
mod figure;
mod labels;
pub mod paper;
mod preprocess;
mod progress;
mod recognizer;
mod report;
mod result;
mod score;
mod segmented;
mod sequence;
mod settings;
mod training;
mod verdict;

pub use audit::run_audit;
pub use demo::write_demo_images;
pub use error::{AuditError, SkippedImages};
pub use labels::{
    AnswerLocation, DatasetSource, LabelExample, LabelSummary, LabelledDataset, LengthCount,
};
pub use preprocess::{FrameSequence, TextLayout};
pub use progress::ProgressUpdate;
pub use report::RunMetadata;
pub use result::{AuditComparison, AuditResult, ExamplePrediction, LearningPoint};
pub use score::CharacterConfusion;
pub use segmented::{Net, PaperNet};
pub use settings::{AuditSettings, ReaderKind};
pub use training::{StopReason, TrainingBudget, ValidationMetrics};
pub use verdict::{Verdict, VerdictCause};
