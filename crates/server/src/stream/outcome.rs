//! Classifies how a session ended, and whether the visitor is responsible.

use gaptcha_challenge::{Reason, Verdict};

use super::session::{SessionEnd, SessionStatistics};
use super::socket::StreamError;
use crate::wire::{ApiError, ErrorCode};

/// Below this rate of judged frames per second, a timeout is not counted as a failure.
const SLOW_LINK_FRAME_RATE: f32 = 3.0;
/// From this fraction of frames dropped by overload, the server is responsible for a timeout. A
/// smaller value lets a guesser avoid backoff on a busy node.
const OVERLOAD_DROP_FRACTION: f32 = 0.25;

pub(crate) enum SessionOutcome {
    Passed,
    Failed(Verdict),
    /// The client ended the stream, broke a limit, or was too slow.
    Abandoned {
        code: Option<ErrorCode>,
        /// The last message for the client, if it is still listening.
        error: Option<ApiError>,
    },
    /// The server could not judge the stream. The visitor incurs no backoff.
    ServerFault(ApiError),
}

impl SessionOutcome {
    pub(crate) fn classify(
        end: Result<SessionEnd, StreamError>,
        statistics: &SessionStatistics,
    ) -> Self {
        let is_overloaded = statistics.overload_drop_count > 0
            && statistics.overload_drop_count as f32
                >= OVERLOAD_DROP_FRACTION * statistics.received_count as f32;
        let is_slow = (statistics.judged_count as f32)
            < SLOW_LINK_FRAME_RATE * statistics.duration.as_secs_f32();
        let create_overload_fault = || {
            Self::ServerFault(ErrorCode::Busy.with_message("the server dropped too many frames"))
        };
        match end {
            Ok(SessionEnd::Verdict(verdict)) if verdict.passed() => Self::Passed,
            Ok(SessionEnd::Verdict(verdict)) => match verdict.step_result {
                Reason::TimedOut | Reason::LostRabbit if is_overloaded => create_overload_fault(),
                Reason::TimedOut | Reason::LostRabbit if is_slow => Self::from_error(
                    ErrorCode::SlowLink.with_message("the frame rate was too low to judge"),
                ),
                _ => Self::Failed(verdict),
            },
            Ok(SessionEnd::Left { slow_link: true }) if is_overloaded => create_overload_fault(),
            Ok(SessionEnd::Left { slow_link }) => {
                Self::Abandoned { code: slow_link.then_some(ErrorCode::SlowLink), error: None }
            }
            Err(StreamError::Disconnected) => Self::Abandoned { code: None, error: None },
            Err(StreamError::Rejected(error)) => Self::from_error(error),
        }
    }

    fn from_error(error: ApiError) -> Self {
        match error.code {
            ErrorCode::Unavailable | ErrorCode::Busy => Self::ServerFault(error),
            code => Self::Abandoned { code: Some(code), error: Some(error) },
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn slow_link_is_the_servers_fault_only_if_it_dropped_a_quarter_of_the_frames() {
        for (overload_drop_count, expected) in [(0, false), (24, false), (25, true)] {
            let statistics = SessionStatistics {
                duration: Duration::from_secs(10),
                received_count: 100,
                judged_count: 100 - overload_drop_count,
                overload_drop_count,
                has_started: true,
            };
            let end = Ok(SessionEnd::Left { slow_link: true });
            let outcome = SessionOutcome::classify(end, &statistics);
            assert_eq!(matches!(outcome, SessionOutcome::ServerFault(_)), expected);
        }
    }
}
