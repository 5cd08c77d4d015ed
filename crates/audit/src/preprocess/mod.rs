//! Image decoding and normalisation, from a file to the few kilobytes that a recognizer keeps.

mod background;
mod ink;
mod layout;
mod localization;
mod normalizer;
mod opaque_image;
mod resize;
mod svg;

pub use layout::{FrameSequence, TextLayout};
pub(crate) use normalizer::ImageNormalizer;
pub(crate) use opaque_image::OpaqueImage;
pub(crate) use resize::{FULL_IMAGE, crop_and_resize};
pub(crate) use svg::{is_svg, read_svg_text};

/// Stored values per unit of the network's input.
pub(crate) const QUANTIZATION_SCALE: f32 = 32.0;

/// A quantized image with interleaved channels. Zero is the background.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct PreprocessedImage {
    pub width: usize,
    pub height: usize,
    pub channels: usize,
    pub values: Vec<i8>,
}

impl PreprocessedImage {
    /// Interpolates all `N` channels at a point. Pixel centres are at half-integer coordinates.
    #[inline(always)]
    pub(crate) fn sample_bilinear<const N: usize>(&self, [x, y]: [f32; 2]) -> [f32; N] {
        // The offset keeps coordinates positive, where a cast rounds down.
        const OFFSET: i32 = 1024;
        let split_coordinate = |coordinate: f32| {
            let shifted = coordinate + (OFFSET as f32 - 0.5);
            (shifted as i32 - OFFSET, shifted - shifted as i32 as f32)
        };
        let ((left, x_fraction), (top, y_fraction)) = (split_coordinate(x), split_coordinate(y));
        let pixels = self.values.as_chunks::<N>().0;
        let get_pixel = |x: i32, y: i32| {
            let (x, y) = (x as usize, y as usize);
            if x < self.width && y < self.height { pixels[y * self.width + x] } else { [0; N] }
        };
        let corners = [
            get_pixel(left, top),
            get_pixel(left + 1, top),
            get_pixel(left, top + 1),
            get_pixel(left + 1, top + 1),
        ];
        let lerp = |a: f32, b: f32, fraction: f32| a + fraction * (b - a);
        std::array::from_fn(|channel| {
            let [a, b, c, d] = corners.map(|corner| f32::from(corner[channel]));
            lerp(lerp(a, b, x_fraction), lerp(c, d, x_fraction), y_fraction) / QUANTIZATION_SCALE
        })
    }

    /// Returns the sum of squares of the first channel in each column.
    pub(crate) fn compute_column_energy(&self) -> Vec<f32> {
        let mut energies = vec![0.0; self.width];
        for row in self.values.chunks_exact(self.width * self.channels) {
            for (energy, &value) in energies.iter_mut().zip(row.iter().step_by(self.channels)) {
                *energy += f32::from(value).powi(2);
            }
        }
        energies
    }
}

/// Returns the value that `fraction` of the non-empty `values` lie below.
pub(crate) fn compute_quantile(values: impl IntoIterator<Item = f32>, fraction: f32) -> f32 {
    let mut values: Vec<f32> = values.into_iter().collect();
    let rank = ((values.len() - 1) as f32 * fraction).round() as usize;
    *values.select_nth_unstable_by(rank, f32::total_cmp).1
}
