//! Options and warnings of the commands that read a directory of text CAPTCHAs.

use std::path::{Path, PathBuf};

use gaptcha_audit::{AnswerLocation, DatasetSource, SkippedImages};

use crate::choices::enum_parser;

/// The number of unreadable images that the terminal names. The report and the JSON name all.
const MAX_WARNING_COUNT: usize = 10;

#[derive(clap::Args)]
pub(crate) struct LabelArgs {
    /// A CSV, TSV, JSON or JSON Lines file of image names and answers [default: detected in DIR].
    #[arg(long, value_name = "FILE")]
    labels: Option<PathBuf>,
    /// The header, number or JSON key of the answers in the label file [default: detected].
    #[arg(long, value_name = "NAME")]
    label_column: Option<String>,
    /// Where the answer is: first in x7kp2_12.png, last in 12_x7kp2.png, prefix in x7kp2-12.png,
    /// directory in x7kp2/12.png, sidecar in 12.txt [default: detected].
    #[arg(long, value_name = "PART", conflicts_with = "labels", value_parser = enum_parser::<AnswerLocation>())]
    answer: Option<AnswerLocation>,
}

impl LabelArgs {
    pub(crate) fn to_source(&self, directory: &Path) -> DatasetSource {
        DatasetSource {
            directory: directory.into(),
            label_file: self.labels.clone(),
            label_column: self.label_column.clone(),
            answer_location: self.answer,
        }
    }
}

pub(crate) fn print_skipped_warnings(skipped: &SkippedImages) {
    for message in skipped.unreadable.iter().take(MAX_WARNING_COUNT) {
        eprintln!("warning: {message}");
    }
    if let Some(count @ 1..) = skipped.unreadable.len().checked_sub(MAX_WARNING_COUNT) {
        eprintln!("warning: {count} more images are unreadable");
    }
}
