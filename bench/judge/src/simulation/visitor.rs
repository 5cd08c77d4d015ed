//! A simulated person who chases the rabbit, knowing only what the widget receives.

use std::f32::consts::TAU;

use gaptcha_challenge::Hop;
use rand::RngExt;

use super::finger_trace::FingerTrace;
use super::fixtures::ViewPoint;
use crate::random::{SeededRng, sample_normal};

/// The standard deviation of each stroke's end on each axis, in short sides.
const AIM_ERROR: f32 = 0.04;
const STROKE_SECONDS: f32 = 0.4;
/// The time step with which the speed limit is integrated.
const INTEGRATION_SECONDS: f32 = 1.0 / 60.0;

/// What a visitor adds to the replayed finger.
#[derive(Clone, Copy, Default)]
pub(super) struct VisitorProfile {
    /// The amplitude of an additional 4 to 8 Hz tremor, in short sides.
    pub(super) tremor_amplitude: f32,
    /// Whether each stroke also has its own delay, is slower than the hop, and falls short.
    pub(super) is_inaccurate: bool,
}

pub(super) struct SimulatedVisitor<'a> {
    profile: VisitorProfile,
    trace: &'a FingerTrace,
    /// Where the replay of `trace` starts.
    trace_seconds: f32,
    palm_length: f32,
    reaction_seconds: f32,
    gain: f32,
    tremor_hertz: f32,
    tremor_axis: ViewPoint,
    initial_position: ViewPoint,
    /// The current attempt's first hop, and how many of its hops have been answered with a stroke.
    first_hop: Option<Hop>,
    hop_count: usize,
    strokes: Vec<FingerStroke>,
    /// The time up to which the finger has been moved, and its position then.
    finger: (f32, ViewPoint),
}

/// An intended move of the finger.
struct FingerStroke {
    start_time: f32,
    duration: f32,
    destination: ViewPoint,
}

impl<'a> SimulatedVisitor<'a> {
    /// `finger` is the current time and the fingertip's position.
    pub(super) fn new(
        profile: VisitorProfile,
        trace: &'a FingerTrace,
        palm_length: f32,
        finger: (f32, ViewPoint),
        rng: &mut SeededRng,
    ) -> Self {
        Self {
            profile,
            trace,
            trace_seconds: rng.random_range(0.0..100.0),
            palm_length,
            reaction_seconds: rng.random_range(0.15..0.5),
            gain: if profile.is_inaccurate { rng.random_range(0.75..1.0) } else { 1.0 },
            tremor_hertz: rng.random_range(4.0..8.0),
            tremor_axis: ViewPoint::new(profile.tremor_amplitude, 0.0)
                .rotated(rng.random_range(0.0..TAU)),
            initial_position: finger.1,
            first_hop: None,
            hop_count: 0,
            strokes: Vec::new(),
            finger,
        }
    }

    /// Plans a stroke for each new one of `hops`. `now` is on the server's clock, as the widget's is.
    pub(super) fn plan_strokes(&mut self, now: f32, hops: &[Hop], rng: &mut SeededRng) {
        if self.first_hop.replace(hops[0]) != self.first_hop {
            self.hop_count = 0;
        }
        for hop in &hops[self.hop_count..] {
            let mut start_time = (hop.start as f32 / 1e3).max(now) + self.reaction_seconds;
            let mut duration = STROKE_SECONDS;
            if self.profile.is_inaccurate {
                start_time += 0.06 * sample_normal(rng);
                duration = rng.random_range(0.35..0.65);
            }
            let from =
                self.strokes.last().map_or(self.initial_position, |stroke| stroke.destination);
            let destination =
                from + (get_destination(hop) - from) * self.gain + sample_aim_error(rng);
            self.strokes.push(FingerStroke { start_time, duration, destination });
        }
        // A visitor who has missed the waiting rabbit sees that, and corrects.
        if let ([first_hop], Some(last_stroke)) = (hops, self.strokes.last())
            && now > last_stroke.start_time + 1.0
        {
            let destination = get_destination(first_hop) + sample_aim_error(rng);
            self.strokes.push(FingerStroke {
                start_time: now,
                duration: STROKE_SECONDS,
                destination,
            });
        }
        self.hop_count = hops.len();
    }

    /// Moves the finger on to `time`, and returns where the tracker sees its tip, if it does.
    pub(super) fn track_fingertip(&mut self, time: f32) -> Option<ViewPoint> {
        let max_step = self.trace.max_speed * self.palm_length * INTEGRATION_SECONDS;
        let (finger_time, position) = &mut self.finger;
        while *finger_time < time {
            *finger_time += INTEGRATION_SECONDS;
            let intended = self.strokes.iter().fold(self.initial_position, |from, stroke| {
                from + (stroke.destination - from)
                    * smoothstep((*finger_time - stroke.start_time) / stroke.duration)
            });
            *position = *position
                + (intended - *position) * (max_step / intended.distance(*position)).min(1.0);
        }
        let tremor = self.tremor_axis * (TAU * self.tremor_hertz * time).sin();
        Some(
            *position
                + tremor
                + self.trace.get_offset(self.trace_seconds + time)? * self.palm_length,
        )
    }
}

fn sample_aim_error(rng: &mut SeededRng) -> ViewPoint {
    ViewPoint::new(sample_normal(rng), sample_normal(rng)) * AIM_ERROR
}

pub(super) fn get_destination(hop: &Hop) -> ViewPoint {
    ViewPoint::new(hop.to[0], hop.to[1])
}

pub(super) fn smoothstep(t: f32) -> f32 {
    let t = t.clamp(0.0, 1.0);
    t * t * (3.0 - 2.0 * t)
}
