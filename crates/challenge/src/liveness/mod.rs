//! Decides whether a stream shows a real hand, filmed now, in footage that has not been seen before.
//!
//! | Stage | Module | Output |
//! |---|---|---|
//! | Image alignment | [`alignment`], [`snapshot`] | Where a hand or a background is in another frame |
//! | Measurement | [`measurements`] | How each frame differs from its neighbours |
//! | Learned models | [`models`] | Per frame: edited, still, repeated, synthetic |
//! | Decision | [`evidence`] | Confirmed, inconclusive or rejected |
//! | Reuse | [`footage`] | Whether confirmed footage was confirmed before |

mod alignment;
mod evidence;
mod footage;
mod measurements;
mod models;
mod snapshot;

use std::sync::Arc;
use std::time::{Duration, Instant};

use gaptcha_hand::{Frame, Hand};

pub use self::evidence::{DecisionThresholds, LivenessEvidence, LivenessScores};
pub use self::footage::{FootageMemory, MotionTrack};
pub use self::measurements::{MeasurementWindow, MotionMeter};
pub use self::models::LivenessModels;
use crate::verdict::{LivenessOutcome, Reason};

/// The liveness analysis of one stream, with the built-in models.
#[derive(Debug, Default)]
pub struct LivenessAnalyzer {
    meter: MotionMeter,
    evidence: LivenessEvidence,
    track: MotionTrack,
    /// The node's memory, and the instant at which the stream started.
    footage_memory: Option<(Arc<FootageMemory>, Instant)>,
    is_footage_reused: bool,
}

impl LivenessAnalyzer {
    /// Analyzes the next frame and the hand that the tracker found in it.
    pub fn process_frame(&mut self, timestamp: Duration, frame: &Frame, hand: Option<&Hand>) {
        let window = self.meter.process_frame(timestamp, frame, hand);
        self.evidence.record_frame(LivenessModels::built_in(), timestamp, hand, window.as_ref());
        if let Some(hand) = hand {
            self.track.push_landmarks(
                timestamp.as_secs_f32(),
                &hand.landmarks,
                frame.size().short_side(),
            );
        }
    }

    /// The outcome on the frames so far. It must not reach a client.
    pub fn get_outcome(&self) -> LivenessOutcome {
        if self.is_footage_reused {
            return LivenessOutcome::Rejected(Reason::ReusedFootage);
        }
        self.evidence
            .compute_scores(LivenessModels::built_in())
            .decide_outcome(&DecisionThresholds::DEFAULT)
    }

    pub(crate) fn set_footage_memory(&mut self, memory: Arc<FootageMemory>, started_at: Instant) {
        self.footage_memory = Some((memory, started_at));
    }

    /// Returns whether liveness is confirmed at `timestamp`. If so, the footage is now remembered.
    pub(crate) fn try_confirm(&mut self, timestamp: Duration) -> bool {
        if self.get_outcome() != LivenessOutcome::Confirmed {
            return false;
        }
        if let Some((memory, started_at)) = &self.footage_memory {
            self.is_footage_reused = !memory.insert_if_new(&self.track, *started_at + timestamp);
        }
        !self.is_footage_reused
    }
}
