//! Scores predictions against their labels.

use std::collections::BTreeMap;

use gaptcha_evaluation::Proportion;
use serde::Serialize;

use crate::dataset::LabelledSample;
use crate::recognizer::Prediction;

/// A substitution, insertion or deletion, and how often it occurred.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct CharacterConfusion {
    /// The character in the label. `None` for an insertion.
    #[serde(rename = "truth")]
    pub expected: Option<char>,
    /// The character in the prediction. `None` for a deletion.
    #[serde(rename = "read")]
    pub predicted: Option<char>,
    /// The number of occurrences.
    pub count: usize,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct PredictionScore {
    pub exact: Proportion,
    pub ignoring_case: Proportion,
    /// One minus the character error rate.
    pub char_accuracy: f64,
    pub char_accuracy_ignoring_case: f64,
    /// `char_accuracy` against the labels of other images.
    pub char_accuracy_by_chance: f64,
    /// The accuracy in any case at each index that most labels have.
    pub position_accuracies: Vec<f64>,
    /// The most frequent first.
    pub confusions: Vec<CharacterConfusion>,
}

/// The expected and the predicted character of one error.
type CharacterEdit = (Option<char>, Option<char>);

impl PredictionScore {
    pub(crate) fn compute(samples: &[LabelledSample], predictions: &[Prediction]) -> Self {
        let pairs = |offset: usize| {
            let texts = predictions.iter().cycle().skip(offset).map(|p| p.text.as_str());
            samples.iter().map(|sample| sample.answer.as_str()).zip(texts)
        };
        let list_edits =
            |offset| pairs(offset).flat_map(|(label, text)| compute_edits(label, text));
        let char_count: usize = pairs(0).map(|(label, _)| label.chars().count()).sum();
        let to_accuracy =
            |edit_count: usize| (1.0 - edit_count as f64 / char_count as f64).max(0.0);
        let count_solved = |ignore_case| {
            pairs(0).map(|(label, text)| is_solved(label, text, ignore_case)).collect()
        };
        let lowercase: Vec<_> =
            pairs(0).map(|(a, b)| (a.to_lowercase(), b.to_lowercase())).collect();
        let score_position = |index: usize| -> Proportion {
            let compare = |(label, text): &(String, String)| {
                Some(Some(label.chars().nth(index)?) == text.chars().nth(index))
            };
            lowercase.iter().filter_map(compare).collect()
        };
        let positions = (0..).map(score_position).take_while(|p| 2 * p.trials > samples.len());

        let mut counts = BTreeMap::new();
        list_edits(0).for_each(|edit| *counts.entry(edit).or_insert(0) += 1);
        let to_confusion =
            |((expected, predicted), count)| CharacterConfusion { expected, predicted, count };
        let mut confusions: Vec<_> = counts.into_iter().map(to_confusion).collect();
        confusions.sort_by_key(|confusion| std::cmp::Reverse(confusion.count));
        Self {
            exact: count_solved(false),
            ignoring_case: count_solved(true),
            char_accuracy: to_accuracy(confusions.iter().map(|confusion| confusion.count).sum()),
            char_accuracy_ignoring_case: to_accuracy(
                lowercase.iter().map(|(label, text)| compute_edits(label, text).len()).sum(),
            ),
            char_accuracy_by_chance: to_accuracy(list_edits(1).count()),
            position_accuracies: positions.map(Proportion::rate).collect(),
            confusions,
        }
    }

    pub(crate) fn get_solved(&self, ignore_case: bool) -> Proportion {
        if ignore_case { self.ignoring_case } else { self.exact }
    }
}

pub(crate) fn is_solved(label: &str, text: &str, ignore_case: bool) -> bool {
    label == text || ignore_case && label.to_lowercase() == text.to_lowercase()
}

/// Returns a shortest list of edits that turns `label` into `text` (Levenshtein).
fn compute_edits(label: &str, text: &str) -> Vec<CharacterEdit> {
    let [a, b] = [label, text].map(|text| text.chars().collect::<Vec<_>>());
    let mut cost: Vec<Vec<usize>> = (0..=a.len()).map(|i| (i..=i + b.len()).collect()).collect();
    for (i, j) in (0..a.len()).flat_map(|i| (0..b.len()).map(move |j| (i, j))) {
        let substitution = cost[i][j] + usize::from(a[i] != b[j]);
        cost[i + 1][j + 1] = substitution.min(cost[i][j + 1] + 1).min(cost[i + 1][j] + 1);
    }
    let (mut i, mut j, mut edits) = (a.len(), b.len(), Vec::new());
    while cost[i][j] > 0 {
        let is_pair =
            i > 0 && j > 0 && cost[i][j] == cost[i - 1][j - 1] + usize::from(a[i - 1] != b[j - 1]);
        let is_deletion = !is_pair && i > 0 && cost[i][j] == cost[i - 1][j] + 1;
        let edit = ((is_pair || is_deletion).then(|| a[i - 1]), (!is_deletion).then(|| b[j - 1]));
        (i, j) = (i - usize::from(edit.0.is_some()), j - usize::from(edit.1.is_some()));
        edits.extend(Some(edit).filter(|edit| edit.0 != edit.1));
    }
    edits
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_deletion_does_not_count_against_the_following_characters() {
        let cases: [(&str, &str, &[CharacterEdit]); 5] = [
            ("abc", "abc", &[]),
            ("mabc", "abc", &[(Some('m'), None)]),
            ("ab", "aяb", &[(None, Some('я'))]),
            ("a1c", "alc", &[(Some('1'), Some('l'))]),
            ("a", "", &[(Some('a'), None)]),
        ];
        for (label, text, expected) in cases {
            assert_eq!(compute_edits(label, text), expected, "{label} as {text}");
        }
    }
}
