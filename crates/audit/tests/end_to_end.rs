//! Whole audits of the demo generator's images, rearranged, relabelled and saved in many ways.

#![allow(clippy::unwrap_used, reason = "a failure in a test helper is a test failure")]

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::Duration;

use gaptcha_audit::{
    AnswerLocation, AuditError, AuditResult, AuditSettings, DatasetSource, PaperNet, ReaderKind,
    RunMetadata, StopReason, TrainingBudget, Verdict, VerdictCause, run_audit, write_demo_images,
};
use gaptcha_evaluation::list_images;
use image::codecs::gif::GifEncoder;
use image::{Frame, GrayImage, ImageFormat, Rgb, RgbImage, Rgba, RgbaImage};
use tempfile::TempDir;

/// The demo's five characters are in cells of this width, from `FIRST_CELL_X` on.
const CELL_WIDTH: u32 = 27;
const FIRST_CELL_X: u32 = 13;

struct DemoDataset {
    directory: TempDir,
    files: Vec<PathBuf>,
}

impl DemoDataset {
    fn new(image_count: usize) -> Self {
        let directory = tempfile::tempdir().unwrap();
        write_demo_images(directory.path(), image_count, 3).unwrap();
        Self { files: list_images(directory.path()).unwrap(), directory }
    }

    fn join_path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.directory.path().join(name)
    }

    /// Writes a label file with `create_label(index, answer)` for each image.
    fn write_labels(&self, create_label: impl Fn(usize, &str) -> String) {
        let format_row = |(index, file): (usize, &PathBuf)| {
            format!("{},{}\n", get_name(file), create_label(index, get_answer(file)))
        };
        let text: String = self.files.iter().enumerate().map(format_row).collect();
        fs::write(self.join_path("Labels.CSV"), text).unwrap();
    }

    /// Calls `write_image` with the index, the path and the greyscale pixels of each image.
    fn rewrite_images(&self, write_image: impl Fn(usize, &Path, GrayImage)) {
        for (index, file) in self.files.iter().enumerate() {
            write_image(index, file, image::open(file).unwrap().into_luma8());
        }
    }

    fn try_audit(&self, settings: &AuditSettings) -> Result<AuditResult, AuditError> {
        run_audit(&DatasetSource::new(self.directory.path()).read_labels()?, settings, &|_| {})
    }

    fn audit_for_steps(&self, step_count: usize) -> AuditResult {
        self.try_audit(&create_settings(step_count)).unwrap()
    }

    fn assert_broken_with_layout(&self, step_count: usize, expected_layout: &str) {
        let result = self.audit_for_steps(step_count);
        assert_eq!(result.layout.unwrap().to_string(), expected_layout);
        assert_eq!(result.cause, VerdictCause::Solved, "{}", result.char_accuracy);
    }
}

fn create_settings(step_count: usize) -> AuditSettings {
    let budget = TrainingBudget { steps: Some(step_count), time: None };
    AuditSettings { budget, ..AuditSettings::default() }
}

fn get_name(file: &Path) -> &str {
    file.file_name().unwrap().to_str().unwrap()
}

fn get_answer(file: &Path) -> &str {
    &get_name(file)[..5]
}

/// Writes a GIF of `frame_count` frames with `get_level(frame, x, y)` as its grey levels.
fn write_gif(file: &Path, width: u32, frame_count: u32, get_level: impl Fn(u32, u32, u32) -> u8) {
    let frames = (0..frame_count).map(|frame| {
        Frame::new(RgbaImage::from_fn(width, 50, |x, y| {
            let level = get_level(frame, x, y) & 0xe0;
            Rgba([level, level, level, 255])
        }))
    });
    GifEncoder::new(File::create(file).unwrap()).encode_frames(frames).unwrap();
}

#[test]
fn a_seed_and_a_step_count_determine_the_result() {
    let dataset = DemoDataset::new(60);
    let get_loss = |seed| {
        dataset.try_audit(&AuditSettings { seed, ..create_settings(5) }).unwrap().curve[0].loss
    };
    assert_eq!(get_loss(1), get_loss(1));
    assert_ne!(get_loss(1), get_loss(2));
}

#[test]
fn shuffled_labels_are_inconclusive() {
    let dataset = DemoDataset::new(200);
    dataset.write_labels(|index, _| get_answer(&dataset.files[(index * 37 + 101) % 200]).into());
    let result = dataset.audit_for_steps(80);
    assert_eq!(
        (result.verdict, result.stalled, result.solve_rate),
        (Verdict::Inconclusive, true, 0.0)
    );
    assert!(!result.layout.unwrap().labels_correlate);
}

#[test]
fn a_hundred_images_of_transparent_white_text_in_any_alphabet_are_broken() {
    let dataset = DemoDataset::new(100);
    dataset.rewrite_images(|_, file, grey| {
        let get_pixel = |x, y| Rgba([255, 255, 255, 255 - grey[(x, y)][0]]);
        RgbaImage::from_fn(160, 50, get_pixel).save(file).unwrap();
    });
    dataset.write_labels(|_, answer| answer.replace('A', "Ж").replace('2', "二").replace('X', "<"));
    let result = dataset.audit_for_steps(140);
    assert_eq!(result.verdict, Verdict::Broken);
    assert!(result.solved.iter().any(|example| !example.predicted.is_ascii()));
}

#[test]
fn frames_that_are_parts_of_one_image_are_overlaid() {
    let dataset = DemoDataset::new(100);
    dataset.rewrite_images(|_, file, grey| {
        write_gif(
            file,
            160,
            4,
            |frame, x, y| if frame == 1 + x / 55 { grey[(x, y)][0] } else { 255 },
        );
    });
    dataset.assert_broken_with_layout(120, "one row, left to right, frames overlaid");
}

#[test]
fn frames_that_show_one_character_each_are_read_in_sequence() {
    let dataset = DemoDataset::new(300);
    dataset.rewrite_images(|_, file, grey| {
        write_gif(file, CELL_WIDTH, 5, |frame, x, y| {
            grey[(FIRST_CELL_X + frame * CELL_WIDTH + x, y)][0]
        });
    });
    dataset.assert_broken_with_layout(100, "one row, left to right, frames in sequence");
}

#[test]
fn two_rows_are_read_from_right_to_left() {
    let dataset = DemoDataset::new(300);
    dataset.rewrite_images(|_, file, grey| {
        let get_pixel = |x: u32, y: u32| {
            let cell = 2 * (y / 50) + 1 - x / CELL_WIDTH;
            grey[(FIRST_CELL_X + cell * CELL_WIDTH + x % CELL_WIDTH, y % 50)]
        };
        GrayImage::from_fn(2 * CELL_WIDTH, 100, get_pixel).save(file).unwrap();
    });
    dataset.write_labels(|_, answer| answer[..4].into());
    dataset.assert_broken_with_layout(100, "2 rows, right to left");
}

#[test]
fn a_background_per_character_is_subtracted() {
    let dataset = DemoDataset::new(200);
    dataset.rewrite_images(|index, file, grey| {
        let get_pixel = |x: u32, y: u32| {
            let hash = (index as u32 * 5 + x / CELL_WIDTH).wrapping_mul(0x9e37_79b9).to_be_bytes();
            let mask = if grey[(FIRST_CELL_X + x, y)][0] < 140 { 0x80 } else { 0 };
            Rgb([hash[0] ^ mask, hash[1] ^ mask, hash[2]])
        };
        RgbImage::from_fn(5 * CELL_WIDTH, 50, get_pixel).save(file).unwrap();
    });
    dataset.assert_broken_with_layout(160, "one row, left to right, background subtracted locally");
}

#[test]
fn labels_whose_case_the_images_do_not_show_are_broken_without_options() {
    let dataset = DemoDataset::new(150);
    dataset.write_labels(|index, answer| {
        let bits = (index as u32).wrapping_mul(0x9e37_79b9) >> 27;
        let set_case =
            |(i, c): (usize, char)| if bits >> i & 1 == 1 { c.to_ascii_lowercase() } else { c };
        answer.chars().enumerate().map(set_case).collect()
    });
    let result = dataset.audit_for_steps(130);
    assert_eq!(result.verdict, Verdict::Broken);
    assert!(result.solve_rate_ignoring_case > result.solve_rate_exact_case + 0.1, "{result:?}");
    let settings = AuditSettings { ignore_case: true, ..create_settings(60) };
    let result = dataset.try_audit(&settings).unwrap();
    assert!(result.ignore_case && result.solve_rate == result.solve_rate_ignoring_case);
}

#[test]
fn an_answer_in_svg_markup_is_broken_without_training() {
    let dataset = DemoDataset::new(50);
    for file in &dataset.files {
        let root = r#"<svg xmlns="http://www.w3.org/2000/svg" width="90" height="30">"#;
        let source = format!(r#"{root}<text y="20">{}</text></svg>"#, get_answer(file));
        fs::write(file.with_extension("svg"), source).unwrap();
        fs::remove_file(file).unwrap();
    }
    let result = dataset.try_audit(&AuditSettings::default()).unwrap();
    assert_eq!(
        (result.cause, result.solve_rate, result.steps),
        (VerdictCause::AnswerInMarkup, 1.0, 1)
    );
}

#[test]
fn labels_are_found_in_directories_sidecars_and_json_lines() {
    type LabelWriter = fn(&Path, &str) -> PathBuf;
    let cases: [(LabelWriter, &str); 4] = [
        (|path, answer| path.with_file_name(answer).join("image.png"), "directory names"),
        (
            |path, answer| write_beside(path, path.with_extension("txt"), format!("{answer}\r\n")),
            "sidecar",
        ),
        (
            |path, answer| {
                write_beside(
                    path,
                    path.with_extension("json"),
                    format!(r#"{{"w": 9, "text": "{answer}"}}"#),
                )
            },
            "sidecar",
        ),
        (
            |path, answer| {
                let record =
                    format!(r#"{{"file_name": "{}", "text": "{answer}"}}"#, get_name(path));
                write_beside(path, path.with_file_name("metadata.jsonl"), record + "\n")
            },
            "metadata.jsonl",
        ),
    ];
    fn write_beside(image: &Path, path: PathBuf, text: String) -> PathBuf {
        fs::write(&path, fs::read_to_string(&path).unwrap_or_default() + &text).unwrap();
        image.into()
    }
    for (write_label, expected_origin) in cases {
        let directory = tempfile::tempdir().unwrap();
        let mut expected = std::collections::HashMap::new();
        for index in 0..60 {
            let split = directory.path().join(["train", "test"][index % 2]);
            fs::create_dir_all(&split).unwrap();
            let answer = format!("K{}z", index * 37);
            let path = write_label(&split.join(format!("q{}w.png", index * 7919)), &answer);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            File::create(&path).unwrap();
            expected.insert(path, answer);
        }
        let summary = DatasetSource::new(directory.path()).read_labels().unwrap().summary;
        assert!(summary.origin.contains(expected_origin), "{summary:?}");
        assert!(summary.examples.iter().all(|e| expected[&e.file] == e.label), "{summary:?}");
        assert_eq!(summary.lengths.iter().map(|entry| entry.count).sum::<usize>(), 60);
    }
}

#[test]
fn conflicting_label_sources_are_an_error_that_names_both() {
    let dataset = DemoDataset::new(50);
    dataset.write_labels(|_, answer| answer.into());
    for file in &dataset.files {
        fs::write(file.with_extension("txt"), format!("\u{7}{}!", get_answer(file))).unwrap();
    }
    let mut source = DatasetSource::new(dataset.directory.path());
    let message = source.read_labels().unwrap_err().to_string();
    assert!(message.contains("--answer sidecar") && message.contains("Labels.CSV"), "{message}");
    source.answer_location = Some(AnswerLocation::Sidecar);
    let summary = source.read_labels().unwrap().summary;
    assert_eq!(summary.format_lengths(), "6 (50 labels)");
    assert!(summary.warnings[0].contains("control"), "{summary:?}");
}

#[test]
fn duplicates_and_damaged_files_are_counted() {
    let dataset = DemoDataset::new(60);
    let (files, copies) = (&dataset.files, dataset.join_path("more/copies"));
    fs::create_dir_all(&copies).unwrap();
    let formats = [ImageFormat::Jpeg, ImageFormat::WebP, ImageFormat::Bmp, ImageFormat::Png];
    for (file, format) in files.iter().zip(formats) {
        image::open(file).unwrap().save_with_format(copies.join(get_name(file)), format).unwrap();
    }
    fs::copy(&files[9], copies.join("OTHER.png")).unwrap();
    fs::write(copies.join("TORN1.png"), &fs::read(&files[8]).unwrap()[..200]).unwrap();
    fs::write(dataset.join_path("notes.csv"), "what,when\nexported,today").unwrap();
    let result = dataset.audit_for_steps(1);
    assert_eq!((result.train_images, result.validation_images, result.test_images), (42, 6, 12));
    assert_eq!((result.skipped.duplicates, result.skipped.unreadable.len()), (5, 1));
    assert!(result.render_report(&RunMetadata::default()).contains("TORN1.png"));
}

#[test]
fn labels_and_the_command_are_escaped_in_the_report() {
    let dataset = DemoDataset::new(60);
    dataset.write_labels(|_, answer| format!("<b>\"{answer}"));
    let metadata = RunMetadata { command: "<b>".into(), ..RunMetadata::default() };
    let report = dataset.audit_for_steps(1).render_report(&metadata);
    assert!(report.contains("&#60;b&#62;&#34;") && !report.contains("<b>"));
}

#[test]
fn a_wrong_label_is_reported() {
    let dataset = DemoDataset::new(500);
    dataset.write_labels(|index, answer| match index {
        300 => format!("{}2", answer[..4].replace(&answer[..1], "3")),
        _ => answer.into(),
    });
    let suspects = dataset.audit_for_steps(220).suspect_labels;
    assert!(suspects.len() < 5 && suspects[0].file == dataset.files[300], "{suspects:?}");
}

#[test]
fn an_exhausted_time_limit_is_inconclusive() {
    let budget = TrainingBudget { time: Some(Duration::from_nanos(1)), steps: None };
    let settings = AuditSettings { budget, learnability: true, ..AuditSettings::default() };
    let result = DemoDataset::new(200).try_audit(&settings).unwrap();
    assert_eq!((result.cause, result.stop), (VerdictCause::BudgetTooSmall, StopReason::Time));
    let label_counts: Vec<_> = result.learnability.iter().map(|point| point.label_count).collect();
    assert_eq!(label_counts, [25, 75, 140]);
    assert_eq!(result.format_guess_rate(), format!("1 in {}", 23_u32.pow(5)));
}

#[test]
fn too_few_images_and_an_oversized_one_are_errors() {
    let dataset = DemoDataset::new(49);
    let settings = create_settings(1);
    std::assert_matches!(
        dataset.try_audit(&settings),
        Err(AuditError::TooFewImages { usable_count: 49, .. })
    );
    GrayImage::new(2001, 2000)
        .save_with_format(dataset.join_path("HUGE2.png"), ImageFormat::Bmp)
        .unwrap();
    let message = dataset.try_audit(&settings).unwrap_err().to_string();
    assert!(message.contains("HUGE2.png") && message.contains("4000000"), "{message}");
}

#[test]
fn the_segmented_recognizer_finds_the_characters_of_another_generator() {
    let paper_net = PaperNet { filters: 16, beta: 0.0, ..PaperNet::default() };
    let settings =
        AuditSettings { reader: ReaderKind::Segmented, paper_net, ..create_settings(400) };
    let result = DemoDataset::new(200).try_audit(&settings).unwrap();
    assert!(result.char_accuracy > 0.5, "{}", result.char_accuracy);
}
