//! Errors of the admin listener: JSON under `/api/`, and an HTML page elsewhere.

use askama::Template;
use axum::Json;
use axum::extract::rejection::{JsonRejection, PathRejection};
use axum::http::{StatusCode, Uri, header};
use axum::response::{Html, IntoResponse, Response};
use gaptcha_store::StoreError;
use schemars::JsonSchema;
use serde::Serialize;

use super::layout::PageLayout;

/// Why a request failed. The HTTP status gives the kind of error.
#[derive(Debug, Serialize, JsonSchema)]
pub(super) struct AdminError {
    #[serde(skip)]
    status: StatusCode,
    /// The cause, in English.
    message: String,
}

#[derive(Template)]
#[template(path = "admin/error.html")]
struct ErrorPage {
    layout: PageLayout,
    title: &'static str,
    message: String,
}

impl AdminError {
    pub(super) fn new(status: StatusCode, message: impl ToString) -> Self {
        Self { status, message: message.to_string() }
    }

    /// The response in the format that suits the request's `uri`.
    pub(super) fn render(self, uri: &Uri) -> Response {
        if uri.path().starts_with("/api/") {
            return self.into_response();
        }
        let page = ErrorPage {
            layout: PageLayout::for_error(uri),
            title: self.status.canonical_reason().unwrap_or("Error"),
            message: self.message,
        };
        (self.status, Html(page.to_string())).into_response()
    }
}

impl IntoResponse for AdminError {
    fn into_response(self) -> Response {
        let is_unauthorized = self.status == StatusCode::UNAUTHORIZED;
        let challenge = is_unauthorized.then_some([(header::WWW_AUTHENTICATE, "Bearer")]);
        (self.status, challenge, Json(self)).into_response()
    }
}

impl From<StoreError> for AdminError {
    fn from(error: StoreError) -> Self {
        match error {
            StoreError::NoSuchSite(_) => Self::new(StatusCode::NOT_FOUND, error),
            StoreError::NameTaken(_) => Self::new(StatusCode::CONFLICT, error),
            StoreError::InvalidSite(_) => Self::new(StatusCode::UNPROCESSABLE_ENTITY, error),
            _ => {
                tracing::error!(%error, "store operation failed");
                let message = "the store is unavailable; the server's log has the cause";
                Self::new(StatusCode::SERVICE_UNAVAILABLE, message)
            }
        }
    }
}

impl From<JsonRejection> for AdminError {
    fn from(rejection: JsonRejection) -> Self {
        Self::new(rejection.status(), rejection.body_text())
    }
}

impl From<PathRejection> for AdminError {
    fn from(rejection: PathRejection) -> Self {
        Self::new(rejection.status(), rejection.body_text())
    }
}
