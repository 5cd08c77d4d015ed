//! Problems with the input: those that end an audit, and those that exclude single images.

use std::path::PathBuf;

use gaptcha_evaluation::ImageError;
use serde::Serialize;

/// Why an audit could not start.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "each message documents its variant")]
#[non_exhaustive]
pub enum AuditError {
    #[error(transparent)]
    Image(#[from] ImageError),
    #[error("{} is not a directory; pass the directory that contains the images", .0.display())]
    NotADirectory(PathBuf),
    #[error(
        "found {usable_count} usable images{}, and an audit requires {min_count}; \
         export 2,000 or more from your generator, each named after its answer{}",
        skipped.format_suffix(),
        skipped.unreadable.first().map(|message| format!(". First error: {message}")).unwrap_or_default()
    )]
    TooFewImages { usable_count: usize, min_count: usize, skipped: SkippedImages },
    #[error("the labels are ambiguous: {} could be labelled {}, or {}", path.display(), readings[0], readings[1])]
    AmbiguousLabels { path: PathBuf, readings: [String; 2] },
    #[error(
        "file names such as {} look like counters or identifiers, not answers; name each image \
         after its answer, or pass a file of names and answers with `--labels` (`--answer first` \
         uses the file names as they are, and `--answer directory` the directory names)",
        .0.display()
    )]
    NamesAreNotAnswers(PathBuf),
    #[error(
        "{count} of {total_count} images are labelled {label:?}; label each with the text that it shows"
    )]
    ConstantLabel { label: String, count: usize, total_count: usize },
    #[error("the label of {} has {length} characters, over the limit of {max_length}", path.display())]
    LabelTooLong { path: PathBuf, length: usize, max_length: usize },
    #[error("cannot use the labels in {}: {problem}", path.display())]
    InvalidLabelFile { path: PathBuf, problem: String },
    #[error("cannot write {}: {cause}", path.display())]
    Unwritable { path: PathBuf, cause: image::ImageError },
}

/// The images that were excluded from an audit.
#[derive(Clone, Debug, Default, Serialize)]
pub struct SkippedImages {
    /// One error message per image that is missing or cannot be decoded.
    pub unreadable: Vec<String>,
    /// The number of images without a label.
    pub unlabelled: usize,
    /// The number of copies of another image.
    pub duplicates: usize,
}

impl SkippedImages {
    /// Formats the counts in parentheses, to follow an image count. Empty if all are zero.
    pub fn format_suffix(&self) -> String {
        let counts = [
            (self.unreadable.len(), "unreadable"),
            (self.unlabelled, "unlabelled"),
            (self.duplicates, "duplicated"),
        ];
        let parts = counts.iter().filter(|(count, _)| *count > 0);
        let parts: Vec<String> = parts.map(|(count, kind)| format!("{count} {kind}")).collect();
        if parts.is_empty() { String::new() } else { format!(" (skipped: {})", parts.join(", ")) }
    }
}
