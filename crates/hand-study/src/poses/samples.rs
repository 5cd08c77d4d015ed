//! The hands in a set of photos, and training the pose model on them.

use std::collections::BTreeSet;

use gaptcha_evaluation::{create_seeded_rng, split_randomly};
use gaptcha_hand::{
    Frame, HandModels, LandmarkOutput, MediaPipeTracker, Point, Pose, PoseFeatures, PoseModel, Roi,
};
use gaptcha_nn::HiddenActivation;
use rand::seq::IndexedRandom;
use rand::{Rng, RngExt};

use super::augmentation::{augment_real_hand, has_hidden_thumb, synthesize_hand};
use super::conditions::ImageCondition;
use super::label_cleaning::find_consistent_labels;
use super::{PosePhoto, map_photos};
use crate::learning::{MutationScheme, OutputActivation, TrainingConfig, TrainingExample};
use crate::scores::encode_one_hot;
use crate::{ClassifierScores, HandMeasures, ProgressCallback, StudyError, TrainingMethod};

/// The conditions under which each hand is read again, from a perturbed crop. The differences are
/// the landmark model's real noise.
const VIEW_CONDITIONS: [ImageCondition; 5] = [
    ImageCondition::Unchanged,
    ImageCondition::Unchanged,
    ImageCondition::Greyscale,
    ImageCondition::Overexposed,
    ImageCondition::Unchanged,
];
/// A view whose landmarks are further from the first view's, on average and in palm lengths, is a
/// failure of the landmark model and no longer shows the pose.
const MAX_VIEW_ERROR: f32 = 0.25;
/// The fewest hands that leave some to train on and some to score on.
const MIN_HAND_COUNT: usize = 10;
/// The augmented examples that are trained on.
const EXAMPLE_COUNT: usize = 200_000;
/// The fraction of those that come from the kinematic model.
const SYNTHETIC_FRACTION: f64 = 0.3;
const TRAINING_CONFIG: TrainingConfig = TrainingConfig {
    hidden_widths: &[128, 64],
    activation: HiddenActivation::Relu,
    output: OutputActivation::Softmax,
    population_size: 15,
    iteration_count: 60,
    mutation: MutationScheme::EachGene(0.05),
    steps_per_iteration: 120,
    learning_rate: 0.004,
};

/// The hand in one photo.
#[derive(Clone, Debug)]
pub struct PoseSample {
    /// The photo's label.
    pub pose: Pose,
    /// The landmark model's output on the tracking crop, then on perturbed crops. Never empty.
    pub views: Vec<LandmarkOutput>,
}

/// One sample for each photo in which a hand was detected.
#[derive(Clone, Debug)]
pub struct PoseSamples(pub Vec<PoseSample>);

impl PoseSamples {
    /// Detects the hand in each photo, calling `on_progress` after each.
    pub fn extract(
        models: &HandModels,
        photos: &[PosePhoto],
        on_progress: ProgressCallback,
    ) -> Result<Self, StudyError> {
        // The search consults the pose model. A constant one keeps the last model out of the next.
        let models = models.clone().with_pose_model(PoseModel::constant());
        let samples = map_photos(
            photos,
            on_progress,
            || MediaPipeTracker::new(models.clone()),
            |tracker, index, frame| {
                let views = extract_views(tracker, frame, &mut create_seeded_rng(index as u64))?;
                Some(PoseSample { pose: photos[index].pose, views })
            },
        )?;
        let samples: Vec<_> = samples.into_iter().flatten().collect();
        let class_count = samples.iter().map(|sample| sample.pose).collect::<BTreeSet<_>>().len();
        if class_count < 2 || samples.len() < MIN_HAND_COUNT {
            return Err(StudyError::TooFewSamples {
                sample_count: samples.len(),
                class_count,
                min_sample_count: MIN_HAND_COUNT,
            });
        }
        Ok(Self(samples))
    }

    /// Splits off a fifth of the photos: returns the training and the held-out samples.
    pub fn split_held_out(&self, seed: u64) -> (Self, Self) {
        let (training, held_out) = split_randomly(self.0.iter().cloned(), 0.2, seed);
        (Self(training), Self(held_out))
    }

    /// Trains a pose model on augmented copies of these hands, and on kinematic hands.
    pub fn train_model(&self, method: TrainingMethod, seed: u64) -> Result<PoseModel, StudyError> {
        let examples = self.generate_examples(&mut create_seeded_rng(seed));
        Ok(PoseModel::new(TRAINING_CONFIG.train(method, &examples, seed).net)?)
    }

    /// Scores `model` on the first view of each hand.
    pub fn score_model(&self, model: &PoseModel) -> ClassifierScores {
        let predict = |sample: &PoseSample| {
            (sample.pose as usize, model.predict(&PoseFeatures::from(&sample.views[0])).0)
        };
        ClassifierScores::compute(Pose::ALL, self.0.iter().map(predict))
    }

    /// The paper's measures of the first view of each hand.
    pub fn compute_measures(&self) -> Vec<(Pose, HandMeasures)> {
        let measure = |PoseSample { pose, views }: &PoseSample| {
            (*pose, HandMeasures::from_landmarks(&views[0].landmarks, views[0].flexion_angles()))
        };
        self.0.iter().map(measure).collect()
    }

    fn generate_examples(&self, rng: &mut impl Rng) -> Vec<TrainingExample> {
        let labelled_features: Vec<_> = self
            .0
            .iter()
            .map(|sample| (sample.pose, PoseFeatures::from(&sample.views[0])))
            .collect();
        let mut by_pose = vec![Vec::new(); Pose::ALL.len()];
        for (sample, is_consistent) in self.0.iter().zip(find_consistent_labels(&labelled_features))
        {
            by_pose[sample.pose as usize].extend(is_consistent.then_some(sample));
        }
        let generate_example = |_| {
            let (output, pose) = if rng.random_bool(SYNTHETIC_FRACTION) {
                synthesize_hand(*Pose::ALL.choose(rng)?, rng)
            } else {
                // The square root is a compromise between equal classes and equal photos.
                let samples = by_pose.choose_weighted(rng, |samples| (samples.len() as f32).sqrt());
                let sample = samples.ok()?.choose(rng)?;
                augment_real_hand(sample.views.choose(rng)?, sample.pose, rng)
            };
            (!has_hidden_thumb(&output, pose)).then(|| TrainingExample {
                input: PoseFeatures::from(&output).0.to_vec(),
                target: encode_one_hot(pose as usize, Pose::ALL.len()),
            })
        };
        (0..EXAMPLE_COUNT).filter_map(generate_example).collect()
    }
}

/// Reads the hand on its tracking crop, then on perturbed crops, every other one mirrored.
fn extract_views(
    tracker: &mut MediaPipeTracker,
    frame: &Frame,
    rng: &mut impl Rng,
) -> Option<Vec<LandmarkOutput>> {
    let roi = Roi::from_landmarks(&tracker.detect_hand(frame)?.landmarks);
    let first = Some(tracker.infer_landmarks(frame, roi)).filter(|view| view.presence >= 0.5)?;
    let mut views = vec![first];
    for (index, condition) in VIEW_CONDITIONS.into_iter().enumerate() {
        let [x, y, scale, rotation] =
            [0.06, 0.06, 0.25, 0.5].map(|max| rng.random_range(-max..max));
        let perturbed_roi = Roi {
            centre: roi.centre + Point::new(x, y) * roi.side_length,
            side_length: roi.side_length * scale.exp(),
            rotation: roi.rotation + rotation,
            mirrored: index.is_multiple_of(2),
        };
        let view = tracker.infer_landmarks(&condition.apply(frame, rng), perturbed_roi);
        let errors = view.landmarks.0.iter().zip(first.landmarks.0).map(|(a, b)| a.distance(b));
        let mean_error = errors.sum::<f32>() / first.landmarks.0.len() as f32;
        if view.presence >= 0.5 && mean_error <= MAX_VIEW_ERROR * first.landmarks.palm_length() {
            views.push(view);
        }
    }
    Some(views)
}
