//! The study's configuration and the conditions that it compares.

use serde::Serialize;
use strum::VariantArray;

use crate::{Net, PaperNet};

/// The size and hyperparameters of the study.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct StudyConfig {
    /// The sparse networks' hyperparameters. `net` is the one on which beta is selected.
    pub network: PaperNet,
    /// The epoch count. An epoch has as many crops as there are training characters.
    pub epochs: usize,
    /// The number of runs of each condition.
    pub seeds: u64,
    /// The training recipe.
    pub optimizer: StudyOptimizer,
    /// Whether beta is selected on the validation split, instead of taken from `network`.
    pub selects_beta: bool,
    /// Whether this is a smoke test, whose output states that it is no comparison.
    pub quick: bool,
}

/// A training recipe.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Serialize,
    strum::Display,
    strum::EnumString,
    strum::VariantNames,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum StudyOptimizer {
    /// SGD with momentum and cosine decay, in batches of 30, on pixels from 0 to 1.
    Momentum,
    /// The paper's: SGD at a constant learning rate, in batches of 10, on pixels from 0 to 255.
    Paper,
}

/// How characters are divided between training and testing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display, strum::VariantArray)]
#[serde(rename_all = "snake_case")]
pub enum DataSplit {
    /// Before augmentation, so that no test character occurs in training.
    #[strum(to_string = "by image")]
    ByImage,
    /// After augmentation, so that variants of one character occur on both sides.
    #[strum(to_string = "as the paper")]
    AsPaper,
    /// By image, with a tenth of the training characters.
    #[strum(to_string = "small data")]
    SmallData,
}

/// One combination of the factors that the study varies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct RunCondition {
    /// The data split.
    pub split: DataSplit,
    /// The architecture.
    pub net: Net,
    /// Whether the loss is equation 5 or, for the baseline, equation 3.
    pub sparse: bool,
}

impl Default for StudyConfig {
    fn default() -> Self {
        Self {
            network: PaperNet::default(),
            epochs: 20,
            seeds: 2,
            optimizer: StudyOptimizer::Momentum,
            selects_beta: true,
            quick: false,
        }
    }
}

impl StudyConfig {
    /// A smoke test: few epochs, one seed and a fixed beta.
    pub fn quick() -> Self {
        Self { epochs: 3, seeds: 1, selects_beta: false, quick: true, ..Self::default() }
    }

    /// Lists the condition and seed of each baseline run, or of each sparse run.
    pub(super) fn list_runs(self, sparse: bool) -> Vec<(RunCondition, u64)> {
        let mut runs = Vec::new();
        for &split in DataSplit::VARIANTS {
            // The paper's split is for reference only, since it leaks test characters.
            let seed_count = if split == DataSplit::AsPaper { 1 } else { self.seeds };
            for &net in Net::VARIANTS {
                runs.extend(
                    (0..seed_count).map(|seed| (RunCondition { split, net, sparse }, seed)),
                );
            }
        }
        runs
    }
}

impl StudyOptimizer {
    /// The default of [`PaperNet::rate`] for this recipe.
    pub fn default_learning_rate(self) -> f32 {
        match self {
            Self::Momentum => PaperNet::default().rate,
            Self::Paper => 1e-4,
        }
    }
}

impl RunCondition {
    pub(super) fn loss_name(self) -> &'static str {
        if self.sparse { "sparse" } else { "baseline" }
    }
}
