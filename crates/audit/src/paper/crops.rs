//! The character crops of a dataset, divided for one run (section 4.1).

use gaptcha_evaluation::{create_seeded_rng, split_randomly};
use rand::seq::SliceRandom;

use super::config::DataSplit;
use crate::dataset::{DatasetSplits, LabelledSample};
use crate::segmented::{CharacterCrop, SegmentedRecognizer, VARIANT_COUNT};

/// The fraction of augmented crops that the paper holds out.
const PAPER_TEST_FRACTION: f64 = 0.2;
/// The small-data case trains on one in this many characters.
const SMALL_DATA_DIVISOR: usize = 10;
/// Its epochs show each character this many times, so that its networks take enough steps.
const SMALL_DATA_REPEAT_COUNT: usize = 3;

/// The unaugmented characters of the training, validation and test images.
pub(super) struct CropDataset<'a> {
    train: Vec<CharacterCrop<'a>>,
    validation: Vec<CharacterCrop<'a>>,
    pub test: Vec<CharacterCrop<'a>>,
    class_count: usize,
}

/// The crops of one run.
pub(super) struct RunData<'a> {
    /// Augmented and shuffled. Successive epochs cycle through them.
    pub train: Vec<CharacterCrop<'a>>,
    pub epoch_length: usize,
    pub held_out: Vec<CharacterCrop<'a>>,
    pub class_count: usize,
}

impl<'a> CropDataset<'a> {
    pub(super) fn new(recognizer: &SegmentedRecognizer, splits: &'a DatasetSplits) -> Self {
        let crop_all = |samples: &'a [LabelledSample]| {
            samples.iter().flat_map(|sample| recognizer.crop_characters(sample)).collect()
        };
        Self {
            train: crop_all(&splits.train),
            validation: crop_all(&splits.validation),
            test: crop_all(&splits.test),
            class_count: recognizer.alphabet.0.len(),
        }
    }

    /// Trains on the training images and holds out the validation images. No test image is used.
    pub(super) fn split_for_validation(&self) -> RunData<'a> {
        self.create_run_data(&self.train, self.validation.clone(), 0)
    }

    /// Divides the crops for a final run, whose training set includes the validation images.
    pub(super) fn split_for_test(&self, split: DataSplit, seed: u64) -> RunData<'a> {
        let train = [&self.train[..], &self.validation].concat();
        match split {
            DataSplit::ByImage => self.create_run_data(&train, self.test.clone(), seed),
            DataSplit::SmallData => {
                // The images are in random order, and each seed takes a different subset.
                let length = train.len().div_ceil(SMALL_DATA_DIVISOR);
                let start = seed as usize * length % (train.len() - length + 1);
                let data = self.create_run_data(&train[start..][..length], self.test.clone(), seed);
                RunData { epoch_length: SMALL_DATA_REPEAT_COUNT * length, ..data }
            }
            DataSplit::AsPaper => {
                let crops = train.iter().chain(&self.test).flat_map(list_variants);
                let (augmented, mut held_out) = split_randomly(crops, PAPER_TEST_FRACTION, seed);
                held_out.truncate(self.test.len());
                RunData {
                    train: augmented,
                    epoch_length: train.len(),
                    held_out,
                    class_count: self.class_count,
                }
            }
        }
    }

    fn create_run_data(
        &self,
        characters: &[CharacterCrop<'a>],
        held_out: Vec<CharacterCrop<'a>>,
        seed: u64,
    ) -> RunData<'a> {
        let mut train: Vec<_> = characters.iter().flat_map(list_variants).collect();
        train.shuffle(&mut create_seeded_rng(seed));
        RunData { train, epoch_length: characters.len(), held_out, class_count: self.class_count }
    }
}

fn list_variants<'a>(
    &crop: &CharacterCrop<'a>,
) -> impl Iterator<Item = CharacterCrop<'a>> + use<'a> {
    (0..VARIANT_COUNT).map(move |variant| CharacterCrop { variant, ..crop })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::preprocess::PreprocessedImage;
    use crate::segmented::CharacterCell;

    #[test]
    fn only_the_papers_split_trains_on_held_out_characters() {
        let image = PreprocessedImage { width: 1, height: 1, channels: 1, values: vec![0] };
        // Each character has its own class, which identifies it.
        let create_crops = |classes: std::ops::Range<usize>| -> Vec<_> {
            let cell = CharacterCell::default();
            classes
                .map(|class| CharacterCrop { image: &image, cell, variant: 0, class: Some(class) })
                .collect()
        };
        let [train, validation, test] = [0..70, 70..80, 80..100].map(create_crops);
        let dataset = CropDataset { train, validation, test, class_count: 100 };
        let count_leaks = |data: &RunData| {
            let is_trained =
                |crop: &&CharacterCrop| data.train.iter().any(|other| other.class == crop.class);
            data.held_out.iter().filter(is_trained).count()
        };
        for (split, crop_count, leak_count) in [
            (DataSplit::ByImage, 80 * 27, 0),
            (DataSplit::SmallData, 8 * 27, 0),
            (DataSplit::AsPaper, 80 * 27, 20),
        ] {
            let data = dataset.split_for_test(split, 11);
            assert_eq!((data.train.len(), count_leaks(&data)), (crop_count, leak_count), "{split}");
        }
        let data = dataset.split_for_validation();
        assert_eq!(count_leaks(&data), 0);
        assert!(data.train.iter().chain(&data.held_out).all(|crop| crop.class < Some(80)));
    }
}
