//! A multi-layer perceptron with one flat parameter vector, usable as a genetic algorithm's
//! chromosome.

mod file;

use pulp::{Simd, WithSimd};

pub use self::file::PerceptronError;
use crate::InstructionSet;

/// Dense layers that run on one sample without allocating. The last has no activation.
///
/// ```
/// use gaptcha_nn::{Perceptron, HiddenActivation};
///
/// // The weights and biases of 2 hidden units, then of the output: |x|.
/// let net = Perceptron::new(&[1, 2, 1], HiddenActivation::Relu, vec![1., -1., 0., 0., 1., 1., 0.]).unwrap();
/// let mut output = [0.0];
/// net.compute_logits(&[-3.0], &mut output);
/// assert_eq!(output, [3.0]);
/// ```
#[derive(Clone, Debug)]
pub struct Perceptron {
    isa: InstructionSet,
    widths: Vec<usize>,
    hidden_activation: HiddenActivation,
    parameters: Vec<f32>,
}

/// The activation of the hidden layers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HiddenActivation {
    /// `max(x, 0)`
    Relu,
    /// `1 / (1 + exp(-x))`
    Sigmoid,
}

/// The logistic function.
#[inline]
pub fn sigmoid(x: f32) -> f32 {
    1.0 / (1.0 + (-x).exp())
}

impl Perceptron {
    /// The maximum number of units in a layer.
    pub const MAX_WIDTH: usize = 256;

    /// Creates a network with layer `widths` from input to output. Returns `None` if a width is
    /// outside `1..=MAX_WIDTH` or `parameters` has the wrong length.
    ///
    /// Each layer's parameters are its weights as `[input][output]`, then its biases.
    pub fn new(
        widths: &[usize],
        hidden_activation: HiddenActivation,
        parameters: Vec<f32>,
    ) -> Option<Self> {
        let is_valid =
            Self::are_widths_valid(widths) && parameters.len() == Self::parameter_count(widths);
        is_valid.then(|| Self {
            isa: InstructionSet::detect_best(),
            widths: widths.to_vec(),
            hidden_activation,
            parameters,
        })
    }

    fn are_widths_valid(widths: &[usize]) -> bool {
        widths.len() >= 2 && widths.iter().all(|width| (1..=Self::MAX_WIDTH).contains(width))
    }

    /// The number of weights and biases for the layer `widths`.
    pub fn parameter_count(widths: &[usize]) -> usize {
        widths.array_windows().map(|[inputs, outputs]| (inputs + 1) * outputs).sum()
    }

    /// The sizes of the input and of each layer.
    pub fn widths(&self) -> &[usize] {
        &self.widths
    }

    /// The hidden layers' activation.
    pub fn hidden_activation(&self) -> HiddenActivation {
        self.hidden_activation
    }

    /// Every weight and bias.
    pub fn parameters(&self) -> &[f32] {
        &self.parameters
    }

    /// Every weight and bias, mutably.
    pub fn parameters_mut(&mut self) -> &mut [f32] {
        &mut self.parameters
    }

    /// Each layer's weights and biases.
    #[inline(always)]
    pub(crate) fn layers(&self) -> impl Iterator<Item = (&[f32], &[f32])> {
        self.widths.array_windows().scan(&self.parameters[..], |remaining, &[inputs, outputs]| {
            Some((remaining.split_off(..inputs * outputs)?, remaining.split_off(..outputs)?))
        })
    }

    /// Runs the forward pass and writes the output layer's pre-activation values to `output`.
    ///
    /// # Panics
    /// If the length of `input` or `output` differs from the corresponding layer width.
    pub fn compute_logits(&self, input: &[f32], output: &mut [f32]) {
        self.isa.dispatch(ForwardKernel { net: self, input, output });
    }
}

struct ForwardKernel<'a> {
    net: &'a Perceptron,
    input: &'a [f32],
    output: &'a mut [f32],
}

impl WithSimd for ForwardKernel<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, _: S) {
        let Self { net, input, output } = self;
        let (mut values, mut sums) = ([0.0; Perceptron::MAX_WIDTH], [0.0; Perceptron::MAX_WIDTH]);
        values[..net.widths[0]].copy_from_slice(input);
        for (layer, (weights, biases)) in (2..).zip(net.layers()) {
            let sums = &mut sums[..biases.len()];
            sums.copy_from_slice(biases);
            for (&value, row) in values.iter().zip(weights.chunks_exact(biases.len())) {
                for (sum, weight) in sums.iter_mut().zip(row) {
                    *sum += value * weight;
                }
            }
            if layer == net.widths.len() {
                return output.copy_from_slice(sums);
            }
            for (value, &sum) in values.iter_mut().zip(&*sums) {
                *value = if net.hidden_activation == HiddenActivation::Relu {
                    sum.max(0.0)
                } else {
                    sigmoid(sum)
                };
            }
        }
    }
}
