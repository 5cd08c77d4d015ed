//! The arguments that all stages share.

use rand::rngs::Xoshiro256PlusPlus;

use crate::InstructionSet;

/// The context of one stage's forward or backward pass.
pub(in crate::train) struct PassContext<'a> {
    pub isa: InstructionSet,
    pub sample_count: usize,
    /// The dropout generator: `Some` in a training forward pass only.
    pub training_rng: Option<&'a mut Xoshiro256PlusPlus>,
    /// The values that the forward pass saves for the backward pass.
    pub saved: &'a mut Vec<f32>,
}

/// The operands of a backward pass. Gradients are of the shard's summed loss.
pub(in crate::train) struct BackwardOperands<'a> {
    pub input: &'a [f32],
    pub output: &'a [f32],
    pub d_output: &'a [f32],
    /// Empty for the first stage, whose input needs no gradient.
    pub d_input: &'a mut [f32],
    pub d_parameters: &'a mut [f32],
}
