//! The demo form. Its back end makes the same check as `siteverify`.

use std::sync::Arc;

use askama::Template;
use axum::body::Body;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::{Html, IntoResponse, Response};

use super::body::read_body;
use super::siteverify::{VerifyFields, verify_fields};
use crate::sites::{DEMO_SECRET, DEMO_SITEKEY};
use crate::state::AppState;
use crate::wire::ApiError;

/// Some browsers do not match a WebSocket to the page's own host with `'self'`.
pub(super) const CONTENT_SECURITY_POLICY: &str = "default-src 'self'; connect-src 'self' ws: wss:; \
    img-src 'self' data:; base-uri 'none'; form-action 'self'";
const NO_DEMO_MESSAGE: &str = "Gaptcha is running. It serves its demo form only while it has no \
    site, or with --demo.\n";

#[derive(Template)]
#[template(path = "demo.html")]
struct DemoPage {
    sitekey: &'static str,
    camera: bool,
    verdict: Option<DemoVerdict>,
}

struct DemoVerdict {
    success: bool,
    json: String,
}

pub(super) async fn show_form(State(state): State<Arc<AppState>>) -> Result<Response, ApiError> {
    render_page(&state, None).await
}

pub(super) async fn submit_form(
    State(state): State<Arc<AppState>>,
    body: Body,
) -> Result<Response, ApiError> {
    let form = read_body(body, &state.config.limits).await?;
    let token = form_urlencoded::parse(&form)
        .find(|(name, value)| name == "gaptcha-response" && !value.is_empty());
    let fields = VerifyFields {
        secret: Some(DEMO_SECRET.into()),
        response: token.map(|(_, token)| token.into()),
        ..VerifyFields::default()
    };
    let response = verify_fields(&state, Ok(fields)).await;
    let json = serde_json::to_string_pretty(&response).unwrap_or_default();
    render_page(&state, Some(DemoVerdict { success: response.success, json })).await
}

async fn render_page(state: &AppState, verdict: Option<DemoVerdict>) -> Result<Response, ApiError> {
    if state.sites.get_snapshot().await?.demo_site().is_none() {
        return Ok((StatusCode::NOT_FOUND, NO_DEMO_MESSAGE).into_response());
    }
    let page = DemoPage { sitekey: DEMO_SITEKEY, camera: state.info.camera, verdict };
    let headers = [
        (header::CONTENT_SECURITY_POLICY, CONTENT_SECURITY_POLICY),
        (header::CACHE_CONTROL, "no-store"),
    ];
    Ok((headers, Html(page.to_string())).into_response())
}
