//! Trains the liveness models, on licensed footage and our own renders only.

mod appearance_samples;
mod fitting;
mod temporal_streams;

use std::path::Path;

use anyhow::{Context, Result};
use gaptcha_challenge::{LivenessModels, LivenessScores};
use gaptcha_nn::{HiddenActivation, Perceptron};

use self::appearance_samples::{sample_real_hands, sample_rendered_hands};
use self::fitting::{FitConfig, TrainingExample, fit_perceptron};
use self::temporal_streams::{TrainingStream, collect_training_streams};
use crate::dataset::{Dataset, RealRecording};
use crate::random::create_named_rng;
use crate::render::RendererKind;
use crate::spoof::SpoofAssets;

/// A linear model: a hidden layer fitted the renderers better, and unseen real hands worse.
const APPEARANCE_FIT: FitConfig = FitConfig {
    hidden_width: None,
    step_count: 3000,
    learning_rate: 0.01,
    weight_decay: 0.05,
    input_noise: 0.05,
};
const TEMPORAL_FIT: FitConfig = FitConfig {
    hidden_width: Some(64),
    step_count: 9000,
    learning_rate: 0.003,
    weight_decay: 0.25,
    input_noise: 0.12,
};
const STREAM_FIT: FitConfig = FitConfig {
    hidden_width: None,
    step_count: 1000,
    learning_rate: 0.02,
    weight_decay: 0.05,
    input_noise: 0.3,
};
/// The stream model is trained on the outputs of temporal models that did not see its streams.
const FOLD_COUNT: usize = 3;
const SAMPLES_PER_RENDERER: usize = 1500;

/// Trains the three models and writes them to `output_directory`.
pub(crate) fn train_models(
    dataset: &Dataset,
    round_count: usize,
    output_directory: &Path,
    is_verbose: bool,
) -> Result<()> {
    let recordings = load_licensed_recordings(dataset)?;
    let appearance = train_appearance_model(dataset, None)?;
    let streams = collect_training_streams(dataset, &recordings, round_count)?;
    let mut features = Vec::new();
    for fold in 0..FOLD_COUNT {
        let (held_out, training): (Vec<_>, Vec<_>) =
            streams.iter().partition(|stream| stream.group % FOLD_COUNT == fold);
        let feature_count = LivenessScores::MOTION_FEATURE_COUNT;
        let models = LivenessModels {
            appearance: appearance.clone(),
            temporal: train_temporal_model(&training),
            stream: Perceptron::new(
                &[feature_count, 1],
                HiddenActivation::Relu,
                vec![0.0; feature_count + 1],
            )
            .context("invalid placeholder")?,
        };
        features.extend(
            held_out.into_iter().map(|stream| (stream, stream.measured.compute_scores(&models)[0])),
        );
    }
    for (stream, scores) in features.iter().filter(|_| is_verbose) {
        eprintln!("{} {} {scores:?}", stream.name, stream.is_edited);
    }
    // A stream without a transition is never confirmed, so its score does not matter.
    let examples: Vec<_> =
        (features.iter().filter(|(_, scores)| scores.observed_transition_count > 0))
            .map(|(stream, scores)| TrainingExample {
                input: &scores.motion_features,
                targets: vec![(stream.is_edited, 1.0)],
            })
            .collect();
    let stream = fit_perceptron(&examples, &STREAM_FIT);
    println!(
        "The stream model's weights and bias, from {} streams: {:.2?}",
        examples.len(),
        stream.parameters()
    );
    let temporal = train_temporal_model(&streams.iter().collect::<Vec<_>>());
    for (name, model) in [("appearance", appearance), ("temporal", temporal), ("stream", stream)] {
        let path = output_directory.join(format!("{name}.safetensors"));
        std::fs::write(&path, model.to_bytes(name)?)
            .with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(())
}

/// The appearance model, trained against every renderer but `excluded`.
pub(crate) fn train_appearance_model(
    dataset: &Dataset,
    excluded: Option<RendererKind>,
) -> Result<Perceptron> {
    let (tracking, recordings) = (&dataset.tracking, load_licensed_recordings(dataset)?);
    let assets =
        SpoofAssets::load_for_training(dataset, &recordings, &mut create_named_rng("assets"))?;
    let clip_frames: Vec<_> = recordings
        .iter()
        .flat_map(|recording| recording.frames.iter())
        .filter(|frame| frame.get_pose().is_some())
        .collect();
    let mut real = sample_real_hands(tracking, "clips", &clip_frames, 1500)?;
    for (directory, count) in [("poses/train", 3750), ("poses-plain", 1500)] {
        let photos = dataset.load_photos(directory)?;
        real.extend(sample_real_hands(
            tracking,
            &directory.replace('/', "-"),
            &photos.iter().collect::<Vec<_>>(),
            count,
        )?);
    }
    let mut rendered = Vec::new();
    for kind in RendererKind::ALL.into_iter().filter(|&kind| Some(kind) != excluded) {
        rendered.extend(sample_rendered_hands(tracking, &assets, kind, SAMPLES_PER_RENDERER)?);
    }
    let classes =
        [(&real, false, 1.0), (&rendered, true, real.len() as f32 / rendered.len() as f32)];
    let examples: Vec<_> = (classes.into_iter())
        .flat_map(|(rows, label, weight)| {
            rows.iter().map(move |input| TrainingExample { input, targets: vec![(label, weight)] })
        })
        .collect();
    Ok(fit_perceptron(&examples, &APPEARANCE_FIT))
}

fn load_licensed_recordings(dataset: &Dataset) -> Result<Vec<RealRecording>> {
    Ok(dataset.load_recordings()?.into_iter().filter(|recording| recording.is_licensed).collect())
}

fn train_temporal_model(streams: &[&TrainingStream]) -> Perceptron {
    let mut examples = Vec::new();
    for stream in streams {
        let mut labels = stream.measured.frames.iter().map(|(frame, _)| frame);
        for window in stream.measured.frames.iter().filter_map(|(_, window)| window.as_ref()) {
            // An edit in frames without a hand shows in the next frame that has one.
            let mut is_edit = false;
            let Some(frame) = labels.find(|frame| {
                is_edit |= frame.label.is_edit;
                frame.get_timestamp() == window.timestamp
            }) else {
                break;
            };
            // A rendered hand at rest is neither clearly a still nor clearly footage.
            let still_weight = f32::from(!is_edit && (frame.label.is_still || !stream.is_rendered));
            let repeat_weight = f32::from(!is_edit && !frame.label.is_still);
            let targets = vec![
                (is_edit, 1.0),
                (frame.label.is_still, still_weight),
                (frame.label.is_repeat, repeat_weight),
            ];
            examples.push(TrainingExample { input: &window.values, targets });
        }
    }
    fit_perceptron(&examples, &TEMPORAL_FIT)
}
