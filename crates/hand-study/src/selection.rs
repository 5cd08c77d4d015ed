//! Selection of a training method by its accuracy on held-out samples.

use gaptcha_evaluation::SummaryStatistics;
use rayon::prelude::*;
use serde::Serialize;

use crate::{ClassifierScores, ProgressCallback, StudyError, TrainingMethod};

/// Methods compared over several seeds, each with a split of its own.
#[derive(Debug, Serialize)]
pub struct MethodSelection {
    /// The method with the best mean accuracy.
    pub method: TrainingMethod,
    /// Its scores with the first seed.
    #[serde(flatten)]
    pub scores: ClassifierScores,
    /// Every method that was tried.
    pub comparison: Vec<MethodScores>,
}

/// One method's scores on held-out samples, over the seeds.
#[derive(Debug, Serialize)]
pub struct MethodScores {
    /// The method.
    pub method: TrainingMethod,
    /// Top-1.
    pub accuracy: SummaryStatistics,
    /// Equation 8.
    pub mse: SummaryStatistics,
}

impl MethodSelection {
    /// Calls `run_trial`, which trains a model and scores it, for each of one or more methods and seeds.
    pub fn run(
        methods: &[TrainingMethod],
        seeds: &[u64],
        on_progress: ProgressCallback,
        run_trial: impl Fn(TrainingMethod, u64) -> Result<ClassifierScores, StudyError> + Sync,
    ) -> Result<Self, StudyError> {
        let mut best: Option<(f64, TrainingMethod, ClassifierScores)> = None;
        let mut comparison = Vec::new();
        for &method in methods {
            let run_seed = |&seed: &u64| run_trial(method, seed).inspect(|_| on_progress());
            let mut runs = seeds.par_iter().map(run_seed).collect::<Result<Vec<_>, _>>()?;
            let accuracy = SummaryStatistics::from_values(runs.iter().map(|run| run.accuracy));
            comparison.push(MethodScores {
                method,
                accuracy,
                mse: SummaryStatistics::from_values(runs.iter().map(|run| run.mse)),
            });
            if best.as_ref().is_none_or(|best| accuracy.mean > best.0) {
                best = Some((accuracy.mean, method, runs.swap_remove(0)));
            }
        }
        let (_, method, scores) = best.expect("`methods` is not empty");
        Ok(Self { method, scores, comparison })
    }
}
