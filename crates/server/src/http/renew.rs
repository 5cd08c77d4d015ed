//! `POST v1/renew`: a later expiry for an unspent token.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use gaptcha_store::Timestamp;

use super::body::JsonBody;
use super::context::RequestContext;
use super::reporting::report_admission_error;
use crate::state::AppState;
use crate::token::Token;
use crate::wire::{ApiError, ErrorCode, RenewRequest, TokenResponse};

pub(super) async fn renew_token(
    State(state): State<Arc<AppState>>,
    context: RequestContext,
    JsonBody(body): JsonBody<RenewRequest>,
) -> Result<Json<TokenResponse>, ApiError> {
    let token = (context.snapshot.signer.verify_and_decode::<Token>(&body.token, Timestamp::now()))
        .filter(|token| token.claims.hostname == context.hostname)
        .ok_or_else(|| ErrorCode::BadToken.with_message("not a valid token for this host"))?;
    let site = context.resolve_site(&state, &token.sitekey)?.site;
    let renewed = state.admission.renew_token(context.to_admission_request(&site), token).await;
    renewed.map(Json).map_err(|error| report_admission_error(&state, &site, error))
}
