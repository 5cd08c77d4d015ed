//! The widget's files, embedded in the binary.

use axum::extract::Path;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use headers::{ETag, HeaderMapExt, IfNoneMatch};

#[derive(rust_embed::Embed)]
#[folder = "assets"]
struct EmbeddedAssets;

pub(super) async fn get_script(request_headers: HeaderMap) -> Response {
    get_asset(Path("api.js".into()), request_headers).await
}

/// Browsers revalidate each time, so that the script and its parts always have the same version.
pub(super) async fn get_asset(Path(name): Path<String>, request_headers: HeaderMap) -> Response {
    let Some(file) = EmbeddedAssets::get(&name) else {
        return StatusCode::NOT_FOUND.into_response();
    };
    let etag = format!("W/\"{}\"", hex::encode(&file.metadata.sha256_hash()[..12]));
    let is_cached = (request_headers.typed_get::<IfNoneMatch>().zip(etag.parse::<ETag>().ok()))
        .is_some_and(|(condition, etag)| !condition.precondition_passes(&etag));
    let response_headers = [
        (header::CONTENT_TYPE, get_content_type(&name)),
        (header::CACHE_CONTROL, "no-cache"),
        (header::ETAG, &etag),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::HeaderName::from_static("cross-origin-resource-policy"), "cross-origin"),
    ];
    if is_cached {
        (StatusCode::NOT_MODIFIED, response_headers).into_response()
    } else {
        (response_headers, file.data).into_response()
    }
}

fn get_content_type(name: &str) -> &'static str {
    match name.rsplit('.').next() {
        Some("js") => "text/javascript; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        Some("json") => "application/json",
        _ => "text/plain; charset=utf-8",
    }
}
