//! The degradations of a camera and of the widget: blur, exposure, colour, noise and JPEG.

use std::sync::LazyLock;

use jpeg_encoder::{ColorType, Encoder, SamplingFactor};
use rand::{RngExt, SeedableRng};

use super::canvas::Canvas;
use crate::random::{SeededRng, sample_normal};

/// Standard normal noise in 32nds, mostly in luminance. Each frame reads a random slice.
static NOISE_TABLE: LazyLock<Vec<i8>> = LazyLock::new(|| {
    let rng = &mut SeededRng::seed_from_u64(0);
    let sample_pixel = |_| {
        let luminance = sample_normal(rng);
        [(); 3].map(|()| (30.0 * luminance + rng.random_range(-18.0..18.0)) as i8)
    };
    (0..1 << 19).flat_map(sample_pixel).collect()
});

#[derive(Clone, Copy, Debug)]
pub(crate) struct CameraModel {
    /// Passes of a three-pixel binomial blur.
    pub(crate) blur_passes: u8,
    /// The gain of red, green and blue.
    pub(crate) gains: [f32; 3],
    /// Values over 1 darken the midtones.
    pub(crate) gamma: f32,
    /// The noise's standard deviation, in intensity levels.
    pub(crate) noise_sigma: f32,
    pub(crate) jpeg_quality: u8,
}

impl CameraModel {
    /// Only the widget's compression.
    pub(crate) const IDEAL: Self =
        Self { blur_passes: 0, gains: [1.0; 3], gamma: 1.0, noise_sigma: 0.0, jpeg_quality: 70 };

    /// Random blur, noise and compression.
    pub(crate) fn sample_degradation(rng: &mut SeededRng) -> Self {
        Self {
            blur_passes: rng.random_range(0..4u8).saturating_sub(1),
            noise_sigma: rng.random_range(-3.0f32..7.0).max(0.0),
            jpeg_quality: rng.random_range(40..=90),
            ..Self::IDEAL
        }
    }

    /// This camera with a random exposure, tone curve and colour cast.
    pub(crate) fn randomize_colours(self, rng: &mut SeededRng) -> Self {
        let exposure_range = if rng.random_bool(0.25) { 0.25f32..1.0 } else { 0.6..1.35 };
        let exposure = rng.random_range(exposure_range);
        let cast = 0.35 * rng.random::<f32>().powi(2);
        let gains = [(); 3].map(|()| exposure * (cast * rng.random_range(-1.0..1.0)).exp());
        let noise_sigma = self.noise_sigma * exposure.min(1.0).sqrt();
        Self { gains, gamma: rng.random_range(-0.35f32..0.45).exp(), noise_sigma, ..self }
    }

    /// The JPEG that the server would receive.
    pub(crate) fn capture_jpeg(self, canvas: Canvas, rng: &mut SeededRng) -> Vec<u8> {
        let Canvas { size, mut rgb } = canvas;
        for stride in [3, 3 * size.width as usize].repeat(self.blur_passes.into()) {
            let sharp = rgb.clone();
            let neighbours = sharp.iter().zip(&sharp[2 * stride..]);
            for (value, (&before, &after)) in rgb[stride..].iter_mut().zip(neighbours) {
                *value =
                    ((2 * u16::from(*value) + u16::from(before) + u16::from(after) + 2) / 4) as u8;
            }
        }
        if self.gains != [1.0; 3] || self.gamma != 1.0 {
            let curves: [[u8; 256]; 3] = self.gains.map(|gain| {
                std::array::from_fn(|value| {
                    ((value as f32 / 255.0).powf(self.gamma) * gain * 255.0).round() as u8
                })
            });
            for pixel in rgb.as_chunks_mut::<3>().0 {
                *pixel =
                    std::array::from_fn(|channel| curves[channel][usize::from(pixel[channel])]);
            }
        }
        let strength = (self.noise_sigma * 2.0) as i16;
        for chunk in rgb.chunks_mut(NOISE_TABLE.len() / 2) {
            let noise = &NOISE_TABLE[3 * rng.random_range(0..NOISE_TABLE.len() / 6)..];
            for (value, &noise) in chunk.iter_mut().zip(noise) {
                *value = (i16::from(*value) + ((i16::from(noise) * strength + 32) >> 6))
                    .clamp(0, 255) as u8;
            }
        }
        let mut jpeg = Vec::new();
        let mut encoder = Encoder::new(&mut jpeg, self.jpeg_quality);
        encoder.set_sampling_factor(SamplingFactor::R_4_2_0);
        let (width, height) = (size.width as u16, size.height as u16);
        encoder
            .encode(&rgb, width, height, ColorType::Rgb)
            .expect("the canvas has 3 bytes per pixel");
        jpeg
    }
}
