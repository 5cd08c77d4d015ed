//! Finds the label of each image: in a label file, a sidecar file, a directory name or a file name.
//!
//! Wrong labels make any CAPTCHA look strong, so an ambiguous input is an error, never a guess.

mod discovery;
mod file_index;
mod json;
mod paths;
mod statistics;
mod summary;
mod table;

use std::path::PathBuf;

use gaptcha_evaluation::{is_image, list_files};
use unicode_normalization::UnicodeNormalization;

pub(crate) use self::statistics::find_mode;
pub(crate) use self::summary::serialize_path;
pub use self::summary::{LabelExample, LabelSummary, LengthCount};
use crate::error::{AuditError, SkippedImages};
use crate::preprocess::is_svg;

/// Fewer images leave too few for the test split to support any verdict.
const MIN_IMAGE_COUNT: usize = 50;
/// In characters. Time and memory per image grow with the label length.
const MAX_LABEL_LENGTH: usize = 64;

/// A directory of images, and where their labels are.
#[derive(Clone, Debug)]
pub struct DatasetSource {
    /// Searched recursively for images.
    pub directory: PathBuf,
    /// A CSV, TSV, JSON or JSON Lines file of image names and answers. Detected by default.
    pub label_file: Option<PathBuf>,
    /// The column or JSON key that holds the answers. Detected by default.
    pub label_column: Option<String>,
    /// Where the answer is, without a label file. Detected by default.
    pub answer_location: Option<AnswerLocation>,
}

/// Where an image's answer is stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "lowercase")]
pub enum AnswerLocation {
    /// The file name up to its first underscore: `answer_12.png`.
    First,
    /// The file name after its last underscore, or else its last separator: `12_answer.png`.
    Last,
    /// The file name up to its first separator of any kind: `answer-12.png`.
    Prefix,
    /// The name of the parent directory: `answer/12.png`.
    Directory,
    /// A text file with the name of the image: `12.txt` for `12.png`.
    Sidecar,
}

/// The image files of a [`DatasetSource`] with their labels. No image is decoded yet.
#[derive(Clone, Debug)]
pub struct LabelledDataset {
    /// Which labels were taken, for the user to check.
    pub summary: LabelSummary,
    pub(crate) directory: PathBuf,
    pub(crate) files: Vec<LabelledFile>,
    pub(crate) skipped: SkippedImages,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct LabelledFile {
    pub path: PathBuf,
    pub answer: String,
}

/// One label per image as it was found; empty for an image without one.
#[derive(Clone, Debug, Default)]
struct RawLabels {
    answers: Vec<String>,
    /// Completes "Labels from ...".
    origin: String,
    /// One message per label whose image does not exist.
    missing_images: Vec<String>,
}

impl DatasetSource {
    /// A directory whose labels are detected.
    pub fn new(directory: impl Into<PathBuf>) -> Self {
        Self {
            directory: directory.into(),
            label_file: None,
            label_column: None,
            answer_location: None,
        }
    }

    /// Lists the images and reads their labels.
    pub fn read_labels(&self) -> Result<LabelledDataset, AuditError> {
        let images = list_files(&self.directory, |path| is_svg(path) || is_image(path))?;
        if !self.directory.is_dir() {
            return Err(AuditError::NotADirectory(self.directory.clone()));
        }
        require_image_count(images.len(), &SkippedImages::default())?;
        let RawLabels { answers, origin, missing_images } = self.find_raw_labels(&images)?;
        let mut skipped = SkippedImages { unreadable: missing_images, ..SkippedImages::default() };
        let (mut files, mut cleaned_paths) = (Vec::new(), Vec::new());
        for (path, answer) in images.into_iter().zip(answers) {
            if answer.trim().contains(is_invisible) {
                cleaned_paths.push(path.clone());
            }
            // NFC, because macOS decomposes accented letters in file names.
            let answer: String = answer.replace(is_invisible, "").trim().nfc().collect();
            match answer.chars().count() {
                0 => skipped.unlabelled += 1,
                1..=MAX_LABEL_LENGTH => files.push(LabelledFile { path, answer }),
                length => {
                    let max_length = MAX_LABEL_LENGTH;
                    return Err(AuditError::LabelTooLong { path, length, max_length });
                }
            }
        }
        require_image_count(files.len(), &skipped)?;
        let mode = find_mode(files.iter().map(|file| &file.answer));
        if let Some((label, count)) = mode.filter(|(_, count)| 2 * count > files.len()) {
            let (label, total_count) = (label.clone(), files.len());
            return Err(AuditError::ConstantLabel { label, count, total_count });
        }
        let summary = LabelSummary::new(origin, &files, &cleaned_paths);
        Ok(LabelledDataset { summary, directory: self.directory.clone(), files, skipped })
    }

    fn find_raw_labels(&self, images: &[PathBuf]) -> Result<RawLabels, AuditError> {
        let search = discovery::LabelSearch::new(&self.directory, images);
        let column = self.label_column.as_deref();
        match (&self.label_file, self.answer_location) {
            (Some(path), _) => search.read_label_file(path, column),
            (None, Some(AnswerLocation::Sidecar)) => search.read_all_sidecars(column),
            (None, Some(AnswerLocation::First)) => Ok(paths::read_first_fields(images)),
            (None, Some(AnswerLocation::Last)) => Ok(paths::read_last_fields(images)),
            (None, Some(AnswerLocation::Prefix)) => Ok(paths::read_prefixes(images)),
            (None, Some(AnswerLocation::Directory)) => {
                Ok(paths::read_directory_names(&self.directory, images))
            }
            (None, None) => match search.discover_labels(column)? {
                Some(labels) => Ok(labels),
                None => paths::infer_labels(&self.directory, images),
            },
        }
    }
}

pub(crate) fn require_image_count(
    usable_count: usize,
    skipped: &SkippedImages,
) -> Result<(), AuditError> {
    if usable_count >= MIN_IMAGE_COUNT {
        return Ok(());
    }
    let skipped = skipped.clone();
    Err(AuditError::TooFewImages { usable_count, min_count: MIN_IMAGE_COUNT, skipped })
}

/// Control characters, zero-width characters and bidirectional marks: no image shows them.
fn is_invisible(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}'
            | '\u{2060}'..='\u{2069}' | '\u{feff}')
}
