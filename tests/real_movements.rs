//! The movement recognizer and the GA-MLP on real clips and landmarks.

mod support;

use std::path::{Path, PathBuf};
use std::time::Duration;

use gaptcha_challenge::ChallengeConfig;
use gaptcha_hand::Movement::{self, *};
use gaptcha_hand::{
    HandTracker, Landmarks, MediaPipeTracker, MovementRecognizer, Point, TrackingState,
};
use gaptcha_hand_study::VideoClip;
use support::{build_command, expect_success, get_data_path, load_models, run_ffmpeg};

/// IPN Hand's clips, with its labels. The first dips twice, and has the label that IPN HandS corrected.
const CLIPS: [(&str, &str, Option<Movement>); 13] = [
    ("click_2f_ref_03", "G09", Some(DoubleClickTwo)),
    ("swipe_left_ref_01", "G05", Some(ThrowLeft)),
    ("swipe_left_ref_02", "G05", Some(ThrowLeft)),
    ("swipe_left_ref_03", "G05", Some(ThrowLeft)),
    ("swipe_right_ref_01", "G06", Some(ThrowRight)),
    ("swipe_right_ref_03", "G06", Some(ThrowRight)),
    ("zoom_in_ref_03", "G10", Some(ZoomIn)),
    ("zoom_out_ref_02", "G11", Some(ZoomOut)),
    ("zoom_out_ref_03", "G11", Some(ZoomOut)),
    ("no_gesture_ref_01", "D0X", None),
    ("point_2f_ref_01", "B0B", None),
    ("point_2f_ref_02", "B0B", None),
    ("point_2f_ref_03", "B0B", None),
];

type TrackedFrames = Vec<(Duration, Option<Landmarks>)>;

fn get_clip_path(name: &str) -> PathBuf {
    get_data_path(&format!("clips/ipn/{name}.mp4"))
}

fn get_ipn_hands_directory() -> PathBuf {
    std::env::var_os("GAPTCHA_IPN_HANDS").expect("GAPTCHA_IPN_HANDS is set").into()
}

fn track_clip(name: &str, frame_rate: f32) -> TrackedFrames {
    let (mut tracker, mut state) = (MediaPipeTracker::new(load_models()), TrackingState::default());
    let frames =
        VideoClip::open(&get_clip_path(name), frame_rate).expect("the clip opens").decode_frames();
    let frames = frames.map(|frame| frame.expect("the frame decodes"));
    frames
        .map(|(time, frame)| {
            (time, tracker.track_hand(&mut state, &frame).map(|hand| hand.landmarks))
        })
        .collect()
}

fn recognize_movements(
    frames: &TrackedFrames,
    time_scale: f32,
    transform: impl Fn(Point) -> Point,
) -> Vec<Movement> {
    let frames = frames
        .iter()
        .map(|(time, hand)| (time.mul_f32(time_scale), hand.map(|hand| hand.map(&transform))));
    MovementRecognizer::default()
        .process_stream(frames)
        .iter()
        .map(|event| event.movement)
        .collect()
}

#[test]
#[ignore = "needs GAPTCHA_TEST_DATA, GAPTCHA_MODELS and ffmpeg"]
fn tracked_clips_are_recognized_at_any_frame_rate_mirrored_rotated_and_retimed() {
    let mut failures = Vec::new();
    for frame_rate in [8.0, 12.0, 30.0] {
        for (name, _, movement) in CLIPS {
            let frames = track_clip(name, frame_rate);
            for (x_scale, rotation, time_scale) in [
                (1.0, 0.0, 1.0),
                (-1.0, 0.0, 1.0),
                (1.0, 0.25, 1.0),
                (1.0, -0.25, 1.0),
                (1.0, 0.0, 0.9),
                (1.0, 0.0, 1.2),
            ] {
                let actual = recognize_movements(&frames, time_scale, |point| {
                    Point::new(point.x * x_scale, point.y).rotated(rotation)
                });
                let expected = movement
                    .map(|movement| if x_scale < 0.0 { movement.to_mirrored() } else { movement });
                if actual != expected.as_slice() {
                    failures.push(format!(
                        "{name}, {frame_rate} fps, {:?}: {actual:?}",
                        (x_scale, rotation, time_scale)
                    ));
                }
            }
        }
    }
    assert!(failures.is_empty(), "{failures:#?}");
}

#[test]
#[ignore = "needs GAPTCHA_TEST_DATA, GAPTCHA_MODELS and ffmpeg"]
fn a_reversed_zoom_is_the_other_zoom_and_a_rotated_throw_is_another_throw() {
    for (name, expected) in [("zoom_in_ref_03", ZoomOut), ("zoom_out_ref_03", ZoomIn)] {
        let forward = track_clip(name, 12.0);
        let reversed =
            forward.iter().zip(forward.iter().rev()).map(|(early, late)| (early.0, late.1));
        assert_eq!(
            recognize_movements(&reversed.collect(), 1.0, |point| point),
            [expected],
            "{name}"
        );
    }
    let throw = track_clip("swipe_left_ref_02", 12.0);
    for (rotation, expected) in [(1.3, ThrowDown), (-1.8, ThrowUp)] {
        assert_eq!(recognize_movements(&throw, 1.0, |point| point.rotated(rotation)), [expected]);
    }
}

#[test]
#[ignore = "needs GAPTCHA_IPN_HANDS"]
fn the_built_in_model_reaches_its_targets_on_the_test_people() {
    let scores =
        expect_success(build_command("hand eval").arg(get_ipn_hands_directory())).remove(0);
    let get_rate = |value: &serde_json::Value| {
        value["hits"].as_f64().unwrap() / value["trials"].as_f64().unwrap()
    };
    let stream = &scores["stream"];
    assert_eq!(stream["recordings"], 52);
    assert!(get_rate(&stream["recall"]) >= 0.9, "{stream}");
    assert!(stream["other_events_per_minute"].as_f64().unwrap() <= 1.0, "{stream}");
    for entry in stream["recall_by_movement"].as_array().unwrap() {
        let movement: Movement = entry["movement"].as_str().unwrap().parse().unwrap();
        let is_excluded = ChallengeConfig::EXCLUDED_MOVEMENTS.contains(&movement);
        assert!(is_excluded || get_rate(entry) >= 0.8, "{entry}");
    }
    assert!(get_rate(&scores["top_1_of_movements"]) >= 0.96, "{}", scores["top_1_of_movements"]);
}

#[test]
#[ignore = "needs GAPTCHA_TEST_DATA, GAPTCHA_MODELS and ffmpeg"]
fn a_small_set_in_ipn_hand_s_layout_is_evaluated_and_studied() {
    let directory = tempfile::tempdir().unwrap();
    let [videos, annotations] = ["videos", "annotations"].map(|name| directory.path().join(name));
    [&videos, &annotations].iter().for_each(|path| std::fs::create_dir(path).unwrap());
    let mut list = String::from("absent_#1,G01,4,1,50,50\n");
    for (name, label, _) in CLIPS {
        // The first frame is held for a second, so that the segment starts inside the video.
        let options = "-vf scale=480:-1,tpad=start_duration=1:start_mode=clone -q:v 3";
        run_ffmpeg(get_clip_path(name), options, videos.join(format!("{name}_#1.avi")));
        list += &format!("{name}_#1,D0X,1,1,30,30\n{name}_#1,{label},0,31,200,170\n");
    }
    std::fs::write(annotations.join("Annot_TestList.txt"), list).unwrap();

    let scores = &expect_success(build_command("hand eval").arg(directory.path()))[0];
    assert_eq!((&scores["samples"], &scores["missing_videos"]), (&26.into(), &1.into()));
    assert!(scores["right_and_no_other"]["hits"].as_u64().unwrap() >= 7, "{scores}");
    for tracker in ["landmarks", "skin"] {
        let mut command = build_command("paper ga-mlp . --runs 3");
        let study =
            &expect_success(command.args(["--tracker", tracker]).current_dir(&directory))[0];
        assert_eq!((&study["task"], &study["samples"]), (&"movements".into(), &9.into()));
    }
}

#[test]
#[ignore = "needs ffmpeg"]
fn colours_survive_every_matrix_and_range() {
    const COLOUR: [u8; 3] = [200, 60, 40];
    let directory = tempfile::tempdir().unwrap();
    let source_path = directory.path().join("source.png");
    image::RgbImage::from_pixel(64, 48, COLOUR.into()).save(&source_path).unwrap();
    let read_colour = |path: &Path| {
        let (_, frame) =
            VideoClip::open(path, 25.0).unwrap().decode_frames().next().unwrap().unwrap();
        frame.rgb()[..3].to_vec()
    };
    for (matrix, range) in [("bt709", "tv"), ("bt709", "pc"), ("smpte170m", "tv")] {
        let path = directory.path().join(format!("{matrix}-{range}.mkv"));
        let filter = format!("scale=out_color_matrix={matrix}:out_range={range},format=yuv420p");
        run_ffmpeg(
            &source_path,
            &format!("-vf {filter} -colorspace {matrix} -color_range {range} -c:v ffv1"),
            &path,
        );
        let actual = read_colour(&path);
        assert!(
            actual.iter().zip(COLOUR).all(|(a, b)| a.abs_diff(b) <= 4),
            "{matrix}, {range}: {actual:?}"
        );
    }
}
