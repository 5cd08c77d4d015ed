//! Replays liveness analysis on a stream whose measurements can be cached.

use std::time::Duration;

use gaptcha_challenge::{
    DecisionThresholds, LivenessEvidence, LivenessModels, LivenessOutcome, LivenessScores,
    MeasurementWindow, MotionMeter,
};
use gaptcha_hand::Pose;
use serde::{Deserialize, Serialize};

use crate::stream::TrackedFrame;

/// A stream without its JPEGs, and with the measurements that were taken from them.
#[derive(Serialize, Deserialize)]
pub(crate) struct MeasuredStream {
    pub(crate) frames: Vec<(TrackedFrame, Option<CachedWindow>)>,
}

/// A [`MeasurementWindow`].
#[derive(Serialize, Deserialize)]
pub(crate) struct CachedWindow {
    pub(crate) timestamp: Duration,
    pose_index: usize,
    pub(crate) values: Vec<f32>,
}

impl MeasuredStream {
    pub(crate) fn from_frames(frames: Vec<TrackedFrame>) -> Self {
        let mut meter = MotionMeter::default();
        let measure_frame = |mut frame: TrackedFrame| {
            let window = meter.process_frame(
                frame.get_timestamp(),
                &frame.decode_frame(),
                frame.get_hand().as_ref(),
            );
            frame.jpeg = Vec::new();
            let to_cached = |window: MeasurementWindow| CachedWindow {
                timestamp: window.timestamp,
                pose_index: window.pose as usize,
                values: window.values.to_vec(),
            };
            (frame, window.map(to_cached))
        };
        Self { frames: frames.into_iter().map(measure_frame).collect() }
    }

    /// The scores at each checkpoint or, if the stream has none, at its end.
    pub(crate) fn compute_scores(&self, models: &LivenessModels) -> Vec<LivenessScores> {
        let (mut evidence, mut scores) = (LivenessEvidence::default(), Vec::new());
        for (frame, window) in &self.frames {
            let window = window.as_ref().map(|window| MeasurementWindow {
                timestamp: window.timestamp,
                pose: Pose::ALL[window.pose_index],
                values: window.values[..].try_into().expect("the cache is of this version"),
            });
            evidence.record_frame(
                models,
                frame.get_timestamp(),
                frame.get_hand().as_ref(),
                window.as_ref(),
            );
            scores.extend(frame.label.is_checkpoint.then(|| evidence.compute_scores(models)));
        }
        if scores.is_empty() {
            scores.push(evidence.compute_scores(models));
        }
        scores
    }
}

/// A challenge ends at the first checkpoint that is confirmed, or else at the last.
pub(crate) fn decide_challenge(
    checkpoints: &[LivenessScores],
    thresholds: &DecisionThresholds,
) -> LivenessOutcome {
    let outcomes = checkpoints.iter().map(|scores| scores.decide_outcome(thresholds));
    let select_final =
        |previous, next| if previous == LivenessOutcome::Confirmed { previous } else { next };
    outcomes.reduce(select_final).expect("a stream has a checkpoint")
}
