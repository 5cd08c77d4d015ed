//! Training and evaluation of hand models, and the GAPTCHA paper's methods.
//!
//! ```
//! use gaptcha_hand::{Frame, Size};
//! use gaptcha_hand_study::{SkinModel, Tracker};
//!
//! // The paper's tracker needs no model files.
//! let tracker = Tracker::Skin(SkinModel::built_in());
//! let grey = Frame::new(Size { width: 64, height: 48 }, vec![128; 64 * 48 * 3]);
//! assert!(tracker.session().detect_hand(&grey).is_none());
//! ```

#![forbid(unsafe_code)]

mod canvas;
mod clip;
mod error;
mod ipn;
mod kinematics;
mod learning;
mod measures;
mod movements;
mod paper;
mod photo;
mod poses;
mod scores;
mod selection;
mod skin;
mod tracker;

pub use clip::{ClipError, ClipFrame, VideoClip};
pub use error::StudyError;
pub use ipn::{IpnDataset, LabelledSegment, LabelledStream, LandmarkFile, StoredHand};
pub use kinematics::{HandJoints, KinematicHand};
pub use learning::TrainingMethod;
pub use measures::HandMeasures;
pub use movements::{MovementEvaluation, MovementRecall, MovementTrainingSet, StreamScores};
pub use paper::{ClassificationTask, ExperimentResult, ExperimentScores, GaMlpStudy};
pub use photo::open_photo;
pub use poses::{
    AccuracyGroup, DatasetSplit, PoseEvaluation, PosePhoto, PoseSample, PoseSamples,
    count_false_detections, list_pose_photos,
};
pub use scores::ClassifierScores;
pub use selection::{MethodScores, MethodSelection};
pub use skin::{SkinHand, SkinModel};
pub use tracker::{Detection, Tracker, TrackerSession};

/// Called from any thread after each unit of work, to report progress.
pub type ProgressCallback<'a> = &'a (dyn Fn() + Sync);
