//! Local background subtraction, for images whose background colour changes between characters.

use image::RgbImage;

use super::compute_quantile;
use super::ink::{ColourVector, MIN_CONTRAST, dot, subtract_median};

/// The radius of the median filter, as a fraction of the image height. It must exceed the width of
/// a stroke, and stay under half that of a character's own background.
const RADIUS_FRACTION: f32 = 0.15;
/// The weight of the whole image's contrast in a column's, which keeps empty columns from being
/// amplified.
const GLOBAL_CONTRAST_WEIGHT: f32 = 0.15;

/// Returns how much closer a typical pixel of `image` is to its local background than to the median
/// colour, as a fraction of the contrast of the strokes.
pub(super) fn compute_background_variation(image: &RgbImage) -> f32 {
    let [global, local] = [subtract_median(image), subtract_background(image)];
    let compute_distance = |colours: &[ColourVector], fraction: f32| {
        compute_quantile(colours.iter().map(|&colour| dot(colour, colour)), fraction).sqrt()
    };
    let contrast = compute_distance(&local, 0.98).max(MIN_CONTRAST);
    (compute_distance(&global, 0.55) - compute_distance(&local, 0.55)) / contrast
}

/// Returns for each pixel, relative to the local contrast: its distance from the local background
/// colour, and how much darker than that it is.
pub(super) fn separate_local_ink(image: &RgbImage) -> Vec<[f32; 2]> {
    let (width, height) = (image.width() as usize, image.height() as usize);
    let differences = subtract_background(image);
    let mut energies = vec![0.0; width];
    for (index, &difference) in differences.iter().enumerate() {
        energies[index % width] += dot(difference, difference) / height as f32;
    }
    let compute_mean = |values: &[f32]| values.iter().sum::<f32>() / values.len() as f32;
    let (floor, radius) = (GLOBAL_CONTRAST_WEIGHT * compute_mean(&energies), height / 3);
    let compute_contrast = |x: usize| {
        let window = &energies[x.saturating_sub(radius)..width.min(x + radius + 1)];
        (compute_mean(window) + floor).sqrt().max(MIN_CONTRAST)
    };
    let contrasts: Vec<f32> = (0..width).map(compute_contrast).collect();
    let normalize = |(&difference, contrast): (&ColourVector, &f32)| {
        let ink = [dot(difference, difference).sqrt(), dot(difference, [-0.577; 3])];
        ink.map(|value| 0.8 * value / contrast)
    };
    differences.iter().zip(contrasts.iter().cycle()).map(normalize).collect()
}

/// Subtracts the per-channel median of a square window, which follows the edges between
/// backgrounds and ignores strokes. The histogram slides along each row (Huang, Yang and Tang, 1979).
fn subtract_background(image: &RgbImage) -> Vec<ColourVector> {
    let (width, height) = (image.width() as usize, image.height() as usize);
    let radius = (RADIUS_FRACTION * height as f32).ceil() as usize;
    let pixels = image.as_raw().as_chunks::<3>().0;
    let mut differences = vec![[0.0; 3]; pixels.len()];
    for (y, channel) in (0..height).flat_map(|y| (0..3).map(move |channel| (y, channel))) {
        let rows = y.saturating_sub(radius)..height.min(y + radius + 1);
        let mut window = SlidingMedian::new();
        for right in 0..width + radius {
            let left = right.checked_sub(2 * radius + 1);
            for (x, delta) in [((right < width).then_some(right), 1), (left, -1)] {
                let Some(x) = x else { continue };
                rows.clone().for_each(|row| window.update(pixels[row * width + x][channel], delta));
            }
            if let Some(index) = right.checked_sub(radius).map(|x| y * width + x) {
                differences[index][channel] =
                    f32::from(pixels[index][channel]) - window.find_median();
            }
        }
    }
    differences
}

struct SlidingMedian {
    histogram: [i32; 256],
    count: i32,
    /// The previous median, and the number of values under it.
    median: usize,
    lower_count: i32,
}

impl SlidingMedian {
    fn new() -> Self {
        Self { histogram: [0; 256], count: 0, median: 0, lower_count: 0 }
    }

    fn update(&mut self, value: u8, delta: i32) {
        self.histogram[usize::from(value)] += delta;
        self.count += delta;
        self.lower_count += delta * i32::from(usize::from(value) < self.median);
    }

    fn find_median(&mut self) -> f32 {
        while self.lower_count > self.count / 2 {
            self.median -= 1;
            self.lower_count -= self.histogram[self.median];
        }
        while self.lower_count + self.histogram[self.median] <= self.count / 2 {
            self.lower_count += self.histogram[self.median];
            self.median += 1;
        }
        self.median as f32
    }
}

#[cfg(test)]
mod tests {
    use image::Rgb;
    use rand::RngExt;

    use super::*;

    #[test]
    fn the_sliding_median_equals_the_median_of_each_window() {
        let mut rng = gaptcha_evaluation::create_seeded_rng(1);
        for (width, height) in [(1, 1), (2, 12), (17, 21), (9, 3)] {
            let image = RgbImage::from_fn(width, height, |_, _| Rgb(rng.random()));
            let radius = (RADIUS_FRACTION * height as f32).ceil() as u32;
            for ((x, y, pixel), actual) in image.enumerate_pixels().zip(subtract_background(&image))
            {
                let window = image
                    .enumerate_pixels()
                    .filter(|p| p.0.abs_diff(x).max(p.1.abs_diff(y)) <= radius);
                let mut values: Vec<u8> = window.map(|(_, _, pixel)| pixel[1]).collect();
                values.sort_unstable();
                assert_eq!(actual[1], f32::from(pixel[1]) - f32::from(values[values.len() / 2]));
            }
        }
    }

    #[test]
    fn strokes_on_different_backgrounds_become_ink() {
        let tiles = [([250, 0, 20], [50, 90, 20]), ([20, 200, 20], [20, 200, 220])];
        let image = RgbImage::from_fn(64, 32, |x, _| {
            let (background, stroke) = tiles[x as usize / 32];
            Rgb(if (15..18).contains(&(x % 32)) { stroke } else { background })
        });
        assert!(compute_background_variation(&image) > 0.7);
        let ink = separate_local_ink(&image);
        assert!([16, 48].iter().all(|&x| ink[x][0] > 1.5), "{:?}", [ink[16], ink[48]]);
        assert!([4, 31, 32, 60].iter().all(|&x| ink[x][0] == 0.0));
    }
}
