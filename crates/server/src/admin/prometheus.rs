//! `GET /metrics`: samples the gauges and encodes this node's metrics.

use std::sync::Arc;

use axum::extract::State;
use axum::http::header;
use axum::response::IntoResponse;
use gaptcha_store::Timestamp;

use crate::state::AppState;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// Also responds while the store is down, without the allowances.
pub(super) async fn export_metrics(State(state): State<Arc<AppState>>) -> impl IntoResponse {
    let metrics = &state.metrics;
    let is_store_ready = state.store.check_readiness().await.is_ok();
    let snapshot = if is_store_ready { state.sites.get_snapshot().await.ok() } else { None };
    let sites = snapshot.as_ref().map(|snapshot| snapshot.list_sites()).unwrap_or_default();
    let usages = state.admission.get_allowance_usage(&sites, Timestamp::now()).await;
    metrics.initialize_site_counters(&sites);
    metrics.allowance_used.clear();
    for (site, usage) in sites.iter().zip(usages.unwrap_or_default()) {
        metrics.allowance_used.get_or_create(&[("sitekey", site.key.clone())]).set(usage);
    }
    metrics.store_ready.set(is_store_ready.into());
    metrics.streams.set(state.admission.active_stream_count().into());
    metrics.capacity.set(state.stream_capacity().into());
    let frame_time = state.inference_pool.as_ref().map(|pool| pool.mean_frame_time());
    metrics.frame_cost.set(frame_time.unwrap_or_default().as_secs_f64());
    let mut text = String::new();
    prometheus_client::encoding::text::encode(&mut text, &metrics.registry)
        .expect("writing to a String cannot fail");
    ([(header::CONTENT_TYPE, OPEN_METRICS)], text)
}
