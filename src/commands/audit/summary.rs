//! The terminal output of an audit.

use gaptcha_audit::{AuditResult, LabelSummary};
use gaptcha_evaluation::format_percent;

/// Bounds the line of an alphabet such as Chinese. The report has all of it.
const MAX_ALPHABET_LENGTH: usize = 100;

/// Prints to standard error, before training, so that the user can interrupt a run on wrong labels.
pub(super) fn print_labels(labels: &LabelSummary) {
    eprintln!("Labels from {}:", labels.origin);
    for example in &labels.examples {
        eprintln!("  {:?} shows {:?}", example.file, example.label);
    }
    let count = labels.alphabet.chars().count();
    let alphabet: String = labels.alphabet.chars().take(MAX_ALPHABET_LENGTH).collect();
    let ellipsis = if count > MAX_ALPHABET_LENGTH { "…" } else { "" };
    eprintln!("  Alphabet ({count}): {alphabet}{ellipsis}");
    eprintln!("  Lengths: {}\n", labels.format_lengths());
}

pub(super) fn print_results(result: &AuditResult, is_demo: bool) {
    if is_demo {
        println!("This demo audits a built-in generator, not your CAPTCHA.\n");
    }
    let Some(comparison) = &result.comparison else { return print_result(result) };
    for result in [result, &comparison.other] {
        println!("{}:", result.directory.display());
        print_result(result);
        println!();
    }
    println!("Comparison: {}", comparison.format_conclusion());
}

fn print_result(result: &AuditResult) {
    let print_line = |name: &str, value: String| println!("  {name:<16}{value}");
    println!("{}. {}\n", result.verdict, result.reason);
    let solve_rate = format_percent(result.solve_rate);
    print_line("Solve rate", format!("{solve_rate} (95% interval: {})", result.interval));
    if result.ignore_case {
        print_line("In exact case", format_percent(result.solve_rate_exact_case));
    } else {
        print_line("Ignoring case", format_percent(result.solve_rate_ignoring_case));
    }
    print_line("Attempts", format!("{} per success", result.format_attempts()));
    print_line("Guessing", result.format_guess_rate());
    print_line("Characters", format_percent(result.char_accuracy));
    if let Some(layout) = result.layout.as_ref().filter(|layout| layout.labels_correlate) {
        print_line("Layout", layout.to_string());
    }
    let broken = result.seconds_to_break.map(|seconds| format!(", broken after {seconds:.1} s"));
    print_line("Training", format!("{:.1} s{}", result.train_seconds, broken.unwrap_or_default()));
    let AuditResult { train_images, validation_images, test_images, skipped, .. } = result;
    let splits =
        format!("{train_images} training, {validation_images} validation, {test_images} test");
    print_line("Images", splits + &skipped.format_suffix());
    for point in &result.learnability {
        let name = format!("{} labels", point.label_count);
        print_line(&name, format!("{} of validation images", point.solved));
    }
    if !result.suspect_labels.is_empty() {
        print_line(
            "Suspect labels",
            format!("{}, shown in the report", result.suspect_labels.len()),
        );
    }
    println!();
    result.advice.iter().for_each(|advice| println!("- {advice}"));
}
