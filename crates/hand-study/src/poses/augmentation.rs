//! Viewpoint augmentation: a real or kinematic hand, rotated in 3D, projected with perspective, and
//! perturbed as the landmark model's output is.

use std::array::from_fn;
use std::f32::consts::{FRAC_PI_2, PI};
use std::ops::Range;

use gaptcha_hand::{Finger, LandmarkOutput, Landmarks, Point, Pose};
use rand::{Rng, RngExt};

use crate::{HandJoints, KinematicHand};

/// The usual range of rotation in the image plane, in radians.
const USUAL_ROLL: f32 = 0.9;
/// The fraction of hands that get any roll. More makes a hanging hand count as a pose.
const ANY_ROLL_FRACTION: f64 = 0.2;
const ANY_FIST_ROLL_FRACTION: f64 = 0.6;
/// How far a thumb may be from vertical and still point up or down, in radians.
const THUMB_ROLL: f32 = 0.6;
/// How far that thumb stands out from the fingers at least, in palm lengths.
const MIN_THUMB_PROTRUSION: f32 = 0.15;
/// How far a hand leans toward or away from the camera, in radians.
const MAX_PITCH: f32 = 1.1;
const MAX_THUMB_PITCH: f32 = 0.7;
/// The usual rotation about the vertical axis, in radians, and the fraction of hands that get any.
const USUAL_YAW: f32 = 0.9;
const ANY_YAW_FRACTION: f64 = 0.4;
/// Real `none` hands are rotated by at most this: their orientation is often what makes them `none`.
const MAX_NONE_ROTATION: f32 = 0.25;
/// The fraction of real hands that stay near their own viewpoint, on which the model's errors depend.
const OWN_VIEWPOINT_FRACTION: f64 = 0.4;
/// The fraction of real open hands whose fingers are spread further. HaGRID shows the back of an
/// open hand only with its fingers together.
const SPREAD_FRACTION: f64 = 0.4;
/// The fraction of real hands whose world landmarks are replaced by their image landmarks, so that
/// the pose model does not learn the world landmarks' biases.
const SHARED_DEPTH_FRACTION: f64 = 0.3;
/// The inverse of the camera's distance in palm lengths, from far away to about 20 cm.
const INVERSE_DISTANCE: Range<f32> = 0.0..0.4;

/// The largest displacement of a landmark along an axis, in palm lengths.
const MAX_JITTER: f32 = 0.07;
/// How much larger it is in depth, in world landmarks, and at the wrist, which is often hidden.
const DEPTH_JITTER_FACTOR: f32 = 2.0;
const WRIST_JITTER_FACTOR: f32 = 2.5;
/// The largest displacement of a wrist that is straight behind the knuckles, in palm lengths.
const MAX_HIDDEN_WRIST_SHIFT: f32 = 0.5;
/// The largest depth error one palm length from the middle knuckle, relative to the jitter.
const CURVATURE_PER_JITTER: f32 = 3.0;
/// The factor by which the landmark model misjudges depth differences.
const DEPTH_SCALE: Range<f32> = 0.5..1.25;

/// The fraction of examples that are scrambled by [`SCRAMBLE_JITTER`] and labelled `none`. They
/// stand for the landmark model's failures, of which no photo set has enough.
const SCRAMBLED_FRACTION: f64 = 0.03;
const SCRAMBLE_JITTER: Range<f32> = 0.3..0.6;

/// A hand in camera coordinates, centred and in palm lengths, by both of the model's estimates.
struct CameraSpaceHand {
    image: HandJoints,
    world: HandJoints,
}

/// Applied in this order: about the vertical axis, the horizontal axis, and the optical axis.
#[derive(Clone, Copy, Default)]
struct Rotation {
    yaw: f32,
    pitch: f32,
    roll: f32,
}

/// Returns `output` as seen from a random viewpoint, and the pose that it then shows.
pub(super) fn augment_real_hand(
    output: &LandmarkOutput,
    pose: Pose,
    rng: &mut impl Rng,
) -> (LandmarkOutput, Pose) {
    let image = from_fn(|i| [output.landmarks.0[i].x, output.landmarks.0[i].y, output.depths[i]]);
    let mut hand =
        CameraSpaceHand { image: normalize(&image), world: normalize(&output.world_landmarks) };
    if matches!(pose, Pose::Palm | Pose::Four) && rng.random_bool(SPREAD_FRACTION) {
        let [thumb, fingers] = [rng.random::<f32>() * f32::from(pose == Pose::Palm), rng.random()];
        for joints in [&mut hand.image, &mut hand.world] {
            spread_fingers(joints, [thumb, fingers, fingers, fingers, fingers]);
        }
    }
    if rng.random_bool(SHARED_DEPTH_FRACTION) {
        hand.world = hand.image;
    }
    let (mut rotation, new_pose) = sample_rotation(pose, rng);
    if pose == Pose::None {
        let [yaw, pitch, roll] = from_fn(|_| sample_symmetric(MAX_NONE_ROTATION, rng));
        rotation = Rotation { yaw, pitch, roll };
    } else if rng.random_bool(OWN_VIEWPOINT_FRACTION) {
        (rotation.yaw, rotation.pitch) = (rotation.yaw * 0.1, rotation.pitch * 0.3);
    }
    hand.observe(rotation, new_pose, rng)
}

/// Returns a kinematic hand with the shape of `pose`, as seen from a random viewpoint, and the pose
/// that it then shows.
pub(super) fn synthesize_hand(pose: Pose, rng: &mut impl Rng) -> (LandmarkOutput, Pose) {
    // Fingers up and the palm toward the camera.
    let mut joints = KinematicHand::sample(pose, rng).compute_joints().map(|[x, y, z]| [x, -y, -z]);
    if matches!(pose, Pose::ThumbsUp | Pose::ThumbsDown) {
        let thumb: Point = Point::new(joints[4][0] - joints[2][0], joints[4][1] - joints[2][1]);
        // People align either the thumb or the line of the knuckles with the vertical.
        let tilt = thumb.tilt().midpoint(rng.random_range(thumb.tilt().min(FRAC_PI_2)..=FRAC_PI_2));
        let roll = if pose == Pose::ThumbsUp { -tilt } else { PI - tilt };
        joints = Rotation { roll, ..Rotation::default() }.apply(&joints);
    }
    let joints = normalize(&joints);
    let (rotation, pose) = sample_rotation(pose, rng);
    CameraSpaceHand { image: joints, world: joints }.observe(rotation, pose, rng)
}

/// Whether an augmented hand has a thumb pose's label, but a thumb that does not stand out above or
/// below its fingers. It looks like a fist, so it is not trained on.
pub(super) fn has_hidden_thumb(output: &LandmarkOutput, pose: Pose) -> bool {
    let direction = match pose {
        Pose::ThumbsUp => -1.0,
        Pose::ThumbsDown => 1.0,
        _ => return false,
    };
    let tip = output.landmarks.tip(Finger::Thumb);
    output.landmarks.0[5..].iter().any(|point| (tip.y - point.y) * direction < MIN_THUMB_PROTRUSION)
}

fn sample_rotation(pose: Pose, rng: &mut impl Rng) -> (Rotation, Pose) {
    let opposite = match pose {
        Pose::ThumbsUp => Pose::ThumbsDown,
        Pose::ThumbsDown => Pose::ThumbsUp,
        _ => {
            let max_yaw = if rng.random_bool(ANY_YAW_FRACTION) { PI } else { USUAL_YAW };
            // At every roll there are thumb poses, which fists must be told apart from.
            let any_roll_fraction =
                if pose == Pose::Fist { ANY_FIST_ROLL_FRACTION } else { ANY_ROLL_FRACTION };
            let max_roll = if rng.random_bool(any_roll_fraction) { PI } else { USUAL_ROLL };
            let max_pitch = MAX_PITCH * rng.random::<f32>().sqrt();
            let [yaw, pitch, roll] =
                [max_yaw, max_pitch, max_roll].map(|max| sample_symmetric(max, rng));
            return (Rotation { yaw, pitch, roll }, pose);
        }
    };
    // Rotation about the thumb does not change the pose, and includes the knuckles-first view.
    let [yaw, pitch, roll] =
        [PI, MAX_THUMB_PITCH, THUMB_ROLL].map(|max| sample_symmetric(max, rng));
    let (roll, pose) = match rng.random_range(0..10) {
        0..3 => (PI + roll, opposite),
        3 => (FRAC_PI_2.copysign(roll) + sample_symmetric(0.15, rng), Pose::None),
        _ => (roll, pose),
    };
    (Rotation { yaw, pitch, roll }, pose)
}

impl CameraSpaceHand {
    /// Simulates the landmark model's output for this hand after `rotation`, as either hand.
    fn observe(
        &self,
        rotation: Rotation,
        pose: Pose,
        rng: &mut impl Rng,
    ) -> (LandmarkOutput, Pose) {
        let (jitter, pose) = if rng.random_bool(SCRAMBLED_FRACTION) {
            (rng.random_range(SCRAMBLE_JITTER), Pose::None)
        } else {
            (rng.random_range(0.0..MAX_JITTER), pose)
        };
        let mirror = if rng.random() { -1.0 } else { 1.0 };
        let width_scale = mirror * rng.random_range(0.85..1.15);
        let inverse_distance = rng.random_range(INVERSE_DISTANCE) * rng.random::<f32>();
        let project = |[x, y, z]: [f32; 3]| {
            let scale = 1.0 / (1.0 + z * inverse_distance).max(0.3);
            [x * scale, y * scale, z]
        };
        let depth_jitter = jitter * DEPTH_JITTER_FACTOR;
        let image = rotation.apply(&self.image).map(project);
        let mut image = perturb(&image, width_scale, [jitter, jitter, depth_jitter], rng);
        // Behind the knuckles the wrist is hidden, and the model may place it anywhere there.
        let occlusion = (image[0][2] - image[9][2]).clamp(0.0, 1.0).powi(2);
        let shift = [0; 2].map(|_| sample_symmetric(MAX_HIDDEN_WRIST_SHIFT * occlusion, rng));
        for (index, weight) in [(0, 1.0), (1, 0.6)] {
            (0..2).for_each(|axis| image[index][axis] += weight * shift[axis]);
        }
        let world_landmarks =
            perturb(&rotation.apply(&self.world), width_scale, [depth_jitter; 3], rng);
        (LandmarkOutput { world_landmarks, ..LandmarkOutput::from_joints(image) }, pose)
    }
}

impl Rotation {
    fn apply(self, joints: &HandJoints) -> HandJoints {
        let [yaw, pitch, roll] = [self.yaw, self.pitch, self.roll].map(f32::sin_cos);
        let rotate =
            |a: f32, b: f32, (sin, cos): (f32, f32)| (a * cos - b * sin, a * sin + b * cos);
        joints.map(|[x, y, z]| {
            let (x, z) = rotate(x, z, yaw);
            let (y, z) = rotate(y, z, pitch);
            let (x, y) = rotate(x, y, roll);
            [x, y, z]
        })
    }
}

/// Spreads each finger by its `amount`, from 0 to 1, as a shear along the line of the knuckles.
fn spread_fingers(joints: &mut HandJoints, amounts: [f32; 5]) {
    /// The fingertip's largest shift toward the thumb's side, in spans of the knuckles.
    const MAX_TIP_SHIFTS: [f32; 5] = [0.9, 0.35, 0.0, -0.3, -0.55];
    let [across, along]: [[f32; 3]; 2] =
        [(17, 5), (0, 9)].map(|(from, to)| from_fn(|axis| joints[to][axis] - joints[from][axis]));
    for (index, finger) in Finger::ALL.into_iter().enumerate() {
        for (joint, weight) in finger.chain()[2..].iter().zip([0.35, 0.7, 1.0]) {
            let shift = MAX_TIP_SHIFTS[index] * amounts[index] * weight;
            // The thumb swings away from the fingers, and so also toward the wrist.
            let drop = if finger == Finger::Thumb { 0.35 * shift } else { 0.0 };
            joints[*joint] =
                from_fn(|axis| joints[*joint][axis] + across[axis] * shift - along[axis] * drop);
        }
    }
}

/// Scales the width, scales and bends the depth, and displaces each joint by up to `jitter` along each axis.
fn perturb(
    joints: &HandJoints,
    width_scale: f32,
    jitter: [f32; 3],
    rng: &mut impl Rng,
) -> HandJoints {
    let scales = [width_scale, 1.0, rng.random_range(DEPTH_SCALE)];
    let curvature = sample_symmetric(jitter[2] * CURVATURE_PER_JITTER, rng);
    from_fn(|index| {
        let squared_distance: f32 =
            (0..2).map(|axis| (joints[index][axis] - joints[9][axis]).powi(2)).sum();
        let warp = [0.0, 0.0, curvature * squared_distance];
        let factor = if index == 0 { WRIST_JITTER_FACTOR } else { 1.0 };
        from_fn(|axis| {
            joints[index][axis] * scales[axis]
                + warp[axis]
                + sample_symmetric(jitter[axis] * factor, rng)
        })
    })
}

/// Centres `joints`, and scales them so that the palm's length is about 1.
fn normalize(joints: &HandJoints) -> HandJoints {
    let centre: [f32; 3] = from_fn(|axis| {
        joints.iter().map(|joint| joint[axis]).sum::<f32>() / Landmarks::COUNT as f32
    });
    let measure = |a: usize, b: usize| {
        (0..3).map(|axis| (joints[a][axis] - joints[b][axis]).powi(2)).sum::<f32>().sqrt()
    };
    let palm_length = measure(0, 9).max(1.4 * measure(5, 17)).max(1e-6);
    joints.map(|joint| from_fn(|axis| (joint[axis] - centre[axis]) / palm_length))
}

fn sample_symmetric(max: f32, rng: &mut impl Rng) -> f32 {
    max * (2.0 * rng.random::<f32>() - 1.0)
}

#[cfg(test)]
mod tests {
    use gaptcha_evaluation::create_seeded_rng;
    use gaptcha_hand::{PoseFeatures, PoseModel};

    use super::*;

    #[test]
    fn the_built_in_model_classifies_kinematic_hands_from_any_viewpoint() {
        let (model, rng) = (PoseModel::built_in(), &mut create_seeded_rng(7));
        for &pose in Pose::ALL {
            let is_correct = |_: &u32| {
                let (output, label) = synthesize_hand(pose, rng);
                model.predict(&PoseFeatures::from(&output)).top_pose() == label
            };
            let correct_count = (0..300).filter(is_correct).count();
            assert!(correct_count >= 270, "{pose}: {correct_count} of 300");
        }
    }

    #[test]
    fn an_augmented_thumb_points_the_way_that_its_label_says() {
        let rng = &mut create_seeded_rng(1);
        let mut counts = [0; 2];
        for _ in 0..1000 {
            let (output, label) = synthesize_hand(Pose::ThumbsUp, rng);
            if label != Pose::None {
                let is_up = output.landmarks.tip(Finger::Thumb).y < output.landmarks.0[2].y;
                counts[usize::from(is_up == (label == Pose::ThumbsUp))] += 1;
            }
        }
        assert!(counts[0] * 100 < counts[1], "{counts:?}");
    }
}
