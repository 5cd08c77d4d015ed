//! Optimizers: SGD, AdamW and Muon.

use super::orthogonal::NewtonSchulz;
use crate::InstructionSet;
use crate::buffer::{AlignedBuffer, add_assign, flush_subnormal};
use crate::isa::run_vectorized;

/// Adam's decay rates for the first and second moments, suited to runs of a few thousand steps.
const ADAM_BETAS: [f32; 2] = [0.9, 0.99];
const EPSILON: f32 = 1e-7;
/// The RMS of Muon's update per unit of learning rate, slightly above Adam's typical value.
const MUON_UPDATE_RMS: f32 = 0.4;

/// An update rule. Weight decay does not apply to biases or batch-norm parameters.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Optimizer {
    /// Stochastic gradient descent.
    Sgd {
        /// The momentum coefficient; zero disables momentum.
        momentum: f32,
    },
    /// Adam with decoupled weight decay (Loshchilov and Hutter, 2019).
    AdamW {
        /// The fraction of each weight removed per step and unit of learning rate.
        weight_decay: f32,
    },
    /// Muon (Jordan and others, 2024) for hidden weight matrices, and AdamW for other parameters.
    /// Each update is orthogonalised, which equalises progress along its singular directions.
    Muon {
        /// As for AdamW.
        weight_decay: f32,
    },
}

/// The parameters of one optimizer step.
#[derive(Clone, Copy)]
pub(super) struct StepParameters {
    pub isa: InstructionSet,
    pub optimizer: Optimizer,
    pub learning_rate: f32,
    /// The one-based step number, for Adam's bias correction.
    pub number: usize,
    pub sample_count: usize,
}

/// The optimizer's state for one stage's parameters.
#[derive(Debug)]
pub(super) struct OptimizerState {
    gradient: AlignedBuffer,
    first: AlignedBuffer,
    second: AlignedBuffer,
    matrix_shape: [usize; 2],
    is_hidden: bool,
    newton_schulz: Option<NewtonSchulz>,
}

impl OptimizerState {
    pub(super) fn new(length: usize, matrix_shape: [usize; 2], is_hidden: bool) -> Self {
        let [gradient, first, second] = [length; 3].map(AlignedBuffer::zeros);
        Self { gradient, first, second, matrix_shape, is_hidden, newton_schulz: None }
    }

    /// Updates `parameters` from the batch mean of the per-shard `gradients`.
    pub(super) fn apply(
        &mut self,
        step: StepParameters,
        gradients: &[&[f32]],
        parameters: &mut [f32],
    ) {
        let weights = self.matrix_shape[0] * self.matrix_shape[1];
        run_vectorized(
            step.isa,
            #[inline(always)]
            || {
                self.average_gradients(gradients, step.sample_count);
                match step.optimizer {
                    Optimizer::Sgd { momentum } => {
                        self.apply_sgd(step.learning_rate, momentum, parameters)
                    }
                    Optimizer::AdamW { weight_decay } | Optimizer::Muon { weight_decay } => {
                        let retention = 1.0 - step.learning_rate * weight_decay;
                        parameters[..weights]
                            .iter_mut()
                            .for_each(|w| *w = flush_subnormal(*w * retention));
                        let is_muon = matches!(step.optimizer, Optimizer::Muon { .. });
                        if is_muon && self.is_hidden && weights > 0 {
                            self.apply_muon(step, &mut parameters[..weights]);
                            self.apply_adam(step, weights, parameters);
                        } else {
                            self.apply_adam(step, 0, parameters);
                        }
                    }
                }
            },
        );
    }

    /// Averages in blocks, so that a large layer's partial sums stay in cache.
    #[inline(always)]
    fn average_gradients(&mut self, gradients: &[&[f32]], sample_count: usize) {
        const BLOCK_LENGTH: usize = 2048;
        let scale = 1.0 / sample_count as f32;
        for (index, mean) in self.gradient.chunks_mut(BLOCK_LENGTH).enumerate() {
            mean.fill(0.0);
            for gradient in gradients {
                add_assign(mean, &gradient[index * BLOCK_LENGTH..]);
            }
            mean.iter_mut().for_each(|sum| *sum = flush_subnormal(*sum * scale));
        }
    }

    #[inline(always)]
    fn apply_sgd(&mut self, learning_rate: f32, momentum: f32, parameters: &mut [f32]) {
        for ((value, velocity), gradient) in
            parameters.iter_mut().zip(&mut *self.first).zip(&*self.gradient)
        {
            *velocity = flush_subnormal(momentum * *velocity + gradient);
            *value -= learning_rate * *velocity;
        }
    }

    /// Applies Adam to `parameters[start..]`.
    #[inline(always)]
    fn apply_adam(&mut self, step: StepParameters, start: usize, parameters: &mut [f32]) {
        let [first_bias, second_bias] = ADAM_BETAS.map(|beta| 1.0 - beta.powf(step.number as f32));
        let learning_rate = step.learning_rate * second_bias.sqrt() / first_bias;
        let states = self.first[start..].iter_mut().zip(&mut self.second[start..]);
        let values = parameters[start..].iter_mut().zip(&self.gradient[start..]);
        for ((value, gradient), (first, second)) in values.zip(states) {
            *first = flush_subnormal(ADAM_BETAS[0] * *first + (1.0 - ADAM_BETAS[0]) * gradient);
            *second = flush_subnormal(
                ADAM_BETAS[1] * *second + (1.0 - ADAM_BETAS[1]) * gradient * gradient,
            );
            *value -= learning_rate * *first / (second.sqrt() + EPSILON);
        }
    }

    #[inline(always)]
    fn apply_muon(&mut self, step: StepParameters, weights: &mut [f32]) {
        let [rows, columns] = self.matrix_shape;
        let lookahead_gradient = &mut self.gradient[..weights.len()];
        for (gradient, velocity) in lookahead_gradient.iter_mut().zip(&mut *self.first) {
            *velocity = flush_subnormal(ADAM_BETAS[0] * *velocity + *gradient);
            *gradient += ADAM_BETAS[0] * *velocity;
        }
        let direction = &mut self.second[..weights.len()];
        let newton_schulz = self.newton_schulz.get_or_insert_with(|| NewtonSchulz::new(columns));
        newton_schulz.apply(step.isa, lookahead_gradient, direction);
        let learning_rate =
            step.learning_rate * MUON_UPDATE_RMS * (rows.max(columns) as f32).sqrt();
        weights
            .iter_mut()
            .zip(direction)
            .for_each(|(weight, direction)| *weight -= learning_rate * *direction);
    }
}
