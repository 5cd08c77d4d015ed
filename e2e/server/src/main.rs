//! The service with known steps, for tests that play a recording as the camera.
//!
//! It takes the flags of `gaptcha serve`, and its first line of output is that of `serve --json`.

#[path = "../../../src/config/flags.rs"]
mod flags;

use std::path::{Path, PathBuf};

use clap::{CommandFactory, FromArgMatches, Parser};
use gaptcha_challenge::{Challenge, Script};
use gaptcha_hand::{Backend, HandModels, HandTracker, MediaPipeTracker};
use gaptcha_server::{GestureBackend, Server, listen_for_stop_signal};

#[derive(Parser)]
struct TestServerArgs {
    /// The steps, such as `one,two@0.2:0.52`, instead of random ones.
    #[arg(long)]
    script: Option<Script>,
    /// Judge only the steps, for a clip that is played in a loop.
    #[arg(long)]
    without_liveness: bool,
    /// Run as a server without hand models.
    #[arg(long)]
    without_camera: bool,
    /// The directory of the hand models.
    #[arg(long, env = "GAPTCHA_MODELS", required_unless_present = "without_camera")]
    models: Option<PathBuf>,
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let server_flags = flags::build_server_flags();
    let matches = TestServerArgs::command().args(&server_flags).get_matches();
    let TestServerArgs { script, without_liveness, without_camera, models } =
        TestServerArgs::from_arg_matches(&matches)?;
    let config = flags::deserialize_server_config(&flags::layer_values(
        Vec::new(),
        &server_flags,
        &matches,
    )?)?;
    tracing_subscriber::fmt().with_writer(std::io::stderr).init();

    let trackers = (models.filter(|_| !without_camera))
        .map(|directory| load_trackers(&directory, config.limits.thread_count()));
    let backend = trackers.transpose()?.map(GestureBackend::new).map(|backend| {
        backend.with_challenge_factory(move |config, variant| {
            let create_random = || Challenge::new_random(config, variant, &mut rand::rng());
            let challenge = script.clone().map_or_else(create_random, Challenge::from_script);
            if without_liveness { challenge.without_liveness() } else { challenge }
        })
    });
    let server = Server::bind(config, backend).await?;
    let stop = listen_for_stop_signal()?;
    println!("{}", serde_json::to_string(server.info())?);
    server.run_until(stop).await;
    Ok(())
}

fn load_trackers(directory: &Path, count: usize) -> anyhow::Result<Vec<Box<dyn HandTracker>>> {
    let models = HandModels::load(directory, Backend::detect_best())?;
    Ok((0..count).map(|_| Box::new(MediaPipeTracker::new(models.clone())) as _).collect())
}
