//! The progress report for the client. Nothing here reveals a liveness check.
//!
//! Positions are `[x, y]` in the mirrored view, in lengths of the frame's short side. Times are
//! milliseconds on the challenge's clock, which starts with the stream.

use std::time::Duration;

use gaptcha_hand::{Movement, Pose};
use serde::{Deserialize, Serialize};

/// The kind of challenge that a visitor asks for. All are about equally hard to pass blindly.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(rename_all = "snake_case")]
pub enum Variant {
    /// A pose, a pose in a ring, then the chase.
    #[default]
    Standard,
    /// Poses and rings, with nothing that moves on the screen.
    Still,
    /// Poses alone, which need no sight of the screen.
    Poses,
}

/// Where a running challenge stands after a frame.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct Progress {
    /// The challenge's clock.
    pub now: u32,
    /// Steps finished.
    pub step: u8,
    /// Steps in all. It can grow.
    pub steps: u8,
    /// What to do now; none until a hand is first seen.
    pub prompt: Option<Prompt>,
    /// How much of this step is done, from 0 to 1.
    pub done: f32,
    /// When this step fails, or the wait for a first hand ends.
    pub deadline: u32,
    /// What is in the visitor's way.
    pub hint: Option<Hint>,
    /// Whether this step may still be swapped for another.
    pub can_swap: bool,
    /// Whether more time may still be asked for.
    pub can_extend: bool,
}

/// One step, as it is shown.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Prompt {
    /// Hold a pose.
    Pose {
        /// The shape to hold.
        pose: Pose,
        /// Where the palm must be, if it matters.
        ring: Option<Ring>,
    },
    /// Make a movement.
    Movement {
        /// The movement to make.
        movement: Movement,
    },
    /// Keep the index fingertip on the rabbit, which waits until the finger first reaches it.
    Chase {
        /// The rabbit's place, then the hops that have begun or are about to.
        hops: Vec<Hop>,
        /// How near the fingertip should stay.
        radius: f32,
    },
}

/// A circle in the view.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct Ring {
    /// Its centre.
    pub centre: [f32; 2],
    /// Its radius.
    pub radius: f32,
}

/// The rabbit's straight move, eased by smoothstep, from wherever the hop before ended.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct Hop {
    /// When it leaves.
    pub start: u32,
    /// When it lands.
    pub end: u32,
    /// Where it lands.
    pub to: [f32; 2],
}

/// Advice on getting the hand seen and its pose read. Left and right are the visitor's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(rename_all = "snake_case")]
pub enum Hint {
    /// No hand is in the picture.
    NoHand,
    /// The picture is too dark.
    TooDark,
    /// The hand is too near the camera.
    TooNear,
    /// The hand is too far from the camera.
    TooFar,
    /// The pose is right, but outside the ring.
    MoveToRing,
    /// The hand is leaving the picture on the right.
    MoveLeft,
    /// The hand is leaving the picture on the left.
    MoveRight,
    /// The hand is leaving the picture at the bottom.
    MoveUp,
    /// The hand is leaving the picture at the top.
    MoveDown,
    /// The hand, or the middle of the picture, is overexposed.
    Glare,
    /// The visitor is in shadow against a bright background.
    Backlight,
    /// The hand is in front of the face.
    HandBeforeFace,
    /// The pose is nearly right, but the thumb is out.
    TuckThumb,
    /// The pose is nearly right, but the thumb is in.
    ExtendThumb,
    /// The pose is nearly right, but a raised finger is bent.
    StraightenFingers,
    /// The pose is nearly right, but a finger that should be curled is not.
    CurlFingers,
}

/// Converts a timestamp to its wire format.
pub(crate) fn to_millis(time: Duration) -> u32 {
    u32::try_from(time.as_millis()).unwrap_or(u32::MAX)
}
