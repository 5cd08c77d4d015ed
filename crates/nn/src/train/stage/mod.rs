//! The forward and backward pass of each layer type, on one shard.
//!
//! Activations are stored as `[y][x][sample][channel]`. The samples at one pixel form the rows of a
//! tile, a convolution skips its padding, and every other layer loops over long contiguous slices.

mod batch_norm;
mod context;
mod convolution;
mod elementwise;
mod filter_gradient;
mod gather;
mod max_pool;
mod sparsity;

pub(super) use self::batch_norm::BatchNorm;
pub(super) use self::context::{BackwardOperands, PassContext};
pub(super) use self::convolution::Convolution;
pub(super) use self::max_pool::MaxPool;
pub(super) use self::sparsity::SparsityPenalty;
use crate::InstructionSet;

/// A layer with resolved shapes and its parameters.
#[derive(Clone, Debug)]
pub(super) enum Stage {
    Convolution(Convolution),
    MaxPool(MaxPool),
    BatchNorm(BatchNorm),
    Relu,
    /// Holds the unpadded channel count; padding channels stay zero.
    Sigmoid(usize),
    Dropout(f32),
    Sparsity(SparsityPenalty),
    /// Adds the input of the stage with this index.
    Shortcut(usize),
}

impl Stage {
    /// Computes `output` from the last of `inputs`, and returns any penalty per sample.
    pub(super) fn forward(&self, pass: PassContext, inputs: &[&[f32]], output: &mut [f32]) -> f32 {
        let input = inputs[inputs.len() - 1];
        match self {
            Self::Convolution(stage) => stage.forward(&pass, input, output),
            Self::MaxPool(stage) => stage.forward(&pass, input, output),
            Self::BatchNorm(stage) => stage.forward(pass, input, output),
            Self::Relu => elementwise::relu(pass.isa, input, output),
            Self::Sigmoid(unpadded_channels) => {
                elementwise::sigmoid(*unpadded_channels, input, output)
            }
            Self::Dropout(probability) => elementwise::dropout(pass, *probability, input, output),
            Self::Sparsity(stage) => return stage.forward(pass, input, output),
            Self::Shortcut(source) => {
                elementwise::add_elementwise(pass.isa, input, inputs[*source], output)
            }
        }
        0.0
    }

    pub(super) fn backward(&self, pass: PassContext, operands: BackwardOperands) {
        match self {
            Self::Convolution(stage) => stage.backward(&pass, operands),
            Self::MaxPool(stage) => stage.backward(pass, operands),
            Self::BatchNorm(stage) => stage.backward(&pass, operands),
            Self::Relu => elementwise::relu_backward(pass.isa, operands),
            Self::Sigmoid(_) => elementwise::sigmoid_backward(pass.isa, operands),
            Self::Dropout(_) => elementwise::multiply_elementwise(
                pass.isa,
                operands.d_output,
                pass.saved,
                operands.d_input,
            ),
            Self::Sparsity(stage) => stage.backward(&pass, operands),
            Self::Shortcut(_) => operands.d_input.copy_from_slice(operands.d_output),
        }
    }

    pub(super) fn parameters(&self) -> &[f32] {
        match self {
            Self::Convolution(stage) => &stage.parameters,
            Self::BatchNorm(stage) => &stage.parameters,
            _ => &[],
        }
    }

    /// Applies `mutate` to the parameters, then repacks the weights.
    pub(super) fn update_parameters(
        &mut self,
        isa: InstructionSet,
        mutate: impl FnOnce(&mut [f32]),
    ) {
        match self {
            Self::Convolution(stage) => {
                mutate(&mut stage.parameters);
                stage.pack_weights(isa);
            }
            Self::BatchNorm(stage) => mutate(&mut stage.parameters),
            _ => {}
        }
    }

    /// The rows and columns of the weight matrix that the parameters start with.
    pub(super) fn matrix_shape(&self) -> [usize; 2] {
        match self {
            Self::Convolution(stage) => stage.matrix_shape(),
            _ => [0, 0],
        }
    }
}
