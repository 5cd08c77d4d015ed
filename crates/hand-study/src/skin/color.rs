//! The skin filter: a range of colours, and the ranges that are tried on an image.
//!
//! The paper thresholds hue and saturation. Both are unstable for pale skin and under tinted light,
//! so the filter uses logarithms of channel ratios, in which a change of illuminant is an offset.

use std::array;

use gaptcha_evaluation::{compute_histogram, compute_otsu_threshold};
use gaptcha_hand::Point;
use image::RgbImage;

use super::mask::BinaryMask;

/// ln(R/G).
const REDNESS: usize = 0;
/// ln(G/B).
const YELLOWNESS: usize = 1;
/// ln(R/B).
const WARMTH: usize = 2;
/// ln(R), at half the other channels' scale.
const BRIGHTNESS: usize = 3;
const CHANNEL_COUNT: usize = 4;

/// Added before the logarithm, so that sensor noise gives dark pixels no chroma.
const BLACK_OFFSET: f32 = 16.0;
/// The levels per unit of a logarithmic ratio, and the level of a ratio of one.
const LEVELS_PER_UNIT: f32 = 160.0;
const NEUTRAL_LEVEL: f32 = 100.0;
/// Skin of any tone under roughly white light. It is the first guess and the prior on a palm.
pub(super) const TYPICAL_SKIN: ColorRange =
    ColorRange([[104, 175], [96, 175], [118, 230], [70, 255]]);

/// The bounds that adaptation tries in order, as a channel and an offset from the palm's colour. An
/// offset of -255 removes the lower bound.
#[rustfmt::skip]
pub(super) const BOUND_OFFSETS: [(usize, f32); 21] = [
    (REDNESS, -255.0), (REDNESS, -26.0), (REDNESS, -17.0), (REDNESS, -11.0),
    (REDNESS, -6.0), (REDNESS, 14.0), (REDNESS, 30.0),
    (YELLOWNESS, -30.0), (YELLOWNESS, -14.0), (YELLOWNESS, 14.0), (YELLOWNESS, 30.0),
    (WARMTH, -255.0), (WARMTH, -42.0), (WARMTH, -28.0), (WARMTH, -18.0),
    (WARMTH, -10.0), (WARMTH, 25.0),
    (BRIGHTNESS, -70.0), (BRIGHTNESS, -40.0), (BRIGHTNESS, -20.0), (BRIGHTNESS, 20.0),
];

/// A colour in the filter's channels.
pub(super) type SkinColor = [f32; CHANNEL_COUNT];

/// An image as one plane per filter channel.
#[derive(Clone)]
pub(super) struct ColorPlanes {
    pub width: usize,
    pub height: usize,
    planes: [Vec<u8>; CHANNEL_COUNT],
}

/// The inclusive `[min, max]` of each channel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct ColorRange([[u8; 2]; CHANNEL_COUNT]);

impl ColorPlanes {
    pub(super) fn new(image: &RgbImage) -> Self {
        let logarithms: [f32; 256] =
            array::from_fn(|value| LEVELS_PER_UNIT * (1.0 + value as f32 / BLACK_OFFSET).ln());
        let mut planes = array::from_fn(|_| Vec::with_capacity(image.len() / 3));
        for pixel in image.pixels() {
            let [r, g, b] = pixel.0.map(|value| logarithms[usize::from(value)]);
            let [redness, yellowness, warmth] = [r - g, g - b, r - b].map(|x| x + NEUTRAL_LEVEL);
            for (plane, level) in planes.iter_mut().zip([redness, yellowness, warmth, r / 2.0]) {
                Vec::push(plane, level as u8);
            }
        }
        Self { width: image.width() as usize, height: image.height() as usize, planes }
    }

    /// The skin filter: selects the pixels within `range`.
    pub(super) fn select_pixels(&self, range: ColorRange) -> BinaryMask {
        let mut pixels = vec![1; self.width * self.height];
        for (plane, [min, max]) in self.planes.iter().zip(range.0) {
            for (pixel, &level) in pixels.iter_mut().zip(plane) {
                *pixel &= u8::from(level >= min) & u8::from(level <= max);
            }
        }
        BinaryMask { width: self.width, height: self.height, pixels }
    }

    /// The colour at `point`, clamped to the image.
    pub(super) fn get_color(&self, point: Point) -> SkinColor {
        let (x, y) =
            ((point.x as usize).min(self.width - 1), (point.y as usize).min(self.height - 1));
        self.planes.each_ref().map(|plane| f32::from(plane[y * self.width + x]))
    }

    /// The per-channel median colour of the disc at `centre`.
    pub(super) fn compute_median_color(&self, centre: Point, radius: f32) -> SkinColor {
        // A golden-angle spiral covers the disc evenly.
        let colors: [SkinColor; 31] = array::from_fn(|index| {
            let distance = radius * (index as f32 / 31.0).sqrt();
            self.get_color(centre + Point::new(distance, 0.0).rotated(2.4 * index as f32))
        });
        array::from_fn(|channel| {
            *colors.map(|color| color[channel]).select_nth_unstable_by(15, f32::total_cmp).1
        })
    }

    /// Proposes ranges without knowing where the hand is: typical skin, and the pixels that are
    /// redder or warmer than each of the image's own Otsu thresholds.
    pub(super) fn propose_ranges(&self) -> Vec<ColorRange> {
        let mut ranges = vec![TYPICAL_SKIN];
        for (channel, threshold_count) in [(REDNESS, 3), (WARMTH, 3), (YELLOWNESS, 2)] {
            let mut histogram = compute_histogram(&self.planes[channel]);
            for _ in 0..threshold_count {
                let threshold = compute_otsu_threshold(&histogram);
                histogram[..=usize::from(threshold)].fill(0);
                let mut bounds = [[0, u8::MAX]; CHANNEL_COUNT];
                bounds[channel][0] = threshold.saturating_add(1);
                ranges.push(ColorRange(bounds));
            }
        }
        ranges
    }
}

impl ColorRange {
    /// Moves a bound of `channel` to `offset` from `color`: the lower one if `offset` is negative.
    pub(super) fn with_bound(mut self, channel: usize, color: SkinColor, offset: f32) -> Self {
        self.0[channel][usize::from(offset > 0.0)] = (color[channel] + offset) as u8;
        self
    }
}

/// The distance in levels from `color` to typical skin; zero within it.
pub(super) fn compute_distance_to_skin(color: SkinColor) -> f32 {
    let compute_excess = |(level, [min, max]): (f32, [u8; 2])| {
        (level - level.clamp(f32::from(min), f32::from(max))).abs()
    };
    color.into_iter().zip(TYPICAL_SKIN.0).map(compute_excess).sum()
}

/// The Euclidean distance between two colours, in levels.
pub(super) fn compute_color_distance(a: SkinColor, b: SkinColor) -> f32 {
    a.iter().zip(b).map(|(a, b)| (a - b).powi(2)).sum::<f32>().sqrt()
}
