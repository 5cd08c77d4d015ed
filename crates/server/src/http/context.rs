//! The extractor for a widget's request: the client's address, its page, and the current sites.

use std::net::IpAddr;
use std::sync::Arc;

use axum::extract::FromRequestParts;
use axum::http::header;
use axum::http::request::Parts;
use gaptcha_store::{Site, Timestamp};

use super::client_ip::resolve_client_ip;
use super::listener::PeerConnection;
use super::reporting::report_rejection;
use crate::admission::{AdmissionRequest, RejectionReason};
use crate::host::parse_host;
use crate::sites::{ResolvedSite, SiteKind, SiteSnapshot};
use crate::state::AppState;
use crate::token::{Method, TokenClaims};
use crate::wire::{ApiError, ErrorCode, TokenMetadata};

pub(super) struct RequestContext {
    pub ip: IpAddr,
    /// The host of the page that holds the widget.
    pub hostname: String,
    pub snapshot: Arc<SiteSnapshot>,
    /// Whether this server also serves that page.
    is_first_party: bool,
}

impl FromRequestParts<Arc<AppState>> for RequestContext {
    type Rejection = ApiError;

    async fn from_request_parts(
        parts: &mut Parts,
        state: &Arc<AppState>,
    ) -> Result<Self, ApiError> {
        let peer = parts.extensions.get::<PeerConnection>().expect("the listener adds the peer");
        let ip = resolve_client_ip(peer.ip, &parts.headers, &state.config);
        let snapshot = state.sites.get_snapshot().await?;
        if let Err(rejection) = state.admission.check_request_rate(ip)
            && !snapshot.has_raised_limits(ip)
        {
            return Err(report_rejection(state, None, rejection));
        }

        let get_header = |name| parts.headers.get(name)?.to_str().ok();
        let origin = get_header(header::ORIGIN).and_then(|origin| origin.split_once("://"));
        let hostname =
            origin.and_then(|(_, authority)| parse_host(authority)).ok_or_else(|| {
                let message = "no Origin header: the page must be served over http or https";
                ErrorCode::WrongHost.with_message(message)
            })?;
        // A proxy may replace `Host`, but the browser's `Sec-Fetch-Site` is still accurate.
        let is_first_party = get_header(header::HOST).and_then(parse_host).as_ref()
            == Some(&hostname)
            || get_header(header::HeaderName::from_static("sec-fetch-site")) == Some("same-origin")
            || matches!(&*hostname, "localhost" | "127.0.0.1" | "[::1]");
        Ok(Self { ip, hostname, snapshot, is_first_party })
    }
}

impl RequestContext {
    /// The site of `sitekey`, if the page may use it.
    pub(super) fn resolve_site(
        &self,
        state: &AppState,
        sitekey: &str,
    ) -> Result<ResolvedSite, ApiError> {
        let resolved = self.snapshot.find_site(sitekey.trim()).ok_or_else(|| {
            ErrorCode::UnknownSite.with_message("no site has this key; see `gaptcha site list`")
        })?;
        let is_host_allowed = match resolved.kind {
            SiteKind::Stored => resolved.site.hosts.iter().any(|host| host.matches(&self.hostname)),
            SiteKind::Demo => self.is_first_party,
            SiteKind::WorkTest | SiteKind::GestureTest => true,
            SiteKind::FailingTest => {
                return Err(ErrorCode::Unavailable.with_message("this test key always fails"));
            }
        };
        if is_host_allowed {
            return Ok(resolved);
        }
        let error =
            report_rejection(state, Some(&resolved.site), RejectionReason::WrongHost.into());
        let message = format!(
            "{} is not one of this site's hosts; `gaptcha site set --host` changes them",
            self.hostname
        );
        Err(ApiError { message, ..error })
    }

    pub(super) fn to_admission_request<'a>(&'a self, site: &'a Site) -> AdmissionRequest<'a> {
        AdmissionRequest { site, ip: self.ip, signer: &self.snapshot.signer, now: Timestamp::now() }
    }

    pub(super) fn build_claims(&self, method: Method, metadata: TokenMetadata) -> TokenClaims {
        TokenClaims { hostname: self.hostname.clone(), method, metadata }
    }
}
