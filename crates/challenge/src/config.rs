//! A site's challenge options.

use gaptcha_hand::{Movement, Pose};
use strum::{Display, EnumString, IntoStaticStr, VariantArray};

/// The steps that a site's challenges may request in addition to the defaults.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ChallengeConfig {
    /// Poses to request in addition to [`DEFAULT_POSES`](Self::DEFAULT_POSES).
    pub extra_poses: Vec<OptionalPose>,
    /// If not empty, the standard variant gains a step that requests one of these. Those in
    /// [`EXCLUDED_MOVEMENTS`](Self::EXCLUDED_MOVEMENTS) are ignored.
    pub movements: Vec<Movement>,
}

/// A pose that is offensive in some countries, so that a site must opt in to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum OptionalPose {
    /// [`Pose::ThumbsDown`].
    ThumbsDown,
    /// [`Pose::Ok`].
    Ok,
    /// [`Pose::Rock`].
    Rock,
}

impl ChallengeConfig {
    /// The poses that every site requests.
    pub const DEFAULT_POSES: [Pose; 9] = [
        Pose::Fist,
        Pose::Palm,
        Pose::One,
        Pose::Two,
        Pose::Three,
        Pose::Four,
        Pose::Ell,
        Pose::ThumbsUp,
        Pose::Call,
    ];

    /// The movements that are never requested, because the recognizer's recall for them is below 80%.
    pub const EXCLUDED_MOVEMENTS: [Movement; 1] = [Movement::ClickOne];

    pub(crate) fn list_requestable_movements(&self) -> Vec<Movement> {
        let is_requestable = |movement: &Movement| !Self::EXCLUDED_MOVEMENTS.contains(movement);
        self.movements.iter().copied().filter(is_requestable).collect()
    }
}

impl OptionalPose {
    /// Every optional pose.
    pub const ALL: &[Self] = Self::VARIANTS;
}

impl From<OptionalPose> for Pose {
    fn from(pose: OptionalPose) -> Self {
        match pose {
            OptionalPose::ThumbsDown => Self::ThumbsDown,
            OptionalPose::Ok => Self::Ok,
            OptionalPose::Rock => Self::Rock,
        }
    }
}
