//! Renders a preprocessed image into the network's input: with fixed transforms for prediction, and
//! with random ones for training.

use gaptcha_nn::train::TensorShape;
use rand::{Rng, RngExt};

use crate::preprocess::{ImageNormalizer, PreprocessedImage};

/// The spacing of the elastic warp's control points, in pixels: about one character.
const MESH_SPACING: usize = 16;

/// An affine map from the input to the image, about their centres, in input pixels.
#[derive(Clone, Copy)]
pub(super) struct AffineView {
    scale: [f32; 2],
    shear: [f32; 2],
    shift: [f32; 2],
}

impl AffineView {
    /// The plain view, then others that meet the pooling layers at other offsets. All sample between
    /// pixels, to be as blurred as the warped training images.
    pub(super) const TEST_VIEWS: [Self; 9] = [
        Self::without_shear([1.0, 1.0], [0.25, 0.25]),
        Self::without_shear([1.0, 1.0], [1.25, 1.25]),
        Self::without_shear([1.0, 1.0], [-1.75, -0.75]),
        Self::without_shear([1.04, 0.96], [0.0, -0.5]),
        Self::without_shear([1.02, 1.05], [-1.0, 0.5]),
        Self::without_shear([1.06, 1.0], [0.5, -1.25]),
        Self::without_shear([0.98, 0.97], [0.0, 1.0]),
        Self { shear: [0.08, 0.0], ..Self::without_shear([1.03, 1.03], [1.0, -0.5]) },
        Self { shear: [-0.08, 0.0], ..Self::without_shear([1.03, 1.0], [-0.5, 0.75]) },
    ];

    const fn without_shear(scale: [f32; 2], shift: [f32; 2]) -> Self {
        Self { scale, shear: [0.0; 2], shift }
    }

    pub(super) fn render_input(
        self,
        image: &PreprocessedImage,
        normalizer: &ImageNormalizer,
        input: &mut [f32],
    ) {
        self.warp_image(image, normalizer, || [0.0; 2], input);
    }

    /// Renders through a mesh. `displace` gives the offset of each control point.
    fn warp_image(
        self,
        image: &PreprocessedImage,
        normalizer: &ImageNormalizer,
        mut displace: impl FnMut() -> [f32; 2],
        input: &mut [f32],
    ) {
        let TensorShape { height, width, channels } = normalizer.input_shape;
        let mut map_point = |column: usize, row: usize| {
            let point = [
                (column * MESH_SPACING) as f32 + 0.5 - width as f32 / 2.0,
                (row * MESH_SPACING) as f32 + 0.5 - height as f32 / 2.0,
            ];
            let (offset, size) = (displace(), [image.width, image.height]);
            [0, 1].map(|axis| {
                let linear = self.scale[axis] * point[axis] + self.shear[axis] * point[1 - axis];
                (linear + self.shift[axis] + offset[axis]) * normalizer.storage_scale
                    + size[axis] as f32 / 2.0
            })
        };
        let mut map_row =
            |row| (0..=width.div_ceil(MESH_SPACING)).map(|column| map_point(column, row)).collect();
        let mesh: Vec<Vec<[f32; 2]>> =
            (0..=height.div_ceil(MESH_SPACING)).map(&mut map_row).collect();
        for (y, line) in input.chunks_exact_mut(width * channels).enumerate() {
            let (above, below) = (&mesh[y / MESH_SPACING], &mesh[y / MESH_SPACING + 1]);
            for (column, span) in line.chunks_mut(MESH_SPACING * channels).enumerate() {
                let [left, right] = [column, column + 1].map(|column| {
                    interpolate_points(above[column], below[column], y % MESH_SPACING)
                });
                match channels {
                    1 => sample_span::<1>(image, left, right, span),
                    3 => sample_span::<3>(image, left, right, span),
                    _ => sample_span::<6>(image, left, right, span),
                }
            }
        }
    }
}

/// Renders `image` with a random warp and contrast. `strength` runs from 0 to 1.
pub(super) fn render_augmented(
    image: &PreprocessedImage,
    normalizer: &ImageNormalizer,
    strength: f32,
    rng: &mut impl Rng,
    input: &mut [f32],
) {
    let mut jitter = |max: f32| strength * max * rng.random_range(-1.0..1.0_f32);
    // Zooming out slightly on average keeps the outer characters inside the input.
    let view = AffineView {
        scale: [1.0 + strength * 0.03 + jitter(0.05), 1.0 + strength * 0.01 + jitter(0.07)],
        shear: [jitter(0.12), jitter(0.025)],
        shift: [jitter(3.0), jitter(1.5)],
    };
    let contrast = 1.0 + jitter(0.25);
    view.warp_image(image, normalizer, || [jitter(0.7), jitter(0.7)], input);
    input.iter_mut().for_each(|value| *value *= contrast);
}

/// Samples an image of `N` channels from one control point to the next.
fn sample_span<const N: usize>(
    image: &PreprocessedImage,
    start: [f32; 2],
    end: [f32; 2],
    span: &mut [f32],
) {
    for (x, pixel) in span.as_chunks_mut::<N>().0.iter_mut().enumerate() {
        *pixel = image.sample_bilinear(interpolate_points(start, end, x));
    }
}

fn interpolate_points(start: [f32; 2], end: [f32; 2], pixel_offset: usize) -> [f32; 2] {
    let fraction = pixel_offset as f32 / MESH_SPACING as f32;
    [0, 1].map(|axis| start[axis] + fraction * (end[axis] - start[axis]))
}
