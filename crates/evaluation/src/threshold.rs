//! Otsu's method, which chooses a threshold from a histogram.

/// Counts the occurrences of each 8-bit level in `levels`.
pub fn compute_histogram(levels: &[u8]) -> [usize; 256] {
    let mut histogram = [0; 256];
    levels.iter().for_each(|&level| histogram[usize::from(level)] += 1);
    histogram
}

/// Returns the highest level of the lower class for the split that maximises the between-class
/// variance, or 0 if `histogram` has fewer than two occupied levels.
///
/// ```
/// use gaptcha_evaluation::{compute_histogram, compute_otsu_threshold};
///
/// assert_eq!(compute_otsu_threshold(&compute_histogram(&[10, 12, 14, 200, 220])), 14);
/// assert_eq!(compute_otsu_threshold(&compute_histogram(&[7, 7])), 0);
/// ```
pub fn compute_otsu_threshold(histogram: &[usize; 256]) -> u8 {
    let bins = || (0..=u8::MAX).zip(histogram.map(|count| count as f64));
    let total_count: f64 = bins().map(|(_, count)| count).sum();
    let total_sum: f64 = bins().map(|(level, count)| f64::from(level) * count).sum();
    let (mut lower_count, mut lower_sum, mut best) = (0.0, 0.0, (0.0, 0));
    for (level, count) in bins() {
        lower_count += count;
        lower_sum += count * f64::from(level);
        let variance = (total_sum * lower_count - lower_sum * total_count).powi(2)
            / (lower_count * (total_count - lower_count)).max(1.0);
        if variance > best.0 {
            best = (variance, level);
        }
    }
    best.1
}
