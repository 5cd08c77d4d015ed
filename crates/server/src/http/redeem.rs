//! `POST v1/redeem`: a token for a solved puzzle.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use gaptcha_store::Timestamp;

use super::body::JsonBody;
use super::context::RequestContext;
use super::reporting::report_admission_error;
use crate::metrics::AttemptOutcome;
use crate::sites::{ResolvedSite, SiteKind};
use crate::state::AppState;
use crate::token::{Method, PuzzleTicket};
use crate::wire::{ApiError, PowSolution, PuzzlePurpose, TokenResponse};

pub(super) async fn redeem_solution(
    State(state): State<Arc<AppState>>,
    context: RequestContext,
    JsonBody(solution): JsonBody<PowSolution>,
) -> Result<Json<TokenResponse>, ApiError> {
    let (signer, now) = (&context.snapshot.signer, Timestamp::now());
    let ticket = PuzzleTicket::verify_solution(signer, &solution, PuzzlePurpose::Token, now)?;
    let ResolvedSite { site, kind } = context.resolve_site(&state, &ticket.sitekey)?;
    let method = if kind == SiteKind::GestureTest { Method::Gesture } else { Method::ProofOfWork };
    let claims = context.build_claims(method, solution.metadata);
    let request = context.to_admission_request(&site);
    let token = (state.admission.issue_work_token(request, ticket.id, claims).await)
        .map_err(|error| report_admission_error(&state, &site, error))?;
    state.metrics.record_outcome(&site, AttemptOutcome::Passed(method));
    Ok(Json(token))
}
