//! The `hand` and `models` commands, on synthetic images and without model files.

mod support;

use std::fs;
use std::path::Path;

use image::codecs::jpeg::JpegEncoder;
use image::{ImageEncoder, Rgb, RgbImage, imageops};
use support::{build_command, expect_bad_input, expect_success, parse_json_lines};

/// Draws a palm with `finger_count` raised fingers, in skin colour on blue.
fn draw_hand(finger_count: usize) -> RgbImage {
    RgbImage::from_fn(300, 400, |x, y| {
        let (x, y) = (x as f32 - 150.0, y as f32 - 280.0);
        let on_finger = |tilt: &f32| {
            let (along, across) =
                (x * tilt.sin() - y * tilt.cos(), x * tilt.cos() + y * tilt.sin());
            across.hypot(along - along.clamp(0.0, 150.0)) < 10.0
        };
        let is_skin =
            x.hypot(y) < 55.0 || [-0.4, 0.0, 0.4, 0.8][..finger_count].iter().any(on_finger);
        Rgb(if is_skin { [200, 150, 120] } else { [50, 80, 140] })
    })
}

fn save_image(image: &RgbImage, path: &Path) {
    fs::create_dir_all(path.with_file_name(""))
        .and_then(|()| image.save(path).map_err(std::io::Error::other))
        .expect("it can be saved");
}

#[test]
fn an_unreadable_photo_is_named_and_the_others_are_read_and_drawn() {
    let directory = tempfile::tempdir().unwrap();
    let (photos, drawn) = (directory.path().join("photos"), directory.path().join("drawn"));
    save_image(&draw_hand(2), &photos.join("deep/two.png"));
    fs::write(photos.join("broken.jpg"), b"\xff\xd8\xff").unwrap();
    fs::write(photos.join("notes.txt"), "a stray file").unwrap();
    let output = build_command("hand inspect --tracker skin")
        .arg(&photos)
        .arg("--draw")
        .arg(&drawn)
        .output()
        .unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&output.stderr).contains("broken.jpg"));
    let [line] = &parse_json_lines(&output)[..] else { panic!("not one line") };
    assert_eq!((line["pose"].as_str(), line["bend"].as_array().unwrap().len()), (Some("two"), 5));
    assert!(image::open(drawn.join("deep/two.hand.jpg")).is_ok());
}

#[test]
fn exif_orientation_is_applied() {
    let directory = tempfile::tempdir().unwrap();
    let (path, sideways) = (directory.path().join("phone.JPG"), imageops::rotate270(&draw_hand(3)));
    let mut encoder = JpegEncoder::new_with_quality(fs::File::create(&path).unwrap(), 95);
    // One EXIF entry: orientation 6, a quarter turn clockwise.
    encoder
        .set_exif_metadata(
            b"MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0\x06\0\0\0\0\0\0".to_vec(),
        )
        .unwrap();
    encoder.encode_image(&sideways).unwrap();
    let line = &expect_success(build_command("hand inspect --tracker skin").arg(path))[0];
    assert_eq!((line["pose"].as_str(), line["width"].as_u64()), (Some("three"), Some(300)));
}

#[test]
fn eval_counts_a_wrong_label_and_the_paper_marks_poses_as_not_comparable() {
    let directory = tempfile::tempdir().unwrap();
    let photos = directory.path().join("photos");
    for (file, fingers) in
        [("Fist/a", 0), ("one/a", 1), ("two/a", 2), ("two/b", 2), ("two/mislabelled", 4)]
    {
        save_image(&draw_hand(fingers), &photos.join(file).with_extension("png"));
    }
    let scores =
        &expect_success(build_command("hand eval --tracker skin --spoil 1").arg(&photos))[0];
    assert_eq!(scores["accuracy"], 0.8);
    assert!(scores["wrong"][0].as_str().unwrap().ends_with("mislabelled.png"));
    assert_eq!(scores["by_condition"][1]["trials"], 1);

    let study = &expect_success(
        build_command("paper ga-mlp --tracker skin --runs 2").arg(&photos).current_dir(&directory),
    )[0];
    assert_eq!(study["comparable"], false);
    assert!(
        fs::read_to_string(directory.path().join("ga-mlp/index.html"))
            .unwrap()
            .contains("Not comparable")
    );
}

#[test]
fn missing_and_corrupt_models_are_named() {
    let directory = tempfile::tempdir().unwrap();
    let inspect = || {
        expect_bad_input(build_command("hand inspect a.jpg").arg("--models").arg(directory.path()))
    };
    assert!(inspect().contains("cannot read the hand model"));
    fs::write(directory.path().join("palm_detection_lite.tflite"), "TFL3").unwrap();
    assert!(inspect().contains("palm_detection_lite.tflite is damaged"));
}

#[test]
fn without_pip_the_error_names_the_files_and_the_directory() {
    let directory = tempfile::tempdir().unwrap();
    let message = expect_bad_input(
        build_command("models fetch")
            .env("GAPTCHA_MODELS", directory.path())
            .env("PATH", directory.path()),
    );
    assert!(
        message.contains("hand_landmark_lite.tflite")
            && message.contains(directory.path().to_str().unwrap())
    );
}
