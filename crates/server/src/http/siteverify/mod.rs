//! `siteverify`, under every vendor's path.
//!
//! On any error the status is 200 and `success` is false: some client libraries crash on another
//! status, and some accept the visitor.

mod fields;
mod response;

use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Once};
use std::time::Duration;

use axum::Json;
use axum::extract::{Request, State};
use axum::http::header;
use axum::response::IntoResponse;
use futures_util::FutureExt;
use gaptcha_store::{ConsumeRequest, ConsumeResult, Requirement, Site, Store, Timestamp};
use ring::digest::{SHA256, digest};

pub(super) use self::fields::VerifyFields;
use self::response::{TokenDetails, VerifyError, VerifyResponse};
use crate::admission::is_method_accepted;
use crate::metrics::FunnelStage;
use crate::sites::{HCAPTCHA_TEST_SECRET, SecretOwner};
use crate::state::AppState;
use crate::token::Token;
use crate::wire::Vendor;

/// Below the timeouts of the client libraries, of which the shortest is three seconds.
const VERIFY_TIMEOUT: Duration = Duration::from_millis(2500);
/// How long after a token expires an idempotent retry still succeeds.
const RETRY_GRACE_PERIOD: Duration = Duration::from_secs(30);

pub(super) async fn handle_request(
    State(state): State<Arc<AppState>>,
    request: Request,
) -> impl IntoResponse {
    let fields = VerifyFields::from_request(request, &state.config.limits).await;
    ([(header::CACHE_CONTROL, "no-store")], Json(verify_fields(&state, fields).await))
}

pub(super) async fn verify_fields(
    state: &AppState,
    fields: Result<VerifyFields, VerifyError>,
) -> VerifyResponse {
    let result = catch_timeout_or_panic(async { verify_token(state, fields?).await }).await;
    state.metrics.record_verification(result.as_ref().map_or_else(<&str>::from, |_| "success"));
    VerifyResponse::new(result)
}

async fn catch_timeout_or_panic<T>(
    verification: impl Future<Output = Result<T, VerifyError>>,
) -> Result<T, VerifyError> {
    let Ok(Ok(result)) =
        tokio::time::timeout(VERIFY_TIMEOUT, AssertUnwindSafe(verification).catch_unwind()).await
    else {
        tracing::error!("a verification timed out or panicked");
        return Err(VerifyError::InternalError);
    };
    result
}

async fn verify_token(state: &AppState, fields: VerifyFields) -> Result<TokenDetails, VerifyError> {
    let secret = fields.secret.as_deref().ok_or(VerifyError::MissingInputSecret)?;
    let (snapshot, now) = (state.sites.get_snapshot().await?, Timestamp::now());
    let owner = snapshot.find_secret_owner(secret, now).ok_or(VerifyError::InvalidInputSecret)?;
    let response = fields.response.as_deref().ok_or(VerifyError::MissingInputResponse)?;
    let requirement = fields.require.as_deref().map_or(Ok(Requirement::Any), str::parse);
    let requirement = requirement.map_err(|_| VerifyError::BadRequest)?;
    let token = snapshot.signer.verify_and_decode::<Token>(response, now);
    let is_accepted =
        |token: &Token, requirement| is_method_accepted(token.claims.method, requirement);
    match owner {
        SecretOwner::Site(site) => {
            if fields.sitekey.as_ref().is_some_and(|sitekey| *sitekey != site.key) {
                return Err(VerifyError::InvalidInputSecret);
            }
            let token = token
                .filter(|token| token.sitekey == site.key)
                .filter(|token| is_accepted(token, site.require) && is_accepted(token, requirement))
                .ok_or(VerifyError::InvalidInputResponse)?;
            if consume_token(&state.store, &site, &token, &fields, now).await? == TokenUse::First {
                state.metrics.record_stage(&site, FunnelStage::Verified);
            }
            Ok(token.into())
        }
        SecretOwner::AlwaysPass => match token {
            Some(token) if is_accepted(&token, requirement) => Ok(token.into()),
            Some(_) => Err(VerifyError::InvalidInputResponse),
            None => {
                let vendor = (secret == HCAPTCHA_TEST_SECRET).then_some(Vendor::Hcaptcha);
                Ok(TokenDetails::for_test_secret(now, vendor))
            }
        },
        SecretOwner::AlwaysFail => Err(VerifyError::InvalidInputResponse),
        SecretOwner::AlwaysSpent => Err(VerifyError::TimeoutOrDuplicate),
    }
}

#[derive(PartialEq)]
enum TokenUse {
    First,
    IdempotentRetry,
}

async fn consume_token(
    store: &Store,
    site: &Site,
    token: &Token,
    fields: &VerifyFields,
    now: Timestamp,
) -> Result<TokenUse, VerifyError> {
    // A token contains no space, so the boundary between the two is unambiguous.
    let idempotency_hash =
        fields.response.as_ref().zip(fields.idempotency_key.as_ref()).map(|(response, key)| {
            digest(&SHA256, format!("{response} {key}").as_bytes()).as_ref().to_vec()
        });
    let request = ConsumeRequest {
        idempotency_hash: idempotency_hash.clone().unwrap_or_default(),
        ..ConsumeRequest::for_id(token.id, now)
    };
    if now < token.expires_at && store.try_consume(request).await? == ConsumeResult::Consumed {
        return Ok(TokenUse::First);
    }
    let is_retry = idempotency_hash.is_some()
        && now < token.expires_at + RETRY_GRACE_PERIOD
        && store.get_idempotency_hash(&token.id).await? == idempotency_hash;
    let is_allowed = is_retry && is_idempotency_key_trusted(site, fields);
    is_allowed.then_some(TokenUse::IdempotentRetry).ok_or(VerifyError::TimeoutOrDuplicate)
}

/// A visitor who could choose the key could verify one token any number of times.
fn is_idempotency_key_trusted(site: &Site, fields: &VerifyFields) -> bool {
    static WARNING: Once = Once::new();
    let is_trusted = site.escapes_tokens || !fields.is_key_injectable;
    if !is_trusted {
        WARNING.call_once(|| {
            tracing::warn!(
                site = site.name,
                "rejecting a retry whose idempotency_key a visitor could have injected; send the \
                 key before the response, or see `gaptcha site set --escapes-tokens`"
            );
        });
    }
    is_trusted
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn timeout_or_panic_is_an_internal_error() {
        let timed_out = catch_timeout_or_panic::<()>(std::future::pending()).await;
        let panicked = catch_timeout_or_panic::<()>(async { panic!("on purpose") }).await;
        assert_eq!([timed_out, panicked], [Err(VerifyError::InternalError); 2]);
    }
}
