//! Estimates a frame's processing time, and from it the number of streams that a node can judge.

use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

use gaptcha_hand::{Frame, HandTracker, Size, TrackingState};

/// The rate at which the widget sends frames.
const FRAMES_PER_SECOND: f64 = 12.0;
/// The target utilization of the threads. The headroom serves sockets and keeps latency low.
const TARGET_UTILIZATION: f64 = 0.8;
/// The window of the moving average, in frames: long enough that one stream does not move it.
const EWMA_WINDOW: u32 = 256;
/// A frame counts as one up to this multiple of the calibrated time. Detecting a hand takes about 3.
const MAX_FRAME_TIME_FACTOR: u32 = 4;
/// A thread can wait this long for a core, so a shorter time says nothing about the frame.
const MIN_MAX_FRAME_TIME: Duration = Duration::from_millis(10);
/// Decoding counts toward the average up to the calibrated time divided by this. A client chooses
/// its decoding time, so a smaller divisor lets it lower the node's capacity.
const DECODE_TIME_DIVISOR: u32 = 4;
/// A stall of the machine costs a stream at most this many frames.
const MAX_WEIGHT: u32 = 8;

pub(super) struct FrameTimeEstimator {
    /// The exponentially weighted moving average, in nanoseconds.
    mean: AtomicU32,
    /// Both bounds come from the calibration, so no client can move them.
    max_frame_time: Duration,
    max_decode_time: Duration,
}

/// Measures a typical frame's time: slightly less than two searches of an empty frame.
pub(super) fn calibrate_frame_time(tracker: &mut dyn HandTracker) -> Duration {
    let frame = Frame::new(Size { width: 480, height: 360 }, vec![128; 480 * 360 * 3]);
    let time_searches = |_| {
        let (start, tracking) = (Instant::now(), &mut TrackingState::default());
        tracker.track_hand(tracking, &frame);
        tracker.track_hand(tracking, &frame);
        start.elapsed()
    };
    (0..3).map(time_searches).min().unwrap_or_default() * 3 / 4
}

impl FrameTimeEstimator {
    pub(super) fn new(calibrated_time: Duration) -> Self {
        Self {
            mean: to_nanoseconds(calibrated_time).into(),
            max_frame_time: (calibrated_time * MAX_FRAME_TIME_FACTOR).max(MIN_MAX_FRAME_TIME),
            max_decode_time: calibrated_time / DECODE_TIME_DIVISOR,
        }
    }

    pub(super) fn mean(&self) -> Duration {
        Duration::from_nanos(self.mean.load(Ordering::Relaxed).into())
    }

    /// Records a frame and returns its weight: the number of frames that its stream is charged. An
    /// expensive frame thus lowers its own stream's frame rate, not the node's capacity.
    pub(super) fn record_frame(&self, decode_time: Duration, inference_time: Duration) -> u32 {
        let counted_time = inference_time + decode_time.min(self.max_decode_time);
        let sample = to_nanoseconds(counted_time.min(self.max_frame_time));
        _ = self.mean.try_update(Ordering::Relaxed, Ordering::Relaxed, |mean| {
            Some(mean - mean / EWMA_WINDOW + sample / EWMA_WINDOW)
        });
        let weight = (decode_time + inference_time).div_duration_f32(self.max_frame_time);
        (weight.ceil() as u32).clamp(1, MAX_WEIGHT)
    }

    /// The streams that `thread_count` threads can judge; at least 2 each, so that samples continue.
    pub(super) fn estimate_capacity(&self, thread_count: u32) -> u32 {
        let per_thread = TARGET_UTILIZATION / (FRAMES_PER_SECOND * self.mean().as_secs_f64());
        (f64::from(thread_count) * per_thread.clamp(2.0, 200.0)) as u32
    }
}

fn to_nanoseconds(duration: Duration) -> u32 {
    duration.as_nanos().try_into().unwrap_or(u32::MAX)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The weight of such frames, and the capacity of two threads after 4,000 of them.
    fn record_frames(decode_microseconds: u64, inference_microseconds: u64) -> (u32, u32) {
        let estimator = FrameTimeEstimator::new(Duration::from_millis(3));
        let [decode_time, inference_time] =
            [decode_microseconds, inference_microseconds].map(Duration::from_micros);
        let weights = (0..4000).map(|_| estimator.record_frame(decode_time, inference_time));
        (weights.max().unwrap(), estimator.estimate_capacity(2))
    }

    #[test]
    fn capacity_follows_the_inference_time() {
        for (microseconds, expected) in [(2000, (1, 66)), (6000, (1, 22)), (5_000_000, (8, 11))] {
            assert_eq!(record_frames(0, microseconds), expected, "{microseconds} µs");
        }
    }

    #[test]
    fn slow_decoding_lowers_only_its_own_streams_frame_rate() {
        assert_eq!(record_frames(750, 1250), (1, 66));
        assert_eq!(record_frames(30_000, 1250), (3, 66));
    }
}
