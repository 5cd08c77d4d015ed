//! Converts a generator's images into one line of ink that reads from left to right.

use std::ops::Range;
use std::path::Path;

use gaptcha_nn::train::TensorShape;
use image::RgbImage;
use image::imageops::flip_horizontal_in_place;
use rayon::prelude::*;

use super::background::{compute_background_variation, separate_local_ink};
use super::ink::{TextPolarity, separate_ink, standardize_channels};
use super::layout::TextLayout;
use super::localization::{CharacterLocation, FeatureGrid};
use super::resize::{CropRegion, FULL_IMAGE, crop_and_resize};
use super::{OpaqueImage, PreprocessedImage, QUANTIZATION_SCALE, compute_quantile};

/// The size at which images are compared to find their margins. It averages speckle away.
const THUMBNAIL_SIZE: [usize; 2] = [40, 20];
/// Margins whose variance is under this fraction of the maximum are cropped. The horizontal one is
/// lower, because only the longest answers reach the ends.
const MARGIN_VARIANCE: [f32; 2] = [0.03, 0.08];
/// The network's input height in pixels.
const INPUT_HEIGHT: usize = 32;
/// The input width per character in pixels: less blurs narrow letters, and more costs time.
const CHARACTER_WIDTH: Range<f32> = 20.0..28.0;
/// The width that a row or frame may have however few its characters, which can be anywhere in it.
const MAX_STRIP_WIDTH: f32 = 72.0;
/// The mean distance from the principal colour axis, in standard deviations, that exceeds JPEG noise.
const MIN_COLOURFULNESS: f32 = 0.06;
/// The background is subtracted locally if it varies by this fraction of the text's contrast.
const MIN_BACKGROUND_VARIATION: f32 = 0.35;
/// The weight of the two signed channels beside the distance from a local background.
const SIGNED_INK_WEIGHT: f32 = 0.3;
/// Localization uses this many frames in total, from a number of images within the range.
const LOCALIZATION_FRAME_COUNT: usize = 8000;
const LOCALIZATION_IMAGE_COUNT: Range<usize> = 400..2000;

#[derive(Clone, Debug)]
pub(crate) struct ImageNormalizer {
    pub layout: TextLayout,
    /// One region per row, in reading order.
    regions: Vec<CropRegion>,
    polarity: TextPolarity,
    /// An image of at least this aspect ratio fills its strips. A narrower one keeps its proportions.
    aspect_ratio: f32,
    /// The number of rows or frames that fit side by side in the input.
    strip_count: usize,
    /// The network's input.
    pub input_shape: TensorShape,
    /// Stored pixels per input pixel: one, unless the data set is too large for that.
    pub storage_scale: f32,
}

impl ImageNormalizer {
    /// Fits the `images` of a generator, for labels of up to `max_label_length` characters. The
    /// layout is detected on `labelled_paths`, which are in random order and of one label length.
    pub(crate) fn new(
        images: &[OpaqueImage],
        labelled_paths: &[(&Path, &str)],
        max_label_length: usize,
        max_image_bytes: usize,
    ) -> Self {
        let resize_images = |region: &CropRegion, size| -> Vec<RgbImage> {
            images.par_iter().map(|image| crop_and_resize(&image.colour, region, size)).collect()
        };
        let polarity = TextPolarity::detect(&resize_images(&FULL_IMAGE, [96, 32]));
        let thumbnails = resize_images(&FULL_IMAGE, THUMBNAIL_SIZE);
        let inks: Vec<_> = thumbnails.iter().map(|image| separate_ink(image, polarity)).collect();
        let region = [0, 1].map(|axis| find_varying_range(&inks, axis));
        let aspect_ratio = compute_quantile(images.iter().map(OpaqueImage::aspect_ratio), 0.9);
        let frame_counts = || images.iter().map(|image| image.get_frames().len() as f32);

        let grid = FeatureGrid::new(aspect_ratio, compute_quantile(frame_counts(), 0.9) as usize);
        let locations = locate_characters(grid, labelled_paths);
        let mut layout = TextLayout::infer(&locations, grid);
        let regions = match &layout.rows[..] {
            [] => vec![region.clone()],
            rows => rows.iter().map(|row| [region[0].clone(), row.clone()]).collect(),
        };
        let measure_background = |image: &OpaqueImage| {
            let frame = &image.get_frames()[image.frames.len() / 2];
            let source = if layout.frame_sequence.is_some() { frame } else { &image.colour };
            compute_background_variation(&crop_and_resize(source, &region, [96, 32]))
        };
        let variations: Vec<f32> = images.par_iter().map(measure_background).collect();
        layout.local_background = compute_quantile(variations, 0.5) > MIN_BACKGROUND_VARIATION;
        layout.animated = frame_counts().any(|count| count > 1.0);
        let colourfulness =
            inks.iter().map(|ink| ink.iter().map(|p| p[1]).sum::<f32>() / ink.len() as f32);
        let channels = if layout.animated && layout.frame_sequence.is_none() {
            6
        } else if layout.local_background
            || compute_quantile(colourfulness, 0.9) > MIN_COLOURFULNESS
        {
            3
        } else {
            1
        };

        let max_frame_count = compute_quantile(frame_counts(), 0.98) as usize;
        let strip_count = layout.frame_sequence.map_or(regions.len(), |sequence| {
            sequence.iter_indices(max_frame_count).count().clamp(1, max_label_length + 1)
        });
        let [crop_width, crop_height] = regions[0].clone().map(|range| range.end - range.start);
        let height = INPUT_HEIGHT;
        let strip_width = height as f32 * aspect_ratio * crop_width / crop_height;
        let length = max_label_length.max(3) as f32;
        let max_width = (CHARACTER_WIDTH.end * length).max(MAX_STRIP_WIDTH * strip_count as f32);
        let width =
            (strip_width * strip_count as f32).clamp(CHARACTER_WIDTH.start * length, max_width);
        let width = (width / 8.0).round() as usize * 8;
        let input_shape = TensorShape { height, width, channels };
        let storage_scale =
            (max_image_bytes as f32 / input_shape.element_count() as f32).sqrt().min(1.0);
        Self { layout, regions, polarity, aspect_ratio, strip_count, input_shape, storage_scale }
    }

    /// Concatenates the rows or frames of `image` in reading order.
    pub(crate) fn normalize_image(&self, image: &OpaqueImage) -> PreprocessedImage {
        let TensorShape { height, width, channels } = self.input_shape;
        let fill = (image.aspect_ratio() / self.aspect_ratio).min(1.0);
        let size = [fill * (width / self.strip_count) as f32, height as f32]
            .map(|side| (side * self.storage_scale).round().max(1.0) as usize);
        let mut frames = Vec::new();
        if let Some(sequence) = self.layout.frame_sequence {
            let indices = sequence.iter_indices(image.frames.len()).take(self.strip_count);
            frames.extend(indices.map(|index| &image.frames[index]));
        }
        if frames.is_empty() {
            frames.push(&image.colour);
        }
        let motion = (channels == 6).then(|| image.compute_motion());
        let pairs = frames.iter().flat_map(|frame| self.regions.iter().map(move |r| (frame, r)));
        let strips: Vec<Vec<i8>> = pairs
            .map(|(frame, region)| self.create_strip(frame, motion.as_ref(), region, size))
            .collect();
        let row_size = size[0] * channels;
        let rows =
            (0..size[1]).flat_map(|y| strips.iter().map(move |s| &s[y * row_size..][..row_size]));
        let values = rows.collect::<Vec<_>>().concat();
        PreprocessedImage { width: size[0] * strips.len(), height: size[1], channels, values }
    }

    fn create_strip(
        &self,
        frame: &RgbImage,
        motion: Option<&RgbImage>,
        region: &CropRegion,
        size: [usize; 2],
    ) -> Vec<i8> {
        let extract_region = |image: &RgbImage| {
            let mut strip = crop_and_resize(image, region, size);
            if self.layout.right_to_left {
                flip_horizontal_in_place(&mut strip);
            }
            strip
        };
        let strip = extract_region(frame);
        let mut ink = separate_ink(&strip, self.polarity);
        if self.layout.local_background {
            for (pixel, [distance, darkness]) in ink.iter_mut().zip(separate_local_ink(&strip)) {
                *pixel = [distance, SIGNED_INK_WEIGHT * darkness, SIGNED_INK_WEIGHT * pixel[0]];
            }
        }
        let motion = motion.map(|motion| standardize_channels(&extract_region(motion)));
        let quantize_pixel = |(index, ink): (usize, [f32; 3])| {
            let motion = motion.as_ref().map_or([0.0; 3], |motion| motion[index]);
            let values = ink.into_iter().chain(motion).take(self.input_shape.channels);
            values.map(|value| (value * QUANTIZATION_SCALE) as i8)
        };
        ink.into_iter().enumerate().flat_map(quantize_pixel).collect()
    }
}

fn locate_characters(
    grid: FeatureGrid,
    labelled_paths: &[(&Path, &str)],
) -> Vec<Option<CharacterLocation>> {
    let Range { start, end } = LOCALIZATION_IMAGE_COUNT;
    let count = (LOCALIZATION_FRAME_COUNT / grid.frame_count).clamp(start, end);
    let compute_features = |(path, label): &(&Path, &str)| {
        let features = grid.compute_features(&OpaqueImage::open(path).ok()?);
        Some((features, label.chars().collect::<Vec<_>>()))
    };
    let (features, labels): (Vec<_>, Vec<_>) =
        labelled_paths.par_iter().take(count).filter_map(compute_features).unzip();
    grid.locate_characters(&features, &labels)
}

/// Returns the range along `axis` in which the `inks` of the thumbnails vary, plus one cell per side.
fn find_varying_range(inks: &[Vec<[f32; 3]>], axis: usize) -> Range<f32> {
    let ([width, height], size) = (THUMBNAIL_SIZE, THUMBNAIL_SIZE[axis]);
    let mut profile = vec![0.0; size];
    for cell in 0..width * height {
        let mean = inks.iter().map(|ink| ink[cell][0]).sum::<f32>() / inks.len() as f32;
        let variance: f32 = inks.iter().map(|ink| (ink[cell][0] - mean).powi(2)).sum();
        profile[if axis == 0 { cell % width } else { cell / width }] += variance;
    }
    let [min, max] = [0.0, 1.0].map(|fraction| compute_quantile(profile.iter().copied(), fraction));
    let is_varying = |variance: &f32| *variance >= min + MARGIN_VARIANCE[axis] * (max - min);
    let start = profile.iter().position(is_varying).unwrap_or(0).saturating_sub(1);
    let end = profile.iter().rposition(is_varying).map_or(size, |last| size.min(last + 2));
    start as f32 / size as f32..end as f32 / size as f32
}
