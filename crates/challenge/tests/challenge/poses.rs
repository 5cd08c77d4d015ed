//! Poses, rings, deadlines and wrong poses.

use std::collections::BTreeSet;
use std::time::Duration;

use gaptcha_challenge::{ChallengeConfig, OptionalPose, Prompt, Reason, Variant};
use gaptcha_hand::Pose::{self, Call, Fist, Four, One, Palm, Three, Two};

use crate::fixtures::{ViewPoint, make_blank_frame, make_hand};
use crate::harness::{ChallengeHarness, to_view_point};

#[test]
fn held_poses_pass_in_order_with_two_wrong_poses_allowed() {
    let passed = Some(Reason::Passed);
    let cases: [(&[Pose], _); 7] = [
        (&[Fist, Two], passed),
        (&[Two, Fist], None),
        (&[Pose::None, Palm, One, Three, Fist, Two], passed),
        (&[Palm, One, Fist, Three, Two], passed),
        (&[Palm, One, Fist, Three, Four, Two], Some(Reason::WrongPoses)),
        // What is left over, what is no pose, and a slip made again, all cost nothing.
        (&[Palm, One, Palm, Pose::None, One, Fist, Three, Fist, Three, Two], passed),
        (&[Palm, One, Call, Three, Fist, Two], Some(Reason::WrongPoses)),
    ];
    for (poses, expected) in cases {
        let mut harness = ChallengeHarness::from_script("fist,two");
        poses.iter().for_each(|&pose| harness.send_pose(pose, 6));
        assert_eq!(harness.get_reason(), expected, "{poses:?}");
    }
}

#[test]
fn poses_passed_through_are_neither_right_nor_wrong() {
    let mut harness = ChallengeHarness::from_script("fist");
    for pose in ChallengeConfig::DEFAULT_POSES.repeat(3) {
        harness.send_pose(pose, 3);
    }
    assert_eq!(harness.get_progress().step, 0);
}

/// Sends 12 frames whose probabilities cycle through `distributions`.
fn send_distributions(harness: &mut ChallengeHarness, distributions: &[&[(Pose, f32)]]) {
    for distribution in distributions.iter().cycle().take(12) {
        let mut hand = make_hand(Pose::None, harness.palm, 0.15, harness.frame.size());
        hand.pose_probabilities.0.fill(0.0);
        for &(pose, probability) in *distribution {
            hand.pose_probabilities.0[pose as usize] = probability;
        }
        hand.pose = hand.pose_probabilities.top_pose();
        harness.send_frames(Some(hand), 1);
    }
}

#[test]
fn a_pose_passes_on_its_evidence_although_it_is_not_each_frame_s_top_class() {
    let cases: [(&[&[_]], _); 3] = [
        (&[&[(Two, 0.35), (Pose::None, 0.65)]], Some(Reason::Passed)),
        (&[&[(Two, 0.95), (Three, 0.05)], &[(Two, 0.45), (Three, 0.55)]], Some(Reason::Passed)),
        (&[&[(Two, 0.1), (Pose::None, 0.9)]], None),
    ];
    for (distributions, expected) in cases {
        let mut harness = ChallengeHarness::from_script("two");
        send_distributions(&mut harness, distributions);
        assert_eq!(harness.get_reason(), expected, "{distributions:?}");
    }
}

#[test]
fn an_ambiguous_hand_is_one_guess_and_counts_as_a_wrong_pose() {
    let mut harness = ChallengeHarness::from_script("two");
    harness.send_pose(Palm, 1);
    for other in [One, Three, Four] {
        send_distributions(&mut harness, &[&[(Two, 0.45), (other, 0.55)]]);
    }
    assert_eq!(harness.get_reason(), Some(Reason::WrongPoses));
}

#[test]
fn the_hand_may_leave_the_frame_between_poses() {
    let mut harness = ChallengeHarness::from_script("fist,two,one");
    for pose in [Fist, Two, One] {
        harness.send_frames(None, 48);
        harness.send_pose(pose, 4);
    }
    assert_eq!(harness.get_reason(), Some(Reason::Passed));
}

#[test]
fn a_scripted_ring_is_placed_in_the_unmirrored_frame() {
    let mut harness = ChallengeHarness::from_script("two@0.25:0.5");
    for (x, expected) in [(0.33, None), (1.0, Some(Reason::Passed))] {
        harness.palm = ViewPoint::new(x, 0.5);
        harness.send_pose(Two, 6);
        assert_eq!(harness.get_reason(), expected);
    }
}

#[test]
fn wrong_poses_count_outside_the_ring() {
    let mut harness = ChallengeHarness::from_script("two@0.1:0.1");
    [Palm, One, Fist, Three].into_iter().for_each(|pose| harness.send_pose(pose, 6));
    assert_eq!(harness.get_reason(), Some(Reason::WrongPoses));
}

#[test]
fn random_rings_are_away_from_the_hand_and_leave_it_in_the_picture() {
    for (width, height, length) in [(64, 48, 0.1), (48, 64, 0.3), (48, 48, 0.3), (96, 40, 0.2)] {
        for seed in 0..200 {
            let mut harness =
                ChallengeHarness::new_random(&ChallengeConfig::default(), Variant::Standard, seed);
            (harness.frame, harness.palm_length) = (make_blank_frame(width, height, 128), length);
            let extent = harness.frame.size().view_extent();
            harness.palm = extent / 2.0;
            harness.answer_prompt();
            let Some(Prompt::Pose { ring: Some(ring), .. }) = harness.get_progress().prompt else {
                panic!("the second step has a ring");
            };
            let centre = to_view_point(ring.centre);
            assert!(centre.distance(harness.palm) >= 0.25, "{ring:?} in {width}x{height}");
            assert!(centre.y > 1.2 * length && centre.y < extent.y - 0.5 * length);
            assert!(centre.x > 0.7 * length && centre.x < extent.x - 0.7 * length);
        }
    }
}

#[test]
fn a_ring_stays_when_frames_shrink_and_moves_when_they_rotate() {
    let mut harness = ChallengeHarness::from_script("two@0.1:0.5");
    let mut centre_in = |width, height| {
        harness.frame = make_blank_frame(width, height, 128);
        harness.send_pose(One, 1);
        match harness.get_progress().prompt {
            Some(Prompt::Pose { ring: Some(ring), .. }) => to_view_point(ring.centre),
            other => panic!("{other:?}"),
        }
    };
    assert_eq!(centre_in(480, 360), centre_in(213, 160));
    assert!(centre_in(360, 480).distance(ViewPoint::new(0.9, 0.667)) < 0.01);
}

#[test]
fn the_fourth_aspect_ratio_change_fails_the_challenge() {
    for script in ["two@0.1:0.1", "chase", "two"] {
        let mut harness = ChallengeHarness::from_script(script);
        for (width, height) in [(64, 48), (48, 64), (64, 48), (32, 24), (48, 64)] {
            harness.frame = make_blank_frame(width, height, 128);
            harness.send_pose(One, 1);
        }
        assert_eq!(harness.get_reason(), None, "{script}");
        harness.frame = make_blank_frame(64, 48, 128);
        harness.send_pose(One, 1);
        assert_eq!(harness.get_reason(), Some(Reason::AspectRatioChanged), "{script}");
    }
}

#[test]
fn only_poses_that_the_site_allows_are_requested_and_never_twice_in_a_row() {
    let opted_in =
        ChallengeConfig { extra_poses: vec![OptionalPose::Rock; 2], ..ChallengeConfig::default() };
    for (config, extra) in [(ChallengeConfig::default(), None), (opted_in, Some(Pose::Rock))] {
        let mut requested = BTreeSet::new();
        for seed in 0..40 {
            let mut harness = ChallengeHarness::new_random(&config, Variant::Poses, seed);
            let poses: Vec<_> = std::iter::from_fn(|| harness.answer_prompt()).collect();
            assert!(poses.array_windows().all(|[a, b]| a != b), "{poses:?}");
            requested.extend(poses);
        }
        assert_eq!(requested, ChallengeConfig::DEFAULT_POSES.into_iter().chain(extra).collect());
    }
}

#[test]
fn nothing_is_revealed_or_timed_until_a_hand_is_seen() {
    let mut harness = ChallengeHarness::from_script("fist");
    harness.send_frames(None, 200);
    assert_eq!((harness.get_progress().prompt, harness.challenge.has_started()), (None, false));
    harness.send_pose(Palm, 110);
    assert!(harness.get_progress().prompt.is_some() && harness.challenge.has_started());
    harness.send_pose(Palm, 12);
    assert_eq!(harness.get_reason(), Some(Reason::TimedOut));
}

#[test]
fn an_idle_stream_times_out_and_its_verdict_is_final() {
    for (frames, reason) in [(0, Reason::NoHand), (1, Reason::TimedOut)] {
        let mut harness = ChallengeHarness::from_script("fist");
        harness.send_pose(Palm, frames);
        harness.now += Duration::from_secs(21);
        assert_eq!(harness.get_reason(), Some(reason));
        harness.now = Duration::ZERO;
        harness.send_pose(Fist, 6);
        assert_eq!(harness.challenge.finish().reason, reason);
    }
}
