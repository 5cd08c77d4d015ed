//! The labelled streams that the temporal model is trained on.

use std::sync::Arc;

use anyhow::Result;
use gaptcha_hand::{Hand, Point, Size};
use rand::RngExt;
use rand::seq::IndexedRandom;
use rayon::prelude::*;

use crate::analysis::MeasuredStream;
use crate::conditions::augment_recording;
use crate::dataset::{Dataset, RealRecording, SOURCE_FRAME_RATE};
use crate::imaging::get_centre;
use crate::random::{SeededRng, create_named_rng, sample_normal};
use crate::spoof::{Instruction, SpoofAssets, SpoofKind};
use crate::stream::{TrackedFrame, TrackingContext};

/// The streams of each kind in a round. Renders are examples of continuous motion.
const SPOOFS_PER_ROUND: [(SpoofKind, usize); 8] = [
    (SpoofKind::Photos, 1),
    (SpoofKind::Stills, 4),
    (SpoofKind::HiddenCuts, 3),
    (SpoofKind::CutOuts, 3),
    (SpoofKind::MovingCutOuts, 6),
    (SpoofKind::Splices, 18),
    (SpoofKind::Shaded, 3),
    (SpoofKind::Textured, 5),
];
/// The same, edited from held poses. Most licensed clips have none, so rendered recordings are added.
const HOLD_SPOOFS_PER_ROUND: [(SpoofKind, usize); 4] = [
    (SpoofKind::Stills, 5),
    (SpoofKind::CutOuts, 1),
    (SpoofKind::MovingCutOuts, 3),
    (SpoofKind::Splices, 6),
];
const RENDERED_RECORDING_COUNT: usize = 10;
const SPOOF_SECONDS: f32 = 5.5;

pub(super) struct TrainingStream {
    pub(super) name: String,
    /// Streams of one recording share a group, and so a fold.
    pub(super) group: usize,
    pub(super) is_edited: bool,
    pub(super) is_rendered: bool,
    pub(super) measured: MeasuredStream,
}

#[derive(Clone, Copy)]
enum StreamSource<'a> {
    Recording(&'a RealRecording),
    Spoof(&'a SpoofAssets, SpoofKind),
}

/// Each round has one augmented copy of each of `recordings`, and new spoofs.
pub(super) fn collect_training_streams(
    dataset: &Dataset,
    recordings: &[RealRecording],
    round_count: usize,
) -> Result<Vec<TrainingStream>> {
    let tracking = &dataset.tracking;
    let assets =
        SpoofAssets::load_for_training(dataset, recordings, &mut create_named_rng("assets"))?;
    let render_recording = |index| {
        let name = format!("rendered-{index}");
        let kind = [SpoofKind::Textured, SpoofKind::PhotoWarped][index % 2];
        let frames = tracking.get_cached(&name, || {
            Ok(record_rendered_poses(tracking, &assets, kind, &mut create_named_rng(&name)))
        })?;
        Ok(Arc::new(frames))
    };
    let mut sources = (0..RENDERED_RECORDING_COUNT)
        .into_par_iter()
        .map(render_recording)
        .collect::<Result<Vec<_>>>()?;
    let with_poses = recordings.iter().filter(|recording| recording.count_distinct_poses() >= 3);
    sources
        .extend(with_poses.flat_map(|recording| std::iter::repeat_n(recording.frames.clone(), 3)));
    let hold_assets = SpoofAssets::load_from_holds(dataset, "poses/train", &sources)?;

    let mut plan = Vec::new();
    for (group, recording) in recordings.iter().enumerate() {
        plan.extend((0..round_count).map(|index| {
            (format!("train-{}-{index}", recording.name), group, StreamSource::Recording(recording))
        }));
    }
    for (prefix, assets, kinds) in
        [("train", &assets, &SPOOFS_PER_ROUND[..]), ("holds", &hold_assets, &HOLD_SPOOFS_PER_ROUND)]
    {
        for &(kind, count) in kinds {
            plan.extend((0..count * round_count).map(|index| {
                (format!("{prefix}-{kind:?}-{index}"), index, StreamSource::Spoof(assets, kind))
            }));
        }
    }
    let build_stream = |(name, group, source): (String, usize, StreamSource)| {
        let is_rendered =
            matches!(source, StreamSource::Spoof(_, kind) if kind.get_renderer().is_some());
        let is_edited = matches!(source, StreamSource::Spoof(..)) && !is_rendered;
        let measured = tracking.get_cached(&format!("measured-{name}"), || {
            let mut frames = tracking.get_cached(&name, || {
                Ok(source.record_stream(tracking, &mut create_named_rng(&name)))
            })?;
            let rng = &mut create_named_rng(&format!("faults-{name}"));
            if !is_edited && rng.random_bool(0.3) {
                inject_tracker_faults(&mut frames, rng);
            }
            Ok(MeasuredStream::from_frames(frames))
        })?;
        Ok(TrainingStream { name, group, is_edited, is_rendered, measured })
    };
    plan.into_par_iter().map(build_stream).collect()
}

impl StreamSource<'_> {
    fn record_stream(self, tracking: &TrackingContext, rng: &mut SeededRng) -> Vec<TrackedFrame> {
        match self {
            Self::Recording(recording) => augment_recording(tracking, recording, rng),
            Self::Spoof(assets, kind) => record_open_loop(tracking, assets, kind, rng),
        }
    }
}

/// A rendered hand that holds six poses in turn, like a recording of a person who counts.
fn record_rendered_poses(
    tracking: &TrackingContext,
    assets: &SpoofAssets,
    kind: SpoofKind,
    rng: &mut SeededRng,
) -> Vec<TrackedFrame> {
    const FRAMES_PER_POSE: usize = 32;
    let mut spoof = assets.prepare_spoof(kind, Size { width: 400, height: 300 }, false, rng);
    spoof.generator.use_ideal_camera();
    let poses: Vec<_> = spoof.poses.sample(rng, 6).copied().collect();
    let generate_frame = |index: usize| {
        let (step, time) = (index / FRAMES_PER_POSE, index as f32 / SOURCE_FRAME_RATE);
        let instruction = Instruction {
            step: step as u64,
            pose: Some(poses[step]),
            has_progress: true,
            ..Instruction::default()
        };
        spoof
            .generator
            .generate_frame(time, instruction, rng)
            .map(|(jpeg, label)| (time, jpeg, label))
    };
    tracking.track_stream((0..poses.len() * FRAMES_PER_POSE).filter_map(generate_frame))
}

/// Simulates a tracker that loses the hand, or jumps to another hand or object for a while. The
/// pixels stay continuous, so this is no edit.
fn inject_tracker_faults(frames: &mut [TrackedFrame], rng: &mut SeededRng) {
    let hands: Vec<_> = frames.iter().filter_map(TrackedFrame::get_hand).collect();
    for _ in 0..frames.len().div_ceil(30) {
        let (start, length) = (rng.random_range(0..frames.len()), rng.random_range(1..10));
        let corner = get_centre(frames[start].decode_frame().size()) * 2.0;
        let centre = Point::new(
            corner.x * rng.random_range(0.1..0.9),
            corner.y * rng.random_range(0.1..0.9),
        );
        let (other, scale) =
            (hands.choose(rng).filter(|_| rng.random_bool(0.7)), rng.random_range(0.5..1.1));
        for frame in
            frames[start..].iter_mut().take(if other.is_some() { length } else { length / 3 + 1 })
        {
            let hand = other.map(|hand| {
                let (origin, noise) =
                    (hand.landmarks.palm_centre(), 0.02 * hand.landmarks.palm_length());
                let jitter = |rng: &mut SeededRng| {
                    Point::new(sample_normal(rng), sample_normal(rng)) * noise
                };
                Hand {
                    landmarks: hand
                        .landmarks
                        .map(|point| centre + (point - origin + jitter(rng)) * scale),
                    ..*hand
                }
            });
            *frame = TrackedFrame::new(
                frame.seconds,
                std::mem::take(&mut frame.jpeg),
                hand.as_ref(),
                frame.label,
            );
        }
    }
}

/// A spoof under random prompts.
fn record_open_loop(
    tracking: &TrackingContext,
    assets: &SpoofAssets,
    kind: SpoofKind,
    rng: &mut SeededRng,
) -> Vec<TrackedFrame> {
    let (width, height) = [(480, 360), (270, 360), (320, 240), (256, 192)][rng.random_range(0..4)];
    let size = Size { width, height };
    let frame_rate = [6.0, 8.0, 8.0, 12.0, 12.0][rng.random_range(0..5)];
    let is_slow = rng.random_bool(0.15);
    let mut spoof = assets.prepare_spoof(kind, size, is_slow, rng);
    let is_render = kind.get_renderer().is_some();
    let loss_probability = rng.random_range(-0.3f64..0.15).max(0.0);
    let mut instruction =
        Instruction { pose: Some(spoof.first_pose), has_progress: true, ..Instruction::default() };
    let (mut next_step_at, mut frames) = (0.3, Vec::new());
    for time in (0..(SPOOF_SECONDS * frame_rate) as usize).map(|index| index as f32 / frame_rate) {
        if time >= next_step_at {
            next_step_at = time + rng.random_range(0.7..1.4) + f32::from(is_slow);
            let is_outside =
                instruction.target.is_some_and(|target| target.y > size.view_extent().y);
            let others: Vec<_> = spoof
                .poses
                .iter()
                .copied()
                .filter(|&pose| Some(pose) != instruction.pose)
                .collect();
            (instruction.step, instruction.pose) =
                (instruction.step + 1, others.choose(rng).copied());
            let extent = size.view_extent();
            let x = extent.x * rng.random_range(0.3..0.7);
            instruction.target = if is_render && !is_outside && rng.random_bool(0.25) {
                // People lower the hand out of the frame between poses.
                Some(Point::new(x, extent.y + 0.6))
            } else {
                (is_outside || rng.random_bool(0.3))
                    .then(|| Point::new(x, extent.y * rng.random_range(0.45..0.7)))
            };
        }
        if !rng.random_bool(loss_probability) {
            frames.extend(
                spoof
                    .generator
                    .generate_frame(time, instruction, rng)
                    .map(|(jpeg, label)| (time, jpeg, label)),
            );
        }
    }
    tracking.track_stream(frames)
}
