//! The real recordings and photos. Only those with a licence are used for training.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use gaptcha_evaluation::{list_files, list_images};
use gaptcha_hand::{Frame, Pose, Size};
use gaptcha_hand_study::VideoClip;
use rand::RngExt;
use rand::seq::IndexedRandom;
use rayon::prelude::*;
use serde::Deserialize;

use crate::imaging::{CameraModel, Canvas};
use crate::random::SeededRng;
use crate::stream::{FrameLabel, TrackedFrame, TrackingContext};

/// Recordings are decoded at this rate, which 12, 8, 6 and 4 frames a second all divide.
pub(crate) const SOURCE_FRAME_RATE: f32 = 24.0;

pub(crate) struct Dataset {
    pub(crate) directory: PathBuf,
    pub(crate) tracking: TrackingContext,
}

/// A video of a real hand, tracked at [`SOURCE_FRAME_RATE`].
#[derive(Clone)]
pub(crate) struct RealRecording {
    pub(crate) name: String,
    /// None for the short clips, which have no pose labels.
    pub(crate) person: Option<String>,
    /// The labelled poses, in order.
    pub(crate) poses: Vec<Pose>,
    pub(crate) is_licensed: bool,
    pub(crate) frames: Arc<Vec<TrackedFrame>>,
}

/// A row of clips/sequences/labels.csv.
#[derive(Deserialize)]
struct SequenceLabel {
    file: String,
    person: String,
    script: String,
    licence: String,
}

/// Faces and rooms without a hand.
pub(crate) struct BackgroundSet(Vec<Frame>);

impl Dataset {
    /// The labelled sequences, then the short clips.
    pub(crate) fn load_recordings(&self) -> Result<Vec<RealRecording>> {
        self.load_videos(&["ipn", "signs"])
    }

    /// The labelled sequences.
    pub(crate) fn load_sequences(&self) -> Result<Vec<RealRecording>> {
        self.load_videos(&[])
    }

    fn load_videos(&self, clip_directories: &[&str]) -> Result<Vec<RealRecording>> {
        let clips = self.directory.join("clips");
        let labels_path = clips.join("sequences/labels.csv");
        let mut reader = csv::Reader::from_path(&labels_path)
            .with_context(|| format!("cannot read {}", labels_path.display()))?;
        let mut entries = Vec::new();
        for label in reader.deserialize::<SequenceLabel>() {
            let label = label?;
            entries.push((clips.join("sequences").join(&label.file), Some(label)));
        }
        for name in clip_directories {
            entries.extend(
                list_files(&clips.join(name), VideoClip::is_video)?
                    .into_iter()
                    .map(|path| (path, None)),
            );
        }
        let load_recording = |(path, label): (PathBuf, Option<SequenceLabel>)| {
            let steps = label.iter().flat_map(|label| label.script.split(' '));
            let mut poses: Vec<Pose> =
                steps.filter_map(|step| step.split(':').next()?.parse().ok()).collect();
            poses.dedup();
            Ok(RealRecording {
                name: get_file_stem(&path).into(),
                is_licensed: label.as_ref().is_none_or(|label| label.licence != "none"),
                person: label.map(|label| label.person),
                poses,
                frames: Arc::new(self.track_video(&path, SOURCE_FRAME_RATE)?),
            })
        };
        entries.into_par_iter().map(load_recording).collect()
    }

    fn track_video(&self, path: &Path, frame_rate: f32) -> Result<Vec<TrackedFrame>> {
        self.tracking.get_cached(&format!("video-{}-{frame_rate}", get_file_stem(path)), || {
            let frames = VideoClip::open(path, frame_rate)?.collect::<Result<Vec<_>, _>>()?;
            let frames = frames.into_iter().enumerate();
            Ok(self.tracking.track_stream(frames.map(|(index, frame)| {
                (index as f32 / frame_rate, frame.jpeg, FrameLabel::default())
            })))
        })
    }

    /// The photos under `subdirectory` in which the tracker finds a hand.
    pub(crate) fn load_photos(&self, subdirectory: &str) -> Result<Vec<TrackedFrame>> {
        self.tracking.get_cached(&format!("photos-{}", subdirectory.replace('/', "-")), || {
            let detect_hand = |path: &PathBuf| -> Result<Option<TrackedFrame>> {
                let frame = read_image(path)?;
                let Some(hand) = self.tracking.with_tracker(|tracker| tracker.detect_hand(&frame))
                else {
                    return Ok(None);
                };
                let camera = CameraModel { jpeg_quality: 95, ..CameraModel::IDEAL };
                let jpeg = camera.capture_jpeg(
                    Canvas::from_frame(&frame),
                    &mut rand::SeedableRng::seed_from_u64(0),
                );
                Ok(Some(TrackedFrame::new(0.0, jpeg, Some(&hand), FrameLabel::default())))
            };
            list_images(&self.directory.join(subdirectory))?
                .par_iter()
                .map(detect_hand)
                .filter_map(Result::transpose)
                .collect()
        })
    }

    pub(crate) fn load_backgrounds(&self) -> Result<BackgroundSet> {
        let directory = self.directory.join("no-hand");
        let images = list_images(&directory)?
            .iter()
            .map(|path| read_image(path))
            .collect::<Result<Vec<_>>>()?;
        ensure!(!images.is_empty(), "{} has no images", directory.display());
        Ok(BackgroundSet(images))
    }
}

impl RealRecording {
    /// The number of distinct labelled poses.
    pub(crate) fn count_distinct_poses(&self) -> usize {
        Pose::ALL.iter().filter(|pose| self.poses.contains(pose)).count()
    }
}

impl BackgroundSet {
    /// A photo or, two times in five, a plain wall with a gradient.
    pub(crate) fn sample_background(&self, size: Size, rng: &mut SeededRng) -> Canvas {
        if let Some(image) = self.0.choose(rng).filter(|_| rng.random_bool(0.6)) {
            return Canvas::from_background(image, size);
        }
        let (intensity, saturation) =
            (rng.random_range(15.0..235.0), 70.0 * rng.random::<f32>().powi(2));
        let colour = [(); 3].map(|()| intensity + saturation * rng.random_range(-1.0..1.0));
        let contrast = rng.random_range(-0.1f32..0.25).max(0.0);
        let corners = [(); 4].map(|()| 1.0 + contrast * rng.random_range(-1.0..1.0));
        let rgb =
            corners.iter().flat_map(|gain| colour.map(|value| (value * gain) as u8)).collect();
        Canvas::from_background(&Frame::new(Size { width: 2, height: 2 }, rgb), size)
    }
}

fn get_file_stem(path: &Path) -> &str {
    path.file_stem().and_then(|stem| stem.to_str()).unwrap_or_default()
}

fn read_image(path: &Path) -> Result<Frame> {
    let image =
        image::open(path).with_context(|| format!("cannot read {}", path.display()))?.into_rgb8();
    Ok(Frame::new(Size { width: image.width(), height: image.height() }, image.into_raw()))
}
