//! What a client can choose about its challenge.

use std::fmt;

use gaptcha_challenge::{Step, Variant};
use gaptcha_hand::{Pose, Size};
use rand::seq::IndexedRandom;

use crate::random::SeededRng;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct ClientChoice {
    pub(crate) variant: Variant,
    pub(crate) frame_rate: f32,
    pub(crate) size: Size,
    /// Whether the client requests more time, and spends it on slow fades and transitions.
    pub(crate) is_slow: bool,
}

const LANDSCAPE: Size = Size { width: 480, height: 360 };
const PORTRAIT: Size = Size { width: 270, height: 360 };
const SMALL: Size = Size { width: 256, height: 192 };

impl ClientChoice {
    /// Six frames a second is the lowest rate at which liveness can be confirmed.
    pub(crate) const ALL: [Self; 8] = [
        Self::new(Variant::Standard, 12.0, LANDSCAPE, false),
        Self::new(Variant::Standard, 6.0, SMALL, false),
        Self::new(Variant::Still, 8.0, PORTRAIT, false),
        Self::new(Variant::Poses, 12.0, PORTRAIT, false),
        Self::new(Variant::Poses, 8.0, SMALL, false),
        Self::new(Variant::Poses, 6.0, LANDSCAPE, false),
        Self::new(Variant::Still, 6.0, SMALL, false),
        Self::new(Variant::Poses, 6.0, SMALL, true),
    ];

    const fn new(variant: Variant, frame_rate: f32, size: Size, is_slow: bool) -> Self {
        Self { variant, frame_rate, size, is_slow }
    }

    /// The variant's steps and then `extra_step_count` poses. They request only `poses`, which
    /// favours a spoof that cannot show the others.
    pub(crate) fn sample_steps(
        self,
        poses: &[Pose],
        first_pose: Pose,
        extra_step_count: usize,
        rng: &mut SeededRng,
    ) -> Vec<Step> {
        let pattern = match self.variant {
            Variant::Standard => "prc",
            Variant::Still => "prprpr",
            Variant::Poses => "ppppppp",
        };
        let mut pose = first_pose;
        let sample_step = |kind| {
            let others: Vec<_> = poses.iter().copied().filter(|&other| other != pose).collect();
            pose =
                if kind == 'c' { Pose::One } else { others.choose(rng).copied().unwrap_or(pose) };
            match kind {
                'p' => Step::Pose(pose),
                'r' => Step::Ring(pose, None),
                _ => Step::Chase,
            }
        };
        pattern.chars().chain(std::iter::repeat_n('p', extra_step_count)).map(sample_step).collect()
    }
}

impl fmt::Display for ClientChoice {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let Self { variant, frame_rate, size: Size { width, height }, is_slow } = *self;
        let (variant, speed) =
            (format!("{variant:?}").to_lowercase(), if is_slow { ", slow" } else { "" });
        write!(formatter, "{variant}, {frame_rate} fps, {width}x{height}{speed}")
    }
}
