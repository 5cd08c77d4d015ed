//! The listener, the extractors and a file per public endpoint. Handlers record metrics and logs.

mod assets;
mod body;
mod client_ip;
mod context;
mod demo;
mod gate;
mod health;
mod listener;
mod oversized_header;
mod pass;
mod puzzle;
mod redeem;
mod renew;
mod reporting;
mod site;
mod siteverify;
mod stream;
mod tls;

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::http::{Method, header};
use axum::response::Redirect;
use axum::routing::{any, get, post};
use tower_http::compression::{CompressionLayer, CompressionLevel};
use tower_http::cors::{Any, CorsLayer};

pub(crate) use self::listener::HttpListener;
pub(crate) use self::tls::create_tls_acceptor;
use crate::state::AppState;

/// The paths of the script and of `siteverify` for each vendor. hCaptcha's `siteverify` path is
/// also our own.
const VENDOR_ROUTES: [(&str, &str); 3] = [
    ("/1/api.js", "/siteverify"),
    ("/recaptcha/api.js", "/recaptcha/api/siteverify"),
    ("/turnstile/v0/api.js", "/turnstile/v0/siteverify"),
];
const PREFLIGHT_MAX_AGE: Duration = Duration::from_hours(24);

/// The public routes, under the configured path prefix.
pub(crate) fn build_router(state: &Arc<AppState>) -> Router {
    // No request carries credentials, so any origin may read responses. `Origin` is checked per site.
    let cors = CorsLayer::new()
        .allow_origin(Any)
        .allow_methods([Method::GET, Method::POST])
        .allow_headers([header::CONTENT_TYPE])
        .max_age(PREFLIGHT_MAX_AGE)
        .vary([]);
    let asset_layers = (cors.clone(), CompressionLayer::new().quality(CompressionLevel::Best));
    let script = get(assets::get_script).layer(asset_layers.clone());
    let mut routes = vec![
        ("/", get(demo::show_form).post(demo::submit_form)),
        ("/api.js", script.clone()),
        ("/assets/{*file}", get(assets::get_asset).layer(asset_layers)),
        ("/gate/auth", any(gate::authorize)),
        ("/gate/page", any(gate::show_page)),
        ("/gate/session", post(gate::create_session)),
        ("/healthz", get(health::get_liveness)),
        ("/readyz", get(health::get_readiness)),
        ("/v1/site", post(site::describe_site).layer(cors.clone())),
        ("/v1/puzzle", post(puzzle::create_puzzle).layer(cors.clone())),
        ("/v1/redeem", post(redeem::redeem_solution).layer(cors.clone())),
        ("/v1/pass", post(pass::redeem_pass_code).layer(cors.clone())),
        ("/v1/renew", post(renew::renew_token).layer(cors)),
        ("/v1/stream", get(stream::upgrade_stream)),
    ];
    for (script_path, verify_path) in VENDOR_ROUTES {
        routes.extend([
            (script_path, script.clone()),
            (verify_path, any(siteverify::handle_request)),
        ]);
    }

    let prefix = &state.config.path_prefix;
    let mut router = Router::new();
    for (path, handlers) in routes {
        router = router.route(&format!("{prefix}{path}"), handlers);
    }
    if let Some((_, last_segment)) = prefix.rsplit_once('/') {
        // Relative, so that it also works behind a proxy that adds to the path.
        let redirect = Redirect::temporary(&format!("{last_segment}/"));
        router = router
            .route(prefix, get(async move || redirect))
            .route("/healthz", get(health::get_liveness));
    }
    router.with_state(state.clone())
}

/// The health routes, for the admin listener.
pub(crate) fn build_health_router() -> Router<Arc<AppState>> {
    Router::new()
        .route("/healthz", get(health::get_liveness))
        .route("/readyz", get(health::get_readiness))
}
