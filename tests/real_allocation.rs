//! Tracking a hand allocates nothing. The count is the whole process's, so this test has its own binary.

mod support;

use std::alloc::System;

use gaptcha_hand::{HandTracker, MediaPipeTracker, TrackingState};
use gaptcha_hand_study::VideoClip;
use stats_alloc::{INSTRUMENTED_SYSTEM, Region, StatsAlloc};
use support::{get_data_path, load_models};

#[global_allocator]
static ALLOCATOR: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

#[test]
#[ignore = "needs GAPTCHA_TEST_DATA, GAPTCHA_MODELS and ffmpeg"]
fn a_warm_tracker_allocates_nothing_as_it_detects_tracks_and_loses_a_hand() {
    let clip = VideoClip::open(&get_data_path("clips/ipn/swipe_left_ref_01.mp4"), 12.0).unwrap();
    let frames: Vec<_> = clip.decode_frames().map(|frame| frame.unwrap().1).collect();
    let (mut tracker, mut state) = (MediaPipeTracker::new(load_models()), TrackingState::default());
    tracker.detect_hand(&frames[20]).unwrap();
    let region = Region::new(ALLOCATOR);
    let detection_count =
        frames.iter().filter_map(|frame| tracker.track_hand(&mut state, frame)).count();
    assert_eq!((region.change().allocations, region.change().reallocations), (0, 0));
    assert!((10..frames.len()).contains(&detection_count));
}
