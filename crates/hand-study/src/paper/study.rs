//! The experiments' settings, and running them.

use gaptcha_evaluation::{Proportion, SummaryStatistics};
use gaptcha_nn::argmax;
use rayon::prelude::*;
use serde::Serialize;

use super::task::{ClassificationTask, TaskSplit};
use crate::learning::{OutputActivation, SingleOutputAlgorithm, SingleOutputConfig};
use crate::{ClassifierScores, ProgressCallback, TrainingMethod};

/// The segments of the 11 movements that the paper uses.
const PAPER_SAMPLE_COUNT: usize = 2201;
/// With fewer runs, the means are too noisy to compare.
const MIN_COMPARABLE_RUNS: u64 = 3;

/// Section 5.3.
const SMALL_POPULATION: SingleOutputConfig = SingleOutputConfig {
    hidden_layer_count: 2,
    population_size: 5,
    iteration_count: 20,
    ..SingleOutputConfig::LITERAL
};
const BEST_VARIANT: SingleOutputConfig = SingleOutputConfig::BEST_VARIANT;
const PLAIN_MLP: SingleOutputConfig = SingleOutputConfig {
    algorithm: SingleOutputAlgorithm::Backpropagation,
    population_size: 1,
    ..SingleOutputConfig::LITERAL
};

pub(super) const EXPERIMENT_COUNT: usize = 7;
/// Each experiment's name and settings, with the paper's MSE, RMSE, sensitivity and accuracy (section 6).
const EXPERIMENTS: [(&str, SingleOutputConfig, Option<[f64; 4]>); EXPERIMENT_COUNT] = [
    ("GA-MLP, population 5", SMALL_POPULATION, None),
    ("GA-MLP, population 10", SingleOutputConfig { population_size: 10, ..SMALL_POPULATION }, None),
    ("GA-MLP", SingleOutputConfig::LITERAL, Some([0.0018, 0.0424, 0.9342, 0.9227])),
    ("GA-MLP, best variant", BEST_VARIANT, None),
    ("Best variant, generation 0", SingleOutputConfig { iteration_count: 0, ..BEST_VARIANT }, None),
    ("Plain MLP", PLAIN_MLP, Some([0.0043, 0.0655, 0.8317, 0.8562])),
    (
        "Plain MLP, equal evaluations",
        SingleOutputConfig {
            iteration_count: BEST_VARIANT.count_evaluations(BEST_VARIANT.iteration_count),
            ..PLAIN_MLP
        },
        None,
    ),
];

/// The results of every experiment on one task.
#[derive(Debug, Serialize)]
pub struct GaMlpStudy {
    /// What was classified: `movements` or `poses`.
    pub task: &'static str,
    /// Whether this is the paper's task, with enough runs to compare with its figures.
    pub comparable: bool,
    /// What a reader must know before comparing.
    pub note: String,
    /// The number of samples, before the split.
    pub samples: usize,
    /// The runs of each experiment, each with its own random split and initial weights.
    pub runs: u64,
    /// The top-1 accuracy of the linear projection that feeds the networks. Poses have none.
    pub projection_top_1: Option<SummaryStatistics>,
    /// The results of each experiment.
    pub experiments: [ExperimentResult; EXPERIMENT_COUNT],
}

/// One experiment's settings and results.
#[derive(Debug, Serialize)]
pub struct ExperimentResult {
    /// The name of its row.
    pub name: &'static str,
    /// `ga` takes no gradient steps.
    pub method: TrainingMethod,
    /// The population size.
    pub population: usize,
    /// Generations, or gradient steps.
    pub iterations: usize,
    /// How often each network is run on the training set.
    pub evaluations: usize,
    /// The scores on the test quarter of the random splits.
    #[serde(flatten)]
    pub scores: ExperimentScores,
    /// The scores on the publisher's split by person, if the dataset has both of its sides.
    pub by_person: Option<ExperimentScores>,
    /// The paper's MSE, RMSE, sensitivity and accuracy for this experiment.
    pub published: Option<[f64; 4]>,
    /// The mean training MSE after each iteration.
    pub curve: Vec<f64>,
    /// Top-1 accuracy in each run.
    pub top_1_by_run: Vec<f64>,
    #[serde(skip)]
    pub(super) config: SingleOutputConfig,
}

/// Scores on a test set, over the runs.
#[derive(Debug, Serialize)]
#[allow(missing_docs, reason = "the metrics are those of `ClassifierScores`")]
pub struct ExperimentScores {
    pub mse: SummaryStatistics,
    pub rmse: SummaryStatistics,
    pub sensitivity: SummaryStatistics,
    pub paper_accuracy: SummaryStatistics,
    pub top_1: SummaryStatistics,
    /// The RMSE of one network per finger, from tip-to-palm distances to model-derived bend angles.
    pub bend_rmse_degrees: SummaryStatistics,
}

/// One experiment, trained and scored once.
struct TrialResult {
    scores: ClassifierScores,
    bend_rmse_degrees: f64,
    curve: Vec<f32>,
}

/// Every experiment with one seed.
struct RunResult {
    projection_top_1: f64,
    random_split: [TrialResult; EXPERIMENT_COUNT],
    by_person: Option<[TrialResult; EXPERIMENT_COUNT]>,
}

impl GaMlpStudy {
    /// Runs each experiment `run_count` times, and calls `on_progress` after each run of all of them.
    pub fn run(task: &ClassificationTask, run_count: u64, on_progress: ProgressCallback) -> Self {
        let split_by_person = task.split_by_person();
        let run_once = |seed| {
            let run_trials = |split: &TaskSplit| {
                EXPERIMENTS.map(|(_, config, _)| run_trial(task, split, &config, seed))
            };
            let split = task.split_randomly(seed);
            let projection_hits = split
                .classes
                .test
                .iter()
                .map(|example| argmax(&example.input) == argmax(&example.target));
            let result = RunResult {
                projection_top_1: projection_hits.collect::<Proportion>().rate(),
                random_split: run_trials(&split),
                by_person: split_by_person.as_ref().map(run_trials),
            };
            on_progress();
            result
        };
        let runs: Vec<_> = (0..run_count).into_par_iter().map(run_once).collect();
        let sample_count = task.samples.len();
        let note = if !task.is_movements {
            "Not comparable with the paper: it classifies IPN Hand's 11 movements, and these are still poses.".into()
        } else if run_count < MIN_COMPARABLE_RUNS {
            format!("A quick check and no comparison: it has {run_count} of the paper's 50 runs.")
        } else {
            format!(
                "The paper's task, on {sample_count} segments; the paper has {PAPER_SAMPLE_COUNT}."
            )
        };
        Self {
            task: if task.is_movements { "movements" } else { "poses" },
            comparable: task.is_movements && run_count >= MIN_COMPARABLE_RUNS,
            note,
            samples: sample_count,
            runs: run_count,
            projection_top_1: task.is_movements.then(|| {
                SummaryStatistics::from_values(runs.iter().map(|run| run.projection_top_1))
            }),
            experiments: std::array::from_fn(|index| summarize_experiment(index, &runs)),
        }
    }
}

fn run_trial(
    task: &ClassificationTask,
    split: &TaskSplit,
    config: &SingleOutputConfig,
    seed: u64,
) -> TrialResult {
    let classifier = config.train(&split.classes.training, seed);
    let bend_net = config.train(&split.bend_angles.training, seed).net;
    let bend_mse = OutputActivation::Sigmoid
        .mean_loss(&bend_net, &split.bend_angles.test.iter().collect::<Vec<_>>());
    TrialResult {
        scores: task.score_classifier(&classifier.net, &split.classes.test),
        bend_rmse_degrees: 180.0 * f64::from(bend_mse).sqrt(),
        curve: classifier.curve,
    }
}

fn summarize_experiment(index: usize, runs: &[RunResult]) -> ExperimentResult {
    let (name, config, published) = EXPERIMENTS[index];
    let trials: Vec<_> = runs.iter().map(|run| &run.random_split[index]).collect();
    let trials_by_person: Option<Vec<_>> =
        runs.iter().map(|run| Some(&run.by_person.as_ref()?[index])).collect();
    let average_loss = |iteration: usize| {
        SummaryStatistics::from_values(trials.iter().map(|trial| trial.curve[iteration].into()))
            .mean
    };
    let is_genetic = config.algorithm != SingleOutputAlgorithm::Backpropagation;
    ExperimentResult {
        name,
        method: if is_genetic { TrainingMethod::Ga } else { TrainingMethod::Gradient },
        population: config.population_size,
        iterations: config.iteration_count,
        evaluations: config.count_evaluations(config.iteration_count),
        scores: summarize_trials(&trials),
        by_person: trials_by_person.as_deref().map(summarize_trials),
        published,
        curve: (0..config.iteration_count).map(average_loss).collect(),
        top_1_by_run: trials.iter().map(|trial| trial.scores.accuracy).collect(),
        config,
    }
}

fn summarize_trials(trials: &[&TrialResult]) -> ExperimentScores {
    let summarize = |get_metric: fn(&TrialResult) -> f64| {
        SummaryStatistics::from_values(trials.iter().map(|trial| get_metric(trial)))
    };
    ExperimentScores {
        mse: summarize(|trial| trial.scores.mse),
        rmse: summarize(|trial| trial.scores.rmse),
        sensitivity: summarize(|trial| trial.scores.sensitivity),
        paper_accuracy: summarize(|trial| trial.scores.paper_accuracy),
        top_1: summarize(|trial| trial.scores.accuracy),
        bend_rmse_degrees: summarize(|trial| trial.bend_rmse_degrees),
    }
}
