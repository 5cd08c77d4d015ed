//! Constructors of [`ApiError`], and its HTTP response.

use std::time::Duration;

use axum::Json;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use gaptcha_store::StoreError;

use crate::wire::{ApiError, ErrorCode};

impl ErrorCode {
    pub(crate) fn with_message(self, message: impl ToString) -> ApiError {
        ApiError { code: self, message: message.to_string(), retry_after: None, contact: None }
    }

    fn http_status(self) -> StatusCode {
        match self {
            Self::BadRequest
            | Self::BadFrame
            | Self::IdleTimeout
            | Self::StreamLimit
            | Self::SlowLink => StatusCode::BAD_REQUEST,
            Self::UnknownSite
            | Self::WrongHost
            | Self::BadAnswer
            | Self::BadCode
            | Self::BadToken => StatusCode::FORBIDDEN,
            Self::AllowanceEmpty | Self::RateLimited | Self::Backoff => {
                StatusCode::TOO_MANY_REQUESTS
            }
            Self::Busy | Self::NoCamera | Self::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
        }
    }
}

impl ApiError {
    pub(crate) fn with_retry_after(self, delay: Duration) -> Self {
        Self { retry_after: Some(round_up_to_seconds(delay)), ..self }
    }
}

/// The cause is logged, and is not sent to the client.
impl From<StoreError> for ApiError {
    fn from(error: StoreError) -> Self {
        tracing::error!(%error, "store operation failed");
        ErrorCode::Unavailable.with_message("the server's store is unavailable")
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let retry_after = self.retry_after.map(|seconds| [(header::RETRY_AFTER, seconds)]);
        (self.code.http_status(), retry_after, Json(self)).into_response()
    }
}

/// Rounds up, so that a retry after the returned number of seconds is never early.
pub(crate) fn round_up_to_seconds(duration: Duration) -> u32 {
    duration.as_secs_f64().ceil() as u32
}
