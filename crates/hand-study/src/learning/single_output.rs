//! The GA-MLP as the paper's chromosome defines it: a sigmoid network with four hidden units and
//! one output. Each class or finger has its own, and they are joined into one perceptron.

use gaptcha_evaluation::create_seeded_rng;
use gaptcha_nn::{HiddenActivation, Perceptron};
use rand::{Rng, RngExt};
use rayon::prelude::*;

use super::genetic::{ELITE_COUNT, Evolution, EvolutionConfig, MutationScheme, SurvivorSelection};
use super::kernels::{BatchEvaluator, HIDDEN_WIDTH};
use super::{TrainingExample, TrainingResult};

/// Initial weights are uniform within this distance of zero.
const INITIAL_WEIGHT_BOUND: f32 = 1.0;
/// The largest change of a gene in the best variant.
const MAX_MUTATION: f32 = 1.0;
const ADAM_LEARNING_RATE: f32 = 0.3;
const ADAM_BETAS: [f32; 2] = [0.9, 0.99];

/// The shape of each network, and how it is trained.
#[derive(Clone, Copy, Debug)]
pub(crate) struct SingleOutputConfig {
    pub algorithm: SingleOutputAlgorithm,
    /// More than one only for [`SingleOutputAlgorithm::Literal`].
    pub hidden_layer_count: usize,
    pub population_size: usize,
    /// Generations, or gradient steps.
    pub iteration_count: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum SingleOutputAlgorithm {
    /// Section 4: the genes are all weights and one bias per layer, and mutation changes one gene.
    Literal,
    /// The genes are the hidden layer, with a bias per unit, and each can mutate. Parents compete
    /// with their children. The output unit is solved by least squares.
    LeastSquaresOutput,
    /// The baseline: full-batch Adam on one network.
    Backpropagation,
}

/// One network's parameters, in the order of [`BatchEvaluator`], and its loss after each iteration.
type TrainedNetwork = (Vec<f32>, Vec<f32>);

impl SingleOutputConfig {
    /// The settings of section 6.
    pub(crate) const LITERAL: Self = Self {
        algorithm: SingleOutputAlgorithm::Literal,
        hidden_layer_count: 1,
        population_size: 15,
        iteration_count: 30,
    };
    pub(crate) const BEST_VARIANT: Self =
        Self { algorithm: SingleOutputAlgorithm::LeastSquaresOutput, ..Self::LITERAL };

    /// How often each network is run on the training set during `iteration_count` iterations.
    pub(crate) const fn count_evaluations(&self, iteration_count: usize) -> usize {
        match self.algorithm {
            SingleOutputAlgorithm::Literal => {
                self.population_size + iteration_count * (self.population_size - ELITE_COUNT)
            }
            SingleOutputAlgorithm::LeastSquaresOutput => {
                self.population_size * (iteration_count + 1)
            }
            SingleOutputAlgorithm::Backpropagation => iteration_count,
        }
    }

    /// Trains a network for each target of `examples`. The curve is their mean squared error.
    pub(crate) fn train(&self, examples: &[TrainingExample], seed: u64) -> TrainingResult {
        let (input_count, output_count) = (examples[0].input.len(), examples[0].target.len());
        let train_network = |output_index: usize| {
            let evaluator = &mut BatchEvaluator::new(examples, output_index);
            let rng = &mut create_seeded_rng(seed.rotate_left(32) ^ output_index as u64);
            match self.algorithm {
                SingleOutputAlgorithm::Backpropagation => {
                    self.train_by_adam(evaluator, input_count, rng)
                }
                _ => self.train_by_evolution(evaluator, input_count, rng),
            }
        };
        let (networks, curves): (Vec<_>, Vec<_>) =
            (0..output_count).into_par_iter().map(train_network).unzip();
        let average_loss = |iteration: usize| {
            curves.iter().map(|curve| curve[iteration]).sum::<f32>() / output_count as f32
        };
        TrainingResult {
            net: join_networks(&networks, &self.list_widths(input_count)),
            curve: (0..self.iteration_count).map(average_loss).collect(),
        }
    }

    fn list_widths(&self, input_count: usize) -> Vec<usize> {
        [vec![input_count], vec![HIDDEN_WIDTH; self.hidden_layer_count], vec![1]].concat()
    }

    fn train_by_evolution(
        &self,
        evaluator: &mut BatchEvaluator,
        input_count: usize,
        rng: &mut impl Rng,
    ) -> TrainedNetwork {
        let widths = self.list_widths(input_count);
        let is_literal = self.algorithm == SingleOutputAlgorithm::Literal;
        let (gene_count, mutation, survivors) = if is_literal {
            let gene_count = widths.array_windows().map(|[inputs, units]| inputs * units + 1).sum();
            (gene_count, MutationScheme::OneGene, SurvivorSelection::Elitism)
        } else {
            (
                (input_count + 1) * HIDDEN_WIDTH,
                MutationScheme::EachGene(MAX_MUTATION),
                SurvivorSelection::ParentsAndChildren,
            )
        };
        let mut evaluate = |genes: &[f32]| {
            let mut parameters =
                if is_literal { decode_chromosome(genes, &widths) } else { genes.to_vec() };
            let hidden_count = parameters.len() - if is_literal { HIDDEN_WIDTH + 1 } else { 0 };
            evaluator.compute_hidden(&parameters[..hidden_count]);
            if !is_literal {
                parameters.extend(evaluator.solve_output_unit());
            }
            (evaluator.compute_loss(&parameters[hidden_count..]), parameters)
        };
        let founders = (0..self.population_size).map(|_| sample_weights(gene_count, rng)).collect();
        let mut evolution =
            Evolution::new(EvolutionConfig { mutation, survivors }, founders, |genes| {
                evaluate(genes).0
            });
        let run_generation = |_| {
            evolution.run_generation(|genes| evaluate(genes).0, rng);
            evolution.fittest().loss
        };
        let curve = (0..self.iteration_count).map(run_generation).collect();
        (evaluate(&evolution.fittest().genes).1, curve)
    }

    fn train_by_adam(
        &self,
        evaluator: &mut BatchEvaluator,
        input_count: usize,
        rng: &mut impl Rng,
    ) -> TrainedNetwork {
        let hidden_count = (input_count + 1) * HIDDEN_WIDTH;
        let mut parameters = sample_weights(hidden_count + HIDDEN_WIDTH + 1, rng);
        let mut moments = vec![[0.0f32; 2]; parameters.len()];
        evaluator.compute_hidden(&parameters[..hidden_count]);
        let take_step = |step: usize| {
            let gradients = evaluator.compute_gradient(&parameters[hidden_count..]);
            let corrections = ADAM_BETAS.map(|beta| 1.0 - beta.powi(step as i32));
            for ((parameter, [first, second]), gradient) in
                parameters.iter_mut().zip(&mut moments).zip(gradients)
            {
                *first += (1.0 - ADAM_BETAS[0]) * (gradient - *first);
                *second += (1.0 - ADAM_BETAS[1]) * (gradient * gradient - *second);
                *parameter -= ADAM_LEARNING_RATE * (*first / corrections[0])
                    / ((*second / corrections[1]).sqrt() + 1e-8);
            }
            evaluator.compute_hidden(&parameters[..hidden_count]);
            evaluator.compute_loss(&parameters[hidden_count..])
        };
        let curve = (1..=self.iteration_count).map(take_step).collect();
        (parameters, curve)
    }
}

fn sample_weights(count: usize, rng: &mut impl Rng) -> Vec<f32> {
    (0..count).map(|_| rng.random_range(-INITIAL_WEIGHT_BOUND..INITIAL_WEIGHT_BOUND)).collect()
}

/// Expands the paper's chromosome, all weights and then one bias per layer, to a bias per unit.
fn decode_chromosome(genes: &[f32], widths: &[usize]) -> Vec<f32> {
    let (mut weights, biases) = genes.split_at(genes.len() - (widths.len() - 1));
    let mut parameters = Vec::new();
    for (&[input_count, unit_count], &bias) in widths.array_windows().zip(biases) {
        for _ in 0..unit_count {
            parameters.extend(&weights[..input_count]);
            parameters.push(bias);
            weights = &weights[input_count..];
        }
    }
    parameters
}

/// Places `networks` side by side: they share the inputs, and all weights between them are zero.
fn join_networks(networks: &[Vec<f32>], widths: &[usize]) -> Perceptron {
    let joined_widths: Vec<_> = (0..widths.len())
        .map(|layer| widths[layer] * if layer == 0 { 1 } else { networks.len() })
        .collect();
    let (mut parameters, mut layer_offset) = (Vec::new(), 0);
    for (layer, &[input_count, unit_count]) in widths.array_windows().enumerate() {
        let mut rows = vec![vec![0.0; joined_widths[layer + 1]]; joined_widths[layer] + 1];
        for (network_index, network) in networks.iter().enumerate() {
            let first_row = if layer == 0 { 0 } else { network_index * input_count };
            for (unit, values) in
                network[layer_offset..].chunks(input_count + 1).take(unit_count).enumerate()
            {
                let row_indexes =
                    (first_row..first_row + input_count).chain([joined_widths[layer]]);
                row_indexes
                    .zip(values)
                    .for_each(|(row, &value)| rows[row][network_index * unit_count + unit] = value);
            }
        }
        parameters.extend(rows.concat());
        layer_offset += (input_count + 1) * unit_count;
    }
    Perceptron::new(&joined_widths, HiddenActivation::Sigmoid, parameters)
        .expect("the layers fit their widths")
}
