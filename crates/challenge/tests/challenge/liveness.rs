//! The liveness outcomes. The models' error rates on real footage are measured under bench/.

use std::time::Duration;

use gaptcha_challenge::LivenessOutcome::{Confirmed, Inconclusive, Rejected};
use gaptcha_challenge::{
    Challenge, ChallengeConfig, DecisionThresholds, LivenessEvidence, LivenessModels,
    LivenessScores, MotionMeter, Reason, Status, Variant, Verdict,
};
use gaptcha_hand::{Frame, Hand, Point, Pose, Size};
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};

use crate::fixtures::{ViewPoint, make_blank_frame, make_hand};
use crate::harness::ChallengeHarness;

const SIZE: Size = Size { width: 128, height: 96 };
const LIVE_SCORES: LivenessScores = LivenessScores {
    has_frame_rate: true,
    observed_transition_count: 2,
    appearance_score: -5.0,
    motion_features: [0.0; LivenessScores::MOTION_FEATURE_COUNT],
    motion_score: -5.0,
};

/// A textured frame and a hand with its palm at `y`. Both are functions of `pose`.
fn make_still(pose: Pose, y: f32) -> (Frame, Hand) {
    let rng = &mut ChaCha8Rng::seed_from_u64(pose as u64);
    let frequency = Point::new(0.35, 0.0).rotated(pose as usize as f32);
    let pixels = (0..SIZE.width * SIZE.height).flat_map(|index| {
        let point: Point = Point::new((index % SIZE.width) as f32, (index / SIZE.width) as f32);
        [(128.0 + 40.0 * point.dot(frequency).sin() + 30.0 * (0.3 * point.y).cos()) as u8; 3]
    });
    let mut hand = make_hand(pose, ViewPoint::new(0.6, y), 0.25, SIZE);
    for joint in [2, 3, 4, 6, 7, 10, 11, 12, 14, 15, 16, 18, 19, 20] {
        hand.landmarks.0[joint] = hand.landmarks.0[joint]
            + Point::new(rng.random_range(-15.0..15.0), rng.random_range(-25.0..0.0));
    }
    // The tracker's appearance features change with the image.
    hand.appearance.0 = std::array::from_fn(|_| rng.random_range(-0.7..0.7));
    (Frame::new(SIZE, pixels.collect()), hand)
}

/// The scores of 48 frames in which the pose alternates every 12. The first `hidden_count` frames
/// of each pose have no hand.
fn score_slideshow(frame_rate: u32, hidden_count: u32, y: f32) -> LivenessScores {
    let (mut meter, mut evidence) = (MotionMeter::default(), LivenessEvidence::default());
    for index in 0..48 {
        let (frame, hand) = make_still([Pose::One, Pose::Two][index as usize / 12 % 2], y);
        let (timestamp, hand) = (
            Duration::from_secs(1) * index / frame_rate,
            (index % 12 >= hidden_count).then_some(&hand),
        );
        let window = meter.process_frame(timestamp, &frame, hand);
        evidence.record_frame(LivenessModels::built_in(), timestamp, hand, window.as_ref());
    }
    evidence.compute_scores(LivenessModels::built_in())
}

#[test]
fn confirmation_needs_every_kind_of_evidence() {
    let edited =
        |motion_features| LivenessScores { motion_score: 20.0, motion_features, ..LIVE_SCORES };
    let cases = [
        (LIVE_SCORES, Confirmed),
        (
            LivenessScores { has_frame_rate: false, ..LIVE_SCORES },
            Inconclusive(Reason::LowFrameRate),
        ),
        (
            LivenessScores { observed_transition_count: 1, ..LIVE_SCORES },
            Inconclusive(Reason::TooFewTransitions),
        ),
        (
            LivenessScores { appearance_score: 1.0, ..LIVE_SCORES },
            Inconclusive(Reason::Inconclusive),
        ),
        (LivenessScores { motion_score: 2.0, ..LIVE_SCORES }, Inconclusive(Reason::Inconclusive)),
        (
            LivenessScores { motion_score: f32::NAN, ..LIVE_SCORES },
            Inconclusive(Reason::Inconclusive),
        ),
        (LivenessScores { appearance_score: 5.0, ..LIVE_SCORES }, Rejected(Reason::SyntheticHand)),
        (edited([1.0, 0.0, 0.0, 0.0, 0.0]), Rejected(Reason::PosesCut)),
        (edited([0.0, 0.0, 1.0, 0.0, 0.0]), Rejected(Reason::RigidHand)),
        (edited([0.0, 0.0, 0.0, 1.0, 0.0]), Rejected(Reason::Looped)),
        // At a low frame rate, a real change of pose looks like a cut.
        (
            LivenessScores { has_frame_rate: false, ..edited([1.0; 5]) },
            Inconclusive(Reason::LowFrameRate),
        ),
    ];
    for (scores, expected) in cases {
        assert_eq!(scores.decide_outcome(&DecisionThresholds::DEFAULT), expected, "{scores:?}");
    }
}

#[test]
fn only_confirmed_liveness_passes() {
    let cases = [
        (Reason::Passed, Confirmed, (Reason::Passed, Some(true))),
        (Reason::Passed, Inconclusive(Reason::LowFrameRate), (Reason::LowFrameRate, None)),
        (Reason::Passed, Rejected(Reason::Looped), (Reason::Looped, Some(false))),
        (Reason::TimedOut, Confirmed, (Reason::TimedOut, Some(true))),
        (Reason::TimedOut, Inconclusive(Reason::LowFrameRate), (Reason::TimedOut, None)),
    ];
    for (step_result, outcome, (reason, live)) in cases {
        assert_eq!(Verdict::new(step_result, Some(outcome)), Verdict { reason, step_result, live });
    }
}

#[test]
fn the_minimum_frame_rate_is_six() {
    for (frame_rate, expected) in [(3, false), (5, false), (6, true), (12, true)] {
        assert_eq!(
            score_slideshow(frame_rate, 0, 0.5).has_frame_rate,
            expected,
            "{frame_rate} fps"
        );
    }
}

#[test]
fn a_transition_behind_a_gap_is_observed_only_if_the_hand_left_the_frame() {
    for (hidden_count, y, expected) in [(0, 0.5, 3), (1, 0.5, 3), (6, 0.5, 0), (6, 0.95, 3)] {
        let scores = score_slideshow(12, hidden_count, y);
        assert_eq!(scores.observed_transition_count, expected, "{hidden_count} hidden at y = {y}");
    }
}

#[test]
fn the_motion_score_does_not_confirm_a_slideshow() {
    for frame_rate in [6, 12] {
        let scores = score_slideshow(frame_rate, 0, 0.5);
        assert!(scores.motion_score > DecisionThresholds::DEFAULT.motion[0], "{scores:?}");
    }
}

#[test]
fn unconfirmed_liveness_adds_three_steps_and_does_not_pass() {
    for (variant, step_count) in [(Variant::Still, 6), (Variant::Poses, 7)] {
        let mut harness = ChallengeHarness::from_script("fist");
        harness.challenge = Challenge::new_random(
            &ChallengeConfig::default(),
            variant,
            &mut ChaCha8Rng::seed_from_u64(1),
        );
        harness.send_pose(Pose::None, 1);
        assert_eq!(std::iter::from_fn(|| harness.answer_prompt()).count(), step_count + 3);
        let Status::Ended(verdict) = harness.challenge.advance_time(harness.now) else {
            panic!("it is still running")
        };
        assert!(verdict.has_completed_steps() && !verdict.passed(), "{verdict:?}");
    }
}

#[test]
fn degenerate_frames_and_landmarks_give_finite_measurements() {
    let rng = &mut ChaCha8Rng::seed_from_u64(1);
    let (mut meter, mut windows) = (MotionMeter::default(), Vec::new());
    for index in 0..400 {
        let (width, height) = [(16, 16), (1280, 16), (16, 400), (64, 48)][rng.random_range(0..4)];
        let frame = make_blank_frame(width, height, rng.random());
        let (centre, palm_length) = (
            ViewPoint::new(rng.random_range(-3.0..4.0), rng.random_range(-3.0..4.0)),
            rng.random_range(-0.5f32..3.0).max(0.0),
        );
        let hand = make_hand(Pose::ALL[index as usize / 5 % 3], centre, palm_length, frame.size());
        windows.extend(meter.process_frame(Duration::from_millis(index * 80), &frame, Some(&hand)));
    }
    assert!(windows.len() > 300);
    assert!(windows.iter().flat_map(|window| window.values).all(f32::is_finite));
}
