//! The operator's listener: the dashboard, the management API and the Prometheus endpoint.

mod api;
mod auth;
mod counters;
mod error;
mod findings;
mod funnel;
mod layout;
mod openapi;
mod overview;
mod plot;
mod prometheus;
mod reasons;
mod site_page;

use std::net::IpAddr;
use std::sync::Arc;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::{StatusCode, Uri, header};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::get;

pub(crate) use self::auth::AdminToken;
use self::error::AdminError;
use crate::host::parse_host;
use crate::state::AppState;

const SECURITY_HEADERS: [(header::HeaderName, &str); 3] = [
    (
        header::CONTENT_SECURITY_POLICY,
        "default-src 'none'; script-src 'self'; connect-src 'self'; style-src 'unsafe-inline'; \
         img-src data:; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    ),
    (header::CACHE_CONTROL, "no-store"),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
];

/// Without `admin_token`, no route changes anything.
pub(crate) fn build_router(
    state: &Arc<AppState>,
    admin_token: Option<AdminToken>,
    health_routes: Router<Arc<AppState>>,
) -> Router {
    let script = (
        [(header::CONTENT_TYPE, "text/javascript; charset=utf-8")],
        include_str!("../../templates/admin/dashboard.js"),
    );
    health_routes
        .route("/", get(overview::show_overview))
        .route("/{sitekey}", get(site_page::show_site))
        .route("/dashboard.js", get(script))
        .route("/metrics", get(prometheus::export_metrics))
        .merge(api::build_router(admin_token))
        .fallback(async |uri: Uri| {
            AdminError::new(StatusCode::NOT_FOUND, "nothing is served at this path").render(&uri)
        })
        .method_not_allowed_fallback(async |uri: Uri| {
            AdminError::new(StatusCode::METHOD_NOT_ALLOWED, "this path does not take this method")
                .render(&uri)
        })
        .layer(from_fn_with_state(state.clone(), check_host))
        .with_state(state.clone())
}

/// Prevents DNS rebinding, in which a web page points a host name of its own at loopback.
async fn check_host(State(state): State<Arc<AppState>>, request: Request, next: Next) -> Response {
    let host = request.headers().get(header::HOST).and_then(|host| parse_host(host.to_str().ok()?));
    let host = host.unwrap_or_default();
    let is_allowed = host == "localhost"
        || host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
        || state.config.admin_hosts.iter().any(|pattern| pattern.matches(&host));
    let response = if is_allowed {
        next.run(request).await
    } else {
        let message = format!("the host name {host:?} is not in --admin-hosts");
        AdminError::new(StatusCode::FORBIDDEN, message).render(request.uri())
    };
    (SECURITY_HEADERS, response).into_response()
}
