//! Resamples a stream of landmarks to the movement model's rate, and computes each step's input.

use std::time::Duration;

use crate::{Finger, Landmarks, Point};

/// A frame that arrives this many seconds before a step is due completes that step, so that
/// rounding does not delay every step by a frame when the two rates are equal.
const TIME_TOLERANCE: f64 = 0.002;
/// Landmarks are interpolated between frames up to this many seconds apart.
const MAX_INTERPOLATION_GAP: f64 = 0.3;
/// Otherwise a step takes the hand of a frame within this many seconds, or has none.
const MAX_NEAREST_OFFSET: f64 = 0.07;
/// After a pause in the stream, at most this many steps are emitted. It exceeds the built-in
/// model's receptive field, and bounds the work for one frame.
const MAX_STEPS_PER_FRAME: u64 = 36;
/// Motion is measured across a tracking gap of up to this many steps. A throw often has one.
const MAX_GAP_STEPS: u64 = 6;
/// The weight of each step in the moving average of the palm's length, which foreshortening
/// makes noisy.
const SCALE_SMOOTHING: f32 = 0.25;
/// Bounds each feature, so that a tracking glitch cannot dominate a window.
const MAX_FEATURE: f32 = 5.0;

/// The pairs of landmarks whose distance is a feature, with its typical value in palm lengths:
/// each tip to the wrist and to its knuckle, the thumb to each tip, and the index to the middle tip.
#[rustfmt::skip]
const DISTANCE_PAIRS: [(usize, usize, f32); 15] = [
    (4, 0, 1.1), (8, 0, 1.4), (12, 0, 1.3), (16, 0, 1.0), (20, 0, 1.0),
    (4, 2, 0.6), (8, 5, 0.6), (12, 9, 0.5), (16, 13, 0.4), (20, 17, 0.4),
    (4, 8, 0.7), (4, 12, 0.7), (4, 16, 0.5), (4, 20, 0.6), (8, 12, 0.5),
];

/// Converts frames at any rate into feature vectors at [`STEP_RATE`](Self::STEP_RATE).
///
/// Lengths are in palm lengths, so the frame's size and the hand's position do not matter.
#[derive(Clone, Debug, Default)]
pub struct MovementFeatureExtractor {
    start_time: Option<Duration>,
    /// The previous frame's time, in seconds since `start_time`, and its hand.
    previous_frame: (f64, Option<Landmarks>),
    step_index: u64,
    last_hand: Option<HandState>,
}

/// The hand in the latest step that had one.
#[derive(Clone, Copy, Debug)]
struct HandState {
    step_index: u64,
    palm_centre: Point,
    tip_centre: Point,
    scale: f32,
}

impl MovementFeatureExtractor {
    /// Steps per second.
    pub const STEP_RATE: f32 = 12.0;
    /// Presence, relative coordinates, distances, two velocities and the change of scale.
    pub const FEATURE_COUNT: usize = 1 + 2 * Landmarks::COUNT + DISTANCE_PAIRS.len() + 4 + 1;

    /// Takes the next frame, and calls `on_step` for each step up to `timestamp`. The first frame
    /// is step 0. A step without a hand is all zeros.
    pub fn process_frame(
        &mut self,
        timestamp: Duration,
        landmarks: Option<&Landmarks>,
        mut on_step: impl FnMut(&[f32; Self::FEATURE_COUNT]),
    ) {
        let start_time = *self.start_time.get_or_insert(timestamp);
        let frame = (timestamp.saturating_sub(start_time).as_secs_f64(), landmarks.copied());
        let step_rate = f64::from(Self::STEP_RATE);
        let step_count = ((frame.0 + TIME_TOLERANCE) * step_rate) as u64 + 1;
        self.step_index = self.step_index.max(step_count.saturating_sub(MAX_STEPS_PER_FRAME));
        while self.step_index < step_count {
            let hand =
                interpolate_hand(&self.previous_frame, &frame, self.step_index as f64 / step_rate);
            on_step(&hand.map_or([0.0; Self::FEATURE_COUNT], |hand| self.compute_features(&hand)));
            self.step_index += 1;
        }
        self.previous_frame = frame;
    }

    fn compute_features(&mut self, hand: &Landmarks) -> [f32; Self::FEATURE_COUNT] {
        let palm_length = hand.palm_length().max(1e-3);
        let [_, tips @ ..] = Finger::ALL.map(|finger| hand.tip(finger));
        let mut current = HandState {
            step_index: self.step_index,
            palm_centre: hand.palm_centre(),
            tip_centre: Point::mean(tips),
            scale: palm_length,
        };
        let is_recent = |last: &HandState| self.step_index - last.step_index <= MAX_GAP_STEPS;
        let previous = self.last_hand.filter(is_recent).unwrap_or(current);
        current.scale = previous.scale + SCALE_SMOOTHING * (palm_length - previous.scale);
        self.last_hand = Some(current);

        let offsets = hand.0.map(|point| (point - current.palm_centre) * (1.5 / current.scale));
        // The inverse hyperbolic sine resolves slow motion and compresses fast motion.
        let velocities =
            [current.palm_centre - previous.palm_centre, current.tip_centre - previous.tip_centre]
                .into_iter()
                .flat_map(|shift| [shift.x, shift.y])
                .map(|shift| (5.0 * shift / current.scale).asinh());
        let distances = DISTANCE_PAIRS.map(|(from, to, typical)| {
            2.5 * (hand.0[from].distance(hand.0[to]) / palm_length - typical)
        });
        let mut values = [1.0, 5.0 * (palm_length / previous.scale).ln()]
            .into_iter()
            .chain(velocities)
            .chain(distances)
            .chain(offsets.into_iter().flat_map(|offset| [offset.x, offset.y]));
        std::array::from_fn(|_| values.next().unwrap_or_default().clamp(-MAX_FEATURE, MAX_FEATURE))
    }
}

/// The hand at `time`, which lies between the frames `before` and `after`.
fn interpolate_hand(
    before: &(f64, Option<Landmarks>),
    after: &(f64, Option<Landmarks>),
    time: f64,
) -> Option<Landmarks> {
    let gap = after.0 - before.0;
    if let (Some(from), Some(to)) = (&before.1, &after.1)
        && gap > 0.0
        && gap <= MAX_INTERPOLATION_GAP
    {
        let fraction = ((time - before.0) / gap).min(1.0) as f32;
        return Some(Landmarks(std::array::from_fn(|i| {
            from.0[i] + (to.0[i] - from.0[i]) * fraction
        })));
    }
    [after, before]
        .into_iter()
        .find_map(|frame| frame.1.filter(|_| (frame.0 - time).abs() <= MAX_NEAREST_OFFSET))
}
