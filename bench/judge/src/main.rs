//! Measures Gaptcha's judge against simulated visitors, real recordings and spoofs, and trains its
//! liveness models.

mod alterations;
mod analysis;
mod blind;
mod conditions;
mod dataset;
mod imaging;
mod random;
mod render;
mod reports;
mod simulation;
mod spoof;
mod stream;
mod table;
mod training;

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::{Parser, ValueEnum};
use gaptcha_challenge::DecisionThresholds;
use gaptcha_hand::{Backend, HandModels};
use rand::SeedableRng;

use crate::alterations::FootageAlteration;
use crate::blind::Recording;
use crate::conditions::CameraCondition;
use crate::dataset::Dataset;
use crate::random::SeededRng;
use crate::reports::spoofs::TrialOptions;
use crate::spoof::LocalServer;
use crate::stream::TrackingContext;
use crate::table::select_or_all;

/// Measures Gaptcha's judge. Every run is seeded, and fails if a rate is outside its limit.
#[derive(Parser)]
struct BenchmarkArgs {
    /// The directory with clips/, poses/, poses-plain/, poses-webcam/ and no-hand/
    #[arg(long, env = "GAPTCHA_TEST_DATA")]
    data: PathBuf,
    /// The directory with MediaPipe's two model files
    #[arg(long, env = "GAPTCHA_MODELS")]
    models: PathBuf,
    /// A directory for tracked and measured streams. Delete it after a change to the tracker or
    /// to the measurements
    #[arg(long, global = true)]
    cache: Option<PathBuf>,
    /// Also print each stream's scores
    #[arg(long, global = true)]
    verbose: bool,
    #[command(subcommand)]
    command: BenchmarkCommand,
}

#[derive(clap::Subcommand)]
enum BenchmarkCommand {
    /// The chase, with simulated visitors and with fingers that ignore the rabbit
    Chase {
        /// IPN HandS, whose pointing segments give the visitors' fingers
        #[arg(long, env = "GAPTCHA_IPN_HANDS")]
        ipn_hands: PathBuf,
        #[arg(long, default_value_t = 1000)]
        visitors: usize,
        #[arg(long, default_value_t = 10_000)]
        fingers: usize,
    },
    /// Looped recordings and slideshows that are blind to the prompts
    Blind {
        /// Challenges for each of a client's nine choices
        #[arg(long, default_value_t = 1_000_000)]
        trials: usize,
    },
    /// Liveness on real recordings
    Real {
        /// The simulated camera conditions [default: all]
        conditions: Vec<CameraCondition>,
    },
    /// The appearance model on photos of real hands, by skin tone and in dim light
    Appearance,
    /// What liveness adds to the cost of a frame
    Cost,
    /// Spoofs that read the prompts, in process
    Spoofs {
        #[command(flatten)]
        options: TrialOptions,
        /// Judge each renderer with an appearance model that is trained without it
        #[arg(long)]
        leave_out: bool,
        /// Also score each person with a threshold that is chosen on the others
        #[arg(long)]
        cross_validate: bool,
    },
    /// Spoofs against the default challenges of a server that this command starts
    Wire {
        #[command(flatten)]
        options: TrialOptions,
        /// The gaptcha binary
        #[arg(long)]
        gaptcha: PathBuf,
    },
    /// The footage memory, on altered recordings and on other takes
    Reuse {
        /// The alterations [default: all]
        alterations: Vec<FootageAlteration>,
    },
    /// Trains the liveness models
    Train {
        /// Each round adds about 90 streams
        #[arg(long, default_value_t = 12)]
        rounds: usize,
        /// Where to write the model files
        #[arg(long, default_value = "crates/challenge/model")]
        output_directory: PathBuf,
    },
}

fn main() -> Result<()> {
    let BenchmarkArgs { data, models: models_directory, cache, verbose, command } =
        BenchmarkArgs::parse();
    let models = HandModels::load(&models_directory, Backend::detect_best())?;
    let dataset =
        &Dataset { directory: data, tracking: TrackingContext { models, cache_directory: cache } };
    match command {
        BenchmarkCommand::Chase { ipn_hands, visitors, fingers } => {
            simulation::chase::run_benchmark(&ipn_hands, visitors, fingers)?
        }
        BenchmarkCommand::Blind { trials } => {
            let slideshows =
                simulation::slideshow::sample_slideshows(&mut SeededRng::seed_from_u64(0));
            let clips: Vec<_> = dataset
                .load_recordings()?
                .iter()
                .map(|recording| Recording::from_frames(&recording.frames))
                .collect();
            let slideshows =
                blind::report_blind_passes("Simulated slideshows", &slideshows, trials);
            let clips = blind::report_blind_passes("Looped real recordings", &clips, trials);
            ensure!(slideshows.max(clips) <= 1e-4, "over 100 in a million pass");
        }
        BenchmarkCommand::Real { conditions } => {
            let rates = reports::real::report_real_recordings(
                dataset,
                select_or_all(&conditions),
                verbose,
            )?;
            ensure!(rates.rejected.rate() <= 0.01, "over 1% of real streams are rejected");
            ensure!(
                rates.confirmed.rate() >= 0.75,
                "under 75% of real streams with three poses are confirmed"
            );
        }
        BenchmarkCommand::Appearance => reports::appearance::report_appearance(dataset)?,
        BenchmarkCommand::Cost => reports::cost::report_cost(dataset)?,
        BenchmarkCommand::Spoofs { options, leave_out, cross_validate } => {
            let trials = reports::spoofs::report_spoofs(dataset, &options, leave_out, verbose)?;
            if cross_validate {
                reports::spoofs::report_cross_validation(
                    dataset,
                    CameraCondition::value_variants(),
                    &trials,
                )?;
            }
            let confirmed_count = trials
                .iter()
                .filter(|trial| trial.is_confirmed(&DecisionThresholds::DEFAULT))
                .count();
            ensure!(!trials.is_empty(), "no spoof completed its steps");
            ensure!(10 * confirmed_count <= trials.len(), "over 10% of the spoofs are confirmed");
        }
        BenchmarkCommand::Wire { options, gaptcha } => {
            let server = LocalServer::start(&gaptcha, &models_directory)?;
            let token_count = reports::spoofs::report_wire_spoofs(dataset, &options, &server)?;
            ensure!(token_count == 0, "{token_count} spoofs got a gesture token");
        }
        BenchmarkCommand::Reuse { alterations } => {
            let (missed, false_matches) =
                reports::reuse::report_reuse(dataset, select_or_all(&alterations), verbose)?;
            ensure!(missed.rate() <= 0.1, "over 10% of altered footage is not recognized");
            ensure!(false_matches.rate() <= 0.01, "over 1% of other takes match");
        }
        BenchmarkCommand::Train { rounds, output_directory } => {
            training::train_models(dataset, rounds, &output_directory, verbose)?
        }
    }
    Ok(())
}
