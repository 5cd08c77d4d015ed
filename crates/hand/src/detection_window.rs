//! The regions of a frame that are searched: detector windows, and probes by the landmark model.

use std::f32::consts::{FRAC_PI_2, PI};

use crate::exposure::CropKind;
use crate::{Point, Roi, Size};

/// The number of windows: one coarse pass, then the fallback passes.
pub(crate) const WINDOW_COUNT: usize = 10;

/// The index of the first window that is a tile.
pub(crate) const FIRST_TILE_INDEX: usize = 4;

/// Each probe's centre, as fractions of the frame's width and height, and its rotation. The detector
/// misses a hand that is very near, cut off, or shows only its knuckles, but the landmark model
/// reads it from a crop of about the frame's size. A vertical thumb puts the wrist to either side.
const PROBE_PLACEMENTS: [([f32; 2], f32); 10] = [
    ([0.5, 0.55], 0.0),
    ([0.32, 0.55], FRAC_PI_2),
    ([0.68, 0.55], -FRAC_PI_2),
    ([0.5, 0.55], FRAC_PI_2),
    ([0.5, 0.55], -FRAC_PI_2),
    ([0.32, 0.8], -FRAC_PI_2),
    ([0.68, 0.8], FRAC_PI_2),
    ([0.32, 0.55], -FRAC_PI_2),
    ([0.68, 0.55], FRAC_PI_2),
    ([0.5, 0.5], PI),
];

/// A probe's side, relative to the geometric mean of the frame's sides.
const PROBE_SCALES: [f32; 3] = [1.2, 0.9, 0.65];
pub(crate) const PROBE_COUNT: usize = PROBE_PLACEMENTS.len() * PROBE_SCALES.len();

/// The detector's input sizes: its native size, and the coarse pass on a landscape or a portrait
/// frame. The coarse pass takes 56% of the time, and misses only the most distant hands.
pub(crate) const INPUT_SIZES: [Size; 3] = [NATIVE_SIZE, LANDSCAPE_SIZE, PORTRAIT_SIZE];
const NATIVE_SIZE: Size = Size { width: 192, height: 192 };
const LANDSCAPE_SIZE: Size = Size { width: 160, height: 128 };
const PORTRAIT_SIZE: Size = Size { width: 128, height: 160 };

/// A tile's side, as a fraction of the frame's short side. Smaller tiles detect more distant hands,
/// and truncate more.
const TILE_FRACTION: f32 = 0.65;

/// A region of interest, whose centre is resampled to one of the [`INPUT_SIZES`].
#[derive(Clone, Copy, Debug)]
pub(crate) struct DetectionWindow {
    pub roi: Roi,
    pub input_size: Size,
    pub crop_kind: CropKind,
}

impl DetectionWindow {
    /// Window 0 is the coarse pass over the whole frame. The fallback passes present a missed hand
    /// at another scale, or mirrored. From [`WINDOW_COUNT`] on, the windows repeat with enhanced contrast.
    pub(crate) fn new(index: usize, frame_size: Size) -> Self {
        let crop_kind =
            if index < WINDOW_COUNT { CropKind::Detector } else { CropKind::EnhancedDetector };
        let index = index % WINDOW_COUNT;
        let (width, height) = (frame_size.width as f32, frame_size.height as f32);
        let (short, long) = (frame_size.short_side(), frame_size.long_side());
        // `x` and `y` are fractions of the margin that the frame leaves around the square.
        let square = |side_length: f32, x: f32, y: f32, mirrored| {
            let centre = Point::new(
                side_length / 2.0 + (width - side_length) * x,
                side_length / 2.0 + (height - side_length) * y,
            );
            let roi = Roi { centre, side_length, rotation: 0.0, mirrored };
            Self { roi, input_size: NATIVE_SIZE, crop_kind }
        };
        let whole = square(long, 0.5, 0.5, false);
        match index {
            0 if short / long > LANDSCAPE_SIZE.short_side() / LANDSCAPE_SIZE.long_side() => whole,
            0 if width > height => Self { input_size: LANDSCAPE_SIZE, ..whole },
            0 => Self { input_size: PORTRAIT_SIZE, ..whole },
            1 => square(short, 0.5, 0.4, true),
            2 => whole,
            // A hand that fills the frame is larger than any in the detector's training data.
            3 => square(long * 1.5, 0.5, 0.5, true),
            _ => {
                let tile_index = index - FIRST_TILE_INDEX;
                let column_count = if width > height { 3 } else { 2 };
                let (column, row) = (tile_index % column_count, tile_index / column_count);
                square(
                    (short * TILE_FRACTION).max(long * 0.42).min(short),
                    column as f32 / (column_count - 1) as f32,
                    row as f32 / (6 / column_count - 1) as f32,
                    false,
                )
            }
        }
    }
}

/// Returns the region of the probe with this `index`, below [`PROBE_COUNT`].
pub(crate) fn compute_probe_roi(index: usize, frame_size: Size) -> Roi {
    // The two lengths are coprime, so the indices cover every combination.
    let ([x, y], rotation) = PROBE_PLACEMENTS[index % PROBE_PLACEMENTS.len()];
    let scale = PROBE_SCALES[index % PROBE_SCALES.len()];
    let (width, height) = (frame_size.width as f32, frame_size.height as f32);
    let centre = Point::new(x * width, y * height);
    Roi { centre, side_length: scale * (width * height).sqrt(), rotation, mirrored: false }
}
