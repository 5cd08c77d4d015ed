//! Derives the reading order of a generator's images from where their characters are located.

use std::fmt;
use std::ops::Range;

use serde::Serialize;

use super::localization::{CharacterLocation, FeatureGrid};

/// Consecutive characters are in different rows from this vertical distance on, in standard
/// deviations of a character's region.
const MIN_ROW_DISTANCE: f32 = 1.5;
/// They are side by side from this horizontal distance on, in the same unit.
const MIN_ADVANCE: f32 = 0.7;
/// They are in different frames from this distance on, in frames.
const MIN_FRAME_DISTANCE: f32 = 0.6;
/// The height of a row's strip, as a multiple of the row pitch. The overlap allows for jitter.
const ROW_HEIGHT_FACTOR: f32 = 1.2;

/// How a generator arranges its characters, as detected on the training images.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct TextLayout {
    /// Whether the labels correlate with the pixels. If not, the default reading order is used.
    pub labels_correlate: bool,
    /// Whether the first character is on the right.
    pub right_to_left: bool,
    /// The vertical range of each row in reading order, as fractions of the height. Empty for one row.
    pub rows: Vec<Range<f32>>,
    /// The frames that show consecutive parts of the answer. `None` if they form one picture.
    pub frame_sequence: Option<FrameSequence>,
    /// Whether the images are animations.
    pub animated: bool,
    /// Whether the background colour changes within an image.
    pub local_background: bool,
}

/// The frames `first`, `first + period` and so on, each rounded to an index.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct FrameSequence {
    /// The frame of the first part.
    pub first: f32,
    /// The number of frames per part.
    pub period: f32,
}

impl TextLayout {
    /// `locations` has one entry per position of the answer.
    pub(super) fn infer(locations: &[Option<CharacterLocation>], grid: FeatureGrid) -> Self {
        let located: Vec<CharacterLocation> = locations.iter().flatten().copied().collect();
        let labels_correlate = 2 * located.len() > locations.len();
        if !labels_correlate {
            return Self::default();
        }
        let deviation = [0, 1].map(|axis| {
            located.iter().map(|location| location.deviation[axis]).sum::<f32>()
                / located.len() as f32
        });
        let compute_offset = |a: &CharacterLocation, b: &CharacterLocation| {
            [0, 1, 2].map(|axis| b.centre[axis] - a.centre[axis])
        };
        let advances = located.windows(2).map(|pair| compute_offset(&pair[0], &pair[1])[0]);
        let votes = advances.filter(|x| x.abs() > MIN_ADVANCE * deviation[0]).map(f32::signum);
        let right_to_left = votes.sum::<f32>() < 0.0;
        let sign = if right_to_left { -1.0 } else { 1.0 };
        let is_row_break = |a: &CharacterLocation, b: &CharacterLocation| {
            let [x, y, _] = compute_offset(a, b);
            y.abs() > MIN_ROW_DISTANCE * deviation[1] && sign * x < 0.25 * y.abs()
        };
        let is_frame_break = |a: &CharacterLocation, b: &CharacterLocation| {
            let [x, _, frame] = compute_offset(a, b);
            frame > MIN_FRAME_DISTANCE && sign * x < MIN_ADVANCE * deviation[0]
        };
        let compute_centres = |axis: usize, is_break: &dyn Fn(&_, &_) -> bool| -> Vec<f32> {
            let runs = located.chunk_by(|a, b| !is_break(a, b));
            runs.map(|run| run.iter().map(|l| l.centre[axis]).sum::<f32>() / run.len() as f32)
                .collect()
        };
        let row_centres = compute_centres(1, &is_row_break);
        let frame_centres = compute_centres(2, &is_frame_break);
        let frame_sequence = match frame_centres[..] {
            [first, .., last] if row_centres.len() == 1 => {
                let period = ((last - first) / (frame_centres.len() - 1) as f32).max(1.0);
                Some(FrameSequence { first, period })
            }
            _ => None,
        };
        let rows = compute_row_ranges(&row_centres, grid.row_count as f32);
        Self { labels_correlate, right_to_left, rows, frame_sequence, ..Self::default() }
    }
}

impl FrameSequence {
    pub(super) fn iter_indices(self, frame_count: usize) -> impl Iterator<Item = usize> {
        let indices =
            (0..).map(move |part| (self.first + part as f32 * self.period).round() as usize);
        indices.take_while(move |&index| index < frame_count)
    }
}

impl fmt::Display for TextLayout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.rows.len() {
            0 => f.write_str("one row")?,
            row_count => write!(f, "{row_count} rows")?,
        }
        let parts = [
            (!self.right_to_left, "left to right"),
            (self.right_to_left, "right to left"),
            (self.frame_sequence.is_some(), "frames in sequence"),
            (self.animated && self.frame_sequence.is_none(), "frames overlaid"),
            (self.local_background, "background subtracted locally"),
        ];
        parts.iter().filter(|(applies, _)| *applies).try_for_each(|(_, part)| write!(f, ", {part}"))
    }
}

fn compute_row_ranges(centres: &[f32], grid_height: f32) -> Vec<Range<f32>> {
    let distances = centres.windows(2).map(|pair| (pair[1] - pair[0]).abs());
    let Some(pitch) = distances.min_by(f32::total_cmp) else { return Vec::new() };
    let half_height = ROW_HEIGHT_FACTOR * pitch / 2.0;
    let to_fraction = |y: f32| (y / grid_height).clamp(0.0, 1.0);
    centres.iter().map(|y| to_fraction(y - half_height)..to_fraction(y + half_height)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn character_centres_give_the_reading_order() {
        let cases: [(&[[u8; 3]], &str); 9] = [
            (&[[2, 6, 0], [6, 6, 0], [10, 6, 0]], "one row, left to right"),
            (&[[2, 3, 0], [6, 9, 0], [10, 3, 0]], "one row, left to right"),
            (&[[10, 6, 0], [6, 6, 0], [2, 6, 0]], "one row, right to left"),
            (&[[2, 3, 0], [6, 3, 0], [2, 9, 0], [6, 9, 0]], "2 rows, left to right"),
            (&[[6, 3, 0], [2, 3, 0], [6, 9, 0], [2, 9, 0]], "2 rows, right to left"),
            (&[[4, 2, 0], [4, 6, 0], [4, 10, 0]], "3 rows, left to right"),
            (&[[2, 6, 0], [6, 6, 1], [10, 6, 2]], "one row, left to right"),
            (&[[4, 6, 1], [4, 6, 3], [4, 6, 5]], "one row, left to right, frames in sequence"),
            (
                &[[2, 6, 0], [6, 6, 0], [2, 6, 1], [6, 6, 1]],
                "one row, left to right, frames in sequence",
            ),
        ];
        for (centres, expected) in cases {
            let to_location = |centre: &[u8; 3]| {
                Some(CharacterLocation { centre: centre.map(f32::from), deviation: [1.2; 3] })
            };
            let locations: Vec<_> = centres.iter().map(to_location).collect();
            let layout = TextLayout::infer(&locations, FeatureGrid::new(2.0, 6));
            assert_eq!(layout.to_string(), expected, "{centres:?}");
        }
    }
}
