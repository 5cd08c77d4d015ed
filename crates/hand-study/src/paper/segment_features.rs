//! Summarizes a movement's frames as one vector. The paper does not say how it does so.

use std::array::from_fn;

use gaptcha_evaluation::SummaryStatistics;
use gaptcha_hand::{Finger, Point};

use crate::{Detection, HandMeasures};

/// Each signal is resampled to this many evenly spaced times.
const SAMPLE_COUNT: usize = 24;
const SAMPLES_PER_QUARTER: usize = SAMPLE_COUNT / 4;
/// Five tip-to-palm distances, five bend angles, and the gaps on both sides of the index fingertip.
const SHAPE_SIGNAL_COUNT: usize = 12;
/// Then x and y of the palm and of the fingertips. Shape alone does not give a throw's direction.
const SIGNAL_COUNT: usize = SHAPE_SIGNAL_COUNT + 4;

/// A hand in one frame of a segment.
#[derive(Clone, Copy)]
pub(super) struct SegmentFrame {
    pub seconds: f32,
    pub measures: HandMeasures,
    /// From the index fingertip to the thumb's and to the middle one, in palm lengths.
    pub tip_gaps: [f32; 2],
    /// From the palm's centre to that of the four fingertips, in palm lengths.
    pub tip_offset: Point,
}

impl SegmentFrame {
    /// The skin tracker does not identify fingertips, so their gaps and offset are zero.
    pub(super) fn new(seconds: f32, detection: &Detection) -> Self {
        let measures = detection.measures();
        let tips = Finger::ALL.map(|finger| {
            detection.hand().map_or(measures.centre, |hand| hand.landmarks.tip(finger))
        });
        Self {
            seconds,
            measures,
            tip_gaps: [tips[0], tips[2]].map(|tip| tip.distance(tips[1]) / measures.palm),
            tip_offset: (Point::mean(tips[1..].iter().copied()) - measures.centre) / measures.palm,
        }
    }
}

/// The features of one or more `frames`, in order of time.
pub(super) fn compute_segment_features(frames: &[SegmentFrame]) -> Vec<f32> {
    let duration = frames[frames.len() - 1].seconds - frames[0].seconds;
    let mut features = vec![(duration + 0.1).ln()];
    for (index, signal) in resample_signals(frames).iter().enumerate() {
        let statistics = SummaryStatistics::from_values(signal.map(f64::from));
        let [deviation, min, max] =
            [statistics.deviation, statistics.min, statistics.max].map(|value| value as f32);
        let mut quarter_means: [f32; 4] = from_fn(|quarter| {
            signal[quarter * SAMPLES_PER_QUARTER..][..SAMPLES_PER_QUARTER].iter().sum::<f32>()
                / SAMPLES_PER_QUARTER as f32
        });
        if index < SHAPE_SIGNAL_COUNT {
            // These count repetitions, which separate a click from a double click.
            let total_variation: f32 = signal.array_windows().map(|[a, b]| (b - a).abs()).sum();
            features.push(total_variation / (max - min + 0.05));
            for direction in [1.0, -1.0] {
                let [first, second] = measure_two_rises(signal.map(|value| direction * value));
                features.extend([
                    (2.0 * first).tanh(),
                    (3.0 * second).tanh(),
                    second / (max - min + 0.02),
                ]);
            }
        } else {
            quarter_means = quarter_means.map(|mean| (2.0 * mean).tanh());
            features.extend(quarter_means.map(f32::abs));
        }
        features.extend(quarter_means);
        features.extend([
            deviation,
            min,
            max,
            (2.0 * (quarter_means[3] - quarter_means[0])).tanh(),
        ]);
    }
    features
}

/// Interpolates each signal linearly, and smooths it over three samples.
fn resample_signals(frames: &[SegmentFrame]) -> [[f32; SAMPLE_COUNT]; SIGNAL_COUNT] {
    let origin = Point::mean(frames.iter().map(|frame| frame.measures.centre));
    let palm_length =
        frames.iter().map(|frame| frame.measures.palm).sum::<f32>() / frames.len() as f32;
    let list_signals = |frame: &SegmentFrame| {
        let (measures, position) =
            (&frame.measures, (frame.measures.centre - origin) / palm_length);
        let positions = [position.x, position.y, frame.tip_offset.x, frame.tip_offset.y];
        [&measures.distances[..], &measures.normalize_bend(), &frame.tip_gaps, &positions].concat()
    };
    let (start, end) = (frames[0].seconds, frames[frames.len() - 1].seconds);
    let samples: [[f32; SIGNAL_COUNT]; SAMPLE_COUNT] = from_fn(|index| {
        let time = start + (end - start) * index as f32 / (SAMPLE_COUNT - 1) as f32;
        let next_index = frames.partition_point(|frame| frame.seconds < time).min(frames.len() - 1);
        let (before, after) = (&frames[next_index.saturating_sub(1)], &frames[next_index]);
        let fraction =
            ((time - before.seconds) / (after.seconds - before.seconds).max(1e-6)).min(1.0);
        let (from, to) = (list_signals(before), list_signals(after));
        from_fn(|signal| from[signal] + (to[signal] - from[signal]) * fraction)
    });
    from_fn(|signal| {
        from_fn(|index| {
            let neighbours = [index.saturating_sub(1), index, (index + 1).min(SAMPLE_COUNT - 1)];
            neighbours.iter().map(|&neighbour| samples[neighbour][signal]).sum::<f32>() / 3.0
        })
    })
}

/// The largest rise of `signal`, and what a second rise that does not overlap the first adds to it.
fn measure_two_rises(signal: impl IntoIterator<Item = f32>) -> [f32; 2] {
    // The best total so far: during the first rise, after it, during the second, and after that.
    let mut totals = [f32::MIN, 0.0, f32::MIN, 0.0];
    for value in signal {
        totals[0] = totals[0].max(-value);
        totals[1] = totals[1].max(totals[0] + value);
        totals[2] = totals[2].max(totals[1] - value);
        totals[3] = totals[3].max(totals[2] + value);
    }
    [totals[1], totals[3] - totals[1]]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_second_rise_counts_only_after_a_fall() {
        assert_eq!(measure_two_rises([0.0, 1.0, 3.0, 2.0]), [3.0, 0.0]);
        assert_eq!(measure_two_rises([1.0, 4.0, 1.0, 3.0, 0.0]), [3.0, 2.0]);
        assert_eq!(measure_two_rises([2.0, 1.0]), [0.0, 0.0]);
    }
}
