//! Steps, and fixed lists of them such as `fist,two@0.3:0.6`.

use std::str::FromStr;

use gaptcha_hand::{Movement, Pose};

/// One thing that a visitor is asked to do.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Step {
    /// Hold a pose anywhere.
    Pose(Pose),
    /// Hold a pose in a ring. Its centre is given as fractions of the unmirrored frame's width and
    /// height, or else drawn at random.
    Ring(Pose, Option<[f32; 2]>),
    /// Make a movement.
    Movement(Movement),
    /// Keep a fingertip on the rabbit.
    Chase,
}

/// One or more steps, written with commas between them.
///
/// A step is a pose (`fist`), a pose in a ring (`two@0.3:0.6`), a movement (`zoom_in`) or `chase`.
#[derive(Clone, Debug, PartialEq)]
pub struct Script(pub(crate) Vec<Step>);

/// Why a script cannot be parsed.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum ScriptError {
    /// No steps, or more than [`Script::MAX_STEPS`].
    #[error("a script needs 1 to {max} steps, such as fist,two; this has {0}", max = Script::MAX_STEPS)]
    Length(usize),
    /// An unknown step name.
    #[error("`{0}` is not a step; use one of {names}", names = list_step_names())]
    Unknown(String),
    /// A ring that is malformed, outside the frame or around something other than a pose.
    #[error("`{0}` is not a pose in a ring; write POSE@X:Y with X and Y from 0 to 1")]
    Ring(String),
}

impl Script {
    /// The most steps that a script may have.
    pub const MAX_STEPS: usize = 32;

    /// A script of these steps.
    pub fn new(steps: Vec<Step>) -> Result<Self, ScriptError> {
        match steps.len() {
            1..=Self::MAX_STEPS => Ok(Self(steps)),
            length => Err(ScriptError::Length(length)),
        }
    }
}

impl FromStr for Script {
    type Err = ScriptError;

    fn from_str(text: &str) -> Result<Self, ScriptError> {
        let steps = text.split(',').map(str::trim).filter(|step| !step.is_empty());
        Self::new(steps.map(str::parse).collect::<Result<_, _>>()?)
    }
}

impl FromStr for Step {
    type Err = ScriptError;

    fn from_str(text: &str) -> Result<Self, ScriptError> {
        if let Some((name, position)) = text.split_once('@') {
            return match (name.trim().parse()?, parse_ring_centre(position)) {
                (Self::Pose(pose), Some(centre)) => Ok(Self::Ring(pose, Some(centre))),
                _ => Err(ScriptError::Ring(text.into())),
            };
        }
        let pose = text.parse().ok().filter(|&pose| pose != Pose::None).map(Self::Pose);
        pose.or_else(|| text.parse().ok().map(Self::Movement))
            .or_else(|| text.eq_ignore_ascii_case("chase").then_some(Self::Chase))
            .ok_or_else(|| ScriptError::Unknown(text.into()))
    }
}

fn parse_ring_centre(position: &str) -> Option<[f32; 2]> {
    let parse_fraction = |text: &str| text.trim().parse().ok().filter(|f| (0.0..=1.0).contains(f));
    let (x, y) = position.split_once(':')?;
    Some([parse_fraction(x)?, parse_fraction(y)?])
}

fn list_step_names() -> String {
    let poses = Pose::ALL.iter().filter(|&&pose| pose != Pose::None).map(<&str>::from);
    let names = poses.chain(Movement::ALL.iter().map(<&str>::from)).chain(["chase"]);
    names.collect::<Vec<_>>().join(", ")
}
