//! Summary statistics over repeated runs.

use serde::Serialize;

use crate::proportion::format_percent;

/// The mean, standard deviation and range of a sample.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct SummaryStatistics {
    /// The arithmetic mean.
    pub mean: f64,
    /// The sample standard deviation; zero if `count` is 1.
    pub deviation: f64,
    /// The minimum.
    pub min: f64,
    /// The maximum.
    pub max: f64,
    /// The sample size.
    pub count: usize,
}

impl SummaryStatistics {
    /// Summarises one or more `values`.
    ///
    /// ```
    /// let summary = gaptcha_evaluation::SummaryStatistics::from_values([2.0, 4.0, 6.0]);
    /// assert_eq!((summary.mean, summary.deviation, summary.min, summary.max), (4.0, 2.0, 2.0, 6.0));
    /// ```
    pub fn from_values(values: impl IntoIterator<Item = f64>) -> Self {
        let values: Vec<f64> = values.into_iter().collect();
        let count = values.len();
        let mean = values.iter().sum::<f64>() / count as f64;
        let squared_error: f64 = values.iter().map(|value| (value - mean).powi(2)).sum();
        Self {
            mean,
            deviation: (squared_error / (count as f64 - 1.0).max(1.0)).sqrt(),
            min: values.iter().copied().fold(f64::INFINITY, f64::min),
            max: values.iter().copied().fold(f64::NEG_INFINITY, f64::max),
            count,
        }
    }

    /// The half-width of the mean's 95% Student's t interval, or `None` for a single value.
    ///
    /// ```
    /// let summary = gaptcha_evaluation::SummaryStatistics::from_values([2.0, 4.0, 6.0, 8.0]);
    /// assert!((summary.margin_of_error().unwrap() - 4.108).abs() < 0.01);
    /// ```
    pub fn margin_of_error(&self) -> Option<f64> {
        let critical_value = match self.count {
            0 | 1 => return None,
            2 => 12.706,
            3 => 4.303,
            // The Cornish-Fisher expansion in the reciprocal of the degrees of freedom.
            count => [1.59, 2.556, 2.823, 2.372, 1.96]
                .iter()
                .fold(0.0, |sum, coefficient| sum / (count - 1) as f64 + coefficient),
        };
        Some(critical_value * self.deviation / (self.count as f64).sqrt())
    }

    /// Formats fractions as `96.5% ± 0.7`. A single run has no standard deviation, so none is shown.
    pub fn format_percent(&self) -> String {
        self.append_deviation(format_percent(self.mean), 100.0, 1)
    }

    /// Formats as `12.5 ± 0.7` with `precision` decimals, omitting the deviation of a single run.
    pub fn format_decimal(&self, precision: usize) -> String {
        self.append_deviation(format!("{:.precision$}", self.mean), 1.0, precision)
    }

    fn append_deviation(&self, mean: String, scale: f64, precision: usize) -> String {
        if self.count < 2 {
            return mean;
        }
        format!("{mean} ± {:.precision$}", scale * self.deviation)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_single_run_shows_no_deviation() {
        let single = SummaryStatistics::from_values([0.5]);
        assert_eq!([single.format_percent(), single.format_decimal(2)], ["50.0%", "0.50"]);
        let three = SummaryStatistics::from_values([0.4, 0.5, 0.6]);
        assert_eq!(
            [three.format_percent(), three.format_decimal(2)],
            ["50.0% ± 10.0", "0.50 ± 0.10"]
        );
    }
}
