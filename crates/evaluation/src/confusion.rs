//! The confusion matrix of a classifier.

use serde::Serialize;

use crate::Proportion;

/// A confusion matrix: `counts[expected][predicted]`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct ConfusionMatrix {
    classes: Vec<String>,
    counts: Vec<Vec<usize>>,
}

impl ConfusionMatrix {
    /// An empty matrix over the named classes.
    pub fn new(classes: impl IntoIterator<Item = impl ToString>) -> Self {
        let classes: Vec<String> = classes.into_iter().map(|name| name.to_string()).collect();
        Self { counts: vec![vec![0; classes.len()]; classes.len()], classes }
    }

    /// Counts one sample, given its `expected` and `predicted` class indices.
    pub fn record_prediction(&mut self, expected: usize, predicted: usize) {
        self.counts[expected][predicted] += 1;
    }

    /// The names of the classes.
    pub fn classes(&self) -> &[String] {
        &self.classes
    }

    /// A row per expected class, with a count per predicted class.
    pub fn counts(&self) -> &[Vec<usize>] {
        &self.counts
    }

    /// The top-1 accuracy.
    pub fn accuracy(&self) -> Proportion {
        let classes = (0..self.classes.len()).map(|class| self.sensitivity(class));
        Proportion {
            hits: classes.clone().map(|class| class.hits).sum(),
            trials: classes.map(|class| class.trials).sum(),
        }
    }

    /// The sensitivity (recall) of the class at index `class`.
    pub fn sensitivity(&self, class: usize) -> Proportion {
        Proportion { hits: self.counts[class][class], trials: self.counts[class].iter().sum() }
    }

    /// The mean sensitivity of the classes that have samples.
    pub fn mean_sensitivity(&self) -> f64 {
        let all = (0..self.classes.len()).map(|class| self.sensitivity(class));
        let present = all.filter(|class| class.trials > 0);
        present.clone().map(Proportion::rate).sum::<f64>() / present.count().max(1) as f64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_absent_class_does_not_lower_the_mean_sensitivity() {
        let mut confusion = ConfusionMatrix::new(["a", "b", "absent"]);
        for (expected, predicted) in [(0, 0), (0, 0), (0, 0), (1, 1), (1, 2)] {
            confusion.record_prediction(expected, predicted);
        }
        assert_eq!(confusion.accuracy(), Proportion { hits: 4, trials: 5 });
        assert_eq!(confusion.sensitivity(1).rate(), 0.5);
        assert_eq!(confusion.mean_sensitivity(), 0.75);
    }
}
