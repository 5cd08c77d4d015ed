//! Spoofs that read the prompts. They exist only to train and test the judge.

mod choices;
mod editor;
mod generator;
mod kinds;
mod takes;
mod trial;
mod wire;

pub(crate) use self::choices::ClientChoice;
pub(crate) use self::generator::Instruction;
pub(crate) use self::kinds::{SpoofAssets, SpoofKind};
pub(crate) use self::takes::draw_hand_mask;
pub(crate) use self::trial::SpoofTrial;
pub(crate) use self::wire::{LocalServer, WireOutcome};
