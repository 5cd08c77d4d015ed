//! The paper's denoising (section 4.1): Otsu's threshold, then three morphological operations.

use gaptcha_evaluation::{compute_histogram, compute_otsu_threshold};
use image::imageops::grayscale;
use image::{GrayImage, Luma};

use crate::dataset::{CalibrationSample, Preprocessor};
use crate::preprocess::{
    FULL_IMAGE, OpaqueImage, PreprocessedImage, QUANTIZATION_SCALE, compute_quantile,
    crop_and_resize,
};

/// The height of the paper's images, which its kernels are sized for.
const PAPER_IMAGE_HEIGHT: f32 = 50.0;
/// Wider images are compressed to this aspect ratio, to bound their memory.
const MAX_ASPECT: f32 = 16.0;
/// If morphology retains less of the foreground, the strokes are as thin as the noise lines.
const MIN_RETAINED_FRACTION: f32 = 0.25;
const BACKGROUND: u8 = 255;

pub(crate) struct Denoiser {
    height: f32,
    /// Whether this generator's strokes are thick enough for morphology.
    pub uses_morphology: bool,
}

impl Preprocessor for Denoiser {
    fn fit(calibration: &CalibrationSample) -> Self {
        let aspect =
            compute_quantile(calibration.images.iter().map(OpaqueImage::aspect_ratio), 0.5)
                .min(MAX_ASPECT);
        let height =
            PAPER_IMAGE_HEIGHT.min((calibration.max_image_bytes as f32 / aspect).sqrt().floor());
        let denoiser = Self { height, uses_morphology: true };
        let foreground =
            |image: &GrayImage| image.iter().filter(|&&value| value != BACKGROUND).count() as f32;
        let retained_fractions = calibration.images.iter().map(|image| {
            let [_, binary, .., clean] = denoiser.compute_stages(image);
            foreground(&clean) / foreground(&binary).max(1.0)
        });
        Self {
            uses_morphology: compute_quantile(retained_fractions, 0.2) >= MIN_RETAINED_FRACTION,
            height,
        }
    }

    fn preprocess(&self, image: &OpaqueImage) -> PreprocessedImage {
        let [_, binary, .., clean] = self.compute_stages(image);
        let image = if self.uses_morphology { clean } else { binary };
        let values = image
            .iter()
            .map(|&value| if value == BACKGROUND { 0 } else { QUANTIZATION_SCALE as i8 })
            .collect();
        PreprocessedImage {
            width: image.width() as usize,
            height: image.height() as usize,
            channels: 1,
            values,
        }
    }
}

impl Denoiser {
    /// Returns the greyscale, binarised, dilated, eroded and again dilated images. As in the
    /// paper's code, dilation grows the white background; the last one, 3 rows by 1 column, removes
    /// thin lines.
    pub(crate) fn compute_stages(&self, image: &OpaqueImage) -> [GrayImage; 5] {
        let width = (self.height * image.aspect_ratio().min(MAX_ASPECT)).round().max(1.0);
        let grey = grayscale(&crop_and_resize(
            &image.colour,
            &FULL_IMAGE,
            [width as usize, self.height as usize],
        ));
        let binary = binarise(&grey);
        let dilated =
            filter_along_axis(&filter_along_axis(&binary, [1, 0], u8::max), [0, 1], u8::max);
        let eroded =
            filter_along_axis(&filter_along_axis(&dilated, [1, 0], u8::min), [0, 1], u8::min);
        let clean = filter_along_axis(&eroded, [0, 1], u8::max);
        [grey, binary, dilated, eroded, clean]
    }
}

/// Binarises at Otsu's threshold. The smaller class is the foreground.
fn binarise(grey: &GrayImage) -> GrayImage {
    let threshold = compute_otsu_threshold(&compute_histogram(grey));
    let is_foreground_dark =
        2 * grey.iter().filter(|&&value| value <= threshold).count() <= grey.len();
    let mut binary = grey.clone();
    binary.iter_mut().for_each(|value| {
        *value = if (*value <= threshold) == is_foreground_dark { 0 } else { BACKGROUND }
    });
    binary
}

/// Combines each pixel with its two neighbours along one axis.
fn filter_along_axis(
    image: &GrayImage,
    [horizontal, vertical]: [u32; 2],
    combine: impl Fn(u8, u8) -> u8,
) -> GrayImage {
    let (width, height) = image.dimensions();
    GrayImage::from_fn(width, height, |x, y| {
        let before = image[(x.saturating_sub(horizontal), y.saturating_sub(vertical))][0];
        let after = image[((x + horizontal).min(width - 1), (y + vertical).min(height - 1))][0];
        Luma([combine(combine(before, after), image[(x, y)][0])])
    })
}

#[cfg(test)]
mod tests {
    use image::{Rgb, RgbImage};

    use super::*;

    #[test]
    fn morphology_removes_a_thin_line_and_keeps_a_stroke_in_either_polarity() {
        for (foreground, background) in [(60, 190), (200, 90)] {
            let is_foreground =
                |x, y| (20..22).contains(&y) || (40..46).contains(&x) && (10..40).contains(&y);
            let colour = RgbImage::from_fn(100, 50, |x, y| {
                Rgb([if is_foreground(x, y) { foreground } else { background } + x as u8 / 4; 3])
            });
            let stages = Denoiser { height: PAPER_IMAGE_HEIGHT, uses_morphology: true }
                .compute_stages(&colour.into());
            let [_, binary, .., clean] = stages;
            assert!(
                binary
                    .enumerate_pixels()
                    .all(|(x, y, value)| (value[0] == 0) == is_foreground(x, y))
            );
            let is_stroke = |x, y| (40..46).contains(&x) && (11..39).contains(&y);
            assert!(
                clean.enumerate_pixels().all(|(x, y, value)| (value[0] == 0) == is_stroke(x, y))
            );
        }
    }
}
