//! Detecting the hand in a photo, and tracking it through a stream.

use crate::inference::NetworkInference;
use crate::search::HandSearch;
use crate::{Frame, Hand, HandModels, LandmarkOutput, Roi, TrackingState};

/// Tracks a hand through the frames of a stream.
///
/// A tracker owns the scratch memory and serves many streams, each with its own [`TrackingState`].
pub trait HandTracker: Send {
    /// Returns the highest hand in the next frame of the stream that `state` belongs to.
    fn track_hand(&mut self, state: &mut TrackingState, frame: &Frame) -> Option<Hand>;
}

/// Runs the [`HandModels`]. It allocates only on its first frames; create one per thread.
pub struct MediaPipeTracker(NetworkInference);

impl MediaPipeTracker {
    /// Creates a tracker that shares the weights of `models`.
    pub fn new(models: HandModels) -> Self {
        Self(NetworkInference::new(models))
    }

    /// Returns the highest hand that shows a pose in a photo, or else the highest hand.
    pub fn detect_hand(&mut self, frame: &Frame) -> Option<Hand> {
        HandSearch { inference: &mut self.0, frame }.detect_hand()
    }

    /// Runs the landmark model on `roi`, whether or not it contains a hand.
    pub fn infer_landmarks(&mut self, frame: &Frame, roi: Roi) -> LandmarkOutput {
        self.0.infer_landmarks(frame, roi)
    }
}

impl HandTracker for MediaPipeTracker {
    fn track_hand(&mut self, state: &mut TrackingState, frame: &Frame) -> Option<Hand> {
        HandSearch { inference: &mut self.0, frame }.track_hand(state)
    }
}
