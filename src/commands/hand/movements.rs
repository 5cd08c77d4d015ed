//! `gaptcha hand train` and `gaptcha hand eval` on a movement dataset.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use gaptcha_evaluation::{Proportion, format_percent};
use gaptcha_hand::MovementModel;
use gaptcha_hand_study::{
    ClassificationTask, DatasetSplit, IpnDataset, MethodSelection, MovementEvaluation,
    MovementTrainingSet, StreamScores, TrainingMethod, VideoClip,
};

use super::model_output::ModelOutput;
use super::report;
use crate::tracker::TrackerOptions;
use crate::{progress, table};

/// The flags of the commands that recognize movements in streams.
#[derive(clap::Args)]
pub(super) struct StreamOptions {
    /// The frames per second to take from a video or landmarks file; the default is the widget's.
    #[arg(long, default_value_t = VideoClip::WIDGET_FRAME_RATE as u8, value_parser = clap::value_parser!(u8).range(1..=60))]
    pub fps: u8,
    /// A movement model from `hand train`, in place of the built-in one.
    #[arg(long, value_name = "FILE")]
    movement_model: Option<PathBuf>,
}

impl StreamOptions {
    pub(super) fn load_movement_model(&self) -> Result<MovementModel> {
        let Some(path) = &self.movement_model else { return Ok(MovementModel::built_in()) };
        let load = || -> Result<_> { Ok(MovementModel::from_bytes(&std::fs::read(path)?)?) };
        load().with_context(|| format!("cannot use --movement-model {}", path.display()))
    }
}

/// Trains the streaming recognizer and writes it to `output_path`. Other methods, and IPN Hand's
/// videos, only compare classifiers of cut segments.
pub(super) fn train_model(
    dataset: IpnDataset,
    tracker_options: &TrackerOptions,
    methods: &[TrainingMethod],
    seeds: &[u64],
    output_path: Option<&Path>,
) -> Result<MethodSelection> {
    let dataset = dataset.select_split(DatasetSplit::Train)?;
    let tracker = tracker_options.load_for_dataset(&dataset)?;
    let bar = progress::create_bar("Reading", dataset.recording_count() as u64);
    if !dataset.has_landmark_files() || methods != [TrainingMethod::Gradient] {
        let task = ClassificationTask::from_movements(&dataset, tracker.as_ref(), &|| bar.inc(1))?;
        drop(bar);
        eprintln!(
            "These networks classify cut segments, so no model is written. \
             The streaming recognizer is trained on IPN HandS, with --method gradient alone."
        );
        return Ok(MethodSelection::run(methods, seeds, &|| {}, |method, seed| {
            Ok(task.run_trial(method, seed))
        })?);
    }

    let output_path = output_path.unwrap_or("movements.safetensors".as_ref());
    let output = ModelOutput::prepare(output_path)?;
    let streams = dataset.read_streams(&|| bar.inc(1))?;
    drop(bar);
    let training_set = MovementTrainingSet::new(&streams)?;
    let validation_step_count: usize =
        seeds.iter().map(|&seed| training_set.split_by_person(seed).0.step_count()).sum();
    let bar = progress::create_bar(
        "Training",
        (validation_step_count + training_set.step_count()) as u64,
    );
    let selection = MethodSelection::run(methods, seeds, &|| {}, |_, seed| {
        let (training, validation) = training_set.split_by_person(seed);
        let evaluation = validation.evaluate_model(&training.train_model(seed, &|| bar.inc(1))?);
        bar.suspend(|| {
            eprintln!("Seed {seed}, held-out people: {}", summarize_stream(&evaluation.stream))
        });
        Ok(evaluation.scores)
    })?;
    output.write(&training_set.train_model(seeds[0], &|| bar.inc(1))?.to_bytes()?)?;
    drop(bar);
    eprintln!(
        "Wrote {}, trained on all {} movements.",
        output_path.display(),
        training_set.movement_count()
    );
    Ok(selection)
}

pub(super) fn evaluate_model(
    dataset: IpnDataset,
    tracker_options: &TrackerOptions,
    options: &StreamOptions,
    json: bool,
) -> Result<()> {
    let dataset = dataset.select_split(DatasetSplit::HeldOut)?;
    let (model, tracker) =
        (options.load_movement_model()?, tracker_options.load_for_dataset(&dataset)?);
    let bar = progress::create_bar("Reading", dataset.recording_count() as u64);
    let evaluation =
        MovementEvaluation::run(&model, &dataset, tracker.as_ref(), options.fps.into(), &|| {
            bar.inc(1)
        })?;
    drop(bar);
    if json {
        println!("{}", serde_json::to_string(&evaluation)?);
        return Ok(());
    }
    let stream = &evaluation.stream;
    println!(
        "As {} streams at {} frames per second: {}\n",
        stream.recordings,
        options.fps,
        summarize_stream(stream)
    );
    let mut rows = vec![["Movement", "Reported", "Of", "Recall"].map(String::from)];
    for entry in stream.recall_by_movement.iter().filter(|entry| entry.recall.trials > 0) {
        let Proportion { hits, trials } = entry.recall;
        rows.push([
            entry.movement.to_string(),
            hits.to_string(),
            trials.to_string(),
            format_percent(entry.recall.rate()),
        ]);
    }
    table::print_rows(&rows);
    println!("\nAs cut segments, by the first movement reported:");
    report::print_scores(&evaluation.scores);
    println!();
    for (label, proportion) in [
        ("The right movement is the most probable of the eleven", evaluation.top_1_of_movements),
        ("The right movement is reported, and no other", evaluation.right_and_no_other),
        ("A movement is reported where there is none", evaluation.false_movements),
    ] {
        println!("{label}: {} of {} segments ({proportion}).", proportion.hits, proportion.trials);
    }
    println!("Annotated recordings that the directory lacks: {}.", evaluation.missing_videos);
    Ok(())
}

fn summarize_stream(scores: &StreamScores) -> String {
    let StreamScores { recall, other_events_per_minute, .. } = scores;
    format!(
        "{} of {} movements reported ({recall}), and {other_events_per_minute:.2} other events per minute.",
        recall.hits, recall.trials
    )
}
