//! Element-wise stages.

use rand::Rng;

use super::context::{BackwardOperands, PassContext};
use crate::InstructionSet;
use crate::isa::run_vectorized;

pub(super) fn relu(isa: InstructionSet, input: &[f32], output: &mut [f32]) {
    map_pairs(isa, input, input, output, |x, _| if x > 0.0 { x } else { 0.0 });
}

pub(super) fn relu_backward(isa: InstructionSet, operands: BackwardOperands) {
    map_pairs(isa, operands.output, operands.d_output, operands.d_input, |y, d| {
        if y > 0.0 { d } else { 0.0 }
    });
}

pub(super) fn sigmoid(unpadded_channels: usize, input: &[f32], output: &mut [f32]) {
    let channels =
        (0..unpadded_channels.next_multiple_of(crate::buffer::CACHE_LINE_FLOATS)).cycle();
    for ((y, &x), channel) in output.iter_mut().zip(input).zip(channels) {
        *y = if channel < unpadded_channels { crate::sigmoid(x) } else { 0.0 };
    }
}

pub(super) fn sigmoid_backward(isa: InstructionSet, operands: BackwardOperands) {
    map_pairs(isa, operands.output, operands.d_output, operands.d_input, |y, d| d * y * (1.0 - y));
}

pub(super) fn add_elementwise(isa: InstructionSet, a: &[f32], b: &[f32], output: &mut [f32]) {
    map_pairs(isa, a, b, output, |a, b| a + b);
}

pub(super) fn multiply_elementwise(isa: InstructionSet, a: &[f32], b: &[f32], output: &mut [f32]) {
    map_pairs(isa, a, b, output, |a, b| a * b);
}

/// Applies dropout and saves the mask for the backward pass.
pub(super) fn dropout(pass: PassContext, probability: f32, input: &[f32], output: &mut [f32]) {
    let Some(rng) = pass.training_rng else { return output.copy_from_slice(input) };
    // One random byte decides each element, so `probability` is rounded to a multiple of 1/256.
    let threshold = (probability * 256.0).round() as u8;
    let scale = 256.0 / (256.0 - f32::from(threshold));
    let mut bytes = vec![0; input.len()];
    rng.fill_bytes(&mut bytes);
    pass.saved.clear();
    pass.saved.extend(bytes.iter().map(|&byte| if byte < threshold { 0.0 } else { scale }));
    multiply_elementwise(pass.isa, input, pass.saved, output);
}

#[inline(always)]
fn map_pairs(
    isa: InstructionSet,
    a: &[f32],
    b: &[f32],
    output: &mut [f32],
    operation: impl Fn(f32, f32) -> f32,
) {
    run_vectorized(
        isa,
        #[inline(always)]
        || {
            for ((output, &a), &b) in output.iter_mut().zip(a).zip(b) {
                *output = operation(a, b);
            }
        },
    );
}
