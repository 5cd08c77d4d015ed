//! `POST v1/puzzle`: a proof-of-work puzzle, for a token or for a camera stream.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;

use super::body::JsonBody;
use super::context::RequestContext;
use super::reporting::{report_admission_error, report_allowance_usage};
use super::stream::get_inference_pool;
use crate::state::AppState;
use crate::wire::{ApiError, PuzzlePurpose, PuzzleRequest, PuzzleResponse};

/// Applies the same limits as redeeming does, so that a visitor is rejected before the work.
pub(super) async fn create_puzzle(
    State(state): State<Arc<AppState>>,
    context: RequestContext,
    JsonBody(body): JsonBody<PuzzleRequest>,
) -> Result<Json<PuzzleResponse>, ApiError> {
    let site = context.resolve_site(&state, &body.sitekey)?.site;
    let (admission, request) = (&state.admission, context.to_admission_request(&site));
    let puzzle = match body.purpose {
        PuzzlePurpose::Token => {
            let terms = admission.get_work_terms(request).await;
            report_allowance_usage(&state, &site, &terms);
            terms.map(|terms| admission.issue_work_puzzle(request, terms))
        }
        PuzzlePurpose::Stream => {
            get_inference_pool(&state)?;
            let admitted = admission.check_stream(request, state.stream_capacity()).await;
            admitted.map(|()| admission.issue_stream_puzzle(request))
        }
    };
    puzzle.map(Json).map_err(|error| report_admission_error(&state, &site, error))
}
