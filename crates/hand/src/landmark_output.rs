//! The decoded output of the landmark model.

use crate::{AppearanceFeatures, Finger, Landmarks, Point, Roi, Size};

/// The size of the landmark model's input.
pub(crate) const INPUT_SIZE: Size = Size { width: 224, height: 224 };

/// The model's depths are this fraction of the scale of x and y (`normalize_z` in MediaPipe's graph).
const DEPTH_UNIT: f32 = 0.4;

/// The landmark model's output for one region of interest, before pose classification.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LandmarkOutput {
    /// The landmarks, in frame pixels.
    pub landmarks: Landmarks,
    /// Each landmark's depth behind the wrist, in frame pixels.
    pub depths: [f32; Landmarks::COUNT],
    /// The landmarks in metres from the hand's centre: along the frame's axes, then in depth.
    pub world_landmarks: [[f32; 3]; Landmarks::COUNT],
    /// The probability that the region contains a hand.
    pub presence: f32,
    /// The probability that it is the person's right hand.
    pub handedness: f32,
    /// Texture statistics of the hand.
    pub appearance: AppearanceFeatures,
}

impl LandmarkOutput {
    /// The exact output for a hand with these 3D `joints` under orthographic projection: x and y
    /// along the frame's axes, and z away from the camera.
    pub fn from_joints(joints: [[f32; 3]; Landmarks::COUNT]) -> Self {
        Self {
            landmarks: Landmarks(joints.map(|[x, y, _]| Point::new(x, y))),
            depths: joints.map(|[_, _, z]| z - joints[0][2]),
            world_landmarks: joints,
            presence: 1.0,
            handedness: 0.5,
            appearance: AppearanceFeatures::default(),
        }
    }

    pub(crate) fn decode(outputs: &[Vec<f32>], roi: Roi) -> Self {
        let (points, world) = (outputs[0].as_chunks::<3>().0, outputs[3].as_chunks::<3>().0);
        let crop_points =
            std::array::from_fn(|i| INPUT_SIZE.to_square(Point::new(points[i][0], points[i][1])));
        let depth_scale = roi.side_length / (INPUT_SIZE.long_side() * DEPTH_UNIT);
        let flip = if roi.mirrored { -1.0 } else { 1.0 };
        let decode_world_point = |i: usize| {
            let planar: Point = Point::new(world[i][0] * flip, world[i][1]).rotated(roi.rotation);
            [planar.x, planar.y, world[i][2]]
        };
        Self {
            landmarks: Landmarks(crop_points.map(|point| roi.to_frame(point))),
            depths: std::array::from_fn(|i| points[i][2] * depth_scale),
            world_landmarks: std::array::from_fn(decode_world_point),
            presence: outputs[1][0],
            handedness: 0.5 + (outputs[2][0] - 0.5) * flip,
            appearance: AppearanceFeatures::from_feature_maps(&outputs[4..], &crop_points),
        }
    }

    /// For each finger, the degrees between its metacarpal and the line from its knuckle to its
    /// tip. Unlike a sum of joint angles, this rises monotonically until the tip meets the palm.
    pub fn flexion_angles(&self) -> [f32; 5] {
        Finger::ALL.map(|finger| {
            let chain = finger.chain();
            // The thumb's first bone is mobile, and lies in the palm.
            let base = usize::from(finger == Finger::Thumb);
            let [from, knuckle, tip] =
                [chain[base], chain[base + 1], chain[4]].map(|i| self.world_landmarks[i]);
            let dot = |a: [f32; 3], b: [f32; 3], c: [f32; 3], d: [f32; 3]| {
                (0..3).map(|i| (b[i] - a[i]) * (d[i] - c[i])).sum::<f32>()
            };
            let lengths =
                (dot(from, knuckle, from, knuckle) * dot(knuckle, tip, knuckle, tip)).sqrt();
            let cosine = dot(from, knuckle, knuckle, tip) / lengths.max(f32::MIN_POSITIVE);
            cosine.clamp(-1.0, 1.0).acos().to_degrees()
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn flexion_ranges_from_straight_to_fully_folded() {
        let mut outputs = vec![vec![0.0; 63], vec![1.0], vec![0.9], vec![0.0; 63]];
        let tips = [
            [0.0, -3.0, 0.0],
            [0.0, -2.0, 0.0],
            [0.0, -1.0, 1.0],
            [1.0, -2.0, 0.0],
            [0.0, -0.5, 0.0],
        ];
        for (finger, tip) in Finger::ALL.into_iter().zip(tips) {
            let [_, knuckle, joint, _, end] = finger.chain();
            (outputs[3][knuckle * 3 + 1], outputs[3][joint * 3 + 1]) = (-1.0, -2.0);
            outputs[3][end * 3..][..3].copy_from_slice(&tip);
        }
        let centre = Point::new(0.0, 0.0);
        let roi = Roi { centre, side_length: 1.0, rotation: 0.7, mirrored: true };
        let output = LandmarkOutput::decode(&outputs, roi);
        assert_eq!(output.flexion_angles().map(f32::round), [0.0, 0.0, 90.0, 45.0, 180.0]);
        assert!((output.handedness - 0.1).abs() < 1e-6);
    }
}
