//! Mini-batch gradient descent on a perceptron.

use gaptcha_nn::Perceptron;
use gaptcha_nn::train::{Optimizer, Trainer};
use rand::Rng;
use rand::seq::IndexedRandom;

use super::config::{TrainingConfig, TrainingExample};

const BATCH_SIZE: usize = 96;
const WEIGHT_DECAY: f32 = 0.05;

/// A network in training, with its optimizer's state.
pub(super) struct GradientDescent(Trainer);

impl GradientDescent {
    pub(super) fn new(net: &Perceptron) -> Self {
        // The seed is for dropout, which a perceptron lacks.
        Self(Trainer::new(
            net.into(),
            Optimizer::AdamW { weight_decay: WEIGHT_DECAY },
            BATCH_SIZE,
            0,
        ))
    }

    /// Takes the steps of `iteration`, and writes the resulting weights to `net`.
    pub(super) fn run_iteration(
        &mut self,
        net: &mut Perceptron,
        config: &TrainingConfig,
        iteration: usize,
        examples: &[TrainingExample],
        rng: &mut impl Rng,
    ) {
        let total_step_count = (config.iteration_count * config.steps_per_iteration) as f32;
        for step in (iteration * config.steps_per_iteration..).take(config.steps_per_iteration) {
            let batch: Vec<_> = (0..BATCH_SIZE).filter_map(|_| examples.choose(rng)).collect();
            self.0.step(
                &batch,
                config.learning_rate * (1.0 - step as f32 / total_step_count),
                |example, input| input.copy_from_slice(&example.input),
                |example, logits, gradient| {
                    config.output.compute_loss(logits, &example.target, gradient)
                },
            );
        }
        self.0.network().copy_weights_to(net);
    }
}
