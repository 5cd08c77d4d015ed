//! `GET v1/stream`: admits a camera stream, runs its session and records the outcome.

use std::sync::Arc;
use std::time::Duration;

use axum::Extension;
use axum::extract::{State, WebSocketUpgrade};
use axum::response::Response;
use gaptcha_hand::Frame;
use gaptcha_store::Timestamp;

use super::context::RequestContext;
use super::listener::PeerConnection;
use super::reporting::report_admission_error;
use crate::admission::{AdmissionError, AdmissionRequest, FailureKind};
use crate::api_error::round_up_to_seconds;
use crate::inference::InferencePool;
use crate::metrics::{AttemptOutcome, FunnelStage};
use crate::state::AppState;
use crate::stream::{
    IncomingMessage, SessionOutcome, SessionStatistics, StreamError, StreamSession, StreamSocket,
};
use crate::token::{Method, PuzzleTicket, TokenClaims};
use crate::wire::{ApiError, ClientMessage, ErrorCode, PuzzlePurpose, ServerMessage};

/// Smaller than a frame, because the buffer grows as needed and is zeroed before each read.
const READ_BUFFER_BYTES: usize = 16 * 1024;
/// About the time in which a load balancer routes around a stopping node.
const SHUTDOWN_RETRY_AFTER: Duration = Duration::from_secs(5);

/// Upgrades even a request that will be rejected, because browsers hide why a handshake failed.
pub(super) async fn upgrade_stream(
    State(state): State<Arc<AppState>>,
    Extension(peer): Extension<PeerConnection>,
    context: Result<RequestContext, ApiError>,
    upgrade: WebSocketUpgrade,
) -> Response {
    let upgrade = upgrade.max_message_size(Frame::MAX_BYTES).max_frame_size(Frame::MAX_BYTES);
    let task_token = state.stream_tasks.token();
    upgrade.read_buffer_size(READ_BUFFER_BYTES).on_upgrade(async move |socket| {
        let mut socket = StreamSocket::new(socket, state.config.limits.clone());
        let stream = async { serve_stream(&state, context?, &mut socket).await };
        let result = state.closing.run_until_cancelled(stream).await;
        let last_message = match result.unwrap_or_else(|| Err(create_shutdown_error().into())) {
            Ok(message) => message,
            Err(StreamError::Rejected(error)) => Some(ServerMessage::Refused(error)),
            Err(StreamError::Disconnected) => None,
        };
        socket.close(last_message).await;
        drop((peer, task_token));
    })
}

/// The pool for a new stream, unless this node has no hand models or is stopping.
pub(super) fn get_inference_pool(state: &AppState) -> Result<&InferencePool, ApiError> {
    let pool = (state.inference_pool.as_ref())
        .ok_or_else(|| ErrorCode::NoCamera.with_message("this server has no hand models"))?;
    if state.draining.is_cancelled() { Err(create_shutdown_error()) } else { Ok(pool) }
}

/// Runs a stream and returns its last message.
async fn serve_stream(
    state: &AppState,
    mut context: RequestContext,
    socket: &mut StreamSocket,
) -> Result<Option<ServerMessage>, StreamError> {
    let IncomingMessage::Text(ClientMessage::Start { solution, variant }) =
        socket.receive_message().await?
    else {
        return Err(ErrorCode::BadRequest.with_message("the first message must be `start`").into());
    };
    let (signer, now) = (&context.snapshot.signer, Timestamp::now());
    let ticket = PuzzleTicket::verify_solution(signer, &solution, PuzzlePurpose::Stream, now)?;
    let site = context.resolve_site(state, &ticket.sitekey)?.site;
    let pool = get_inference_pool(state)?;
    let request = context.to_admission_request(&site);
    let permit = (state.admission.start_stream(request, ticket.id, state.stream_capacity()).await)
        .map_err(|error| report_admission_error(state, &site, error))?;
    state.metrics.record_stage(&site, FunnelStage::CameraOn);

    let on_frame = |was_judged, latency| state.metrics.record_frame(was_judged, latency);
    let mut session = StreamSession::new(pool, permit, state.config.limits.frame_rate, &on_frame);
    let end = session.run_challenge(socket, pool.create_stream_state(&site, variant)).await;
    let outcome = SessionOutcome::classify(end, &session.statistics);

    // The keys, the epoch and the site's rules may have changed while the challenge ran.
    context.snapshot = state.sites.get_snapshot().await?;
    let site = context.resolve_site(state, &ticket.sitekey)?.site;
    let request = context.to_admission_request(&site);
    let claims = context.build_claims(Method::Gesture, solution.metadata);
    let last_message = finalize_session(state, request, claims, outcome, session.statistics).await;
    Ok(last_message.map_err(|error| report_admission_error(state, &site, error))?)
}

/// Issues the token or applies the backoff. Only the log and the metrics get the reason.
async fn finalize_session(
    state: &AppState,
    request: AdmissionRequest<'_>,
    claims: TokenClaims,
    outcome: SessionOutcome,
    statistics: SessionStatistics,
) -> Result<Option<ServerMessage>, AdmissionError> {
    let (site, metrics, seconds) = (request.site, &state.metrics, statistics.duration.as_secs());
    let record_outcome = |outcome: AttemptOutcome| {
        metrics.record_outcome(site, outcome);
        let (outcome, reason) = outcome.to_labels();
        tracing::info!(site = site.name, outcome, reason, seconds, "challenge");
    };
    let record_failure = async |kind| match statistics.has_started {
        true => state.admission.record_failure(request, kind).await,
        false => Ok(Duration::ZERO),
    };
    if statistics.has_started {
        metrics.record_stage(site, FunnelStage::HandSeen);
    }
    match outcome {
        SessionOutcome::Passed => {
            metrics.record_stage(site, FunnelStage::StepsDone);
            let token = state.admission.issue_gesture_token(request, claims).await?;
            metrics.record_solve_time(site, statistics.duration);
            record_outcome(AttemptOutcome::Passed(Method::Gesture));
            Ok(Some(ServerMessage::Passed(token)))
        }
        SessionOutcome::Failed(verdict) => {
            let steps_done = verdict.has_completed_steps();
            if steps_done {
                metrics.record_stage(site, FunnelStage::StepsDone);
            }
            if steps_done && verdict.live.is_none() {
                metrics.record_undecided(site);
            }
            record_outcome(AttemptOutcome::Failed(verdict.reason));
            let retry_after = round_up_to_seconds(record_failure(FailureKind::Failed).await?);
            Ok(Some(ServerMessage::Failed { retry_after, steps_done }))
        }
        SessionOutcome::Abandoned { code, error } => {
            record_outcome(AttemptOutcome::Abandoned(code));
            record_failure(FailureKind::Abandoned).await?;
            Ok(error.map(ServerMessage::Refused))
        }
        SessionOutcome::ServerFault(error) => {
            record_outcome(AttemptOutcome::Abandoned(Some(error.code)));
            Ok(Some(ServerMessage::Refused(error)))
        }
    }
}

fn create_shutdown_error() -> ApiError {
    ErrorCode::Unavailable
        .with_message("the server is stopping")
        .with_retry_after(SHUTDOWN_RETRY_AFTER)
}
