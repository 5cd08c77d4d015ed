//! The state machine of one challenge, from the first frame to the verdict.

use std::sync::Arc;
use std::time::{Duration, Instant};

use gaptcha_hand::{Frame, Hand, Pose, Size};
use rand::rngs::ChaCha12Rng;
use rand::{CryptoRng, SeedableRng};

use crate::config::ChallengeConfig;
use crate::deadline::StepDeadline;
use crate::geometry::aspect_ratio_changed;
use crate::hint::HintDebouncer;
use crate::liveness::{FootageMemory, LivenessAnalyzer};
use crate::observation::HandObservation;
use crate::plan::{MAX_EXTRA_STEPS, StepPlan};
use crate::progress::{Progress, Variant, to_millis};
use crate::script::{Script, Step};
use crate::steps::ActiveStep;
use crate::verdict::{Reason, Status, StepOutcome, Verdict};

/// Wrong poses allowed per challenge. Each tolerates a visitor's or the classifier's error, and
/// gives a recording another guess.
const MAX_WRONG_POSES: u8 = 2;
/// Changes of the frame's aspect ratio allowed per challenge. Each lets a visitor rotate a phone,
/// and gives a client a new ring or chase path without using an attempt.
const MAX_ASPECT_RATIO_CHANGES: u8 = 3;

/// Reveals steps one at a time and judges the frames that answer them.
///
/// Every `timestamp` is the time since the stream started, by the server's clock. A timestamp
/// earlier than the previous one is clamped to it.
#[derive(Debug)]
pub struct Challenge {
    rng: ChaCha12Rng,
    plan: StepPlan,
    current_step: Option<(Step, ActiveStep)>,
    completed_step_count: u8,
    wrong_pose_count: u8,
    aspect_ratio_change_count: u8,
    now: Duration,
    deadline: StepDeadline,
    /// The latest hand, and the size of its frame.
    last_observation: Option<(HandObservation, Size)>,
    hints: HintDebouncer,
    liveness: Option<LivenessAnalyzer>,
    verdict: Option<Verdict>,
}

impl Challenge {
    /// The most steps that a random challenge gains while liveness is not confirmed.
    pub const MAX_EXTRA_STEPS: usize = MAX_EXTRA_STEPS;

    /// A challenge that is unpredictable without the output of `rng`.
    pub fn new_random(
        config: &ChallengeConfig,
        variant: Variant,
        rng: &mut impl CryptoRng,
    ) -> Self {
        let mut rng = ChaCha12Rng::from_rng(rng);
        Self::new(StepPlan::new_random(config, variant, &mut rng), rng)
    }

    /// A deterministic challenge with exactly the steps of `script`.
    pub fn from_script(script: Script) -> Self {
        Self::new(StepPlan::from_script(script), ChaCha12Rng::seed_from_u64(0))
    }

    /// This challenge with liveness analysis disabled, so that only the steps are judged.
    #[must_use]
    pub fn without_liveness(self) -> Self {
        Self { liveness: None, ..self }
    }

    /// This challenge, whose stream started at `started_at`, with confirmation limited to footage
    /// that is not in `memory`. Confirmed footage is added to it.
    #[must_use]
    pub fn with_footage_memory(mut self, memory: Arc<FootageMemory>, started_at: Instant) -> Self {
        if let Some(liveness) = &mut self.liveness {
            liveness.set_footage_memory(memory, started_at);
        }
        self
    }

    /// Judges the next frame and the hand that the tracker found in it.
    pub fn process_frame(
        &mut self,
        timestamp: Duration,
        frame: &Frame,
        hand: Option<&Hand>,
    ) -> Status {
        if self.advance_clock(timestamp) {
            if let Some(hand) = hand {
                self.record_observation(hand, frame.size());
            }
            if let Some(liveness) = &mut self.liveness {
                liveness.process_frame(self.now, frame, hand);
            }
            self.judge_step(frame.size(), hand);
            let step_hint = self.current_step.as_ref().and_then(|(_, active)| active.get_hint());
            self.hints.process_frame(self.now, frame, hand, step_hint);
        }
        self.get_status()
    }

    /// Advances the clock without a frame, so that an idle stream reaches its deadline.
    pub fn advance_time(&mut self, timestamp: Duration) -> Status {
        self.advance_clock(timestamp);
        self.get_status()
    }

    /// Replaces the current step with others, if [`Progress::can_swap`] allows it.
    pub fn swap_step(&mut self, timestamp: Duration) -> Status {
        if self.advance_clock(timestamp)
            && let Some(step) = self.get_swappable_step()
        {
            self.plan.swap_step(step);
            self.start_next_step();
        }
        self.get_status()
    }

    /// Extends the deadline, if [`Progress::can_extend`] allows it.
    pub fn extend_deadline(&mut self, timestamp: Duration) -> Status {
        if self.advance_clock(timestamp) {
            self.deadline.extend();
        }
        self.get_status()
    }

    /// Ends the challenge at the end of its stream.
    pub fn finish(&mut self) -> Verdict {
        let is_done = self.plan.len() == 0
            && self
                .current_step
                .as_ref()
                .is_some_and(|(_, active)| active.is_done_at_end_of_stream());
        if is_done
            && self.verdict.is_none()
            && let Some(liveness) = &mut self.liveness
        {
            liveness.try_confirm(self.now);
        }
        self.set_verdict(if is_done { Reason::Passed } else { Reason::Unfinished })
    }

    /// Whether a step has been revealed, after which disconnecting may be a way to select easy steps.
    pub fn has_started(&self) -> bool {
        self.last_observation.is_some()
    }

    fn new(plan: StepPlan, rng: ChaCha12Rng) -> Self {
        Self {
            rng,
            plan,
            current_step: None,
            completed_step_count: 0,
            wrong_pose_count: 0,
            aspect_ratio_change_count: 0,
            now: Duration::ZERO,
            deadline: StepDeadline::new(),
            last_observation: None,
            hints: HintDebouncer::default(),
            liveness: Some(LivenessAnalyzer::default()),
            verdict: None,
        }
    }

    /// Returns whether the challenge is still running at `timestamp`.
    fn advance_clock(&mut self, timestamp: Duration) -> bool {
        self.now = self.now.max(timestamp);
        if self.now > self.get_deadline() {
            self.set_verdict(Reason::TimedOut);
        }
        self.verdict.is_none()
    }

    fn get_deadline(&self) -> Duration {
        let minimum =
            self.current_step.as_ref().and_then(|(_, active)| active.get_minimum_deadline());
        self.deadline.expires_at().max(minimum.unwrap_or_default())
    }

    fn record_observation(&mut self, hand: &Hand, size: Size) {
        let mut observation = HandObservation::new(hand, size);
        // Visitors are asked to raise an open palm, which is often unclassified in its first frame.
        if !self.has_started() && observation.pose == Pose::None {
            observation.pose = Pose::Palm;
        }
        let Some((_, previous_size)) = self.last_observation.replace((observation, size)) else {
            return self.start_next_step();
        };
        if !aspect_ratio_changed(previous_size.view_extent(), size.view_extent()) {
            return;
        }
        self.aspect_ratio_change_count += 1;
        if self.aspect_ratio_change_count > MAX_ASPECT_RATIO_CHANGES {
            self.set_verdict(Reason::AspectRatioChanged);
        } else if let Some((step, active)) = &mut self.current_step {
            active.update_layout(*step, &observation, size, &mut self.rng);
        }
    }

    fn judge_step(&mut self, size: Size, hand: Option<&Hand>) {
        let Some((_, active)) = &mut self.current_step else { return };
        match active.process_frame(self.now, size, hand, &mut self.rng) {
            StepOutcome::Pending => {}
            StepOutcome::WrongPose if self.wrong_pose_count < MAX_WRONG_POSES => {
                self.wrong_pose_count += 1;
            }
            StepOutcome::WrongPose => _ = self.set_verdict(Reason::WrongPoses),
            StepOutcome::Restarted => self.deadline.start_step(self.now),
            StepOutcome::Failed(reason) => _ = self.set_verdict(reason),
            StepOutcome::Done => self.complete_step(),
        }
    }

    fn complete_step(&mut self) {
        // Every outcome but confirmation adds the same steps, so they reveal nothing about the cause.
        let is_last = self.plan.len() == 0 && self.verdict.is_none();
        if is_last && self.liveness.as_mut().is_some_and(|liveness| !liveness.try_confirm(self.now))
        {
            self.plan.append_extra_step();
        }
        self.completed_step_count += 1;
        self.start_next_step();
    }

    fn start_next_step(&mut self) {
        let Some((observation, size)) = self.last_observation else { return };
        match self.plan.pop_step(observation.pose, &mut self.rng) {
            Some(step) => {
                let active = ActiveStep::new(step, &observation, size, &mut self.rng);
                self.current_step = Some((step, active));
                self.deadline.start_step(self.now);
            }
            None => _ = self.set_verdict(Reason::Passed),
        }
    }

    fn get_swappable_step(&self) -> Option<Step> {
        let (step, _) = self.current_step.as_ref()?;
        self.plan.can_swap(*step).then_some(*step)
    }

    /// The first verdict is final. Liveness is reported only here, so that a client cannot tell
    /// when a check failed.
    fn set_verdict(&mut self, step_result: Reason) -> Verdict {
        let step_result = if self.has_started() { step_result } else { Reason::NoHand };
        let liveness = self.liveness.as_ref();
        *self.verdict.get_or_insert_with(|| {
            Verdict::new(step_result, liveness.map(LivenessAnalyzer::get_outcome))
        })
    }

    fn get_status(&self) -> Status {
        if let Some(verdict) = self.verdict {
            return Status::Ended(verdict);
        }
        let (prompt, done) =
            self.current_step.as_ref().map(|(_, active)| active.get_prompt(self.now)).unzip();
        Status::Running(Progress {
            now: to_millis(self.now),
            step: self.completed_step_count,
            steps: self.completed_step_count + u8::from(prompt.is_some()) + self.plan.len() as u8,
            prompt,
            done: done.unwrap_or_default(),
            deadline: to_millis(self.get_deadline()),
            hint: self.hints.current_hint(),
            can_swap: self.get_swappable_step().is_some(),
            can_extend: self.deadline.can_extend(),
        })
    }
}
