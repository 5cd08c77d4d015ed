//! Renders an audit as one self-contained HTML page.

use std::path::Path;

use askama::Template;
use gaptcha_evaluation::{
    DataTable, LinePlot, PlotSeries, TableColumn, TableRow, format_percent, render_page,
};
use image::{GenericImage, Rgb, RgbImage};
use serde::Serialize;

use crate::figure::encode_data_uri;
use crate::preprocess::OpaqueImage;
use crate::result::{AuditComparison, AuditResult};
use crate::training::{StopReason, ValidationMetrics};
use crate::verdict::{Verdict, VerdictCause};

const MAX_CONFUSION_COUNT: usize = 10;
/// An animation is shown as a contact sheet of at most this many frames.
const MAX_SHEET_FRAME_COUNT: usize = 9;

/// How an audit was run, for the record.
#[derive(Clone, Debug, Default, Serialize)]
pub struct RunMetadata {
    /// The start of the run, in RFC 3339 format.
    pub date: String,
    /// The command line.
    pub command: String,
    /// The directory to which its paths are relative.
    pub working_directory: String,
    /// The version of Gaptcha.
    pub gaptcha_version: String,
    /// Whether the images are from the built-in generator.
    pub demo: bool,
}

impl AuditResult {
    /// Renders the report, which embeds copies of the example images.
    pub fn render_report(&self, metadata: &RunMetadata) -> String {
        let title = if metadata.demo { "Text CAPTCHA audit: demo" } else { "Text CAPTCHA audit" };
        let other = self.comparison.as_ref().map(|comparison| &comparison.other);
        let sections = [self].into_iter().chain(other).map(|result| ResultSection { result });
        let page = ReportPage { result: self, metadata, sections: sections.collect() };
        render_page(title, &page.to_string())
    }
}

#[derive(Template)]
#[template(path = "report.html")]
struct ReportPage<'a> {
    result: &'a AuditResult,
    metadata: &'a RunMetadata,
    sections: Vec<ResultSection<'a>>,
}

#[derive(Template)]
#[template(path = "result.html")]
struct ResultSection<'a> {
    result: &'a AuditResult,
}

impl ReportPage<'_> {
    fn build_comparison_table(&self, comparison: &AuditComparison) -> DataTable {
        let create_row = |result: &AuditResult| {
            let solved = result.count_solved(comparison.ignore_case);
            TableRow::measured([
                result.directory.display().to_string(),
                result.verdict.to_string(),
                solved.to_string(),
                solved.confidence_interval().to_string(),
                format_percent(result.char_accuracy),
                result.train_images.to_string(),
            ])
        };
        let case = if comparison.ignore_case { "any" } else { "exact" };
        let numeric_headings = ["Solved", "95% interval", "Characters", "Training images"];
        let columns =
            ["Input", "Verdict"].map(|heading| TableColumn::label(heading, "")).into_iter();
        DataTable {
            caption: format!("Whole answers in {case} case, with the same training budget"),
            columns: columns.chain(numeric_headings.map(|h| TableColumn::numeric(h, ""))).collect(),
            rows: [self.result, &comparison.other].map(create_row).into(),
        }
    }
}

impl ResultSection<'_> {
    fn get_banner_class(&self) -> &'static str {
        match self.result.verdict {
            Verdict::Broken => "bad",
            Verdict::Inconclusive => "unsure",
            Verdict::NotBrokenByThisTest => "calm",
        }
    }

    fn describe_stop_reason(&self) -> &'static str {
        match self.result.stop {
            StopReason::Converged => "it stopped improving",
            StopReason::Time => "the time limit",
            StopReason::Steps => "the requested step count",
        }
    }

    fn is_trained(&self) -> bool {
        self.result.cause != VerdictCause::AnswerInMarkup
    }

    fn render_accuracy_plot(&self) -> String {
        let mut series = vec![
            self.create_series("Characters", |metrics| 100.0 * metrics.char_accuracy),
            self.create_series("Whole answers", |metrics| 100.0 * metrics.solved.rate()),
        ];
        if self.result.ignore_case {
            series
                .push(self.create_series("In any case", |m| 100.0 * m.solved_ignoring_case.rate()));
        }
        let plot = create_plot("Validation accuracy", "Seconds of training", "Correct (%)", series);
        LinePlot { y_range: Some(0.0..100.0), ..plot }.render_svg()
    }

    fn render_loss_plot(&self) -> String {
        let series = vec![self.create_series("Loss", |metrics| metrics.loss)];
        create_plot("Training loss", "Seconds of training", "Loss per character", series)
            .render_svg()
    }

    fn render_learnability_plot(&self) -> String {
        let points = self.result.learnability.iter();
        let points = points.map(|point| (point.label_count as f64, 100.0 * point.solved.rate()));
        let series = vec![PlotSeries::new("Solved", points)];
        let plot = create_plot("Learning curve", "Labelled images", "Solved (%)", series);
        LinePlot { y_range: Some(0.0..100.0), is_x_logarithmic: true, ..plot }.render_svg()
    }

    fn create_series(&self, name: &str, get_value: fn(&ValidationMetrics) -> f64) -> PlotSeries {
        PlotSeries::new(name, self.result.curve.iter().map(|m| (m.seconds, get_value(m))))
    }

    /// Relative to the input directory.
    fn format_path(&self, path: &Path) -> String {
        path.strip_prefix(&self.result.directory).unwrap_or(path).display().to_string()
    }
}

fn create_plot(title: &str, x_label: &str, y_label: &str, series: Vec<PlotSeries>) -> LinePlot {
    let [title, x_label, y_label] = [title, x_label, y_label].map(String::from);
    LinePlot { title, x_label, y_label, series, ..LinePlot::default() }
}

/// Returns a data URI, or an empty string if the file has been removed since the audit.
fn embed_image(path: &Path) -> String {
    let sheet = OpaqueImage::open(path).map(|image| create_contact_sheet(image.get_frames()));
    sheet.map(|sheet| encode_data_uri(&sheet)).unwrap_or_default()
}

/// Arranges evenly spaced `frames` in a grid about three times as wide as high.
fn create_contact_sheet(frames: &[RgbImage]) -> RgbImage {
    let frames = frames.iter().step_by(frames.len().div_ceil(MAX_SHEET_FRAME_COUNT));
    let frames: Vec<&RgbImage> = frames.collect();
    let (count, width, height) =
        (frames.len() as u32, frames[0].width() + 1, frames[0].height() + 1);
    let column_count = (4 * count * height / width).isqrt().clamp(1, count);
    let size = [column_count * width - 1, count.div_ceil(column_count) * height - 1];
    let mut sheet = RgbImage::from_pixel(size[0], size[1], Rgb([128; 3]));
    for (index, frame) in (0..).zip(frames) {
        let (x, y) = (index % column_count * width, index / column_count * height);
        sheet.copy_from(frame, x, y).expect("the frames of an animation have one size");
    }
    sheet
}
