//! Statistics over the runs of each condition.

use gaptcha_evaluation::SummaryStatistics;
use serde::Serialize;

use super::config::{DataSplit, RunCondition};
use super::training::RunResult;
use crate::Net;

/// The paper's highest accuracies: the baseline CNN3's and the sparse CNN2's.
pub(super) const PAPER_BASELINE_ACCURACY: f64 = 0.902;
pub(super) const PAPER_SPARSE_ACCURACY: f64 = 0.957;

/// The statistics of one condition over its seeds.
#[derive(Clone, Debug, Serialize)]
pub struct ConditionSummary {
    /// The condition.
    #[serde(flatten)]
    pub condition: RunCondition,
    /// The test accuracy after the last epoch.
    pub accuracy: SummaryStatistics,
    /// The maximum test accuracy over all epochs. The paper reports this, which is biased upwards.
    pub best_accuracy: SummaryStatistics,
    /// The first epoch whose accuracy is within one point of the maximum.
    pub epochs_to_reach: SummaryStatistics,
    /// See [`RunResult::active_units`].
    pub active_units: SummaryStatistics,
    /// See [`RunResult::inactive_filters`].
    pub inactive_filters: SummaryStatistics,
    /// The mean of [`RunResult::pruned_accuracy`].
    pub pruned_accuracy: SummaryStatistics,
    /// The paper's figure, where its text gives one.
    pub paper_accuracy: Option<f64>,
}

/// The penalty's effect on accuracy for one split.
#[derive(Clone, Debug, Serialize)]
pub struct SparsityEffect {
    /// The data split.
    pub split: DataSplit,
    /// Sparse minus baseline accuracy, over pairs of runs with the same network and seed.
    pub gain: SummaryStatistics,
    /// The range of the three baseline networks' mean accuracies.
    pub baseline_spread: f64,
    /// The same for the sparse networks.
    pub sparse_spread: f64,
}

/// Summarises `runs`, in which each condition's runs are consecutive.
pub(super) fn summarise_conditions(runs: &[RunResult]) -> Vec<ConditionSummary> {
    let summarise_condition = |runs: &[RunResult]| {
        let summarise =
            |metric: fn(&RunResult) -> f64| SummaryStatistics::from_values(runs.iter().map(metric));
        let condition = runs[0].condition;
        ConditionSummary {
            condition,
            accuracy: summarise(RunResult::final_accuracy),
            best_accuracy: summarise(RunResult::max_accuracy),
            epochs_to_reach: summarise(RunResult::epochs_to_converge),
            active_units: summarise(|run| run.active_units),
            inactive_filters: summarise(|run| run.inactive_filters),
            pruned_accuracy: summarise(RunResult::mean_pruned_accuracy),
            paper_accuracy: match (condition.split, condition.net, condition.sparse) {
                (DataSplit::AsPaper, Net::Cnn3, false) => Some(PAPER_BASELINE_ACCURACY),
                (DataSplit::AsPaper, Net::Cnn2, true) => Some(PAPER_SPARSE_ACCURACY),
                _ => None,
            },
        }
    };
    runs.chunk_by(|a, b| a.condition == b.condition).map(summarise_condition).collect()
}

/// Returns `metric` of the baseline runs and of the sparse runs of `split`, paired by index.
pub(super) fn collect_pairs(
    runs: &[RunResult],
    split: DataSplit,
    metric: fn(&RunResult) -> f64,
) -> [Vec<f64>; 2] {
    [false, true].map(|sparse| {
        let is_included =
            |run: &&RunResult| (run.condition.split, run.condition.sparse) == (split, sparse);
        runs.iter().filter(is_included).map(metric).collect()
    })
}

/// The statistics of `sparse[i] - baseline[i]`.
pub(super) fn summarise_differences([baseline, sparse]: &[Vec<f64>; 2]) -> SummaryStatistics {
    SummaryStatistics::from_values(
        sparse.iter().zip(baseline).map(|(sparse, baseline)| sparse - baseline),
    )
}

pub(super) fn compute_spread(values: impl IntoIterator<Item = f64>) -> f64 {
    let statistics = SummaryStatistics::from_values(values);
    statistics.max - statistics.min
}

pub(super) fn compute_effect(
    runs: &[RunResult],
    rows: &[ConditionSummary],
    split: DataSplit,
) -> SparsityEffect {
    let [baseline_spread, sparse_spread] = [false, true].map(|sparse| {
        let is_included = |row: &&ConditionSummary| {
            (row.condition.split, row.condition.sparse) == (split, sparse)
        };
        compute_spread(rows.iter().filter(is_included).map(|row| row.accuracy.mean))
    });
    let gain = summarise_differences(&collect_pairs(runs, split, RunResult::final_accuracy));
    SparsityEffect { split, gain, baseline_spread, sparse_spread }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_accuracy_loss_is_reported_as_a_negative_gain() {
        let create_run = |(net, sparse, accuracy)| RunResult {
            condition: RunCondition { split: DataSplit::ByImage, net, sparse },
            seed: 0,
            train_accuracy: Vec::new(),
            test_accuracy: vec![0.125, accuracy - 0.005, accuracy],
            active_units: 0.5,
            inactive_filters: 0.0,
            pruned_accuracy: vec![0.5],
        };
        let runs = [
            (Net::Cnn1, false, 0.75),
            (Net::Cnn1, true, 0.5),
            (Net::Cnn2, false, 0.875),
            (Net::Cnn2, true, 0.875),
        ]
        .map(create_run);
        let rows = summarise_conditions(&runs);
        assert_eq!(rows[0].epochs_to_reach.mean, 2.0);
        let effect = compute_effect(&runs, &rows, DataSplit::ByImage);
        assert_eq!(
            (effect.gain.mean, effect.baseline_spread, effect.sparse_spread),
            (-0.125, 0.125, 0.375)
        );
    }
}
