//! The paper's three networks (table 1) and their cost functions (equations 3 to 5).

use std::ops::Range;

use gaptcha_nn::train::{ConvWindow, Layer, Network, Optimizer};
use serde::Serialize;

use super::CROP_SHAPE;

/// The batch size of the paper's code, to which [`PaperNet::rate`] refers.
pub(crate) const PAPER_BATCH_SIZE: usize = 10;
/// The crops over which the penalty measures activity. In ten, one active crop already exceeds the
/// paper's rho, so the penalty would drive every unit to zero.
pub(crate) const SHARD_SIZE: usize = 30;
/// The paper's SGD needs hundreds of epochs; with momentum, tens suffice.
pub(crate) const MOMENTUM_SGD: Optimizer = Optimizer::Sgd { momentum: 0.9 };
const DENSE_UNIT_COUNT: usize = 512;
const DROPOUT_PROBABILITY: f32 = 0.5;
/// The depth of CNN1, in convolutions and in hidden dense layers. As in the paper's code, only these
/// convolutions are pooled: six poolings would reduce a crop to less than a pixel.
const BASE_LAYER_COUNT: usize = 2;
/// Layers beyond that depth start as the identity plus He-initialised weights times this, so that
/// the deeper networks learn as fast as CNN1.
const IDENTITY_NOISE_GAIN: f32 = 0.2;
/// The fractions of training between which beta rises from zero. Applied from the first step, the
/// penalty disables the units of a deep network before they carry any signal.
const BETA_WARM_UP: Range<f32> = 0.1..0.4;

/// One of the paper's networks.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Serialize,
    strum::Display,
    strum::EnumString,
    strum::VariantNames,
    strum::VariantArray,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "UPPERCASE", ascii_case_insensitive)]
pub enum Net {
    /// Two convolutions and two dense layers.
    Cnn1,
    /// Four convolutions and two dense layers.
    Cnn2,
    /// Six convolutions and four dense layers.
    Cnn3,
}

/// The architecture and hyperparameters of one network.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct PaperNet {
    /// The architecture.
    pub net: Net,
    /// The filters in each convolution: 256 in the paper's table, 64 in its text.
    pub filters: usize,
    /// The weight of the sparsity penalty; zero for the baseline.
    pub beta: f32,
    /// The target fraction of inputs that activate each dense unit.
    pub rho: f32,
    /// The peak learning rate for a batch of ten. It scales linearly with the batch size.
    pub rate: f32,
}

impl Default for PaperNet {
    fn default() -> Self {
        Self { net: Net::Cnn2, filters: 16, beta: 0.003, rho: 0.1, rate: 0.004 }
    }
}

impl Net {
    /// The number of convolutional layers and of hidden dense layers.
    fn layer_counts(self) -> (usize, usize) {
        match self {
            Self::Cnn1 => (2, 2),
            Self::Cnn2 => (4, 2),
            Self::Cnn3 => (6, 4),
        }
    }
}

impl PaperNet {
    pub(crate) fn create_network(self, class_count: usize, seed: u64) -> Network {
        let mut network = Network::new(CROP_SHAPE, &self.list_layers(class_count), seed);
        let (convolutions, dense) = self.find_relu_indices();
        for relu_index in [&convolutions[BASE_LAYER_COUNT..], &dense[BASE_LAYER_COUNT..]].concat() {
            let mut weights =
                network.layer_weights(relu_index - 1).expect("the layer is not pooled");
            weights.matrix.iter_mut().for_each(|weight| *weight *= IDENTITY_NOISE_GAIN);
            // The diagonal of the centre tap's square block. A dense layer has one tap.
            let (width, tap_count) = (weights.outputs, weights.inputs / weights.outputs);
            let centre_tap = &mut weights.matrix[tap_count / 2 * width * width..][..width * width];
            centre_tap.iter_mut().step_by(width + 1).for_each(|weight| *weight += 1.0);
            network.set_layer_weights(relu_index - 1, &weights);
        }
        network
    }

    /// The weight of the penalty at `progress`, the fraction of training that is complete.
    pub(crate) fn ramp_beta(self, progress: f32) -> f32 {
        let Range { start, end } = BETA_WARM_UP;
        self.beta * ((progress - start) / (end - start)).clamp(0.0, 1.0)
    }

    /// The layer indices of the ReLUs that follow convolutions, and of those that follow dense
    /// layers. A dense layer's index is one less than its ReLU's.
    pub(crate) fn find_relu_indices(self) -> (Vec<usize>, Vec<usize>) {
        let layers = self.list_layers(1).into_iter().enumerate();
        let mut indices: Vec<usize> =
            layers.filter_map(|(index, layer)| (layer == Layer::Relu).then_some(index)).collect();
        let dense_indices = indices.split_off(self.net.layer_counts().0);
        (indices, dense_indices)
    }

    fn list_layers(self, class_count: usize) -> Vec<Layer> {
        let (convolution_count, dense_count) = self.net.layer_counts();
        let mut layers = Vec::new();
        for index in 0..convolution_count {
            layers.push(Layer::Convolution(self.filters, ConvWindow::same(3, 3)));
            // Max pooling commutes with ReLU, which then runs on a quarter of the values.
            layers.extend((index < BASE_LAYER_COUNT).then_some(Layer::MaxPool([2, 2])));
            layers.push(Layer::Relu);
        }
        for _ in 0..dense_count {
            layers.extend([Layer::Dense(DENSE_UNIT_COUNT), Layer::Relu]);
            layers.extend(
                (self.beta > 0.0).then_some(Layer::Sparsity { rho: self.rho, beta: self.beta }),
            );
        }
        layers.extend([Layer::Dropout(DROPOUT_PROBABILITY), Layer::Dense(class_count)]);
        layers
    }
}
