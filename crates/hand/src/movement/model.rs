//! A causal temporal convolutional network, evaluated one step at a time.
//!
//! Its file is safetensors, with the metadata entry `gaptcha` set to `1 movements`. Layer `N` is
//! the `f32` tensor `N` of shape `[kernel size * input channels + 1, output channels]`: the
//! weights, oldest step first, and then one row of biases.

use std::sync::{Arc, LazyLock};

use gaptcha_nn::{HiddenActivation, Perceptron, softmax};
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensorError, SafeTensors};

use super::{Movement, MovementFeatureExtractor};

const METADATA_KEY: &str = "gaptcha";
/// The format version and the model's purpose. Other features or classes need another version.
const FORMAT: &str = "1 movements";
const FEATURE_COUNT: usize = MovementFeatureExtractor::FEATURE_COUNT;
/// Bounds the work that a model file can cause.
const MAX_LAYER_COUNT: usize = 32;

/// The probability that each of [`Movement::ALL`] has just ended, then that none has.
pub type MovementProbabilities = [f32; MovementModel::CLASS_COUNT];

/// The weights of the movement network. Clones share them.
#[derive(Clone, Debug)]
pub struct MovementModel {
    /// Each convolution, as a dense layer over its window. All but the last end in a ReLU.
    layers: Arc<[Perceptron]>,
    /// The state after a long time without a hand.
    initial_state: ModelState,
}

/// The input windows of all layers, concatenated: the only memory of a stream.
#[derive(Clone, Debug)]
pub(super) struct ModelState(Vec<f32>);

/// Why a movement model cannot be built or read.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "each variant's message documents it")]
pub enum MovementModelError {
    #[error("it is not a Gaptcha model: {0}")]
    Container(#[from] SafeTensorError),
    #[error("its format is {0:?}, expected {FORMAT:?}")]
    Format(String),
    #[error("layer {0} is not a finite f32 matrix that fits the previous layer's channels")]
    InvalidLayer(usize),
    #[error("it has {0} layers, expected 1 to {MAX_LAYER_COUNT}")]
    LayerCount(usize),
    #[error("it has {0} outputs, expected {expected}", expected = MovementModel::CLASS_COUNT)]
    OutputCount(usize),
}

impl MovementModel {
    /// The movements, and the absence of one.
    pub const CLASS_COUNT: usize = Movement::ALL.len() + 1;

    /// The model that ships with Gaptcha, trained on IPN HandS.
    pub fn built_in() -> Self {
        static MODEL: LazyLock<MovementModel> = LazyLock::new(|| {
            MovementModel::from_bytes(include_bytes!("../../model/movements.safetensors"))
                .expect("a test loads this file")
        });
        MODEL.clone()
    }

    /// Builds a model from each layer's output channel count and parameters, laid out as in the file.
    pub fn new(layers: Vec<(usize, Vec<f32>)>) -> Result<Self, MovementModelError> {
        if !(1..=MAX_LAYER_COUNT).contains(&layers.len()) {
            return Err(MovementModelError::LayerCount(layers.len()));
        }
        let (mut channel_count, mut dense_layers) = (FEATURE_COUNT, Vec::new());
        for (index, (output_count, parameters)) in layers.into_iter().enumerate() {
            let window_size = (parameters.len() / output_count.max(1)).saturating_sub(1);
            let is_valid = window_size.is_multiple_of(channel_count)
                && parameters.iter().all(|parameter| parameter.is_finite());
            let layer =
                Perceptron::new(&[window_size, output_count], HiddenActivation::Relu, parameters);
            dense_layers
                .push(layer.filter(|_| is_valid).ok_or(MovementModelError::InvalidLayer(index))?);
            channel_count = output_count;
        }
        if channel_count != Self::CLASS_COUNT {
            return Err(MovementModelError::OutputCount(channel_count));
        }
        let state_size = dense_layers.iter().map(|layer| layer.widths()[0]).sum();
        let mut state = ModelState(vec![0.0; state_size]);
        let mut model = Self { layers: dense_layers.into(), initial_state: state.clone() };
        for _ in 0..model.compute_receptive_field() {
            model.process_step(&mut state, &[0.0; FEATURE_COUNT]);
        }
        model.initial_state = state;
        Ok(model)
    }

    /// Parses what [`to_bytes`](Self::to_bytes) wrote.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, MovementModelError> {
        let metadata = SafeTensors::read_metadata(bytes)?.1.metadata().clone().unwrap_or_default();
        let format = metadata.get(METADATA_KEY).map_or("", String::as_str);
        if format != FORMAT {
            return Err(MovementModelError::Format(format.into()));
        }
        let tensors = SafeTensors::deserialize(bytes)?;
        let read_layer = |index: usize| {
            let tensor = tensors.tensor(&index.to_string())?;
            let (Dtype::F32, &[_, output_count]) = (tensor.dtype(), tensor.shape()) else {
                return Err(MovementModelError::InvalidLayer(index));
            };
            let values = tensor.data().as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes));
            Ok((output_count, values.collect()))
        };
        Self::new((0..tensors.len()).map(read_layer).collect::<Result<_, _>>()?)
    }

    /// Serializes the model as a safetensors file.
    pub fn to_bytes(&self) -> Result<Vec<u8>, MovementModelError> {
        let encode = |layer: &Perceptron| -> Vec<u8> {
            layer.parameters().iter().flat_map(|parameter| parameter.to_le_bytes()).collect()
        };
        let buffers: Vec<_> = self.layers.iter().map(encode).collect();
        let mut tensors = Vec::new();
        for (index, (layer, buffer)) in self.layers.iter().zip(&buffers).enumerate() {
            let shape = vec![layer.widths()[0] + 1, layer.widths()[1]];
            tensors.push((index.to_string(), TensorView::new(Dtype::F32, shape, buffer)?));
        }
        Ok(safetensors::serialize(tensors, Some([(METADATA_KEY.into(), FORMAT.into())].into()))?)
    }

    /// The number of steps that one output depends on.
    pub(super) fn compute_receptive_field(&self) -> usize {
        let mut channel_count = FEATURE_COUNT;
        let count_past_steps = |layer: &Perceptron| {
            layer.widths()[0] / std::mem::replace(&mut channel_count, layer.widths()[1]) - 1
        };
        1 + self.layers.iter().map(count_past_steps).sum::<usize>()
    }

    pub(super) fn create_state(&self) -> ModelState {
        self.initial_state.clone()
    }

    /// Shifts `features` into `state`, and computes one new column of each layer.
    pub(super) fn process_step(
        &self,
        state: &mut ModelState,
        features: &[f32; FEATURE_COUNT],
    ) -> MovementProbabilities {
        let mut column = [0.0; Perceptron::MAX_WIDTH];
        column[..FEATURE_COUNT].copy_from_slice(features);
        let (mut channel_count, mut windows) = (FEATURE_COUNT, &mut state.0[..]);
        for layer in self.layers.iter() {
            let window;
            (window, windows) = windows.split_at_mut(layer.widths()[0]);
            window.copy_within(channel_count.., 0);
            let newest_offset = window.len() - channel_count;
            window[newest_offset..].copy_from_slice(&column[..channel_count]);
            channel_count = layer.widths()[1];
            layer.compute_logits(window, &mut column[..channel_count]);
            if !windows.is_empty() {
                column[..channel_count].iter_mut().for_each(|value| *value = value.max(0.0));
            }
        }
        let mut probabilities = std::array::from_fn(|class| column[class]);
        softmax(&mut probabilities);
        probabilities
    }
}
