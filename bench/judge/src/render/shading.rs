//! The four renderers: each colours a geometry buffer in its own way.

use gaptcha_hand::{Frame, Landmarks, Point};
use rand::RngExt;

use super::raster::{Fragment, GeometryBuffer};
use super::skeleton::Vector3;
use crate::imaging::Canvas;
use crate::random::SeededRng;
use crate::stream::TrackedFrame;

type Rgb = [f32; 3];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum RendererKind {
    /// Uniform fills, with optional outlines and cel shading.
    Flat,
    /// A uniform material under diffuse and specular light, with ambient occlusion.
    Shaded,
    /// The same light on procedural skin, with mottling, creases and nails.
    Textured,
    /// A photo of an open palm, warped onto the palm and each bone.
    PhotoWarped,
}

impl RendererKind {
    pub(crate) const ALL: [Self; 4] = [Self::Flat, Self::Shaded, Self::Textured, Self::PhotoWarped];
}

/// A renderer with one random style.
pub(super) struct HandShader {
    kind: RendererKind,
    skin: Rgb,
    /// In palm lengths; 0 for none.
    outline_width: f32,
    outline_gain: f32,
    light_direction: Vector3,
    /// The fraction of the light that depends on the normal.
    diffuse: f32,
    specular: f32,
    occlusion: f32,
    /// The radius, in palm lengths, over which capsules blend into one surface.
    smoothing: f32,
    mottling: f32,
    crease_depth: f32,
    has_nails: bool,
    texture_seed: u32,
    photo: Option<(Frame, Landmarks)>,
}

impl HandShader {
    /// Every kind takes its skin colour from `palm_photo` half of the time.
    pub(super) fn sample_style(
        kind: RendererKind,
        palm_photo: &TrackedFrame,
        rng: &mut SeededRng,
    ) -> Self {
        let photo = (
            palm_photo.decode_frame(),
            palm_photo.get_landmarks().expect("a palm photo has a hand"),
        );
        let (tone, red) = (rng.random::<f32>(), rng.random_range(0.0..0.1));
        let skin = if rng.random() {
            sample_bilinear(&photo.0, photo.1.palm_centre()).map(|value| 1.1 * value)
        } else {
            [1.0, 0.68 + 0.17 * tone - red, 0.52 + 0.24 * tone - red]
                .map(|ratio| ratio * (95.0 + 150.0 * tone))
        };
        let mut sample_optional = |probability: f64, min: f32, max: f32| {
            if rng.random_bool(probability) { rng.random_range(min..max) } else { 0.0 }
        };
        let is_flat = kind == RendererKind::Flat;
        let (x, y) = (sample_optional(1.0, -0.7, 0.7), sample_optional(1.0, -0.7, 0.2));
        Self {
            kind,
            skin,
            outline_width: sample_optional(if is_flat { 0.85 } else { 0.0 }, 0.01, 0.04),
            outline_gain: sample_optional(1.0, 0.2, 0.8),
            light_direction: [x, y, (1.0 - x * x - y * y).sqrt()],
            diffuse: match kind {
                RendererKind::Flat | RendererKind::PhotoWarped => sample_optional(0.4, 0.1, 0.35),
                RendererKind::Shaded | RendererKind::Textured => sample_optional(1.0, 0.35, 0.8),
            },
            specular: sample_optional(0.6, 5.0, 45.0),
            occlusion: sample_optional(0.7, 0.5, 2.5),
            smoothing: sample_optional(0.75, 0.01, 0.05),
            mottling: sample_optional(1.0, 0.03, 0.16),
            crease_depth: sample_optional(if is_flat { 0.3 } else { 0.8 }, 0.1, 0.35),
            has_nails: rng.random(),
            texture_seed: rng.random(),
            photo: (kind == RendererKind::PhotoWarped).then_some(photo),
        }
    }

    pub(super) fn draw_hand(
        &self,
        canvas: &mut Canvas,
        buffer: &GeometryBuffer,
        landmarks: &Landmarks,
        palm_length: f32,
    ) {
        let smooth =
            buffer.blur_depths((self.smoothing * palm_length) as usize, -0.05 * palm_length);
        let wide = buffer.blur_depths((0.12 * palm_length) as usize, 0.0);
        for (index, fragment) in
            buffer.fragments.iter().enumerate().filter(|(_, f)| f.coverage > 0.0)
        {
            let (x, y) = (buffer.left + index % buffer.width, buffer.top + index / buffer.width);
            let get_slope = |stride: usize| {
                (smooth[index.saturating_sub(stride)]
                    - smooth[(index + stride).min(smooth.len() - 1)])
                    / 2.0
            };
            let (dx, dy) = (get_slope(1), get_slope(buffer.width));
            let [light_x, light_y, light_z] = self.light_direction;
            let lambert = ((dx * light_x + dy * light_y + light_z)
                / (dx * dx + dy * dy + 1.0).sqrt())
            .max(0.0);
            let cavity = ((wide[index] - fragment.depth) / palm_length).clamp(0.0, 0.2);
            let palm_position = to_palm_coordinates(landmarks, Point::new(x as f32, y as f32));
            let light = (1.0 - self.diffuse + 1.1 * self.diffuse * lambert)
                * (1.0 - self.occlusion * cavity);
            let highlight = self.specular * lambert.powi(24);
            let colour = match (&self.photo, self.kind) {
                (Some(photo), _) => sample_photo(photo, fragment, palm_position)
                    .map(|value| value * (1.0 - self.diffuse * (1.0 - lambert))),
                (_, RendererKind::Flat) => {
                    let outline = (self.outline_width * palm_length + 0.5 - fragment.edge_distance)
                        .clamp(0.0, 1.0)
                        * f32::from(self.outline_width > 0.0);
                    let shade = 1.0
                        - self.diffuse * f32::from(lambert < 0.5)
                        - self.crease_depth * get_crease(fragment, palm_position).round();
                    self.skin
                        .map(|value| value * shade * (1.0 - outline * (1.0 - self.outline_gain)))
                }
                (_, RendererKind::Textured) => {
                    // Light that scatters under the skin keeps its shadows red.
                    let albedo = self.sample_skin(fragment, palm_position);
                    std::array::from_fn(|i| {
                        albedo[i] * (light + [0.25, 0.05, 0.0][i] * (1.0 - light)) + 0.5 * highlight
                    })
                }
                _ => self.skin.map(|value| value * light + highlight),
            };
            let pixel = &mut canvas.rgb[3 * (y * canvas.size.width as usize + x)..][..3];
            for (value, colour) in pixel.iter_mut().zip(colour) {
                *value = (f32::from(*value)
                    + (colour - f32::from(*value)) * fragment.coverage
                    + 0.5) as u8;
            }
        }
    }

    fn sample_skin(&self, fragment: &Fragment, palm_position: [f32; 2]) -> Rgb {
        let [u, v] = match fragment.joint {
            0 => palm_position,
            joint => [0.3 * (joint as f32 + fragment.along), 0.1 * fragment.across],
        };
        let sample_octave = |frequency: f32, seed: u32| {
            sample_value_noise(u * frequency, v * frequency, self.texture_seed ^ seed)
        };
        let mottle = self.mottling
            * (sample_octave(5.0, 1) + 0.6 * sample_octave(14.0, 2) + 0.5 * sample_octave(45.0, 3));
        let redness = self.mottling * (sample_octave(4.0, 4) + 0.5 * f32::from(fragment.joint > 0));
        let is_nail = self.has_nails
            && fragment.joint > 0
            && fragment.joint.is_multiple_of(4)
            && fragment.along > 0.55
            && fragment.across.abs() < 0.6;
        let gain = 1.0 + mottle - self.crease_depth * get_crease(fragment, palm_position)
            + 0.15 * f32::from(is_nail);
        std::array::from_fn(|i| self.skin[i] * gain * (1.0 - [0.0, 0.6, 0.5][i] * redness))
    }
}

/// The coefficients of `point` on the axes from the wrist to the index and little knuckles.
fn to_palm_coordinates(landmarks: &Landmarks, point: Point) -> [f32; 2] {
    let [a, b, p] = [landmarks.0[5], landmarks.0[17], point].map(|point| point - landmarks.wrist());
    let determinant = a.x * b.y - a.y * b.x;
    [(p.x * b.y - p.y * b.x) / determinant, (a.x * p.y - a.y * p.x) / determinant]
}

/// From 0 to 1: the creases at the finger joints, and three lines on the palm.
fn get_crease(fragment: &Fragment, [u, v]: [f32; 2]) -> f32 {
    let distance = if fragment.joint > 0 {
        0.3 * (fragment.along - 0.12).abs()
    } else {
        let lines = [
            u + v - 0.8 - 0.15 * u * u,
            u + 1.35 * v - 0.72,
            (u - 0.75).hypot(1.2 * (v + 0.4)) - 0.6,
        ];
        lines.into_iter().map(f32::abs).fold(f32::MAX, f32::min)
    };
    (1.0 - distance / 0.025).max(0.0)
}

fn sample_photo(
    (photo, landmarks): &(Frame, Landmarks),
    fragment: &Fragment,
    [u, v]: [f32; 2],
) -> Rgb {
    let points = &landmarks.0;
    let point = if fragment.joint == 0 {
        // The forearm repeats the palm, since the photo may show a sleeve.
        let shift = (0.1 - u - v).max(0.0);
        let fold = 0.25 - (shift % 0.5 - 0.25).abs();
        let [u, v] = [u, v].map(|value| value + 0.5 * (shift + fold));
        let point = points[0] + (points[5] - points[0]) * u + (points[17] - points[0]) * v;
        landmarks.palm_centre() + (point - landmarks.palm_centre()) * 0.88
    } else {
        let (from, axis) =
            (points[fragment.joint - 1], points[fragment.joint] - points[fragment.joint - 1]);
        let normal =
            Point::new(-axis.y, axis.x) * (0.07 * landmarks.palm_length() / axis.length().max(1.0));
        from + axis * fragment.along.clamp(-0.3, 1.1) + normal * fragment.across
    };
    sample_bilinear(photo, point)
}

fn sample_bilinear(image: &Frame, point: Point) -> Rgb {
    let (width, height) = (image.size().width as usize, image.size().height as usize);
    let (x, y) =
        (point.x.max(0.0).min(width as f32 - 1.01), point.y.max(0.0).min(height as f32 - 1.01));
    let index = y as usize * width + x as usize;
    std::array::from_fn(|channel| {
        let corners = [0, 1, width, width + 1]
            .map(|offset| f32::from(image.rgb()[3 * (index + offset) + channel]));
        interpolate_corners(corners, x - x as usize as f32, y - y as usize as f32)
    })
}

/// Smooth noise from -1 to 1, with one random value per unit cell.
fn sample_value_noise(x: f32, y: f32, seed: u32) -> f32 {
    let (x, y) = (x + 1000.0, y + 1000.0);
    let (column, row) = (x as u32, y as u32);
    let corners = [(0, 0), (1, 0), (0, 1), (1, 1)].map(|(right, down)| {
        let hash = column.wrapping_add(right).wrapping_mul(0x9e37_79b1)
            ^ row.wrapping_add(down).wrapping_mul(0x85eb_ca77)
            ^ seed;
        (hash ^ hash >> 15).wrapping_mul(0xc2b2_ae3d) as i32 as f32 / i32::MAX as f32
    });
    interpolate_corners(corners, x - column as f32, y - row as f32)
}

fn interpolate_corners([a, b, c, d]: [f32; 4], right: f32, down: f32) -> f32 {
    (a + (b - a) * right) * (1.0 - down) + (c + (d - c) * right) * down
}
