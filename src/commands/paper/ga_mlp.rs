//! `gaptcha paper ga-mlp`

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use gaptcha_hand_study::{
    ClassificationTask, DatasetSplit, GaMlpStudy, IpnDataset, list_pose_photos,
};

use super::output::Output;
use crate::tracker::TrackerOptions;
use crate::{progress, table};

#[derive(clap::Args)]
pub(crate) struct GaMlpArgs {
    /// IPN HandS, IPN Hand's videos and lists, or a directory per pose (or `train/` with those).
    #[arg(value_name = "DIR")]
    dataset_directory: PathBuf,
    /// The runs of each experiment.
    #[arg(long, default_value_t = 50, value_parser = clap::value_parser!(u64).range(1..=1000))]
    runs: u64,
    /// Run each experiment once, to check the setup. The result is no comparison.
    #[arg(long, conflicts_with = "runs")]
    quick: bool,
    /// The directory for the HTML page and the results.
    #[arg(long = "out", value_name = "DIR", default_value = "ga-mlp")]
    output_directory: PathBuf,
    #[command(flatten)]
    tracker: TrackerOptions,
}

impl GaMlpArgs {
    pub(crate) fn run(self, json: bool) -> Result<ExitCode> {
        let output = Output::create(&self.output_directory)?;
        let task = self.load_task()?;
        let run_count = if self.quick { 1 } else { self.runs };
        let bar = progress::create_bar("Training", run_count);
        let study = GaMlpStudy::run(&task, run_count, &|| bar.inc(1));
        drop(bar);
        output.publish(
            &study,
            vec![("index.html".into(), study.render_html().into())],
            json,
            || {
                for results in study.build_tables() {
                    println!("{}:", results.caption);
                    table::print_rows(&results.to_text_rows());
                    println!();
                }
                println!("{}", study.note);
            },
        )?;
        Ok(ExitCode::SUCCESS)
    }

    fn load_task(&self) -> Result<ClassificationTask> {
        if let Some(dataset) = IpnDataset::open(&self.dataset_directory)? {
            let tracker = self.tracker.load_for_dataset(&dataset)?;
            let bar = progress::create_bar("Reading", dataset.recording_count() as u64);
            return Ok(ClassificationTask::from_movements(&dataset, tracker.as_ref(), &|| {
                bar.inc(1)
            })?);
        }
        let photos = list_pose_photos(&self.dataset_directory, DatasetSplit::Train)?;
        let tracker = self.tracker.load()?;
        let bar = progress::create_bar("Detecting hands", photos.len() as u64);
        Ok(ClassificationTask::from_poses(&photos, &tracker, &|| bar.inc(1))?)
    }
}
