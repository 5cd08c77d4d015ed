//! From a camera frame to a hand's landmarks, flexion angles, pose and movement.
//!
//! Detecting a hand requires MediaPipe's two model files:
//!
//! ```no_run
//! use gaptcha_hand::{Backend, MediaPipeTracker, Frame, HandModels};
//!
//! let mut tracker = MediaPipeTracker::new(HandModels::load("models".as_ref(), Backend::detect_best())?);
//! let frame = Frame::decode(&std::fs::read("hand.jpg")?)?;
//! if let Some(hand) = tracker.detect_hand(&frame) {
//!     println!("{} at {:?}", hand.pose, hand.landmarks.palm_centre());
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Classifying its pose requires only its landmarks:
//!
//! ```
//! use gaptcha_hand::{LandmarkOutput, Landmarks, Point, Pose, PoseFeatures, PoseModel};
//!
//! // The wrist, then four joints along each of five straight, spread fingers.
//! let fingers = [(1.0, 20.0), (0.3, 95.0), (0.05, 100.0), (-0.17, 95.0), (-0.4, 85.0)];
//! let mut joints = [[0.0; 3]; Landmarks::COUNT];
//! for (i, joint) in joints[1..].iter_mut().enumerate() {
//!     let (tilt, knuckle) = fingers[i / 4];
//!     let point: Point = Point::new(0.0, -knuckle - 30.0 * (i % 4) as f32).rotated(tilt);
//!     *joint = [point.x, point.y, 0.0];
//! }
//! let features = PoseFeatures::from(&LandmarkOutput::from_joints(joints));
//! assert_eq!(PoseModel::built_in().predict(&features).top_pose(), Pose::Palm);
//! ```

#![forbid(unsafe_code)]

mod appearance;
mod crop;
mod detection_window;
mod exposure;
mod features;
mod frame;
mod hand;
mod inference;
mod landmark_output;
mod models;
mod movement;
mod palm;
mod point;
mod pose;
mod pose_model;
mod pose_votes;
mod roi;
mod search;
mod tracker;

pub use appearance::AppearanceFeatures;
pub use features::PoseFeatures;
pub use frame::{Frame, FrameError};
pub use gaptcha_nn::Backend;
pub use hand::{Finger, Hand, Landmarks};
pub use landmark_output::LandmarkOutput;
pub use models::{HandModels, HandModelsError, ModelFile};
pub use movement::{
    Movement, MovementEvent, MovementFeatureExtractor, MovementModel, MovementModelError,
    MovementProbabilities, MovementRecognizer,
};
pub use point::{InFrame, InView, Point, Size};
pub use pose::{Pose, PoseProbabilities};
pub use pose_model::PoseModel;
pub use roi::Roi;
pub use search::TrackingState;
pub use tracker::{HandTracker, MediaPipeTracker};
