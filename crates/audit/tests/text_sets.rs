//! Real generators. Each minimum is a few points under what its short run reaches.

use std::path::Path;

use gaptcha_audit::{
    AuditResult, AuditSettings, DatasetSource, ReaderKind, TrainingBudget, Verdict, VerdictCause,
    run_audit,
};

fn audit_set(name: &str, reader: ReaderKind, steps: Option<usize>) -> AuditResult {
    let data_directory = std::env::var_os("GAPTCHA_TEST_DATA").expect("GAPTCHA_TEST_DATA is set");
    let source = DatasetSource::new(Path::new(&data_directory).join("text").join(name));
    let budget = TrainingBudget { steps, time: None };
    let settings = AuditSettings { reader, budget, ..AuditSettings::default() };
    run_audit(&source.read_labels().expect("the labels are valid"), &settings, &|_| {})
        .expect("the images are readable")
}

#[test]
#[ignore = "needs GAPTCHA_TEST_DATA"]
fn training_on_the_papers_set_stops_early() {
    let AuditResult { solve_rate, steps, .. } =
        audit_set("kaggle-1070", ReaderKind::Sequence, None);
    assert!(solve_rate >= 0.97 && steps < 1000, "{solve_rate} in {steps} steps");
}

#[test]
#[ignore = "needs GAPTCHA_TEST_DATA"]
fn other_generators_are_broken_in_a_short_run() {
    let cases = [("django-simple-captcha", 0.9), ("crate-captcha", 0.4), ("gregwar", 0.3)];
    for (name, min_solve_rate) in cases {
        let result = audit_set(name, ReaderKind::Sequence, Some(600));
        assert_eq!(result.verdict, Verdict::Broken, "{name}");
        assert_eq!(result.layout.unwrap().to_string(), "one row, left to right", "{name}");
        assert!(result.solve_rate >= min_solve_rate, "{name}: {}", result.solve_rate);
    }
}

#[test]
#[ignore = "needs GAPTCHA_TEST_DATA"]
fn a_run_that_is_too_short_blames_the_budget_and_not_the_labels() {
    let result = audit_set("gregwar", ReaderKind::Sequence, Some(40));
    assert_eq!(result.cause, VerdictCause::BudgetTooSmall);
    assert!(result.advice[0].contains("--seconds"), "{:?}", result.advice);
}

#[test]
#[ignore = "needs GAPTCHA_TEST_DATA"]
fn the_segmented_recognizer_reads_the_papers_set() {
    let result = audit_set("kaggle-1070", ReaderKind::Segmented, Some(1200));
    assert!(result.char_accuracy >= 0.91, "{}", result.char_accuracy);
}
