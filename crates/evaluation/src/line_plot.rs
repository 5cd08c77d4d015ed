//! Line plots as SVG, with the legend below the axes.

use std::ops::Range;

use askama::filters::{Html, escape};
use plotters::coord::Shift;
use plotters::element::DashedPathElement;
use plotters::prelude::*;

/// The size without the legend, in pixels. A phone scales it down little, so text stays legible.
const PLOT_SIZE: (u32, u32) = (460, 320);
const FONT: (&str, u32) = ("sans-serif", 16);
/// An upper estimate of the mean glyph width in pixels: the viewer chooses the font.
const GLYPH_WIDTH: i32 = 9;
const LEGEND_MARGIN: i32 = 12;
const LEGEND_ROW_HEIGHT: i32 = 22;
const LEGEND_LINE_LENGTH: i32 = 24;
/// A series with more points is drawn without markers.
const MAX_MARKED_POINTS: usize = 12;
/// Okabe and Ito's palette, which is distinguishable with colour vision deficiency.
const PALETTE: [RGBColor; 7] = [
    RGBColor(0, 114, 178),
    RGBColor(213, 94, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(230, 159, 0),
    RGBColor(86, 180, 233),
    RGBColor(0, 0, 0),
];

type DrawResult = Result<(), DrawingAreaErrorKind<std::io::Error>>;

/// A plot of one or more series, with a legend if there are several.
#[derive(Clone, Debug, Default)]
pub struct LinePlot {
    /// The start of the accessible name, which continues with the axis labels and series names.
    pub title: String,
    /// The label of the horizontal axis.
    pub x_label: String,
    /// The label of the vertical axis.
    pub y_label: String,
    /// Whether the horizontal axis is logarithmic, which omits points whose `x` is not positive.
    pub is_x_logarithmic: bool,
    /// The range of the vertical axis; by default from zero to the maximum.
    pub y_range: Option<Range<f64>>,
    /// The series, in legend order.
    pub series: Vec<PlotSeries>,
}

/// One named curve of a [`LinePlot`].
#[derive(Clone, Debug)]
pub struct PlotSeries {
    name: String,
    points: Vec<(f64, f64)>,
    is_dashed: bool,
}

impl PlotSeries {
    /// A solid curve in the next palette colour. Non-finite `(x, y)` in `points` are omitted.
    pub fn new(name: impl Into<String>, points: impl IntoIterator<Item = (f64, f64)>) -> Self {
        let points = points.into_iter().filter(|(x, y)| x.is_finite() && y.is_finite()).collect();
        Self { name: name.into(), points, is_dashed: false }
    }

    /// A dashed curve in the colour of the preceding series, to show a variant of it.
    pub fn dashed(name: impl Into<String>, points: impl IntoIterator<Item = (f64, f64)>) -> Self {
        Self { is_dashed: true, ..Self::new(name, points) }
    }
}

impl LinePlot {
    /// Renders an SVG document with an accessible name. It can also be inlined in HTML.
    pub fn render_svg(&self) -> String {
        let mut svg = String::new();
        self.draw_plot(&mut svg).expect("drawing into a String performs no I/O");
        let Ok(name) = escape(self.format_accessible_name(), Html);
        svg.replacen("<svg ", &format!(r#"<svg role="img" aria-label="{name}" "#), 1)
    }

    fn format_accessible_name(&self) -> String {
        let names: Vec<_> = self.series.iter().map(|series| series.name.as_str()).collect();
        let axes = format!("Line plot of {} against {}", self.y_label, self.x_label);
        let parts = [self.title.as_str(), &axes, &names.join("; ")];
        parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(". ")
    }

    fn draw_plot(&self, svg: &mut String) -> DrawResult {
        let legend_positions = self.compute_legend_positions();
        let legend_height = legend_positions.last().map_or(0, |(_, y)| y + LEGEND_ROW_HEIGHT);
        let size = (PLOT_SIZE.0, PLOT_SIZE.1 + legend_height.cast_unsigned());
        let root = SVGBackend::with_string(svg, size).into_drawing_area();
        root.fill(&WHITE)?;
        let (chart_area, legend_area) = root.split_vertically(PLOT_SIZE.1);
        self.draw_chart(&chart_area)?;
        for ((series, style), (x, y)) in self.assign_styles().zip(legend_positions) {
            let line = [(x, y + 7), (x + LEGEND_LINE_LENGTH, y + 7)];
            if series.is_dashed {
                legend_area.draw(&DashedPathElement::new(line, 6, 3, style))?;
            } else {
                legend_area.draw(&PathElement::new(line, style))?;
            }
            legend_area.draw_text(&series.name, &FONT.into(), (x + LEGEND_LINE_LENGTH + 6, y))?;
        }
        root.present()
    }

    fn draw_chart(&self, area: &DrawingArea<SVGBackend, Shift>) -> DrawResult {
        let all_points = || self.series.iter().flat_map(|series| self.transform_points(series));
        let x_range = if self.is_x_logarithmic {
            compute_range(all_points().map(|(x, _)| x))
        } else {
            compute_range(all_points().map(|(x, _)| x).chain([0.0]))
        };
        let y_range = (self.y_range.clone())
            .unwrap_or_else(|| compute_range(all_points().map(|(_, y)| y * 1.04).chain([0.0])));
        // Few enough ticks that a logarithmic axis has them at powers of ten.
        let x_tick_count = if self.is_x_logarithmic {
            ((x_range.end - x_range.start) as usize + 2).min(7)
        } else {
            7
        };
        let mut chart = ChartBuilder::on(area)
            .margin(8)
            .margin_right(20)
            .x_label_area_size(42)
            .y_label_area_size(58)
            .build_cartesian_2d(x_range, y_range)?;
        let format_tick = |value: &f64| ((value * 1e6).round() / 1e6).to_string();
        let format_x_tick = |value: &f64| {
            if !self.is_x_logarithmic {
                return format_tick(value);
            }
            let magnitude = 10f64.powf(value.floor() - 1.0);
            format_tick(&((10f64.powf(*value) / magnitude).round() * magnitude))
        };
        chart
            .configure_mesh()
            .max_light_lines(0)
            .bold_line_style(BLACK.mix(0.08))
            .label_style(FONT)
            .x_labels(x_tick_count)
            .y_labels(7)
            .x_label_formatter(&format_x_tick)
            .y_label_formatter(&format_tick)
            .x_desc(&self.x_label)
            .y_desc(&self.y_label)
            .draw()?;
        for (series, style) in self.assign_styles() {
            let points = self.transform_points(series);
            if series.is_dashed {
                chart.draw_series(DashedLineSeries::new(points, 6, 3, style))?;
            } else {
                let marker_size = if points.len() <= MAX_MARKED_POINTS { 3 } else { 0 };
                chart.draw_series(LineSeries::new(points, style).point_size(marker_size))?;
            }
        }
        Ok(())
    }

    fn transform_points(&self, series: &PlotSeries) -> Vec<(f64, f64)> {
        let transform =
            |&(x, y): &(f64, f64)| (if self.is_x_logarithmic { x.log10() } else { x }, y);
        series.points.iter().map(transform).filter(|(x, _)| x.is_finite()).collect()
    }

    fn assign_styles(&self) -> impl Iterator<Item = (&PlotSeries, ShapeStyle)> {
        self.series.iter().scan(0_usize, |solid_count, series| {
            *solid_count += usize::from(!series.is_dashed);
            let colour = PALETTE[solid_count.saturating_sub(1) % PALETTE.len()];
            Some((series, colour.filled().stroke_width(2)))
        })
    }

    /// Lays the legend out in as many equal columns as fit. A single series has no legend.
    fn compute_legend_positions(&self) -> Vec<(i32, i32)> {
        if self.series.len() < 2 {
            return Vec::new();
        }
        let max_length = self.series.iter().map(|series| series.name.chars().count()).max();
        let entry_width =
            LEGEND_LINE_LENGTH + LEGEND_MARGIN + GLYPH_WIDTH * max_length.unwrap_or(0) as i32;
        let column_count = ((PLOT_SIZE.0.cast_signed() - LEGEND_MARGIN) / entry_width).max(1);
        let get_position = |index: i32| {
            let (row, column) = (index / column_count, index % column_count);
            (LEGEND_MARGIN + column * entry_width, 4 + row * LEGEND_ROW_HEIGHT)
        };
        (0..self.series.len() as i32).map(get_position).collect()
    }
}

/// Computes a non-empty range that contains all `values`.
fn compute_range(values: impl Iterator<Item = f64> + Clone) -> Range<f64> {
    let min = values.clone().reduce(f64::min).unwrap_or(0.0);
    min..values.reduce(f64::max).filter(|&max| max > min).unwrap_or(min + 1.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_escaped_and_degenerate_series_are_drawn() {
        for is_x_logarithmic in [false, true] {
            let series = vec![
                PlotSeries::new("<b>\"", [(0.0, 0.0), (1.0, f64::NAN)]),
                PlotSeries::dashed("c", []),
            ];
            let svg = LinePlot { series, is_x_logarithmic, ..LinePlot::default() }.render_svg();
            assert!(!svg.contains("<b>") && svg.contains("&lt;b&gt;"), "{svg}");
            assert!(svg.trim_end().ends_with("</svg>"));
        }
    }

    #[test]
    fn a_plot_has_an_accessible_name_and_its_legend_below_the_axes() {
        let plot = LinePlot {
            title: "CNN1".into(),
            x_label: "Epoch".into(),
            y_label: "Loss".into(),
            series: ["baseline", "sparse"].map(|name| PlotSeries::new(name, [(1.0, 1.0)])).into(),
            ..LinePlot::default()
        };
        let svg = plot.render_svg();
        let name = "CNN1. Line plot of Loss against Epoch. baseline; sparse";
        assert!(svg.starts_with(&format!(r#"<svg role="img" aria-label="{name}" "#)), "{svg}");
        let entry = svg.split("<text ").find(|text| text.contains("\nsparse\n")).unwrap();
        let y: u32 =
            entry.split(" y=\"").nth(1).unwrap().split('"').next().unwrap().parse().unwrap();
        assert!(y > PLOT_SIZE.1, "the legend entry is at y = {y}");
    }
}
