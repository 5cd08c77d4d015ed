//! The input vector of the pose model.
//!
//! The landmark model's x and y are accurate but foreshortened, and its two depth estimates fail on
//! different hands. So each distance is given three times, and training learns which to trust: in
//! the image plane, in the image with depth, and between world landmarks.

use crate::{Finger, LandmarkOutput, Landmarks, Point};

/// Landmark pairs whose distance is a feature. Distances do not depend on handedness or viewpoint.
#[rustfmt::skip]
const DISTANCE_PAIRS: [[usize; 2]; 55] = [
    // Between fingertips.
    [4, 8], [4, 12], [4, 16], [4, 20], [8, 12], [8, 16], [8, 20], [12, 16], [12, 20], [16, 20],
    // From each fingertip to the wrist, and to the finger's base.
    [0, 4], [0, 8], [0, 12], [0, 16], [0, 20], [1, 4], [5, 8], [9, 12], [13, 16], [17, 20],
    // From each middle joint to the wrist, and to the fingertip.
    [0, 6], [0, 10], [0, 14], [0, 18], [2, 4], [6, 8], [10, 12], [14, 16], [18, 20],
    // From the thumb to the fingers' joints.
    [4, 5], [4, 9], [4, 13], [4, 17], [4, 6], [4, 10], [4, 14], [4, 18], [4, 7], [4, 11],
    [3, 5], [3, 6], [3, 17], [2, 8], [2, 12], [2, 16], [2, 20],
    // The palm and the proximal phalanges, which indicate the foreshortening.
    [0, 5], [0, 9], [0, 17], [5, 17], [5, 6], [17, 18], [6, 10], [10, 14], [14, 18],
];

/// Landmark pairs whose direction relative to the camera is a feature: the thumb, three fingers,
/// the palm's axis and the line of the knuckles.
const DIRECTION_PAIRS: [[usize; 2]; 6] = [[2, 4], [5, 8], [9, 12], [17, 20], [0, 9], [17, 5]];

/// Distances are in units of this fraction of the skeleton's total length: about one palm length.
const UNIT_PER_SKELETON_LENGTH: f32 = 0.115;

type Joints = [[f32; 3]; Landmarks::COUNT];

/// A hand's shape and orientation, independent of its position and size.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PoseFeatures(pub [f32; PoseFeatures::COUNT]);

impl PoseFeatures {
    /// The length of the prefix that models trained by Gaptcha 0.1.0 take. It must never change.
    pub const PLANAR_COUNT: usize = Landmarks::COUNT * 2 + 4 + 10 + 5 + 5;
    /// The planar features, then distances in three spaces, then four values for each direction.
    pub const COUNT: usize =
        Self::PLANAR_COUNT + 3 * DISTANCE_PAIRS.len() + 4 * DIRECTION_PAIRS.len();
}

impl From<&LandmarkOutput> for PoseFeatures {
    fn from(output: &LandmarkOutput) -> Self {
        let planar = output.landmarks.0.map(|point| [point.x, point.y, 0.0]);
        let image: Joints = std::array::from_fn(|i| [planar[i][0], planar[i][1], output.depths[i]]);
        let world = &output.world_landmarks;
        let directions = DIRECTION_PAIRS.into_iter().flat_map(|pair| {
            let [in_plane, in_image, in_world] =
                [&planar, &image, world].map(|joints| compute_direction(joints, pair));
            // The x component is left out, since its sign depends on handedness.
            [in_plane[1], in_image[1], in_image[2], in_world[2]]
        });
        let values = compute_planar_features(&output.landmarks, output.flexion_angles())
            .chain([&planar, &image, world].into_iter().flat_map(compute_distances))
            .chain(directions);
        let mut features = [0.0; Self::COUNT];
        values.enumerate().for_each(|(index, value)| features[index] = value);
        Self(features)
    }
}

/// The upright landmarks, the palm's and the thumb's directions, the distances between the
/// fingertips and to the palm, and the flexion angles.
fn compute_planar_features(
    landmarks: &Landmarks,
    flexion_angles: [f32; 5],
) -> impl Iterator<Item = f32> + use<> {
    let centre = landmarks.palm_centre();
    let up = centre - landmarks.wrist();
    let spread = landmarks.0.iter().map(|p| (*p - centre).dot(*p - centre)).sum::<f32>();
    // The palm's length alone is a poor scale when the palm is foreshortened.
    let size = landmarks.palm_length().max((spread / Landmarks::COUNT as f32).sqrt()).max(1e-6);
    let rotation = -up.tilt();
    let upright = landmarks.map(|point| (point - centre).rotated(rotation) / size);
    let tips = Finger::ALL.map(|finger| upright.tip(finger));
    let gaps = (0..5).flat_map(move |a| (0..a).map(move |b| tips[a].distance(tips[b]) - 1.0));
    let thumb = landmarks.tip(Finger::Thumb) - landmarks.0[2];
    let directions = [up, thumb].map(|offset| Point::new(0.0, -1.0).rotated(offset.tilt()));
    (upright.0.into_iter().chain(directions).flat_map(|point| [point.x, point.y]))
        .chain(gaps)
        .chain(tips.map(|tip| tip.length() - 1.0))
        .chain(flexion_angles.map(|degrees| degrees / 90.0 - 1.0))
}

/// The normalised length of each of [`DISTANCE_PAIRS`], centred near zero.
fn compute_distances(joints: &Joints) -> [f32; DISTANCE_PAIRS.len()] {
    let measure_chain = |finger: Finger| -> f32 {
        finger.chain().array_windows().map(|&bone| compute_distance(joints, bone)).sum()
    };
    let skeleton_length: f32 = Finger::ALL.into_iter().map(measure_chain).sum();
    let unit = (skeleton_length * UNIT_PER_SKELETON_LENGTH).max(1e-6);
    DISTANCE_PAIRS.map(|pair| compute_distance(joints, pair) / unit - 0.8)
}

fn compute_distance(joints: &Joints, [from, to]: [usize; 2]) -> f32 {
    (0..3).map(|axis| (joints[to][axis] - joints[from][axis]).powi(2)).sum::<f32>().sqrt()
}

fn compute_direction(joints: &Joints, [from, to]: [usize; 2]) -> [f32; 3] {
    let length = compute_distance(joints, [from, to]).max(1e-6);
    std::array::from_fn(|axis| (joints[to][axis] - joints[from][axis]) / length)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn compute_features(joints: &Joints, transform: impl Fn([f32; 3]) -> [f32; 3]) -> PoseFeatures {
        PoseFeatures::from(&LandmarkOutput::from_joints(joints.map(transform)))
    }

    #[test]
    fn coincident_landmarks_give_finite_features() {
        let features = compute_features(&[[5.0; 3]; Landmarks::COUNT], |joint| joint);
        assert!(features.0.iter().all(|value| value.is_finite()));
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn spatial_features_ignore_position_scale_and_handedness(
            joints in prop::array::uniform21(prop::array::uniform3(-50.0..50f32)),
            (scale, shift) in (0.2..5f32, -300.0..300f32),
        ) {
            let expected = compute_features(&joints, |joint| joint);
            let actual =
                compute_features(&joints, |[x, y, z]| [-x, y, z].map(|v| v * scale + shift));
            for index in PoseFeatures::PLANAR_COUNT..PoseFeatures::COUNT {
                prop_assert!((actual.0[index] - expected.0[index]).abs() < 1e-3, "feature {index}");
            }
        }
    }
}
