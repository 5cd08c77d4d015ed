//! The judges of single steps.

mod chase;
mod movement;
mod path;
mod pose;
mod pursuit;

use std::time::Duration;

use gaptcha_hand::{Hand, Size};
use rand::Rng;

use self::chase::ChaseStep;
use self::movement::MovementStep;
use self::pose::PoseStep;
use crate::observation::HandObservation;
use crate::progress::{Hint, Prompt};
use crate::script::Step;
use crate::verdict::StepOutcome;

/// A step that has been revealed.
#[derive(Clone, Debug)]
pub(crate) enum ActiveStep {
    Pose(PoseStep),
    Movement(Box<MovementStep>),
    Chase(ChaseStep),
}

impl ActiveStep {
    /// Lays out `step` for the hand in `observation`, in frames of this `size`.
    pub(crate) fn new(
        step: Step,
        observation: &HandObservation,
        size: Size,
        rng: &mut impl Rng,
    ) -> Self {
        match step {
            Step::Pose(pose) => Self::Pose(PoseStep::new(pose, None, observation)),
            Step::Ring(pose, centre) => Self::Pose(PoseStep::new(
                pose,
                Some(pose::make_ring(centre, observation, size, rng)),
                observation,
            )),
            Step::Movement(movement) => Self::Movement(Box::new(MovementStep::new(movement))),
            Step::Chase => Self::Chase(ChaseStep::new(observation, size, rng)),
        }
    }

    /// Lays out `step` again after the aspect ratio changed, as when a phone is rotated.
    pub(crate) fn update_layout(
        &mut self,
        step: Step,
        observation: &HandObservation,
        size: Size,
        rng: &mut impl Rng,
    ) {
        match (self, step) {
            (Self::Pose(active), Step::Ring(_, centre)) => {
                active.set_ring(pose::make_ring(centre, observation, size, rng));
            }
            (Self::Chase(active), _) => active.restart(observation, size, rng),
            _ => {}
        }
    }

    pub(crate) fn process_frame(
        &mut self,
        timestamp: Duration,
        size: Size,
        hand: Option<&Hand>,
        rng: &mut impl Rng,
    ) -> StepOutcome {
        let observation = hand.map(|hand| HandObservation::new(hand, size));
        match self {
            Self::Pose(active) => active.process_frame(timestamp, size, hand),
            Self::Movement(active) => active.process_frame(timestamp, hand),
            Self::Chase(active) => active.process_frame(timestamp, observation, size, rng),
        }
    }

    /// The prompt, and the step's progress from 0 to 1.
    pub(crate) fn get_prompt(&self, now: Duration) -> (Prompt, f32) {
        match self {
            Self::Pose(active) => active.get_prompt(),
            Self::Movement(active) => (active.get_prompt(), 0.0),
            Self::Chase(active) => active.get_prompt(now),
        }
    }

    pub(crate) fn get_hint(&self) -> Option<Hint> {
        match self {
            Self::Pose(active) => active.get_hint(),
            Self::Movement(_) | Self::Chase(_) => None,
        }
    }

    /// Whether the step counts as done if no more frames come.
    pub(crate) fn is_done_at_end_of_stream(&self) -> bool {
        matches!(self, Self::Movement(active) if active.is_done_at_end_of_stream())
    }

    /// The deadline never interrupts a running chase, which needs until this timestamp.
    pub(crate) fn get_minimum_deadline(&self) -> Option<Duration> {
        match self {
            Self::Chase(active) => active.get_minimum_deadline(),
            Self::Pose(_) | Self::Movement(_) => None,
        }
    }
}
