//! The default recognizer: a convolutional network that classifies each column of the image. It is
//! trained with CTC, so no segmentation is needed.

mod augment;
mod decode;
mod prior;

use gaptcha_evaluation::create_seeded_rng;
use gaptcha_nn::softmax;
use gaptcha_nn::train::Layer::{self, BatchNorm, Convolution, Dropout, MaxPool, Relu, Shortcut};
use gaptcha_nn::train::{BLANK, ConvWindow, Network, Optimizer, Trainer, ctc_loss};
use rayon::prelude::*;

use self::augment::{AffineView, render_augmented};
use self::decode::CtcDecoder;
use self::prior::AlignmentPrior;
use crate::dataset::{CalibrationSample, LabelledSample, Preprocessor};
use crate::labels::find_mode;
use crate::preprocess::{ImageNormalizer, OpaqueImage, PreprocessedImage};
use crate::recognizer::{Alphabet, Prediction, Recognizer, TestTimeAugmentation, TrainingBatch};

/// Both are high, because runs are short and labels few.
const PEAK_LEARNING_RATE: f32 = 0.015;
const WEIGHT_DECAY: f32 = 0.6;
/// The number of images that one thread processes in a step.
const SHARD_SIZE: usize = 6;
/// Bounds the memory of prediction, because an alphabet can have thousands of characters.
const PREDICTION_CHUNK_SIZE: usize = 120;

pub(crate) struct SequenceRecognizer<'a> {
    normalizer: &'a ImageNormalizer,
    alphabet: Alphabet,
    decoder: CtcDecoder,
}

impl Preprocessor for ImageNormalizer {
    fn fit(calibration: &CalibrationSample) -> Self {
        let files = calibration.training_files.iter();
        let mode = find_mode(files.clone().map(|file| file.answer.chars().count()));
        let files = files.filter(|file| mode.is_some_and(|m| m.0 == file.answer.chars().count()));
        let labelled_paths: Vec<_> = files.map(|file| (&*file.path, &*file.answer)).collect();
        let CalibrationSample { images, max_label_length, max_image_bytes, .. } = calibration;
        Self::new(images, &labelled_paths, *max_label_length, *max_image_bytes)
    }

    fn preprocess(&self, image: &OpaqueImage) -> PreprocessedImage {
        self.normalize_image(image)
    }
}

impl<'a> SequenceRecognizer<'a> {
    pub(crate) fn new(normalizer: &'a ImageNormalizer, train: &[LabelledSample]) -> Self {
        let alphabet = Alphabet::from_samples(train);
        let lengths = train.iter().map(|sample| sample.answer.chars().count());
        Self { normalizer, decoder: CtcDecoder::new(alphabet.0.len() + 1, lengths), alphabet }
    }

    /// One output column per four input pixels: about 18 million multiply-adds for five characters.
    fn build_layers(&self) -> Vec<Layer> {
        // Pooling first leaves the batch norm and the ReLU a quarter of the values.
        let downsample = |filter_count, pool_size| {
            [Convolution(filter_count, ConvWindow::same(3, 3)), MaxPool(pool_size), BatchNorm, Relu]
        };
        let residual = |filter_count, window| {
            [Convolution(filter_count, window), BatchNorm, Relu, Shortcut(3)]
        };
        let column_window = ConvWindow::valid(self.normalizer.input_shape.height / 8, 1);
        [
            &downsample(16, [2, 2])[..],
            &downsample(32, [2, 2]),
            &downsample(64, [2, 1]),
            &residual(64, ConvWindow::same(3, 3)),
            // A dense layer on each column. The paper's sparsity penalty measures worse here.
            &[Convolution(128, column_window), BatchNorm, Relu],
            &residual(128, ConvWindow::same(1, 3)),
            &residual(128, ConvWindow::same(1, 3)),
            &[Dropout(0.2), Convolution(self.decoder.class_count, ConvWindow::valid(1, 1))],
        ]
        .concat()
    }

    /// The classes of the alphabet follow the blank.
    fn encode_label(&self, answer: &str) -> Option<Vec<usize>> {
        Some(self.alphabet.encode(answer)?.iter().map(|index| BLANK + 1 + index).collect())
    }

    /// In pixels of a stored image.
    fn get_input_width(&self) -> f32 {
        self.normalizer.storage_scale * self.normalizer.input_shape.width as f32
    }

    fn compute_loss(
        &self,
        sample: &LabelledSample,
        batch: &TrainingBatch,
        logits: &[f32],
        gradient: &mut [f32],
    ) -> f32 {
        let label = self.encode_label(&sample.answer).unwrap_or_default();
        let class_count = self.decoder.class_count;
        let column_count = (logits.len() / class_count) as f32;
        let (input_width, steps) = (self.get_input_width(), batch.steps_above_chance);
        let prior = AlignmentPrior::new(&sample.image, label.len(), input_width, steps);
        let weigh =
            |column, index| prior.compute_weight((column as f32 + 0.5) / column_count, index);
        ctc_loss(logits, class_count, &label, weigh, gradient) / label.len() as f32
    }

    /// Returns the class probabilities of each column, for each view of each sample.
    fn compute_probabilities(
        &self,
        network: &Network,
        samples: &[LabelledSample],
        views: &[AffineView],
    ) -> Vec<Vec<f32>> {
        let inputs = samples.iter().flat_map(|sample| views.iter().map(move |view| (sample, view)));
        network.predict(
            &inputs.collect::<Vec<_>>(),
            |(sample, view), input| view.render_input(&sample.image, self.normalizer, input),
            |_, logits| {
                let mut probabilities = logits.to_vec();
                probabilities.chunks_exact_mut(self.decoder.class_count).for_each(softmax);
                probabilities
            },
        )
    }

    fn decode_prediction(&self, sample: &LabelledSample, views: &[Vec<f32>]) -> Prediction {
        let classes = self.decoder.decode_label(views);
        let compute_probability =
            |label: &[usize]| self.decoder.compute_log_probability(views, label).exp();
        Prediction {
            text: classes.iter().map(|class| self.alphabet.0[class - BLANK - 1]).collect(),
            confidence: compute_probability(&classes),
            label_probability: self
                .encode_label(&sample.answer)
                .map_or(0.0, |label| compute_probability(&label)),
        }
    }
}

impl Recognizer for SequenceRecognizer<'_> {
    fn create_trainer(&self, seed: u64) -> Trainer {
        let network = Network::new(self.normalizer.input_shape, &self.build_layers(), seed);
        Trainer::new(network, Optimizer::Muon { weight_decay: WEIGHT_DECAY }, SHARD_SIZE, seed)
    }

    /// Small batches learn most per image at first. Larger ones later use more cores.
    fn batch_size(&self, step: usize) -> usize {
        let shard_count = match step {
            0..1000 => 2,
            1000..4000 => 4,
            _ => 8,
        };
        SHARD_SIZE * shard_count
    }

    fn train_step(&self, trainer: &mut Trainer, batch: &TrainingBatch) -> f32 {
        // Augmentation slows the first epochs down, and prevents overfitting in later ones.
        let strength = (0.3 + batch.epochs / 15.0).min(1.0) * (0.5 + 2.0 * batch.lr_scale).min(1.0);
        trainer.step(
            &batch.samples,
            PEAK_LEARNING_RATE * batch.lr_scale,
            |(sample, seed), input| {
                let rng = &mut create_seeded_rng(*seed);
                render_augmented(&sample.image, self.normalizer, strength, rng, input);
            },
            |(sample, _), logits, gradient| self.compute_loss(sample, batch, logits, gradient),
        )
    }

    fn predict(
        &self,
        network: &Network,
        samples: &[LabelledSample],
        augmentation: TestTimeAugmentation,
    ) -> Vec<Prediction> {
        let views = match augmentation {
            TestTimeAugmentation::On => &AffineView::TEST_VIEWS[..],
            TestTimeAugmentation::Off => &AffineView::TEST_VIEWS[..1],
        };
        let predict_chunk = |samples: &[LabelledSample]| -> Vec<Prediction> {
            let probabilities = self.compute_probabilities(network, samples, views);
            let pairs = samples.par_iter().zip(probabilities.par_chunks(views.len()));
            pairs.map(|(sample, views)| self.decode_prediction(sample, views)).collect()
        };
        samples.chunks(PREDICTION_CHUNK_SIZE).flat_map(predict_chunk).collect()
    }

    fn align_labels(&self, network: &Network, samples: &[LabelledSample]) -> Vec<Vec<f32>> {
        let view = AffineView::TEST_VIEWS[0];
        let align_sample = |sample: &LabelledSample, logits: &[f32]| {
            let label = self.encode_label(&sample.answer).unwrap_or_default();
            let column_count = (logits.len() / self.decoder.class_count) as f32;
            let to_pixels = |column: f32| {
                (column / column_count - 0.5) * self.get_input_width()
                    + sample.image.width as f32 / 2.0
            };
            self.decoder.align_label(logits, &label).into_iter().map(to_pixels).collect()
        };
        network.predict(
            samples,
            |sample, input| view.render_input(&sample.image, self.normalizer, input),
            align_sample,
        )
    }
}
