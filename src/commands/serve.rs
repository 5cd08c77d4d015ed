//! `gaptcha serve`

use std::io::{IsTerminal, stderr};
use std::process::ExitCode;

use gaptcha_hand::{HandTracker, MediaPipeTracker};
use gaptcha_server::{GestureBackend, Server, ServerInfo, listen_for_stop_signal};
use qrcode::render::unicode::Dense1x2;

use crate::config::{LogFormat, ServeConfig, ServeFlags};
use crate::models;

#[derive(clap::Args)]
pub(crate) struct ServeArgs {
    #[command(flatten)]
    flags: ServeFlags,
}

impl ServeArgs {
    #[tokio::main]
    pub(crate) async fn run(self, json: bool) -> anyhow::Result<ExitCode> {
        let config = self.flags.load_config()?;
        init_logging(&config);
        // The usual soft limit of 1,024 files is below `--connections`.
        _ = rlimit::increase_nofile_limit(u64::MAX);

        let backend = load_gesture_backend(&config)?;
        let is_lan = config.server.lan;
        let server = Server::bind(config.server, backend).await?;
        let first_signal = listen_for_stop_signal()?;
        let info = server.info();
        tracing::info!(url = info.url, admin_url = info.admin_url, camera = info.camera, "ready");
        if json {
            println!("{}", serde_json::to_string(info)?);
        } else {
            print_urls(info, is_lan)?;
        }

        let stop = async {
            first_signal.await;
            // A second signal does not wait for running challenges.
            if let Ok(second_signal) = listen_for_stop_signal() {
                tokio::spawn(async {
                    second_signal.await;
                    std::process::exit(0)
                });
            }
        };
        server.run_until(stop).await;
        Ok(ExitCode::SUCCESS)
    }
}

fn init_logging(config: &ServeConfig) {
    let subscriber = tracing_subscriber::fmt()
        .with_writer(stderr)
        .with_max_level(config.log_level)
        .with_target(false);
    if config.log_format.map_or(stderr().is_terminal(), |format| format == LogFormat::Text) {
        subscriber.init()
    } else {
        subscriber.json().flatten_event(true).init()
    }
}

/// `None` if the automatic download of the models fails. Any other failure is an error.
fn load_gesture_backend(config: &ServeConfig) -> anyhow::Result<Option<GestureBackend>> {
    let models = match config.models.load() {
        Err(error) if models::is_download_error(&error) => {
            tracing::warn!("serving proof of work alone, with no camera: {error:#}");
            return Ok(None);
        }
        models => models?,
    };
    let create_tracker =
        |_| Box::new(MediaPipeTracker::new(models.clone())) as Box<dyn HandTracker>;
    let trackers = (0..config.server.limits.thread_count()).map(create_tracker);
    Ok(Some(GestureBackend::new(trackers.collect())))
}

fn print_urls(info: &ServerInfo, is_lan: bool) -> anyhow::Result<()> {
    let label = if info.demo_sitekey.is_some() { "Demo" } else { "Service" };
    println!("{label:<10} {}/\nDashboard  {}/", info.url, info.admin_url);
    if is_lan {
        let code = qrcode::QrCode::new(format!("{}/", info.url))?;
        // Light on dark, as most terminals are.
        let mut renderer = code.render();
        println!("\n{}", renderer.dark_color(Dense1x2::Light).light_color(Dense1x2::Dark).build());
        println!(
            "Scan this with a phone on the same network, and accept the certificate's warning."
        );
    }
    Ok(())
}
