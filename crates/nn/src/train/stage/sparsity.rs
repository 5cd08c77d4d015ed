//! The sparsity penalty of Ferreira, Leira, Mihaylova and Georgieva (2019), equations 4 and 5.
//!
//! Equation 4 requires a unit's mean activation in (0, 1), but ReLU is unbounded. The penalty uses
//! the fraction of inputs for which the unit is positive: a network evades any smooth squashing by
//! scaling its activations down, and leaves as many units active. That fraction has no gradient, so
//! the backward pass uses the derivative of `a / (a + SURROGATE_WIDTH)` as a surrogate.

use super::context::{BackwardOperands, PassContext};

/// The activation at which the surrogate is 0.5. Higher values also shrink strongly active units.
const SURROGATE_WIDTH: f32 = 0.05;
/// Bounds the active fraction away from 0 and 1, where the divergence is infinite.
const FRACTION_MARGIN: f32 = 0.01;

#[derive(Clone, Debug)]
pub(in crate::train) struct SparsityPenalty {
    pub rho: f32,
    pub beta: f32,
    /// The penalised unit count, and the channel count with padding.
    pub units: usize,
    pub channels: usize,
}

impl SparsityPenalty {
    /// Returns the penalty, and saves its derivative in each unit's count of active samples.
    pub(super) fn forward(&self, pass: PassContext, input: &[f32], output: &mut [f32]) -> f32 {
        output.copy_from_slice(input);
        if pass.training_rng.is_none() {
            return 0.0;
        }
        let mut active_counts = vec![0.0; self.units];
        for row in input.chunks_exact(self.channels) {
            for (count, &activation) in active_counts.iter_mut().zip(row) {
                *count += f32::from(activation > 0.0);
            }
        }
        let weight = (1.0 - 2.0 * FRACTION_MARGIN) * self.channels as f32 / input.len() as f32;
        let (rho, mut divergence) = (self.rho, 0.0);
        pass.saved.clear();
        for count in active_counts {
            let mean = FRACTION_MARGIN + weight * count;
            divergence += rho * (rho / mean).ln() + (1.0 - rho) * ((1.0 - rho) / (1.0 - mean)).ln();
            let slope = (1.0 - rho) / (1.0 - mean) - rho / mean;
            pass.saved.push(self.beta * slope * weight * pass.sample_count as f32);
        }
        self.beta * divergence
    }

    pub(super) fn backward(&self, pass: &PassContext, operands: BackwardOperands) {
        operands.d_input.copy_from_slice(operands.d_output);
        let rows = operands.input.chunks_exact(self.channels);
        for (input, d_input) in rows.zip(operands.d_input.chunks_exact_mut(self.channels)) {
            for ((d_input, a), slope) in d_input.iter_mut().zip(input).zip(&*pass.saved) {
                *d_input += slope * SURROGATE_WIDTH / (SURROGATE_WIDTH + a).powi(2);
            }
        }
    }
}
