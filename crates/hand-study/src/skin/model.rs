//! The skin tracker's GA-MLP: from tip-to-palm distances to bend angles and a pose.

use gaptcha_hand::Pose;
use gaptcha_nn::{HiddenActivation, Perceptron, PerceptronError};

use crate::learning::{MutationScheme, OutputActivation, TrainingConfig, TrainingExample};
use crate::scores::encode_one_hot;
use crate::{ClassifierScores, HandMeasures, TrainingMethod};

const PURPOSE: &str = "skin";
const OUTPUT_COUNT: usize = 5 + Pose::ALL.len();
const TRAINING_CONFIG: TrainingConfig = TrainingConfig {
    hidden_widths: &[24],
    activation: HiddenActivation::Sigmoid,
    output: OutputActivation::Sigmoid,
    population_size: 15,
    iteration_count: 100,
    mutation: MutationScheme::EachGene(0.3),
    steps_per_iteration: 50,
    learning_rate: 0.05,
};

/// Predicts bend angles and a pose from the skin tracker's measurements.
#[derive(Clone, Debug)]
pub struct SkinModel(Perceptron);

impl SkinModel {
    /// The model that ships with Gaptcha, trained on HaGRID.
    pub fn built_in() -> Self {
        Self::from_bytes(include_bytes!("../../model/skin.safetensors"))
            .expect("the built-in model file is valid")
    }

    /// Trains on the distances and bend angles of landmarks, since a contour has no target angles.
    pub fn train(hands: &[(Pose, HandMeasures)], method: TrainingMethod, seed: u64) -> Self {
        let create_example = |&(pose, hand): &(Pose, HandMeasures)| TrainingExample {
            input: encode_input(&hand).to_vec(),
            target: [&hand.normalize_bend()[..], &encode_one_hot(pose as usize, Pose::ALL.len())]
                .concat(),
        };
        Self(
            TRAINING_CONFIG
                .train(method, &hands.iter().map(create_example).collect::<Vec<_>>(), seed)
                .net,
        )
    }

    /// Scores the pose predictions on landmark distances, which excludes the tracker's own errors.
    pub fn score(&self, hands: &[(Pose, HandMeasures)]) -> ClassifierScores {
        ClassifierScores::compute(
            Pose::ALL,
            hands.iter().map(|(pose, hand)| (*pose as usize, self.predict(hand).1)),
        )
    }

    /// Deserializes the output of [`to_bytes`](Self::to_bytes).
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, PerceptronError> {
        Perceptron::from_bytes(bytes, PURPOSE)?.require_shape(6, OUTPUT_COUNT).map(Self)
    }

    /// Serializes the model.
    pub fn to_bytes(&self) -> Result<Vec<u8>, PerceptronError> {
        self.0.to_bytes(PURPOSE)
    }

    /// Predicts the bend angles in degrees, and an output for each pose.
    pub(super) fn predict(&self, hand: &HandMeasures) -> ([f32; 5], Vec<f32>) {
        let outputs = TRAINING_CONFIG.output.predict(&self.0, &encode_input(hand));
        (std::array::from_fn(|finger| outputs[finger] * 180.0), outputs[5..].to_vec())
    }
}

fn encode_input(hand: &HandMeasures) -> [f32; 6] {
    let [a, b, c, d, e] = hand.distances.map(|distance| (distance - 0.7) * 2.0);
    [a, b, c, d, e, hand.thumb_height]
}
