//! The footage memory, on synthetic motion.

use std::time::{Duration, Instant};

use gaptcha_challenge::{FootageMemory, MotionTrack};
use gaptcha_hand::{Landmarks, Point};
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};

/// Six seconds of one hand, whose motion is a function of `seed`, at `frame_rate`.
fn make_track(seed: u64, frame_rate: f32, transform: impl Fn(Point) -> Point) -> MotionTrack {
    let rng = &mut ChaCha8Rng::seed_from_u64(seed);
    let waves = [(); 8]
        .map(|()| [(); 3].map(|()| (rng.random_range(2.0..14.0), rng.random_range(0.0..6.3f32))));
    let mut track = MotionTrack::default();
    for seconds in (0..(6.0 * frame_rate) as u32).map(|index| index as f32 / frame_rate) {
        let channels = waves.map(|waves| {
            waves.iter().map(|(speed, phase)| (speed * seconds + phase).sin()).sum::<f32>()
        });
        let place_joint = |joint: usize| {
            let (finger, bone) = (joint.saturating_sub(1) / 4, joint.saturating_sub(1) % 4);
            let length =
                if joint == 0 { 0.0 } else { 60.0 + bone as f32 * (15.0 + 4.0 * channels[finger]) };
            let point =
                Point::new(0.0, -length).rotated(0.25 * (finger as f32 - 2.0) + 0.05 * channels[5]);
            transform(point + Point::new(200.0 + 6.0 * channels[6], 250.0 + 6.0 * channels[7]))
        };
        track.push_landmarks(seconds, &Landmarks(std::array::from_fn(place_joint)), 360.0);
    }
    track
}

fn make_original(seed: u64) -> MotionTrack {
    make_track(seed, 12.0, |point| point)
}

fn create_memory(megabytes: u32) -> FootageMemory {
    FootageMemory::new(megabytes, &mut ChaCha8Rng::seed_from_u64(0))
}

#[test]
fn the_same_motion_is_recognized_when_altered_and_other_motion_is_not() {
    let (memory, now) = (create_memory(1), Instant::now());
    assert!((0..40).all(|seed| memory.insert_if_new(&make_original(seed), now)));
    type PointTransform = fn(Point) -> Point;
    let alterations: [(f32, PointTransform); 4] = [
        (12.0, |point| point),
        (8.0, |point| point),
        (12.0, |point| Point::new(480.0 - point.x, point.y)),
        (10.0, |point| point.rotated(0.1) * 0.7 + Point::new(40.0, 0.0)),
    ];
    for (index, (frame_rate, transform)) in alterations.into_iter().enumerate() {
        assert!(
            !memory.insert_if_new(&make_track(7, frame_rate, transform), now),
            "alteration {index}"
        );
    }
}

#[test]
fn footage_expires_after_an_hour() {
    let (memory, now) = (create_memory(1), Instant::now());
    for (minutes, expected) in [(0, true), (59, false), (60, true), (61, false)] {
        assert_eq!(
            memory.insert_if_new(&make_original(1), now + Duration::from_mins(minutes)),
            expected,
            "{minutes} min"
        );
    }
}

#[test]
fn a_full_memory_evicts_its_oldest_footage() {
    let (memory, now) = (create_memory(1), Instant::now());
    assert!((0..2).all(|seed| memory.insert_if_new(&make_original(seed), now)));
    // A megabyte holds 256 records.
    assert!((0..255).all(|_| memory.insert_if_new(&MotionTrack::default(), now)));
    assert!(!memory.insert_if_new(&make_original(1), now));
    assert!(memory.insert_if_new(&make_original(0), now));
}
