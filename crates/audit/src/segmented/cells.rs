//! Segmentation of a denoised image into characters, and the paper's 27 augmentations of each.
//!
//! The paper crops at fixed positions that suit one generator. Here the text's extent is found in
//! each image and divided into equal cells.

use std::collections::BTreeSet;
use std::ops::Range;

use gaptcha_nn::train::TensorShape;

use crate::dataset::LabelledSample;
use crate::preprocess::{PreprocessedImage, compute_quantile};

/// The paper's crop size.
pub(crate) const CROP_SHAPE: TensorShape = TensorShape { height: 38, width: 21, channels: 1 };
/// Three rotations by three vertical shifts by three horizontal shifts.
pub(crate) const VARIANT_COUNT: usize = 27;
const ROTATION_DEGREES: f32 = 10.0;
const SHIFT_PIXELS: f32 = 3.0;
/// A column or row is text if it has this fraction of the 90th percentile's foreground. The residue
/// of a noise line has less.
const TEXT_DENSITY_FRACTION: f32 = 0.25;
/// A crop's size relative to its cell, `[horizontal, vertical]`. The margin covers uneven character
/// widths and shows enough of the neighbours to tell `m` from `n`.
const CROP_MARGIN_FACTORS: [f32; 2] = [2.0, 1.3];

pub(crate) struct CharacterSegmenter {
    rows: Range<usize>,
    /// The minimum foreground of a text column.
    threshold: f32,
    /// The median width of a character in pixels, and the answer lengths in the training set.
    pitch: f32,
    lengths: BTreeSet<usize>,
}

/// The position of a character in its image.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct CharacterCell {
    centre: [f32; 2],
    /// Image pixels per crop pixel.
    scale: [f32; 2],
}

impl CharacterSegmenter {
    pub(crate) fn fit(train: &[LabelledSample]) -> Self {
        let train = &train[..train.len().min(1000)];
        let mut profile = vec![0.0; train[0].image.height];
        for LabelledSample { image, .. } in train {
            for (foreground, row) in profile.iter_mut().zip(image.values.chunks_exact(image.width))
            {
                *foreground += row.iter().copied().map(f32::from).sum::<f32>();
            }
        }
        let rows = find_densest_range(
            &profile,
            TEXT_DENSITY_FRACTION * compute_quantile(profile.iter().copied(), 0.9),
        );
        let threshold = TEXT_DENSITY_FRACTION
            * compute_quantile(
                train.iter().flat_map(|sample| compute_column_profile(&sample.image, &rows)),
                0.9,
            );
        let length = |sample: &LabelledSample| sample.answer.chars().count();
        let pitch = |sample: &LabelledSample| {
            find_densest_range(&compute_column_profile(&sample.image, &rows), threshold).len()
                as f32
                / length(sample) as f32
        };
        let pitch = compute_quantile(train.iter().map(pitch), 0.5);
        Self { rows, threshold, pitch, lengths: train.iter().map(length).collect() }
    }

    /// Returns one cell per character. Without `length`, it is inferred from the text's width.
    pub(crate) fn segment_image(
        &self,
        image: &PreprocessedImage,
        length: Option<usize>,
    ) -> Vec<CharacterCell> {
        let text = find_densest_range(&compute_column_profile(image, &self.rows), self.threshold);
        let compute_width_error =
            |length: &usize| ((*length as f32 * self.pitch) as usize).abs_diff(text.len());
        let length = length
            .or_else(|| self.lengths.iter().copied().min_by_key(compute_width_error))
            .unwrap_or(1);
        let cell_width = text.len() as f32 / length as f32;
        let scale = [
            CROP_MARGIN_FACTORS[0] * self.pitch / CROP_SHAPE.width as f32,
            CROP_MARGIN_FACTORS[1] * self.rows.len() as f32 / CROP_SHAPE.height as f32,
        ];
        let middle = (self.rows.start + self.rows.end) as f32 / 2.0;
        let cell = |position| CharacterCell {
            centre: [text.start as f32 + (position as f32 + 0.5) * cell_width, middle],
            scale,
        };
        (0..length).map(cell).collect()
    }
}

impl CharacterCell {
    /// The variant with no rotation or shift.
    pub(crate) const IDENTITY_VARIANT: usize = VARIANT_COUNT / 2;

    pub(crate) fn write_input(&self, image: &PreprocessedImage, variant: usize, input: &mut [f32]) {
        let [rotation, vertical, horizontal] =
            [9, 3, 1].map(|divisor| (variant / divisor % 3) as f32 - 1.0);
        let (sine, cosine) = (rotation * ROTATION_DEGREES).to_radians().sin_cos();
        for (index, pixel) in input.iter_mut().enumerate() {
            let x = (index % CROP_SHAPE.width) as f32 + 0.5 - CROP_SHAPE.width as f32 / 2.0;
            let y = (index / CROP_SHAPE.width) as f32 + 0.5 - CROP_SHAPE.height as f32 / 2.0;
            let (x, y) = (
                x * self.scale[0] + horizontal * SHIFT_PIXELS,
                y * self.scale[1] + vertical * SHIFT_PIXELS,
            );
            [*pixel] = image.sample_bilinear([
                self.centre[0] + cosine * x - sine * y,
                self.centre[1] + sine * x + cosine * y,
            ]);
        }
    }
}

/// Sums the foreground of each column within `rows`.
fn compute_column_profile(image: &PreprocessedImage, rows: &Range<usize>) -> Vec<f32> {
    let mut profile = vec![0.0; image.width];
    for row in image.values.chunks_exact(image.width).take(rows.end).skip(rows.start) {
        profile
            .iter_mut()
            .zip(row)
            .for_each(|(foreground, &value)| *foreground += f32::from(value));
    }
    profile
}

/// Finds the maximum-sum range of `profile - threshold`. Negative terms are divided by three, so
/// that the range spans the gaps between characters.
fn find_densest_range(profile: &[f32], threshold: f32) -> Range<usize> {
    let (mut best, mut start, mut sum) = ((0.0, 0..profile.len()), 0, 0.0);
    for (index, foreground) in profile.iter().enumerate() {
        sum += if *foreground > threshold {
            foreground - threshold
        } else {
            (foreground - threshold) / 3.0
        };
        if sum <= 0.0 {
            (start, sum) = (index + 1, 0.0);
        } else if sum > best.0 {
            best = (sum, start..index + 1);
        }
    }
    best.1
}

#[cfg(test)]
mod tests {
    use super::*;

    fn draw_blocks(start: usize, count: usize) -> LabelledSample {
        let is_foreground = |x: usize, y: usize| {
            (10..30).contains(&y)
                && (start..start + 20 * count).contains(&x)
                && (2..18).contains(&((x - start) % 20))
        };
        let values =
            (0..200 * 50).map(|i| if is_foreground(i % 200, i / 200) { 32 } else { 0 }).collect();
        let image = PreprocessedImage { width: 200, height: 50, channels: 1, values };
        LabelledSample { path: "".into(), answer: "x".repeat(count), image }
    }

    #[test]
    fn cells_follow_the_position_and_length_of_the_text() {
        let segmenter = CharacterSegmenter::fit(&[draw_blocks(10, 4), draw_blocks(40, 6)]);
        for (start, count) in [(70, 4), (5, 6)] {
            let cells = segmenter.segment_image(&draw_blocks(start, count).image, None);
            assert_eq!(cells.len(), count);
            for (position, cell) in cells.iter().enumerate() {
                assert!(
                    (cell.centre[0] - (start + 20 * position + 10) as f32).abs() < 2.0,
                    "{cell:?}"
                );
                assert_eq!(cell.centre[1], 20.0);
            }
        }
    }

    #[test]
    fn all_variants_differ() {
        let samples = [draw_blocks(10, 4)];
        let cell = CharacterSegmenter::fit(&samples).segment_image(&samples[0].image, None)[0];
        let draw = |variant| {
            let mut input = vec![0.0; CROP_SHAPE.element_count()];
            cell.write_input(&samples[0].image, variant, &mut input);
            input.into_iter().map(f32::to_bits).collect::<Vec<_>>()
        };
        assert_eq!((0..VARIANT_COUNT).map(draw).collect::<BTreeSet<_>>().len(), 27);
    }
}
