//! Simulated poor lighting and poor cameras.

use std::borrow::Cow;

use gaptcha_hand::Frame;
use image::codecs::jpeg::JpegEncoder;
use image::{ImageFormat, ImageResult, imageops};
use rand::{Rng, RngExt};
use strum::{Display, VariantArray};

use crate::photo::{to_frame, to_image};

const JPEG_QUALITY: u8 = 90;
/// The blur's sigma as a fraction of the short side: 2 pixels in a photo of 512.
const BLUR_SIGMA_FRACTION: f32 = 1.0 / 256.0;
/// The weights of red, green and blue in luma (ITU-R BT.601).
const LUMA_WEIGHTS: [f32; 3] = [0.299, 0.587, 0.114];

/// An image corruption. Noise is Gaussian, with the stated sigma, on each channel of each pixel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, VariantArray)]
pub(super) enum ImageCondition {
    #[strum(to_string = "unchanged")]
    Unchanged,
    #[strum(to_string = "a third of the brightness")]
    Dim,
    #[strum(to_string = "a third, noise 1.5")]
    DimNoisy,
    #[strum(to_string = "a third, noise 3")]
    DimNoisier,
    #[strum(to_string = "noise 10")]
    Noisy,
    #[strum(to_string = "blur")]
    Blurred,
    #[strum(to_string = "orange cast")]
    OrangeCast,
    #[strum(to_string = "blue cast")]
    BlueCast,
    #[strum(to_string = "backlight")]
    Backlit,
    #[strum(to_string = "greyscale")]
    Greyscale,
    #[strum(to_string = "1.5 times the brightness")]
    Overexposed,
}

impl ImageCondition {
    /// Every condition, the unchanged photo first.
    pub(super) const ALL: &[Self] = Self::VARIANTS;

    /// Returns `frame` under this condition.
    pub(super) fn apply<'a>(self, frame: &'a Frame, rng: &mut impl Rng) -> Cow<'a, Frame> {
        let (gains, sigma) = match self {
            Self::Unchanged => return Cow::Borrowed(frame),
            Self::Blurred => {
                let sigma = BLUR_SIGMA_FRACTION * frame.size().short_side();
                return Cow::Owned(to_frame(imageops::fast_blur(&to_image(frame), sigma)));
            }
            Self::Dim => ([1.0 / 3.0; 3], 0.0),
            Self::DimNoisy => ([1.0 / 3.0; 3], 1.5),
            Self::DimNoisier => ([1.0 / 3.0; 3], 3.0),
            Self::Noisy => ([1.0; 3], 10.0),
            Self::OrangeCast => ([1.1, 0.85, 0.55], 0.0),
            Self::BlueCast => ([0.65, 0.9, 1.15], 0.0),
            Self::Backlit => ([0.3; 3], 1.5),
            Self::Greyscale => (LUMA_WEIGHTS, 0.0),
            Self::Overexposed => ([1.5; 3], 0.0),
        };
        let (size, mut rgb) = (frame.size(), frame.rgb().to_vec());
        for (y, row) in rgb.as_chunks_mut::<3>().0.chunks_mut(size.width as usize).enumerate() {
            for (x, pixel) in row.iter_mut().enumerate() {
                let mut levels =
                    [0, 1, 2].map(|channel| f32::from(pixel[channel]) * gains[channel]);
                if self == Self::Greyscale {
                    levels = [levels.iter().sum(); 3];
                } else if self == Self::Backlit {
                    let glare =
                        compute_glare(x as f32 / size.width as f32, y as f32 / size.height as f32);
                    levels = levels.map(|level| level + glare);
                }
                *pixel = levels.map(|level| {
                    let noise = if sigma > 0.0 { sigma * sample_gaussian(rng) } else { 0.0 };
                    (level + noise + 0.5) as u8
                });
            }
        }
        Cow::Owned(Frame::new(size, rgb))
    }

    /// Returns `frame` under this condition, after a JPEG round trip as a camera would add.
    pub(super) fn apply_and_compress(
        self,
        frame: &Frame,
        rng: &mut impl Rng,
    ) -> ImageResult<Frame> {
        let image = to_image(&self.apply(frame, rng));
        let mut jpeg = Vec::new();
        JpegEncoder::new_with_quality(&mut jpeg, JPEG_QUALITY).encode_image(&image)?;
        Ok(to_frame(image::load_from_memory_with_format(&jpeg, ImageFormat::Jpeg)?.into_rgb8()))
    }
}

/// The veiling glare of a window behind the person's head, at these fractions of the frame.
fn compute_glare(x: f32, y: f32) -> f32 {
    let squared_distance = (x - 0.5).powi(2) / 6.0 + y.powi(2);
    18.0 + 300.0 / (1.0 + 90.0 * squared_distance).powi(2)
}

/// The sum of eight uniform bytes, standardised: close to normal, from one random word.
fn sample_gaussian(rng: &mut impl Rng) -> f32 {
    let sum: u32 = rng.random::<u64>().to_le_bytes().into_iter().map(u32::from).sum();
    (sum as f32 - 8.0 * 127.5) / (8.0 * (256.0f32 * 256.0 - 1.0) / 12.0).sqrt()
}

#[cfg(test)]
mod tests {
    use gaptcha_evaluation::{SummaryStatistics, create_seeded_rng};
    use gaptcha_hand::Size;

    use super::*;

    #[test]
    fn noise_has_its_sigma_and_dimming_its_level() {
        let rng = &mut create_seeded_rng(1);
        let noise =
            SummaryStatistics::from_values((0..20_000).map(|_| sample_gaussian(rng).into()));
        assert!(noise.mean.abs() < 0.03 && (noise.deviation - 1.0).abs() < 0.03, "{noise:?}");
        let grey = Frame::new(Size { width: 64, height: 64 }, vec![150; 64 * 64 * 3]);
        let dim = ImageCondition::DimNoisier.apply_and_compress(&grey, rng).unwrap();
        let dim = SummaryStatistics::from_values(dim.rgb().iter().map(|&level| level.into()));
        assert!((dim.mean - 50.0).abs() < 1.0 && dim.deviation > 0.5, "{dim:?}");
    }

    #[test]
    fn greyscale_gives_luma_and_overexposure_clips() {
        let frame = Frame::new(Size { width: 1, height: 1 }, vec![200, 100, 50]);
        for (condition, expected) in
            [(ImageCondition::Greyscale, [124; 3]), (ImageCondition::Overexposed, [255, 150, 75])]
        {
            assert_eq!(condition.apply(&frame, &mut create_seeded_rng(1)).rgb(), expected);
        }
    }
}
