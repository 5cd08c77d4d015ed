//! The GAPTCHA paper's classification metrics, and top-1 accuracy.

use gaptcha_evaluation::{ConfidenceInterval, ConfusionMatrix};
use gaptcha_nn::argmax;
use serde::Serialize;

/// A classifier's metrics on a set of samples.
#[derive(Clone, Debug, Serialize)]
pub struct ClassifierScores {
    /// The number of samples.
    pub samples: usize,
    /// Top-1 accuracy.
    pub accuracy: f64,
    /// The 95% confidence interval of `accuracy`.
    pub interval: ConfidenceInterval,
    /// Equation 10, averaged over the classes that have samples.
    pub sensitivity: f64,
    /// Equation 11, averaged likewise. It counts true negatives, so it grows with the number of classes.
    pub paper_accuracy: f64,
    /// Equation 8, between each class's output and its target of 0 or 1.
    pub mse: f64,
    /// Equation 9.
    pub rmse: f64,
    /// The confusion matrix.
    pub confusion: ConfusionMatrix,
}

impl ClassifierScores {
    /// Scores samples, each given as its true class and an output from 0 to 1 for every class.
    pub fn compute<O: AsRef<[f32]>>(
        classes: &[impl ToString],
        samples: impl IntoIterator<Item = (usize, O)>,
    ) -> Self {
        let mut confusion = ConfusionMatrix::new(classes.iter().map(ToString::to_string));
        let mut squared_error = 0.0;
        for (label, outputs) in samples {
            let outputs = outputs.as_ref();
            confusion.record_prediction(label, argmax(outputs));
            let error =
                |(class, &output): (usize, &f32)| f64::from(output) - f64::from(class == label);
            squared_error +=
                outputs.iter().enumerate().map(|output| error(output).powi(2)).sum::<f64>();
        }
        let accuracy = confusion.accuracy();
        let samples = accuracy.trials;
        let mse = squared_error / (samples * classes.len()).max(1) as f64;
        let counts = confusion.counts();
        let present: Vec<_> =
            (0..classes.len()).filter(|&class| confusion.sensitivity(class).trials > 0).collect();
        let count_errors = |&class: &usize| {
            let others = (0..classes.len()).filter(|&other| other != class);
            others.map(|other| counts[class][other] + counts[other][class]).sum::<usize>()
        };
        let error_count: usize = present.iter().map(count_errors).sum();
        Self {
            samples,
            accuracy: accuracy.rate(),
            interval: accuracy.confidence_interval(),
            sensitivity: confusion.mean_sensitivity(),
            paper_accuracy: 1.0 - error_count as f64 / (samples * present.len()).max(1) as f64,
            mse,
            rmse: mse.sqrt(),
            confusion,
        }
    }
}

/// A vector of `class_count` zeros with a one at index `class`.
pub(crate) fn encode_one_hot(class: usize, class_count: usize) -> Vec<f32> {
    (0..class_count).map(|other| f32::from(other == class)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn true_negatives_inflate_the_accuracy_of_equation_11() {
        let samples = [(0, 0), (1, 0), (2, 2), (3, 2)]
            .map(|(label, prediction)| (label, encode_one_hot(prediction, 4)));
        let scores = ClassifierScores::compute(&["a", "b", "c", "d"], samples);
        assert_eq!((scores.accuracy, scores.sensitivity, scores.paper_accuracy), (0.5, 0.5, 0.75));
        assert_eq!((scores.mse, scores.rmse), (0.25, 0.5));
    }
}
