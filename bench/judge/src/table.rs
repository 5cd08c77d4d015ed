//! Results as Markdown tables, printed a row at a time.

use gaptcha_evaluation::Proportion;

pub(crate) fn heading(title: &str, columns: &[&str]) {
    println!("\n{title}\n\n| {} |\n|{}", columns.join(" | "), "---|".repeat(columns.len()));
}

pub(crate) fn row(name: &str, cells: impl IntoIterator<Item = String>) {
    println!("| {name} | {} |", cells.into_iter().collect::<Vec<_>>().join(" | "));
}

pub(crate) fn format_count(proportion: Proportion) -> String {
    format!("{} of {}", proportion.hits, proportion.trials)
}

/// A count with its exact 95% interval.
pub(crate) fn format_with_interval(proportion: Proportion) -> String {
    let interval = proportion.confidence_interval();
    format!(
        "{} ({:.1}-{:.1}%)",
        format_count(proportion),
        interval.low * 100.0,
        interval.high * 100.0
    )
}

/// The rows of a table: `selected`, or every value if it is empty.
pub(crate) fn select_or_all<T: clap::ValueEnum>(selected: &[T]) -> &[T] {
    if selected.is_empty() { T::value_variants() } else { selected }
}
