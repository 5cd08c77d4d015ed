//! The recognizer of Ferreira, Leira, Mihaylova and Georgieva (2019): denoise the image, segment it
//! into characters, and classify each one.

mod cells;
mod denoise;
mod net;

use gaptcha_nn::train::{Network, Trainer, cross_entropy};
use gaptcha_nn::{argmax, softmax};

pub(crate) use self::cells::{CROP_SHAPE, CharacterCell, CharacterSegmenter, VARIANT_COUNT};
pub(crate) use self::denoise::Denoiser;
pub(crate) use self::net::{MOMENTUM_SGD, PAPER_BATCH_SIZE, SHARD_SIZE};
pub use self::net::{Net, PaperNet};
use crate::dataset::LabelledSample;
use crate::preprocess::PreprocessedImage;
use crate::recognizer::{Alphabet, Prediction, Recognizer, TestTimeAugmentation, TrainingBatch};

/// The length of training that the penalty's warm-up assumes, in steps since the accuracy rose
/// above chance. An audit does not know its own length in advance.
const NOMINAL_STEP_COUNT: f32 = 1200.0;

/// One character of a labelled image, in one of its variants.
#[derive(Clone, Copy)]
pub(crate) struct CharacterCrop<'a> {
    pub image: &'a PreprocessedImage,
    pub cell: CharacterCell,
    pub variant: usize,
    /// The index in the alphabet, or `None` if no training label contains the character.
    pub class: Option<usize>,
}

impl CharacterCrop<'_> {
    pub(crate) fn write_input(&self, input: &mut [f32]) {
        self.cell.write_input(self.image, self.variant, input);
    }

    pub(crate) fn render_pixels(&self) -> Vec<f32> {
        let mut crop = vec![0.0; CROP_SHAPE.element_count()];
        self.write_input(&mut crop);
        crop
    }

    /// Equation 3.
    pub(crate) fn compute_loss(&self, logits: &[f32], gradient: &mut [f32]) -> f32 {
        self.class.map_or(0.0, |class| cross_entropy(logits, class, gradient))
    }
}

pub(crate) struct SegmentedRecognizer {
    net: PaperNet,
    segmenter: CharacterSegmenter,
    pub alphabet: Alphabet,
}

impl SegmentedRecognizer {
    pub(crate) fn new(net: PaperNet, train: &[LabelledSample]) -> Self {
        Self {
            net,
            segmenter: CharacterSegmenter::fit(train),
            alphabet: Alphabet::from_samples(train),
        }
    }

    /// Crops the characters of `sample`, without augmentation.
    pub(crate) fn crop_characters<'a>(&self, sample: &'a LabelledSample) -> Vec<CharacterCrop<'a>> {
        let cells =
            self.segmenter.segment_image(&sample.image, Some(sample.answer.chars().count()));
        let character = |(cell, character)| {
            let class = self.alphabet.0.binary_search(&character).ok();
            CharacterCrop {
                image: &sample.image,
                cell,
                variant: CharacterCell::IDENTITY_VARIANT,
                class,
            }
        };
        cells.into_iter().zip(sample.answer.chars()).map(character).collect()
    }
}

impl Recognizer for SegmentedRecognizer {
    fn create_trainer(&self, seed: u64) -> Trainer {
        let network = self.net.create_network(self.alphabet.0.len(), seed);
        Trainer::new(network, MOMENTUM_SGD, SHARD_SIZE, seed)
    }

    /// Two shards, one for each of two cores.
    fn batch_size(&self, _: usize) -> usize {
        2 * SHARD_SIZE
    }

    fn train_step(&self, trainer: &mut Trainer, training_batch: &TrainingBatch) -> f32 {
        let select_crop = |&(sample, seed): &(_, u64)| {
            let characters = self.crop_characters(sample);
            let choice = seed as usize % (characters.len() * VARIANT_COUNT);
            CharacterCrop { variant: choice % VARIANT_COUNT, ..characters[choice / VARIANT_COUNT] }
        };
        let batch: Vec<CharacterCrop> = training_batch.samples.iter().map(select_crop).collect();
        let progress = training_batch.steps_above_chance as f32 / NOMINAL_STEP_COUNT;
        trainer.set_sparsity_beta(self.net.ramp_beta(progress));
        trainer.step(
            &batch,
            self.net.rate * training_batch.lr_scale * batch.len() as f32 / PAPER_BATCH_SIZE as f32,
            CharacterCrop::write_input,
            CharacterCrop::compute_loss,
        )
    }

    fn predict(
        &self,
        network: &Network,
        samples: &[LabelledSample],
        _: TestTimeAugmentation,
    ) -> Vec<Prediction> {
        let cells: Vec<Vec<CharacterCell>> = samples
            .iter()
            .map(|sample| self.segmenter.segment_image(&sample.image, None))
            .collect();
        let crops = samples
            .iter()
            .zip(&cells)
            .flat_map(|(sample, cells)| cells.iter().map(move |cell| (sample, cell)));
        let probabilities = network.predict(
            &crops.collect::<Vec<_>>(),
            |(sample, cell), input| {
                cell.write_input(&sample.image, CharacterCell::IDENTITY_VARIANT, input)
            },
            |_, logits| {
                let mut probabilities = logits.to_vec();
                softmax(&mut probabilities);
                probabilities
            },
        );
        let mut probabilities = probabilities.into_iter();
        let decode = |(sample, cells): (&LabelledSample, &Vec<CharacterCell>)| {
            let probabilities: Vec<Vec<f32>> = probabilities.by_ref().take(cells.len()).collect();
            let compute_joint_probability = |classes: &[usize]| {
                probabilities
                    .iter()
                    .zip(classes)
                    .map(|(probabilities, &class)| probabilities[class])
                    .product()
            };
            let best: Vec<usize> =
                probabilities.iter().map(|probabilities| argmax(probabilities)).collect();
            let label =
                self.alphabet.encode(&sample.answer).filter(|label| label.len() == best.len());
            Prediction {
                text: best.iter().map(|&class| self.alphabet.0[class]).collect(),
                confidence: compute_joint_probability(&best),
                label_probability: label.map_or(0.0, |label| compute_joint_probability(&label)),
            }
        };
        samples.iter().zip(&cells).map(decode).collect()
    }
}
