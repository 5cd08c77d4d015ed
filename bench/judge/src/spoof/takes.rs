//! The real material of a spoof: photos and segments of recordings, by pose.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use gaptcha_challenge::ChallengeConfig;
use gaptcha_hand::{Finger, Landmarks, Point, Pose, Size};
use rand::RngExt;

use crate::dataset::SOURCE_FRAME_RATE;
use crate::random::SeededRng;
use crate::stream::TrackedFrame;

/// A hold in a recording must last this many source frames to be usable.
const MIN_HOLD_FRAMES: usize = 8;

/// A photo, or a segment of a recording, that shows one pose.
#[derive(Clone)]
pub(crate) struct PoseTake {
    pub(super) source: Arc<Vec<TrackedFrame>>,
    pub(super) hold: Range<usize>,
}

/// Takes by pose.
#[derive(Clone, Default)]
pub(crate) struct TakeLibrary(pub(crate) BTreeMap<Pose, Vec<PoseTake>>);

impl PoseTake {
    pub(super) fn get_still_index(&self) -> usize {
        self.hold.start.midpoint(self.hold.end - 1)
    }

    /// The source frame `seconds` after playback starts. Playback starts `lead_seconds` before
    /// the hold, and then runs forward and backward within it, so that it has no cut.
    pub(super) fn get_playback_index(&self, seconds: f32, lead_seconds: f32) -> usize {
        let to_frames = |seconds: f32| (seconds * SOURCE_FRAME_RATE).round() as usize;
        let index = self.hold.start.saturating_sub(to_frames(lead_seconds)) + to_frames(seconds);
        let Some(offset) = index.checked_sub(self.hold.start) else { return index };
        let last = self.hold.len() - 1;
        let offset = offset % (2 * last).max(1);
        self.hold.start + offset.min(2 * last - offset)
    }

    /// The landmarks of the source frame `index`, or else those of the hold's first frame.
    pub(super) fn get_landmarks(&self, index: usize) -> Landmarks {
        let landmarks =
            self.source[index].get_landmarks().or(self.source[self.hold.start].get_landmarks());
        landmarks.expect("every frame of a hold has a hand")
    }
}

impl TakeLibrary {
    pub(crate) fn from_photos(photos: &[TrackedFrame]) -> Self {
        let mut library = Self::default();
        for photo in photos {
            library.add_take(
                photo.get_pose(),
                PoseTake { source: Arc::new(vec![photo.clone()]), hold: 0..1 },
            );
        }
        library
    }

    /// Each hold of a default pose in `source`.
    pub(crate) fn from_holds(source: &Arc<Vec<TrackedFrame>>) -> Self {
        let (mut library, mut start) = (Self::default(), 0);
        for run in source.chunk_by(|a, b| a.get_pose() == b.get_pose()) {
            if run.len() >= MIN_HOLD_FRAMES {
                library.add_take(
                    run[0].get_pose(),
                    PoseTake { source: source.clone(), hold: start..start + run.len() },
                );
            }
            start += run.len();
        }
        library
    }

    /// Random segments of `source` that show a hand, under arbitrary poses. For training.
    pub(crate) fn sample_segments(source: &Arc<Vec<TrackedFrame>>, rng: &mut SeededRng) -> Self {
        let mut library = Self::default();
        for pose in ChallengeConfig::DEFAULT_POSES.repeat(2) {
            let start = rng.random_range(0..source.len());
            let frames = source[start..].iter().take(rng.random_range(MIN_HOLD_FRAMES..30));
            let length = frames.take_while(|frame| frame.get_pose().is_some()).count();
            if length >= MIN_HOLD_FRAMES {
                library.add_take(
                    Some(pose),
                    PoseTake { source: source.clone(), hold: start..start + length },
                );
            }
        }
        library
    }

    /// The recording or photo of the first take.
    pub(super) fn get_source(&self) -> &Arc<Vec<TrackedFrame>> {
        &self.0.values().flatten().next().expect("a library has takes").source
    }

    pub(crate) fn list_poses(&self) -> Vec<Pose> {
        self.0.keys().copied().collect()
    }

    fn add_take(&mut self, pose: Option<Pose>, take: PoseTake) {
        if let Some(pose) = pose.filter(|pose| ChallengeConfig::DEFAULT_POSES.contains(pose)) {
            self.0.entry(pose).or_default().push(take);
        }
    }
}

/// The opacity of each pixel of a cut-out: the fingers, palm and wrist, with a soft edge.
pub(crate) fn draw_hand_mask(landmarks: &Landmarks, size: Size) -> Vec<u8> {
    let (points, palm_length, wrist) = (landmarks.0, landmarks.palm_length(), landmarks.wrist());
    let mut capsules =
        vec![(wrist, wrist + (wrist - points[9]) * 0.6, 0.3), (points[2], points[5], 0.15)];
    for chain in Finger::ALL.map(Finger::chain) {
        capsules.push((wrist, points[chain[1]], 0.2));
        capsules.extend(chain[1..].array_windows().map(|&[a, b]| (points[a], points[b], 0.13)));
    }
    let mut mask = vec![0; (size.width * size.height) as usize];
    for (from, to, radius) in capsules {
        let (radius, axis, (min, max)) =
            (radius * palm_length, to - from, Point::bounds([from, to]));
        let get_range = |min: f32, max: f32, limit: u32| {
            (min - radius - 1.0) as u32..((max + radius + 2.0) as u32).min(limit)
        };
        for y in get_range(min.y, max.y, size.height) {
            for x in get_range(min.x, max.x, size.width) {
                let offset = Point::new(x as f32, y as f32) - from;
                let distance = offset
                    .distance(axis * (offset.dot(axis) / axis.dot(axis).max(1e-6)).clamp(0.0, 1.0));
                let opacity = &mut mask[(y * size.width + x) as usize];
                *opacity = (*opacity).max((((radius - distance) / 2.0 + 0.5) * 255.0) as u8);
            }
        }
    }
    mask
}
