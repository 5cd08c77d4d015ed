//! The HTML page, introduction and table that reports share.

use askama::Template;

/// Renders a self-contained HTML page. `title` is text; `body` is HTML that the caller has escaped.
///
/// The stylesheet covers headings, tables, figures and these classes: `grid` (figures side by side),
/// `scroll` (around a wide table), `number` (a cell), `muted`, `facts` (a `dl` of headline figures),
/// `samples` (small captioned images), `definitions` (a `dl` of terms) and `banner` with `bad`,
/// `unsure` or `calm`.
pub fn render_page(title: &str, body: &str) -> String {
    PageTemplate { title, body }.to_string()
}

/// The opening section of a study's page. All fields are text. `Display` renders escaped HTML.
#[derive(Clone, Debug, Default, Template)]
#[template(path = "introduction.html")]
pub struct StudyIntroduction {
    /// The paper's citation and what it proposes.
    pub paper: String,
    /// The question that the study answers.
    pub question: String,
    /// The results of this run, one statement each.
    pub findings: Vec<String>,
    /// A warning shown first, such as that a `--quick` run is no comparison.
    pub caveat: Option<String>,
}

/// A table with column definitions. All fields are text. `Display` renders escaped HTML.
///
/// On a narrow screen each row becomes a block of labelled values, so no column is cut off.
///
/// ```
/// use gaptcha_evaluation::{DataTable, TableColumn, TableRow};
///
/// let table = DataTable {
///     caption: "Accuracy by method".into(),
///     columns: vec![TableColumn::label("Method", ""), TableColumn::numeric("Top-1", "Correct predictions.")],
///     rows: vec![TableRow::measured(["<MLP>", "91.0%"]), TableRow::quoted(["MLP", "85.6%"])],
/// };
/// assert_eq!(table.to_text_rows()[2], ["MLP (quoted)", "85.6%"]);
/// let html = table.to_string();
/// assert!(html.contains("Correct predictions.") && !html.contains("<MLP>"));
/// assert_eq!(html.matches(r#"class="quoted""#).count(), 1);
/// ```
#[derive(Clone, Debug, Default, Template)]
#[template(path = "table.html")]
pub struct DataTable {
    /// The table's visible and accessible name.
    pub caption: String,
    /// The columns; the first one identifies the row.
    pub columns: Vec<TableColumn>,
    /// The rows, each with one cell per column.
    pub rows: Vec<TableRow>,
}

/// A column of a [`DataTable`].
#[derive(Clone, Debug)]
pub struct TableColumn {
    heading: String,
    definition: String,
    is_numeric: bool,
}

/// A row of a [`DataTable`].
#[derive(Clone, Debug)]
pub struct TableRow {
    cells: Vec<String>,
    is_quoted: bool,
}

#[derive(Template)]
#[template(path = "page.html")]
struct PageTemplate<'a> {
    title: &'a str,
    body: &'a str,
}

impl DataTable {
    /// Converts to rows of text for a terminal, headings first.
    pub fn to_text_rows(&self) -> Vec<Vec<String>> {
        let headings = self.columns.iter().map(|column| column.heading.clone()).collect();
        let format_row = |row: &TableRow| {
            let mut cells = row.cells.clone();
            if row.is_quoted
                && let Some(first) = cells.first_mut()
            {
                first.push_str(" (quoted)");
            }
            cells
        };
        std::iter::once(headings).chain(self.rows.iter().map(format_row)).collect()
    }

    fn has_quoted_rows(&self) -> bool {
        self.rows.iter().any(|row| row.is_quoted)
    }
}

impl TableColumn {
    /// A left-aligned text column. A non-empty `definition` is listed below the table.
    pub fn label(heading: impl Into<String>, definition: impl Into<String>) -> Self {
        Self { heading: heading.into(), definition: definition.into(), is_numeric: false }
    }

    /// A right-aligned numeric column. A non-empty `definition` is listed below the table.
    pub fn numeric(heading: impl Into<String>, definition: impl Into<String>) -> Self {
        Self { is_numeric: true, ..Self::label(heading, definition) }
    }
}

impl TableRow {
    /// A row of results from this run.
    pub fn measured(cells: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { cells: cells.into_iter().map(Into::into).collect(), is_quoted: false }
    }

    /// A row of figures quoted from a paper, which is marked as such.
    pub fn quoted(cells: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { is_quoted: true, ..Self::measured(cells) }
    }
}
