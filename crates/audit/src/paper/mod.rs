//! The experiments of "Breaking Text-Based CAPTCHA with Sparse Convolutional Neural Networks"
//! (Ferreira, Leira, Mihaylova and Georgieva, 2019): three networks, with and without sparsity.

mod claims;
mod config;
mod crops;
mod model;
mod page;
mod panels;
mod results;
mod study;
mod training;

pub use self::claims::{ClaimResult, ClaimVerdict};
pub use self::config::{DataSplit, RunCondition, StudyConfig, StudyOptimizer};
pub use self::results::{ConditionSummary, SparsityEffect};
pub use self::study::{BetaTrial, SparseCnnStudy, run_study};
pub use self::training::RunResult;
