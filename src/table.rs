//! Tables for a terminal.

/// Prints `rows` with the first column left-aligned and the numeric columns right-aligned.
pub(crate) fn print_rows<R: AsRef<[String]>>(rows: &[R]) {
    let width = |column| {
        rows.iter()
            .filter_map(|row| row.as_ref().get(column))
            .map(|cell: &String| cell.chars().count())
            .max()
    };
    for row in rows {
        let cell = |(column, text): (usize, &String)| match width(column).unwrap_or(0) {
            width if column == 0 => format!("{text:<width$}"),
            width => format!("  {text:>width$}"),
        };
        println!("{}", row.as_ref().iter().enumerate().map(cell).collect::<String>().trim_end());
    }
}
