//! The remaining steps of a challenge. A step's pose is sampled when the step starts.

use std::collections::VecDeque;

use gaptcha_hand::Pose;
use rand::seq::IndexedRandom;
use rand::{Rng, RngExt};

use crate::config::{ChallengeConfig, OptionalPose};
use crate::progress::Variant;
use crate::script::{Script, Step};

/// With two wrong poses allowed, blind guesses pass n pose steps with a probability of at most
/// C(n + 2, 2) / 8^n. For seven steps that is 17 in a million.
const POSES_VARIANT: [StepSlot; 7] = [StepSlot::Pose; 7];
/// With the two steps before the chase, that bound is 107 in a million, before any ring is hit.
const CHASE_REPLACEMENT: [StepSlot; 4] =
    [StepSlot::Pose, StepSlot::Ring, StepSlot::Pose, StepSlot::Ring];
/// Each swap excludes a pose from sampling, which makes the others easier to guess.
const MAX_POSE_SWAPS: usize = 2;
/// Each extra pose step is another transition to observe, and costs a visitor about two seconds.
pub(crate) const MAX_EXTRA_STEPS: usize = 3;

#[derive(Clone, Debug)]
pub(crate) struct StepPlan {
    slots: VecDeque<StepSlot>,
    poses: PosePool,
    /// How many more steps can be appended while liveness is not confirmed.
    remaining_extra_steps: usize,
}

/// A step whose pose may not have been sampled yet.
#[derive(Clone, Copy, Debug, PartialEq)]
enum StepSlot {
    Pose,
    Ring,
    Fixed(Step),
}

/// The poses that a step can request. It stores only the differences from the default poses, and
/// cannot exclude them all, so it is never empty.
#[derive(Clone, Debug, Default)]
struct PosePool {
    extra_poses: Vec<OptionalPose>,
    swapped_poses: [Option<Pose>; MAX_POSE_SWAPS],
}

const _: () = assert!(ChallengeConfig::DEFAULT_POSES.len() > MAX_POSE_SWAPS + 1);

impl StepPlan {
    pub(crate) fn new_random(
        config: &ChallengeConfig,
        variant: Variant,
        rng: &mut impl Rng,
    ) -> Self {
        let mut slots = VecDeque::from([StepSlot::Pose, StepSlot::Ring]);
        match variant {
            Variant::Standard => {
                let movement =
                    config.list_requestable_movements().choose(rng).copied().map(Step::Movement);
                slots.extend(movement.into_iter().chain([Step::Chase]).map(StepSlot::Fixed));
            }
            Variant::Still => slots.extend(CHASE_REPLACEMENT),
            Variant::Poses => slots = POSES_VARIANT.into(),
        }
        let poses = PosePool { extra_poses: config.extra_poses.clone(), ..PosePool::default() };
        Self { slots, poses, remaining_extra_steps: MAX_EXTRA_STEPS }
    }

    pub(crate) fn from_script(script: Script) -> Self {
        let slots = script.0.into_iter().map(StepSlot::Fixed).collect();
        Self { slots, poses: PosePool::default(), remaining_extra_steps: 0 }
    }

    pub(crate) fn len(&self) -> usize {
        self.slots.len()
    }

    /// Removes the next step; `None` only if no step remains. A sampled pose is never `current_pose`.
    pub(crate) fn pop_step(&mut self, current_pose: Pose, rng: &mut impl Rng) -> Option<Step> {
        self.slots.pop_front().map(|slot| match slot {
            StepSlot::Pose => Step::Pose(self.poses.sample_pose(current_pose, rng)),
            StepSlot::Ring => Step::Ring(self.poses.sample_pose(current_pose, rng), None),
            StepSlot::Fixed(step) => step,
        })
    }

    /// Appends a pose step, unless all extra steps have been used.
    pub(crate) fn append_extra_step(&mut self) {
        if self.remaining_extra_steps > 0 {
            self.remaining_extra_steps -= 1;
            self.slots.push_back(StepSlot::Pose);
        }
    }

    pub(crate) fn can_swap(&self, step: Step) -> bool {
        self.poses.swapped_poses.contains(&None) || matches!(step, Step::Chase | Step::Movement(_))
    }

    /// Replaces `step` with other steps. A pose is replaced by two, so a swap never helps a guess.
    pub(crate) fn swap_step(&mut self, step: Step) {
        let replacement: &[StepSlot] = match step {
            Step::Chase => &CHASE_REPLACEMENT,
            Step::Ring(..) => &[StepSlot::Ring, StepSlot::Pose],
            Step::Pose(_) | Step::Movement(_) => &[StepSlot::Pose, StepSlot::Pose],
        };
        if let Step::Pose(pose) | Step::Ring(pose, _) = step
            && let Some(entry) = self.poses.swapped_poses.iter_mut().find(|entry| entry.is_none())
        {
            *entry = Some(pose);
        }
        replacement.iter().rev().for_each(|&slot| self.slots.push_front(slot));
    }
}

impl PosePool {
    fn sample_pose(&self, current_pose: Pose, rng: &mut impl Rng) -> Pose {
        let extra_poses = OptionalPose::ALL.iter().filter(|pose| self.extra_poses.contains(pose));
        let candidates: Vec<_> = ChallengeConfig::DEFAULT_POSES
            .into_iter()
            .chain(extra_poses.map(|&pose| pose.into()))
            .filter(|&pose| pose != current_pose && !self.swapped_poses.contains(&Some(pose)))
            .collect();
        candidates[rng.random_range(0..candidates.len())]
    }
}
