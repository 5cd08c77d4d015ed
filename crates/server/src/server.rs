//! Startup, the maintenance task and graceful shutdown.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use gaptcha_store::Timestamp;
use tokio::net::{TcpListener, TcpSocket};

use crate::admin::{self, AdminToken};
use crate::config::ServerConfig;
use crate::host;
use crate::http::{self, HttpListener};
use crate::inference::{GestureBackend, InferencePool};
use crate::sites::{DEMO_SECRET, DEMO_SITEKEY};
use crate::state::{AppState, ServerInfo};

const DEFAULT_LISTEN: (Ipv4Addr, u16) = (Ipv4Addr::LOCALHOST, 8080);
const DEFAULT_LAN_LISTEN: (Ipv4Addr, u16) = (Ipv4Addr::UNSPECIFIED, 8443);
const DEFAULT_ADMIN_LISTEN: (Ipv4Addr, u16) = (Ipv4Addr::LOCALHOST, 9180);
const LISTEN_BACKLOG: u32 = 1024;
/// Also bounds the hourly counts that a crash can lose.
const MAINTENANCE_INTERVAL: Duration = Duration::from_secs(5);

/// A server that is listening, and serves once it is run.
pub struct Server {
    state: Arc<AppState>,
    public_listener: HttpListener,
    admin_listener: HttpListener,
    admin_token: Option<AdminToken>,
}

/// Why a server did not start.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum StartError {
    #[error("cannot listen on {address}: {cause}; choose another address with {flag}")]
    Listen { address: SocketAddr, flag: &'static str, cause: io::Error },
    #[error("cannot serve https: {0}")]
    Tls(String),
    #[error("cannot use --admin-token-file {}: {cause}", path.display())]
    AdminToken { path: PathBuf, cause: String },
    #[error("cannot start a thread: {0}")]
    Thread(io::Error),
    #[error(transparent)]
    Store(#[from] gaptcha_store::StoreError),
}

impl Server {
    /// Opens the store and the sockets. Without a `backend`, only proof of work is offered.
    pub async fn bind(
        config: ServerConfig,
        backend: Option<GestureBackend>,
    ) -> Result<Self, StartError> {
        let read_admin_token = |path: &PathBuf| {
            AdminToken::read_from_file(path)
                .map_err(|cause| StartError::AdminToken { path: path.clone(), cause })
        };
        let admin_token = config.admin_token_file.as_ref().map(read_admin_token).transpose()?;
        let default_address = if config.lan { DEFAULT_LAN_LISTEN } else { DEFAULT_LISTEN };
        let (socket, mut address) =
            bind_socket(config.listen.unwrap_or(default_address.into()), "--listen")?;
        let bind_admin_socket = |address| bind_socket(address, "--admin-listen");
        let (admin_socket, admin_address) = match config.admin_listen {
            Some(address) => bind_admin_socket(address)?,
            None => bind_admin_socket(DEFAULT_ADMIN_LISTEN.into())
                .or_else(|_| bind_admin_socket((DEFAULT_ADMIN_LISTEN.0, 0).into()))?,
        };
        if address.ip().is_unspecified() {
            let lan_address = config.lan.then(host::find_lan_address).flatten();
            address.set_ip(lan_address.unwrap_or(Ipv4Addr::LOCALHOST.into()));
        }
        let tls = http::create_tls_acceptor(&config, &address.ip().to_string())
            .map_err(StartError::Tls)?;

        let store = config.storage.to_location().open_or_create().await?;
        let serves_demo = store.get_catalog().await?.is_empty() || config.demo;
        let scheme = if tls.is_some() { "https" } else { "http" };
        let info = ServerInfo {
            url: format!("{scheme}://{address}{}", config.path_prefix),
            admin_url: format!("http://{admin_address}"),
            camera: backend.is_some(),
            demo_sitekey: serves_demo.then_some(DEMO_SITEKEY),
            demo_secret: serves_demo.then_some(DEMO_SECRET),
        };
        if config.test_keys {
            tracing::warn!("test keys are enabled: a site that uses one accepts every visitor");
        }
        let start_pool = |backend| InferencePool::start(backend, config.limits.footage_memory);
        let pool = backend.map(start_pool).transpose().map_err(StartError::Thread)?;
        Ok(Self {
            state: Arc::new(AppState::new(config, info, store, pool)),
            public_listener: HttpListener { socket, tls },
            admin_listener: HttpListener { socket: admin_socket, tls: None },
            admin_token,
        })
    }

    /// Where it listens.
    pub fn info(&self) -> &ServerInfo {
        &self.state.info
    }

    /// Serves until `stop` completes. Then it rejects new streams, serves all other requests until
    /// the running streams finish, and returns.
    pub async fn run_until(self, stop: impl Future<Output = ()>) {
        let state = &self.state;
        let shutdown = async {
            stop.await;
            tracing::info!(streams = state.admission.active_stream_count(), "stopping");
            state.draining.cancel();
            state.stream_tasks.close();
            let grace_period = Duration::from_secs(state.config.limits.shutdown_seconds.into());
            _ = tokio::time::timeout(grace_period, state.stream_tasks.wait()).await;
            state.closing.cancel();
            state.stream_tasks.wait().await;
        };
        let admin_router =
            admin::build_router(state, self.admin_token, http::build_health_router());
        tokio::join!(
            self.public_listener.serve(http::build_router(state), state),
            self.admin_listener.serve(admin_router, state),
            shutdown,
            state.closing.run_until_cancelled(run_maintenance(state)),
        );
        state.metrics.flush_counters(&state.store).await;
    }
}

/// Completes on Ctrl-C or, on Unix, `SIGTERM`. On Unix the handlers are installed by this call.
pub fn listen_for_stop_signal() -> io::Result<impl Future<Output = ()>> {
    cfg_select! {
        unix => {
            use tokio::signal::unix::{SignalKind, signal};
            let (mut interrupt, mut terminate) =
                (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
            Ok(async move {
                tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} }
            })
        }
        _ => Ok(async { _ = tokio::signal::ctrl_c().await }),
    }
}

async fn run_maintenance(state: &AppState) {
    loop {
        tokio::time::sleep(MAINTENANCE_INTERVAL).await;
        state.admission.remove_expired_keys();
        state.gate_budgets.remove_expired(Timestamp::now());
        if let Some(pool) = &state.inference_pool {
            pool.remove_expired_footage();
        }
        // Detects a broken connection to the store before a visitor does.
        if let Err(error) = state.store.check_readiness().await {
            tracing::error!(%error, "store operation failed");
        }
        state.metrics.flush_counters(&state.store).await;
    }
}

fn bind_socket(
    address: SocketAddr,
    flag: &'static str,
) -> Result<(TcpListener, SocketAddr), StartError> {
    let bind = || {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(cfg!(unix))?;
        socket.bind(address)?;
        let bound_address = socket.local_addr()?;
        Ok((socket.listen(LISTEN_BACKLOG)?, bound_address))
    };
    bind().map_err(|cause| StartError::Listen { address, flag, cause })
}
