//! Connectionist temporal classification (Graves and others, 2006): the likelihood of a label,
//! summed over all of its alignments to the columns.
//!
//! A path's states are the label's symbols with a blank before, between and after them.

use crate::buffer::flush_subnormal;
use crate::softmax;

/// The class index of the CTC blank.
pub const BLANK: usize = 0;

/// Returns the CTC loss of `logits`, with `class_count` values per column, and writes `gradient`.
///
/// `prior(column, position)` weights the alignments that emit `label[position]` in `column`; a
/// constant prior gives standard CTC. A label with no valid alignment has zero loss and gradient.
pub fn ctc_loss(
    logits: &[f32],
    class_count: usize,
    label: &[usize],
    prior: impl Fn(usize, usize) -> f32,
    gradient: &mut [f32],
) -> f32 {
    gradient.copy_from_slice(logits);
    gradient.chunks_exact_mut(class_count).for_each(softmax);
    let state_count = 2 * label.len() + 1;
    let emissions = compute_emissions(gradient, class_count, label, prior);
    let (forward, log_likelihood) = run_forward_algorithm(&emissions, label);
    if !log_likelihood.is_finite() {
        gradient.fill(0.0);
        return 0.0;
    }
    let reversed: Vec<f64> = emissions.iter().rev().copied().collect();
    let (mut posteriors, _) =
        run_forward_algorithm(&reversed, &label.iter().rev().copied().collect::<Vec<_>>());
    posteriors.reverse();
    for ((posteriors, forward), emission) in posteriors.iter_mut().zip(forward).zip(emissions) {
        *posteriors *= forward / emission;
    }
    for (gradient, paths) in
        gradient.chunks_exact_mut(class_count).zip(posteriors.chunks_exact(state_count))
    {
        let total = paths.iter().sum::<f64>().max(f64::MIN_POSITIVE);
        for (state, paths) in paths.iter().enumerate() {
            let gradient = &mut gradient[get_state_class(label, state)];
            *gradient = flush_subnormal(*gradient - (paths / total) as f32);
        }
    }
    -log_likelihood as f32
}

/// The natural logarithm of the probability of `label`, given each column's `probabilities`.
pub fn ctc_log_likelihood(probabilities: &[f32], class_count: usize, label: &[usize]) -> f32 {
    run_forward_algorithm(&compute_emissions(probabilities, class_count, label, |_, _| 1.0), label)
        .1 as f32
}

fn get_state_class(label: &[usize], state: usize) -> usize {
    if state % 2 == 1 { label[state / 2] } else { BLANK }
}

/// Computes the strictly positive emission weight of each state in each column.
fn compute_emissions(
    probabilities: &[f32],
    class_count: usize,
    label: &[usize],
    prior: impl Fn(usize, usize) -> f32,
) -> Vec<f64> {
    let mut emissions = Vec::new();
    for (column, probabilities) in probabilities.chunks_exact(class_count).enumerate() {
        emissions.extend((0..=2 * label.len()).map(|state| {
            let weight = if state % 2 == 1 { prior(column, state / 2) } else { 1.0 };
            f64::from((weight * probabilities[get_state_class(label, state)]).max(1e-30))
        }));
    }
    emissions
}

/// The forward algorithm: returns the forward variables, normalised per column, and the label's
/// log-likelihood.
fn run_forward_algorithm(emissions: &[f64], label: &[usize]) -> (Vec<f64>, f64) {
    let state_count = 2 * label.len() + 1;
    let mut start = vec![0.0; state_count];
    start[0] = 1.0;
    let mut paths = emissions.to_vec();
    let (mut previous, mut log_scale) = (&start[..], 0.0);
    for current in paths.chunks_exact_mut(state_count) {
        for (state, current) in current.iter_mut().enumerate() {
            let may_skip =
                state >= 2 && get_state_class(label, state) != get_state_class(label, state - 2);
            let from = state.saturating_sub(if may_skip { 2 } else { 1 });
            *current *= previous[from..=state].iter().sum::<f64>();
        }
        let total: f64 = current.iter().sum();
        current.iter_mut().for_each(|current| *current /= total);
        log_scale += total.ln();
        previous = current;
    }
    let terminal_mass: f64 = previous[state_count.saturating_sub(2)..].iter().sum();
    (paths, log_scale + terminal_mass.ln())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_likelihood_is_the_sum_over_every_path() {
        let mut probabilities: Vec<f32> = (0..15).map(|i| (i as f32 * 1.7).sin()).collect();
        probabilities.chunks_mut(3).for_each(softmax);
        for label in [&[][..], &[1], &[1, 1], &[2, 1, 2], &[1, 1, 1], &[1, 1, 2, 2]] {
            let mut expected = 0.0;
            for code in 0..3_usize.pow(5) {
                let mut path: Vec<usize> = (0..5).map(|t| code / 3_usize.pow(t) % 3).collect();
                let weight: f32 =
                    path.iter().enumerate().map(|(t, c)| probabilities[3 * t + c]).product();
                path.dedup();
                path.retain(|&class| class != BLANK);
                expected += if path == label { weight } else { 0.0 };
            }
            let actual = ctc_log_likelihood(&probabilities, 3, label).exp();
            assert!(
                (actual - expected).abs() < 1e-6,
                "{label:?}: expected {expected}, got {actual}"
            );
        }
    }

    #[test]
    fn a_label_without_an_alignment_has_zero_loss_and_gradient() {
        let mut gradient = [1.0; 4];
        assert_eq!(ctc_loss(&[0.0; 4], 2, &[1, 1], |_, _| 1.0, &mut gradient), 0.0);
        assert_eq!(gradient, [0.0; 4]);
    }
}
