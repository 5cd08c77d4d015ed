//! The message loop of one challenge: frames in, progress out, until it ends.

use std::time::{Duration, Instant};

use gaptcha_challenge::{Status, Verdict};

use super::socket::{IncomingMessage, StreamError, StreamSocket};
use crate::admission::{FrameRateLimiter, StreamPermit};
use crate::inference::{FrameResult, InferencePool, StreamState};
use crate::wire::{ClientMessage, ErrorCode, ServerMessage};

/// How often the challenge's deadline is checked while no frame arrives.
const DEADLINE_POLL_INTERVAL: Duration = Duration::from_secs(1);

pub(crate) struct StreamSession<'a> {
    pool: &'a InferencePool,
    permit: StreamPermit<'a>,
    frame_limiter: FrameRateLimiter,
    /// Called for each frame, with whether it was judged and its latency.
    on_frame: &'a (dyn Fn(bool, Duration) + Sync),
    pub statistics: SessionStatistics,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct SessionStatistics {
    pub duration: Duration,
    pub received_count: u32,
    pub judged_count: u32,
    /// Frames within the stream's rate limit that no worker started in time.
    pub overload_drop_count: u32,
    /// Whether a step has been shown, after which leaving counts toward the backoff.
    pub has_started: bool,
}

pub(crate) enum SessionEnd {
    Verdict(Verdict),
    Left { slow_link: bool },
}

impl<'a> StreamSession<'a> {
    pub(crate) fn new(
        pool: &'a InferencePool,
        permit: StreamPermit<'a>,
        max_frame_rate: u32,
        on_frame: &'a (dyn Fn(bool, Duration) + Sync),
    ) -> Self {
        let frame_limiter = FrameRateLimiter::new(max_frame_rate);
        Self { pool, permit, frame_limiter, on_frame, statistics: SessionStatistics::default() }
    }

    pub(crate) async fn run_challenge(
        &mut self,
        socket: &mut StreamSocket,
        state: Box<StreamState>,
    ) -> Result<SessionEnd, StreamError> {
        let start = Instant::now();
        let end = self.process_messages(socket, state, start).await;
        self.statistics.duration = start.elapsed();
        end
    }

    async fn process_messages(
        &mut self,
        socket: &mut StreamSocket,
        mut state: Box<StreamState>,
        start: Instant,
    ) -> Result<SessionEnd, StreamError> {
        socket.send_message(&ServerMessage::Ready).await?;
        loop {
            let receive = tokio::time::timeout(DEADLINE_POLL_INTERVAL, socket.receive_message());
            let incoming = tokio::select! {
                biased;
                eviction = self.permit.wait_for_eviction() => {
                    return Err(eviction.to_api_error(None).into());
                }
                incoming = receive => incoming.ok().transpose()?,
            };
            let received_at = Instant::now();
            let (time, challenge) = (received_at - start, &mut state.challenge);
            let status = match incoming {
                None => challenge.advance_time(time),
                Some(IncomingMessage::Text(ClientMessage::Swap)) => challenge.swap_step(time),
                Some(IncomingMessage::Text(ClientMessage::MoreTime)) => {
                    challenge.extend_deadline(time)
                }
                Some(IncomingMessage::Text(ClientMessage::Leave { slow_link })) => {
                    return Ok(SessionEnd::Left { slow_link });
                }
                Some(IncomingMessage::Text(ClientMessage::Start { .. })) => {
                    let message = "`start` was already sent on this stream";
                    return Err(ErrorCode::BadRequest.with_message(message).into());
                }
                Some(IncomingMessage::Frame(jpeg)) => {
                    let mut result = FrameResult::Dropped;
                    if self.frame_limiter.try_acquire() {
                        let judged = self.pool.judge_frame(state, jpeg, time).await;
                        (state, result) = judged.ok_or_else(|| {
                            ErrorCode::Unavailable
                                .with_message("the server failed to judge a frame")
                        })?;
                        self.statistics.overload_drop_count +=
                            u32::from(matches!(result, FrameResult::Dropped));
                    }
                    if !self.statistics.has_started && state.challenge.has_started() {
                        self.permit
                            .mark_started()
                            .map_err(|eviction| eviction.to_api_error(None))?;
                        self.statistics.has_started = true;
                    }
                    let status = self.reply_to_frame(socket, result, received_at).await?;
                    status.unwrap_or_else(|| state.challenge.advance_time(time))
                }
            };
            if let Status::Ended(verdict) = status {
                return Ok(SessionEnd::Verdict(verdict));
            }
        }
    }

    /// Acknowledges a frame, or returns the challenge's status if the frame ended it.
    async fn reply_to_frame(
        &mut self,
        socket: &mut StreamSocket,
        result: FrameResult,
        received_at: Instant,
    ) -> Result<Option<Status>, StreamError> {
        let frame = self.statistics.received_count;
        self.statistics.received_count += 1;
        let message = match result {
            FrameResult::Invalid(error) => {
                return Err(ErrorCode::BadFrame.with_message(error).into());
            }
            FrameResult::Dropped => {
                (self.on_frame)(false, received_at.elapsed());
                ServerMessage::Dropped { frame }
            }
            FrameResult::Processed { status, landmarks, weight } => {
                (self.on_frame)(true, received_at.elapsed());
                self.frame_limiter.charge_weight(weight);
                self.statistics.judged_count += 1;
                let Status::Running(progress) = status else { return Ok(Some(status)) };
                ServerMessage::Progress { frame, progress, hand: landmarks }
            }
        };
        socket.send_message(&message).await.map(|()| None)
    }
}
