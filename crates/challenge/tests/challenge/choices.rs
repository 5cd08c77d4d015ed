//! What a visitor may choose: a variant, swaps and more time.

use std::time::Duration;

use gaptcha_challenge::{ChallengeConfig, Prompt, Reason, Variant};
use gaptcha_hand::{Movement, Pose};

use crate::harness::ChallengeHarness;

#[test]
fn variants_without_the_chase_are_longer() {
    for (variant, steps, rings) in [(Variant::Still, 6, 3), (Variant::Poses, 7, 0)] {
        let config =
            ChallengeConfig { movements: vec![Movement::ZoomIn], ..ChallengeConfig::default() };
        let mut harness = ChallengeHarness::new_random(&config, variant, 1);
        let mut ring_count = 0;
        for step in 0..steps {
            let progress = harness.get_progress();
            assert_eq!((progress.step, progress.steps), (step, steps));
            ring_count +=
                u8::from(matches!(progress.prompt, Some(Prompt::Pose { ring: Some(_), .. })));
            harness.answer_prompt();
        }
        assert_eq!((ring_count, harness.get_reason()), (rings, Some(Reason::Passed)));
    }
}

#[test]
fn a_swapped_pose_costs_a_step_and_is_not_asked_again() {
    for seed in 0..50 {
        let mut harness =
            ChallengeHarness::new_random(&ChallengeConfig::default(), Variant::Poses, seed);
        let mut swapped = Vec::new();
        while let Some(Prompt::Pose { pose, .. }) = harness.get_progress().prompt
            && harness.get_progress().can_swap
        {
            swapped.push(pose);
            harness.challenge.swap_step(harness.now);
        }
        let before = harness.get_progress();
        harness.challenge.swap_step(harness.now);
        assert_eq!(harness.get_progress(), before, "a third swap is ignored");
        let requested: Vec<_> = std::iter::from_fn(|| harness.answer_prompt()).collect();
        assert_eq!(
            (swapped.len(), requested.len(), harness.get_reason()),
            (2, 9, Some(Reason::Passed))
        );
        assert!(!requested.iter().any(|pose| swapped.contains(pose)));
    }
}

#[test]
fn a_swap_does_not_reset_the_wrong_pose_count() {
    let mut harness = ChallengeHarness::from_script("rock");
    for pose in [Pose::None, Pose::Ok, Pose::ThumbsDown, Pose::None] {
        harness.send_pose(pose, 6);
    }
    harness.challenge.swap_step(harness.now);
    harness.send_pose(Pose::Ok, 6);
    assert_eq!(harness.get_reason(), Some(Reason::WrongPoses));
}

#[test]
fn the_chase_can_be_swapped_even_after_the_other_swaps_are_spent() {
    let mut harness =
        ChallengeHarness::new_random(&ChallengeConfig::default(), Variant::Standard, 3);
    harness.challenge.swap_step(harness.now);
    harness.challenge.swap_step(harness.now);
    assert_eq!(std::iter::from_fn(|| harness.answer_prompt()).count(), 4);
    std::assert_matches!(harness.get_progress().prompt, Some(Prompt::Chase { .. }));
    harness.challenge.swap_step(harness.now);
    assert_eq!(std::iter::from_fn(|| harness.answer_prompt()).count(), 4);
    assert_eq!(harness.get_reason(), Some(Reason::Passed));
}

#[test]
fn time_is_extended_ten_times_and_later_steps_get_longer() {
    let mut harness = ChallengeHarness::from_script("fist,two");
    harness.send_pose(Pose::Palm, 1);
    let deadline = harness.get_progress().deadline;
    (0..12).for_each(|_| _ = harness.challenge.extend_deadline(harness.now));
    let extended = harness.get_progress();
    assert_eq!((extended.deadline - deadline, extended.can_extend), (200_000, false));
    for wait in [205, 25] {
        harness.now += Duration::from_secs(wait);
        harness.answer_prompt();
    }
    assert_eq!(harness.get_reason(), Some(Reason::Passed));
}

#[test]
fn a_site_that_turns_movements_on_gains_a_step_that_can_be_swapped() {
    let config =
        ChallengeConfig { movements: vec![Movement::ZoomIn], ..ChallengeConfig::default() };
    let mut harness = ChallengeHarness::new_random(&config, Variant::Standard, 1);
    while harness.answer_prompt().is_some() {}
    harness.send_pose(Pose::Palm, 24);
    assert_eq!(
        harness.get_progress().prompt,
        Some(Prompt::Movement { movement: Movement::ZoomIn })
    );
    harness.challenge.swap_step(harness.now);
    assert_eq!(std::iter::from_fn(|| harness.answer_prompt()).count(), 2);
    std::assert_matches!(harness.get_progress().prompt, Some(Prompt::Chase { .. }));
}

#[test]
fn an_excluded_movement_is_never_requested() {
    let get_third_prompt = |movements: &[Movement], seed| {
        let config =
            ChallengeConfig { movements: movements.to_vec(), ..ChallengeConfig::default() };
        let mut harness = ChallengeHarness::new_random(&config, Variant::Standard, seed);
        while harness.answer_prompt().is_some() {}
        harness.get_progress().prompt
    };
    for seed in 0..10 {
        std::assert_matches!(
            get_third_prompt(&[Movement::ClickOne], seed),
            Some(Prompt::Chase { .. })
        );
        assert_eq!(
            get_third_prompt(&[Movement::ClickOne, Movement::ZoomIn], seed),
            Some(Prompt::Movement { movement: Movement::ZoomIn })
        );
    }
}
