//! `hand train`, `hand eval`, `hand inspect` and `paper ga-mlp` on a synthetic set in IPN HandS's layout.

mod support;

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Map, Value, json};
use support::{build_command, expect_bad_input, expect_success, parse_json_lines};

/// A recording has this many throws, each followed by a pause without a hand.
const THROW_COUNT: usize = 12;
const THROW_FRAMES: usize = 24;
const PERIOD_FRAMES: usize = 72;

fn get_landmarks_path(directory: &Path, name: &str) -> PathBuf {
    directory.join(format!("landmarks_mp_hands/{name}.json"))
}

fn write_file(path: &Path, text: &str) {
    fs::create_dir_all(path.with_file_name(""))
        .and_then(|()| fs::write(path, text))
        .expect("the file is writable");
}

/// A rigid hand crosses the frame in alternating directions, labelled as throws.
fn write_recording(directory: &Path, name: &str) {
    let (mut frames, mut annotations) = (Map::new(), String::new());
    for index in 0..THROW_COUNT * PERIOD_FRAMES {
        let (is_left, phase) = ((index / PERIOD_FRAMES).is_multiple_of(2), index % PERIOD_FRAMES);
        let x = 0.5 + (phase as f64 / 48.0 - 0.25) * if is_left { 1.0 } else { -1.0 };
        let create_point = |point: usize| {
            (
                point.to_string(),
                json!([x + 0.02 * (point / 4) as f64, 0.8 - 0.02 * point as f64, 0.0]),
            )
        };
        let hand = json!({ "handedness": "Right", "landmarks": (0..21).map(create_point).collect::<Map<_, _>>() });
        let hands: Vec<Value> = (phase < THROW_FRAMES).then_some(hand).into_iter().collect();
        frames.insert(format!("{name}_{:06}.jpg", index + 1), json!({ "hand_landmarks": hands }));
        if phase == 0 {
            let (class_id, end) = (if is_left { 7 } else { 8 }, index + THROW_FRAMES);
            annotations += &format!(
                "{class_id}, {}, {end}\n0, {}, {}\n",
                index + 1,
                end + 1,
                index + PERIOD_FRAMES
            );
        }
    }
    write_file(&get_landmarks_path(directory, name), &Value::from(frames).to_string());
    write_file(
        &directory.join(format!("IPN_HandS_annotations/temporal_annotations/{name}.txt")),
        &annotations,
    );
}

fn create_dataset() -> tempfile::TempDir {
    let directory = tempfile::tempdir().expect("a temporary directory is available");
    for name in ["A_1_R_#1", "A_2_R_#2", "A_3_R_#3", "A_4_L_#4"] {
        write_recording(directory.path(), name);
    }
    write_file(
        &directory.path().join("IPN_HandS_annotations/splits/test_list.txt"),
        "A_4_L_#4\r\n",
    );
    directory
}

#[test]
fn a_trained_model_recognizes_the_test_split_in_eval_and_inspect() {
    let directory = create_dataset();
    let test_path = get_landmarks_path(directory.path(), "A_4_L_#4");
    let run = |arguments: &str| expect_success(build_command(arguments).current_dir(&directory));

    // Training must not read the test split.
    let test_text = fs::read_to_string(&test_path).unwrap();
    fs::write(&test_path, "{").unwrap();
    assert_eq!(run("hand train . --seeds 1")[0]["method"], "gradient");
    assert!(!directory.path().join("poses.safetensors").exists());
    fs::write(&test_path, test_text).unwrap();

    let stream =
        run("hand eval . --movement-model movements.safetensors").remove(0)["stream"].take();
    assert_eq!((&stream["recordings"], &stream["other_events"]), (&json!(1), &json!(0)));
    assert_eq!(stream["recall"], json!({ "hits": THROW_COUNT, "trials": THROW_COUNT }));

    let lines =
        run("hand inspect landmarks_mp_hands/A_4_L_#4.json --movement-model movements.safetensors");
    let (last_line, frames) = lines.split_last().unwrap();
    assert_eq!(frames.len(), (THROW_COUNT * PERIOD_FRAMES * 12).div_ceil(30));
    assert_eq!(
        (&frames[0]["landmarks"][0], &frames[12]["seconds"]),
        (&json!([160.0, 384.0]), &json!(1.0))
    );
    let event = &last_line["movement_events"][1];
    assert_eq!(
        (&event["movement"], &last_line["movements"][0]),
        (&json!("throw_right"), &json!("throw_left"))
    );
    assert!((2.4..=4.2).contains(&event["seconds"].as_f64().unwrap()), "{event}");
}

#[test]
fn the_quick_study_reports_both_splits_and_that_it_is_no_comparison() {
    let directory = create_dataset();
    let study =
        expect_success(build_command("paper ga-mlp . --quick").current_dir(&directory)).remove(0);
    assert_eq!((&study["samples"], &study["comparable"]), (&json!(4 * THROW_COUNT), &json!(false)));
    let best = &study["experiments"][3];
    assert_eq!([&best["top_1"]["mean"], &best["by_person"]["top_1"]["mean"]], [&json!(1.0); 2]);
    assert!(
        fs::read_to_string(directory.path().join("ga-mlp/index.html"))
            .unwrap()
            .contains("no comparison")
    );
}

#[test]
fn a_malformed_file_is_named() {
    let directory = create_dataset();
    let expect_error = |arguments: &str, cause: &str| {
        let message = expect_bad_input(build_command(arguments).current_dir(&directory));
        assert!(message.contains(cause), "{arguments}: {message}");
    };
    expect_error("hand eval . --tracker skin", "only landmarks");
    expect_error("hand eval . --movement-model landmarks_mp_hands/A_1_R_#1.json", "A_1_R_#1.json");

    fs::write(get_landmarks_path(directory.path(), "A_2_R_#2"), r#"{"a_1.jpg": 3}"#).unwrap();
    expect_error("hand train .", "A_2_R_#2.json is not a valid IPN HandS landmarks file");
    let output = build_command("hand inspect landmarks_mp_hands --fps 1")
        .current_dir(&directory)
        .output()
        .unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&output.stderr).contains("A_2_R_#2.json"));
    assert_eq!(
        parse_json_lines(&output).iter().filter(|line| line["movement_events"].is_array()).count(),
        3
    );

    fs::remove_file(get_landmarks_path(directory.path(), "A_4_L_#4")).unwrap();
    expect_error("hand eval .", "none of the test split's");
    write_file(
        &directory.path().join("IPN_HandS_annotations/temporal_annotations/A_1_R_#1.txt"),
        "0, 1, 2\n99, 3, 4\n",
    );
    expect_error("hand eval .", "A_1_R_#1.txt, line 2");
}
