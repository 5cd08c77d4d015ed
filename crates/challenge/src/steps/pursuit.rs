//! Whether a fingertip followed a path: a least-squares fit of lag, gain and offset.

use super::path::ChasePath;
use crate::geometry::ViewPoint;

/// The longest lag tried, in seconds: a slow visitor on a slow link.
pub(super) const MAX_LAG_SECONDS: f32 = 1.1;
const LAG_STEP_SECONDS: f32 = 0.05;
/// People undershoot, or overshoot slightly. A wider range lets more blind trajectories match.
const GAIN_RANGE: [f32; 2] = [0.75, 1.1];
/// People aim beside the target so as not to cover it. This much of a steady offset is free.
const MAX_FREE_OFFSET: f32 = 0.08;
/// Caps each sample's error, so that one tracking outlier does not decide the result.
const MAX_SAMPLE_ERROR: f32 = 0.35;
/// The fraction of the target's variance that the finger may leave unexplained. It trades false
/// rejections of inaccurate visitors against chance matches.
const MAX_NORMALIZED_RESIDUAL: f32 = 0.3;
/// Below this many samples per second, chance matches are too frequent.
const MIN_SAMPLE_RATE: f32 = 2.0;

/// The fingertip and the target at one time.
struct TrajectorySample {
    finger: ViewPoint,
    target: ViewPoint,
    /// The number of segments that are at least half complete.
    stop_index: usize,
}

/// `trajectory` holds the times and positions at which the fingertip was seen.
pub(super) fn matches_trajectory(path: &ChasePath, trajectory: &[(f32, ViewPoint)]) -> bool {
    let mut lags = (0..=(MAX_LAG_SECONDS / LAG_STEP_SECONDS).round() as u32)
        .map(|step| step as f32 * LAG_STEP_SECONDS);
    trajectory.len() as f32 >= MIN_SAMPLE_RATE * (path.end_time() + MAX_LAG_SECONDS)
        && lags
            .any(|lag| compute_normalized_residual(path, trajectory, lag) < MAX_NORMALIZED_RESIDUAL)
}

/// Every stop of the target weighs the same, however many frames saw it, and one that no frame saw
/// counts as missed: hiding the hand gains nothing.
fn compute_normalized_residual(path: &ChasePath, trajectory: &[(f32, ViewPoint)], lag: f32) -> f32 {
    let make_sample = |&(time, finger): &(f32, ViewPoint)| {
        let (target, stop_index) = path.get_position(time - lag);
        TrajectorySample { finger, target, stop_index }
    };
    let samples: Vec<_> = trajectory.iter().map(make_sample).collect();
    let stops: Vec<_> = samples.chunk_by(|a, b| a.stop_index == b.stop_index).collect();
    let mean = |get_value: &dyn Fn(&TrajectorySample) -> f32| {
        let average_stop = |samples: &&[TrajectorySample]| {
            samples.iter().map(get_value).sum::<f32>() / samples.len() as f32
        };
        stops.iter().map(average_stop).sum::<f32>() / stops.len() as f32
    };
    let finger = ViewPoint::new(mean(&|sample| sample.finger.x), mean(&|sample| sample.finger.y));
    let target = ViewPoint::new(mean(&|sample| sample.target.x), mean(&|sample| sample.target.y));
    let variance = mean(&|sample| sample.target.distance(target).powi(2));
    let gain = mean(&|sample| (sample.finger - finger).dot(sample.target - target)) / variance;
    let gain = gain.clamp(GAIN_RANGE[0], GAIN_RANGE[1]);
    let centre = target + (finger - target) * (MAX_FREE_OFFSET / finger.distance(target)).min(1.0);
    let error = mean(&|sample| {
        sample
            .finger
            .distance(centre + (sample.target - target) * gain)
            .min(MAX_SAMPLE_ERROR)
            .powi(2)
    });
    let coverage = stops.len() as f32 / (path.segments.len() + 1) as f32;
    coverage * error / (variance * gain * gain) + (1.0 - coverage)
}
