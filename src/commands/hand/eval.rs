//! `gaptcha hand eval`

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use gaptcha_evaluation::Proportion;
use gaptcha_hand_study::{
    DatasetSplit, IpnDataset, PoseEvaluation, count_false_detections, list_pose_photos,
};
use serde::Serialize;

use super::movements::StreamOptions;
use super::{movements, report};
use crate::progress;
use crate::tracker::TrackerOptions;

#[derive(clap::Args)]
pub(crate) struct Eval {
    /// A directory per pose (or `val/` with those), IPN HandS (its test split), or IPN Hand's videos and lists.
    dir: PathBuf,
    /// A directory of photos without a hand, to count false detections in.
    #[arg(long, value_name = "DIR")]
    no_hand: Option<PathBuf>,
    /// The most photos to evaluate again under simulated poor light, noise and blur.
    #[arg(id = "spoil", long, value_name = "N", default_value_t = 200)]
    corruption_sample_count: u32,
    #[command(flatten)]
    stream: StreamOptions,
    #[command(flatten)]
    tracker: TrackerOptions,
}

#[derive(Serialize)]
struct PoseReport {
    #[serde(flatten)]
    evaluation: PoseEvaluation,
    false_hands: Option<Proportion>,
}

impl Eval {
    pub(crate) fn run(self, json: bool) -> Result<ExitCode> {
        match IpnDataset::open(&self.dir)? {
            Some(dataset) => movements::evaluate_model(dataset, &self.tracker, &self.stream, json)?,
            None => self.evaluate_poses(json)?,
        }
        Ok(ExitCode::SUCCESS)
    }

    fn evaluate_poses(&self, json: bool) -> Result<()> {
        let photos = list_pose_photos(&self.dir, DatasetSplit::HeldOut)?;
        let tracker = self.tracker.load()?;
        let false_hands = self
            .no_hand
            .as_ref()
            .map(|directory| count_false_detections(&tracker, directory))
            .transpose()?;
        let bar = progress::create_bar("Reading photos", photos.len() as u64);
        let evaluation = PoseEvaluation::compute(
            &tracker,
            &photos,
            self.corruption_sample_count as usize,
            &|| bar.inc(1),
        )?;
        drop(bar);
        if json {
            println!("{}", serde_json::to_string(&PoseReport { evaluation, false_hands })?);
            return Ok(());
        }
        report::print_scores(&evaluation.scores);
        println!(
            "\nA hand was found in {} of {} photos.",
            evaluation.detection_count,
            photos.len()
        );
        if let Some(Proportion { hits, trials }) = false_hands {
            println!("A false hand was found in {hits} of {trials} photos without one.");
        }
        report::print_groups("Brightness", &evaluation.by_brightness);
        report::print_groups("Hand size", &evaluation.by_hand_size);
        report::print_groups("Skin tone (an estimate)", &evaluation.by_estimated_skin_tone);
        report::print_groups("Simulated condition", &evaluation.by_condition);
        Ok(())
    }
}
