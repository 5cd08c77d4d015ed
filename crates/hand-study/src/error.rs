//! The errors of training and evaluation.

use std::path::PathBuf;

use gaptcha_evaluation::ImageError;
use gaptcha_hand::{MovementModelError, Pose};
use gaptcha_nn::PerceptronError;

use crate::ClipError;

/// Why training or evaluation could not run.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "each variant's message documents it")]
pub enum StudyError {
    #[error(transparent)]
    Image(#[from] ImageError),
    #[error(transparent)]
    Clip(#[from] ClipError),
    #[error("training failed: {0}")]
    Model(#[from] PerceptronError),
    #[error("cannot encode a corrupted copy of a photo: {0}")]
    Corruption(#[from] image::ImageError),
    #[error("cannot read {}: {}", .0.display(), .1)]
    Io(PathBuf, std::io::Error),
    #[error("{}, line {line}: {cause}; the expected format is {row_format}", path.display())]
    InvalidAnnotation { path: PathBuf, line: u64, cause: String, row_format: &'static str },
    #[error("{} is not a valid IPN HandS landmarks file: {cause}", path.display())]
    InvalidLandmarks { path: PathBuf, cause: String },
    #[error("{} contains none of the {expected} that its annotations name", directory.display())]
    NoRecordings { directory: PathBuf, expected: &'static str },
    #[error(
        "the number of people with movements is {person_count}; training and validation need at least {min_person_count}"
    )]
    TooFewPeople { person_count: usize, min_person_count: usize },
    #[error("training produced an invalid movement model: {0}")]
    MovementModel(#[from] MovementModelError),
    #[error("movement recognition needs landmarks; evaluate --tracker skin with `paper ga-mlp`")]
    MovementsNeedLandmarks,
    #[error("{} contains no usable photos", .0.display())]
    NoPhotos(PathBuf),
    #[error("{} is not in a directory named after a pose: {}", .0.display(), format_pose_names())]
    NoPose(PathBuf),
    #[error(
        "found {sample_count} samples with a hand, in {class_count} classes; \
         training needs at least {min_sample_count}, in 2 classes"
    )]
    TooFewSamples { sample_count: usize, class_count: usize, min_sample_count: usize },
}

fn format_pose_names() -> String {
    Pose::ALL.iter().map(Pose::to_string).collect::<Vec<_>>().join(", ")
}
