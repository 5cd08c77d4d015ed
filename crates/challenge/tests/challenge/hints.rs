//! Hints on framing, lighting and fingers.

use gaptcha_challenge::Hint;
use gaptcha_hand::{Frame, Hand, Pose, Size};

use crate::fixtures::{ViewPoint, make_blank_frame, make_hand};
use crate::harness::ChallengeHarness;

#[test]
fn hints_say_where_to_go_as_the_visitor_sees_it() {
    let cases = [
        ([0.6, 0.5], 0.15, Pose::One, None),
        ([0.6, 0.5], 0.15, Pose::Two, Some(Hint::MoveToRing)),
        ([0.6, 0.6], 0.5, Pose::One, Some(Hint::TooNear)),
        ([0.6, 0.5], 0.04, Pose::One, Some(Hint::TooFar)),
        ([0.01, 0.5], 0.15, Pose::One, Some(Hint::MoveRight)),
        ([1.32, 0.5], 0.15, Pose::One, Some(Hint::MoveLeft)),
        ([0.6, 0.1], 0.15, Pose::One, Some(Hint::MoveDown)),
        ([0.6, 0.98], 0.15, Pose::One, Some(Hint::MoveUp)),
    ];
    for ([x, y], length, pose, hint) in cases {
        let mut harness = ChallengeHarness::from_script("two@0.1:0.1");
        (harness.palm, harness.palm_length) = (ViewPoint::new(x, y), length);
        harness.send_pose(pose, 12);
        assert_eq!(harness.get_progress().hint, hint);
    }
}

#[test]
fn a_missing_hand_hint_is_debounced() {
    for (intensity, hint) in [(128, Hint::NoHand), (15, Hint::TooDark)] {
        let mut harness = ChallengeHarness::from_script("two");
        harness.frame = make_blank_frame(64, 48, intensity);
        harness.send_pose(Pose::One, 6);
        harness.send_frames(None, 2);
        assert_eq!(harness.get_progress().hint, None);
        harness.send_frames(None, 6);
        assert_eq!(harness.get_progress().hint, Some(hint));
    }
}

/// A frame whose colour is `get_colour` of each pixel's position in the view.
fn make_frame(get_colour: impl Fn(ViewPoint) -> [u8; 3]) -> Frame {
    let size = Size { width: 160, height: 120 };
    let to_view =
        |index: u32| ViewPoint::new((159 - index % 160) as f32, (index / 160) as f32) / 120.0;
    Frame::new(size, (0..160 * 120).flat_map(|index| get_colour(to_view(index))).collect())
}

#[test]
fn lighting_hints_name_the_cause_with_or_without_a_detected_hand() {
    const SKIN: [u8; 3] = [170, 120, 90];
    let centre = ViewPoint::new(0.67, 0.5);
    // The subject's radius and colour, the background's colour, and the hints.
    let cases = [
        (0.5, [250; 3], [120; 3], Hint::Glare, Some(Hint::Glare)),
        (0.5, [40, 30, 25], [250; 3], Hint::Backlight, Some(Hint::Backlight)),
        // Dark skin in even light is not backlit, and a white wall is not glare.
        (0.1, [60, 40, 30], [150; 3], Hint::NoHand, None),
        (0.1, SKIN, [230; 3], Hint::NoHand, None),
        (0.25, SKIN, [120; 3], Hint::NoHand, Some(Hint::HandBeforeFace)),
    ];
    for (radius, subject, background, without_hand, with_hand) in cases {
        let mut harness = ChallengeHarness::from_script("fist");
        harness.frame =
            make_frame(|point| if point.distance(centre) < radius { subject } else { background });
        (harness.palm, harness.palm_length) = (centre, 0.25);
        harness.send_frames(None, 8);
        assert_eq!(harness.get_progress().hint, Some(without_hand), "{subject:?}");
        harness.send_pose(Pose::None, 12);
        assert_eq!(harness.get_progress().hint, None, "{subject:?}");
        harness.send_pose(Pose::None, 16);
        assert_eq!(harness.get_progress().hint, with_hand, "{subject:?}");
    }
}

#[test]
fn a_nearly_correct_pose_gets_a_finger_hint_after_two_seconds() {
    // The prompt, the index to little fingers' flexion, and the thumb tip's x in palm lengths.
    let cases = [
        ("four", [10.0, 10.0, 10.0, 10.0], -0.8, Some(Hint::TuckThumb)),
        ("ell", [10.0, 120.0, 120.0, 120.0], 0.0, Some(Hint::ExtendThumb)),
        ("two", [10.0, 90.0, 120.0, 120.0], 0.0, Some(Hint::StraightenFingers)),
        ("two", [10.0, 10.0, 40.0, 120.0], 0.0, Some(Hint::CurlFingers)),
        ("three", [10.0, 10.0, 120.0, 120.0], 0.0, Some(Hint::ExtendThumb)),
        ("three", [10.0, 10.0, 10.0, 120.0], -0.8, Some(Hint::TuckThumb)),
        ("palm", [130.0, 130.0, 130.0, 130.0], 0.0, None),
        ("thumbs_up", [120.0, 120.0, 120.0, 120.0], -1.0, None),
    ];
    for (prompt, [index, middle, ring, little], thumb_x, expected) in cases {
        let mut harness = ChallengeHarness::from_script(prompt);
        let (size, length) = (harness.frame.size(), harness.palm_length);
        let mut hand = Hand {
            flexion_angles: [0.0, index, middle, ring, little],
            ..make_hand(Pose::None, harness.palm, length, size)
        };
        hand.landmarks.0[4] = size.to_frame(harness.palm + ViewPoint::new(thumb_x, 0.0) * length);
        harness.send_frames(Some(hand), 12);
        // A frame without the hand does not restart the two seconds.
        harness.send_frames(None, 1);
        harness.send_frames(Some(hand), 10);
        assert_eq!(harness.get_progress().hint, None, "{prompt}");
        harness.send_frames(Some(hand), 4);
        assert_eq!(harness.get_progress().hint, expected, "{prompt}");
    }
}
