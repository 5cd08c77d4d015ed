//! The learning-rate schedule and the training budget.
//!
//! The rate warms up, holds, and decays to zero as the budget runs out. At a plateau it decays
//! early. Much of the final accuracy comes from the decay, so no run skips it.

use std::time::Duration;

use serde::Serialize;

const WARMUP_STEP_COUNT: f64 = 10.0;
/// The fraction of the budget over which the rate decays.
const DECAY_FRACTION: f64 = 0.7;
/// Even the easiest CAPTCHA has rare characters that take this many steps to learn.
const MIN_STEP_COUNT: usize = 250;

/// The limits of training. A step count disables early stopping.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TrainingBudget {
    /// The maximum duration.
    pub time: Option<Duration>,
    /// The number of steps. Without a `time`, a seed then determines the result.
    pub steps: Option<usize>,
}

impl Default for TrainingBudget {
    fn default() -> Self {
        Self { time: Some(Duration::from_mins(1)), steps: None }
    }
}

/// Why training ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum StopReason {
    /// The validation accuracy reached a plateau.
    Converged,
    /// The time limit was reached.
    Time,
    /// The step count was reached.
    Steps,
}

pub(super) struct LearningRateSchedule {
    budget: TrainingBudget,
    /// The first and the last step of an early decay.
    early_decay: Option<(usize, usize)>,
    pub fraction_done: f64,
}

impl LearningRateSchedule {
    pub(super) fn new(budget: TrainingBudget) -> Self {
        Self { budget, early_decay: None, fraction_done: 0.0 }
    }

    /// Returns the learning rate of `step` as a fraction of its peak, or why training ends before it.
    pub(super) fn advance_to(&mut self, step: usize, elapsed: Duration) -> Result<f32, StopReason> {
        // Reserves two more steps and 0.5%, so that a slow step does not exceed the time limit.
        let seconds = elapsed.as_secs_f64() * (1.005 + 2.0 / step.max(1) as f64);
        let by_time = self.budget.time.map_or(0.0, |time| seconds / time.as_secs_f64());
        let by_steps = self.budget.steps.map_or(0.0, |steps| step as f64 / steps.max(1) as f64);
        let by_decay = self
            .early_decay
            .map_or(0.0, |(start, end)| (step - start) as f64 / (end - start) as f64);
        let limits = [
            (by_decay, StopReason::Converged),
            (by_steps, StopReason::Steps),
            (by_time, StopReason::Time),
        ];
        if let Some(&(_, reason)) = limits.iter().find(|(fraction, _)| *fraction >= 1.0) {
            return Err(reason);
        }
        let spent = by_time.max(by_steps);
        self.fraction_done = spent + (1.0 - spent) * by_decay;
        let warmup = (step + 1) as f64 / WARMUP_STEP_COUNT;
        let decay = ((1.0 - spent) / DECAY_FRACTION).min(1.0) * (1.0 - by_decay);
        Ok(warmup.min(decay) as f32)
    }

    pub(super) fn start_early_decay(&mut self, step: usize) {
        if self.budget.steps.is_none() {
            self.early_decay.get_or_insert((step, MIN_STEP_COUNT.max(step + step / 3)));
        }
    }

    /// Once the end is fixed or near, validation changes nothing and could exceed the time limit.
    pub(super) fn allows_validation(&self) -> bool {
        self.early_decay.is_none() && self.fraction_done < 0.9
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns the last learning-rate scale, the step count and the stop reason, at 10 ms per step.
    fn run_schedule(budget: TrainingBudget, plateau_step: usize) -> (f32, usize, StopReason) {
        let (mut schedule, mut last_scale, mut step) = (LearningRateSchedule::new(budget), 1.0, 0);
        loop {
            match schedule.advance_to(step, Duration::from_millis(10 * step as u64)) {
                Ok(scale) => last_scale = scale,
                Err(reason) => return (last_scale, step, reason),
            }
            if step == plateau_step {
                schedule.start_early_decay(step);
            }
            step += 1;
        }
    }

    #[test]
    fn every_run_ends_within_its_budget_at_a_low_rate() {
        let timed = TrainingBudget { time: Some(Duration::from_secs(10)), steps: None };
        let cases = [
            (timed, 5000, 994, StopReason::Time),
            (timed, 600, 800, StopReason::Converged),
            (timed, 900, 994, StopReason::Time),
            (TrainingBudget { time: None, steps: Some(500) }, 300, 500, StopReason::Steps),
        ];
        for (budget, plateau_step, expected_steps, expected_reason) in cases {
            let (scale, steps, reason) = run_schedule(budget, plateau_step);
            assert_eq!((steps, reason), (expected_steps, expected_reason));
            assert!(scale < 0.02, "{budget:?}: {scale}");
        }
    }
}
