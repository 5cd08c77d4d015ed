//! The speed, tremor and tracking gaps of real fingers, for simulated visitors to replay.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use gaptcha_hand::{Finger, Point};
use gaptcha_hand_study::{IpnDataset, StoredHand};

use super::fixtures::ViewPoint;

const FRAME_RATE: f32 = 30.0;
/// Shorter pointing segments are transitions between gestures.
const MIN_SEGMENT_FRAMES: usize = 90;
/// A segment with a hand in fewer frames has too little to measure a speed on.
const MIN_TRACKED_FRAMES: usize = 30;
/// Tremor is what a moving average over this many frames on each side leaves: about 3 Hz and above.
const SMOOTHING_RADIUS: usize = 3;
/// A person's speed limit is this quantile of their speed. They pointed at leisure, so it is low.
const SPEED_QUANTILE: f32 = 0.9;

/// One recording of a fingertip, in palm lengths.
pub(super) struct FingerTrace {
    /// Each frame's deviation from the smoothed path, or `None` where the tracker lost the hand.
    offsets: Vec<Option<ViewPoint>>,
    /// In palm lengths per second.
    pub(super) max_speed: f32,
}

impl FingerTrace {
    /// Reads a trace from each pointing segment of IPN HandS in `directory`.
    pub(super) fn read_pointing_segments(directory: &Path) -> Result<Vec<Self>> {
        let dataset = IpnDataset::open(directory)?.filter(IpnDataset::has_landmark_files);
        let streams = dataset
            .with_context(|| format!("{} is not IPN HandS", directory.display()))?
            .read_streams(&|| {})?;
        let segments = streams.iter().flat_map(|stream| {
            let pointing = stream.segments.iter().filter(|segment| segment.is_pointing());
            pointing.filter_map(|segment| stream.frames.get(segment.frame_range()))
        });
        let traces: Vec<_> = segments
            .filter(|frames| frames.len() >= MIN_SEGMENT_FRAMES)
            .filter_map(Self::from_frames)
            .collect();
        ensure!(!traces.is_empty(), "{} has no pointing segments", directory.display());
        Ok(traces)
    }

    fn from_frames(frames: &[Option<StoredHand>]) -> Option<Self> {
        let palm_length = compute_quantile(
            frames.iter().flatten().map(|hand| hand.landmarks.palm_length()),
            0.5,
        )?;
        let tips: Vec<_> = frames
            .iter()
            .map(|hand| Some(hand.as_ref()?.landmarks.tip(Finger::Index) / palm_length))
            .collect();
        // Only pairs around the frame count, so that a gap on one side does not shift the average.
        let smooth = |index: usize| {
            let get_midpoint = |radius: usize| {
                Some((tips[index.checked_sub(radius)?]? + (*tips.get(index + radius)?)?) / 2.0)
            };
            let midpoints =
                (1..=SMOOTHING_RADIUS).filter_map(get_midpoint).flat_map(|point| [point; 2]);
            Some(Point::mean(midpoints.chain([tips[index]?])))
        };
        let smoothed: Vec<_> = (0..tips.len()).map(smooth).collect();
        let speeds = smoothed
            .array_windows()
            .filter_map(|&[from, to]| Some(from?.distance(to?) * FRAME_RATE));
        let compute_offset = |(&tip, &smoothed): (&Option<Point>, &Option<Point>)| {
            let offset = tip? - smoothed?;
            Some(ViewPoint::new(offset.x, offset.y))
        };
        let trace = Self {
            max_speed: compute_quantile(speeds, SPEED_QUANTILE)?,
            offsets: tips.iter().zip(&smoothed).map(compute_offset).collect(),
        };
        (tips.iter().flatten().count() >= MIN_TRACKED_FRAMES).then_some(trace)
    }

    /// A finger with no speed limit, tremor or gaps.
    pub(super) fn create_ideal() -> Self {
        Self { offsets: vec![Some(ViewPoint::default())], max_speed: f32::INFINITY }
    }

    /// The offset at `seconds`. The trace repeats.
    pub(super) fn get_offset(&self, seconds: f32) -> Option<ViewPoint> {
        self.offsets[(seconds * FRAME_RATE) as usize % self.offsets.len()]
    }

    /// The root mean square of the offsets.
    pub(super) fn compute_tremor(&self) -> f32 {
        let squares = self.offsets.iter().flatten().map(|offset| offset.dot(*offset));
        (squares.clone().sum::<f32>() / squares.count() as f32).sqrt()
    }

    /// The fraction of frames without a hand.
    pub(super) fn compute_gap_fraction(&self) -> f32 {
        self.offsets.iter().filter(|offset| offset.is_none()).count() as f32
            / self.offsets.len() as f32
    }
}

pub(super) fn compute_quantile(values: impl Iterator<Item = f32>, quantile: f32) -> Option<f32> {
    let mut values: Vec<_> = values.collect();
    values.sort_by(f32::total_cmp);
    values.get((values.len() as f32 * quantile) as usize).copied()
}
