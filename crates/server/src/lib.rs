//! The Gaptcha service: HTTP, camera streams and tokens.
//!
//! ```
//! use gaptcha_server::{Server, ServerConfig};
//!
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let directory = tempfile::tempdir()?;
//! let mut config = ServerConfig::default();
//! config.listen = Some("127.0.0.1:0".parse()?);
//! config.storage.data = directory.path().into();
//! // Without a `GestureBackend`, the server offers only proof of work.
//! let server = Server::bind(config, None).await?;
//! assert!(server.info().url.starts_with("http://127.0.0.1:"));
//! server.run_until(async {}).await;
//! # Ok(()) }
//! ```

#![allow(unexpected_cfgs, reason = "fuzz/run sets `fuzzing`")]

mod admin;
pub mod admission;
mod api_error;
mod config;
#[cfg(fuzzing)]
pub mod fuzz;
mod gate;
mod host;
mod http;
mod inference;
mod limit_counters;
mod metrics;
mod server;
mod sites;
mod state;
mod stream;
pub mod token;
mod warnings;
pub mod wire;

pub use config::{LimitsConfig, ServerConfig, StorageConfig};
pub use inference::GestureBackend;
pub use server::{Server, StartError, listen_for_stop_signal};
pub use state::ServerInfo;
