//! The chase. Its error rates are measured by the simulations under bench/.

use gaptcha_challenge::{ChallengeConfig, Hop, Prompt, Reason, Variant};
use gaptcha_hand::Pose;

use crate::fixtures::{FINGERTIP_OFFSET, ViewPoint, make_blank_frame};
use crate::harness::{ChallengeHarness, to_view_point};

fn advance_to_chase(seed: u64) -> ChallengeHarness {
    let mut harness =
        ChallengeHarness::new_random(&ChallengeConfig::default(), Variant::Standard, seed);
    while harness.answer_prompt().is_some() {}
    harness
}

fn get_hops(harness: &mut ChallengeHarness) -> Vec<Hop> {
    match harness.get_progress().prompt {
        Some(Prompt::Chase { hops, .. }) => hops,
        other => panic!("not the chase: {other:?}"),
    }
}

fn point_at(harness: &mut ChallengeHarness, fingertip: ViewPoint) {
    harness.palm = fingertip - FINGERTIP_OFFSET * harness.palm_length;
    harness.send_pose(Pose::One, 1);
}

/// Jumps to each hop's end `lag` milliseconds after the hop is half made.
fn follow_target(harness: &mut ChallengeHarness, lag: u32) {
    let now = harness.get_progress().now;
    let made = |hop: &Hop| hop.end == 0 || hop.start.midpoint(hop.end) + lag <= now;
    let hop = get_hops(harness).into_iter().rfind(made).expect("the first hop is always made");
    point_at(harness, to_view_point(hop.to));
}

#[test]
fn a_lag_of_up_to_a_second_is_tolerated() {
    for (lag, expected) in [(0, Reason::Passed), (900, Reason::Passed), (1800, Reason::LostRabbit)]
    {
        for seed in 0..10 {
            let mut harness = advance_to_chase(seed);
            while harness.get_reason().is_none() {
                follow_target(&mut harness, lag);
            }
            assert_eq!(harness.get_reason(), Some(expected), "lag {lag}, seed {seed}");
        }
    }
}

#[test]
fn the_rabbit_waits_for_the_finger_and_reveals_hops_only_just_ahead() {
    let mut harness = advance_to_chase(1);
    (0..36).for_each(|_| point_at(&mut harness, ViewPoint::new(0.0, 1.0)));
    assert_eq!(get_hops(&mut harness).len(), 1);
    let mut hop_count = 0;
    while harness.get_reason().is_none() {
        let (now, hops) = (harness.get_progress().now, get_hops(&mut harness));
        assert!(hops.iter().all(|hop| hop.start <= now + 501));
        hop_count = hops.len();
        follow_target(&mut harness, 300);
    }
    assert!(hop_count > 5);
}

#[test]
fn a_missed_chase_gets_a_second_attempt() {
    let mut harness = advance_to_chase(2);
    let start_point = get_hops(&mut harness)[0];
    while get_hops(&mut harness)[0] == start_point {
        point_at(&mut harness, to_view_point(start_point.to));
    }
    while harness.get_reason().is_none() {
        follow_target(&mut harness, 300);
    }
    assert_eq!(harness.get_reason(), Some(Reason::Passed));
}

#[test]
fn a_few_frames_on_the_rabbit_are_not_enough() {
    let mut harness = advance_to_chase(3);
    while harness.get_reason().is_none() {
        follow_target(&mut harness, 0);
        harness.send_frames(None, 11);
    }
    assert_eq!(harness.get_reason(), Some(Reason::LostRabbit));
}

#[test]
fn rotating_the_phone_restarts_the_chase_inside_the_new_view() {
    let mut harness = advance_to_chase(4);
    (0..24).for_each(|_| follow_target(&mut harness, 300));
    harness.frame = make_blank_frame(48, 64, 128);
    point_at(&mut harness, ViewPoint::new(0.0, 0.0));
    assert_eq!(get_hops(&mut harness).len(), 1);
    while harness.get_reason().is_none() {
        assert!(get_hops(&mut harness).iter().all(|hop| hop.to[0] < 0.9));
        follow_target(&mut harness, 300);
    }
    assert_eq!(harness.get_reason(), Some(Reason::Passed));
}
