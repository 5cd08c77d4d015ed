//! Finds where a generator draws each position of its answers, without training.
//!
//! Grouped by their third character, images differ between the groups only where that character is
//! drawn. A one-way analysis of variance on coarse edge features therefore maps each position to a
//! region and a frame. The same test on mismatched labels gives the noise level.

use image::RgbImage;
use rayon::prelude::*;

use super::ink::{dot, subtract_median};
use super::{FULL_IMAGE, OpaqueImage, compute_quantile, crop_and_resize};

/// The number of square cells in an image.
const CELL_COUNT: f32 = 288.0;
/// The side of a cell in pixels, after resizing.
const CELL_SIZE: usize = 4;
/// Per cell: the edge strength in four orientations, and the ink.
const FEATURE_COUNT: usize = 5;
/// Only the part of a z-score above this counts.
const MIN_Z_SCORE: f32 = 3.0;
/// A position is located if its squared excess z-scores sum to over `MIN_SIGNAL` plus
/// `NOISE_FACTOR` times the largest such sum with mismatched labels.
const MIN_SIGNAL: f32 = 30.0;
const NOISE_FACTOR: f32 = 5.0;
/// The fewest residual degrees of freedom for which the z-scores are usable.
const MIN_RESIDUAL_COUNT: usize = 20;

/// The cells and frames on which features are computed.
#[derive(Clone, Copy, Debug)]
pub(super) struct FeatureGrid {
    pub column_count: usize,
    pub row_count: usize,
    pub frame_count: usize,
}

/// Where one position of the answers is drawn. Each array is `[x, y, frame]`, in cells and frames.
#[derive(Clone, Copy, Debug)]
pub(super) struct CharacterLocation {
    pub centre: [f32; 3],
    pub deviation: [f32; 3],
}

impl FeatureGrid {
    pub(super) fn new(aspect_ratio: f32, frame_count: usize) -> Self {
        let column_count = (CELL_COUNT * aspect_ratio).sqrt().clamp(4.0, CELL_COUNT / 4.0).round();
        let row_count = (CELL_COUNT / column_count).round() as usize;
        Self { column_count: column_count as usize, row_count, frame_count }
    }

    /// Returns the features in the order frame, row, column. A missing frame is zero.
    pub(super) fn compute_features(&self, image: &OpaqueImage) -> Vec<u8> {
        let frames = image.get_frames().iter().take(self.frame_count);
        let mut features: Vec<f32> = frames.flat_map(|frame| self.sum_cells(frame)).collect();
        let mean = (features.iter().sum::<f32>() / features.len() as f32).max(1.0);
        features.resize(self.frame_count * self.row_count * self.column_count * FEATURE_COUNT, 0.0);
        features.into_iter().map(|sum| (40.0 * (sum / mean).sqrt()) as u8).collect()
    }

    /// Locates each position of `labels`, which have one length and are in random order.
    pub(super) fn locate_characters(
        &self,
        features: &[Vec<u8>],
        labels: &[Vec<char>],
    ) -> Vec<Option<CharacterLocation>> {
        let Some(first_label) = labels.first() else { return Vec::new() };
        let analysis = VarianceAnalysis::new(features);
        let compute_maps = |label_offset: usize| -> Vec<Vec<f32>> {
            let compute_map = |position: usize| {
                let labels = labels.iter().cycle().skip(label_offset).take(labels.len());
                analysis.compute_z_scores(&labels.map(|label| label[position]).collect::<Vec<_>>())
            };
            (0..first_label.len()).into_par_iter().map(compute_map).collect()
        };
        let compute_signal =
            |map: &Vec<f32>| map.iter().map(|z| (z - MIN_Z_SCORE).max(0.0).powi(2)).sum::<f32>();
        let noise = compute_maps(1).iter().map(compute_signal).fold(0.0, f32::max);
        let maps = compute_maps(0);
        // In dictionary words each character predicts the others, which raises all maps alike.
        let compute_baseline = |index: usize| {
            let shared = compute_quantile(maps.iter().map(|map| map[index]), 0.4);
            if maps.len() > 1 { shared.max(MIN_Z_SCORE) } else { MIN_Z_SCORE }
        };
        let baselines: Vec<f32> = (0..features[0].len()).map(compute_baseline).collect();
        let locate = |map: &Vec<f32>| {
            let weights = map.iter().zip(&baselines).map(|(z, baseline)| (z - baseline).max(0.0));
            (compute_signal(map) > MIN_SIGNAL + NOISE_FACTOR * noise)
                .then(|| self.compute_moments(weights))
                .flatten()
        };
        maps.iter().map(locate).collect()
    }

    fn sum_cells(&self, frame: &RgbImage) -> Vec<f32> {
        let [width, height] = [self.column_count, self.row_count].map(|count| count * CELL_SIZE);
        let colours = subtract_median(&crop_and_resize(frame, &FULL_IMAGE, [width, height]));
        let mut cells = vec![[0.0; FEATURE_COUNT]; self.column_count * self.row_count];
        for (x, y) in (0..height - 1).flat_map(|y| (0..width - 1).map(move |x| (x, y))) {
            let [a, b, c, d] =
                [0, 1, width, width + 1].map(|offset| colours[y * width + x + offset]);
            let pairs = [(a, b), (a, c), (a, d), (b, c), (a, [0.0; 3])];
            let cell = &mut cells[y / CELL_SIZE * self.column_count + x / CELL_SIZE];
            for (sum, (p, q)) in cell.iter_mut().zip(pairs) {
                let difference = [p[0] - q[0], p[1] - q[1], p[2] - q[2]];
                *sum += dot(difference, difference).sqrt();
            }
        }
        cells.into_flattened()
    }

    fn compute_moments(&self, weights: impl Iterator<Item = f32>) -> Option<CharacterLocation> {
        let (mut total, mut sums, mut square_sums) = (0.0, [0.0; 3], [0.0; 3]);
        for (index, weight) in weights.enumerate() {
            let (cell, weight) = (index / FEATURE_COUNT, f64::from(weight).powi(2));
            let (column, row) = (cell % self.column_count, cell / self.column_count);
            let frame = (row / self.row_count) as f64;
            let point = [column as f64 + 0.5, (row % self.row_count) as f64 + 0.5, frame];
            total += weight;
            for (axis, coordinate) in point.into_iter().enumerate() {
                sums[axis] += weight * coordinate;
                square_sums[axis] += weight * coordinate * coordinate;
            }
        }
        let centre = sums.map(|sum| sum / total);
        // A twelfth is the variance within one cell.
        let variance = |axis: usize| square_sums[axis] / total - centre[axis].powi(2) + 1.0 / 12.0;
        (total > 0.0).then(|| CharacterLocation {
            centre: centre.map(|coordinate| coordinate as f32),
            deviation: [0, 1, 2].map(|axis| variance(axis).sqrt() as f32),
        })
    }
}

struct VarianceAnalysis<'a> {
    features: &'a [Vec<u8>],
    means: Vec<f32>,
    /// Each feature's total sum of squares.
    totals: Vec<f32>,
}

impl<'a> VarianceAnalysis<'a> {
    fn new(features: &'a [Vec<u8>]) -> Self {
        let (mut means, mut totals) = (vec![0.0; features[0].len()], vec![0.0; features[0].len()]);
        for sample in features {
            let weight = 1.0 / features.len() as f32;
            means.iter_mut().zip(sample).for_each(|(mean, &x)| *mean += weight * f32::from(x));
        }
        for sample in features {
            for ((total, mean), &x) in totals.iter_mut().zip(&means).zip(sample) {
                *total += (f32::from(x) - mean).powi(2);
            }
        }
        Self { features, means, totals }
    }

    /// Returns the fraction of each feature's variance that `classes` explain, as a z-score under
    /// its null distribution, Beta((k - 1) / 2, (n - k) / 2).
    fn compute_z_scores(&self, classes: &[char]) -> Vec<f32> {
        let mut order: Vec<usize> = (0..classes.len()).collect();
        order.sort_by_key(|&index| classes[index]);
        let (mut explained, mut class_count) = (vec![0.0; self.means.len()], 0);
        for group in order.chunk_by(|&a, &b| classes[a] == classes[b]) {
            let mut sums: Vec<f32> = self.means.iter().map(|m| -m * group.len() as f32).collect();
            for &index in group {
                sums.iter_mut().zip(&self.features[index]).for_each(|(s, &x)| *s += f32::from(x));
            }
            explained
                .iter_mut()
                .zip(sums)
                .for_each(|(e, sum)| *e += sum * sum / group.len() as f32);
            class_count += 1;
        }
        if class_count < 2 || classes.len() < class_count + MIN_RESIDUAL_COUNT {
            return vec![0.0; explained.len()];
        }
        let (n, k) = (classes.len() as f32, class_count as f32);
        let expected = (k - 1.0) / (n - 1.0);
        let deviation = (2.0 * (k - 1.0) * (n - k) / (n + 1.0)).sqrt() / (n - 1.0);
        // Damps nearly constant features, whose rare outliers do not follow that distribution.
        let damping = 1.0 + 0.2 * self.totals.iter().sum::<f32>() / self.totals.len() as f32;
        let to_z_score = |(explained, total): (&f32, &f32)| {
            (explained - expected * total) / (total + damping) / deviation
        };
        explained.iter().zip(&self.totals).map(to_z_score).collect()
    }
}
