//! The study's tables and HTML page, with plots in place of the paper's figures 7 to 11.

use askama::Template;
use gaptcha_evaluation::{
    DataTable, LinePlot, PlotSeries, StudyIntroduction, TableColumn, TableRow, format_percent,
    render_page,
};

use super::study::{ExperimentResult, ExperimentScores, GaMlpStudy};

const PAPER: &str = "“Secure CAPTCHA by Genetic Algorithm (GA) and Multi-Layer Perceptron (MLP)”, by Shojae \
    Chaeikar and colleagues (Electronics 12(19), 4084, 2023). It recognizes hand gestures with small neural \
    networks whose weights a genetic algorithm finds, in place of backpropagation.";
const QUESTION: &str = "Does the genetic algorithm reach the paper's 93.4% sensitivity and 92.3% accuracy, \
    and does it beat backpropagation on the same network?";

#[derive(Template)]
#[template(path = "ga_mlp.html")]
struct PageBody<'a> {
    study: &'a GaMlpStudy,
    introduction: StudyIntroduction,
    tables: Vec<DataTable>,
    /// Each plot's SVG and caption.
    plots: [(String, &'static str); 4],
}

impl GaMlpStudy {
    /// Renders a self-contained HTML page.
    pub fn render_html(&self) -> String {
        let introduction = StudyIntroduction {
            paper: PAPER.into(),
            question: QUESTION.into(),
            findings: self.list_findings(),
            caveat: (!self.comparable).then(|| self.note.clone()),
        };
        let body = PageBody {
            study: self,
            introduction,
            tables: self.build_tables(),
            plots: self.render_plots(),
        };
        render_page("The GA-MLP experiments", &body.to_string())
    }

    /// The results on the random splits, with the paper's figures, and on the split by person.
    pub fn build_tables(&self) -> Vec<DataTable> {
        let (mut rows, mut rows_by_person) = (Vec::new(), Vec::new());
        for result in &self.experiments {
            rows.push(build_row(result, &result.scores));
            rows.extend(result.published.map(|[mse, rmse, sensitivity, accuracy]| {
                let metrics = [
                    format!("{mse:.4}"),
                    format!("{rmse:.4}"),
                    format_percent(sensitivity),
                    format_percent(accuracy),
                ];
                TableRow::quoted(
                    [&[result.name.into(), "–".into()][..], &metrics, &["–".into(), "–".into()]]
                        .concat(),
                )
            }));
            rows_by_person
                .extend(result.by_person.as_ref().map(|scores| build_row(result, scores)));
        }
        let mut tables = vec![build_table("Random 75/25 splits, as in the paper", rows, true)];
        if !rows_by_person.is_empty() {
            tables.push(build_table(
                "The dataset's official split by person",
                rows_by_person,
                false,
            ));
        }
        tables
    }

    fn list_findings(&self) -> Vec<String> {
        let [population_5, population_10, literal, best, generation_0, plain, plain_equal] =
            &self.experiments;
        let format_top_1 = |result: &ExperimentResult| format_percent(result.scores.top_1.mean);
        let mut findings = vec![
            format!(
                "The algorithm as the paper describes it classifies {} of the {} correctly (top-1).",
                format_top_1(literal),
                self.task
            ),
            format!(
                "Its best variant, with the same population and generations, classifies {}, at a sensitivity of {}. Before any evolution it classifies {}.",
                format_top_1(best),
                format_percent(best.scores.sensitivity.mean),
                format_top_1(generation_0)
            ),
            format!(
                "Backpropagation classifies {} after as many iterations, and {} after as many evaluations.",
                format_top_1(plain),
                format_top_1(plain_equal)
            ),
            format!(
                "From a population of 5 to one of 10, the MSE goes from {:.4} to {:.4}.",
                population_5.scores.mse.mean, population_10.scores.mse.mean
            ),
        ];
        findings.extend(self.projection_top_1.map(|top_1| {
            format!(
                "The linear projection that feeds every network classifies {} by itself.",
                format_percent(top_1.mean)
            )
        }));
        findings.extend(best.by_person.as_ref().map(|scores| {
            format!(
                "On people who are not in the training set, the best variant classifies {}.",
                format_percent(scores.top_1.mean)
            )
        }));
        findings
    }

    fn render_plots(&self) -> [(String, &'static str); 4] {
        let [population_5, population_10, literal, best, _, plain, plain_equal] = &self.experiments;
        let render = |caption: &'static str,
                      [x_label, y_label]: [&str; 2],
                      results: &[&ExperimentResult],
                      list_points: fn(&ExperimentResult) -> Vec<(f64, f64)>| {
            let series = results
                .iter()
                .map(|result| PlotSeries::new(result.name, list_points(result)))
                .collect();
            let plot = LinePlot {
                title: caption.into(),
                x_label: x_label.into(),
                y_label: y_label.into(),
                series,
                ..LinePlot::default()
            };
            (plot.render_svg(), caption)
        };
        let list_mse = |result: &ExperimentResult| {
            (1..).map(f64::from).zip(result.curve.iter().copied()).collect()
        };
        let list_rmse = |result: &ExperimentResult| {
            (1..)
                .zip(&result.curve)
                .map(|(iteration, mse)| {
                    (result.config.count_evaluations(iteration) as f64, mse.sqrt())
                })
                .collect()
        };
        let list_top_1 = |result: &ExperimentResult| {
            (1..)
                .map(f64::from)
                .zip(result.top_1_by_run.iter().map(|top_1| 100.0 * top_1))
                .collect()
        };
        [
            render(
                "Two population sizes (the paper's figures 7 and 8).",
                ["Generation", "Training MSE"],
                &[population_5, population_10],
                list_mse,
            ),
            render(
                "The methods at equal iterations (figure 9).",
                ["Iteration", "Training MSE"],
                &[literal, best, plain],
                list_mse,
            ),
            render(
                "The methods at equal evaluations, as RMSE (figure 10).",
                ["Evaluations", "Training RMSE"],
                &[literal, best, plain_equal],
                list_rmse,
            ),
            render(
                "Each run's result on its test quarter (figure 11).",
                ["Run", "Top-1, %"],
                &[literal, best, plain],
                list_top_1,
            ),
        ]
    }
}

fn build_row(result: &ExperimentResult, scores: &ExperimentScores) -> TableRow {
    TableRow::measured([
        result.name.into(),
        result.evaluations.to_string(),
        format!("{:.4}", scores.mse.mean),
        format!("{:.4}", scores.rmse.mean),
        format_percent(scores.sensitivity.mean),
        format_percent(scores.paper_accuracy.mean),
        scores.top_1.format_percent(),
        format!("{:.1}°", scores.bend_rmse_degrees.mean),
    ])
}

fn build_table(caption: &str, rows: Vec<TableRow>, has_definitions: bool) -> DataTable {
    let metrics = [
        ("Evaluations", "How often each network is run on the training set."),
        (
            "MSE",
            "Mean squared error between each class's output and its target of 0 or 1 (equation 8).",
        ),
        ("RMSE", "Its square root (equation 9)."),
        (
            "Sensitivity",
            "The fraction of each class that is classified correctly, averaged over the classes (equation 10).",
        ),
        (
            "Accuracy (eq. 11)",
            "The paper's accuracy. It counts true negatives, so random guessing scores above 80%.",
        ),
        (
            "Top-1",
            "The fraction of samples classified correctly, with its standard deviation over the runs.",
        ),
        (
            "Bend RMSE",
            "The error of one network per finger, from the tip-to-palm distances to model-derived bend angles.",
        ),
    ];
    let metric_columns = metrics.map(|(heading, definition)| {
        TableColumn::numeric(heading, if has_definitions { definition } else { "" })
    });
    DataTable {
        caption: caption.into(),
        columns: [TableColumn::label("Method", "")].into_iter().chain(metric_columns).collect(),
        rows,
    }
}
