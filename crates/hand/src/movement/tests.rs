//! A drawn hand makes each movement: mirrored, rotated, retimed and at several frame rates.

use std::time::Duration;

use super::Movement::{self, *};
use super::{MovementFeatureExtractor, MovementModel, MovementRecognizer};
use crate::{Finger, Landmarks, Point, PoseModel};

/// Each finger's extension from 0 to 1, thumb first; the hand's position in palm lengths; its rotation.
type Keyframe = [f32; 8];

const FIST: Keyframe = [0.0; 8];
const OPEN: Keyframe = [1.0, 1.0, 1.0, 1.0, 1.0, 0.0, 0.0, 0.0];
const ONE: Keyframe = [0.0, 1.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0];
const TWO: Keyframe = [0.0, 1.0, 1.0, 0.0, 0.0, 0.0, 0.0, 0.0];
const PINCH: Keyframe = [0.3, 0.3, 0.3, 0.0, 0.0, 0.0, 0.0, 0.0];
const SPREAD: Keyframe = [1.0, 1.0, 1.0, 0.0, 0.0, 0.0, 0.0, 0.0];

fn place_keyframe(mut keyframe: Keyframe, placement: [f32; 3]) -> Keyframe {
    keyframe[5..].copy_from_slice(&placement);
    keyframe
}

/// A right hand that faces the camera, with a palm 80 pixels long.
fn draw_hand(keyframe: Keyframe) -> Landmarks {
    let mut points = [Point::new(0.0, 0.0); Landmarks::COUNT];
    let extended_thumb = [(0.28, -0.12), (0.55, -0.35), (0.75, -0.55), (0.93, -0.67)];
    let curled_thumb = [(0.25, -0.15), (0.36, -0.45), (0.25, -0.7), (0.05, -0.8)];
    for (joint, (extended, curled)) in extended_thumb.into_iter().zip(curled_thumb).enumerate() {
        points[1 + joint] = Point::new(extended.0, extended.1) * keyframe[0]
            + Point::new(curled.0, curled.1) * (1.0 - keyframe[0]);
    }
    let knuckles = [(0.28, -0.98), (0.05, -1.0), (-0.15, -0.93), (-0.34, -0.8)];
    for (&finger, (x, y)) in Finger::ALL[1..].iter().zip(knuckles) {
        // The finger curls toward the camera, so each bone is foreshortened by its flexion.
        let (mut reach, flexion) = (1.0, 1.0 - keyframe[finger as usize]);
        for (&index, (length, angle)) in
            finger.chain()[1..].iter().zip([(0.0, 0.0), (0.4, 1.3), (0.25, 2.9), (0.22, 3.6)])
        {
            reach += length * f32::cos(angle * flexion);
            points[index] = Point::new(x, y) * reach;
        }
    }
    Landmarks(
        points.map(|point| {
            (point.rotated(keyframe[7]) + Point::new(keyframe[5], keyframe[6])) * 80.0
        }),
    )
}

/// Interpolates `keyframes`, each of which is reached so many seconds after the one before.
fn animate_hand(
    keyframes: &[(f32, Keyframe)],
    frame_rate: f32,
    time_scale: f32,
) -> Vec<(Duration, Landmarks)> {
    let interpolate = |mut time: f32| {
        keyframes.array_windows().find_map(|[from, to]| {
            let fraction = time / (to.0 * time_scale);
            time -= to.0 * time_scale;
            (fraction <= 1.0)
                .then(|| std::array::from_fn(|i| from.1[i] + (to.1[i] - from.1[i]) * fraction))
        })
    };
    let times = (0u16..).map(|index| f32::from(index) / frame_rate);
    times
        .map_while(|time| Some((Duration::from_secs_f32(time), draw_hand(interpolate(time)?))))
        .collect()
}

fn assert_movements(keyframes: &[(f32, Keyframe)], expected: &[Movement]) {
    for frame_rate in [8.0, 12.0, 20.0, 30.0] {
        for (x_scale, rotation, time_scale) in
            [(1.0, 0.0, 1.0), (-1.0, 0.2, 0.85), (1.0, -0.2, 1.2), (-1.0, 0.0, 1.0)]
        {
            let transform = |point: Point| Point::new(point.x * x_scale, point.y).rotated(rotation);
            let frames = animate_hand(keyframes, frame_rate, time_scale).into_iter();
            let events = MovementRecognizer::default()
                .process_stream(frames.map(|(time, hand)| (time, Some(hand.map(transform)))));
            let movements = events.iter().map(|event| {
                if x_scale < 0.0 { event.movement.to_mirrored() } else { event.movement }
            });
            let case = format!(
                "{frame_rate} fps, x scale {x_scale}, rotation {rotation}, time scale {time_scale}"
            );
            let mut movements: Vec<_> = movements.collect();
            // The first half of a slow double click is a click, and may be reported as one.
            if let [ClickOne, DoubleClickOne] | [ClickTwo, DoubleClickTwo] = movements[..] {
                movements.remove(0);
            }
            assert_eq!(movements, expected, "{case}");
        }
    }
}

/// Holds `from`, moves to `to`, and holds that.
fn create_transition(from: Keyframe, to: Keyframe) -> Vec<(f32, Keyframe)> {
    vec![(0.0, from), (0.6, from), (0.3, to), (0.9, to)]
}

/// Holds `rest`, moves to `peak` and back `count` times, and holds `rest` again.
fn create_repetitions(rest: Keyframe, peak: Keyframe, count: usize) -> Vec<(f32, Keyframe)> {
    let repetition = [(0.2, peak), (0.08, peak), (0.2, rest), (0.1, rest)];
    [&[(0.0, rest), (0.6, rest)][..], &repetition.repeat(count), &[(1.0, rest)]].concat()
}

#[test]
fn clicks_are_distinguished_by_finger_count_and_repetitions() {
    assert_movements(&create_repetitions(ONE, FIST, 1), &[ClickOne]);
    assert_movements(&create_repetitions(TWO, FIST, 1), &[ClickTwo]);
    assert_movements(&create_repetitions(ONE, FIST, 2), &[DoubleClickOne]);
    assert_movements(&create_repetitions(TWO, FIST, 2), &[DoubleClickTwo]);
}

#[test]
fn throw_directions_are_the_visitor_s() {
    for (placement, expected) in [
        ([1.5, 0.0, 1.0], ThrowLeft),
        ([-1.5, 0.0, -1.0], ThrowRight),
        ([0.0, -1.8, 0.0], ThrowUp),
        ([0.0, 0.8, 2.6], ThrowDown),
    ] {
        assert_movements(&create_transition(FIST, place_keyframe(OPEN, placement)), &[expected]);
    }
}

#[test]
fn opening_twice_is_recognized() {
    assert_movements(&create_repetitions(FIST, OPEN, 2), &[OpenTwice]);
}

#[test]
fn zooms_are_each_other_s_reverse() {
    assert_movements(&create_transition(PINCH, SPREAD), &[ZoomIn]);
    assert_movements(&create_transition(SPREAD, PINCH), &[ZoomOut]);
}

#[test]
fn pointing_waving_and_holding_a_pose_are_no_movement() {
    assert_movements(&create_transition(ONE, place_keyframe(ONE, [3.0, 1.0, 0.0])), &[]);
    assert_movements(&create_repetitions(TWO, place_keyframe(TWO, [2.0, 0.0, 0.3]), 3), &[]);
    for pose in [FIST, OPEN, ONE, TWO, SPREAD] {
        assert_movements(&create_transition(pose, pose), &[]);
    }
}

#[test]
fn the_number_of_steps_depends_on_time_and_is_bounded_after_a_pause() {
    for frame_rate in [8, 12, 30] {
        let (mut extractor, mut step_count) = (MovementFeatureExtractor::default(), 0);
        for index in 0..=2 * frame_rate {
            extractor.process_frame(
                Duration::from_secs(100) + Duration::from_secs(index) / frame_rate as u32,
                None,
                |_| step_count += 1,
            );
        }
        assert_eq!(step_count, 25);
        extractor.process_frame(Duration::from_secs(1 << 30), None, |_| step_count += 1);
        assert_eq!(step_count, 25 + 36);
        assert!(MovementModel::built_in().compute_receptive_field() <= 36);
    }
}

#[test]
fn the_model_file_round_trips_and_a_wrong_one_is_rejected_with_its_cause() {
    let bytes = include_bytes!("../../model/movements.safetensors");
    assert_eq!(MovementModel::built_in().to_bytes().unwrap(), bytes);
    let mut with_nan = bytes.to_vec();
    with_nan[bytes.len() - 4..].copy_from_slice(&f32::NAN.to_le_bytes());
    let pose_bytes = PoseModel::constant().to_bytes().unwrap();
    for (result, cause) in [
        (MovementModel::from_bytes(&bytes[..1000]), "not a Gaptcha model"),
        (MovementModel::from_bytes(&with_nan), "not a finite"),
        (MovementModel::from_bytes(&pose_bytes), "poses"),
        (MovementModel::new(Vec::new()), "0 layers"),
        (MovementModel::new(vec![(12, vec![0.0; 12 * 10])]), "layer 0"),
        (MovementModel::new(vec![(2, vec![0.0; 2 * 64])]), "2 outputs, expected 12"),
    ] {
        let message = result.unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
}
