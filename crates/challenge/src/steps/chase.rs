//! The chase step: a fingertip follows a moving target, which the widget draws as a rabbit.

use std::time::Duration;

use gaptcha_hand::Size;
use rand::Rng;

use super::path::ChasePath;
use super::pursuit::{MAX_LAG_SECONDS, matches_trajectory};
use crate::geometry::ViewPoint;
use crate::observation::HandObservation;
use crate::progress::{Hop, Prompt, to_millis};
use crate::verdict::{Reason, StepOutcome};

/// How near the fingertip must come to start the chase, and should then stay.
const TARGET_RADIUS: f32 = 0.12;
/// Seconds by which a hop is sent ahead: enough to bridge two frames on a slow link.
const LOOKAHEAD_SECONDS: f32 = 0.5;
/// Frames closer together than this many seconds add work and no evidence.
const MIN_SAMPLE_INTERVAL_SECONDS: f32 = 0.025;
/// The timeout for the frame that ends the chase.
const LAST_FRAME_TIMEOUT_SECONDS: f32 = 2.0;
/// The first attempt is often spent on learning the step. Each attempt is another chance for a guess.
const MAX_ATTEMPTS: u8 = 2;

#[derive(Clone, Debug)]
pub(crate) struct ChaseStep {
    path: ChasePath,
    started_at: Option<Duration>,
    trajectory: Vec<(f32, ViewPoint)>,
    last_observation: HandObservation,
    remaining_attempts: u8,
}

impl ChaseStep {
    pub(super) fn new(observation: &HandObservation, size: Size, rng: &mut impl Rng) -> Self {
        let path = ChasePath::new_random(
            observation.fingertip_target_bounds(size),
            observation.fingertip,
            rng,
        );
        Self {
            path,
            started_at: None,
            trajectory: Vec::new(),
            last_observation: *observation,
            remaining_attempts: MAX_ATTEMPTS,
        }
    }

    pub(super) fn restart(
        &mut self,
        observation: &HandObservation,
        size: Size,
        rng: &mut impl Rng,
    ) {
        *self = Self {
            remaining_attempts: self.remaining_attempts,
            ..Self::new(observation, size, rng)
        };
    }

    pub(super) fn process_frame(
        &mut self,
        timestamp: Duration,
        observation: Option<HandObservation>,
        size: Size,
        rng: &mut impl Rng,
    ) -> StepOutcome {
        self.last_observation = observation.unwrap_or(self.last_observation);
        let fingertip = observation.map(|observation| observation.fingertip);
        let Some(time) = self.compute_elapsed_seconds(timestamp) else {
            self.started_at = fingertip
                .filter(|tip| tip.distance(self.path.start_point) <= TARGET_RADIUS)
                .map(|_| timestamp);
            return StepOutcome::Pending;
        };
        if time < self.duration_seconds() {
            let is_new = self
                .trajectory
                .last()
                .is_none_or(|(last, _)| time - last >= MIN_SAMPLE_INTERVAL_SECONDS);
            self.trajectory.extend(fingertip.filter(|_| is_new).map(|tip| (time, tip)));
            return StepOutcome::Pending;
        }
        if matches_trajectory(&self.path, &self.trajectory) {
            return StepOutcome::Done;
        }
        self.remaining_attempts -= 1;
        if self.remaining_attempts == 0 {
            return StepOutcome::Failed(Reason::LostRabbit);
        }
        self.restart(&{ self.last_observation }, size, rng);
        StepOutcome::Restarted
    }

    pub(super) fn get_prompt(&self, now: Duration) -> (Prompt, f32) {
        let start_point = self.path.start_point;
        let mut hops = vec![Hop { start: 0, end: 0, to: [start_point.x, start_point.y] }];
        let elapsed = self.compute_elapsed_seconds(now);
        if let Some((started_at, elapsed)) = self.started_at.zip(elapsed) {
            let to_timestamp = |time| to_millis(started_at + Duration::from_secs_f32(time));
            let revealed = self
                .path
                .segments
                .iter()
                .take_while(|segment| segment.start <= elapsed + LOOKAHEAD_SECONDS);
            hops.extend(revealed.map(|segment| Hop {
                start: to_timestamp(segment.start),
                end: to_timestamp(segment.end),
                to: [segment.to.x, segment.to.y],
            }));
        }
        let fraction_done =
            elapsed.map_or(0.0, |elapsed| (elapsed / self.duration_seconds()).min(1.0));
        (Prompt::Chase { hops, radius: TARGET_RADIUS }, fraction_done)
    }

    pub(super) fn get_minimum_deadline(&self) -> Option<Duration> {
        Some(
            self.started_at?
                + Duration::from_secs_f32(self.duration_seconds() + LAST_FRAME_TIMEOUT_SECONDS),
        )
    }

    fn compute_elapsed_seconds(&self, now: Duration) -> Option<f32> {
        Some((now - self.started_at?).as_secs_f32())
    }

    /// Seconds until the slowest visitor has seen the whole path.
    fn duration_seconds(&self) -> f32 {
        self.path.end_time() + MAX_LAG_SECONDS
    }
}
