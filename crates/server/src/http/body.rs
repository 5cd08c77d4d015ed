//! Reads a request body within the size and time limits.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::{FromRequest, Request};
use futures_util::StreamExt;
use serde::de::DeserializeOwned;

use crate::config::LimitsConfig;
use crate::state::AppState;
use crate::wire::{ApiError, ErrorCode};

/// A JSON body under any content type, so that a browser can send `text/plain` without a preflight.
pub(super) struct JsonBody<T>(pub T);

impl<T: DeserializeOwned> FromRequest<Arc<AppState>> for JsonBody<T> {
    type Rejection = ApiError;

    async fn from_request(request: Request, state: &Arc<AppState>) -> Result<Self, ApiError> {
        let body = read_body(request.into_body(), &state.config.limits).await?;
        let parsed = serde_json::from_slice(&body);
        parsed.map(Self).map_err(|error| ErrorCode::BadRequest.with_message(error))
    }
}

/// An oversized body is read to its end and discarded. Closing on a client that is still sending
/// resets its connection, which some libraries treat as an outage and then accept the visitor.
pub(super) async fn read_body(body: Body, limits: &LimitsConfig) -> Result<Vec<u8>, ApiError> {
    let reject = |cause: &str| ErrorCode::BadRequest.with_message(format!("the body {cause}"));
    let read = async {
        let (mut chunks, mut bytes) = (body.into_data_stream(), Some(Vec::new()));
        while let Some(chunk) = chunks.next().await {
            let chunk = chunk.map_err(|_| reject("is truncated"))?;
            bytes.take_if(|bytes| bytes.len() + chunk.len() > limits.max_body_bytes());
            bytes.iter_mut().for_each(|bytes| bytes.extend_from_slice(&chunk));
        }
        bytes
            .ok_or_else(|| reject(&format!("exceeds --body-kilobytes ({})", limits.body_kilobytes)))
    };
    tokio::time::timeout(limits.client_timeout(), read).await.map_err(|_| {
        reject(&format!("did not arrive within --client-seconds ({})", limits.client_seconds))
    })?
}
