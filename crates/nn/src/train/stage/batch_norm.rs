//! Batch normalisation (Ioffe and Szegedy, 2015).

use super::context::{BackwardOperands, PassContext};
use crate::buffer::add_assign;
use crate::isa::run_vectorized;

/// Added to the variance, to avoid division by zero in a constant channel.
const EPSILON: f32 = 1e-4;
/// The weight of one shard in the running statistics. Higher values lag less and are noisier.
const MOMENTUM: f32 = 0.04;

#[derive(Clone, Debug)]
pub(in crate::train) struct BatchNorm {
    channels: usize,
    /// The per-channel scales, followed by the shifts.
    pub(super) parameters: Vec<f32>,
    /// The per-channel running means, followed by the variances, for inference.
    pub(in crate::train) running: Vec<f32>,
    shard_count: usize,
}

impl BatchNorm {
    pub(in crate::train) fn new(channels: usize) -> Self {
        let pair = |first, second| [vec![first; channels], vec![second; channels]].concat();
        Self { channels, parameters: pair(1.0, 0.0), running: pair(0.0, 1.0), shard_count: 0 }
    }

    /// Updates the running statistics from one shard's `saved` means and variances.
    pub(in crate::train) fn update_running_statistics(&mut self, saved: &[f32]) {
        self.shard_count += 1;
        let weight = MOMENTUM.max(1.0 / self.shard_count as f32);
        for (running, observed) in self.running.iter_mut().zip(saved) {
            *running += weight * (observed - *running);
        }
    }

    pub(super) fn forward(&self, pass: PassContext, input: &[f32], output: &mut [f32]) {
        let pixel_stride = pass.sample_count * self.channels;
        run_vectorized(
            pass.isa,
            #[inline(always)]
            || {
                let statistics = if pass.training_rng.is_some() {
                    let first = input[..self.channels].repeat(pass.sample_count);
                    let (offset, square) = self.compute_moments(input, input, &first, &first);
                    let means = first.iter().zip(&offset).map(|(first, offset)| first + offset);
                    let variances = square.iter().zip(&offset).map(|(s, o)| (s - o * o).max(0.0));
                    *pass.saved = means.chain(variances).collect();
                    &*pass.saved
                } else {
                    &self.running
                };
                let gain = self.compute_gain(statistics);
                let shift = self.parameters[self.channels..].iter().zip(statistics).zip(&gain);
                let shift: Vec<_> =
                    shift.map(|((shift, mean), gain)| shift - mean * gain).collect();
                let [gain, shift] = [gain, shift].map(|values| values.repeat(pass.sample_count));
                for (input, output) in
                    input.chunks_exact(pixel_stride).zip(output.chunks_exact_mut(pixel_stride))
                {
                    for (((y, x), gain), shift) in
                        output.iter_mut().zip(input).zip(&gain).zip(&shift)
                    {
                        *y = x * gain + shift;
                    }
                }
            },
        );
    }

    pub(super) fn backward(&self, pass: &PassContext, operands: BackwardOperands) {
        let pixel_stride = pass.sample_count * self.channels;
        let count = (operands.input.len() / self.channels) as f32;
        let (mean, variance) = pass.saved.split_at(self.channels);
        run_vectorized(
            pass.isa,
            #[inline(always)]
            || {
                let (zeros, means) = (vec![0.0; pixel_stride], mean.repeat(pass.sample_count));
                let (d_mean, covariance) =
                    self.compute_moments(operands.d_output, operands.input, &zeros, &means);
                let gain = self.compute_gain(pass.saved);
                let (mut slope, mut shift) = (gain.clone(), gain.clone());
                for c in 0..self.channels {
                    let variance = variance[c] + EPSILON;
                    operands.d_parameters[c] = count * covariance[c] / variance.sqrt();
                    operands.d_parameters[self.channels + c] = count * d_mean[c];
                    slope[c] *= -covariance[c] / variance;
                    shift[c] = -gain[c] * d_mean[c] - slope[c] * mean[c];
                }
                let [gain, slope, shift] =
                    [gain, slope, shift].map(|v| v.repeat(pass.sample_count));
                let pixels = operands
                    .input
                    .chunks_exact(pixel_stride)
                    .zip(operands.d_output.chunks_exact(pixel_stride));
                for ((input, d_output), d_input) in
                    pixels.zip(operands.d_input.chunks_exact_mut(pixel_stride))
                {
                    let factors = gain.iter().zip(&slope).zip(&shift);
                    let values = d_input.iter_mut().zip(input).zip(d_output);
                    for (((d_input, x), d), ((gain, slope), shift)) in values.zip(factors) {
                        *d_input = d * gain + x * slope + shift;
                    }
                }
            },
        );
    }

    fn compute_gain(&self, statistics: &[f32]) -> Vec<f32> {
        let pairs = self.parameters.iter().zip(&statistics[self.channels..]);
        pairs.map(|(scale, variance)| scale / (variance + EPSILON).sqrt()).collect()
    }

    /// Computes the per-channel means of `a` and `a * b`. Subtracting the origins avoids
    /// catastrophic cancellation.
    #[inline(always)]
    fn compute_moments(
        &self,
        a: &[f32],
        b: &[f32],
        a_origin: &[f32],
        b_origin: &[f32],
    ) -> (Vec<f32>, Vec<f32>) {
        let pixel_stride = a_origin.len();
        let (mut sums, mut products) = (vec![0.0; pixel_stride], vec![0.0; pixel_stride]);
        for (a, b) in a.chunks_exact(pixel_stride).zip(b.chunks_exact(pixel_stride)) {
            let values = a.iter().zip(a_origin).zip(b.iter().zip(b_origin));
            for ((sum, product), ((a, a0), (b, b0))) in
                sums.iter_mut().zip(&mut products).zip(values)
            {
                *sum += a - a0;
                *product += (a - a0) * (b - b0);
            }
        }
        let mean = |by_sample: Vec<f32>| {
            let mut total = vec![0.0; self.channels];
            by_sample.chunks_exact(self.channels).for_each(|sample| add_assign(&mut total, sample));
            total.iter().map(|total| total * self.channels as f32 / a.len() as f32).collect()
        };
        (mean(sums), mean(products))
    }
}
