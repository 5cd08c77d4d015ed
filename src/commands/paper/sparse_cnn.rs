//! `gaptcha paper sparse-cnn`

use std::path::PathBuf;
use std::process::ExitCode;

use clap::value_parser;
use gaptcha_audit::PaperNet;
use gaptcha_audit::paper::{DataSplit, SparseCnnStudy, StudyConfig, StudyOptimizer, run_study};
use strum::VariantArray;

use super::output::Output;
use crate::captchas::{LabelArgs, print_skipped_warnings};
use crate::choices::enum_parser;
use crate::progress::run_with_progress;
use crate::table::print_rows;

#[derive(clap::Args)]
pub(crate) struct SparseCnnArgs {
    /// A directory of text CAPTCHAs, each named after its answer.
    #[arg(value_name = "DIR")]
    directory: PathBuf,
    #[command(flatten)]
    labels: LabelArgs,
    /// The directory for index.html, results.json and the figures.
    #[arg(long = "out", value_name = "DIR", default_value = "sparse-cnn")]
    output_directory: PathBuf,
    /// Run a smoke test, which is no comparison: 3 epochs, one seed and a fixed beta.
    #[arg(long)]
    quick: bool,
    /// Filters in each convolution [default: 16].
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..=512))]
    filters: Option<u16>,
    /// Passes over the training characters, each in one of its 27 variants [default: 20].
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..))]
    epochs: Option<u16>,
    /// Runs of each condition [default: 2].
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..))]
    seeds: Option<u16>,
    /// The weight of the sparsity penalty. Without it, the weight is selected on a validation split.
    #[arg(long, value_parser = parse_penalty_weight)]
    beta: Option<f32>,
    /// The target fraction of characters that activate each dense unit.
    #[arg(long, default_value_t = PaperNet::default().rho, value_parser = parse_fraction)]
    rho: f32,
    /// SGD with momentum and cosine decay, or the paper's SGD at a constant learning rate of 0.0001.
    #[arg(long, default_value_t = StudyConfig::default().optimizer, value_parser = enum_parser::<StudyOptimizer>(), ignore_case = true)]
    optimizer: StudyOptimizer,
    /// The peak learning rate for a batch of ten characters [default: 0.004].
    #[arg(long, value_parser = parse_fraction)]
    rate: Option<f32>,
}

impl SparseCnnArgs {
    pub(crate) fn run(self, json: bool) -> anyhow::Result<ExitCode> {
        let output = Output::create(&self.output_directory)?;
        let source = self.labels.to_source(&self.directory);
        let study =
            run_with_progress(|on_progress| run_study(&source, self.build_config(), on_progress))?;
        print_skipped_warnings(&study.skipped);
        output.publish(&study, study.render_files(), json, || print_study(&study))?;
        Ok(ExitCode::SUCCESS)
    }

    fn build_config(&self) -> StudyConfig {
        let defaults = if self.quick { StudyConfig::quick() } else { StudyConfig::default() };
        StudyConfig {
            network: PaperNet {
                filters: self.filters.map_or(defaults.network.filters, usize::from),
                beta: self.beta.unwrap_or(defaults.network.beta),
                rho: self.rho,
                rate: self.rate.unwrap_or(self.optimizer.default_learning_rate()),
                ..defaults.network
            },
            epochs: self.epochs.map_or(defaults.epochs, usize::from),
            seeds: self.seeds.map_or(defaults.seeds, u64::from),
            optimizer: self.optimizer,
            selects_beta: defaults.selects_beta && self.beta.is_none(),
            ..defaults
        }
    }
}

fn print_study(study: &SparseCnnStudy) {
    let result_tables = DataSplit::VARIANTS.iter().map(|&split| study.build_result_table(split));
    for table in result_tables.chain([study.build_claim_table()]) {
        println!("{}", table.caption);
        print_rows(&table.to_text_rows());
        println!();
    }
    let introduction = study.build_introduction();
    println!("Beta: {}.", study.config.network.beta);
    introduction.findings.iter().chain(&introduction.caveat).for_each(|line| println!("{line}"));
}

fn parse_penalty_weight(text: &str) -> Result<f32, &'static str> {
    let weight = text.parse().ok().filter(|value| (0.0..=100.0).contains(value));
    weight.ok_or("expected a number from 0 to 100")
}

fn parse_fraction(text: &str) -> Result<f32, &'static str> {
    let fraction = text.parse().ok().filter(|&value| value > 0.0 && value < 1.0);
    fraction.ok_or("expected a number greater than 0 and less than 1")
}
