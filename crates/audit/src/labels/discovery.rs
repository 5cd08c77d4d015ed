//! Finds and reads the label files and sidecar files below the image directory.

use std::cell::OnceCell;
use std::fs;
use std::path::{Path, PathBuf};

use gaptcha_evaluation::list_files;

use super::file_index::FileIndex;
use super::statistics::{MIN_IDENTIFIER_LENGTH, holds_for_most, is_hexadecimal};
use super::table::{LabelTable, parse_json_sidecar};
use super::{MAX_LABEL_LENGTH, RawLabels};
use crate::error::AuditError;

const TEXT_EXTENSIONS: [&str; 6] = ["csv", "tsv", "txt", "json", "jsonl", "ndjson"];
/// A file with one of these stems is meant as the label file, so its errors are reported.
const LABEL_FILE_STEMS: [&str; 2] = ["labels", "answers"];

pub(super) struct LabelSearch<'a> {
    root: &'a Path,
    /// Sorted.
    images: &'a [PathBuf],
    /// Built on first use, because most data sets have no label file.
    root_index: OnceCell<FileIndex>,
}

/// A text file, with the index of the image that it is named after, if any.
type TextFile = (PathBuf, Option<usize>);

impl<'a> LabelSearch<'a> {
    pub(super) fn new(root: &'a Path, images: &'a [PathBuf]) -> Self {
        Self { root, images, root_index: OnceCell::new() }
    }

    pub(super) fn read_label_file(
        &self,
        path: &Path,
        column: Option<&str>,
    ) -> Result<RawLabels, AuditError> {
        let table =
            read_text(path).and_then(|text| LabelTable::parse(&text, self.get_root_index()));
        let labels = table.and_then(|table| table.read_answers(column, self.images.len()));
        Ok(RawLabels { origin: path.display().to_string(), ..labels.map_err(to_error(path))? })
    }

    pub(super) fn read_all_sidecars(&self, column: Option<&str>) -> Result<RawLabels, AuditError> {
        self.read_sidecars(&self.list_text_files()?, column)
    }

    /// Returns the union of all label files and sidecar files, or `None` if there are none.
    pub(super) fn discover_labels(
        &self,
        column: Option<&str>,
    ) -> Result<Option<RawLabels>, AuditError> {
        let files = self.list_text_files()?;
        let mut sources = Vec::new();
        let sidecar_count = files.iter().filter(|(_, image)| image.is_some()).count();
        let has_sidecars = 10 * sidecar_count >= self.images.len();
        if has_sidecars {
            let labels = self.read_sidecars(&files, column)?;
            let answers: Vec<&str> = labels.answers.iter().map(String::as_str).collect();
            // Longer texts are notes or metadata.
            if holds_for_most(&answers, |answer| answer.chars().count() <= MAX_LABEL_LENGTH) {
                sources.push(("`--answer sidecar`".to_owned(), labels));
            }
        }
        let others = files.iter().filter(|(_, image)| image.is_none() || !has_sidecars);
        let others: Vec<&Path> = others.map(|(path, _)| path.as_path()).collect();
        for siblings in others.chunk_by(|a, b| a.parent() == b.parent()) {
            let index = FileIndex::new(siblings[0].parent().unwrap_or(self.root), self.images);
            let index = if index.image_count > 0 { &index } else { self.get_root_index() };
            for path in siblings {
                if let Some(labels) = self.try_label_file(path, index, column)? {
                    sources.push((format!("`--labels {}`", path.display()), labels));
                }
            }
        }
        self.merge_sources(&sources)
    }

    /// Reads `path` if it has the name of a label file, or labels many of the images in `index`.
    fn try_label_file(
        &self,
        path: &Path,
        index: &FileIndex,
        column: Option<&str>,
    ) -> Result<Option<RawLabels>, AuditError> {
        let stem = path.file_stem().unwrap_or_default().to_string_lossy().to_lowercase();
        let is_expected = LABEL_FILE_STEMS.contains(&&*stem) && path.parent() == Some(self.root)
            || stem == "metadata" && get_extension(path) == "jsonl";
        let table = match read_text(path).and_then(|text| LabelTable::parse(&text, index)) {
            Ok(table) if is_expected || 2 * table.count_matched_rows() > index.image_count => table,
            // One of `train.csv`, `validation.csv` and `test.csv`.
            Ok(table) if ["train", "val", "test"].iter().any(|split| stem.contains(split)) => table,
            Err(problem) if is_expected => return Err(to_error(path)(problem)),
            _ => return Ok(None),
        };
        let labels =
            table.read_answers(column, self.images.len()).map_err(to_ignorable_error(path))?;
        let answers = labels.answers.iter().map(String::as_str).filter(|a| !a.is_empty());
        let is_checksum = |answer: &str| is_hexadecimal(answer, MIN_IDENTIFIER_LENGTH);
        let is_checksum_list = holds_for_most(&answers.collect::<Vec<_>>(), is_checksum);
        let origin = path.strip_prefix(self.root).unwrap_or(path).display().to_string();
        Ok((is_expected || !is_checksum_list).then_some(RawLabels { origin, ..labels }))
    }

    /// Each source comes with the option that selects it. Two that disagree are an error.
    fn merge_sources(
        &self,
        sources: &[(String, RawLabels)],
    ) -> Result<Option<RawLabels>, AuditError> {
        let Some((_, first)) = sources.first() else { return Ok(None) };
        let mut merged = RawLabels { origin: first.origin.clone(), ..RawLabels::default() };
        if sources.len() > 1 {
            merged.origin += &format!(" and {} more", sources.len() - 1);
        }
        for (index, path) in self.images.iter().enumerate() {
            let readings = sources.iter().map(|(option, labels)| (&labels.answers[index], option));
            let mut readings = readings.filter(|(answer, _)| !answer.is_empty());
            let reading = readings.next();
            if let Some((a, b)) = reading.and_then(|a| Some((a, readings.find(|b| b.0 != a.0)?))) {
                let readings = [a, b].map(|(answer, option)| format!("{answer:?} (pass {option})"));
                return Err(AuditError::AmbiguousLabels { path: path.clone(), readings });
            }
            merged.answers.push(reading.map(|(answer, _)| answer.clone()).unwrap_or_default());
        }
        merged.missing_images = sources.iter().flat_map(|s| s.1.missing_images.clone()).collect();
        Ok(Some(merged))
    }

    fn read_sidecars(
        &self,
        files: &[TextFile],
        column: Option<&str>,
    ) -> Result<RawLabels, AuditError> {
        let mut answers = vec![String::new(); self.images.len()];
        // An image with both kinds of sidecar has its answer in the text file.
        for extension in ["txt", "json"] {
            for (path, image) in files.iter().filter(|(path, _)| get_extension(path) == extension) {
                let Some(index) = image.filter(|&index| answers[index].is_empty()) else {
                    continue;
                };
                let answer = read_text(path).and_then(|text| match extension {
                    "json" => parse_json_sidecar(&text, column),
                    _ => Ok(text.trim().to_owned()),
                });
                answers[index] = answer.map_err(to_ignorable_error(path))?;
            }
        }
        Ok(RawLabels { answers, origin: "a sidecar file per image".into(), ..RawLabels::default() })
    }

    /// The sidecar of `1.png` is `1.txt`, `1.png.txt`, `1.gt.txt` or `1.json`, in any directory.
    fn list_text_files(&self) -> Result<Vec<TextFile>, AuditError> {
        let paths = list_files(self.root, |path| TEXT_EXTENSIONS.contains(&&*get_extension(path)))?;
        let match_image = |path: PathBuf| {
            let stem = path.strip_prefix(self.root).unwrap_or(&path).with_extension("");
            let stem = stem.to_string_lossy();
            let image = self.get_root_index().find_image(stem.strip_suffix(".gt").unwrap_or(&stem));
            (path, image)
        };
        Ok(paths.into_iter().map(match_image).collect())
    }

    fn get_root_index(&self) -> &FileIndex {
        self.root_index.get_or_init(|| FileIndex::new(self.root, self.images))
    }
}

/// Decodes UTF-8, or UTF-16 with a byte order mark.
fn read_text(path: &Path) -> Result<String, String> {
    let bytes = fs::read(path).map_err(|error| error.to_string())?;
    match encoding_rs::UTF_8.decode(&bytes) {
        (text, _, false) => Ok(text.into_owned()),
        _ => Err("it is not valid Unicode text; save it as UTF-8".into()),
    }
}

fn get_extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

fn to_error(path: &Path) -> impl Fn(String) -> AuditError {
    move |problem| AuditError::InvalidLabelFile { path: path.into(), problem }
}

/// For a file that was discovered, and so may not be meant as labels.
fn to_ignorable_error(path: &Path) -> impl Fn(String) -> AuditError {
    move |problem| to_error(path)(format!("{problem} (`--answer first` ignores this file)"))
}
