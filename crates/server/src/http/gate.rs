//! `gate/auth`, `gate/page` and `gate/session`: forward authentication for a reverse proxy.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderName, StatusCode, Uri, header};
use axum::response::{Html, IntoResponse, Redirect, Response};
use gaptcha_store::{ConsumeRequest, ConsumeResult, GateAction, Site, Timestamp};

use super::body::read_body;
use super::client_ip::resolve_client_ip;
use super::context::RequestContext;
use super::demo::CONTENT_SECURITY_POLICY;
use super::listener::PeerConnection;
use super::pass::issue_token_for_code;
use crate::admission::is_method_accepted;
use crate::gate::{
    GateCookie, GatePage, GateRequest, GateResult, PageKind, authorize_request, is_local_url,
    select_action,
};
use crate::host::parse_host;
use crate::metrics::FunnelStage;
use crate::sites::{SiteKind, SiteSnapshot};
use crate::state::AppState;
use crate::token::{Method, Token};
use crate::wire::{ApiError, ErrorCode, TokenMetadata};

const FORWARDED_HOST: HeaderName = HeaderName::from_static("x-forwarded-host");
const FORWARDED_METHOD: HeaderName = HeaderName::from_static("x-forwarded-method");
const FORWARDED_URI: HeaderName = HeaderName::from_static("x-forwarded-uri");
const FETCH_DESTINATION: HeaderName = HeaderName::from_static("sec-fetch-dest");

/// Responds 204 to admit the request. Caddy and Traefik relay any other response to the visitor.
pub(super) async fn authorize(
    State(state): State<Arc<AppState>>,
    request: Request,
) -> Result<Response, ApiError> {
    let parts = request.into_parts().0;
    let snapshot = state.sites.get_snapshot_or_last().await?;
    let (site, request) = (find_site(&snapshot, &parts.uri)?, parse_request(&state, &parts));
    let result =
        authorize_request(&site, &request, &snapshot.signer, &state.gate_budgets, Timestamp::now());
    state.metrics.record_gate_result(&site, result.into());
    Ok(match result {
        GateResult::Allowed | GateResult::Passed => StatusCode::NO_CONTENT.into_response(),
        _ => render_rejection(&state, &site, &request),
    })
}

/// The response that `authorize` gives to a rejected request, for nginx, which discards its body.
pub(super) async fn show_page(
    State(state): State<Arc<AppState>>,
    request: Request,
) -> Result<Response, ApiError> {
    let parts = request.into_parts().0;
    let site = find_site(&*state.sites.get_snapshot_or_last().await?, &parts.uri)?;
    Ok(render_rejection(&state, &site, &parse_request(&state, &parts)))
}

/// Exchanges the form's `token` or `code` for a cookie, and redirects to its `return` URL.
pub(super) async fn create_session(
    State(state): State<Arc<AppState>>,
    context: RequestContext,
    request: Request,
) -> Result<Response, ApiError> {
    let (parts, body) = request.into_parts();
    let form = read_body(body, &state.config.limits).await?;
    let site = find_site(&context.snapshot, &parts.uri)?;
    let resolved = context.resolve_site(&state, &site.key)?;
    let return_url = find_parameter(&form, "return");
    let return_url = return_url.as_deref().map(|url| if is_local_url(url) { url } else { "/" });

    let token = match find_parameter(&form, "code") {
        Some(code) => {
            let metadata = TokenMetadata::default();
            match issue_token_for_code(&state, &context, &resolved, &code, metadata).await {
                Err(error) if error.code == ErrorCode::BadCode => None,
                issued => Some(issued?.token),
            }
        }
        None => find_parameter(&form, "token").map(String::from),
    };
    let Some(method) = consume_token(&state, &context, &site, &token.unwrap_or_default()).await?
    else {
        let request = GateRequest {
            method: return_url.map(|_| "GET"),
            uri: return_url,
            ..parse_request(&state, &parts)
        };
        let requires_gesture = select_action(&site, &request) == GateAction::Gesture;
        return Ok(render_page(&state, &site, PageKind::Retry, requires_gesture, return_url));
    };
    state.metrics.record_stage(&site, FunnelStage::Verified);
    state.metrics.record_gate_result(&site, GateResult::Issued.into());

    let is_https =
        get_text(&parts.headers, &header::ORIGIN).is_some_and(|it| it.starts_with("https:"));
    let cookie = GateCookie::new(&site, context.hostname.clone(), method, Timestamp::now());
    let set_cookie =
        [(header::SET_COOKIE, cookie.format_header(&context.snapshot.signer, is_https))];
    Ok(match return_url {
        Some(url) => (set_cookie, Redirect::to(url)).into_response(),
        None => {
            (set_cookie, render_page(&state, &site, PageKind::Passed, false, None)).into_response()
        }
    })
}

/// Returns the token's method, unless it is invalid for this site and host, expired or spent.
async fn consume_token(
    state: &AppState,
    context: &RequestContext,
    site: &Site,
    text: &str,
) -> Result<Option<Method>, ApiError> {
    let now = Timestamp::now();
    let token = context.snapshot.signer.verify_and_decode::<Token>(text, now).filter(|token| {
        token.sitekey == site.key
            && token.claims.hostname == context.hostname
            && now < token.expires_at
            && is_method_accepted(token.claims.method, site.require)
    });
    let Some(token) = token else { return Ok(None) };
    let result = state.store.try_consume(ConsumeRequest::for_id(token.id, now)).await?;
    Ok((result == ConsumeResult::Consumed).then_some(token.claims.method))
}

/// Only a stored site has a gate, because the demo and the test keys accept everyone.
fn find_site(snapshot: &SiteSnapshot, uri: &Uri) -> Result<Arc<Site>, ApiError> {
    let sitekey = find_parameter(uri.query().unwrap_or_default().as_bytes(), "sitekey");
    let resolved = sitekey.and_then(|sitekey| snapshot.find_site(&sitekey));
    resolved.filter(|it| it.kind == SiteKind::Stored).map(|it| it.site).ok_or_else(|| {
        ErrorCode::UnknownSite.with_message("the gate's `sitekey` is not in `gaptcha site list`")
    })
}

fn parse_request<'a>(state: &AppState, parts: &'a Parts) -> GateRequest<'a> {
    let (headers, peer) = (&parts.headers, parts.extensions.get::<PeerConnection>());
    let peer_ip = peer.expect("the listener adds the peer").ip;
    let host = get_text(headers, &FORWARDED_HOST).or_else(|| get_text(headers, &header::HOST));
    let method = get_text(headers, &FORWARDED_METHOD);
    GateRequest {
        ip: resolve_client_ip(peer_ip, headers, &state.config),
        host: host.and_then(parse_host),
        method,
        uri: get_text(headers, &FORWARDED_URI),
        user_agent: headers.get(header::USER_AGENT).map_or(b"", |value| value.as_bytes()),
        cookie_headers: headers.get_all(header::COOKIE).iter().map(|it| it.as_bytes()).collect(),
        is_page_load: method == Some("GET")
            && get_text(headers, &FETCH_DESTINATION) == Some("document"),
    }
}

fn render_rejection(state: &AppState, site: &Site, request: &GateRequest<'_>) -> Response {
    let action = select_action(site, request);
    let kind = if action == GateAction::Deny { PageKind::Denied } else { PageKind::Challenge };
    let has_no_body = request.method.is_none_or(|method| matches!(method, "GET" | "HEAD"));
    let return_url =
        has_no_body.then(|| request.uri.filter(|uri| is_local_url(uri)).unwrap_or("/"));
    render_page(state, site, kind, action == GateAction::Gesture, return_url)
}

fn render_page(
    state: &AppState,
    site: &Site,
    kind: PageKind,
    requires_gesture: bool,
    return_url: Option<&str>,
) -> Response {
    let status = match kind {
        PageKind::Challenge | PageKind::Retry => StatusCode::UNAUTHORIZED,
        PageKind::Denied => StatusCode::FORBIDDEN,
        PageKind::Passed => StatusCode::OK,
    };
    let headers = [
        (header::CONTENT_SECURITY_POLICY, CONTENT_SECURITY_POLICY),
        (header::CACHE_CONTROL, "no-store"),
    ];
    // `public_url` has the path for a proxy that strips its prefix.
    let public_path = state.config.public_url.as_ref().map(|url| url.path().trim_end_matches('/'));
    let base_path = public_path.unwrap_or(&state.config.path_prefix);
    let page = GatePage { kind, site, base_path, requires_gesture, return_url };
    (status, headers, Html(page.to_string())).into_response()
}

/// `None` also for a repeated header, because one of its values may be the client's.
fn get_text<'a>(headers: &'a HeaderMap, name: &HeaderName) -> Option<&'a str> {
    let mut values = headers.get_all(name).iter();
    values.next().filter(|_| values.next().is_none())?.to_str().ok()
}

fn find_parameter<'a>(form: &'a [u8], name: &str) -> Option<std::borrow::Cow<'a, str>> {
    form_urlencoded::parse(form).find(|(key, _)| key == name).map(|(_, value)| value)
}
