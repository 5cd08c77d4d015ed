//! Softmax, its cross-entropy loss, and argmax.

/// The lower clamp of a logit relative to the maximum. It keeps probabilities from being subnormal.
const MIN_RELATIVE_LOGIT: f32 = -30.0;

/// Converts `logits` to probabilities in place.
pub fn softmax(logits: &mut [f32]) {
    let max = logits.iter().copied().fold(f32::NEG_INFINITY, f32::max);
    logits.iter_mut().for_each(|logit| *logit = (*logit - max).max(MIN_RELATIVE_LOGIT).exp());
    let total: f32 = logits.iter().sum();
    logits.iter_mut().for_each(|logit| *logit /= total);
}

/// Returns the softmax cross-entropy of `logits` for the true `class`, and writes its `gradient`.
#[cfg(feature = "train")]
pub fn cross_entropy(logits: &[f32], class: usize, gradient: &mut [f32]) -> f32 {
    gradient.copy_from_slice(logits);
    softmax(gradient);
    let loss = -gradient[class].ln();
    gradient[class] -= 1.0;
    loss
}

/// The index of the first maximum of `values`, or 0 if it is empty.
pub fn argmax(values: &[f32]) -> usize {
    (0..values.len()).rev().max_by(|&a, &b| values[a].total_cmp(&values[b])).unwrap_or(0)
}
