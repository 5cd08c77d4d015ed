//! `gaptcha hand train`

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use gaptcha_evaluation::format_percent;
use gaptcha_hand::PoseModel;
use gaptcha_hand_study::{
    DatasetSplit, IpnDataset, MethodSelection, PoseSamples, SkinModel, TrainingMethod,
    list_pose_photos,
};

use super::model_output::ModelOutput;
use super::{movements, report};
use crate::choices::enum_parser;
use crate::tracker::{TrackerKind, TrackerOptions};
use crate::{progress, table};

#[derive(clap::Args)]
pub(crate) struct Train {
    /// A directory per pose (or `train/` with those), IPN HandS (its train split), or IPN Hand's videos and lists.
    dir: PathBuf,
    /// More photos to train on, a directory per pose. May be repeated.
    #[arg(long, value_name = "DIR")]
    extra_photos: Vec<PathBuf>,
    /// How to train. Of several, separated by commas, the best on held-out hands is kept.
    #[arg(long, value_delimiter = ',', default_value = "gradient", ignore_case = true)]
    #[arg(value_parser = enum_parser::<TrainingMethod>())]
    method: Vec<TrainingMethod>,
    /// How many seeds to compare the methods over.
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u8).range(1..))]
    seeds: u8,
    /// The first seed, and that of the model that is written.
    #[arg(long, default_value_t = 1)]
    seed: u32,
    /// Where to write the model, for `--pose-model` or `--movement-model`. A movement model's
    /// default is movements.safetensors [default: poses.safetensors]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    #[command(flatten)]
    tracker: TrackerOptions,
}

impl Train {
    pub(crate) fn run(self, json: bool) -> Result<ExitCode> {
        let seeds: Vec<_> = (0..self.seeds).map(|i| u64::from(self.seed) + u64::from(i)).collect();
        let selection = match IpnDataset::open(&self.dir)? {
            Some(dataset) => movements::train_model(
                dataset,
                &self.tracker,
                &self.method,
                &seeds,
                self.out.as_deref(),
            )?,
            None => self.train_pose_model(&seeds)?,
        };
        if json {
            println!("{}", serde_json::to_string(&selection)?);
            return Ok(ExitCode::SUCCESS);
        }
        let mut rows =
            vec![["Method", "Right", "Worst seed", "Best seed", "MSE"].map(String::from)];
        for candidate in &selection.comparison {
            let [mean, min, max] =
                [candidate.accuracy.mean, candidate.accuracy.min, candidate.accuracy.max]
                    .map(format_percent);
            rows.push([
                candidate.method.to_string(),
                mean,
                min,
                max,
                format!("{:.4}", candidate.mse.mean),
            ]);
        }
        println!("On held-out samples, over {} seeds:", seeds.len());
        table::print_rows(&rows);
        println!("\n{} with the first seed:", selection.method);
        report::print_scores(&selection.scores);
        Ok(ExitCode::SUCCESS)
    }

    fn train_pose_model(&self, seeds: &[u64]) -> Result<MethodSelection> {
        let mut photos = list_pose_photos(&self.dir, DatasetSplit::Train)?;
        for directory in &self.extra_photos {
            photos.extend(list_pose_photos(directory, DatasetSplit::Train)?);
        }
        let output_path = self.out.as_deref().unwrap_or("poses.safetensors".as_ref());
        let output = ModelOutput::prepare(output_path)?;
        let models = self.tracker.models.load_networks(PoseModel::constant())?;
        let bar = progress::create_bar("Finding hands", photos.len() as u64);
        let samples = PoseSamples::extract(&models, &photos, &|| bar.inc(1))?;
        drop(bar);

        let is_skin = self.tracker.tracker == TrackerKind::Skin;
        let bar = progress::create_bar("Training", (self.method.len() * seeds.len()) as u64);
        let selection =
            MethodSelection::run(&self.method, seeds, &|| bar.inc(1), |method, seed| {
                let (training, held_out) = samples.split_held_out(seed);
                Ok(if is_skin {
                    SkinModel::train(&training.compute_measures(), method, seed)
                        .score(&held_out.compute_measures())
                } else {
                    held_out.score_model(&training.train_model(method, seed)?)
                })
            })?;
        let bytes = if is_skin {
            SkinModel::train(&samples.compute_measures(), selection.method, seeds[0]).to_bytes()?
        } else {
            samples.train_model(selection.method, seeds[0])?.to_bytes()?
        };
        drop(bar);
        output.write(&bytes)?;
        let (hand_count, file) = (samples.0.len(), output_path.display());
        eprintln!(
            "Wrote {file}, trained by {} on all {hand_count} hands found in {} photos.",
            selection.method,
            photos.len()
        );
        Ok(selection)
    }
}
