//! Recognition of the GAPTCHA paper's eleven movements in a stream of landmarks.
//!
//! `features` resamples the stream to a fixed rate, `model` is a causal temporal convolutional
//! network over those steps, and `recognizer` turns its probabilities into events.

mod features;
mod model;
mod recognizer;
#[cfg(test)]
mod tests;

use serde::Serialize;
use strum::{Display, EnumString, IntoStaticStr, VariantArray};

pub use self::features::MovementFeatureExtractor;
pub use self::model::{MovementModel, MovementModelError, MovementProbabilities};
pub use self::recognizer::{MovementEvent, MovementRecognizer};

/// A movement, in the order of IPN Hand's classes G01 to G11. Left and right are the visitor's.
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
pub enum Movement {
    /// The raised index finger dips and rises.
    ClickOne,
    /// The raised index and middle fingers dip and rise.
    ClickTwo,
    /// The hand flicks open upward.
    ThrowUp,
    /// The hand flicks open downward.
    ThrowDown,
    /// The hand flicks open to the visitor's left.
    ThrowLeft,
    /// The hand flicks open to the visitor's right.
    ThrowRight,
    /// A closed hand opens, closes and opens again.
    OpenTwice,
    /// Two clicks with one finger.
    DoubleClickOne,
    /// Two clicks with two fingers.
    DoubleClickTwo,
    /// The thumb and fingers spread from a pinch.
    ZoomIn,
    /// The thumb and fingers close to a pinch.
    ZoomOut,
}

impl Movement {
    /// Every movement.
    pub const ALL: &[Self] = Self::VARIANTS;

    /// The movement that this one becomes when the frame is flipped horizontally.
    pub fn to_mirrored(self) -> Self {
        match self {
            Self::ThrowLeft => Self::ThrowRight,
            Self::ThrowRight => Self::ThrowLeft,
            other => other,
        }
    }
}
