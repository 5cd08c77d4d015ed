//! Binomial proportions and their confidence intervals.

use std::fmt;

use serde::Serialize;

/// A count of successes in independent trials.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Proportion {
    /// The number of successes.
    pub hits: usize,
    /// The number of trials.
    pub trials: usize,
}

/// The bounds of a 95% confidence interval.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct ConfidenceInterval {
    /// The lower bound, from 0 to 1.
    pub low: f64,
    /// The upper bound, from 0 to 1.
    pub high: f64,
}

impl Proportion {
    /// `hits / trials`, or zero if `trials` is zero.
    pub fn rate(self) -> f64 {
        self.hits as f64 / self.trials.max(1) as f64
    }

    /// The exact (Clopper-Pearson) 95% interval, which is valid for small counts.
    pub fn confidence_interval(self) -> ConfidenceInterval {
        ConfidenceInterval {
            low: 1.0 - compute_upper_bound(self.trials - self.hits, self.trials),
            high: compute_upper_bound(self.hits, self.trials),
        }
    }
}

impl FromIterator<bool> for Proportion {
    fn from_iter<I: IntoIterator<Item = bool>>(outcomes: I) -> Self {
        outcomes.into_iter().fold(Self::default(), |total, hit| Self {
            hits: total.hits + usize::from(hit),
            trials: total.trials + 1,
        })
    }
}

impl fmt::Display for Proportion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format_percent(self.rate()))
    }
}

impl fmt::Display for ConfidenceInterval {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{} to {}", format_percent(self.low), format_percent(self.high)))
    }
}

/// Formats `fraction`, from 0 to 1, as a percentage: `97.0%`.
pub fn format_percent(fraction: f64) -> String {
    format!("{:.1}%", 100.0 * fraction)
}

/// Bisects for the rate at which the probability of at most `hits` successes is 2.5%.
fn compute_upper_bound(hits: usize, trials: usize) -> f64 {
    if hits == trials {
        return 1.0;
    }
    let (mut low, mut high) = (0.0, 1.0);
    for _ in 0..40 {
        let rate = f64::midpoint(low, high);
        *(if compute_binomial_cdf(hits, trials, rate) > 0.025 { &mut low } else { &mut high }) =
            rate;
    }
    high
}

/// The binomial CDF. Terms are accumulated in log space to avoid underflow.
fn compute_binomial_cdf(hits: usize, trials: usize, rate: f64) -> f64 {
    let log_odds = (rate / (1.0 - rate)).ln();
    let mut log_term = trials as f64 * (1.0 - rate).ln();
    let mut sum = 0.0;
    for k in 0..=hits {
        sum += log_term.exp();
        log_term += ((trials - k) as f64 / (k + 1) as f64).ln() + log_odds;
    }
    sum
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn intervals_match_reference_values() {
        let cases = [
            (0, 0, 0.0, 1.0),
            (0, 10, 0.0, 0.3085),
            (1, 20, 0.0013, 0.2487),
            (50, 100, 0.3983, 0.6017),
            (10, 10, 0.6915, 1.0),
            (5000, 10_000, 0.4902, 0.5098),
        ];
        for (hits, trials, low, high) in cases {
            let actual = Proportion { hits, trials }.confidence_interval();
            assert!(
                (actual.low - low).abs() < 1e-4 && (actual.high - high).abs() < 1e-4,
                "{actual:?}"
            );
        }
    }
}
