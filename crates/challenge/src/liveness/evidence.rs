//! Pools the models' per-frame outputs over a stream, and decides its outcome.

use std::time::Duration;

use gaptcha_hand::{Hand, Pose};
use gaptcha_nn::sigmoid;

use super::measurements::MeasurementWindow;
use super::models::{LivenessModels, compute_logits};
use crate::verdict::{LivenessOutcome, Reason};

/// At least half of the time with a hand must be judged at this many frames a second. Below it,
/// fingers change pose between two frames, which looks like a cut.
const MIN_FRAME_RATE: f32 = 6.0;
/// Allows for jitter in the arrival times of a stream at exactly that rate.
const FRAME_INTERVAL_TOLERANCE: f32 = 1.15;
/// Changes of pose that must be observed. The shortest variant requests this many.
const MIN_TRANSITION_COUNT: u32 = 2;
/// Consecutive frames that make a pose held.
const HOLD_FRAME_COUNT: u32 = 3;
/// Below this shape distance, in palm lengths, only the classifier's label has changed.
const MIN_TRANSITION_DISTANCE: f32 = 0.07;
/// A transition across a longer gap was not observed, unless the hand left the frame.
const MAX_GAP_SECONDS: f32 = 0.35;
/// A hand that vanishes and reappears within this many palm lengths of an edge left the frame.
const MAX_EXIT_DISTANCE: f32 = 0.6;
/// A transition that was not observed counts as an edit with at least this probability.
const UNOBSERVED_EDIT_PROBABILITY: f32 = 0.7;
/// Frames of each hold whose appearance counts, so that a long hold cannot outweigh the others.
const APPEARANCE_FRAMES_PER_HOLD: u32 = 8;
/// Bounds the effect of one frame on the appearance score.
const MAX_APPEARANCE_LOGIT: f32 = 6.0;
/// Bounds the weight of one frame's motion, in palm lengths.
const MAX_STEP_DISTANCE: f32 = 0.3;

/// The running sums of one stream. Its size does not grow with the stream.
#[derive(Clone, Debug, Default)]
pub struct LivenessEvidence {
    /// The previous frame's timestamp, if it had a hand.
    previous_timestamp: Option<Duration>,
    /// Whether frames arrived fast enough, weighted by time.
    fast_frames: WeightedMean,
    appearance: WeightedMean,
    /// The pose of the latest frames and their number: as received, and as measured two frames later.
    received_run: Option<(Pose, u32)>,
    measured_run: Option<(Pose, u32)>,
    /// The edit probability, weighted by the change of shape.
    deformation_edits: WeightedMean,
    transition_edits: WeightedMean,
    /// The still probability, weighted by the palm's motion.
    stills: WeightedMean,
    repeats: WeightedMean,
    /// The change of shape in frames that are no edit, still or repeat.
    natural_deformation: f32,
    held_pose: Option<Pose>,
    pending_transition: PendingTransition,
    observed_transition_count: u32,
}

/// A stream's evidence as the numbers that its outcome depends on.
#[derive(Clone, Copy, Debug)]
pub struct LivenessScores {
    /// Whether the stream met the minimum frame rate.
    pub has_frame_rate: bool,
    /// Changes from one held pose to another, with no unexplained gap in between.
    pub observed_transition_count: u32,
    /// The mean logit of the appearance model.
    pub appearance_score: f32,
    /// The stream model's input: the log odds of an edit, over deformations and over transitions;
    /// of a still; of a repeat; and the logarithm of the natural deformation.
    pub motion_features: [f32; Self::MOTION_FEATURE_COUNT],
    /// The logit of the stream model.
    pub motion_score: f32,
}

/// A score is confirmed below the first threshold of its pair, and rejected above the second.
#[derive(Clone, Copy, Debug)]
pub struct DecisionThresholds {
    /// For [`LivenessScores::appearance_score`].
    pub appearance: [f32; 2],
    /// For [`LivenessScores::motion_score`].
    pub motion: [f32; 2],
}

#[derive(Clone, Copy, Debug, Default)]
struct WeightedMean {
    sum: f32,
    weight: f32,
}

/// The frames since the held pose was last seen.
#[derive(Clone, Copy, Debug, Default)]
struct PendingTransition {
    max_edit_probability: f32,
    max_shape_distance: f32,
    has_unexplained_gap: bool,
}

impl DecisionThresholds {
    /// Lower confirmation thresholds send more people to proof of work. The rejection thresholds
    /// change only what is reported, since a rejected and an inconclusive stream end alike.
    pub const DEFAULT: Self = Self { appearance: [-1.5, 3.0], motion: [1.0, 4.5] };
}

impl LivenessEvidence {
    /// Adds a frame, with the result of [`MotionMeter`](super::MotionMeter) for it.
    pub fn record_frame(
        &mut self,
        models: &LivenessModels,
        timestamp: Duration,
        hand: Option<&Hand>,
        window: Option<&MeasurementWindow>,
    ) {
        if let Some(previous) =
            std::mem::replace(&mut self.previous_timestamp, hand.map(|_| timestamp))
        {
            let interval = timestamp.saturating_sub(previous).as_secs_f32();
            self.fast_frames.add_value(
                f32::from(interval * MIN_FRAME_RATE <= FRAME_INTERVAL_TOLERANCE),
                interval.min(0.5),
            );
        }
        if let Some(hand) = hand {
            let [logit] = compute_logits(&models.appearance, &hand.appearance.0);
            // Steps are answered with held poses. Other frames are often blurred, or no hand at all.
            let is_answer = extend_run(&mut self.received_run, hand.pose)
                <= APPEARANCE_FRAMES_PER_HOLD
                && hand.pose != Pose::None;
            self.appearance.add_value(
                logit.clamp(-MAX_APPEARANCE_LOGIT, MAX_APPEARANCE_LOGIT),
                if is_answer { 1.0 } else { 0.05 },
            );
        }
        if let Some(window) = window {
            let [edit, still, repeat] =
                compute_logits(&models.temporal, &window.values).map(sigmoid);
            let deformation = window.get_shape_step().min(MAX_STEP_DISTANCE).powi(2);
            self.deformation_edits.add_value(edit, deformation);
            self.stills.add_value(still, window.get_palm_step().min(MAX_STEP_DISTANCE));
            self.repeats.add_value(repeat, 1.0);
            self.natural_deformation += deformation * (1.0 - edit) * (1.0 - still) * (1.0 - repeat);
            self.record_transition(window, edit);
        }
    }

    /// The scores of the frames so far.
    pub fn compute_scores(&self, models: &LivenessModels) -> LivenessScores {
        // Each prior is worth about one observation, which keeps a short stream from an extreme score.
        let motion_features = [
            self.deformation_edits.compute_log_odds(0.25, 0.04),
            self.transition_edits.compute_log_odds(0.3, 1.0),
            self.stills.compute_log_odds(0.1, 0.3),
            self.repeats.compute_log_odds(0.03, 10.0),
            (self.natural_deformation + 0.05).ln(),
        ];
        LivenessScores {
            has_frame_rate: self.fast_frames.sum >= 0.5 * self.fast_frames.weight,
            observed_transition_count: self.observed_transition_count,
            appearance_score: self.appearance.sum / (self.appearance.weight + 0.5),
            motion_features,
            motion_score: compute_logits::<1>(&models.stream, &motion_features)[0],
        }
    }

    fn record_transition(&mut self, window: &MeasurementWindow, edit_probability: f32) {
        let pending = &mut self.pending_transition;
        pending.max_edit_probability = pending.max_edit_probability.max(edit_probability);
        pending.max_shape_distance = pending.max_shape_distance.max(window.get_shape_distance());
        pending.has_unexplained_gap |= window.get_interval() > MAX_GAP_SECONDS
            && window.get_edge_distance() > MAX_EXIT_DISTANCE;
        if extend_run(&mut self.measured_run, window.pose) < HOLD_FRAME_COUNT
            || window.pose == Pose::None
        {
            return;
        }
        // The label can lag the image, so the last frame of a hold is part of the next transition.
        let next = PendingTransition {
            max_edit_probability: edit_probability,
            ..PendingTransition::default()
        };
        let transition = std::mem::replace(pending, next);
        let is_new_pose =
            self.held_pose.replace(window.pose).is_some_and(|previous| previous != window.pose);
        if is_new_pose && transition.max_shape_distance >= MIN_TRANSITION_DISTANCE {
            let min_probability =
                if transition.has_unexplained_gap { UNOBSERVED_EDIT_PROBABILITY } else { 0.0 };
            self.transition_edits
                .add_value(transition.max_edit_probability.max(min_probability), 1.0);
            self.observed_transition_count += u32::from(!transition.has_unexplained_gap);
        }
    }
}

impl LivenessScores {
    /// The length of [`motion_features`](Self::motion_features).
    pub const MOTION_FEATURE_COUNT: usize = 5;

    /// The outcome under `thresholds`. A score that is not a number is never confirmed.
    pub fn decide_outcome(&self, thresholds: &DecisionThresholds) -> LivenessOutcome {
        let [edit, _, still, repeat, _] = self.motion_features;
        if self.appearance_score > thresholds.appearance[1] {
            LivenessOutcome::Rejected(Reason::SyntheticHand)
        } else if !self.has_frame_rate {
            LivenessOutcome::Inconclusive(Reason::LowFrameRate)
        } else if self.motion_score > thresholds.motion[1] {
            LivenessOutcome::Rejected(match edit.max(still).max(repeat) {
                strongest if strongest == still => Reason::RigidHand,
                strongest if strongest == repeat => Reason::Looped,
                _ => Reason::PosesCut,
            })
        } else if self.observed_transition_count < MIN_TRANSITION_COUNT {
            LivenessOutcome::Inconclusive(Reason::TooFewTransitions)
        } else if self.appearance_score < thresholds.appearance[0]
            && self.motion_score < thresholds.motion[0]
        {
            LivenessOutcome::Confirmed
        } else {
            LivenessOutcome::Inconclusive(Reason::Inconclusive)
        }
    }
}

impl WeightedMean {
    fn add_value(&mut self, value: f32, weight: f32) {
        self.sum += value * weight;
        self.weight += weight;
    }

    /// The log odds of the mean probability, after adding `prior` with `prior_weight`.
    fn compute_log_odds(self, prior: f32, prior_weight: f32) -> f32 {
        let probability = (self.sum + prior * prior_weight) / (self.weight + prior_weight);
        (probability / (1.0 - probability)).ln()
    }
}

/// Appends `pose` to the run of equal poses, or starts a new run. Returns the run's length.
fn extend_run(run: &mut Option<(Pose, u32)>, pose: Pose) -> u32 {
    let length = run.filter(|&(previous, _)| previous == pose).map_or(1, |(_, length)| length + 1);
    *run = Some((pose, length));
    length
}
