//! A label file as a table of image names and answers.
//!
//! The delimiter and the name column are those that match the most images. Titles, notes and
//! empty rows match none and are ignored.

use std::path::Path;

use image::ImageFormat;

use super::file_index::FileIndex;
use super::statistics::holds_for_most;
use super::{RawLabels, json};

/// In ascending priority.
const DELIMITERS: [u8; 5] = *b" |;\t,";
/// Headers of the answer column. The second tier applies only if none of the first is present.
const ANSWER_HEADERS: [&[&str]; 2] = [
    &["answer", "label", "solution", "text"],
    &["code", "word", "captcha", "phrase", "value", "ground_truth", "caption", "transcription"],
];

pub(super) struct LabelTable {
    /// The rows above the first one that names an image.
    header_rows: Vec<Vec<String>>,
    /// Each remaining row, with the index of the image that it names.
    rows: Vec<(Option<usize>, Vec<String>)>,
    name_column: usize,
    /// One point per matched name, and two more if it has an extension.
    match_score: usize,
    is_space_delimited: bool,
}

impl LabelTable {
    /// Parses JSON, JSON Lines or delimited text.
    pub(super) fn parse(text: &str, index: &FileIndex) -> Result<Self, String> {
        let parse_delimited = || {
            let tables = DELIMITERS.into_iter().filter_map(|delimiter| {
                let table = Self::from_rows(split_rows(text, delimiter), index)?;
                Some(Self { is_space_delimited: delimiter == b' ', ..table })
            });
            tables.max_by_key(|table| table.match_score)
        };
        let table = if text.trim_start().starts_with(['{', '[']) {
            let rows = json::parse_rows(text, index);
            Self::from_rows(rows.map_err(|error| format!("invalid JSON: {error}"))?, index)
        } else {
            parse_delimited()
        };
        table.ok_or_else(|| "no row has both the name of an existing image and an answer".into())
    }

    pub(super) fn count_matched_rows(&self) -> usize {
        self.iter_matched_rows().count()
    }

    /// Returns one answer per image. `requested_column` is a header or a number from 1.
    pub(super) fn read_answers(
        &self,
        requested_column: Option<&str>,
        image_count: usize,
    ) -> Result<RawLabels, String> {
        let columns = self.select_answer_columns(requested_column)?;
        let answers = vec![String::new(); image_count];
        let mut labels = RawLabels { answers, ..RawLabels::default() };
        for (image_index, row) in &self.rows {
            let words: Vec<&str> = columns.iter().map(|&column| get_cell(row, column)).collect();
            let (name, answer) = (get_cell(row, self.name_column), words.join(" "));
            let answer = answer.trim();
            match image_index.map(|index| &mut labels.answers[index]) {
                Some(known) if known.is_empty() => *known = answer.into(),
                Some(known) if known != answer && !answer.is_empty() => {
                    return Err(format!("{name:?} is labelled both {known:?} and {answer:?}"));
                }
                None if has_image_extension(name) => {
                    let message = format!("{name:?} has a label, but matches no single image");
                    labels.missing_images.push(message);
                }
                _ => {}
            }
        }
        Ok(labels)
    }

    fn from_rows(mut rows: Vec<Vec<String>>, index: &FileIndex) -> Option<Self> {
        let mut scores = vec![0; rows.iter().map(Vec::len).max()?];
        for row in rows.iter().filter(|row| row.len() > 1) {
            for (score, cell) in scores.iter_mut().zip(row) {
                let points = if has_image_extension(cell) { 3 } else { 1 };
                *score += points * usize::from(index.find_image(cell).is_some());
            }
        }
        let (name_column, &match_score) = scores.iter().enumerate().rev().max_by_key(|s| *s.1)?;
        let find_image = |row: &Vec<String>| index.find_image(get_cell(row, name_column));
        let data_rows = rows.split_off(rows.iter().position(|row| {
            find_image(row).is_some() || has_image_extension(get_cell(row, name_column))
        })?);
        (match_score > 0).then(|| Self {
            header_rows: rows,
            rows: data_rows.into_iter().map(|row| (find_image(&row), row)).collect(),
            name_column,
            match_score,
            is_space_delimited: false,
        })
    }

    /// Returns one column, or several if they are the words of an unquoted answer.
    fn select_answer_columns(&self, requested: Option<&str>) -> Result<Vec<usize>, String> {
        let column_count = self.iter_matched_rows().map(Vec::len).max().unwrap_or(0);
        let is_filled = |&column: &usize| self.get_column(column).iter().any(|c| !c.is_empty());
        let candidates: Vec<usize> =
            (0..column_count).filter(|&c| c != self.name_column).filter(is_filled).collect();
        let find_headed = |headers: &[&str]| -> Vec<usize> {
            let is_headed = |&column: &usize| {
                let mut cells = self.header_rows.iter().map(|row| get_cell(row, column));
                cells.any(|cell| headers.iter().any(|header| matches_header(cell, header)))
            };
            candidates.iter().copied().filter(is_headed).collect()
        };
        if let Some(requested) = requested {
            let by_number = candidates.iter().find(|&&c| requested.parse() == Ok(c + 1));
            let column = find_headed(&[requested]).first().or(by_number).copied();
            return column.map(|column| vec![column]).ok_or_else(|| {
                let choices = self.describe_columns(&candidates);
                format!("--label-column {requested:?} matches none of {choices}")
            });
        }
        let is_numeric = |&column: &usize| {
            holds_for_most(&self.get_column(column), |cell| cell.parse::<f64>().is_ok())
        };
        let headed = ANSWER_HEADERS.into_iter().map(find_headed).find(|found| !found.is_empty());
        let headed = headed.filter(|found| {
            !self.is_space_delimited || found.len() > 1 || {
                self.header_rows.last().is_some_and(|header| header.len() >= column_count)
            }
        });
        if headed.is_none() && self.is_space_delimited && !candidates.iter().any(is_numeric) {
            return Ok(candidates);
        }
        let choices = headed.unwrap_or_else(|| candidates.clone());
        match choices.split_first() {
            None => Err("it has image names but no answers".into()),
            Some((&first, rest))
                if rest.iter().all(|&c| self.get_column(c) == self.get_column(first)) =>
            {
                Ok(vec![first])
            }
            Some(_) => Err(format!(
                "the answer could be any of {}; pass the one with the text that the image shows \
                 as `--label-column`",
                self.describe_columns(&choices)
            )),
        }
    }

    /// Formats each column's header or number, with its first value.
    fn describe_columns(&self, columns: &[usize]) -> String {
        let describe = |&column: &usize| {
            let header = self.header_rows.iter().rev().map(|row| get_cell(row, column));
            let name = header.into_iter().find(|cell| !cell.is_empty());
            let name = name.map_or_else(|| (column + 1).to_string(), |name| format!("{name:?}"));
            format!("column {name} (such as {:?})", self.get_column(column)[0])
        };
        columns.iter().map(describe).collect::<Vec<_>>().join(", ")
    }

    fn get_column(&self, column: usize) -> Vec<&str> {
        self.iter_matched_rows().map(|row| get_cell(row, column)).collect()
    }

    fn iter_matched_rows(&self) -> impl Iterator<Item = &Vec<String>> {
        self.rows.iter().filter(|(image_index, _)| image_index.is_some()).map(|(_, row)| row)
    }
}

/// Returns the answer in a JSON sidecar file, which describes one image.
pub(super) fn parse_json_sidecar(text: &str, column: Option<&str>) -> Result<String, String> {
    let value = serde_json::from_str(text).map_err(|error| format!("invalid JSON: {error}"))?;
    let (header, row): (Vec<_>, Vec<_>) = json::flatten_value("value", &value).into_iter().unzip();
    let table = LabelTable {
        name_column: header.len(),
        header_rows: vec![header],
        rows: vec![(Some(0), row)],
        match_score: 0,
        is_space_delimited: false,
    };
    Ok(table.read_answers(column, 1)?.answers.swap_remove(0))
}

pub(super) fn has_image_extension(name: &str) -> bool {
    ImageFormat::from_path(name).is_ok_and(|format| format.reading_enabled())
        || Path::new(name).extension().is_some_and(|e| e.eq_ignore_ascii_case("svg"))
}

fn split_rows(text: &str, delimiter: u8) -> Vec<Vec<String>> {
    // TSV is usually written without quoting, and a quote in it is then a part of the answer.
    let is_quoted = delimiter != b'\t' || text.contains("\"\t") || text.contains("\"\"");
    let mut builder = csv::ReaderBuilder::new();
    builder.delimiter(delimiter).has_headers(false).flexible(true).quoting(is_quoted);
    let to_cells = |record: csv::StringRecord| {
        let cells = record.iter().map(|cell| cell.trim().to_owned());
        cells.filter(|cell| delimiter != b' ' || !cell.is_empty()).collect()
    };
    builder.from_reader(text.as_bytes()).into_records().flatten().map(to_cells).collect()
}

/// Ignores letter case and a plural `s`.
fn matches_header(cell: &str, header: &str) -> bool {
    cell.to_lowercase().trim_end_matches('s') == header.to_lowercase().trim_end_matches('s')
}

fn get_cell(row: &[String], column: usize) -> &str {
    row.get(column).map_or("", String::as_str)
}

#[cfg(test)]
mod tests {
    use std::path::PathBuf;

    use super::*;

    fn parse_labels(text: &str, column: Option<&str>) -> Result<RawLabels, String> {
        let images = ["set/1.png", "set/deep/Two.JPG"].map(PathBuf::from);
        LabelTable::parse(text, &FileIndex::new(Path::new("set"), &images))?.read_answers(column, 2)
    }

    #[test]
    fn every_format_gives_the_same_answers() {
        let cases = [
            "1.png,007\nTwo.JPG,é b",
            "File;LABEL\r\n\r\n1.png;007\r\n;\r\ntwo.jpg;é b\r\n",
            "My labels\n\nanswer\tname\n007\t1.PNG\né b\tdeep/Two.JPG\nTotal\t2 rows",
            ",image,Text,seconds\n0,C:\\set\\1.png, 007 ,3\n1,C:\\set\\deep\\Two.JPG,\"é b\",4",
            "id|code\n1|007\nTwo|é b\nTwo|é b",
            "file,text,answer\n1.png,007,007\nTwo.JPG,é b,é b",
            "1.png 007\nTwo.JPG \"é b\"",
            "1.png   007\nTwo.JPG é b",
            "file label\n1.png 007\nTwo.JPG é b",
            r#"{"1.png": "007", "Two.JPG": "é b"}"#,
            r#"{"1.png": {"text": "007", "size": 3}, "Two.JPG": {"size": 4, "text": "\u00e9 b"}}"#,
            r#"[["1.png", "007"], ["Two.JPG", "é b"]]"#,
            r#"{"version": 1, "images": [{"file": "1.png", "y": "007"}, {"file": "Two", "y": "é b"}]}"#,
            "{\"file_name\": \"1.png\", \"text\": \"007\", \"box\": [1, 2]}\r\n\r\n\
             {\"file_name\": \"deep/Two.JPG\", \"meta\": {\"text\": \"é b\"}}\n",
        ];
        for text in cases {
            assert_eq!(parse_labels(text, None).expect(text).answers, ["007", "é b"], "{text}");
        }
    }

    #[test]
    fn an_ambiguous_or_invalid_file_is_an_error_that_names_the_cause() {
        let cases = [
            ("1.png,a,b\nTwo.JPG,c,d", r#"column 2 (such as "a"), column 3 (such as "b")"#),
            ("file,text,answer\n1.png,3+4,7", r#""text" (such as "3+4"), column "answer""#),
            ("1.png ab 0.9\nTwo.JPG cd 0.8", "--label-column"),
            ("1.png,a\n1.png,b", "labelled both"),
            ("{\"1.png\": \"a\",\n}", "invalid JSON: trailing comma at line 2"),
            ("3.png,a", "no row"),
            ("", "no row"),
        ];
        for (text, expected) in cases {
            let message = parse_labels(text, None).expect_err(text);
            assert!(message.contains(expected), "{text}: {message}");
        }
        let labels = parse_labels("gone.png,b\n1.png,a", None).unwrap();
        assert!(labels.missing_images[0].contains("gone.png"));
    }

    #[test]
    fn a_column_is_selected_by_header_or_number() {
        let text = "file,Text,answer\n1.png,3+4,7";
        assert_eq!(parse_labels(text, Some("text")).unwrap().answers[0], "3+4");
        assert_eq!(parse_labels(text, Some("3")).unwrap().answers[0], "7");
        assert!(parse_labels(text, Some("sum")).unwrap_err().contains("matches none"));
    }
}
