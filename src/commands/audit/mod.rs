//! `gaptcha audit`

mod summary;

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;
use std::{env, fs};

use anyhow::{Context, ensure};
use gaptcha_audit::{
    AuditResult, AuditSettings, DatasetSource, LabelledDataset, Net, PaperNet, ReaderKind,
    RunMetadata, TrainingBudget, Verdict, run_audit, write_demo_images,
};
use serde::Serialize;
use time::UtcDateTime;
use time::format_description::well_known::Rfc3339;

use crate::captchas::{LabelArgs, print_skipped_warnings};
use crate::choices::enum_parser;
use crate::progress::run_with_progress;

const DEMO_IMAGE_COUNT: usize = 1000;

#[derive(clap::Args)]
pub(crate) struct AuditArgs {
    /// A directory of labelled images from your generator, such as x7kp2.png or x7kp2_12.jpg.
    #[arg(value_name = "DIR", required_unless_present = "demo")]
    directory: Option<PathBuf>,
    /// Audit a built-in generator instead.
    #[arg(long, conflicts_with_all = ["directory", "labels", "label_column", "answer"])]
    demo: bool,
    /// Also audit this directory, and report the difference in solve rate with its 95% interval.
    #[arg(long, value_name = "OTHER_DIRECTORY", conflicts_with = "demo")]
    compare: Option<PathBuf>,
    #[command(flatten)]
    labels: LabelArgs,
    /// The path of the report.
    #[arg(long, value_name = "FILE", default_value = "audit-report.html")]
    out: PathBuf,
    /// Read the whole image at once, or segment it into characters as the sparse CNN paper does.
    #[arg(long, default_value_t, value_parser = enum_parser::<ReaderKind>())]
    reader: ReaderKind,
    /// The paper's network, for the segmented reader.
    #[arg(long, default_value_t = PaperNet::default().net, value_parser = enum_parser::<Net>(), ignore_case = true)]
    net: Net,
    /// The time limit of training [default: 60, or none with --steps].
    #[arg(long, value_name = "S", value_parser = parse_seconds)]
    seconds: Option<Duration>,
    /// Train for exactly this many steps, so that a seed gives the same result each time.
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    steps: Option<u32>,
    /// The seed of the split and of training.
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Count an answer in the wrong letter case as solved, as your site may.
    #[arg(long)]
    ignore_case: bool,
    /// Also train on fewer images, to show how many labels an attacker needs.
    #[arg(long)]
    learnability: bool,
    /// Exit with status 1 if a verdict is broken or inconclusive.
    #[arg(long)]
    check: bool,
}

#[derive(Serialize)]
struct JsonOutput<'a> {
    #[serde(flatten)]
    result: &'a AuditResult,
    #[serde(flatten)]
    metadata: &'a RunMetadata,
}

impl AuditArgs {
    pub(crate) fn run(self, json: bool) -> anyhow::Result<ExitCode> {
        let describe_write_error = || {
            format!("cannot write the report to {}; choose a file with --out", self.out.display())
        };
        check_writable(&self.out).with_context(describe_write_error)?;
        let metadata = collect_metadata(self.demo)?;
        let demo_directory;
        let directory = match &self.directory {
            Some(directory) => directory,
            None => {
                demo_directory = tempfile::tempdir()
                    .context("cannot create a temporary directory for the demo's images")?;
                write_demo_images(demo_directory.path(), DEMO_IMAGE_COUNT, self.seed)?;
                demo_directory.path()
            }
        };
        // Both directories are validated before the first one takes a minute of training.
        let dataset = self.labels.to_source(directory).read_labels()?;
        let other_source = self.compare.as_ref().map(|directory| DatasetSource {
            label_file: None,
            ..self.labels.to_source(directory)
        });
        let other_dataset = other_source.map(|source| source.read_labels()).transpose()?;
        let mut result = self.audit_dataset(&dataset, json)?;
        if let Some(other_dataset) = other_dataset {
            result.compare_with(self.audit_dataset(&other_dataset, json)?);
        }

        // Neither a closed pipe nor a full disk may lose the other copy of the result.
        let write_result = fs::write(&self.out, result.render_report(&metadata));
        if json {
            let output = JsonOutput { result: &result, metadata: &metadata };
            println!("{}", serde_json::to_string(&output)?);
        } else {
            summary::print_results(&result, self.demo);
        }
        write_result.with_context(describe_write_error)?;
        eprintln!("Report: {}", self.out.display());
        let mut results = [&result].into_iter().chain(result.comparison.as_ref().map(|c| &c.other));
        let has_failed = results.any(|result| result.verdict != Verdict::NotBrokenByThisTest);
        Ok(ExitCode::from(u8::from(self.check && has_failed)))
    }

    fn audit_dataset(&self, dataset: &LabelledDataset, json: bool) -> anyhow::Result<AuditResult> {
        if !json {
            summary::print_labels(&dataset.summary);
        }
        dataset.summary.warnings.iter().for_each(|warning| eprintln!("warning: {warning}"));
        let settings = self.to_settings();
        let result = run_with_progress(|on_progress| run_audit(dataset, &settings, on_progress))?;
        print_skipped_warnings(&result.skipped);
        Ok(result)
    }

    fn to_settings(&self) -> AuditSettings {
        AuditSettings {
            reader: self.reader,
            paper_net: PaperNet { net: self.net, ..PaperNet::default() },
            budget: match (self.seconds, self.steps) {
                (None, None) => TrainingBudget::default(),
                (time, steps) => TrainingBudget { time, steps: steps.map(|steps| steps as usize) },
            },
            seed: self.seed,
            ignore_case: self.ignore_case,
            learnability: self.learnability,
        }
    }
}

fn collect_metadata(demo: bool) -> anyhow::Result<RunMetadata> {
    let quote_argument = |argument: std::ffi::OsString| {
        let argument = argument.to_string_lossy();
        let is_plain = argument.chars().all(|c| c.is_alphanumeric() || "-_./=:".contains(c));
        if is_plain { argument.into() } else { format!("'{}'", argument.replace('\'', r"'\''")) }
    };
    let arguments: Vec<String> = env::args_os().skip(1).map(quote_argument).collect();
    Ok(RunMetadata {
        date: UtcDateTime::now().truncate_to_second().format(&Rfc3339)?,
        command: format!("gaptcha {}", arguments.join(" ")),
        working_directory: env::current_dir().unwrap_or_default().display().to_string(),
        gaptcha_version: env!("CARGO_PKG_VERSION").into(),
        demo,
    })
}

/// Fails before training instead of after it, and leaves no file behind.
fn check_writable(path: &Path) -> anyhow::Result<()> {
    if path.exists() {
        ensure!(!path.is_dir(), "it is a directory");
        fs::File::options().append(true).open(path)?;
    } else {
        fs::File::create(path)?;
        fs::remove_file(path)?;
    }
    Ok(())
}

fn parse_seconds(text: &str) -> Result<Duration, &'static str> {
    let duration = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    duration
        .filter(|duration| !duration.is_zero())
        .ok_or("expected a number of seconds above zero, such as 30 or 0.5")
}
