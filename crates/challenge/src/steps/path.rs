//! The chase target's path. Times are seconds since the chase started.

use rand::{Rng, RngExt};

use crate::geometry::{Rect, ViewPoint};

/// The delay between the first touch and the first hop, which lets that hop reach the client.
const START_DELAY_SECONDS: f32 = 0.4;
/// Duration of a hop.
const SEGMENT_SECONDS: f32 = 0.4;
/// Seconds at rest after a hop. They vary, so that no fixed rhythm fits.
const PAUSE_SECONDS_RANGE: [f32; 2] = [0.25, 0.52];
/// A hop's length: a shorter one is within the aiming error, and a longer one causes motion blur.
const SEGMENT_LENGTH_RANGE: [f32; 2] = [0.22, 0.5];
/// The start point is near the finger, yet has to be reached.
const START_DISTANCE_RANGE: [f32; 2] = [0.15, 0.35];
/// Below this area there are few distinct hops, so more are needed to keep chance matches rare.
const LARGE_AREA_THRESHOLD: f32 = 0.4;

#[derive(Clone, Copy, Debug)]
pub(super) struct PathSegment {
    pub(super) start: f32,
    pub(super) end: f32,
    pub(super) to: ViewPoint,
}

#[derive(Clone, Debug)]
pub(super) struct ChasePath {
    pub(super) start_point: ViewPoint,
    pub(super) segments: Vec<PathSegment>,
}

impl ChasePath {
    pub(super) fn new_random(bounds: Rect, fingertip: ViewPoint, rng: &mut impl Rng) -> Self {
        let start_point = bounds.sample_point_at_distance(fingertip, START_DISTANCE_RANGE, rng);
        let segment_count = if bounds.area() >= LARGE_AREA_THRESHOLD { 5 } else { 6 };
        let (mut segments, mut from, mut start) = (Vec::new(), start_point, START_DELAY_SECONDS);
        for _ in 0..segment_count {
            from = bounds.sample_point_at_distance(from, SEGMENT_LENGTH_RANGE, rng);
            segments.push(PathSegment { start, end: start + SEGMENT_SECONDS, to: from });
            start +=
                SEGMENT_SECONDS + rng.random_range(PAUSE_SECONDS_RANGE[0]..PAUSE_SECONDS_RANGE[1]);
        }
        Self { start_point, segments }
    }

    /// The time at which the last segment ends.
    pub(super) fn end_time(&self) -> f32 {
        self.segments.last().map_or(START_DELAY_SECONDS, |segment| segment.end)
    }

    /// The target's position at `time`, and the number of segments that are at least half complete.
    pub(super) fn get_position(&self, time: f32) -> (ViewPoint, usize) {
        let started = self.segments.iter().take_while(|segment| segment.start < time);
        started.fold((self.start_point, 0), |(from, stop_index), segment| {
            let t = ((time - segment.start) / SEGMENT_SECONDS).min(1.0);
            (
                from + (segment.to - from) * (t * t * (3.0 - 2.0 * t)),
                stop_index + usize::from(t >= 0.5),
            )
        })
    }
}
