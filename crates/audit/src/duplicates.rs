//! Removes copies of an image, which would leak training images into the test split.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};

use image::imageops::grayscale;

use crate::labels::LabelledFile;
use crate::preprocess::{FULL_IMAGE, OpaqueImage, crop_and_resize};

const THUMBNAIL_SIZE: [usize; 2] = [96, 32];
/// The energy of the difference of two thumbnails, as a fraction of their own, up to which one is a
/// re-encoding of the other. Two renderings of one answer differ by far more.
const MAX_REENCODING_ERROR: f32 = 0.005;
/// Each thumbnail is compared with this many of the same label that are nearest in brightness.
const NEIGHBOUR_COUNT: usize = 32;

pub(crate) struct ImageFingerprint {
    /// Of the pixels of every frame, and of any SVG text.
    hash: u64,
    /// Greyscale, because JPEG preserves colour poorly. Empty for an image with a unique label.
    thumbnail: Vec<u8>,
}

impl ImageFingerprint {
    pub(crate) fn new(image: &OpaqueImage, has_shared_label: bool) -> Self {
        let mut hasher = DefaultHasher::new();
        (image.colour.as_raw(), &image.markup_text).hash(&mut hasher);
        image.frames.iter().for_each(|frame| frame.as_raw().hash(&mut hasher));
        let create_thumbnail =
            || grayscale(&crop_and_resize(&image.colour, &FULL_IMAGE, THUMBNAIL_SIZE)).into_raw();
        let thumbnail = has_shared_label.then(create_thumbnail).unwrap_or_default();
        Self { hash: hasher.finish(), thumbnail }
    }

    fn sum_upper_half(&self) -> u32 {
        self.thumbnail[..self.thumbnail.len() / 2].iter().copied().map(u32::from).sum()
    }

    fn is_reencoding_of(&self, other: &Self) -> bool {
        let sum: f32 = self.thumbnail.iter().copied().map(f32::from).sum();
        let mean = sum / self.thumbnail.len() as f32;
        let pairs = self.thumbnail.iter().zip(&other.thumbnail);
        let (error, energy) = pairs.fold((0.0, 0.0), |(error, energy), (&a, &b)| {
            let (a, b) = (f32::from(a) - mean, f32::from(b) - mean);
            (error + (a - b) * (a - b), energy + a * a + b * b)
        });
        error <= MAX_REENCODING_ERROR * energy
    }
}

/// Keeps one of each set of identical images, and of nearly identical images with the same label.
pub(crate) fn remove_duplicates(files: &[(&LabelledFile, ImageFingerprint)]) -> Vec<LabelledFile> {
    let mut hashes = HashSet::new();
    let mut is_kept: Vec<bool> = files.iter().map(|(_, print)| hashes.insert(print.hash)).collect();
    let mut order: Vec<usize> = (0..files.len()).filter(|&index| is_kept[index]).collect();
    order.sort_by_cached_key(|&index| (&files[index].0.answer, files[index].1.sum_upper_half()));
    for group in order.chunk_by(|&a, &b| files[a].0.answer == files[b].0.answer) {
        for (rank, &index) in group.iter().enumerate() {
            let mut neighbours = group[..rank].iter().rev().take(NEIGHBOUR_COUNT);
            is_kept[index] =
                !neighbours.any(|&other| files[index].1.is_reencoding_of(&files[other].1));
        }
    }
    files
        .iter()
        .zip(is_kept)
        .filter(|(_, is_kept)| *is_kept)
        .map(|((file, _), _)| (*file).clone())
        .collect()
}
