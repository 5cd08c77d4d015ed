//! A tracked stream of frames, and its cache on disk. Tracking dominates the cost of a benchmark.

use std::cell::RefCell;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use gaptcha_hand::{
    AppearanceFeatures, Frame, Hand, HandModels, HandTracker, Landmarks, MediaPipeTracker, Point,
    Pose, TrackingState,
};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// A frame as the server receives it, with the tracker's result.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct TrackedFrame {
    pub(crate) seconds: f32,
    pub(crate) jpeg: Vec<u8>,
    hand: Option<CachedHand>,
    pub(crate) label: FrameLabel,
}

/// How a frame was made. The default describes unedited footage.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct FrameLabel {
    /// The first frame after a cut, or a frame of a cross-fade.
    pub(crate) is_edit: bool,
    /// The same still image as in the previous frame.
    pub(crate) is_still: bool,
    /// A frame of a recording that this stream has shown before.
    pub(crate) is_repeat: bool,
    /// A challenge can end at this frame.
    pub(crate) is_checkpoint: bool,
}

/// The fields of a [`Hand`] that the benchmarks use.
#[derive(Clone, Serialize, Deserialize)]
struct CachedHand {
    landmarks: [[f32; 2]; Landmarks::COUNT],
    presence: f32,
    handedness: f32,
    pose_index: usize,
    appearance: Vec<f32>,
}

/// Runs the tracker on any thread, and caches results.
pub(crate) struct TrackingContext {
    pub(crate) models: HandModels,
    pub(crate) cache_directory: Option<PathBuf>,
}

impl TrackedFrame {
    pub(crate) fn new(seconds: f32, jpeg: Vec<u8>, hand: Option<&Hand>, label: FrameLabel) -> Self {
        let hand = hand.map(|hand| CachedHand {
            landmarks: hand.landmarks.0.map(|point| [point.x, point.y]),
            presence: hand.presence,
            handedness: hand.handedness,
            pose_index: hand.pose as usize,
            appearance: hand.appearance.0.to_vec(),
        });
        Self { seconds, jpeg, hand, label }
    }

    pub(crate) fn get_timestamp(&self) -> Duration {
        Duration::from_secs_f32(self.seconds)
    }

    pub(crate) fn decode_frame(&self) -> Frame {
        decode_jpeg(&self.jpeg)
    }

    pub(crate) fn get_landmarks(&self) -> Option<Landmarks> {
        Some(Landmarks(self.hand.as_ref()?.landmarks.map(|[x, y]| Point::new(x, y))))
    }

    pub(crate) fn get_pose(&self) -> Option<Pose> {
        Some(Pose::ALL[self.hand.as_ref()?.pose_index])
    }

    pub(crate) fn get_hand(&self) -> Option<Hand> {
        let CachedHand { presence, handedness, ref appearance, .. } = *self.hand.as_ref()?;
        let appearance = AppearanceFeatures(appearance[..].try_into().ok()?);
        Some(Hand {
            presence,
            handedness,
            appearance,
            ..Hand::new(self.get_landmarks()?, self.get_pose()?)
        })
    }
}

impl TrackingContext {
    pub(crate) fn with_tracker<T>(&self, run: impl FnOnce(&mut MediaPipeTracker) -> T) -> T {
        thread_local!(static TRACKER: RefCell<Option<MediaPipeTracker>> = const { RefCell::new(None) });
        TRACKER.with_borrow_mut(|tracker| {
            run(tracker.get_or_insert_with(|| MediaPipeTracker::new(self.models.clone())))
        })
    }

    pub(crate) fn track_hand(&self, state: &mut TrackingState, frame: &Frame) -> Option<Hand> {
        self.with_tracker(|tracker| tracker.track_hand(state, frame))
    }

    /// Tracks `frames`, each given as its time in seconds, its JPEG and its label.
    pub(crate) fn track_stream(
        &self,
        frames: impl IntoIterator<Item = (f32, Vec<u8>, FrameLabel)>,
    ) -> Vec<TrackedFrame> {
        let mut state = TrackingState::default();
        let track_frame = |(seconds, jpeg, label): (f32, Vec<u8>, FrameLabel)| {
            let hand = self.track_hand(&mut state, &decode_jpeg(&jpeg));
            TrackedFrame::new(seconds, jpeg, hand.as_ref(), label)
        };
        frames.into_iter().map(track_frame).collect()
    }

    /// The value that is cached under `name`, or else the result of `compute`.
    pub(crate) fn get_cached<T: Serialize + DeserializeOwned>(
        &self,
        name: &str,
        compute: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let Some(directory) = &self.cache_directory else { return compute() };
        let path = directory.join(name);
        if let Ok(bytes) = std::fs::read(&path) {
            return postcard::from_bytes(&bytes)
                .with_context(|| format!("cannot parse {}; delete it", path.display()));
        }
        let value = compute()?;
        std::fs::create_dir_all(directory)?;
        let temporary_path = path.with_added_extension("tmp");
        std::fs::write(&temporary_path, postcard::to_vec(&value)?)?;
        std::fs::rename(temporary_path, path)?;
        Ok(value)
    }
}

pub(crate) fn decode_jpeg(jpeg: &[u8]) -> Frame {
    Frame::decode(jpeg).expect("the benchmark's JPEGs are within the limits")
}
