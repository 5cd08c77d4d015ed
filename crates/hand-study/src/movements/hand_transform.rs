//! A random change of person, viewpoint and tracker, applied to every frame of a training sequence.

use std::array::from_fn;

use gaptcha_hand::{Finger, Landmarks, Point};
use rand::{Rng, RngExt};

use crate::StoredHand;

pub(super) struct HandTransform {
    pub is_mirrored: bool,
    /// The mean offset of each landmark from the palm's centre, in pixels.
    mean_shape: Landmarks,
    /// Scales the landmarks' deviations from `mean_shape`: how far the fingers move.
    shape_gain: f32,
    /// Scales the palm's path: how far the arm moves.
    path_gain: f32,
    finger_scales: [f32; 5],
    /// The image shift per unit of depth, which approximates a small rotation out of the image plane.
    parallax: Point,
    /// The rows of a matrix that mirrors, stretches, shears and rotates the image.
    matrix: [Point; 2],
    /// A constant error of each landmark, in palm lengths.
    biases: [Point; Landmarks::COUNT],
    /// The bound of each frame's error, in palm lengths.
    noise: f32,
    /// The camera's motion, in pixels per second.
    drift: Point,
}

impl HandTransform {
    /// The mean shape is taken from `reference_frames`.
    pub(super) fn sample(reference_frames: &[Option<StoredHand>], rng: &mut impl Rng) -> Self {
        let shapes: Vec<_> = reference_frames
            .iter()
            .flatten()
            .map(|hand| centre_landmarks(&hand.landmarks))
            .collect();
        let is_mirrored = rng.random();
        let x_scale = rng.random_range(-0.2..0.2f32).exp() * if is_mirrored { -1.0 } else { 1.0 };
        let (shear, (sin, cos)) =
            (rng.random_range(-0.15..0.15), rng.random_range(-0.35..0.35f32).sin_cos());
        Self {
            is_mirrored,
            mean_shape: Landmarks(from_fn(|index| {
                Point::mean(shapes.iter().map(|shape| shape.0[index]))
            })),
            shape_gain: if shapes.is_empty() { 1.0 } else { rng.random_range(0.65..1.25) },
            path_gain: rng.random_range(-0.6..0.5f32).exp(),
            finger_scales: from_fn(|_| rng.random_range(0.85..1.15)),
            parallax: sample_offset(0.5, rng),
            matrix: [
                Point::new(x_scale * cos, shear * cos - sin),
                Point::new(x_scale * sin, shear * sin + cos),
            ],
            biases: from_fn(|_| sample_offset(0.06, rng)),
            noise: rng.random_range(0.0..0.05),
            drift: sample_offset(25.0, rng),
        }
    }

    pub(super) fn apply(&self, hand: &StoredHand, seconds: f32, rng: &mut impl Rng) -> Landmarks {
        let (shape, palm_length) =
            (centre_landmarks(&hand.landmarks), hand.landmarks.palm_length());
        let mut points: [Point; Landmarks::COUNT] = from_fn(|index| {
            let mean = self.mean_shape.0[index];
            mean + (shape.0[index] - mean) * self.shape_gain + self.parallax * hand.depths[index]
        });
        for (finger, scale) in Finger::ALL.into_iter().zip(self.finger_scales) {
            let [_, knuckle, joints @ ..] = finger.chain();
            for index in joints {
                points[index] = points[knuckle] + (points[index] - points[knuckle]) * scale;
            }
        }
        let centre = hand.landmarks.palm_centre() * self.path_gain + self.drift * seconds;
        Landmarks(from_fn(|index| {
            let point = centre
                + points[index]
                + (self.biases[index] + sample_offset(self.noise, rng)) * palm_length;
            Point::new(self.matrix[0].dot(point), self.matrix[1].dot(point))
        }))
    }
}

fn centre_landmarks(landmarks: &Landmarks) -> Landmarks {
    let centre = landmarks.palm_centre();
    landmarks.map(|point| point - centre)
}

/// A point whose coordinates are uniform within `bound` of zero.
fn sample_offset(bound: f32, rng: &mut impl Rng) -> Point {
    let bits: u32 = rng.random();
    Point::new(f32::from(bits as i16), f32::from((bits >> 16) as i16)) * (bound / 32768.0)
}
