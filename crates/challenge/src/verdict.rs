//! The results of a step and of a challenge.

use serde::Serialize;
use strum::{Display, IntoStaticStr};

use crate::progress::Progress;

/// The state of a challenge.
#[derive(Clone, Debug, PartialEq)]
pub enum Status {
    /// Still running. All of this may be sent to the client.
    Running(Progress),
    /// Ended. Every later call returns the same verdict.
    Ended(Verdict),
}

/// The end of a challenge. A client learns only whether it passed and whether the steps were done.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Verdict {
    /// Why it ended, for logs and metrics.
    pub reason: Reason,
    /// How the steps alone ended. Any other reply to a client must depend only on this, or it would
    /// reveal the liveness outcome.
    pub step_result: Reason,
    /// Whether liveness was confirmed or rejected; none if it was inconclusive or disabled.
    pub live: Option<bool>,
}

/// The result of liveness analysis.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LivenessOutcome {
    /// The only outcome that earns a `gesture` token.
    Confirmed,
    /// The evidence is insufficient.
    Inconclusive(Reason),
    /// The evidence indicates a spoof.
    Rejected(Reason),
}

/// Why a challenge ended. Each is shown as its name in snake case.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Display, IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[derive(strum::VariantArray)]
pub enum Reason {
    /// Every step was done and liveness was confirmed.
    Passed,
    /// No hand was ever seen, so no step was revealed.
    NoHand,
    /// A step's deadline went by.
    TimedOut,
    /// The frames ended before the steps did.
    Unfinished,
    /// Too many wrong poses were held.
    WrongPoses,
    /// The fingertip did not follow the rabbit.
    LostRabbit,
    /// The frame's aspect ratio changed too often.
    AspectRatioChanged,
    /// The steps were done at too low a frame rate to confirm liveness.
    LowFrameRate,
    /// The steps were done, but too few changes of pose were observed.
    TooFewTransitions,
    /// The steps were done, but the evidence of liveness was mixed.
    Inconclusive,
    /// Poses were cut or faded together.
    PosesCut,
    /// The hand was a still image or a cut-out of one.
    RigidHand,
    /// Frames were repeated within the challenge.
    Looped,
    /// The hand looked drawn or rendered.
    SyntheticHand,
    /// This node has confirmed the same footage before.
    ReusedFootage,
}

/// The effect of one frame on a step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum StepOutcome {
    Pending,
    /// A new wrong pose was held; the step continues.
    WrongPose,
    /// The step restarts, with a new deadline.
    Restarted,
    Done,
    Failed(Reason),
}

impl Verdict {
    /// Combines the result of the steps with that of liveness analysis, unless that is disabled.
    pub fn new(step_result: Reason, liveness: Option<LivenessOutcome>) -> Self {
        let (reason, live) = match liveness {
            None => (step_result, None),
            Some(LivenessOutcome::Confirmed) => (step_result, Some(true)),
            Some(LivenessOutcome::Rejected(reason)) => (reason, Some(false)),
            Some(LivenessOutcome::Inconclusive(reason)) if step_result == Reason::Passed => {
                (reason, None)
            }
            Some(LivenessOutcome::Inconclusive(_)) => (step_result, None),
        };
        Self { reason, step_result, live }
    }

    /// Whether every step was done, whatever the liveness outcome.
    pub fn has_completed_steps(self) -> bool {
        self.step_result == Reason::Passed
    }

    /// Whether the visitor gets a `gesture` token.
    pub fn passed(self) -> bool {
        self.reason == Reason::Passed
    }
}

impl Reason {
    /// What it means, for the site's owner.
    pub fn explanation(self) -> &'static str {
        match self {
            Self::Passed => "every step was done",
            Self::NoHand => "no hand was seen",
            Self::TimedOut => "a step was not done in time",
            Self::Unfinished => "the frames ended before the steps were done",
            Self::WrongPoses => "too many wrong poses were held",
            Self::LostRabbit => "the fingertip did not follow the rabbit",
            Self::AspectRatioChanged => "the frame's aspect ratio changed too often",
            Self::LowFrameRate => "the frame rate was too low to confirm liveness",
            Self::TooFewTransitions => "too few changes of pose were observed to confirm liveness",
            Self::Inconclusive => "the evidence of liveness was mixed",
            Self::PosesCut => "poses were cut or faded together",
            Self::RigidHand => "the hand was a still image or a cut-out",
            Self::Looped => "frames were repeated within the challenge",
            Self::SyntheticHand => "the hand looked drawn or rendered",
            Self::ReusedFootage => "the same footage was confirmed before",
        }
    }
}
