//! End-to-end evaluation, from a photo to its pose.

use std::path::{Path, PathBuf};

use gaptcha_evaluation::{Proportion, create_seeded_rng, list_images};
use gaptcha_hand::{Frame, Pose};
use serde::Serialize;

use super::breakdown::{self, AccuracyGroup, group_by_band};
use super::conditions::ImageCondition;
use super::{PosePhoto, map_photos};
use crate::{ClassifierScores, Detection, ProgressCallback, StudyError, Tracker, TrackerSession};

/// A tracker's accuracy on labelled photos. A missed hand counts as `none`.
#[derive(Debug, Serialize)]
pub struct PoseEvaluation {
    /// Over all photos.
    #[serde(flatten)]
    pub scores: ClassifierScores,
    /// The number of photos in which a hand was detected.
    #[serde(rename = "hands_found")]
    pub detection_count: usize,
    /// By the photo's mean level.
    pub by_brightness: Vec<AccuracyGroup>,
    /// By the palm's length.
    pub by_hand_size: Vec<AccuracyGroup>,
    /// By the colour of the palm's pixels, which is only an estimate of skin tone.
    pub by_estimated_skin_tone: Vec<AccuracyGroup>,
    /// The same photos under simulated corruptions.
    pub by_condition: Vec<AccuracyGroup>,
    /// The photos whose predicted pose differs from their label.
    #[serde(rename = "wrong")]
    pub misclassified_paths: Vec<PathBuf>,
}

struct PhotoResult {
    detection: Option<Detection>,
    is_correct: bool,
    brightness: f32,
    hand_size: Option<f32>,
    skin_tone: Option<f32>,
    /// Whether the pose was correct under each condition; empty if this photo is not corrupted.
    is_correct_by_condition: Vec<bool>,
}

impl PoseEvaluation {
    /// Classifies every photo, and up to `corruption_sample_count` of them, evenly spaced, under
    /// each simulated condition too.
    pub fn compute(
        tracker: &Tracker,
        photos: &[PosePhoto],
        corruption_sample_count: usize,
        on_progress: ProgressCallback,
    ) -> Result<Self, StudyError> {
        let evaluate = |session: &mut TrackerSession, index: usize, frame: &Frame| {
            let is_corrupted =
                index * corruption_sample_count % photos.len() < corruption_sample_count;
            evaluate_photo(session, frame, photos[index].pose, is_corrupted.then_some(index as u64))
        };
        let results = map_photos(photos, on_progress, || tracker.session(), evaluate)?;
        let results = results.into_iter().collect::<Result<Vec<_>, _>>()?;
        let group_by = |bands, get_value: fn(&PhotoResult) -> Option<f32>| {
            group_by_band(
                bands,
                results.iter().map(|result| (get_value(result), result.is_correct)),
            )
        };
        let group_condition = |(index, condition): (usize, &ImageCondition)| AccuracyGroup {
            name: condition.to_string(),
            accuracy: (results.iter())
                .filter_map(|result| result.is_correct_by_condition.get(index).copied())
                .collect(),
        };
        let labelled = photos.iter().zip(&results);
        let predictions = labelled.clone().map(|(photo, result)| {
            (photo.pose as usize, Detection::to_pose_outputs(result.detection.as_ref()))
        });
        Ok(Self {
            scores: ClassifierScores::compute(Pose::ALL, predictions),
            detection_count: results.iter().filter(|result| result.detection.is_some()).count(),
            by_brightness: group_by(breakdown::BRIGHTNESS_BANDS, |result| Some(result.brightness)),
            by_hand_size: group_by(breakdown::HAND_SIZE_BANDS, |result| result.hand_size),
            by_estimated_skin_tone: group_by(breakdown::SKIN_TONE_BANDS, |result| result.skin_tone),
            by_condition: (ImageCondition::ALL.iter().enumerate().map(group_condition))
                .filter(|group| group.accuracy.trials > 0)
                .collect(),
            misclassified_paths: labelled
                .filter(|(_, result)| !result.is_correct)
                .map(|(photo, _)| photo.path.clone())
                .collect(),
        })
    }
}

/// Counts the photos in `directory`, none of which shows a hand, in which one is detected.
pub fn count_false_detections(
    tracker: &Tracker,
    directory: &Path,
) -> Result<Proportion, StudyError> {
    let paths = list_images(directory)?;
    if paths.is_empty() {
        return Err(StudyError::NoPhotos(directory.into()));
    }
    let has_detection = map_photos(
        &paths,
        &|| {},
        || tracker.session(),
        |session, _, frame| session.detect_hand(frame).is_some(),
    )?;
    Ok(has_detection.into_iter().collect())
}

fn evaluate_photo(
    session: &mut TrackerSession,
    frame: &Frame,
    label: Pose,
    corruption_seed: Option<u64>,
) -> Result<PhotoResult, StudyError> {
    let matches_label =
        |detection: Option<&Detection>| detection.map_or(Pose::None, Detection::pose) == label;
    let detection = session.detect_hand(frame);
    let is_correct = matches_label(detection.as_ref());
    let mut is_correct_by_condition = Vec::new();
    if let Some(seed) = corruption_seed {
        is_correct_by_condition.push(is_correct);
        for condition in &ImageCondition::ALL[1..] {
            let corrupted = condition.apply_and_compress(frame, &mut create_seeded_rng(seed))?;
            is_correct_by_condition.push(matches_label(session.detect_hand(&corrupted).as_ref()));
        }
    }
    let measures = detection.as_ref().map(Detection::measures);
    Ok(PhotoResult {
        detection,
        is_correct,
        brightness: breakdown::compute_brightness(frame),
        hand_size: measures.map(|hand| hand.palm / frame.size().short_side()),
        skin_tone: measures.map(|hand| breakdown::estimate_skin_tone(frame, &hand)),
        is_correct_by_condition,
    })
}
