//! A jointed hand. Lengths are in palm lengths; x is right, y is down and z is toward the camera.

use gaptcha_hand::{Landmarks, Pose};
use rand::RngExt;

use crate::random::SeededRng;

pub(super) type Vector3 = [f32; 3];

const KNUCKLES: [Vector3; 4] =
    [[-0.3, -0.95, 0.0], [-0.06, -1.0, 0.0], [0.16, -0.94, 0.0], [0.36, -0.83, 0.0]];
const BONE_LENGTHS: [[f32; 3]; 4] =
    [[0.41, 0.24, 0.2], [0.45, 0.28, 0.21], [0.42, 0.26, 0.2], [0.33, 0.2, 0.18]];
/// Each finger's direction when spread, in radians clockwise from up.
const SPREAD_ANGLES: [f32; 4] = [-0.2, 0.0, 0.17, 0.42];
/// The flexion of a finger's three joints in a fist, in radians.
const FIST_ANGLES: [f32; 3] = [1.55, 1.75, 0.75];
const THUMB_BASE: Vector3 = [-0.26, -0.17, 0.05];
const THUMB_OPEN: [Vector3; 3] = [[-0.52, -0.38, 0.1], [-0.73, -0.58, 0.12], [-0.92, -0.72, 0.12]];
const THUMB_EXTENDED: [Vector3; 3] =
    [[-0.55, -0.33, 0.1], [-0.85, -0.46, 0.12], [-1.1, -0.5, 0.12]];
const THUMB_OVER_FINGERS: [Vector3; 3] =
    [[-0.42, -0.44, 0.25], [-0.24, -0.66, 0.52], [0.04, -0.72, 0.62]];
const THUMB_ON_PALM: [Vector3; 3] = [[-0.38, -0.42, 0.2], [-0.14, -0.57, 0.32], [0.12, -0.6, 0.32]];

/// The joint parameters of one hand shape.
#[derive(Clone, Copy)]
pub(super) struct Articulation {
    /// From 0 (straight) to 1 (curled), index finger first.
    curls: [f32; 4],
    spread: f32,
    thumb: [Vector3; 3],
    /// Roll, yaw and pitch, in radians.
    pub(super) orientation: [f32; 3],
}

impl Articulation {
    /// One of the default poses, with random variation. Any other pose gives an open palm.
    pub(super) fn sample_for_pose(pose: Pose, rng: &mut SeededRng) -> Self {
        let (curls, thumb, roll) = match pose {
            Pose::Fist => ([1.0; 4], THUMB_OVER_FINGERS, 0.0),
            Pose::One => ([0.0, 1.0, 1.0, 1.0], THUMB_OVER_FINGERS, 0.1),
            Pose::Two => ([0.0, 0.0, 1.0, 1.0], THUMB_OVER_FINGERS, 0.05),
            Pose::Three => ([0.0, 0.0, 0.0, 1.0], THUMB_ON_PALM, 0.0),
            Pose::Four => ([0.0; 4], THUMB_ON_PALM, 0.0),
            Pose::Ell => ([0.0, 1.0, 1.0, 1.0], THUMB_EXTENDED, 0.15),
            Pose::Call => ([1.0, 1.0, 1.0, 0.0], THUMB_EXTENDED, 0.55),
            Pose::ThumbsUp => ([1.0; 4], THUMB_EXTENDED, 1.15),
            _ => ([0.0; 4], THUMB_OPEN, 0.0),
        };
        let mut jitter = |value: f32, amount: f32| value + amount * rng.random_range(-1.0..1.0);
        Self {
            curls: curls.map(|curl| jitter(0.04 + 0.94 * curl, 0.04)),
            spread: jitter(1.0, 0.25),
            thumb: thumb.map(|joint| joint.map(|value| jitter(value, 0.025))),
            orientation: [jitter(roll, 0.12), jitter(0.0, 0.2), jitter(0.0, 0.12)],
        }
    }

    /// Interpolates toward `target`. `weights` apply to the four fingers, the thumb and the rest.
    pub(super) fn interpolate(&self, target: &Self, weights: [f32; 6]) -> Self {
        let lerp = |from: f32, to: f32, part: usize| from + (to - from) * weights[part];
        Self {
            curls: std::array::from_fn(|i| lerp(self.curls[i], target.curls[i], i)),
            spread: lerp(self.spread, target.spread, 5),
            thumb: std::array::from_fn(|i| {
                std::array::from_fn(|axis| lerp(self.thumb[i][axis], target.thumb[i][axis], 4))
            }),
            orientation: std::array::from_fn(|i| {
                lerp(self.orientation[i], target.orientation[i], 5)
            }),
        }
    }

    pub(super) fn add_curls(&mut self, offsets: [f32; 4]) {
        self.curls = std::array::from_fn(|i| self.curls[i] + offsets[i]);
    }

    /// The 21 landmarks and then the far end of the forearm, relative to the palm's centre.
    pub(super) fn compute_joints(
        &self,
        palm_width: f32,
        finger_length: f32,
    ) -> [Vector3; Landmarks::COUNT + 1] {
        let mut joints = [[0.0; 3]; Landmarks::COUNT + 1];
        joints[1] = THUMB_BASE;
        joints[2..5].copy_from_slice(&self.thumb);
        joints[Landmarks::COUNT] = [0.1, 4.0, -0.3];
        for finger in 0..4 {
            let (mut joint, mut flexion) = (KNUCKLES[finger], 0.0f32);
            let curl = self.curls[finger];
            let (sin, cos) =
                (SPREAD_ANGLES[finger] * (self.spread * (1.0 - curl) + 0.5 * curl)).sin_cos();
            joints[5 + 4 * finger] = joint;
            for bone in 0..3 {
                flexion += curl * FIST_ANGLES[bone];
                let direction = [sin * flexion.cos(), -cos * flexion.cos(), flexion.sin()];
                joint = std::array::from_fn(|axis| {
                    joint[axis] + direction[axis] * BONE_LENGTHS[finger][bone] * finger_length
                });
                joints[6 + 4 * finger + bone] = joint;
            }
        }
        let [roll, yaw, pitch] = self.orientation.map(f32::sin_cos);
        let rotate =
            |a: f32, b: f32, (sin, cos): (f32, f32)| (a * cos - b * sin, a * sin + b * cos);
        joints.map(|[x, y, z]| {
            let (y, z) = rotate(y + 0.74, z, pitch);
            let (x, z) = rotate(x * palm_width, z, yaw);
            let (x, y) = rotate(x, y, roll);
            [x, y, z]
        })
    }
}
