//! The steps of a gesture challenge, their judge, and proof of work.
//!
//! There is no I/O here: time and randomness are passed in.
//!
//! ```
//! use std::time::Duration;
//!
//! use gaptcha_challenge::{Challenge, Reason, ChallengeConfig, Status, Variant};
//! use gaptcha_hand::{Frame, Size};
//!
//! let mut challenge = Challenge::new_random(&ChallengeConfig::default(), Variant::Standard, &mut rand::rng());
//! let frame = Frame::new(Size { width: 64, height: 48 }, vec![128; 64 * 48 * 3]);
//!
//! // The third argument is the hand that the tracker found in the frame.
//! let status = challenge.process_frame(Duration::from_millis(80), &frame, None);
//! std::assert_matches!(status, Status::Running(progress) if progress.prompt.is_none());
//!
//! let status = challenge.advance_time(Duration::from_mins(1));
//! std::assert_matches!(status, Status::Ended(verdict) if verdict.reason == Reason::NoHand);
//! ```

mod challenge;
mod config;
mod deadline;
mod geometry;
mod hint;
mod hold;
mod liveness;
mod observation;
mod plan;
mod pow;
mod progress;
mod script;
mod steps;
mod verdict;

pub use challenge::Challenge;
pub use config::{ChallengeConfig, OptionalPose};
pub use liveness::{
    DecisionThresholds, FootageMemory, LivenessAnalyzer, LivenessEvidence, LivenessModels,
    LivenessScores, MeasurementWindow, MotionMeter, MotionTrack,
};
pub use pow::PowPuzzle;
pub use progress::{Hint, Hop, Progress, Prompt, Ring, Variant};
pub use script::{Script, ScriptError, Step};
pub use verdict::{LivenessOutcome, Reason, Status, Verdict};
