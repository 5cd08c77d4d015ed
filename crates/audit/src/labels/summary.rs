//! What the labels look like, so that the user can tell whether they were read correctly.

use std::path::{Path, PathBuf};

use serde::{Serialize, Serializer};

use super::LabelledFile;
use super::statistics::{count_values, holds_for_most, is_counter, is_hexadecimal};

const EXAMPLE_COUNT: usize = 3;
/// Sums and products of small operands have a median under this. Random numbers of three or more
/// digits do not.
const MAX_ARITHMETIC_MEDIAN: u64 = 200;

/// The labels that an audit uses.
#[derive(Clone, Debug, Serialize)]
pub struct LabelSummary {
    /// Where they come from: file names, directory names, sidecar files or a label file.
    pub origin: String,
    /// Three images with their labels.
    pub examples: Vec<LabelExample>,
    /// Every character that occurs in a label, in code point order.
    pub alphabet: String,
    /// The number of labels of each length, shortest first.
    pub lengths: Vec<LengthCount>,
    /// Problems that the user should check.
    pub warnings: Vec<String>,
    /// Whether a warning suggests that the labels are not the text in the images.
    pub suspicious: bool,
}

/// An image file and its label.
#[derive(Clone, Debug, Serialize)]
pub struct LabelExample {
    /// The path of the image.
    #[serde(serialize_with = "serialize_path")]
    pub file: PathBuf,
    /// Its label.
    pub label: String,
}

/// One bar of the histogram of label lengths.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct LengthCount {
    /// In characters.
    pub length: usize,
    /// The number of labels of that length.
    pub count: usize,
}

impl LabelSummary {
    /// `cleaned_paths` are the images from whose labels invisible characters were removed.
    pub(super) fn new(origin: String, files: &[LabelledFile], cleaned_paths: &[PathBuf]) -> Self {
        let labels: Vec<&str> = files.iter().map(|file| file.answer.as_str()).collect();
        let examples = (0..EXAMPLE_COUNT).map(|index| {
            let file = &files[(2 * index + 1) * files.len() / (2 * EXAMPLE_COUNT)];
            LabelExample { file: file.path.clone(), label: file.answer.clone() }
        });
        let lengths = count_values(labels.iter().map(|label| label.chars().count()));
        let mut warnings: Vec<String> = check_labels(&labels).into_iter().collect();
        let suspicious = !warnings.is_empty();
        if let Some(path) = cleaned_paths.first() {
            warnings.push(format!(
                "control or invisible characters were removed from {} labels, such as that of {path:?}",
                cleaned_paths.len()
            ));
        }
        Self {
            origin,
            examples: examples.collect(),
            alphabet: count_values(labels.iter().flat_map(|l| l.chars())).into_keys().collect(),
            lengths: lengths
                .into_iter()
                .map(|(length, count)| LengthCount { length, count })
                .collect(),
            warnings,
            suspicious,
        }
    }

    /// Formats the lengths as `4 (1200 labels), 5 (800 labels)`.
    pub fn format_lengths(&self) -> String {
        let format = |LengthCount { length, count }: &_| {
            format!("{length} ({count} label{})", if *count == 1 { "" } else { "s" })
        };
        self.lengths.iter().map(format).collect::<Vec<_>>().join(", ")
    }
}

/// Serializes a path that need not be valid Unicode.
pub(crate) fn serialize_path<S: Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&path.display())
}

/// Returns a warning if `labels` look like something other than the text in the images.
fn check_labels(labels: &[&str]) -> Option<String> {
    let parse_integer = |label: &str| label.parse::<i64>().ok().filter(|n| n.to_string() == label);
    let small = labels.iter().filter_map(|label| parse_integer(label));
    let small_count = small.filter(|number| number.unsigned_abs() < MAX_ARITHMETIC_MEDIAN).count();
    let last_fields =
        labels.iter().filter_map(|label| label.rsplit(|c: char| !c.is_alphanumeric()).next());
    let example = labels[labels.len() / 2];
    if holds_for_most(labels, |label| parse_integer(label).is_some())
        && 2 * small_count > labels.len()
    {
        Some(format!(
            "labels such as {example:?} look like the results of arithmetic; label each image with \
             the text that it shows, such as \"3+4\" and not \"7\", because a bot computes the result"
        ))
    } else if is_counter(&last_fields.collect::<Vec<_>>()) {
        Some(format!("labels such as {example:?} end in a counter, which the images may not show"))
    } else if holds_for_most(labels, |label| is_hexadecimal(label, 12)) {
        Some(format!("labels such as {example:?} look like identifiers, not answers"))
    } else {
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn labels_that_are_not_the_shown_text_get_a_warning() {
        type LabelFormatter = fn(i64) -> String;
        let cases: [(LabelFormatter, Option<&str>); 6] = [
            (|n| (n % 10 + n / 10 % 10).to_string(), Some("arithmetic")),
            (|n| (n % 10 * (n / 10 % 10) - 9).to_string(), Some("arithmetic")),
            (|n| format!("ab-{n}"), Some("counter")),
            (|n| format!("{:04}", n * 7919 % 10_000), None),
            (|n| (1000 + n * 7919 % 9000).to_string(), None),
            (|n| format!("{}+{}", n % 10, n / 10 % 10), None),
        ];
        for (format_label, expected) in cases {
            let labels: Vec<String> = (0..500).map(format_label).collect();
            let warning = check_labels(&labels.iter().map(String::as_str).collect::<Vec<_>>());
            assert_eq!(warning.is_some(), expected.is_some(), "{}: {warning:?}", labels[42]);
            assert!(warning.unwrap_or_default().contains(expected.unwrap_or_default()));
        }
    }
}
