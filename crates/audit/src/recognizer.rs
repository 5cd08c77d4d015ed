//! The interface between the training loop and an OCR model.

use std::collections::BTreeSet;

use gaptcha_nn::train::{Network, Trainer};

use crate::dataset::LabelledSample;

pub(crate) trait Recognizer: Sync {
    /// Creates the trainer of a randomly initialised network.
    fn create_trainer(&self, seed: u64) -> Trainer;

    /// The number of images in the batch of `step`.
    fn batch_size(&self, step: usize) -> usize;

    /// Takes one optimizer step, and returns the loss per character.
    fn train_step(&self, trainer: &mut Trainer, batch: &TrainingBatch) -> f32;

    /// Predicts the text of `samples`. Their labels affect only [`Prediction::label_probability`].
    fn predict(
        &self,
        network: &Network,
        samples: &[LabelledSample],
        augmentation: TestTimeAugmentation,
    ) -> Vec<Prediction>;

    /// Returns for each of `samples` the x coordinate of each character of its label, in pixels of
    /// its image. An entry is empty, or absent, where the recognizer has no such alignment.
    fn align_labels(&self, _network: &Network, _samples: &[LabelledSample]) -> Vec<Vec<f32>> {
        Vec::new()
    }
}

pub(crate) struct TrainingBatch<'a> {
    /// Each sample has a seed for its augmentation.
    pub samples: Vec<(&'a LabelledSample, u64)>,
    /// The number of steps since validation first showed an accuracy above chance.
    pub steps_above_chance: usize,
    /// The number of passes over the training split so far.
    pub epochs: f32,
    /// The learning rate as a fraction of its peak.
    pub lr_scale: f32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum TestTimeAugmentation {
    Off,
    On,
}

#[derive(Clone, Debug)]
pub(crate) struct Prediction {
    pub text: String,
    /// The probability that the network assigns to `text`.
    pub confidence: f32,
    /// The probability that it assigns to the label.
    pub label_probability: f32,
}

/// The characters of the training labels, sorted.
#[derive(Clone, Debug)]
pub(crate) struct Alphabet(pub Vec<char>);

impl Alphabet {
    pub(crate) fn from_samples(samples: &[LabelledSample]) -> Self {
        let all: BTreeSet<char> = samples.iter().flat_map(|sample| sample.answer.chars()).collect();
        Self(all.into_iter().collect())
    }

    /// Returns the index of each character of `text`, or `None` if one is unknown.
    pub(crate) fn encode(&self, text: &str) -> Option<Vec<usize>> {
        text.chars().map(|character| self.0.binary_search(&character).ok()).collect()
    }
}
