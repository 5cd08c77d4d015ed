//! One interface to the landmark tracker and the skin tracker.

use gaptcha_hand::{Frame, Hand, HandModels, HandTracker, MediaPipeTracker, Pose, TrackingState};
use image::RgbImage;

use crate::canvas::draw_hand;
use crate::skin::{SkinTrackingState, draw_skin_stages};
use crate::{HandMeasures, SkinHand, SkinModel};

/// A hand detection method, with its models.
#[derive(Clone)]
pub enum Tracker {
    /// MediaPipe's networks, as the service runs them.
    Landmarks(HandModels),
    /// The paper's skin filter.
    Skin(SkinModel),
}

/// A hand from either tracker.
#[derive(Clone, Debug)]
#[allow(missing_docs, reason = "they match the trackers")]
#[allow(clippy::large_enum_variant, reason = "boxing would allocate for every frame")]
pub enum Detection {
    Landmarks(Hand),
    Skin(SkinHand),
}

/// One thread's use of a [`Tracker`], on photos or on one video.
pub struct TrackerSession<'a>(SessionState<'a>);

enum SessionState<'a> {
    Landmarks(Box<MediaPipeTracker>, TrackingState),
    Skin(&'a SkinModel, SkinTrackingState),
}

impl Tracker {
    /// Allocates the scratch memory for one thread.
    pub fn session(&self) -> TrackerSession<'_> {
        TrackerSession(match self {
            Self::Landmarks(models) => SessionState::Landmarks(
                MediaPipeTracker::new(models.clone()).into(),
                TrackingState::default(),
            ),
            Self::Skin(model) => SessionState::Skin(model, SkinTrackingState::default()),
        })
    }

    /// Draws this tracker's result on the frame.
    pub fn draw(&self, frame: &Frame, detection: Option<&Detection>) -> RgbImage {
        match self {
            Self::Landmarks(_) => {
                draw_hand(frame, detection.and_then(Detection::hand).map(|hand| &hand.landmarks))
            }
            Self::Skin(_) => match detection {
                Some(Detection::Skin(hand)) => draw_skin_stages(frame, Some(hand)),
                _ => draw_skin_stages(frame, None),
            },
        }
    }
}

impl TrackerSession<'_> {
    /// The hand in a photo.
    pub fn detect_hand(&mut self, frame: &Frame) -> Option<Detection> {
        match &mut self.0 {
            SessionState::Landmarks(tracker, _) => {
                tracker.detect_hand(frame).map(Detection::Landmarks)
            }
            SessionState::Skin(model, _) => {
                SkinTrackingState::default().track_hand(frame, model).map(Detection::Skin)
            }
        }
    }

    /// The hand in a video's next frame.
    pub fn track_hand(&mut self, frame: &Frame) -> Option<Detection> {
        match &mut self.0 {
            SessionState::Landmarks(tracker, state) => {
                tracker.track_hand(state, frame).map(Detection::Landmarks)
            }
            SessionState::Skin(model, state) => state.track_hand(frame, model).map(Detection::Skin),
        }
    }
}

impl Detection {
    /// An output from 0 to 1 for each of [`Pose::ALL`]. No detection counts as `none`.
    pub(crate) fn to_pose_outputs(detection: Option<&Self>) -> Vec<f32> {
        match detection {
            Some(Self::Landmarks(hand)) => hand.pose_probabilities.0.to_vec(),
            Some(Self::Skin(hand)) => hand.outputs.clone(),
            None => crate::scores::encode_one_hot(Pose::None as usize, Pose::ALL.len()),
        }
    }

    /// Its pose.
    pub fn pose(&self) -> Pose {
        match self {
            Self::Landmarks(hand) => hand.pose,
            Self::Skin(hand) => hand.pose,
        }
    }

    /// Its palm, distances and flexion angles.
    pub fn measures(&self) -> HandMeasures {
        match self {
            Self::Landmarks(hand) => {
                HandMeasures::from_landmarks(&hand.landmarks, hand.flexion_angles)
            }
            Self::Skin(hand) => hand.measures,
        }
    }

    /// The hand with its landmarks, which the skin tracker lacks.
    pub fn hand(&self) -> Option<&Hand> {
        match self {
            Self::Landmarks(hand) => Some(hand),
            Self::Skin(_) => None,
        }
    }
}
