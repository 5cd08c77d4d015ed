//! The static hand poses, and a distribution over them.

use std::ops::Index;

use serde::Serialize;
use strum::{Display, EnumString, IntoStaticStr, VariantArray};

/// A static pose of either hand. Names are in snake case, and parse in any letter case.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Display,
    EnumString,
    IntoStaticStr,
    VariantArray,
)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum Pose {
    /// Every finger closed.
    Fist,
    /// Every finger open, together or apart.
    Palm,
    /// The index finger.
    One,
    /// The index and middle fingers.
    Two,
    /// The index and middle fingers, with the ring finger or the thumb.
    Three,
    /// Every finger but the thumb.
    Four,
    /// The thumb and index finger, as an L.
    Ell,
    /// The thumb, pointing up.
    ThumbsUp,
    /// The thumb and little finger.
    Call,
    /// The thumb, pointing down.
    ThumbsDown,
    /// The thumb and index finger in a ring, the others open.
    Ok,
    /// The index and little fingers.
    Rock,
    /// A hand doing anything else.
    None,
}

impl Pose {
    /// Every pose, with `None` last.
    pub const ALL: &[Self] = Self::VARIANTS;
}

/// A probability for each of [`Pose::ALL`], in that order.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PoseProbabilities(pub [f32; Pose::ALL.len()]);

impl PoseProbabilities {
    /// Probability 1 for `pose`, and 0 for the others.
    pub fn one_hot(pose: Pose) -> Self {
        Self(std::array::from_fn(|index| f32::from(index == pose as usize)))
    }

    /// The most probable pose; of equals, the first.
    pub fn top_pose(&self) -> Pose {
        let keep_better =
            |best: Pose, &other: &Pose| if self[other] > self[best] { other } else { best };
        Pose::ALL.iter().fold(Pose::ALL[0], keep_better)
    }
}

impl Index<Pose> for PoseProbabilities {
    type Output = f32;

    fn index(&self, pose: Pose) -> &f32 {
        &self.0[pose as usize]
    }
}
