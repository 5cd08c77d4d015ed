//! The study as tables, an HTML page and one file per figure.

use askama::Template;
use gaptcha_evaluation::{
    DataTable, LinePlot, PlotSeries, StudyIntroduction, SummaryStatistics, TableColumn, TableRow,
    format_percent, render_page,
};
use strum::VariantArray;

use super::claims::{ClaimResult, ClaimVerdict};
use super::config::{DataSplit, RunCondition, StudyOptimizer};
use super::results::{ConditionSummary, PAPER_BASELINE_ACCURACY, PAPER_SPARSE_ACCURACY};
use super::study::{BetaTrial, SparseCnnStudy};
use super::training::RunResult;
use crate::Net;
use crate::figure::{encode_data_uri, encode_png};

const PAPER_SUMMARY: &str = "“Breaking Text-Based CAPTCHA with Sparse Convolutional Neural Networks” (Ferreira, Leira, \
    Mihaylova and Georgieva, 2019) splits a CAPTCHA into characters and classifies each with a convolutional network. It \
    adds a sparsity penalty, which keeps most units of the dense layers inactive, and reports that accuracy rises from \
    90.2% to 95.7%.";
const QUESTION: &str =
    "When the networks are trained to convergence, does the penalty do what the paper claims?";
const QUICK_CAVEAT: &str = "This --quick run is a smoke test and no comparison: its networks stop long before they converge.";

const UNCONVERGED_CAVEAT: &str = "A network read under 80% of the test characters, so these \
    results may reflect unfinished training. Try more --epochs or more images.";
const MIN_CONVERGED_ACCURACY: f64 = 0.8;

#[derive(Template)]
#[template(path = "study.html")]
struct StudyPage<'a> {
    study: &'a SparseCnnStudy,
    accuracy_plots: Vec<PlotFile>,
    pruning_plot: PlotFile,
}

struct PlotFile {
    name: String,
    caption: String,
    svg: String,
}

impl SparseCnnStudy {
    /// The paper, the question and this run's findings.
    pub fn build_introduction(&self) -> StudyIntroduction {
        let compute_range = |sparse: bool| {
            let rows =
                self.list_rows(DataSplit::ByImage).filter(|row| row.condition.sparse == sparse);
            let means = SummaryStatistics::from_values(rows.map(|row| row.accuracy.mean));
            format!("{} to {}", format_percent(means.min), format_percent(means.max))
        };
        let mut findings = vec![format!(
            "On unseen images, the three networks read {} of characters without the penalty, and {} with it.",
            compute_range(false),
            compute_range(true)
        )];
        for (verdict, prefix) in [
            (ClaimVerdict::Confirmed, "Confirmed: the penalty"),
            (
                ClaimVerdict::Contradicted,
                "Contradicted: the opposite effect was measured for the claim that the penalty",
            ),
            (ClaimVerdict::NotConfirmed, "Not confirmed: the runs do not show that the penalty"),
        ] {
            let claims = self.claims.iter().filter(|claim| claim.verdict == verdict);
            let claims: Vec<_> = claims.map(|claim| claim.claim).collect();
            if !claims.is_empty() {
                findings.push(format!("{prefix} {}.", claims.join("; ")));
            }
        }
        let is_unconverged = (self.list_rows(DataSplit::ByImage))
            .any(|row| row.accuracy.mean < MIN_CONVERGED_ACCURACY);
        let caveat = if self.config.quick {
            Some(QUICK_CAVEAT)
        } else {
            is_unconverged.then_some(UNCONVERGED_CAVEAT)
        };
        StudyIntroduction {
            paper: PAPER_SUMMARY.into(),
            question: QUESTION.into(),
            findings,
            caveat: caveat.map(String::from),
        }
    }

    /// One row per claim of the paper.
    pub fn build_claim_table(&self) -> DataTable {
        let build_row = |claim: &ClaimResult| {
            let margin = claim.difference.margin_of_error().map(|margin| format!(" ± {margin:.1}"));
            TableRow::measured([
                format!("{}: {}", claim.claim, claim.metric),
                claim.paper.into(),
                format!("{:.1}", claim.baseline),
                format!("{:.1}", claim.sparse),
                format!("{:+.1}{}", claim.difference.mean, margin.unwrap_or_default()),
                claim.verdict.to_string(),
            ])
        };
        DataTable {
            caption: "The paper's claims, split by image".into(),
            columns: vec![
                TableColumn::label("Claimed effect", "The claim, and the quantity that tests it."),
                TableColumn::label(
                    "In the paper",
                    "The evidence that the paper gives. It is quoted, not measured here.",
                ),
                TableColumn::numeric(
                    "Baseline",
                    "The mean without the penalty, over the three networks and all seeds.",
                ),
                TableColumn::numeric("Sparse", "The mean with the penalty."),
                TableColumn::numeric(
                    "Difference",
                    "Sparse minus baseline for the same network and seed, with its 95% interval. All runs share one test set, so the interval reflects the variation of training only.",
                ),
                TableColumn::label(
                    "Verdict",
                    "Confirmed or contradicted if that interval excludes zero.",
                ),
            ],
            rows: self.claims.iter().map(build_row).collect(),
        }
    }

    /// One row per condition of `split`. The first split's table defines the columns.
    pub fn build_result_table(&self, split: DataSplit) -> DataTable {
        let create_column = |(heading, definition)| {
            TableColumn::numeric(heading, if split == DataSplit::ByImage { definition } else { "" })
        };
        let columns = [
            (
                "Accuracy",
                "Test characters read correctly after the last epoch: the mean and, with several seeds, the standard deviation.",
            ),
            (
                "Best",
                "The highest accuracy after any epoch. The paper reports this, although choosing an epoch by the test set inflates it.",
            ),
            ("Epochs", "The first epoch within one point of that best."),
            (
                "Active units",
                "The fraction of the first dense layer's 512 units that a character activates.",
            ),
            (
                "Inactive filters",
                "The fraction of the last two convolutions' filters that do not respond to a character.",
            ),
            (
                "Pruned",
                "The mean accuracy over the six levels of pruning, from 50% to 3% of the dense weights.",
            ),
        ];
        let build_row = |row: &ConditionSummary| {
            TableRow::measured([
                format!("{} {}", row.condition.net, row.condition.loss_name()),
                row.accuracy.format_percent(),
                format_percent(row.best_accuracy.mean),
                format!("{:.1}", row.epochs_to_reach.mean),
                format_percent(row.active_units.mean),
                format_percent(row.inactive_filters.mean),
                format_percent(row.pruned_accuracy.mean),
            ])
        };
        let mut rows: Vec<_> = self.list_rows(split).map(build_row).collect();
        if split == DataSplit::AsPaper {
            for (name, accuracy) in
                [("CNN3 baseline", PAPER_BASELINE_ACCURACY), ("CNN2 sparse", PAPER_SPARSE_ACCURACY)]
            {
                rows.push(TableRow::quoted([name, "", &format_percent(accuracy), "", "", "", ""]));
            }
        }
        let caption = match split {
            DataSplit::ByImage => "Split by image",
            DataSplit::AsPaper => "Split after augmentation, as in the paper (one seed)",
            DataSplit::SmallData => "Split by image, with a tenth of the training data",
        };
        let columns =
            [TableColumn::label("Network", "")].into_iter().chain(columns.map(create_column));
        DataTable { caption: caption.into(), columns: columns.collect(), rows }
    }

    /// The name and content of `index.html`, which is self-contained, and of each figure.
    pub fn render_files(&self) -> Vec<(String, Vec<u8>)> {
        let plot_split = |&split: &DataSplit| {
            Net::VARIANTS.iter().map(move |&net| self.plot_accuracy(split, net))
        };
        let page = StudyPage {
            study: self,
            accuracy_plots: DataSplit::VARIANTS.iter().flat_map(plot_split).collect(),
            pruning_plot: self.plot_pruning(),
        };
        let html = render_page("Does sparsity help a CNN read a text CAPTCHA?", &page.to_string());
        let panels = self.preprocessing_panels.iter().chain(&self.activity_panels);
        let images = panels.map(|panel| (format!("{}.png", panel.name), encode_png(&panel.image)));
        let plots = page.accuracy_plots.into_iter().chain([page.pruning_plot]);
        let plots = plots.map(|plot| (format!("{}.svg", plot.name), plot.svg.into_bytes()));
        [("index.html".into(), html.into_bytes())].into_iter().chain(images).chain(plots).collect()
    }

    fn build_beta_table(&self) -> DataTable {
        let build_row = |trial: &BetaTrial| {
            let suffix = if trial.beta == self.config.network.beta { " (selected)" } else { "" };
            TableRow::measured([
                format!("{}{suffix}", trial.beta),
                format_percent(trial.accuracy),
                format_percent(trial.active_units),
            ])
        };
        DataTable {
            caption: format!("{} on the validation images", self.config.network.net),
            columns: vec![
                TableColumn::label("Beta", ""),
                TableColumn::numeric("Accuracy", ""),
                TableColumn::numeric("Active units", ""),
            ],
            rows: self.beta_trials.iter().map(build_row).collect(),
        }
    }

    fn list_rows(&self, split: DataSplit) -> impl Iterator<Item = &ConditionSummary> {
        self.rows.iter().filter(move |row| row.condition.split == split)
    }

    /// The mean of `metric` over the seeds of `condition`, in percent.
    fn compute_mean_percent(
        &self,
        condition: RunCondition,
        metric: impl Fn(&RunResult) -> f64,
    ) -> f64 {
        let runs = self.runs.iter().filter(|run| run.condition == condition);
        100.0 * SummaryStatistics::from_values(runs.map(metric)).mean
    }

    /// Accuracy by epoch, as in figures 3 to 5.
    fn plot_accuracy(&self, split: DataSplit, net: Net) -> PlotFile {
        let build_series = |sparse: bool| {
            let condition = RunCondition { split, net, sparse };
            let list_points = |get_curve: fn(&RunResult) -> &[f64]| {
                (0..self.config.epochs).map(move |epoch| {
                    (
                        (epoch + 1) as f64,
                        self.compute_mean_percent(condition, |run| get_curve(run)[epoch]),
                    )
                })
            };
            let loss = condition.loss_name();
            [
                PlotSeries::new(format!("{loss}, test"), list_points(|run| &run.test_accuracy)),
                PlotSeries::dashed(
                    format!("{loss}, training"),
                    list_points(|run| &run.train_accuracy),
                ),
            ]
        };
        let plot = LinePlot {
            title: format!("{net}, {split}"),
            x_label: "Epoch".into(),
            y_label: "Accuracy (%)".into(),
            y_range: Some(0.0..100.0),
            series: [false, true].map(build_series).concat(),
            ..LinePlot::default()
        };
        let name = format!("accuracy {net} {split}").to_lowercase().replace(' ', "-");
        PlotFile { name, svg: plot.render_svg(), caption: plot.title }
    }

    fn plot_pruning(&self) -> PlotFile {
        let build_series = |row: &ConditionSummary| {
            let condition = row.condition;
            let pruned = self.kept_fractions.iter().enumerate().map(|(index, &fraction)| {
                (
                    100.0 * f64::from(fraction),
                    self.compute_mean_percent(condition, |run| run.pruned_accuracy[index]),
                )
            });
            let points = [(100.0, 100.0 * row.accuracy.mean)].into_iter().chain(pruned);
            let name = format!("{} {}", condition.net, condition.loss_name());
            if condition.sparse {
                PlotSeries::dashed(name, points)
            } else {
                PlotSeries::new(name, points)
            }
        };
        let plot = LinePlot {
            title: "Accuracy after pruning, split by image".into(),
            x_label: "Dense weights kept (%, logarithmic)".into(),
            y_label: "Accuracy (%)".into(),
            is_x_logarithmic: true,
            y_range: Some(0.0..100.0),
            series: self.list_rows(DataSplit::ByImage).map(build_series).collect(),
        };
        PlotFile { name: "pruning".into(), svg: plot.render_svg(), caption: plot.title }
    }
}
