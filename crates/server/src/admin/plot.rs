//! The site page's bar plots, laid out for its template.

use gaptcha_store::{Site, Timestamp};
use time::OffsetDateTime;

use super::counters::{ReportPeriod, SiteCounters};
use super::layout::DisplayCount;
use crate::metrics::SOLVE_SECONDS;

/// Stacked columns over a shared scale.
pub(super) struct BarPlot {
    pub title: &'static str,
    /// The heading of the columns' labels in the table of values.
    pub axis_name: &'static str,
    pub series_names: Vec<&'static str>,
    pub columns: Vec<PlotColumn>,
    /// Labels that are spread evenly under the columns.
    pub ticks: Vec<String>,
    /// The height of a horizontal limit line.
    pub limit: Option<DisplayCount>,
}

pub(super) struct PlotColumn {
    pub label: String,
    /// One value per series.
    pub values: Vec<DisplayCount>,
}

pub(super) fn build_plots(
    site: &Site,
    counters: &SiteCounters,
    period: &ReportPeriod,
    now: Timestamp,
) -> [BarPlot; 4] {
    let first_hour = period.compute_hours(now).start;
    let format_start = |column| format_hour(first_hour + column * period.hours_per_column);
    let plot_over_time = |title, series: &[(&'static str, &[&str])], limit| {
        let build_column = |column| {
            let sum_series = |(_, selectors): &(_, &[&str])| {
                DisplayCount(selectors.iter().map(|event| counters.sum_column(event, column)).sum())
            };
            PlotColumn {
                label: format_start(column),
                values: series.iter().map(sum_series).collect(),
            }
        };
        BarPlot {
            title,
            axis_name: "From (UTC)",
            series_names: series.iter().map(|(name, _)| *name).collect(),
            columns: (0..period.column_count).map(build_column).collect(),
            ticks: [0, period.column_count / 2, period.column_count].map(format_start).into(),
            limit,
        }
    };
    let tokens: [(_, &[_]); _] = [
        ("Gesture", &["passed:gesture"]),
        ("Proof of work", &["passed:work"]),
        ("Pass code", &["passed:pass"]),
    ];
    let losses: [(_, &[_]); _] =
        [("Failed", &["failed:"]), ("Refused", &["turned_away:"]), ("Abandoned", &["left:"])];
    let demand: [(_, &[_]); _] = [
        ("Issued", &["passed:work"]),
        ("Refused", &["turned_away:allowance_empty", "turned_away:subnet_share"]),
    ];
    let allowance = DisplayCount(u64::from(site.allowance) * u64::from(period.hours_per_column));
    [
        plot_over_time("Tokens", &tokens, None),
        plot_over_time("Attempts without a token", &losses, None),
        plot_over_time("Proof-of-work tokens and the allowance", &demand, Some(allowance)),
        plot_solve_times(counters),
    ]
}

fn plot_solve_times(counters: &SiteCounters) -> BarPlot {
    let bins = SOLVE_SECONDS.iter().map(|bound| (format!("≤{bound}"), bound.to_string()));
    let overflow_label = format!(">{}", SOLVE_SECONDS[SOLVE_SECONDS.len() - 1]);
    let columns = bins.chain([(overflow_label, "more".into())]).map(|(label, bin)| PlotColumn {
        label,
        values: vec![counters.sum_events(&format!("seconds:{bin}"))],
    });
    let columns: Vec<_> = columns.collect();
    BarPlot {
        title: "Seconds to solve",
        axis_name: "Seconds",
        series_names: vec!["Passed gesture challenges"],
        ticks: columns.iter().map(|column| column.label.clone()).collect(),
        columns,
        limit: None,
    }
}

impl BarPlot {
    /// Each series as `NAME: TOTAL`, for the legend and for screen readers.
    pub(super) fn describe_series(&self) -> Vec<String> {
        let describe = |(index, name): (usize, _)| {
            let total = self.columns.iter().map(|column| column.values[index].0).sum();
            format!("{name}: {}", DisplayCount(total))
        };
        self.series_names.iter().enumerate().map(describe).collect()
    }

    /// The values at the top, the middle and the bottom of the scale.
    pub(super) fn compute_scale(&self) -> [DisplayCount; 3] {
        let heights = self.columns.iter().map(PlotColumn::sum_values);
        let top = round_up_scale(heights.fold(self.limit.unwrap_or_default().0, u64::max));
        [top, top / 2, 0].map(DisplayCount)
    }

    /// `value` as a percentage of the plot's height. A nonzero value stays visible.
    pub(super) fn compute_height(&self, value: &DisplayCount) -> f64 {
        let percent = (value.0 as f64 * 1000.0 / self.compute_scale()[0].0 as f64).round() / 10.0;
        if value.0 == 0 { 0.0 } else { percent.max(1.0) }
    }
}

impl PlotColumn {
    pub(super) fn sum_values(&self) -> u64 {
        self.values.iter().map(|value| value.0).sum()
    }
}

/// Rounds up to an even number with at most two significant digits.
pub(super) fn round_up_scale(value: u64) -> u64 {
    let power = 10u64.pow(value.max(1).ilog10());
    let step = if power < 10 { 2 } else { power / 5 };
    value.max(1).next_multiple_of(step)
}

fn format_hour(unix_hour: u32) -> String {
    let time = OffsetDateTime::UNIX_EPOCH + time::Duration::hours(unix_hour.into());
    format!("{} {:.3} {:02}:00", time.day(), time.month().to_string(), time.hour())
}
