//! A typical home-made text CAPTCHA, for trying the audit without a generator.

use std::f32::consts::TAU;
use std::path::Path;

use font8x8::legacy::BASIC_LEGACY;
use gaptcha_evaluation::create_seeded_rng;
use image::{Rgb, RgbImage};
use rand::{Rng, RngExt};
use rayon::prelude::*;

use crate::error::AuditError;
use crate::preprocess::{PreprocessedImage, QUANTIZATION_SCALE};

const ALPHABET: &[u8] = b"2345679ACEFHKMNPRTUVWXY";
const ANSWER_LENGTH: usize = 5;
const IMAGE_SIZE: [u32; 2] = [160, 50];
/// The distance between character centres, in pixels.
const CHARACTER_PITCH: f32 = 27.0;

/// Writes `count` images into `directory` as `ANSWER_n.png`: rotated, wavy characters under lines
/// and speckle.
pub fn write_demo_images(directory: &Path, count: usize, seed: u64) -> Result<(), AuditError> {
    (0..count).into_par_iter().try_for_each(|index| {
        let mut rng = create_seeded_rng(seed.rotate_left(32) ^ index as u64);
        let answer = [(); ANSWER_LENGTH].map(|()| ALPHABET[rng.random_range(0..ALPHABET.len())]);
        let path = directory.join(format!("{}_{index}.png", answer.escape_ascii()));
        let image = render_captcha(&answer, &mut rng);
        image.save(&path).map_err(|cause| AuditError::Unwritable { path, cause })
    })
}

struct PlacedGlyph {
    bitmap: PreprocessedImage,
    centre: [f32; 2],
    /// The sine and cosine of the rotation, in bitmap pixels per image pixel.
    rotation: (f32, f32),
}

impl PlacedGlyph {
    fn new(index: usize, character: u8, rng: &mut impl Rng) -> Self {
        let rows = BASIC_LEGACY[usize::from(character)];
        let bits = rows.iter().flat_map(|row| (0..8).map(move |bit| (row >> bit & 1) as i8));
        let values = bits.map(|bit| bit * QUANTIZATION_SCALE as i8).collect();
        let (sine, cosine) = rng.random_range(-0.35..0.35_f32).sin_cos();
        let scale = rng.random_range(3.2..4.2);
        Self {
            bitmap: PreprocessedImage { width: 8, height: 8, channels: 1, values },
            centre: [(index + 1) as f32 * CHARACTER_PITCH, 25.0]
                .map(|coordinate| coordinate + rng.random_range(-3.5..3.5)),
            rotation: (sine / scale, cosine / scale),
        }
    }

    fn compute_coverage(&self, x: f32, y: f32) -> f32 {
        let ((sine, cosine), x, y) = (self.rotation, x - self.centre[0], y - self.centre[1]);
        let point = [3.5 + cosine * x + sine * y, 3.5 + cosine * y - sine * x];
        let [value] = self.bitmap.sample_bilinear(point);
        4.0 * value - 1.7
    }
}

fn render_captcha(answer: &[u8], rng: &mut impl Rng) -> RgbImage {
    let glyphs: Vec<_> = answer
        .iter()
        .enumerate()
        .map(|(index, &code)| PlacedGlyph::new(index, code, rng))
        .collect();
    let [foreground, background] =
        [0.0..110.0, 200.0..255.0].map(|range| [(); 3].map(|()| rng.random_range(range.clone())));
    let [ripple, first_line, second_line] = [2.0, 12.0, 12.0].map(|amplitude: f32| {
        let (phase, period) = (rng.random_range(0.0..TAU), rng.random_range(8.0..30.0));
        (0..IMAGE_SIZE[0])
            .map(|x| amplitude * (phase + x as f32 / period).sin())
            .collect::<Vec<_>>()
    });
    RgbImage::from_fn(IMAGE_SIZE[0], IMAGE_SIZE[1], |x, y| {
        let (column, y) = (x as usize, y as f32);
        let text = glyphs.iter().map(|glyph| glyph.compute_coverage(x as f32, y + ripple[column]));
        let lines = [&first_line, &second_line].map(|line| 1.3 - (y - 25.0 - line[column]).abs());
        let speckle = if rng.random_bool(0.06) { 0.8 } else { 0.0 };
        let coverage = text.chain(lines).fold(speckle, f32::max).min(1.0);
        Rgb([0, 1, 2].map(|c| (background[c] + coverage * (foreground[c] - background[c])) as u8))
    })
}
