//! The rotated square region of interest that a network takes as input.

use crate::point::InCrop;
use crate::{Finger, Landmarks, Point};

/// The least side of a hand's region, relative to the distance between its outer knuckles, and to
/// the thumb tip's offset from the centre. Neither binds for an open hand that faces the camera.
const MIN_SIDE_PER_KNUCKLE_SPAN: f32 = 3.2;
const MIN_SIDE_PER_THUMB_OFFSET: f32 = 2.3;

/// A square region of interest, which may extend past the frame's edges.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Roi {
    /// The centre, in frame pixels.
    pub centre: Point,
    /// The length of a side, in pixels.
    pub side_length: f32,
    /// The clockwise rotation, in radians.
    pub rotation: f32,
    /// Whether left and right are swapped.
    pub mirrored: bool,
}

impl Roi {
    /// The crop that the landmark model was trained on: upright, and twice the size of the bounding
    /// box of the palm and the first joints, which finger motion changes little. That box shrinks
    /// when the knuckles face the camera, so the hand's width and the thumb set a lower bound.
    pub fn from_landmarks(landmarks: &Landmarks) -> Self {
        const STABLE_INDICES: [usize; 12] = [0, 1, 2, 3, 5, 6, 9, 10, 13, 14, 17, 18];
        let fingers = [Finger::Index, Finger::Middle, Finger::Middle, Finger::Ring];
        let knuckles = Point::mean(fingers.map(|finger| landmarks.knuckle(finger)));
        let across = landmarks.knuckle(Finger::Index) - landmarks.knuckle(Finger::Little);
        let along = knuckles - landmarks.wrist();
        let normal = Point::new(across.y, -across.x);
        // 0 for a palm that faces the camera, and 1 if only its knuckles do.
        let foreshortening =
            (1.0 - along.dot(normal).abs() / across.dot(across).max(1e-6)).max(0.0);
        // A foreshortened palm's axis is mostly noise, so the normal of the knuckles takes over.
        let normal_weight = (2.0 * foreshortening).copysign(along.dot(normal));
        let rotation = (along + normal * normal_weight).tilt();
        let (low, high) = Point::bounds(STABLE_INDICES.map(|i| landmarks.0[i].rotated(-rotation)));
        let (middle, extent) = (Point::mean([low, high]), high - low);
        let centre = (middle - Point::new(0.0, 0.1 * extent.y)).rotated(rotation);
        let thumb = (landmarks.tip(Finger::Thumb) - centre).rotated(-rotation);
        let side_length = (2.0 * extent.x.max(extent.y))
            .max(MIN_SIDE_PER_KNUCKLE_SPAN * across.length())
            .max(MIN_SIDE_PER_THUMB_OFFSET * thumb.x.abs().max(thumb.y.abs()));
        Self { centre, side_length, rotation, mirrored: false }
    }

    pub(crate) fn to_frame(self, point: Point<InCrop>) -> Point {
        let x = if self.mirrored { 0.5 - point.x } else { point.x - 0.5 };
        self.centre + Point::new(x, point.y - 0.5).rotated(self.rotation) * self.side_length
    }
}

#[cfg(test)]
mod tests {
    use std::f32::consts::FRAC_PI_2;

    use super::*;

    #[test]
    fn maps_a_crop_corner_through_rotation_and_mirroring() {
        let centre = Point::new(100.0, 50.0);
        for (rotation, mirrored, x, y) in
            [(0.0, false, 90.0, 40.0), (0.0, true, 110.0, 40.0), (FRAC_PI_2, false, 110.0, 40.0)]
        {
            let roi = Roi { centre, side_length: 20.0, rotation, mirrored };
            let corner = roi.to_frame(Point::new(0.0, 0.0));
            assert!(corner.distance(Point::new(x, y)) < 1e-4, "{roi:?}: {corner:?}");
        }
    }

    #[test]
    fn rotates_with_the_hand() {
        let make_point = |i: usize| {
            Point::new(
                (i.div_ceil(4) * 9) as f32,
                -((i + 3) as f32 % 4.0 * 20.0) - i.min(1) as f32 * 90.0,
            )
        };
        let hand = Landmarks(std::array::from_fn(make_point));
        let before = Roi::from_landmarks(&hand);
        let after = Roi::from_landmarks(&hand.map(|point| point.rotated(1.0)));
        assert!((after.rotation - before.rotation - 1.0).abs() < 1e-4);
        assert!((after.side_length - before.side_length).abs() < 1e-2);
        assert!(after.centre.distance(before.centre.rotated(1.0)) < 1e-2);
    }
}
