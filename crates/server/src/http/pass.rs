//! `POST v1/pass`: a token for a pass code.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;

use super::body::JsonBody;
use super::context::RequestContext;
use super::reporting::report_admission_error;
use crate::admission::AdmissionError;
use crate::metrics::AttemptOutcome;
use crate::sites::{ResolvedSite, SiteKind};
use crate::state::AppState;
use crate::token::Method;
use crate::wire::{ApiError, PassCodeRequest, TokenMetadata, TokenResponse};

pub(super) async fn redeem_pass_code(
    State(state): State<Arc<AppState>>,
    context: RequestContext,
    JsonBody(body): JsonBody<PassCodeRequest>,
) -> Result<Json<TokenResponse>, ApiError> {
    body.metadata.validate()?;
    let site = context.resolve_site(&state, &body.sitekey)?;
    issue_token_for_code(&state, &context, &site, &body.code, body.metadata).await.map(Json)
}

pub(super) async fn issue_token_for_code(
    state: &AppState,
    context: &RequestContext,
    ResolvedSite { site, kind }: &ResolvedSite,
    code: &str,
    metadata: TokenMetadata,
) -> Result<TokenResponse, ApiError> {
    let claims = context.build_claims(Method::PassCode, metadata);
    let token = if *kind == SiteKind::Stored {
        state
            .admission
            .issue_pass_code_token(context.to_admission_request(site), code, claims)
            .await
    } else {
        Err(AdmissionError::InvalidPassCode)
    };
    let token = token.map_err(|error| report_admission_error(state, site, error))?;
    state.metrics.record_outcome(site, AttemptOutcome::Passed(Method::PassCode));
    Ok(token)
}
