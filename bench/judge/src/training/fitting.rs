//! Fits a perceptron with logistic outputs.

use gaptcha_nn::train::{Layer, Network, Optimizer, TensorShape, Trainer};
use gaptcha_nn::{HiddenActivation, Perceptron, sigmoid};
use rand::RngExt;

use crate::random::{create_named_rng, sample_normal};

const BATCH_SIZE: usize = 132;
const NOISE_TABLE_LENGTH: usize = 1 << 16;

pub(super) struct TrainingExample<'a> {
    pub(super) input: &'a [f32],
    /// For each output, its label and its weight in the loss.
    pub(super) targets: Vec<(bool, f32)>,
}

pub(super) struct FitConfig {
    /// None for logistic regression.
    pub(super) hidden_width: Option<usize>,
    pub(super) step_count: usize,
    pub(super) learning_rate: f32,
    pub(super) weight_decay: f32,
    /// Noise that is added to the inputs, in standard deviations of each.
    pub(super) input_noise: f32,
}

/// Trains on standardized inputs, and folds the standardization into the first layer.
pub(super) fn fit_perceptron(examples: &[TrainingExample], config: &FitConfig) -> Perceptron {
    let (input_count, output_count) = (examples[0].input.len(), examples[0].targets.len());
    let average = |get_value: &dyn Fn(&[f32]) -> f32| {
        examples.iter().map(|example| get_value(example.input)).sum::<f32>() / examples.len() as f32
    };
    let means: Vec<_> = (0..input_count).map(|i| average(&|input| input[i])).collect();
    let scales: Vec<_> = (0..input_count)
        .map(|i| (average(&|input| (input[i] - means[i]).powi(2)).sqrt() + 1e-3).recip())
        .collect();

    let hidden_layers =
        config.hidden_width.into_iter().flat_map(|width| [Layer::Dense(width), Layer::Relu]);
    let layers: Vec<_> = hidden_layers.chain([Layer::Dense(output_count)]).collect();
    let network = Network::new(TensorShape::vector(input_count), &layers, 0);
    let mut trainer = Trainer::new(
        network,
        Optimizer::AdamW { weight_decay: config.weight_decay },
        BATCH_SIZE,
        0,
    );
    let rng = &mut create_named_rng("fit");
    let noise: Vec<_> = (0..NOISE_TABLE_LENGTH + input_count)
        .map(|_| config.input_noise * sample_normal(rng))
        .collect();
    for step in 0..config.step_count {
        let sample_example = |_| {
            (
                &examples[rng.random_range(0..examples.len())],
                rng.random_range(0..NOISE_TABLE_LENGTH),
            )
        };
        let batch: Vec<_> = (0..BATCH_SIZE).map(sample_example).collect();
        let decay =
            0.5 + 0.5 * (std::f32::consts::PI * step as f32 / config.step_count as f32).cos();
        trainer.step(
            &batch,
            config.learning_rate * decay,
            |&(example, offset), input| {
                (0..input_count).for_each(|i| {
                    input[i] = (example.input[i] - means[i]) * scales[i] + noise[offset + i]
                });
            },
            |(example, _), logits, gradients| {
                let terms = logits.iter().zip(gradients).zip(&example.targets).map(
                    |((&logit, gradient), &(label, weight))| {
                        *gradient = weight * (sigmoid(logit) - f32::from(label));
                        -weight * sigmoid(if label { logit } else { -logit }).ln()
                    },
                );
                terms.sum()
            },
        );
    }

    let widths: Vec<_> =
        [input_count].into_iter().chain(config.hidden_width).chain([output_count]).collect();
    let zeros = vec![0.0; Perceptron::parameter_count(&widths)];
    let mut model = Perceptron::new(&widths, HiddenActivation::Relu, zeros)
        .expect("the widths are within the limit");
    trainer.network().copy_weights_to(&mut model);
    let (weights, biases) = model.parameters_mut().split_at_mut(input_count * widths[1]);
    for (index, row) in weights.chunks_mut(widths[1]).enumerate() {
        for (weight, bias) in row.iter_mut().zip(&mut *biases) {
            *weight *= scales[index];
            *bias -= *weight * means[index];
        }
    }
    model
}
