//! The components that the handlers share.

use std::sync::Arc;

use gaptcha_store::Store;
use serde::Serialize;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::admission::AdmissionController;
use crate::config::ServerConfig;
use crate::gate::RequestBudgets;
use crate::inference::InferencePool;
use crate::metrics::ServerMetrics;
use crate::sites::SiteResolver;
use crate::warnings::ThrottledWarnings;

/// Where a server can be reached, and what it offers.
#[derive(Clone, Debug, Serialize)]
pub struct ServerInfo {
    /// The base URL, without a trailing slash.
    pub url: String,
    /// The base URL of the dashboard and metrics.
    pub admin_url: String,
    /// Whether it accepts camera streams.
    pub camera: bool,
    /// The demo's site key, if the demo is served at startup.
    pub demo_sitekey: Option<&'static str>,
    /// The demo's secret, which is the same in every deployment.
    pub demo_secret: Option<&'static str>,
}

/// Axum's shared state. Only handlers hold it; the modules below them take what they need.
pub(crate) struct AppState {
    pub config: ServerConfig,
    pub info: ServerInfo,
    pub store: Arc<Store>,
    pub sites: SiteResolver,
    pub admission: AdmissionController,
    /// `None` without hand models.
    pub inference_pool: Option<InferencePool>,
    pub gate_budgets: RequestBudgets,
    pub metrics: ServerMetrics,
    pub warnings: ThrottledWarnings,
    pub stream_tasks: TaskTracker,
    /// Cancelled when shutdown begins: no new stream starts.
    pub draining: CancellationToken,
    /// Cancelled when the grace period ends: connections close.
    pub closing: CancellationToken,
}

impl AppState {
    pub(crate) fn new(
        config: ServerConfig,
        info: ServerInfo,
        store: Store,
        inference_pool: Option<InferencePool>,
    ) -> Self {
        let (store, has_camera) = (Arc::new(store), inference_pool.is_some());
        Self {
            sites: SiteResolver::new(store.clone(), &config),
            admission: AdmissionController::new(store.clone(), config.limits.clone(), has_camera),
            gate_budgets: RequestBudgets::default(),
            metrics: ServerMetrics::new(),
            warnings: ThrottledWarnings::new(),
            stream_tasks: TaskTracker::new(),
            draining: CancellationToken::new(),
            closing: CancellationToken::new(),
            config,
            info,
            store,
            inference_pool,
        }
    }

    /// The number of concurrent camera streams that this node admits.
    pub(crate) fn stream_capacity(&self) -> u32 {
        let estimate = self.inference_pool.as_ref().map(InferencePool::estimate_capacity);
        estimate.map_or(0, |estimate| self.config.limits.streams.unwrap_or(estimate))
    }
}
