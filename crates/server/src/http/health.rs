//! `GET healthz` and `GET readyz`, for supervisors and load balancers.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use serde_json::{Value, json};

use crate::state::AppState;

/// Succeeds while the process responds.
pub(super) async fn get_liveness(State(state): State<Arc<AppState>>) -> Json<Value> {
    Json(json!({ "alive": true, "camera": state.info.camera }))
}

/// Succeeds while a token can be issued and verified. A node without hand models is ready, because
/// it accepts proof of work.
pub(super) async fn get_readiness(State(state): State<Arc<AppState>>) -> (StatusCode, Json<Value>) {
    let store = state.store.check_readiness().await.is_ok();
    let (stopping, camera) = (state.draining.is_cancelled(), state.info.camera);
    let ready = store && !stopping;
    let status = if ready { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE };
    (
        status,
        Json(json!({ "ready": ready, "store": store, "stopping": stopping, "camera": camera })),
    )
}
