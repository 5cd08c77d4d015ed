//! The search policy, with a fake in place of the networks.

use super::*;
use crate::{Finger, Landmarks, Point};

#[derive(Clone, Copy)]
struct FakeHand {
    hand: Hand,
    /// The detector finds it only in windows whose side is at most this long.
    max_window_side: f32,
    /// The landmark model reads no pose from a crop whose side is shorter than this.
    min_crop_side: f32,
}

#[derive(Default)]
struct FakeInference {
    hands: Vec<FakeHand>,
    detector_run_count: usize,
}

fn make_hand(x: f32, y: f32, palm_length: f32, pose: Pose) -> FakeHand {
    let mut points = [Point::new(x, y); Landmarks::COUNT];
    points[0].y += palm_length / 2.0;
    Finger::ALL.iter().for_each(|finger| points[finger.chain()[1]].y -= palm_length / 2.0);
    FakeHand {
        hand: Hand::new(Landmarks(points), pose),
        max_window_side: f32::MAX,
        min_crop_side: 0.0,
    }
}

fn make_frame() -> Frame {
    Frame::new(Size { width: 480, height: 360 }, [120, 100, 80].repeat(480 * 360))
}

fn contains_hand(roi: Roi, fake: &FakeHand) -> bool {
    let offset = fake.hand.landmarks.palm_centre() - roi.centre;
    offset.x.abs().max(offset.y.abs()) < roi.side_length / 2.0
}

impl HandInference for FakeInference {
    fn detect_palms(&mut self, _: &Frame, window: DetectionWindow) -> PalmDetections {
        self.detector_run_count += 1;
        let mut palms = (self.hands.iter())
            .filter(|fake| contains_hand(window.roi, fake))
            .filter(|fake| window.roi.side_length <= fake.max_window_side)
            .map(|fake| Roi::from_landmarks(&fake.hand.landmarks))
            .map(|hand_roi| PalmDetection { score: 0.9, hand_roi });
        [(); MAX_PALMS].map(|()| palms.next())
    }

    fn estimate_hand(&mut self, _: &Frame, roi: Roi) -> Hand {
        let absent = Hand { presence: 0.0, ..make_hand(0.0, 0.0, 1.0, Pose::None).hand };
        match self.hands.iter().find(|fake| contains_hand(roi, fake)) {
            Some(fake) if roi.side_length < fake.min_crop_side => {
                Hand::new(fake.hand.landmarks, Pose::None)
            }
            Some(fake) => fake.hand,
            None => absent,
        }
    }
}

impl FakeInference {
    fn new(hands: &[FakeHand]) -> Self {
        Self { hands: hands.to_vec(), detector_run_count: 0 }
    }

    fn detect_pose(&mut self) -> Option<Pose> {
        HandSearch { inference: self, frame: &make_frame() }.detect_hand().map(|hand| hand.pose)
    }

    /// Returns the pose in the last of `frame_count` frames.
    fn track_frames(&mut self, state: &mut TrackingState, frame_count: usize) -> Option<Pose> {
        let frame = make_frame();
        let mut search = HandSearch { inference: self, frame: &frame };
        (0..frame_count).fold(None, |_, _| search.track_hand(state)).map(|hand| hand.pose)
    }
}

#[test]
fn selects_the_highest_hand_in_the_coarse_pass() {
    let mut inference = FakeInference::new(&[
        make_hand(350.0, 250.0, 60.0, Pose::Fist),
        make_hand(100.0, 100.0, 40.0, Pose::Two),
    ]);
    assert_eq!(inference.detect_pose(), Some(Pose::Two));
    assert_eq!(inference.detector_run_count, 1);
}

#[test]
fn fallback_passes_cover_every_corner() {
    for (x, y) in [(15.0, 15.0), (465.0, 15.0), (15.0, 345.0), (465.0, 345.0), (240.0, 180.0)] {
        let distant = FakeHand { max_window_side: 300.0, ..make_hand(x, y, 24.0, Pose::One) };
        let mut inference = FakeInference::new(&[distant]);
        assert!(inference.detect_pose().is_some(), "{x}, {y}");
        let pose = inference.track_frames(&mut TrackingState::default(), 2 * WINDOW_COUNT);
        assert!(pose.is_some(), "{x}, {y}");
    }
}

#[test]
fn tracking_runs_the_detector_at_most_once_per_frame_and_not_for_a_confident_hand() {
    let mut empty = FakeInference::default();
    let mut confident = FakeInference::new(&[make_hand(200.0, 150.0, 60.0, Pose::Palm)]);
    assert_eq!(empty.track_frames(&mut TrackingState::default(), 30), None);
    assert_eq!(confident.track_frames(&mut TrackingState::default(), 30), Some(Pose::Palm));
    assert_eq!((empty.detector_run_count, confident.detector_run_count), (30, 1));
}

#[test]
fn tracking_switches_from_a_resting_or_tiny_hand_to_a_raised_hand() {
    for first in
        [make_hand(400.0, 320.0, 50.0, Pose::Fist), make_hand(400.0, 60.0, 12.0, Pose::Fist)]
    {
        let (mut inference, mut state) = (FakeInference::new(&[first]), TrackingState::default());
        assert_eq!(inference.track_frames(&mut state, 3), Some(Pose::Fist));
        inference.hands.push(make_hand(120.0, 150.0, 60.0, Pose::Two));
        let pose = inference.track_frames(&mut state, REDETECTION_INTERVAL);
        assert_eq!(pose, Some(Pose::Two));
    }
}

#[test]
fn a_probe_finds_a_near_hand_that_the_detector_misses_only_if_it_shows_a_pose() {
    for (pose, expected) in [(Pose::ThumbsUp, Some(Pose::ThumbsUp)), (Pose::None, None)] {
        let near = FakeHand { max_window_side: 0.0, ..make_hand(120.0, 200.0, 110.0, pose) };
        let mut inference = FakeInference::new(&[near]);
        assert_eq!(inference.detect_pose(), expected);
        assert_eq!(inference.track_frames(&mut TrackingState::default(), 4), expected);
    }
}

#[test]
fn a_wider_crop_recovers_a_pose_that_the_tracking_crop_truncates() {
    let hand = make_hand(200.0, 150.0, 40.0, Pose::ThumbsUp);
    let min_crop_side = 1.3 * Roi::from_landmarks(&hand.hand.landmarks).side_length;
    let mut inference = FakeInference::new(&[FakeHand { min_crop_side, ..hand }]);
    assert_eq!(inference.detect_pose(), Some(Pose::ThumbsUp));
    let pose = inference.track_frames(&mut TrackingState::default(), 1 + REDETECTION_INTERVAL / 2);
    assert_eq!(pose, Some(Pose::ThumbsUp));
}

#[test]
fn a_lower_hand_with_a_pose_replaces_an_idle_hand_after_a_second() {
    let mut inference = FakeInference::new(&[
        make_hand(380.0, 80.0, 30.0, Pose::None),
        make_hand(100.0, 220.0, 30.0, Pose::Two),
    ]);
    assert_eq!(inference.detect_pose(), Some(Pose::Two));
    let mut state = TrackingState::default();
    assert_eq!(inference.track_frames(&mut state, IDLE_FRAME_COUNT), Some(Pose::None));
    assert_eq!(inference.track_frames(&mut state, 2 * REDETECTION_INTERVAL), Some(Pose::Two));
}
