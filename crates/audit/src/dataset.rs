//! Loads a data set: decodes it, removes duplicates, splits it and preprocesses each split.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};

use gaptcha_evaluation::{ImageError, split_randomly};
use rayon::prelude::*;

use crate::duplicates::{ImageFingerprint, remove_duplicates};
use crate::error::{AuditError, SkippedImages};
use crate::labels::{DatasetSource, LabelledDataset, LabelledFile, require_image_count};
use crate::preprocess::{OpaqueImage, PreprocessedImage, compute_quantile};
use crate::progress::{ProgressCallback, ProgressUpdate};

const MAX_CALIBRATION_COUNT: usize = 200;
/// Bounds the calibration sample of large animations.
const MAX_CALIBRATION_BYTES: usize = 60_000_000;
/// For all preprocessed images together. A larger set is stored at a lower resolution, down to
/// `MIN_IMAGE_BYTES` per image.
const MAX_DATASET_BYTES: usize = 300_000_000;
const MIN_IMAGE_BYTES: usize = 4096;
const TEST_FRACTION: f64 = 0.2;
const VALIDATION_FRACTION: f64 = 0.1;
/// More test images hardly narrow the confidence interval.
const MAX_TEST_COUNT: f64 = 2000.0;
/// More validation images are worth less than the same number of training images.
const MAX_VALIDATION_COUNT: f64 = 150.0;

/// The data that a preprocessor is fitted on. All of it is from the training split.
pub(crate) struct CalibrationSample<'a> {
    pub images: Vec<OpaqueImage>,
    /// In random order.
    pub training_files: &'a [LabelledFile],
    /// The 98th percentile of the label length, in characters.
    pub max_label_length: usize,
    /// The memory limit of one preprocessed image.
    pub max_image_bytes: usize,
}

/// Converts one generator's images into a recognizer's input.
pub(crate) trait Preprocessor: Sync {
    fn fit(calibration: &CalibrationSample) -> Self;

    fn preprocess(&self, image: &OpaqueImage) -> PreprocessedImage;
}

/// A preprocessed image with its label.
pub(crate) struct LabelledSample {
    pub path: PathBuf,
    pub answer: String,
    pub image: PreprocessedImage,
}

pub(crate) struct DatasetSplits {
    pub train: Vec<LabelledSample>,
    pub validation: Vec<LabelledSample>,
    pub test: Vec<LabelledSample>,
    pub skipped: SkippedImages,
}

impl DatasetSplits {
    pub(crate) fn load<P: Preprocessor>(
        source: &DatasetSource,
        seed: u64,
        on_progress: ProgressCallback,
    ) -> Result<(Self, P), AuditError> {
        Self::from_dataset(&source.read_labels()?, seed, on_progress)
    }

    /// Decodes each image twice, so that the split precedes the fit and no decoded image is kept.
    pub(crate) fn from_dataset<P: Preprocessor>(
        dataset: &LabelledDataset,
        seed: u64,
        on_progress: ProgressCallback,
    ) -> Result<(Self, P), AuditError> {
        let decoded_count = AtomicUsize::new(0);
        let open_image = |file: &LabelledFile| {
            let count = decoded_count.fetch_add(1, Ordering::Relaxed);
            let fraction_done = (count as f64 / (2 * dataset.files.len()) as f64).min(1.0);
            on_progress(ProgressUpdate { task: "Decoding", fraction_done, solve_rate: None });
            OpaqueImage::open(&file.path)
        };
        let (files, skipped) = select_usable_files(dataset, &open_image)?;

        let file_count = files.len();
        let test_fraction = TEST_FRACTION.min(MAX_TEST_COUNT / file_count as f64);
        let (rest, test) = split_randomly(files, test_fraction, seed);
        let validation_count = (VALIDATION_FRACTION * file_count as f64).min(MAX_VALIDATION_COUNT);
        let validation_fraction = validation_count / rest.len() as f64;
        let (train, validation) = split_randomly(rest, validation_fraction, seed);

        let preprocessor = P::fit(&load_calibration_sample(&train, file_count)?);
        let preprocess_files = |files: Vec<LabelledFile>| {
            let preprocess_file = |file: LabelledFile| {
                let image = preprocessor.preprocess(&open_image(&file)?);
                Ok(LabelledSample { path: file.path, answer: file.answer, image })
            };
            files.into_par_iter().map(preprocess_file).collect::<Result<Vec<_>, ImageError>>()
        };
        let [train, validation, test] = [train, validation, test].map(preprocess_files);
        Ok((Self { train: train?, validation: validation?, test: test?, skipped }, preprocessor))
    }
}

/// Skips damaged images and duplicates. An oversized image is an error, because it suggests that
/// the directory is the wrong one.
fn select_usable_files(
    dataset: &LabelledDataset,
    open_image: &(dyn Fn(&LabelledFile) -> Result<OpaqueImage, ImageError> + Sync),
) -> Result<(Vec<LabelledFile>, SkippedImages), AuditError> {
    let mut label_counts = HashMap::new();
    dataset.files.iter().for_each(|file| *label_counts.entry(&file.answer).or_insert(0) += 1);
    let compute_fingerprint = |file: &LabelledFile| match open_image(file) {
        Ok(image) => Ok(Ok(ImageFingerprint::new(&image, label_counts[&file.answer] > 1))),
        Err(error @ ImageError::TooLarge { .. }) => Err(error),
        Err(error) => Ok(Err(error.to_string())),
    };
    let results: Result<Vec<_>, _> = dataset.files.par_iter().map(compute_fingerprint).collect();
    let (mut readable, mut skipped) = (Vec::new(), dataset.skipped.clone());
    for (file, result) in dataset.files.iter().zip(results?) {
        match result {
            Ok(fingerprint) => readable.push((file, fingerprint)),
            Err(message) => skipped.unreadable.push(message),
        }
    }
    let files = remove_duplicates(&readable);
    skipped.duplicates = readable.len() - files.len();
    require_image_count(files.len(), &skipped)?;
    Ok((files, skipped))
}

fn load_calibration_sample(
    training_files: &[LabelledFile],
    file_count: usize,
) -> Result<CalibrationSample<'_>, ImageError> {
    let (mut images, mut byte_count) = (Vec::new(), 0);
    for file in training_files.iter().take(MAX_CALIBRATION_COUNT) {
        let image = OpaqueImage::open(&file.path)?;
        byte_count += image.colour.len() * (1 + image.frames.len());
        images.push(image);
        if byte_count > MAX_CALIBRATION_BYTES {
            break;
        }
    }
    let lengths = training_files.iter().map(|file| file.answer.chars().count() as f32);
    Ok(CalibrationSample {
        images,
        training_files,
        max_label_length: compute_quantile(lengths, 0.98) as usize,
        max_image_bytes: MIN_IMAGE_BYTES.max(MAX_DATASET_BYTES / file_count),
    })
}
