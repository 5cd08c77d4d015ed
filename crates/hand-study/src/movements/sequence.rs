//! Cuts a training sequence from a recording, as another person and camera might have produced it.

use std::ops::Range;
use std::time::Duration;

use gaptcha_hand::{Movement, MovementFeatureExtractor, Point};
use rand::{Rng, RngExt};

use super::evaluation::MAX_EVENT_DELAY;
use super::hand_transform::HandTransform;
use crate::ipn::ANNOTATION_FRAME_RATE;
use crate::{LabelledSegment, LabelledStream};

const STEP_RATE: f32 = MovementFeatureExtractor::STEP_RATE;
const SOURCE_RATE: f32 = ANNOTATION_FRAME_RATE as f32;
/// A movement must be reported after this fraction of its segment...
const EARLIEST_REPORT_FRACTION: f32 = 0.6;
/// ...and within this many seconds of its end. A longer delay gives the model more evidence, and
/// makes the visitor wait.
const LATEST_REPORT_SECONDS: f32 = 0.7;
/// A single click needs longer, to rule out a second one.
const LATEST_CLICK_REPORT_SECONDS: f32 = 0.9;
/// A movement with a hand in a smaller fraction of its frames may be reported, but need not be.
const MIN_VISIBLE_FRACTION: f32 = 0.4;
/// Amplitudes are scaled around the mean hand of this many frames before the anchor.
const REFERENCE_FRAME_COUNT: usize = 40;

/// The network's input for a number of steps, with its labels.
pub(super) struct TrainingSequence {
    /// One feature vector per step.
    pub features: Vec<f32>,
    /// The annotated class at each step that shows the recording.
    pub class_ids: Vec<Option<usize>>,
    pub targets: Vec<MovementTarget>,
}

/// When a movement in a [`TrainingSequence`] is to be reported. The ranges are in steps, and may
/// extend past the sequence.
pub(super) struct MovementTarget {
    pub movement: Movement,
    pub allowed_steps: Range<f32>,
    pub required_steps: Option<Range<f32>>,
}

/// What the camera sees before and after the part of the recording that is used.
#[derive(Clone, Copy)]
enum EdgeMode {
    NoHand,
    /// A prompted visitor holds still before and after a movement, unlike the dataset's people.
    HoldStill,
}

/// Maps a sequence's time to the recording's frames.
struct TimeMapping {
    first_frame: f32,
    frames_per_second: f32,
    used_frames: Range<usize>,
    edge_modes: [EdgeMode; 2],
}

impl TrainingSequence {
    /// Samples `step_count` steps of `stream` in which `anchor_frame` falls at `anchor_step`. If the
    /// sequence is about one segment, that is `focus`.
    pub(super) fn sample(
        stream: &LabelledStream,
        focus: Option<&LabelledSegment>,
        (anchor_frame, anchor_step): (usize, usize),
        step_count: usize,
        rng: &mut impl Rng,
    ) -> Self {
        let mapping = TimeMapping::sample(stream, focus, anchor_frame, anchor_step, rng);
        let reference_frames = anchor_frame.saturating_sub(REFERENCE_FRAME_COUNT)
            ..anchor_frame.min(stream.frames.len());
        let transform =
            HandTransform::sample(stream.frames.get(reference_frames).unwrap_or_default(), rng);
        let features = simulate_camera(stream, &mapping, &transform, step_count, rng);
        let mirror = |movement: Movement| {
            if transform.is_mirrored { movement.to_mirrored() } else { movement }
        };

        let mut class_ids = vec![None; step_count];
        let mut targets = Vec::new();
        for segment in &stream.segments {
            let (frames, used_frames) = (segment.frame_range(), &mapping.used_frames);
            let visible = frames.start.max(used_frames.start)..frames.end.min(used_frames.end);
            if visible.is_empty() {
                continue;
            }
            let [start, end] = [visible.start, visible.end].map(|frame| mapping.to_step(frame));
            let movement = segment.movement().map(mirror);
            let class_id = movement.map_or(segment.class_id, LabelledSegment::to_class_id);
            let [first_index, end_index] =
                [start, end].map(|step| (step.ceil() as usize).min(step_count));
            class_ids[first_index..end_index].fill(Some(class_id));

            let allowed_steps = start..end + MAX_EVENT_DELAY.as_secs_f32() * STEP_RATE;
            if let Some(movement) = movement
                && allowed_steps.end > 0.0
                && start < step_count as f32
            {
                let hand_count = stream.frames[visible.clone()].iter().flatten().count();
                let is_required = visible == frames
                    && hand_count as f32 >= MIN_VISIBLE_FRACTION * frames.len() as f32;
                let is_click = matches!(movement, Movement::ClickOne | Movement::ClickTwo);
                let latest_seconds =
                    if is_click { LATEST_CLICK_REPORT_SECONDS } else { LATEST_REPORT_SECONDS };
                let required_steps = start + EARLIEST_REPORT_FRACTION * (end - start)
                    ..end + latest_seconds * STEP_RATE;
                targets.push(MovementTarget {
                    movement,
                    allowed_steps,
                    required_steps: is_required.then_some(required_steps),
                });
            }
        }
        Self { features, class_ids, targets }
    }
}

/// Captures frames at a random rate, with tracking gaps, and extracts their features.
fn simulate_camera(
    stream: &LabelledStream,
    mapping: &TimeMapping,
    transform: &HandTransform,
    step_count: usize,
    rng: &mut impl Rng,
) -> Vec<f32> {
    let frame_rate = if rng.random_bool(0.5) { STEP_RATE } else { rng.random_range(7.0..24.0) };
    let timing_jitter = if rng.random_bool(0.3) { 0.3 } else { 0.0 };
    // The service tracks at a lower rate than the dataset's tracker did, and loses fast hands more.
    let loss_rate = rng.random_range(-1.0..1.0f32).max(0.0);
    let feature_count = step_count * MovementFeatureExtractor::FEATURE_COUNT;
    let mut features = Vec::with_capacity(feature_count);
    let mut extractor = MovementFeatureExtractor::default();
    let (mut time, mut previous_centre, mut is_lost) = (0.0, None::<Point>, false);
    while features.len() < feature_count {
        let hand = mapping.to_frame_index(time).and_then(|index| stream.frames[index].as_ref());
        let centre = hand.map(|hand| hand.landmarks.palm_centre());
        let shift = hand.zip(previous_centre).map_or(0.0, |(hand, previous)| {
            hand.landmarks.palm_centre().distance(previous) / hand.landmarks.palm_length()
        });
        previous_centre = centre;
        is_lost = rng.random::<f32>()
            < if is_lost { 0.35 } else { loss_rate * (0.04 + 0.4 * shift.min(1.0)) };
        let hand = hand.filter(|_| !is_lost).map(|hand| transform.apply(hand, time, rng));
        extractor.process_frame(Duration::from_secs_f32(time), hand.as_ref(), |step| {
            features.extend(step)
        });
        time += (1.0 + timing_jitter * rng.random_range(-1.0..1.0)) / frame_rate;
    }
    features.truncate(feature_count);
    features
}

impl TimeMapping {
    fn sample(
        stream: &LabelledStream,
        focus: Option<&LabelledSegment>,
        anchor_frame: usize,
        anchor_step: usize,
        rng: &mut impl Rng,
    ) -> Self {
        let frames_per_second = SOURCE_RATE * rng.random_range(-0.4..0.3f32).exp();
        let first_frame = anchor_frame as f32 + rng.random::<f32>() * 2.5
            - anchor_step as f32 / STEP_RATE * frames_per_second;
        let inner = focus.map_or_else(
            || anchor_frame.saturating_sub(rng.random_range(10..60))..anchor_frame,
            LabelledSegment::frame_range,
        );
        let margins = [(); 2].map(|()| rng.random_range(0..12usize).saturating_sub(5));
        let (mut used_frames, frame_count) = (0..stream.frames.len(), stream.frames.len());
        let (cuts_start, cuts_end) = match rng.random_range(0..10) {
            0..3 => (true, true),
            3 => (true, false),
            4 => (false, true),
            _ => (false, false),
        };
        if cuts_start {
            used_frames.start = inner.start.saturating_sub(margins[0]).min(frame_count - 1);
        }
        if cuts_end {
            used_frames.end = (inner.end + margins[1]).clamp(used_frames.start + 1, frame_count);
        }
        let edge_modes = [(); 2]
            .map(|()| if rng.random_bool(0.3) { EdgeMode::HoldStill } else { EdgeMode::NoHand });
        Self { first_frame, frames_per_second, used_frames, edge_modes }
    }

    fn to_frame_index(&self, seconds: f32) -> Option<usize> {
        let frame = self.first_frame + seconds * self.frames_per_second;
        let (edge_mode, edge_index) = if frame < self.used_frames.start as f32 {
            (self.edge_modes[0], self.used_frames.start)
        } else if frame as usize >= self.used_frames.end {
            (self.edge_modes[1], self.used_frames.end - 1)
        } else {
            return Some(frame as usize);
        };
        matches!(edge_mode, EdgeMode::HoldStill).then_some(edge_index)
    }

    fn to_step(&self, frame_index: usize) -> f32 {
        (frame_index as f32 - self.first_frame) / self.frames_per_second * STEP_RATE
    }
}
