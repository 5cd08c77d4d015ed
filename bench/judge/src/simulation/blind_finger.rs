//! Fingertip trajectories that ignore the rabbit.

use std::f32::consts::TAU;

use gaptcha_challenge::Hop;
use rand::RngExt;

use super::fixtures::ViewPoint;
use super::visitor::{get_destination, smoothstep};
use crate::random::SeededRng;

/// A fingertip's position as a function of the seconds since the chase started.
pub(super) type BlindTrajectory = Box<dyn Fn(f32) -> ViewPoint>;

/// The reaction time of a finger that replays another challenge's path.
const REPLAY_LAG_SECONDS: f32 = 0.33;

pub(super) fn create_rest(centre: ViewPoint) -> BlindTrajectory {
    Box::new(move |_| centre)
}

pub(super) fn sample_sweep(centre: ViewPoint, rng: &mut SeededRng) -> BlindTrajectory {
    let amplitude =
        ViewPoint::new(rng.random_range(0.1..0.4), 0.0).rotated(rng.random_range(0.0..TAU));
    let compute_phase = sample_phase(rng);
    Box::new(move |time| centre + amplitude * compute_phase(time).sin())
}

pub(super) fn sample_circle(centre: ViewPoint, rng: &mut SeededRng) -> BlindTrajectory {
    let radius = ViewPoint::new(rng.random_range(0.1..0.35), 0.0);
    let compute_phase = sample_phase(rng);
    Box::new(move |time| centre + radius.rotated(compute_phase(time)))
}

/// Follows the `hops` of a chase that started at `start_time`.
pub(super) fn create_replay(hops: Vec<Hop>, start_time: f32) -> BlindTrajectory {
    Box::new(move |time| {
        let now_ms = (start_time + time - REPLAY_LAG_SECONDS) * 1e3;
        hops.iter().fold(ViewPoint::default(), |from, hop| {
            let progress = (now_ms + 1.0 - hop.start as f32) / (hop.end - hop.start).max(1) as f32;
            from + (get_destination(hop) - from)
                * if hop.end == 0 { 1.0 } else { smoothstep(progress) }
        })
    })
}

/// A phase that advances in either direction at about the rabbit's own frequency.
fn sample_phase(rng: &mut SeededRng) -> impl Fn(f32) -> f32 + use<> {
    let hertz = rng.random_range(0.2..0.8) * if rng.random() { 1.0 } else { -1.0 };
    let initial_phase = rng.random_range(0.0..TAU);
    move |time| initial_phase + TAU * hertz * time
}
