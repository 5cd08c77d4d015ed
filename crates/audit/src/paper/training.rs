//! Training one network, with a test after each epoch (section 4.2).

use std::f32::consts::PI;

use gaptcha_nn::train::{Network, Optimizer, Trainer};
use serde::Serialize;

use super::config::{RunCondition, StudyConfig, StudyOptimizer};
use super::crops::RunData;
use super::model::CropClassifier;
use crate::PaperNet;
use crate::segmented::{CharacterCrop, MOMENTUM_SGD, PAPER_BATCH_SIZE, SHARD_SIZE};

/// The fractions of dense weights at which a pruned network is tested.
pub(super) const KEPT_FRACTIONS: [f32; 6] = [0.5, 0.3, 0.2, 0.1, 0.05, 0.03];
/// A run has converged when its test accuracy is first within this margin of its maximum.
const CONVERGENCE_MARGIN: f64 = 0.01;
/// The fraction of training over which the learning rate rises to its peak.
const LEARNING_RATE_WARM_UP: f32 = 0.05;
/// The training crops on which the training accuracy is estimated.
const TRAIN_SAMPLE_SIZE: usize = 400;

/// The measurements of one trained network. Accuracies are per character, from 0 to 1.
#[derive(Clone, Debug, Serialize)]
pub struct RunResult {
    /// The run's condition.
    #[serde(flatten)]
    pub condition: RunCondition,
    /// The seed of its initial weights and sample order.
    pub seed: u64,
    /// The accuracy on a sample of the augmented training crops after each epoch.
    pub train_accuracy: Vec<f64>,
    /// The accuracy on the held-out crops after each epoch.
    pub test_accuracy: Vec<f64>,
    /// The mean fraction of the first dense layer's units that a held-out crop activates.
    pub active_units: f64,
    /// The mean fraction of the last two convolutions' filters that give a crop no response.
    pub inactive_filters: f64,
    /// The accuracy after pruning, for each of the study's `kept_fractions`.
    pub pruned_accuracy: Vec<f64>,
}

impl RunResult {
    pub(super) fn final_accuracy(&self) -> f64 {
        self.test_accuracy.last().copied().unwrap_or(0.0)
    }

    pub(super) fn max_accuracy(&self) -> f64 {
        self.test_accuracy.iter().copied().fold(0.0, f64::max)
    }

    pub(super) fn epochs_to_converge(&self) -> f64 {
        let target = self.max_accuracy() - CONVERGENCE_MARGIN;
        1.0 + self.test_accuracy.iter().take_while(|&&accuracy| accuracy < target).count() as f64
    }

    pub(super) fn mean_pruned_accuracy(&self) -> f64 {
        self.pruned_accuracy.iter().sum::<f64>() / self.pruned_accuracy.len() as f64
    }
}

/// Trains and measures one network. `on_epoch` receives the number of crops in each finished epoch.
pub(super) fn train_network(
    study: StudyConfig,
    (condition, seed): (RunCondition, u64),
    data: &RunData,
    on_epoch: &dyn Fn(usize),
) -> (RunResult, CropClassifier) {
    let beta = if condition.sparse { study.network.beta } else { 0.0 };
    let config = PaperNet { net: condition.net, beta, ..study.network };
    let mut network = config.create_network(data.class_count, seed);
    let (optimizer, batch_size, pixel_scale) = match study.optimizer {
        StudyOptimizer::Momentum => (MOMENTUM_SGD, SHARD_SIZE, 1.0),
        StudyOptimizer::Paper => {
            scale_first_layer(&mut network, 1.0 / 16.0);
            (Optimizer::Sgd { momentum: 0.0 }, PAPER_BATCH_SIZE, 255.0)
        }
    };
    let mut model = CropClassifier { network: network.clone(), config, pixel_scale };
    // One shard per batch: the study runs networks in parallel, and the penalty needs whole batches.
    let mut trainer = Trainer::new(network, optimizer, batch_size, seed);
    let steps_per_epoch = data.epoch_length.div_ceil(batch_size);
    let mut batches = data.train.chunks(batch_size).cycle();
    let (mut train_accuracy, mut test_accuracy) = (Vec::new(), Vec::new());
    for epoch in 0..study.epochs {
        for (step, batch) in (epoch * steps_per_epoch..).zip(batches.by_ref().take(steps_per_epoch))
        {
            let progress = (step as f32 + 0.5) / (study.epochs * steps_per_epoch) as f32;
            let learning_rate = config.rate
                * (batch.len() as f32 / PAPER_BATCH_SIZE as f32)
                * compute_rate_factor(study.optimizer, progress);
            trainer.set_sparsity_beta(config.ramp_beta(progress));
            trainer.step(
                batch,
                learning_rate,
                |crop, input| model.write_input(crop, input),
                CharacterCrop::compute_loss,
            );
        }
        model.network.clone_from(trainer.network());
        train_accuracy
            .push(model.measure_accuracy(&data.train[..data.train.len().min(TRAIN_SAMPLE_SIZE)]));
        test_accuracy.push(model.measure_accuracy(&data.held_out));
        on_epoch(data.epoch_length);
    }
    let activity = model.measure_activity(&data.held_out);
    let measure_pruned =
        |fraction| model.prune_dense_layers(fraction).measure_accuracy(&data.held_out);
    let result = RunResult {
        condition,
        seed,
        train_accuracy,
        test_accuracy,
        active_units: activity.active_units,
        inactive_filters: activity.inactive_filters,
        pruned_accuracy: KEPT_FRACTIONS.map(measure_pruned).into(),
    };
    (result, model)
}

/// The learning rate as a fraction of its peak, at `progress` from 0 to 1.
fn compute_rate_factor(optimizer: StudyOptimizer, progress: f32) -> f32 {
    match optimizer {
        StudyOptimizer::Momentum => {
            (progress / LEARNING_RATE_WARM_UP).min(1.0) * f32::midpoint(1.0, (PI * progress).cos())
        }
        StudyOptimizer::Paper => 1.0,
    }
}

/// He initialisation assumes inputs of unit scale, and diverges on pixels up to 255 without this.
fn scale_first_layer(network: &mut Network, factor: f32) {
    let mut weights = network.layer_weights(0).expect("layer 0 is a convolution");
    weights.matrix.iter_mut().for_each(|weight| *weight *= factor);
    network.set_layer_weights(0, &weights);
}
