//! Tone and colour corrections that bring a crop near the networks' training data.

use crate::{Frame, Size};

/// A crop is brightened until its highlights reach this level. A higher value would also change
/// well-exposed frames.
const TARGET_HIGHLIGHT_LEVEL: f32 = 170.0;
/// Past this gain only noise is left to amplify.
const MAX_GAIN: f32 = 8.0;

/// Blue highlights this much above red ones are a cast. The networks tolerate warm light well and
/// blue light badly, so a blue wall that is mistaken for a cast costs little.
const BLUE_CAST_RATIO: f32 = 1.15;
/// The most that red is raised relative to blue.
const MAX_WHITE_BALANCE_GAIN: f32 = 1.8;

/// An image whose mean difference between red and blue is under this many levels is greyscale.
const MAX_GREYSCALE_CHROMA: f32 = 1.0;
/// The lift of each channel that gives a greyscale image's midtones the hue of skin.
const SKIN_TINT: [f32; 3] = [0.4, -0.08, -0.35];

/// From this level on, a channel counts as clipped.
const CLIPPED_LEVEL: u8 = 248;
/// A frame is overexposed if red, the first channel to clip on skin, is clipped in this fraction.
const OVEREXPOSED_FRACTION: f32 = 0.15;

/// The side, in pixels, of the cells over which local contrast is measured.
const CONTRAST_CELL_SIDE: usize = 16;

/// The distance between sampled pixels. A prime, so that the samples do not line up in columns.
const SAMPLE_STRIDE: usize = 53;

/// What a crop is for, which determines its border and its tone correction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum CropKind {
    /// The palm detector's input.
    Detector,
    /// The same with raised local contrast, and tinted if it is greyscale, for a second attempt in poor light.
    EnhancedDetector,
    /// The landmark model's input.
    Hand,
}

/// Maps each channel's level `v`, from 0 to 1, to `gain * (v + lift * v * (1 - v))`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct ToneCorrection {
    /// The gain of the red, green and blue channels.
    pub gains: [f32; 3],
    /// How far each channel's midtones are raised, from -1 to 1.
    pub lifts: [f32; 3],
    /// The part of `gains` that corrects underexposure, and so amplifies noise.
    pub exposure_gain: f32,
}

impl ToneCorrection {
    /// Estimates the correction for the crop `rgb`.
    pub(crate) fn estimate(rgb: &[u8], kind: CropKind) -> Self {
        let [red, green, blue] = compute_channel_percentiles(rgb);
        let exposure_gain =
            (TARGET_HIGHLIGHT_LEVEL / red.max(green).max(blue)).clamp(1.0, MAX_GAIN);
        let white_balance_gain = if blue > BLUE_CAST_RATIO * red {
            (blue / red).min(MAX_WHITE_BALANCE_GAIN)
        } else {
            1.0
        };
        let is_tinted = kind == CropKind::EnhancedDetector && is_greyscale(rgb);
        Self {
            gains: [white_balance_gain, white_balance_gain.sqrt(), 1.0]
                .map(|gain| gain * exposure_gain),
            lifts: if is_tinted { SKIN_TINT } else { [0.0; 3] },
            exposure_gain,
        }
    }
}

/// Whether `frame` is greyscale or overexposed, which both remove the colour of skin.
pub(crate) fn lacks_skin_colour(frame: &Frame) -> bool {
    let samples = iter_samples(frame.rgb());
    let clipped_count = samples.clone().filter(|pixel| pixel[0] >= CLIPPED_LEVEL).count();
    clipped_count as f32 > OVEREXPOSED_FRACTION * samples.len() as f32 || is_greyscale(frame.rgb())
}

/// Doubles each pixel's difference from the local mean level. `rgb` is a crop of `size`,
/// whose sides are multiples of [`CONTRAST_CELL_SIDE`] and at most 16 times that.
pub(crate) fn raise_local_contrast(rgb: &mut [f32], size: Size) {
    let pixels = rgb.as_chunks_mut::<3>().0;
    let (width, height) = (size.width as usize, size.height as usize);
    let mut means = [[0.0f32; 16]; 16];
    for (y, row) in pixels.chunks(width).enumerate() {
        for (mean, cell) in
            means[y / CONTRAST_CELL_SIDE].iter_mut().zip(row.chunks(CONTRAST_CELL_SIDE))
        {
            *mean +=
                cell.as_flattened().iter().sum::<f32>() / (3 * CONTRAST_CELL_SIDE.pow(2)) as f32;
        }
    }
    // The two cells whose centres enclose a coordinate, and the weight of the second.
    let locate = |coordinate: usize, length: usize| {
        let last = length / CONTRAST_CELL_SIDE - 1;
        let position =
            (coordinate as f32 / CONTRAST_CELL_SIDE as f32 - 0.5).clamp(0.0, last as f32);
        let cell = position as usize;
        (cell, (cell + 1).min(last), position - cell as f32)
    };
    for (y, row) in pixels.chunks_mut(width).enumerate() {
        let (above, below, weight) = locate(y, height);
        let row_means: [f32; 16] =
            std::array::from_fn(|i| means[above][i] + (means[below][i] - means[above][i]) * weight);
        for (x, pixel) in row.iter_mut().enumerate() {
            let (left, right, weight) = locate(x, width);
            let mean = row_means[left] + (row_means[right] - row_means[left]) * weight;
            *pixel = pixel.map(|level| (2.0 * level - mean).clamp(0.0, 1.0));
        }
    }
}

fn iter_samples(rgb: &[u8]) -> impl ExactSizeIterator<Item = &[u8; 3]> + Clone {
    rgb.as_chunks().0.iter().step_by(SAMPLE_STRIDE)
}

fn is_greyscale(rgb: &[u8]) -> bool {
    let samples = iter_samples(rgb);
    let chroma_sum: u64 = samples.clone().map(|&[r, _, b]| u64::from(r.abs_diff(b))).sum();
    (chroma_sum as f32) < MAX_GREYSCALE_CHROMA * samples.len() as f32
}

/// The 95th percentile of each channel.
fn compute_channel_percentiles(rgb: &[u8]) -> [f32; 3] {
    let samples = iter_samples(rgb);
    let (mut histograms, tail_count) = ([[0; 256]; 3], samples.len() / 20);
    for pixel in samples {
        (0..3).for_each(|channel| histograms[channel][usize::from(pixel[channel])] += 1);
    }
    histograms.map(|histogram| {
        let mut count_above = 0;
        let is_reached = |count: &usize| {
            count_above += count;
            count_above > tail_count
        };
        histogram.iter().rposition(is_reached).unwrap_or(0) as f32
    })
}
