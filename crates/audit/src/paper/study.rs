//! The study's schedule: selecting beta, then training every condition in parallel.

use std::sync::atomic::{AtomicUsize, Ordering};

use rayon::prelude::*;
use serde::Serialize;
use strum::VariantArray;

use super::claims::{ClaimResult, evaluate_claims};
use super::config::{DataSplit, RunCondition, StudyConfig};
use super::crops::CropDataset;
use super::panels::{ImagePanel, draw_activity_panels, draw_preprocessing_panels};
use super::results::{ConditionSummary, SparsityEffect, compute_effect, summarise_conditions};
use super::training::{KEPT_FRACTIONS, RunResult, train_network};
use crate::dataset::DatasetSplits;
use crate::segmented::{Denoiser, SegmentedRecognizer};
use crate::{AuditError, DatasetSource, Net, PaperNet, ProgressUpdate, SkippedImages};

/// The values of beta that are tried on the validation split.
const BETA_CANDIDATES: [f32; 3] = [0.001, 0.003, 0.01];
/// The penalty binds if the fraction of active units is at most this multiple of rho.
const BINDING_FACTOR: f64 = 1.1;

/// The results of the study. Accuracies are per character, from 0 to 1.
#[derive(Debug, Serialize)]
pub struct SparseCnnStudy {
    /// The version of this JSON layout.
    pub version: u32,
    /// The configuration, with the selected beta.
    #[serde(rename = "plan")]
    pub config: StudyConfig,
    /// The number of usable images.
    pub images: usize,
    /// The files that were skipped.
    pub skipped: SkippedImages,
    /// Whether the paper's morphology was applied, or only its threshold.
    pub morphology: bool,
    /// The validation runs from which beta was selected; empty if it was given.
    pub beta_trials: Vec<BetaTrial>,
    /// The paper's claims, each with its verdict.
    pub claims: Vec<ClaimResult>,
    /// Each condition's statistics.
    pub rows: Vec<ConditionSummary>,
    /// The penalty's effect on accuracy for each split.
    pub effects: Vec<SparsityEffect>,
    /// The fractions of dense weights to which [`RunResult::pruned_accuracy`] refers.
    pub kept_fractions: Vec<f32>,
    /// Every run, ordered by split, network, loss and seed.
    pub runs: Vec<RunResult>,
    #[serde(skip)]
    pub(super) preprocessing_panels: Vec<ImagePanel>,
    /// The probe character, then a baseline and a sparse panel for each layer.
    #[serde(skip)]
    pub(super) activity_panels: Vec<ImagePanel>,
}

/// One candidate for beta, measured on the validation split.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct BetaTrial {
    /// The weight of the penalty.
    pub beta: f32,
    /// The validation accuracy.
    pub accuracy: f64,
    /// See [`RunResult::active_units`].
    pub active_units: f64,
}

/// Trains each network with and without the penalty, on each split and for each seed.
pub fn run_study(
    source: &DatasetSource,
    mut config: StudyConfig,
    on_progress: &(dyn Fn(ProgressUpdate) + Sync),
) -> Result<SparseCnnStudy, AuditError> {
    let (splits, denoiser) = DatasetSplits::load::<Denoiser>(source, 0, on_progress)?;
    let recognizer = SegmentedRecognizer::new(config.network, &splits.train);
    let dataset = CropDataset::new(&recognizer, &splits);
    let candidates: &[f32] = if config.selects_beta { &BETA_CANDIDATES } else { &[] };
    let validation_data = dataset.split_for_validation();

    let epoch_lengths: Vec<usize> = (DataSplit::VARIANTS.iter())
        .map(|&split| dataset.split_for_test(split, 0).epoch_length)
        .collect();
    let crops_per_loss: usize = config
        .list_runs(false)
        .iter()
        .map(|(condition, _)| epoch_lengths[condition.split as usize])
        .sum();
    let total_crop_count =
        config.epochs * (2 * crops_per_loss + candidates.len() * validation_data.epoch_length);
    let trained_crop_count = AtomicUsize::new(0);
    let on_epoch = |crop_count: usize| {
        let count = trained_crop_count.fetch_add(crop_count, Ordering::Relaxed) + crop_count;
        let fraction_done = count as f64 / total_crop_count as f64;
        on_progress(ProgressUpdate { task: "Training", fraction_done, solve_rate: None });
    };
    let train_all = |config: StudyConfig, sparse: bool| -> (Vec<_>, Vec<_>) {
        let train = |(condition, seed): (RunCondition, u64)| {
            let data = dataset.split_for_test(condition.split, seed);
            let (run, model) = train_network(config, (condition, seed), &data, &on_epoch);
            let is_drawn =
                (condition.split, condition.net, seed) == (DataSplit::ByImage, Net::Cnn2, 0);
            (run, is_drawn.then_some(model))
        };
        // A bridge hands out runs in order, so the short small-data runs fill the last gaps.
        config.list_runs(sparse).into_iter().par_bridge().map(train).unzip()
    };
    let try_beta = |&beta: &f32| {
        let condition =
            RunCondition { split: DataSplit::ByImage, net: config.network.net, sparse: true };
        let config = StudyConfig { network: PaperNet { beta, ..config.network }, ..config };
        let (run, _) = train_network(config, (condition, 0), &validation_data, &on_epoch);
        BetaTrial { beta, accuracy: run.final_accuracy(), active_units: run.active_units }
    };

    let (beta_trials, (mut runs, mut models)) = rayon::join(
        || candidates.par_iter().map(try_beta).collect::<Vec<_>>(),
        || train_all(config, false),
    );
    config.network.beta =
        select_beta(&beta_trials, config.network.rho).unwrap_or(config.network.beta);
    let (sparse_runs, sparse_models) = train_all(config, true);
    runs.extend(sparse_runs);
    models.extend(sparse_models);
    runs.sort_by_key(|run| {
        (run.condition.split as u8, run.condition.net as u8, run.condition.sparse, run.seed)
    });

    let rows = summarise_conditions(&runs);
    Ok(SparseCnnStudy {
        version: 1,
        config,
        images: splits.train.len() + splits.validation.len() + splits.test.len(),
        skipped: splits.skipped.clone(),
        morphology: denoiser.uses_morphology,
        beta_trials,
        claims: evaluate_claims(&runs, config.seeds as usize, config.quick),
        effects: DataSplit::VARIANTS
            .iter()
            .map(|&split| compute_effect(&runs, &rows, split))
            .collect(),
        rows,
        kept_fractions: KEPT_FRACTIONS.into(),
        runs,
        preprocessing_panels: draw_preprocessing_panels(&denoiser, &recognizer, &splits.test[0])?,
        activity_panels: draw_activity_panels(&recognizer, &dataset.test, models.iter().flatten()),
    })
}

/// Selects the most accurate beta among those that bind or, if none does, the sparsest.
fn select_beta(trials: &[BetaTrial], rho: f32) -> Option<f32> {
    let binding =
        trials.iter().filter(|trial| trial.active_units <= BINDING_FACTOR * f64::from(rho));
    let best = binding.max_by(|a, b| a.accuracy.total_cmp(&b.accuracy));
    let sparsest = trials.iter().min_by(|a, b| a.active_units.total_cmp(&b.active_units));
    best.or(sparsest).map(|trial| trial.beta)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn beta_is_the_most_accurate_candidate_that_binds() {
        let trials = [(0.1, 0.99, 0.3), (0.2, 0.97, 0.105), (0.3, 0.9, 0.08)]
            .map(|(beta, accuracy, active_units)| BetaTrial { beta, accuracy, active_units });
        assert_eq!([0.1, 0.01].map(|rho| select_beta(&trials, rho)), [Some(0.2), Some(0.3)]);
        assert_eq!(select_beta(&[], 0.1), None);
    }
}
