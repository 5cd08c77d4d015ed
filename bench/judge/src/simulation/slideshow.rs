//! A slideshow of every pose, as the landmarks that a tracker without faults would find in it.

use std::time::Duration;

use gaptcha_challenge::ChallengeConfig;
use rand::RngExt;
use rand::seq::SliceRandom;

use super::CameraSetup;
use super::fixtures::{ViewPoint, make_hand};
use crate::blind::Recording;
use crate::random::SeededRng;

/// Slideshows in every kind of frame, in random orders and at random paces. In half of them the
/// hand keeps circling, to come across rings and rabbits.
pub(crate) fn sample_slideshows(rng: &mut SeededRng) -> Vec<Recording> {
    let cameras = CameraSetup::list_all();
    let variants = cameras.iter().flat_map(|camera| [(camera, 0.0), (camera, 0.2)]);
    variants
        .cycle()
        .take(60)
        .map(|(camera, radius)| sample_slideshow(camera, radius, rng))
        .collect()
}

fn sample_slideshow(camera: &CameraSetup, radius: f32, rng: &mut SeededRng) -> Recording {
    let mut poses = ChallengeConfig::DEFAULT_POSES;
    poses.shuffle(rng);
    let frames_per_pose = rng.random_range(5..30);
    let centre = camera.compute_centre() + ViewPoint::new(0.0, 0.35 * camera.palm_length);
    let shown = poses.into_iter().flat_map(|pose| std::iter::repeat_n(pose, frames_per_pose));
    let hands = shown.enumerate().map(|(index, pose)| {
        let palm = centre + ViewPoint::new(radius, 0.0).rotated(index as f32 * 0.3);
        Some(make_hand(pose, palm, camera.palm_length, camera.frame.size()))
    });
    Recording {
        frame: camera.frame.clone(),
        interval: Duration::from_millis(100),
        hands: hands.collect(),
    }
}
