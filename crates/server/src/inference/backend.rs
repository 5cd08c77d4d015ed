//! The hand trackers and the challenge factory that a server needs for camera streams.

use gaptcha_challenge::{Challenge, ChallengeConfig, OptionalPose, Variant};
use gaptcha_hand::{HandTracker, Movement};
use gaptcha_store::{ExtraPose, Site, SiteMovement};

pub(super) type ChallengeFactory =
    Box<dyn Fn(&ChallengeConfig, Variant) -> Challenge + Send + Sync>;

/// Hand trackers and a challenge factory.
pub struct GestureBackend {
    pub(super) trackers: Vec<Box<dyn HandTracker>>,
    pub(super) create_challenge: ChallengeFactory,
}

impl GestureBackend {
    /// Runs each of `trackers` on its own thread, and creates random challenges.
    pub fn new(trackers: Vec<Box<dyn HandTracker>>) -> Self {
        let create_random = |config: &ChallengeConfig, variant| {
            Challenge::new_random(config, variant, &mut rand::rng())
        };
        Self { trackers, create_challenge: Box::new(create_random) }
    }

    /// Creates challenges with `factory` instead, so that a test knows the steps.
    #[must_use]
    pub fn with_challenge_factory(
        self,
        factory: impl Fn(&ChallengeConfig, Variant) -> Challenge + Send + Sync + 'static,
    ) -> Self {
        Self { create_challenge: Box::new(factory), ..self }
    }
}

/// The matches are exhaustive, so a stored value cannot be dropped.
pub(super) fn build_challenge_config(site: &Site) -> ChallengeConfig {
    let convert_pose = |pose: &ExtraPose| match pose {
        ExtraPose::ThumbsDown => OptionalPose::ThumbsDown,
        ExtraPose::Ok => OptionalPose::Ok,
        ExtraPose::Rock => OptionalPose::Rock,
    };
    let convert_movement = |movement: &SiteMovement| match movement {
        SiteMovement::ClickOne => Movement::ClickOne,
        SiteMovement::ClickTwo => Movement::ClickTwo,
        SiteMovement::ThrowUp => Movement::ThrowUp,
        SiteMovement::ThrowDown => Movement::ThrowDown,
        SiteMovement::ThrowLeft => Movement::ThrowLeft,
        SiteMovement::ThrowRight => Movement::ThrowRight,
        SiteMovement::OpenTwice => Movement::OpenTwice,
        SiteMovement::DoubleClickOne => Movement::DoubleClickOne,
        SiteMovement::DoubleClickTwo => Movement::DoubleClickTwo,
        SiteMovement::ZoomIn => Movement::ZoomIn,
        SiteMovement::ZoomOut => Movement::ZoomOut,
    };
    ChallengeConfig {
        extra_poses: site.extra_poses.iter().map(convert_pose).collect(),
        movements: site.movements.iter().map(convert_movement).collect(),
    }
}
