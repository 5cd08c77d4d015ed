//! Prints classifier scores as tables.

use gaptcha_evaluation::format_percent;
use gaptcha_hand_study::{AccuracyGroup, ClassifierScores};

use crate::table;

pub(super) fn print_scores(scores: &ClassifierScores) {
    let [accuracy, sensitivity] = [scores.accuracy, scores.sensitivity].map(format_percent);
    println!("Right: {accuracy} of {} (95% interval {})", scores.samples, scores.interval);
    println!("Sensitivity {sensitivity}, MSE {:.4}, RMSE {:.4}\n", scores.mse, scores.rmse);
    let classes = scores.confusion.classes();
    let header =
        ["Label, and read as".into()].into_iter().chain((1..=classes.len()).map(|n| n.to_string()));
    let mut rows: Vec<Vec<_>> = vec![header.collect()];
    for ((number, class), counts) in (1..).zip(classes).zip(scores.confusion.counts()) {
        let cells =
            counts.iter().map(|&count| if count == 0 { ".".into() } else { count.to_string() });
        rows.push([format!("{number:>2} {class}")].into_iter().chain(cells).collect());
    }
    table::print_rows(&rows);
}

pub(super) fn print_groups(title: &str, groups: &[AccuracyGroup]) {
    if groups.is_empty() {
        return;
    }
    let row = |AccuracyGroup { name, accuracy }: &AccuracyGroup| {
        let percentage =
            if accuracy.trials == 0 { String::new() } else { format_percent(accuracy.rate()) };
        [name.clone(), accuracy.hits.to_string(), accuracy.trials.to_string(), percentage]
    };
    println!();
    table::print_rows(
        &[[title, "Right", "Of", ""].map(String::from)]
            .into_iter()
            .chain(groups.iter().map(row))
            .collect::<Vec<_>>(),
    );
}
