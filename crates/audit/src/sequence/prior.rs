//! A Gaussian prior on CTC alignments, for the start of training.
//!
//! Plain CTC has to locate and classify the characters at once, and on a noisy generator it can
//! stall for thousands of steps. Characters have about equal ink, so the alignments that agree with
//! that are favoured until the network predicts better than chance.

use crate::preprocess::{PreprocessedImage, compute_quantile};

/// An alignment's weight is 1/e when a character is this fraction of the input width from its
/// expected position.
const TOLERANCE: f32 = 0.16;
/// The number of steps over which the prior fades out.
const FADE_STEP_COUNT: f32 = 60.0;

pub(super) struct AlignmentPrior {
    /// Each character's offset from the centre, as a fraction of the input width.
    expected_positions: Vec<f32>,
    strength: f32,
}

impl AlignmentPrior {
    /// `input_width` is in pixels of `image`.
    pub(super) fn new(
        image: &PreprocessedImage,
        label_length: usize,
        input_width: f32,
        steps_above_chance: usize,
    ) -> Self {
        let fade = (1.0 - steps_above_chance as f32 / FADE_STEP_COUNT).max(0.0);
        let positions = if fade > 0.0 {
            estimate_positions(image, label_length)
        } else {
            vec![0.0; label_length]
        };
        let to_offset = |x: f32| (x - image.width as f32 / 2.0) / input_width;
        Self {
            expected_positions: positions.into_iter().map(to_offset).collect(),
            strength: fade / TOLERANCE.powi(2),
        }
    }

    /// Returns the weight of emitting the character at `index` at the fraction `x` of the input width.
    pub(super) fn compute_weight(&self, x: f32, index: usize) -> f32 {
        (-self.strength * (x - 0.5 - self.expected_positions[index]).powi(2)).exp()
    }
}

/// Returns the centres of `count` ranges of equal ink, ignoring noise that is in every column.
fn estimate_positions(image: &PreprocessedImage, count: usize) -> Vec<f32> {
    let mut energies = image.compute_column_energy();
    let noise = 0.8 * compute_quantile(energies.iter().copied(), 0.1);
    let mut total = 0.0;
    for energy in &mut energies {
        total += (*energy + 1.0 - noise).max(0.0);
        *energy = total;
    }
    let find_centre = |index: usize| {
        energies.partition_point(|&sum| sum < total * (index as f32 + 0.5) / count as f32)
    };
    (0..count).map(|index| find_centre(index) as f32 + 0.5).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn positions_follow_the_ink() {
        let values = (0..100).map(|x| if (60..90).contains(&x) { 100 } else { 5 }).collect();
        let image = PreprocessedImage { width: 100, height: 1, channels: 1, values };
        let actual = estimate_positions(&image, 3);
        let is_close = |(actual, expected): (&f32, f32)| (actual - expected).abs() < 1.0;
        assert!(actual.iter().zip([65.0, 75.0, 85.0]).all(is_close), "{actual:?}");
    }
}
