//! A sequential network and its parameters.

use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;

use super::stage::{BatchNorm, Convolution, MaxPool, SparsityPenalty, Stage};
use super::{ConvWindow, Layer, LayerWeights, TensorShape};
use crate::InstructionSet;

/// Scales the output layer's initial weights, so that initial predictions are near uniform.
const OUTPUT_LAYER_GAIN: f32 = 0.2;

/// A feed-forward network.
#[derive(Clone, Debug)]
pub struct Network {
    pub(super) isa: InstructionSet,
    pub(super) input: TensorShape,
    /// The first layer's window. It uses im2col, because a few input channels do not fill a tile.
    pub(super) patch_window: ConvWindow,
    pub(super) stages: Vec<Stage>,
    /// The shape of the patches, then of each stage's output.
    pub(super) shapes: Vec<TensorShape>,
}

impl Network {
    /// Creates a network with He-initialised weights.
    ///
    /// # Panics
    /// If the shapes of `input` and `layers` are incompatible.
    pub fn new(input: TensorShape, layers: &[Layer], seed: u64) -> Self {
        Self::with_isa(InstructionSet::detect_best(), input, layers, seed)
    }

    pub(super) fn with_isa(
        isa: InstructionSet,
        input: TensorShape,
        layers: &[Layer],
        seed: u64,
    ) -> Self {
        let (_, patch_window) = get_filter_geometry(layers[0], input)
            .expect("layers[0] must be dense or convolutional");
        let mut shapes = vec![patch_window.compute_output_shape(
            input,
            patch_window.size[0] * patch_window.size[1] * input.channels,
        )];
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
        let mut stages = Vec::new();
        for index in 0..layers.len() {
            let (mut stage, shape) = build_stage(layers, &shapes);
            if let Stage::Convolution(stage) = &mut stage {
                let gain = if index + 1 == layers.len() { OUTPUT_LAYER_GAIN } else { 1.0 };
                stage.initialise_weights(isa, gain, &mut rng);
            }
            stages.push(stage);
            shapes.push(shape);
        }
        Self { isa, input, patch_window, stages, shapes }
    }

    /// The shape of one sample's logits.
    pub fn output_shape(&self) -> TensorShape {
        self.shapes[self.stages.len()]
    }

    /// Copies the weights of the dense or convolutional layer at index `layer`.
    pub fn layer_weights(&self, layer: usize) -> Option<LayerWeights> {
        match self.stages.get(layer)? {
            Stage::Convolution(stage) => Some(stage.weights()),
            _ => None,
        }
    }

    /// Replaces the weights of the layer at index `layer`, for example after pruning.
    ///
    /// # Panics
    /// If [`layer_weights`](Self::layer_weights) has no weights of the same shape for `layer`.
    pub fn set_layer_weights(&mut self, layer: usize, weights: &LayerWeights) {
        let get_shape = |weights: &LayerWeights| (weights.matrix.len(), weights.biases.len());
        let expected = self.layer_weights(layer).as_ref().map(get_shape);
        assert_eq!(Some(get_shape(weights)), expected, "weight and bias counts of layer {layer}");
        if let Stage::Convolution(stage) = &mut self.stages[layer] {
            stage.set_weights(self.isa, &weights.matrix, &weights.biases);
        }
    }

    /// Computes `self += fraction * (other - self)` on all parameters and batch-norm statistics.
    /// `other` must have the same layers.
    pub fn update_moving_average(&mut self, other: &Self, fraction: f32) {
        let blend = |average: &mut [f32], source: &[f32]| {
            average
                .iter_mut()
                .zip(source)
                .for_each(|(average, source)| *average += fraction * (source - *average));
        };
        for (average, source) in self.stages.iter_mut().zip(&other.stages) {
            average
                .update_parameters(self.isa, |parameters| blend(parameters, source.parameters()));
            if let (Stage::BatchNorm(average), Stage::BatchNorm(source)) = (average, source) {
                blend(&mut average.running, &source.running);
            }
        }
    }
}

fn get_filter_geometry(layer: Layer, input: TensorShape) -> Option<(usize, ConvWindow)> {
    match layer {
        Layer::Convolution(filter_count, window) => Some((filter_count, window)),
        Layer::Dense(units) => Some((units, ConvWindow::valid(input.height, input.width))),
        _ => None,
    }
}

/// Builds the stage whose input shape is the last of `shapes`, and returns its output shape.
fn build_stage(layers: &[Layer], shapes: &[TensorShape]) -> (Stage, TensorShape) {
    let index = shapes.len() - 1;
    let input = shapes[index];
    let stage = match layers[index] {
        layer @ (Layer::Convolution(..) | Layer::Dense(_)) => {
            let (filter_count, window) =
                get_filter_geometry(layer, input).expect("the layer is dense or convolutional");
            let window = if index == 0 { ConvWindow::valid(1, 1) } else { window };
            let output = window.compute_output_shape(input, filter_count);
            let next = layers[index + 1..].iter().find(|layer| !matches!(layer, Layer::MaxPool(_)));
            let has_bias = next != Some(&Layer::BatchNorm);
            let stage = Convolution::new(input, output, window, index == 0, has_bias);
            return (Stage::Convolution(stage), output);
        }
        Layer::MaxPool(block) => {
            let (stage, output) = MaxPool::new(input, block);
            return (Stage::MaxPool(stage), output);
        }
        Layer::BatchNorm => Stage::BatchNorm(BatchNorm::new(input.padded_channels())),
        Layer::Relu => Stage::Relu,
        Layer::Sigmoid => Stage::Sigmoid(input.channels),
        Layer::Dropout(probability) => Stage::Dropout(probability),
        Layer::Sparsity { rho, beta } => Stage::Sparsity(SparsityPenalty {
            rho,
            beta,
            units: input.channels,
            channels: input.padded_channels(),
        }),
        Layer::Shortcut(offset) => {
            assert!(
                offset < index && shapes[index - offset] == input,
                "the shortcut at layer {index} requires an equal shape at offset {offset}"
            );
            Stage::Shortcut(index - offset)
        }
    };
    (stage, input)
}
