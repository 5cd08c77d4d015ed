//! Drives a challenge with a synthetic hand at 12 frames a second.

use std::time::Duration;

use gaptcha_challenge::{Challenge, ChallengeConfig, Progress, Prompt, Reason, Status, Variant};
use gaptcha_hand::{Frame, Hand, Pose};
use rand::SeedableRng;
use rand::rngs::ChaCha8Rng;

use crate::fixtures::{ViewPoint, make_blank_frame, make_hand};

pub(crate) const FRAME_INTERVAL: Duration = Duration::from_micros(83_333);

pub(crate) struct ChallengeHarness {
    pub(crate) challenge: Challenge,
    pub(crate) frame: Frame,
    pub(crate) now: Duration,
    pub(crate) palm: ViewPoint,
    pub(crate) palm_length: f32,
}

impl ChallengeHarness {
    pub(crate) fn from_script(script: &str) -> Self {
        Self::new(Challenge::from_script(script.parse().expect("the script is valid")))
    }

    /// A random challenge whose first step has been revealed.
    pub(crate) fn new_random(config: &ChallengeConfig, variant: Variant, seed: u64) -> Self {
        let mut harness =
            Self::new(Challenge::new_random(config, variant, &mut ChaCha8Rng::seed_from_u64(seed)));
        harness.send_pose(Pose::None, 1);
        harness
    }

    fn new(challenge: Challenge) -> Self {
        Self {
            challenge: challenge.without_liveness(),
            frame: make_blank_frame(64, 48, 128),
            now: Duration::ZERO,
            palm: ViewPoint::new(0.65, 0.55),
            palm_length: 0.15,
        }
    }

    pub(crate) fn send_pose(&mut self, pose: Pose, frames: usize) {
        self.send_frames(
            Some(make_hand(pose, self.palm, self.palm_length, self.frame.size())),
            frames,
        );
    }

    pub(crate) fn send_frames(&mut self, hand: Option<Hand>, frames: usize) {
        for _ in 0..frames {
            self.now += FRAME_INTERVAL;
            self.challenge.process_frame(self.now, &self.frame, hand.as_ref());
        }
    }

    /// Holds the pose that is asked for, where it is asked for, and returns it.
    pub(crate) fn answer_prompt(&mut self) -> Option<Pose> {
        let Status::Running(Progress { prompt: Some(Prompt::Pose { pose, ring }), .. }) =
            self.challenge.advance_time(self.now)
        else {
            return None;
        };
        self.palm = ring.map_or(self.palm, |ring| to_view_point(ring.centre));
        self.send_pose(pose, 4);
        Some(pose)
    }

    #[track_caller]
    pub(crate) fn get_progress(&mut self) -> Progress {
        match self.challenge.advance_time(self.now) {
            Status::Running(progress) => progress,
            Status::Ended(verdict) => panic!("it has ended: {verdict:?}"),
        }
    }

    pub(crate) fn get_reason(&mut self) -> Option<Reason> {
        match self.challenge.advance_time(self.now) {
            Status::Running(_) => None,
            Status::Ended(verdict) => Some(verdict.reason),
        }
    }
}

pub(crate) fn to_view_point([x, y]: [f32; 2]) -> ViewPoint {
    ViewPoint::new(x, y)
}
