//! Training examples, hyperparameters and loss functions.

use gaptcha_nn::train::cross_entropy;
use gaptcha_nn::{HiddenActivation, Perceptron, argmax, sigmoid, softmax};
use rand::{Rng, RngExt};

use super::MutationScheme;

#[derive(Clone, Debug)]
pub(crate) struct TrainingExample {
    pub input: Vec<f32>,
    pub target: Vec<f32>,
}

/// A network's shape and training budget.
#[derive(Clone, Copy, Debug)]
pub(crate) struct TrainingConfig {
    pub hidden_widths: &'static [usize],
    pub activation: HiddenActivation,
    pub output: OutputActivation,
    pub population_size: usize,
    /// Generations, or rounds of gradient steps.
    pub iteration_count: usize,
    pub mutation: MutationScheme,
    pub steps_per_iteration: usize,
    /// The initial learning rate, which decays linearly to zero.
    pub learning_rate: f32,
}

/// The function applied to the logits, which determines the loss.
#[derive(Clone, Copy, Debug)]
pub(crate) enum OutputActivation {
    /// One class of several, with cross-entropy.
    Softmax,
    /// Independent values from 0 to 1, with their mean squared error (equation 8).
    Sigmoid,
}

pub(crate) struct TrainingResult {
    pub net: Perceptron,
    /// The best network's training loss after each iteration.
    pub curve: Vec<f32>,
}

impl TrainingConfig {
    pub(super) fn create_random_network(
        &self,
        example: &TrainingExample,
        rng: &mut impl Rng,
    ) -> Perceptron {
        let widths = [&[example.input.len()], self.hidden_widths, &[example.target.len()]].concat();
        let mut parameters = Vec::new();
        for &[input_count, output_count] in widths.array_windows() {
            // LeCun initialization, which preserves the variance of the inputs.
            let bound = (3.0 / input_count as f32).sqrt();
            parameters.extend(
                (0..(input_count + 1) * output_count).map(|_| rng.random_range(-bound..bound)),
            );
        }
        Perceptron::new(&widths, self.activation, parameters)
            .expect("every configuration has valid widths")
    }
}

impl OutputActivation {
    /// The outputs of `net` for `input`, each from 0 to 1.
    pub(crate) fn predict(self, net: &Perceptron, input: &[f32]) -> Vec<f32> {
        let mut outputs = vec![0.0; net.widths()[net.widths().len() - 1]];
        net.compute_logits(input, &mut outputs);
        match self {
            Self::Softmax => softmax(&mut outputs),
            Self::Sigmoid => outputs.iter_mut().for_each(|output| *output = sigmoid(*output)),
        }
        outputs
    }

    pub(crate) fn mean_loss(self, net: &Perceptron, examples: &[&TrainingExample]) -> f32 {
        let [mut logits, mut gradient] = [(); 2].map(|()| vec![0.0; examples[0].target.len()]);
        let compute_example_loss = |example: &&TrainingExample| {
            net.compute_logits(&example.input, &mut logits);
            self.compute_loss(&logits, &example.target, &mut gradient)
        };
        examples.iter().map(compute_example_loss).sum::<f32>() / examples.len() as f32
    }

    /// Returns one example's loss, and writes its gradient with respect to `logits`.
    pub(super) fn compute_loss(self, logits: &[f32], target: &[f32], gradient: &mut [f32]) -> f32 {
        if let Self::Softmax = self {
            return cross_entropy(logits, argmax(target), gradient);
        }
        let weight = 1.0 / target.len() as f32;
        let compute_term = |((&logit, target), gradient): ((&f32, &f32), &mut f32)| {
            let output = sigmoid(logit);
            *gradient = 2.0 * weight * (output - target) * output * (1.0 - output);
            weight * (output - target).powi(2)
        };
        logits.iter().zip(target).zip(gradient).map(compute_term).sum()
    }
}
