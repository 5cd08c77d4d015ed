//! The result of an audit, which `--json` prints.

use std::path::PathBuf;

use gaptcha_evaluation::{ConfidenceInterval, Proportion, format_percent};
use image::RgbImage;
use serde::Serialize;

use crate::error::SkippedImages;
use crate::labels::{LabelSummary, serialize_path};
use crate::preprocess::TextLayout;
use crate::score::CharacterConfusion;
use crate::settings::ReaderKind;
use crate::training::{StopReason, ValidationMetrics};
use crate::verdict::{Verdict, VerdictCause};

/// What an audit found. Rates run from 0 to 1, and are of the test split unless stated otherwise.
#[derive(Clone, Debug, Serialize)]
pub struct AuditResult {
    /// The version of this format.
    pub version: u32,
    /// The outcome.
    pub verdict: Verdict,
    /// What decided it.
    pub cause: VerdictCause,
    /// The cause in prose.
    pub reason: String,
    /// The next steps, the most useful first.
    pub advice: Vec<&'static str>,
    /// The fraction of whole answers solved, on which the verdict is based.
    pub solve_rate: f64,
    /// Its 95% confidence interval.
    pub interval: ConfidenceInterval,
    /// The solve rate in exact letter case.
    pub solve_rate_exact_case: f64,
    /// The solve rate in any letter case.
    pub solve_rate_ignoring_case: f64,
    /// Whether `solve_rate` ignores letter case.
    pub ignore_case: bool,
    /// The reciprocal of `solve_rate`. `None` if no image was solved.
    pub attempts_per_success: Option<f64>,
    /// The estimated solve rate of the best guess without the image.
    pub guess_rate: f64,
    /// One minus the character error rate.
    pub char_accuracy: f64,
    /// The size of the training split.
    pub train_images: usize,
    /// The size of the validation split, which decides when training stops.
    pub validation_images: usize,
    /// The size of the test split, which is used once, after training.
    pub test_images: usize,
    /// The images that were excluded.
    pub skipped: SkippedImages,
    /// The training time, including validation.
    pub train_seconds: f64,
    /// The training time until the validation split first showed the CAPTCHA broken.
    pub seconds_to_break: Option<f64>,
    /// The number of training steps.
    pub steps: usize,
    /// Why training ended.
    pub stop: StopReason,
    /// Whether the character accuracy stayed at chance.
    pub stalled: bool,
    /// The recognizer that was trained.
    pub reader: ReaderKind,
    /// The seed of the split and of training.
    pub seed: u64,
    /// The directory of the images.
    #[serde(serialize_with = "serialize_path")]
    pub directory: PathBuf,
    /// The labels that were used.
    pub labels: LabelSummary,
    /// The detected arrangement of the characters. `None` for the segmented reader.
    pub layout: Option<TextLayout>,
    /// The validation metrics during training.
    pub curve: Vec<ValidationMetrics>,
    /// The character errors, the most frequent first.
    #[serde(rename = "mistakes")]
    pub confusions: Vec<CharacterConfusion>,
    /// Some solved test images.
    pub solved: Vec<ExamplePrediction>,
    /// Some missed test images.
    pub missed: Vec<ExamplePrediction>,
    /// Images of any split whose labels look wrong, the least probable label first.
    pub suspect_labels: Vec<ExamplePrediction>,
    /// The validation solve rate by number of training labels, if requested.
    pub learnability: Vec<LearningPoint>,
    /// The audit of another directory, if requested.
    pub comparison: Option<Box<AuditComparison>>,
    /// The preprocessed image of each of `labels.examples`.
    #[serde(skip)]
    pub(crate) network_inputs: Vec<Option<RgbImage>>,
}

/// An image with its label and its prediction.
#[derive(Clone, Debug, Serialize)]
pub struct ExamplePrediction {
    /// The path of the image.
    #[serde(serialize_with = "serialize_path")]
    pub file: PathBuf,
    /// Its label.
    pub label: String,
    /// The predicted text.
    #[serde(rename = "read")]
    pub predicted: String,
}

/// The result of training on a subset of the labels.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct LearningPoint {
    /// The number of training images.
    #[serde(rename = "labels")]
    pub label_count: usize,
    /// The validation images solved, in exact case.
    pub solved: Proportion,
}

/// A second audit, and how its solve rate differs from the first.
#[derive(Clone, Debug, Serialize)]
pub struct AuditComparison {
    /// The solve rate of `other` minus that of the first audit.
    pub difference: f64,
    /// Its 95% confidence interval, from -1 to 1. It covers the sampling of the test images only.
    pub interval: ConfidenceInterval,
    /// Whether both rates ignore letter case, which they do if either verdict does.
    pub ignore_case: bool,
    /// The second audit.
    pub other: AuditResult,
}

impl AuditResult {
    /// Attaches `other` as the `comparison`.
    pub fn compare_with(&mut self, other: Self) {
        let ignore_case = self.ignore_case || other.ignore_case;
        let [first, second] = [&*self, &other].map(|result| result.count_solved(ignore_case));
        let (difference, interval) = compute_difference(first, second);
        self.comparison =
            Some(Box::new(AuditComparison { difference, interval, ignore_case, other }));
    }

    /// Formats the number of attempts that a bot needs per success.
    pub fn format_attempts(&self) -> String {
        match self.attempts_per_success {
            Some(attempts) => format!("{attempts:.*}", if attempts < 10.0 { 2 } else { 0 }),
            None => format!("over {:.0}", (1.0 / self.interval.high).floor()),
        }
    }

    /// Formats the guessing baseline as `1 in N`.
    pub fn format_guess_rate(&self) -> String {
        let odds = 1.0 / self.guess_rate;
        if odds < 1e9 { format!("1 in {odds:.0}") } else { format!("1 in {odds:.0e}") }
    }

    pub(crate) fn count_solved(&self, ignore_case: bool) -> Proportion {
        let rate =
            if ignore_case { self.solve_rate_ignoring_case } else { self.solve_rate_exact_case };
        Proportion {
            hits: (rate * self.test_images as f64).round() as usize,
            trials: self.test_images,
        }
    }
}

impl AuditComparison {
    /// States the difference, its interval and what follows from them.
    pub fn format_conclusion(&self) -> String {
        let ConfidenceInterval { low, high } = self.interval;
        let conclusion = if low > 0.0 {
            "It is the easier one for this reader."
        } else if high < 0.0 {
            "It is the harder one for this reader."
        } else {
            "The test shows no difference."
        };
        let [difference, low, high] = [self.difference, low, high].map(|value| 100.0 * value);
        format!(
            "{} is solved at {}, a difference of {difference:+.1} percentage points \
             (95% interval: {low:+.1} to {high:+.1}). {conclusion}",
            self.other.directory.display(),
            format_percent(self.other.count_solved(self.ignore_case).rate()),
        )
    }
}

/// Returns `second` minus `first`, with Newcombe's square-and-add interval from their exact ones.
fn compute_difference(first: Proportion, second: Proportion) -> (f64, ConfidenceInterval) {
    let [[first_below, first_above], [second_below, second_above]] = [first, second].map(|p| {
        let ConfidenceInterval { low, high } = p.confidence_interval();
        [p.rate() - low, high - p.rate()]
    });
    let difference = second.rate() - first.rate();
    let low = difference - second_below.hypot(first_above);
    (difference, ConfidenceInterval { low, high: difference + second_above.hypot(first_below) })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_interval_of_a_difference_has_its_nominal_coverage() {
        use rand::RngExt;
        let mut rng = gaptcha_evaluation::create_seeded_rng(1);
        for (first_rate, second_rate) in [(0.7, 0.5), (0.99, 0.9), (0.01, 0.01)] {
            let mut is_covered = || {
                let [first, second] = [first_rate, second_rate]
                    .map(|rate| (0..100).map(|_| rng.random_bool(rate)).collect());
                let (_, interval) = compute_difference(first, second);
                (interval.low..=interval.high).contains(&(second_rate - first_rate))
            };
            assert!((0..300).filter(|_| is_covered()).count() >= 280, "{first_rate}");
        }
        // The normal approximation gives -0.2 ± 0.059.
        let [first, second] = [350, 250].map(|hits| Proportion { hits, trials: 500 });
        let (_, ConfidenceInterval { low, high }) = compute_difference(first, second);
        assert!((low + 0.259).abs() < 0.004 && (high + 0.141).abs() < 0.004, "{low} to {high}");
    }
}
