//! `hand verify` and the footage memory on real recordings, and on spoofs.

mod support;

use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use gaptcha_challenge::{Challenge, FootageMemory, Reason, Status};
use gaptcha_hand::{HandTracker, MediaPipeTracker, TrackingState};
use gaptcha_hand_study::VideoClip;
use serde_json::{Value, json};
use support::{
    build_command, expect_bad_input, get_data_path, load_models, parse_json_lines, run_ffmpeg,
};

const ONE_THEN_TWO: &str = "clips/ipn/click_2f_ref_01.mp4";
const COUNTING: &str = "clips/sequences/p01-count.mp4";
const COUNTING_SCRIPT: &str = "one,two,three,four";

/// The exit status, and the values of `fields`.
fn verify_clip(clip: &Path, options: &str, fields: &[&str]) -> (Option<i32>, Value) {
    let output =
        build_command(&format!("hand verify {options}")).arg(clip).output().expect("it starts");
    let verdict = parse_json_lines(&output).remove(0);
    (output.status.code(), fields.iter().map(|&field| verdict[field].clone()).collect())
}

#[test]
#[ignore = "needs the models, the clips and ffmpeg"]
fn a_real_hand_completes_only_the_steps_that_it_does() {
    let clip = get_data_path(ONE_THEN_TWO);
    // One change of pose is too little evidence of liveness.
    for (script, expected) in [
        ("one,two", json!([true, "too_few_transitions", null])),
        ("one,two@0.2:0.52", json!([true, "too_few_transitions", null])),
        ("fist,palm", json!([false, "unfinished", null])),
        ("one,two@0.8:0.5", json!([false, "unfinished", null])),
    ] {
        let actual =
            verify_clip(&clip, &format!("--script {script}"), &["steps_done", "reason", "live"]);
        assert_eq!(actual, (Some(1), expected), "{script}");
    }
    assert_eq!(
        verify_clip(&clip, "--random 500", &["passed", "tried"]),
        (Some(1), json!([0, 500]))
    );
}

#[test]
#[ignore = "needs the models, the clips and ffmpeg"]
fn a_real_hand_is_confirmed_and_a_drawing_is_rejected() {
    let fields = ["passed", "steps_done", "live", "reason"];
    let actual =
        verify_clip(&get_data_path(COUNTING), &format!("--script {COUNTING_SCRIPT}"), &fields);
    assert_eq!(actual, (Some(0), json!([true, true, true, "passed"])));
    let drawing = get_data_path("clips/synthetic/flat-drawing.mp4");
    let actual = verify_clip(&drawing, "--script palm,two,four,ell,call,three,one", &fields);
    assert_eq!(actual, (Some(1), json!([false, true, false, "synthetic_hand"])));
}

#[test]
#[ignore = "needs the models, the clips and ffmpeg"]
fn stills_of_that_hand_are_not_confirmed() {
    let directory = tempfile::tempdir().unwrap();
    let (stills, slideshow) =
        (directory.path().join("%d.png"), directory.path().join("stills.avi"));
    run_ffmpeg(
        get_data_path(COUNTING),
        "-vf select=eq(mod(n\\,43)\\,22) -fps_mode passthrough -frames:v 6",
        &stills,
    );
    for noise in [0, 6, 20] {
        let options = format!("-y -vf setpts=N*1.2/TB,fps=12,noise=alls={noise}:allf=t -q:v 3");
        run_ffmpeg(&stills, &options, &slideshow);
        let script = format!("--script {COUNTING_SCRIPT}");
        let (status, fields) = verify_clip(&slideshow, &script, &["steps_done", "passed", "live"]);
        assert_eq!((status, &fields[0], &fields[1]), (Some(1), &json!(true), &json!(false)));
        assert_ne!(fields[2], true, "noise {noise}");
    }
}

#[test]
#[ignore = "needs the models, the clips and ffmpeg"]
fn a_recording_is_confirmed_once_even_if_it_is_altered() {
    let directory = tempfile::tempdir().unwrap();
    let altered = directory.path().join("altered.avi");
    run_ffmpeg(
        get_data_path(COUNTING),
        "-ss 0.04 -t 12 -vf hflip,hue=h=8,scale=360:-2 -q:v 6",
        &altered,
    );
    let memory = Arc::new(FootageMemory::new(1, &mut rand::rng()));
    let mut tracker = MediaPipeTracker::new(load_models());
    for (clip, expected) in
        [(get_data_path(COUNTING), Reason::Passed), (altered, Reason::ReusedFootage)]
    {
        let mut challenge = Challenge::from_script(COUNTING_SCRIPT.parse().unwrap())
            .with_footage_memory(memory.clone(), Instant::now());
        let mut state = TrackingState::default();
        for (timestamp, frame) in
            VideoClip::open(&clip, 12.0).unwrap().decode_frames().map(Result::unwrap)
        {
            let hand = tracker.track_hand(&mut state, &frame);
            if let Status::Ended(_) = challenge.process_frame(timestamp, &frame, hand.as_ref()) {
                break;
            }
        }
        assert_eq!(challenge.finish().reason, expected);
    }
}

#[test]
fn an_unknown_step_is_named_in_the_error() {
    assert!(
        expect_bad_input(&mut build_command("hand verify clip.mp4 --script fist,wave"))
            .contains("`wave`")
    );
}
