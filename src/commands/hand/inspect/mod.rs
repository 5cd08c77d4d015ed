//! `gaptcha hand inspect`

mod inputs;
mod output;

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use gaptcha_hand::{Frame, MovementModel, MovementRecognizer, PoseModel};
use gaptcha_hand_study::{
    ClipFrame, Detection, LandmarkFile, Tracker, TrackerSession, VideoClip, open_photo,
};
use image::RgbImage;
use rayon::prelude::*;

use self::inputs::{InputFile, InputKind};
use self::output::{FrameReport, print_movements};
use super::movements::StreamOptions;
use crate::commands::EXIT_BAD_INPUT;
use crate::tracker::{TrackerKind, TrackerOptions};

/// The photos that are processed in parallel before their results are printed.
const PHOTO_BATCH_SIZE: usize = 256;

#[derive(clap::Args)]
pub(crate) struct InspectArgs {
    /// Photos, videos, IPN HandS landmarks files (.json), or directories of them
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Write each image into this directory, with the hand or the skin tracker's stages drawn on it
    #[arg(long = "draw", value_name = "DIR")]
    drawing_directory: Option<PathBuf>,
    /// Take the photos, in order, as the JPEG frames of one stream.
    #[arg(long)]
    sequence: bool,
    #[command(flatten)]
    stream: StreamOptions,
    #[command(flatten)]
    tracker: TrackerOptions,
}

impl InspectArgs {
    pub(crate) fn run(self, json: bool) -> Result<ExitCode> {
        let inputs = inputs::list_inputs(&self.paths, self.drawing_directory.as_deref())?;
        let model = self.stream.load_movement_model()?;
        if self.sequence {
            let frames = (0..).zip(&inputs).map(|(index, input)| {
                let jpeg =
                    std::fs::read(&input.path).with_context(|| input.path.display().to_string())?;
                let at = Duration::from_secs(index) / u32::from(self.stream.fps);
                Ok((input.path.as_path(), ClipFrame { at, jpeg }))
            });
            inspect_stream(&self.tracker.load()?, &model, &inputs[0], frames, json)?;
            return Ok(ExitCode::SUCCESS);
        }
        let needs_tracker = inputs.iter().any(|input| input.kind != InputKind::Landmarks);
        let tracker = needs_tracker.then(|| self.tracker.load()).transpose()?;
        let mut exit_code = ExitCode::SUCCESS;
        // An unreadable file does not stop the others from being processed.
        let mut report_error = |error: anyhow::Error| {
            eprintln!("error: {error:#}");
            exit_code = ExitCode::from(EXIT_BAD_INPUT);
        };
        let groups = inputs.chunk_by(|a, b| [a.kind, b.kind] == [InputKind::Photo; 2]);
        for batch in groups.flat_map(|group| group.chunks(PHOTO_BATCH_SIZE)) {
            let input = &batch[0];
            match (input.kind, &tracker) {
                (InputKind::Photo, Some(tracker)) => {
                    let inspect = |session: &mut TrackerSession, input| {
                        inspect_photo(tracker, session, input)
                    };
                    for result in
                        batch.par_iter().map_init(|| tracker.session(), inspect).collect::<Vec<_>>()
                    {
                        match result {
                            Ok(report) => report.print(json)?,
                            Err(error) => report_error(error),
                        }
                    }
                }
                (InputKind::Video, Some(tracker)) => self
                    .inspect_video(tracker, &model, input, json)
                    .unwrap_or_else(&mut report_error),
                _ => self.inspect_landmarks(&model, input, json).unwrap_or_else(&mut report_error),
            }
        }
        Ok(exit_code)
    }

    fn inspect_video(
        &self,
        tracker: &Tracker,
        model: &MovementModel,
        input: &InputFile,
        json: bool,
    ) -> Result<()> {
        let clip = VideoClip::open(&input.path, self.stream.fps.into())?;
        inspect_stream(
            tracker,
            model,
            input,
            clip.map(|frame| Ok((input.path.as_path(), frame?))),
            json,
        )
    }

    fn inspect_landmarks(
        &self,
        model: &MovementModel,
        input: &InputFile,
        json: bool,
    ) -> Result<()> {
        ensure!(
            self.tracker.tracker != TrackerKind::Skin && input.drawing_stem.is_none(),
            "{} has landmarks and no images, which --tracker skin and --draw need",
            input.path.display()
        );
        let pose_model = self
            .tracker
            .models
            .load_custom_model(PoseModel::from_bytes)?
            .unwrap_or_else(PoseModel::built_in);
        let (mut recognizer, mut events) = (MovementRecognizer::new(model.clone()), Vec::new());
        let file = LandmarkFile::read(&input.path)?;
        for (index, (timestamp, hand)) in file.sample_frames(self.stream.fps.into()).enumerate() {
            let start_time = Instant::now();
            events.extend(
                recognizer.process_frame(timestamp, hand.as_ref().map(|hand| &hand.landmarks)),
            );
            let detection = hand.map(|hand| Detection::Landmarks(hand.classify_pose(&pose_model)));
            FrameReport::new(&input.path, LandmarkFile::FRAME_SIZE, detection.as_ref(), start_time)
                .with_stream_position(index, timestamp)
                .print(json)?;
        }
        events.extend(recognizer.finish_stream());
        Ok(print_movements(&input.path, Some(&events), json)?)
    }
}

/// Each of `frames` comes with the path of its file.
fn inspect_stream<'a>(
    tracker: &Tracker,
    model: &MovementModel,
    input: &InputFile,
    frames: impl Iterator<Item = Result<(&'a Path, ClipFrame)>>,
    json: bool,
) -> Result<()> {
    let (mut session, mut recognizer) = (tracker.session(), MovementRecognizer::new(model.clone()));
    let mut events = Vec::new();
    for (index, result) in frames.enumerate() {
        let ((path, ClipFrame { at, jpeg }), start_time) = (result?, Instant::now());
        let frame = Frame::decode(&jpeg).with_context(|| path.display().to_string())?;
        let detection = session.track_hand(&frame);
        let landmarks = detection.as_ref().and_then(Detection::hand).map(|hand| &hand.landmarks);
        events.extend(recognizer.process_frame(at, landmarks));
        FrameReport::new(path, frame.size(), detection.as_ref(), start_time)
            .with_stream_position(index, at)
            .print(json)?;
        if let Some(directory) = &input.drawing_stem {
            save_image(
                &tracker.draw(&frame, detection.as_ref()),
                &directory.join(format!("{index:05}.jpg")),
            )?;
        }
    }
    events.extend(recognizer.finish_stream());
    Ok(print_movements(
        &input.path,
        matches!(tracker, Tracker::Landmarks(_)).then_some(&events),
        json,
    )?)
}

fn inspect_photo(
    tracker: &Tracker,
    session: &mut TrackerSession,
    input: &InputFile,
) -> Result<FrameReport> {
    let start_time = Instant::now();
    let frame = open_photo(&input.path)?;
    let detection = session.detect_hand(&frame);
    let report = FrameReport::new(&input.path, frame.size(), detection.as_ref(), start_time);
    if let Some(stem) = &input.drawing_stem {
        save_image(&tracker.draw(&frame, detection.as_ref()), &stem.with_added_extension("jpg"))?;
    }
    Ok(report)
}

fn save_image(image: &RgbImage, path: &Path) -> Result<()> {
    let write = || -> Result<()> {
        path.parent().map(std::fs::create_dir_all).transpose()?;
        Ok(image.save(path)?)
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}
