//! The perceptron that classifies poses.

use gaptcha_nn::{HiddenActivation, Perceptron, PerceptronError};

use crate::{Pose, PoseFeatures, PoseProbabilities};

/// Identifies a pose model in a file's header.
const PURPOSE: &str = "poses";

/// Classifies the pose of a hand.
#[derive(Clone, Debug)]
pub struct PoseModel(Perceptron);

impl PoseModel {
    /// The model that ships with Gaptcha.
    pub fn built_in() -> Self {
        Self::from_bytes(include_bytes!("../model/poses.safetensors"))
            .expect("a test reads this file")
    }

    /// A model that is certain that every hand is a `palm`, for detecting hands before one is
    /// trained: the search then depends on the other two networks only.
    pub fn constant() -> Self {
        let widths = [PoseFeatures::COUNT, Pose::ALL.len()];
        let mut parameters = vec![0.0; Perceptron::parameter_count(&widths)];
        parameters[PoseFeatures::COUNT * Pose::ALL.len() + Pose::Palm as usize] = 20.0;
        Self(Perceptron::new(&widths, HiddenActivation::Relu, parameters).expect("the widths fit"))
    }

    /// Wraps a perceptron that maps all [`PoseFeatures`], or their
    /// [planar prefix](PoseFeatures::PLANAR_COUNT), to a logit for each of [`Pose::ALL`].
    pub fn new(net: Perceptron) -> Result<Self, PerceptronError> {
        let is_planar = net.widths()[0] == PoseFeatures::PLANAR_COUNT;
        let input_count = if is_planar { PoseFeatures::PLANAR_COUNT } else { PoseFeatures::COUNT };
        net.require_shape(input_count, Pose::ALL.len()).map(Self)
    }

    /// Reads what [`to_bytes`](Self::to_bytes) wrote, in this or an earlier release.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, PerceptronError> {
        Self::new(Perceptron::from_bytes(bytes, PURPOSE)?)
    }

    /// Serialises the model as a safetensors file.
    pub fn to_bytes(&self) -> Result<Vec<u8>, PerceptronError> {
        self.0.to_bytes(PURPOSE)
    }

    /// Returns the probability of each pose.
    pub fn predict(&self, features: &PoseFeatures) -> PoseProbabilities {
        let mut scores = [0.0; Pose::ALL.len()];
        self.0.compute_logits(&features.0[..self.0.widths()[0]], &mut scores);
        gaptcha_nn::softmax(&mut scores);
        PoseProbabilities(scores)
    }
}
