//! A kinematic hand model: joint angles for each pose, and the 21 landmarks that follow from them.
//!
//! The hand's own frame has the wrist at the origin, x toward the thumb, y toward the fingers and z
//! out of the palm. Lengths are in palm lengths (wrist to middle knuckle), and angles in degrees.

use std::array::from_fn;

use gaptcha_hand::{Finger, Landmarks, Pose};
use rand::seq::IndexedRandom;
use rand::{Rng, RngExt};

use self::FingerState::{Curled as C, Extended as E, HalfCurled as H, Hooked as K, Opposed as O};
use self::ThumbState::{AcrossPalm, Adducted, Extended, Forward, OnFingers, Opposed};

/// The 3D position of each landmark.
pub type HandJoints = [[f32; 3]; Landmarks::COUNT];

/// The first joint of each finger, thumb first.
const BASE_POSITIONS: [[f32; 3]; 5] = [
    [0.27, 0.15, 0.1],
    [0.28, 0.97, 0.0],
    [0.04, 1.0, -0.02],
    [-0.17, 0.93, 0.02],
    [-0.36, 0.8, 0.08],
];
/// The three bones of each finger, from its base.
const BONE_LENGTHS: [[f32; 3]; 5] = [
    [0.36, 0.3, 0.25],
    [0.4, 0.24, 0.21],
    [0.44, 0.28, 0.22],
    [0.41, 0.26, 0.21],
    [0.32, 0.2, 0.19],
];
/// The azimuths of the index to little fingers when they touch, and when they are spread.
const CLOSED_AZIMUTHS: [f32; 4] = [-2.0, 0.0, 2.0, 4.0];
const SPREAD_AZIMUTHS: [f32; 4] = [18.0, 0.0, -14.0, -34.0];

/// One hand's proportions and joint angles.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct KinematicHand {
    /// The palm's width, relative to the mean hand's.
    pub palm_width: f32,
    /// Each finger's length relative to the mean hand's, thumb first.
    pub finger_lengths: [f32; 5],
    /// For each finger, each bone's azimuth (from y toward x) and elevation (toward z).
    pub bone_angles: [[[f32; 2]; 3]; 5],
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum FingerState {
    Extended,
    Curled,
    /// Around an object, or relaxed.
    HalfCurled,
    /// Straight at the knuckle and bent at both other joints, as in a claw.
    Hooked,
    /// Touching the thumb's tip.
    Opposed,
}

#[derive(Clone, Copy)]
enum ThumbState {
    Extended,
    /// Alongside the index finger.
    Adducted,
    AcrossPalm,
    /// Out of the palm's plane, halfway across it.
    Forward,
    /// On the curled fingers.
    OnFingers,
    /// Touching the index finger's tip.
    Opposed,
}

/// The states that the thumb may have, and the states of the other four fingers.
type HandShape = (&'static [ThumbState], [FingerState; 4]);

impl KinematicHand {
    /// Samples a hand that shows `pose`. The thumb poses and `Fist` also depend on the orientation,
    /// which is the caller's choice. `None` gives shapes that are no pose in any orientation.
    pub fn sample(pose: Pose, rng: &mut impl Rng) -> Self {
        let &(thumb_states, finger_states) =
            list_shapes(pose).choose(rng).expect("each pose has a shape");
        let thumb = thumb_states.choose(rng).expect("each shape has a thumb state");
        let (spread, tightness) = (rng.random::<f32>(), rng.random::<f32>());
        let is_fist = finger_states == [C; 4];
        let bone_angles = from_fn(|index| {
            let Some(finger) = index.checked_sub(1) else { return thumb.sample_angles(rng) };
            let state = finger_states[finger];
            let spread = if state == C { 0.0 } else { spread };
            let azimuth = lerp(CLOSED_AZIMUTHS[finger], SPREAD_AZIMUTHS[finger], spread)
                + rng.random_range(-4.0..4.0);
            let mut elevation = 0.0;
            state.get_flexion_ranges(is_fist).map(|[min, max]| {
                // One tightness for the whole hand correlates the joints, as tendons do.
                elevation += lerp(min, max, tightness.midpoint(rng.random()));
                [azimuth, elevation]
            })
        });
        let length = rng.random_range(0.85..1.15);
        Self {
            palm_width: rng.random_range(0.85..1.25),
            finger_lengths: from_fn(|_| length * rng.random_range(0.93..1.07)),
            bone_angles,
        }
    }

    /// Forward kinematics: the landmarks in the hand's own frame.
    pub fn compute_joints(&self) -> HandJoints {
        let mut joints = [[0.0; 3]; Landmarks::COUNT];
        for (index, finger) in Finger::ALL.into_iter().enumerate() {
            let base = finger.chain()[1];
            joints[base] = BASE_POSITIONS[index];
            joints[base][0] *= self.palm_width;
            for (bone, [azimuth, elevation]) in self.bone_angles[index].into_iter().enumerate() {
                let (sin_azimuth, cos_azimuth) = azimuth.to_radians().sin_cos();
                let (sin, cos) = elevation.to_radians().sin_cos();
                let direction = [sin_azimuth * cos, cos_azimuth * cos, sin];
                let length = BONE_LENGTHS[index][bone] * self.finger_lengths[index];
                joints[base + bone + 1] =
                    from_fn(|axis| joints[base + bone][axis] + direction[axis] * length);
            }
        }
        joints
    }
}

fn list_shapes(pose: Pose) -> &'static [HandShape] {
    const TUCKED: &[ThumbState] = &[OnFingers, AcrossPalm];
    const ANY: &[ThumbState] = &[Extended, Adducted, Opposed];
    match pose {
        Pose::Fist => &[(&[OnFingers, OnFingers, Adducted, Opposed], [C; 4])],
        Pose::Palm => &[(&[Extended, Extended, Adducted], [E; 4])],
        Pose::One => &[(&[OnFingers], [E, C, C, C])],
        Pose::Two => &[(TUCKED, [E, E, C, C])],
        Pose::Three => &[(&[AcrossPalm], [E, E, E, C]), (&[Extended], [E, E, C, C])],
        Pose::Four => &[(&[AcrossPalm, AcrossPalm, Forward], [E; 4])],
        Pose::Ell => &[(&[Extended], [E, C, C, C])],
        Pose::ThumbsUp | Pose::ThumbsDown => &[(&[Extended], [C; 4])],
        Pose::Call => &[(&[Extended], [C, C, C, E])],
        Pose::Ok => &[(&[Opposed], [O, E, E, E])],
        Pose::Rock => &[(TUCKED, [E, C, C, E])],
        Pose::None => &[
            (ANY, [H; 4]),
            (ANY, [K; 4]),
            (&[Opposed], [O; 4]),
            (&[OnFingers, Extended], [C, E, C, C]),
            (&[OnFingers], [C, C, C, E]),
            (&[OnFingers, Extended], [C, E, E, C]),
            (&[OnFingers, Extended], [C, C, E, E]),
            (&[OnFingers, Extended], [E, C, E, E]),
            (&[OnFingers, Extended], [E, E, C, E]),
        ],
    }
}

impl FingerState {
    /// The range of flexion at each joint, from the knuckle outward.
    fn get_flexion_ranges(self, is_fist: bool) -> [[f32; 2]; 3] {
        match self {
            Self::Extended => [[-15.0, 30.0], [-5.0, 18.0], [-3.0, 12.0]],
            Self::Curled if is_fist => [[45.0, 100.0], [75.0, 115.0], [25.0, 80.0]],
            // An extended neighbour limits the flexion at the knuckle.
            Self::Curled => [[25.0, 95.0], [70.0, 120.0], [15.0, 70.0]],
            Self::HalfCurled => [[10.0, 40.0], [35.0, 55.0], [15.0, 35.0]],
            Self::Hooked => [[-15.0, 10.0], [55.0, 80.0], [35.0, 60.0]],
            Self::Opposed => [[40.0, 65.0], [40.0, 70.0], [15.0, 45.0]],
        }
    }
}

impl ThumbState {
    /// Interpolates between the state's two extremes, and perturbs each angle.
    fn sample_angles(self, rng: &mut impl Rng) -> [[f32; 2]; 3] {
        #[rustfmt::skip]
        let [from, to]: [[[i8; 2]; 3]; 2] = match self {
            Self::Extended => [[[38, 30], [42, 20], [48, 12]], [[55, 15], [75, 5], [100, -5]]],
            Self::Adducted => [[[20, 25], [-3, 12], [-8, 8]], [[32, 20], [12, 10], [12, 3]]],
            Self::AcrossPalm => [[[18, 35], [-28, 15], [-70, -5]], [[0, 40], [-55, 10], [-90, -10]]],
            Self::Forward => [[[15, 50], [-20, 55], [-40, 50]], [[5, 50], [-45, 40], [-80, 25]]],
            Self::OnFingers => [[[22, 35], [-8, 28], [-45, 10]], [[5, 45], [-30, 28], [-75, -5]]],
            Self::Opposed => [[[25, 40], [5, 35], [-10, 20]], [[15, 50], [-5, 38], [-20, 10]]],
        };
        let weight = rng.random();
        from_fn(|bone| {
            from_fn(|angle| {
                lerp(from[bone][angle].into(), to[bone][angle].into(), weight)
                    + rng.random_range(-7.0..7.0)
            })
        })
    }
}

fn lerp(from: f32, to: f32, weight: f32) -> f32 {
    from + (to - from) * weight
}

#[cfg(test)]
mod tests {
    use gaptcha_evaluation::create_seeded_rng;
    use gaptcha_hand::LandmarkOutput;

    use super::*;

    #[test]
    fn sampled_hands_extend_the_fingers_of_their_pose() {
        let rng = &mut create_seeded_rng(1);
        for (pose, expected) in [
            (Pose::Fist, [false; 4]),
            (Pose::Palm, [true; 4]),
            (Pose::Two, [true, true, false, false]),
            (Pose::Call, [false, false, false, true]),
            (Pose::Rock, [true, false, false, true]),
        ] {
            for _ in 0..100 {
                let joints = KinematicHand::sample(pose, rng).compute_joints();
                let [_, fingers @ ..] = LandmarkOutput::from_joints(joints).flexion_angles();
                assert_eq!(fingers.map(|degrees| degrees < 70.0), expected, "{pose}: {fingers:?}");
            }
        }
    }
}
