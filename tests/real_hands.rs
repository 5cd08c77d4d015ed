//! The hand models on real photos and clips.

mod support;

use std::time::Duration;

use gaptcha_challenge::Challenge;
use gaptcha_hand::{HandTracker, MediaPipeTracker, Pose, TrackingState};
use gaptcha_hand_study::{DatasetSplit, VideoClip, list_pose_photos, open_photo};
use support::{build_command, expect_success, get_data_path, load_models, run_ffmpeg};

fn get_clip_path(name: &str) -> std::path::PathBuf {
    get_data_path(&format!("clips/ipn/{name}.mp4"))
}

#[test]
#[ignore = "needs GAPTCHA_TEST_DATA and GAPTCHA_MODELS"]
fn held_out_accuracy_reaches_its_target_and_16_bit_kernels_lose_no_hands() {
    let eval = |extra: &[&str]| {
        expect_success(build_command("hand eval --spoil 0").arg(get_data_path("poses")).args(extra))
            .remove(0)
    };
    let fastest = eval(&["--no-hand", get_data_path("no-hand").to_str().unwrap()]);
    assert!(fastest["accuracy"].as_f64().unwrap() >= 0.97, "{fastest}");
    assert!(fastest["false_hands"]["hits"].as_u64().unwrap() <= 1, "{fastest}");
    let f32_backend = gaptcha_hand::Backend::list_available()
        .into_iter()
        .rfind(|b| !b.to_string().contains('-'))
        .unwrap();
    let detection_counts = [fastest, eval(&["--kernels", &f32_backend.to_string()])]
        .map(|scores| scores["hands_found"].as_u64().unwrap());
    assert!(detection_counts[0] + 1 >= detection_counts[1], "{detection_counts:?}");
}

#[test]
#[ignore = "needs GAPTCHA_TEST_DATA, GAPTCHA_MODELS and ffmpeg"]
fn tracks_a_hand_in_a_video_with_rotation_metadata() {
    let directory = tempfile::tempdir().unwrap();
    let [sideways, marked] =
        ["sideways.mp4", "-marked: 100%.MOV"].map(|name| directory.path().join(name));
    run_ffmpeg(
        get_clip_path("point_2f_ref_02"),
        "-vf transpose=clock -c:v mpeg4 -q:v 2",
        &sideways,
    );
    // ffmpeg 6 changed the option that sets a rotation, so the track's matrix is patched here.
    let mut bytes = std::fs::read(&sideways).unwrap();
    let header = bytes.windows(4).rposition(|name| name == b"tkhd").unwrap();
    let matrix = [0, -0x10000, 0, 0x10000, 0i32].map(i32::to_be_bytes);
    bytes[header + 44..][..20].copy_from_slice(matrix.as_flattened());
    std::fs::write(&marked, bytes).unwrap();
    for video in [get_clip_path("point_2f_ref_02"), marked] {
        let lines = expect_success(build_command("hand inspect").arg(video));
        let two_count = lines.iter().filter(|line| line["pose"] == "two").count();
        assert!(two_count >= 28 && lines[0]["width"] == 480, "{two_count} of {}", lines.len());
        let last = &lines[lines.len() - 2]["landmarks"];
        assert!(last[8][1].as_f64() < last[0][1].as_f64(), "the hand is upside down");
    }
}

/// The files are in recording order, so the two halves show different people. The first half
/// served to choose the search and the augmentation.
#[test]
#[ignore = "needs GAPTCHA_TEST_DATA and GAPTCHA_MODELS"]
fn classifies_each_pose_in_the_held_out_half_of_the_webcam_photos() {
    let photos = list_pose_photos(&get_data_path("poses-webcam"), DatasetSplit::HeldOut).unwrap();
    let mut tracker = MediaPipeTracker::new(load_models());
    let mut accuracies = Vec::new();
    for photos in photos.chunk_by(|a, b| a.pose == b.pose) {
        let (pose, held_out) = (photos[0].pose, &photos[photos.len() / 2..]);
        let hands =
            held_out.iter().map(|photo| tracker.detect_hand(&open_photo(&photo.path).unwrap()));
        let correct_count = hands.flatten().filter(|hand| hand.pose == pose).count();
        println!("{pose}: {correct_count} of {}", held_out.len());
        accuracies.push(correct_count as f32 / held_out.len() as f32);
    }
    assert_eq!(accuracies.len(), 3);
    // The directories' order is palm, thumbs_down, thumbs_up. See docs/hands.md for thumbs_down.
    let is_reached = accuracies.iter().zip([0.92, 0.78, 0.92]).all(|(&actual, min)| actual >= min);
    assert!(is_reached, "{accuracies:?}");
}

#[test]
#[ignore = "needs GAPTCHA_TEST_DATA, GAPTCHA_MODELS and ffmpeg"]
fn labelled_holds_in_real_recordings_pass_their_step() {
    const MIN_HOLD_SECONDS: f32 = 0.899;
    let directory = get_data_path("clips/sequences");
    let labels = std::fs::read_to_string(directory.join("labels.csv")).unwrap();
    let mut tracker = MediaPipeTracker::new(load_models());
    let (mut hold_count, mut failures) = (0, Vec::new());
    // Fingerspelled letters only resemble the poses.
    for line in labels.lines().skip(1).filter(|line| !line.contains("-asl-")) {
        let [file, _, duration, script, ..] = line.split(',').collect::<Vec<_>>()[..] else {
            panic!("expected file,person,seconds,script in {line:?}");
        };
        let script = format!("{script} end:{duration}");
        let segments: Vec<(&str, f32)> = (script.split(' '))
            .map(|segment| segment.split_once(':').unwrap())
            .map(|(label, start)| (label, start.parse().unwrap()))
            .collect();
        let mut holds: Vec<_> = (segments.array_windows())
            .filter(|[(label, start), (_, end)]| {
                label.parse::<Pose>().is_ok() && end - start >= MIN_HOLD_SECONDS
            })
            .map(|&[(label, start), (_, end)]| {
                (
                    label,
                    start..end,
                    Challenge::from_script(label.parse().unwrap()).without_liveness(),
                )
            })
            .collect();
        let mut state = TrackingState::default();
        for frame in VideoClip::open(&directory.join(file), 12.0).unwrap().decode_frames() {
            let (timestamp, frame) = frame.unwrap();
            let hand = tracker.track_hand(&mut state, &frame);
            for (_, span, challenge) in &mut holds {
                if span.contains(&timestamp.as_secs_f32()) {
                    let elapsed = timestamp.saturating_sub(Duration::from_secs_f32(span.start));
                    challenge.process_frame(elapsed, &frame, hand.as_ref());
                }
            }
        }
        hold_count += holds.len();
        for (label, span, mut challenge) in holds {
            if !challenge.finish().passed() {
                failures.push(format!("{file}: {label} at {} s", span.start));
            }
        }
    }
    println!("{} of {hold_count} holds pass; failed: {failures:?}", hold_count - failures.len());
    assert!(hold_count >= 80 && failures.len() <= 5, "{failures:?} of {hold_count}");
}
