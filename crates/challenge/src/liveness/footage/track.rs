//! Describes how a hand moved, in a way that survives changes to the image.
//!
//! A descriptor holds the velocities of the hand and of each finger over 1.6 seconds. It has no
//! position, size, colour or proportion, so it identifies one performance, not a person.

use std::collections::VecDeque;
use std::f32::consts::{PI, TAU};

use gaptcha_hand::{Landmarks, Point};

/// The hand's x, rotation and y, then each finger's extension.
const CHANNEL_COUNT: usize = 8;
const RIGID_CHANNEL_COUNT: usize = 3;
/// The channels whose sign a mirror flips.
const MIRRORED_CHANNEL_COUNT: usize = 2;
const STEP_COUNT: usize = 16;
const STEP_SECONDS: f32 = 0.1;
pub(super) const DESCRIPTOR_LENGTH: usize = CHANNEL_COUNT * STEP_COUNT;
/// Each value is the mean of two, this far on each side, which hides the camera's sampling phase.
const SMOOTHING_SECONDS: f32 = 0.03;
/// Motion across a longer gap is unknown. A descriptor may have a quarter of its steps in gaps.
const MAX_GAP_SECONDS: f32 = 0.35;
/// The tracker's noise per step, in palm lengths or radians: of the hand, and of a finger.
const NOISE_FLOORS: [f32; 2] = [0.02, 0.05];
/// Bounds a track's memory, and the cost of a lookup.
const MAX_TRACK_SECONDS: f32 = 60.0;
const MAX_SAMPLE_COUNT: usize = 1000;

/// The motion of the hand during one challenge.
#[derive(Clone, Debug, Default)]
pub struct MotionTrack {
    samples: VecDeque<MotionSample>,
}

#[derive(Clone, Copy, Debug)]
struct MotionSample {
    seconds: f32,
    channels: [f32; CHANNEL_COUNT],
    palm_length: f32,
}

#[derive(Clone)]
pub(super) struct MotionDescriptor {
    pub(super) start_seconds: f32,
    /// How much the fingers moved.
    pub(super) activity: f32,
    pub(super) values: [[f32; STEP_COUNT]; CHANNEL_COUNT],
}

impl MotionTrack {
    /// Appends the hand of one frame, whose shorter side has `short_side` pixels.
    pub fn push_landmarks(&mut self, seconds: f32, landmarks: &Landmarks, short_side: f32) {
        let average_points =
            |indices: &[usize]| Point::mean(indices.iter().map(|&index| landmarks.0[index]));
        let (centre, palm_length) = (landmarks.palm_centre(), landmarks.palm_length().max(1.0));
        let fingers = average_points(&[3, 4, 7, 8, 11, 12, 15, 16, 19, 20]) - centre;
        let position = (centre + fingers * 0.5) / short_side;
        let axis = average_points(&[5, 9, 13, 17]) - landmarks.wrist() + fingers;
        let previous_angle = self.samples.back().map_or(0.0, |sample| sample.channels[1]);
        let angle =
            previous_angle + (axis.y.atan2(axis.x) - previous_angle + PI).rem_euclid(TAU) - PI;
        let [index, middle, ring, little, thumb] = [(8, 0), (12, 0), (16, 0), (20, 0), (4, 17)]
            .map(|(tip, base)| {
                average_points(&[tip - 1, tip]).distance(landmarks.0[base]) / palm_length
            });
        let channels = [position.x, angle, position.y, index, middle, ring, little, thumb];
        self.samples.push_back(MotionSample {
            seconds,
            channels,
            palm_length: palm_length / short_side,
        });
        while self.samples.len() > MAX_SAMPLE_COUNT
            || seconds - self.samples[0].seconds > MAX_TRACK_SECONDS
        {
            self.samples.pop_front();
        }
    }

    /// A descriptor for every `interval` seconds, wherever the hand was seen.
    pub(super) fn compute_descriptors(&self, interval: f32) -> Vec<MotionDescriptor> {
        let (Some(first), Some(last)) = (self.samples.front(), self.samples.back()) else {
            return Vec::new();
        };
        let starts = (0..).map(|index| first.seconds + index as f32 * interval);
        let starts =
            starts.take_while(|start| start + STEP_COUNT as f32 * STEP_SECONDS < last.seconds);
        starts.filter_map(|start| self.compute_descriptor(start)).collect()
    }

    fn compute_descriptor(&self, start_seconds: f32) -> Option<MotionDescriptor> {
        let pairs: [_; STEP_COUNT + 1] = std::array::from_fn(|step| {
            [-1.0, 1.0].map(|side| {
                self.interpolate_sample(
                    start_seconds + step as f32 * STEP_SECONDS + side * SMOOTHING_SECONDS,
                )
            })
        });
        let samples = pairs.as_flattened();
        if 4 * samples.iter().filter(|(_, gap)| *gap > MAX_GAP_SECONDS).count() >= samples.len() {
            return None;
        }
        let palm_length = samples.iter().map(|(sample, _)| sample.palm_length).sum::<f32>()
            / samples.len() as f32;
        let mut values: [[f32; STEP_COUNT]; CHANNEL_COUNT] = std::array::from_fn(|channel| {
            let unit = if matches!(channel, 0 | 2) { palm_length } else { 1.0 };
            let get_value = |step: usize| {
                pairs[step].iter().map(|(sample, _)| sample.channels[channel]).sum::<f32>()
                    / (2.0 * unit)
            };
            std::array::from_fn(|step| get_value(step + 1) - get_value(step))
        });
        let activity =
            values[RIGID_CHANNEL_COUNT..].as_flattened().iter().map(|value| value * value).sum();
        normalize_velocities(&mut values);
        Some(MotionDescriptor { start_seconds, activity, values })
    }

    /// The linear interpolation at `seconds`, and the length of the gap that it lies in.
    fn interpolate_sample(&self, seconds: f32) -> (MotionSample, f32) {
        let index = self
            .samples
            .partition_point(|sample| sample.seconds < seconds)
            .clamp(1, self.samples.len() - 1);
        let (a, b) = (self.samples[index - 1], self.samples[index]);
        let weight = ((seconds - a.seconds) / (b.seconds - a.seconds).max(1e-3)).clamp(0.0, 1.0);
        let channels = std::array::from_fn(|channel| {
            a.channels[channel] + (b.channels[channel] - a.channels[channel]) * weight
        });
        (MotionSample { seconds, channels, ..a }, b.seconds - a.seconds)
    }
}

impl MotionDescriptor {
    pub(super) fn to_mirrored(&self) -> Self {
        let mut mirrored = self.clone();
        mirrored.values[..MIRRORED_CHANNEL_COUNT]
            .as_flattened_mut()
            .iter_mut()
            .for_each(|value| *value = -*value);
        mirrored
    }
}

/// Spreads the descriptor's energy over channels and time. Otherwise one large movement, which two
/// takes of a gesture share, would outweigh the incidental motion that tells them apart.
fn normalize_velocities(values: &mut [[f32; STEP_COUNT]; CHANNEL_COUNT]) {
    let compute_scale = |sum_of_squares: f32, count: usize, floor: f32| {
        (sum_of_squares / count as f32 + floor * floor).sqrt()
    };
    for (index, channel) in values.iter_mut().enumerate() {
        let noise_floor = NOISE_FLOORS[usize::from(index >= RIGID_CHANNEL_COUNT)];
        *channel = channel.map(|value| (value.abs() / noise_floor).ln_1p().copysign(value));
        let mean = channel.iter().sum::<f32>() / STEP_COUNT as f32;
        *channel = channel.map(|value| value - mean);
    }
    let fingers = &mut values[RIGID_CHANNEL_COUNT..];
    for step in 0..STEP_COUNT {
        let mean = fingers.iter().map(|channel| channel[step]).sum::<f32>() / fingers.len() as f32;
        fingers.iter_mut().for_each(|channel| channel[step] -= 0.5 * mean);
    }
    for channel in &mut *values {
        let scale = compute_scale(channel.iter().map(|value| value * value).sum(), STEP_COUNT, 0.3);
        *channel = channel.map(|value| value / scale);
    }
    for step in 0..STEP_COUNT {
        let scale = compute_scale(
            values.iter().map(|channel| channel[step].powi(2)).sum(),
            CHANNEL_COUNT,
            0.5,
        );
        values.iter_mut().for_each(|channel| channel[step] /= scale);
    }
}
