//! Validation metrics, and the test for a plateau in them.

use gaptcha_evaluation::Proportion;
use serde::Serialize;

/// The lead in character accuracy over mismatched labels from which a model is above chance.
const MIN_LEAD_OVER_CHANCE: f64 = 0.1;
/// Pairs of a solve rate and a step. At that rate by that step, only the final decay of the
/// learning rate is still needed.
const SUFFICIENT_SOLVE_RATES: [(f64, usize); 3] = [(0.95, 250), (0.97, 600), (0.99, usize::MAX)];
/// A flat curve can be a slow start or noise. It counts as a plateau after `MIN_STEP_COUNT`, or
/// after `MIN_SMALL_SET_STEP_COUNT` once training has taken `SMALL_SET_EPOCHS`.
const MIN_STEP_COUNT: usize = 2000;
const MIN_SMALL_SET_STEP_COUNT: usize = 600;
const SMALL_SET_EPOCHS: f64 = 60.0;
/// Training continues while its second half removes this fraction of the remaining errors, and at
/// least `MIN_PROBABILITY_GAIN`, or while it gains `MIN_CHAR_ACCURACY_GAIN`.
const MIN_ERROR_REDUCTION: f64 = 0.04;
const MIN_PROBABILITY_GAIN: f64 = 0.003;
const MIN_CHAR_ACCURACY_GAIN: f64 = 0.015;
/// Under this loss per character, the training images are memorised.
const MEMORIZATION_LOSS: f64 = 0.5;

/// The state of training at one step, measured on the validation split.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct ValidationMetrics {
    /// The number of steps so far.
    pub step: usize,
    /// The number of passes over the training split so far.
    pub epochs: f64,
    /// The training time so far.
    pub seconds: f64,
    /// The mean training loss per character since the previous validation.
    pub loss: f64,
    /// Whole answers solved in exact case.
    pub solved: Proportion,
    /// Whole answers solved in any case.
    pub solved_ignoring_case: Proportion,
    /// One minus the character error rate.
    pub char_accuracy: f64,
    /// The same against the labels of other images.
    pub char_accuracy_by_chance: f64,
    /// The mean probability of the label: an estimate of the solve rate with less noise.
    #[serde(rename = "label_chance")]
    pub label_probability: f64,
}

impl ValidationMetrics {
    pub(crate) fn is_above_chance(&self) -> bool {
        self.char_accuracy - self.char_accuracy_by_chance > MIN_LEAD_OVER_CHANCE
    }

    fn is_sufficient(&self) -> bool {
        let (exact, any_case) = (self.solved.rate(), self.solved_ignoring_case.rate());
        // So wide a gap means that the images do not show letter case, and training cannot close it.
        let rate = if exact < any_case / 2.0 { any_case } else { exact };
        SUFFICIENT_SOLVE_RATES.iter().any(|&(min_rate, step)| rate >= min_rate && self.step <= step)
    }
}

pub(super) fn has_plateaued(curve: &[ValidationMetrics]) -> bool {
    let Some(latest) = curve.last() else { return false };
    if latest.is_sufficient() {
        return true;
    }
    let min_step_count =
        if latest.epochs < SMALL_SET_EPOCHS { MIN_STEP_COUNT } else { MIN_SMALL_SET_STEP_COUNT };
    // A model that neither generalises nor memorises can still start to learn.
    if latest.step < min_step_count || !latest.is_above_chance() && latest.loss > MEMORIZATION_LOSS
    {
        return false;
    }
    let (first_half, second_half) =
        curve.split_at(curve.partition_point(|metrics| 2 * metrics.step <= latest.step));
    let find_max = |half: &[ValidationMetrics], get_value: fn(&ValidationMetrics) -> f64| {
        half.iter().map(get_value).fold(0.0, f64::max)
    };
    let compute_gain =
        |get_value| find_max(second_half, get_value) - find_max(first_half, get_value);
    let error_rate = 1.0 - find_max(first_half, |metrics| metrics.label_probability);
    compute_gain(|metrics| metrics.label_probability)
        < MIN_PROBABILITY_GAIN.max(MIN_ERROR_REDUCTION * error_rate)
        && compute_gain(|metrics| metrics.char_accuracy) < MIN_CHAR_ACCURACY_GAIN
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns the step at which a curve of character accuracy plateaus, if before step 5,000.
    fn find_plateau_step(loss: f64, get_accuracy: impl Fn(f64) -> f64) -> Option<usize> {
        let create_metrics = |step: usize| {
            let char_accuracy = get_accuracy(step as f64);
            let label_probability = char_accuracy.powi(5);
            let solved = Proportion { hits: (1000.0 * label_probability) as usize, trials: 1000 };
            ValidationMetrics {
                step,
                epochs: step as f64 / 8.0,
                seconds: 0.0,
                loss,
                solved,
                solved_ignoring_case: solved,
                char_accuracy,
                char_accuracy_by_chance: 0.05,
                label_probability,
            }
        };
        let curve: Vec<_> = (100..5000).step_by(100).map(create_metrics).collect();
        (1..curve.len()).find(|&end| has_plateaued(&curve[..end])).map(|end| curve[end - 1].step)
    }

    #[test]
    fn training_stops_only_when_it_cannot_improve() {
        assert_eq!(find_plateau_step(0.1, |_| 1.0), Some(100), "solved");
        assert_eq!(find_plateau_step(0.1, |step| step.min(1000.0) / 1200.0), Some(2000), "plateau");
        assert_eq!(find_plateau_step(0.1, |_| 0.05), Some(600), "memorised");
        assert_eq!(find_plateau_step(3.0, |_| 0.05), None, "not yet learning");
        assert_eq!(find_plateau_step(1.0, |step| 0.2 + step / 10_000.0), None, "slow progress");
    }
}
