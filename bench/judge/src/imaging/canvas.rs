//! Draws images under a similarity transform.

use gaptcha_hand::{Frame, Point, Size};

/// Maps the image's pixel `source` to the canvas's pixel `target`.
#[derive(Clone, Copy)]
pub(crate) struct Placement {
    pub(crate) source: Point,
    pub(crate) target: Point,
    pub(crate) scale: f32,
    pub(crate) rotation: f32,
    pub(crate) is_mirrored: bool,
}

#[derive(Clone)]
pub(crate) struct Canvas {
    pub(crate) size: Size,
    pub(crate) rgb: Vec<u8>,
}

impl Placement {
    pub(crate) fn new(source: Point, target: Point, scale: f32) -> Self {
        Self { source, target, scale, rotation: 0.0, is_mirrored: false }
    }

    /// Fills a canvas of `size` with an image, cropped around `focus` as far as its edges allow.
    pub(crate) fn cover_canvas(image: Size, focus: Point, size: Size) -> Self {
        let (corner, target) = (get_centre(image) * 2.0, get_centre(size));
        let scale = (target.x / corner.x).max(target.y / corner.y) * 2.0;
        let half = target / scale;
        let x = focus.x.max(half.x).min(corner.x - half.x);
        let y = focus.y.max(half.y).min(corner.y - half.y);
        Self::new(Point::new(x, y), target, scale)
    }

    pub(crate) fn map_point(self, point: Point) -> Point {
        self.target + self.mirror_offset(point - self.source).rotated(self.rotation) * self.scale
    }

    fn unmap_offset(self, offset: Point) -> Point {
        self.mirror_offset(offset.rotated(-self.rotation) / self.scale)
    }

    fn mirror_offset(self, offset: Point) -> Point {
        Point::new(if self.is_mirrored { -offset.x } else { offset.x }, offset.y)
    }
}

pub(crate) fn get_centre(size: Size) -> Point {
    Point::new(size.width as f32, size.height as f32) / 2.0
}

impl Canvas {
    pub(crate) fn new(size: Size) -> Self {
        Self { size, rgb: vec![0; (size.width * size.height * 3) as usize] }
    }

    pub(crate) fn from_frame(frame: &Frame) -> Self {
        Self { size: frame.size(), rgb: frame.rgb().to_vec() }
    }

    /// A canvas of `size` that the centre of `image` covers.
    pub(crate) fn from_background(image: &Frame, size: Size) -> Self {
        let mut canvas = Self::new(size);
        let placement = Placement::cover_canvas(image.size(), get_centre(image.size()), size);
        canvas.draw_image(image, None, placement, 1.0);
        canvas
    }

    /// Draws `image`, reflected at its edges so that it fills the canvas. With a `mask` of one
    /// opacity per pixel, it draws only the masked pixels, without reflection.
    pub(crate) fn draw_image(
        &mut self,
        image: &Frame,
        mask: Option<&[u8]>,
        placement: Placement,
        opacity: f32,
    ) {
        const ONE: i32 = 1 << 16;
        let (width, height) = (image.size().width as i32, image.size().height as i32);
        let to_fixed_point =
            |point: Point| [(point.x * ONE as f32) as i32, (point.y * ONE as f32) as i32];
        let [dx, dy] = to_fixed_point(placement.unmap_offset(Point::new(1.0, 0.0)));
        let opacity = (opacity * 256.0) as u32;
        for (row, pixels) in self.rgb.chunks_exact_mut(3 * self.size.width as usize).enumerate() {
            let start = placement.unmap_offset(Point::new(0.0, row as f32) - placement.target);
            let [x, y] = to_fixed_point(placement.source + start);
            for (column, pixel) in (0..).zip(pixels.as_chunks_mut::<3>().0) {
                let (x, y) = (x + column * dx, y + column * dy);
                let inside = (
                    reflect_position(x, (width - 1) * ONE),
                    reflect_position(y, (height - 1) * ONE),
                );
                let index = ((inside.1 >> 16) * width + (inside.0 >> 16)) as usize;
                let weight = match mask {
                    Some(mask) if inside != (x, y) || mask[index] == 0 => continue,
                    Some(mask) => opacity * u32::from(mask[index]) / 255,
                    None => opacity,
                };
                let [right, down] =
                    [inside.0, inside.1].map(|position| u64::from((position >> 8) as u8));
                let sample_row = |index: usize| {
                    let pair = &image.rgb()[3 * index..][..6];
                    lerp_packed_rgb(pack_rgb(pair), pack_rgb(&pair[3..]), right)
                };
                let mut colour =
                    lerp_packed_rgb(sample_row(index), sample_row(index + width as usize), down);
                if weight < 256 {
                    colour = lerp_packed_rgb(pack_rgb(pixel), colour, u64::from(weight));
                }
                *pixel = [colour as u8, (colour >> 16) as u8, (colour >> 32) as u8];
            }
        }
    }
}

fn reflect_position(position: i32, limit: i32) -> i32 {
    if (0..limit).contains(&position) {
        return position;
    }
    let folded = position.rem_euclid(2 * limit);
    folded.min(2 * limit - 1 - folded)
}

/// A pixel's channels 16 bits apart, so that one multiplication scales all three.
fn pack_rgb(pixel: &[u8]) -> u64 {
    u64::from(pixel[0]) | u64::from(pixel[1]) << 16 | u64::from(pixel[2]) << 32
}

fn lerp_packed_rgb(a: u64, b: u64, weight: u64) -> u64 {
    (a * (256 - weight) + b * weight + 0x80_0080_0080) >> 8 & 0xff_00ff_00ff
}
