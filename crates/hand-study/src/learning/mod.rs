//! Trains perceptrons by gradient descent, by the GAPTCHA paper's genetic algorithm, or by both.

mod config;
mod genetic;
mod gradient;
mod kernels;
mod projection;
mod single_output;
#[cfg(test)]
mod tests;

use gaptcha_evaluation::create_seeded_rng;
use gaptcha_nn::Perceptron;
use rand::seq::IndexedRandom;
use rand::{Rng, RngExt};
use rayon::prelude::*;
use serde::Serialize;
use strum::{Display, EnumString, VariantNames};

pub(crate) use self::config::{OutputActivation, TrainingConfig, TrainingExample, TrainingResult};
pub(crate) use self::genetic::MutationScheme;
use self::genetic::{Evolution, EvolutionConfig, SurvivorSelection};
use self::gradient::GradientDescent;
pub(crate) use self::projection::InputProjection;
pub(crate) use self::single_output::{SingleOutputAlgorithm, SingleOutputConfig};

/// The most examples that the genetic algorithm is trained on. Its networks are too small to gain from more.
const MAX_GENETIC_EXAMPLES: usize = 20_000;
/// The examples on which a large network's loss is estimated. More are slower and less noisy.
const LOSS_SAMPLE_SIZE: usize = 512;

/// How a perceptron's weights are found.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Display, EnumString, VariantNames)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum TrainingMethod {
    /// The genetic algorithm, with one network of four hidden units per output. No gradient steps.
    Ga,
    /// Backpropagation.
    Gradient,
    /// The genetic algorithm on one large network, with gradient steps on each generation's elites.
    Hybrid,
}

impl TrainingConfig {
    /// Trains on one or more `examples`. The same `seed` gives the same network.
    ///
    /// [`TrainingMethod::Ga`] has the paper's shape and budget, and uses none of this configuration.
    pub(crate) fn train(
        &self,
        method: TrainingMethod,
        examples: &[TrainingExample],
        seed: u64,
    ) -> TrainingResult {
        let rng = &mut create_seeded_rng(seed);
        match method {
            TrainingMethod::Ga => {
                let examples: Vec<_> =
                    examples.sample(rng, MAX_GENETIC_EXAMPLES).cloned().collect();
                let projection = InputProjection::fit(&examples);
                let result = SingleOutputConfig::BEST_VARIANT
                    .train(&projection.project_examples(&examples), seed);
                TrainingResult { net: projection.fold_into(&result.net), ..result }
            }
            TrainingMethod::Gradient => self.train_by_gradient(examples, rng),
            TrainingMethod::Hybrid => self.train_hybrid(examples, rng),
        }
    }

    fn train_by_gradient(
        &self,
        examples: &[TrainingExample],
        rng: &mut impl Rng,
    ) -> TrainingResult {
        let mut net = self.create_random_network(&examples[0], rng);
        let mut descent = GradientDescent::new(&net);
        let run_iteration = |iteration| {
            descent.run_iteration(&mut net, self, iteration, examples, rng);
            self.output.mean_loss(&net, &examples.sample(rng, LOSS_SAMPLE_SIZE).collect::<Vec<_>>())
        };
        TrainingResult { curve: (0..self.iteration_count).map(run_iteration).collect(), net }
    }

    fn train_hybrid(&self, examples: &[TrainingExample], rng: &mut impl Rng) -> TrainingResult {
        let mut create_network = || self.create_random_network(&examples[0], rng);
        let template = create_network();
        let founders =
            (0..self.population_size).map(|_| create_network().parameters().to_vec()).collect();
        let decode = |genes: &[f32]| {
            let mut net = template.clone();
            net.parameters_mut().copy_from_slice(genes);
            net
        };
        let config =
            EvolutionConfig { mutation: self.mutation, survivors: SurvivorSelection::Elitism };
        let mut evolution = Evolution::new(config, founders, |_| 1.0);
        let mut curve = Vec::new();
        for generation in 0..self.iteration_count {
            let sample: Vec<_> = examples.sample(rng, LOSS_SAMPLE_SIZE).collect();
            let compute_loss = |genes: &[f32]| self.output.mean_loss(&decode(genes), &sample);
            let seed: u64 = rng.random();
            evolution.elites_mut().par_iter_mut().enumerate().for_each(|(index, elite)| {
                let (mut net, rng) =
                    (decode(&elite.genes), &mut create_seeded_rng(seed ^ index as u64));
                GradientDescent::new(&net).run_iteration(&mut net, self, generation, examples, rng);
                elite.genes.copy_from_slice(net.parameters());
                elite.loss = compute_loss(&elite.genes);
            });
            evolution.run_generation(compute_loss, rng);
            curve.push(evolution.fittest().loss);
        }
        let net: Perceptron = decode(&evolution.fittest().genes);
        TrainingResult { net, curve }
    }
}
