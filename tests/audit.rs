//! `gaptcha audit` as a script sees it.

#![cfg(feature = "audit")]

mod support;

use std::fs;

use support::{build_command, expect_bad_input, expect_success};

#[test]
fn stdout_is_json_and_check_sets_the_exit_status() {
    let directory = tempfile::tempdir().unwrap();
    gaptcha_audit::write_demo_images(directory.path(), 50, 0).unwrap();
    let output =
        expect_success(build_command("audit . --steps 1").current_dir(&directory)).remove(0);
    assert_eq!(output["verdict"], "inconclusive");
    for field in ["solve_rate", "char_accuracy", "train_images", "test_images", "train_seconds"] {
        assert!(output[field].is_number(), "{field}");
    }
    assert_eq!(output["command"], "gaptcha audit . --steps 1 --json");
    let report = fs::read_to_string(directory.path().join("audit-report.html")).unwrap();
    for field in ["command", "date", "gaptcha_version"] {
        assert!(report.contains(output[field].as_str().unwrap()), "{field}");
    }
    let mut command = build_command("audit . --steps 1 --check");
    assert_eq!(command.current_dir(&directory).output().unwrap().status.code(), Some(1));
}

#[test]
fn compare_reports_both_directories_and_their_difference() {
    let directory = tempfile::tempdir().unwrap();
    for (name, image_count) in [("old", 50), ("new", 60)] {
        fs::create_dir(directory.path().join(name)).unwrap();
        gaptcha_audit::write_demo_images(&directory.path().join(name), image_count, 0).unwrap();
    }
    let mut command = build_command("audit old --compare new --steps 1");
    let output = expect_success(command.current_dir(&directory)).remove(0);
    let comparison = &output["comparison"];
    assert_eq!(
        (&output["test_images"], &comparison["other"]["test_images"]),
        (&10.into(), &12.into())
    );
    let [low, high] = ["low", "high"].map(|bound| comparison["interval"][bound].as_f64().unwrap());
    assert!(low < -0.2 && high > 0.2 && comparison["difference"] == 0.0, "{comparison}");
    let report = fs::read_to_string(directory.path().join("audit-report.html")).unwrap();
    assert!(report.contains("The test shows no difference."));
}

#[test]
fn bad_input_is_named_and_leaves_no_report() {
    let directory = tempfile::tempdir().unwrap();
    let cases = [
        ("audit .", "found 0 usable images"),
        ("audit absent", "absent"),
        ("audit . --seconds 0", "above zero"),
        ("audit --demo --out absent/report.html", "cannot write the report"),
    ];
    for (arguments, expected) in cases {
        let message = expect_bad_input(build_command(arguments).current_dir(&directory));
        assert!(message.contains(expected), "{arguments}: {message}");
    }
    assert_eq!(directory.path().read_dir().unwrap().count(), 0);
}
