//! Training and evaluation of the streaming movement recognizer.

mod evaluation;
mod hand_transform;
mod sequence;
mod synthesis;
mod training;

pub use self::evaluation::{MovementEvaluation, MovementRecall, StreamScores};
pub use self::training::MovementTrainingSet;
