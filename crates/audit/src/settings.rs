//! The settings of an audit.

use serde::Serialize;

use crate::segmented::PaperNet;
use crate::training::TrainingBudget;

/// The settings of an audit.
#[derive(Clone, Copy, Debug, Default)]
pub struct AuditSettings {
    /// The recognizer to train.
    pub reader: ReaderKind,
    /// The network of the segmented recognizer.
    pub paper_net: PaperNet,
    /// The limits of training.
    pub budget: TrainingBudget,
    /// Seeds the split, the initial weights, the batch order and the augmentation.
    pub seed: u64,
    /// Whether an answer in the wrong letter case counts as solved.
    pub ignore_case: bool,
    /// Whether to train on fewer labels too, each time with a quarter of the budget.
    pub learnability: bool,
}

/// The recognizers, as `--reader` names them.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Serialize,
    strum::Display,
    strum::EnumString,
    strum::VariantNames,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum ReaderKind {
    /// Recognizes the whole line at once, with CTC.
    #[default]
    Sequence,
    /// Segments the line into characters first, as the sparse CNN paper does.
    Segmented,
}
