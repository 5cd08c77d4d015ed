//! Each of the paper's claims, tested on pairs of runs that differ only in the penalty.

use gaptcha_evaluation::SummaryStatistics;
use serde::Serialize;

use super::config::DataSplit;
use super::results::{collect_pairs, compute_spread, summarise_differences};
use super::training::RunResult;

/// One claim, with the measurement that tests it.
#[derive(Clone, Debug, Serialize)]
pub struct ClaimResult {
    /// What the paper says that the penalty does.
    pub claim: &'static str,
    /// The paper's evidence.
    pub paper: &'static str,
    /// The measured quantity, with its unit.
    pub metric: &'static str,
    /// The baseline runs' mean.
    pub baseline: f64,
    /// The sparse runs' mean.
    pub sparse: f64,
    /// Sparse minus baseline, over the pairs.
    pub difference: SummaryStatistics,
    /// Whether the difference has the claimed sign.
    pub verdict: ClaimVerdict,
}

/// The outcome of a paired t-test at the 95% level.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "lowercase")]
pub enum ClaimVerdict {
    /// The interval excludes zero on the claimed side.
    Confirmed,
    /// The interval excludes zero on the other side.
    Contradicted,
    /// The interval contains zero.
    #[strum(to_string = "not confirmed")]
    NotConfirmed,
    /// There is only one pair, or the run is a smoke test.
    #[strum(to_string = "not tested")]
    NotTested,
}

/// The sign of the difference that the paper claims.
const HIGHER: f64 = 1.0;
const LOWER: f64 = -1.0;

/// Tests every claim on `runs`, which are ordered by split, network, loss and seed.
pub(super) fn evaluate_claims(
    runs: &[RunResult],
    seed_count: usize,
    is_quick: bool,
) -> Vec<ClaimResult> {
    let collect_by_image = |metric| collect_pairs(runs, DataSplit::ByImage, metric);
    let get_accuracy = |run: &RunResult| 100.0 * run.final_accuracy();
    let spreads = collect_by_image(get_accuracy).map(|accuracies| {
        let compute_for_seed =
            |seed: usize| compute_spread(accuracies[seed..].iter().step_by(seed_count).copied());
        (0..seed_count).map(compute_for_seed).collect()
    });
    let claims = [
        (
            ["raises accuracy", "90.2% to 95.7%", "accuracy (%)"],
            HIGHER,
            collect_by_image(get_accuracy),
        ),
        (
            ["speeds up convergence", "figures 3 to 5", "epochs to converge"],
            LOWER,
            collect_by_image(RunResult::epochs_to_converge),
        ),
        (
            [
                "makes depth matter less",
                "figures 3 to 5",
                "range of the three networks' accuracy (points)",
            ],
            LOWER,
            spreads,
        ),
        (
            ["leaves fewer dense units active", "figure 6", "active units (%)"],
            LOWER,
            collect_by_image(|run| 100.0 * run.active_units),
        ),
        (
            ["leaves more filters inactive", "figures 7 and 8", "inactive filters (%)"],
            HIGHER,
            collect_by_image(|run| 100.0 * run.inactive_filters),
        ),
        (
            [
                "makes the network compressible",
                "stated, not measured",
                "accuracy after pruning (%)",
            ],
            HIGHER,
            collect_by_image(|run| 100.0 * run.mean_pruned_accuracy()),
        ),
        (
            [
                "helps with little data",
                "implied, not measured",
                "accuracy with a tenth of the data (%)",
            ],
            HIGHER,
            collect_pairs(runs, DataSplit::SmallData, get_accuracy),
        ),
    ];
    let evaluate =
        |([claim, paper, metric], sign, pairs): ([&'static str; 3], f64, [Vec<f64>; 2])| {
            let difference = summarise_differences(&pairs);
            let [baseline, sparse] =
                pairs.map(|values| SummaryStatistics::from_values(values).mean);
            let verdict =
                if is_quick { ClaimVerdict::NotTested } else { decide_verdict(difference, sign) };
            ClaimResult { claim, paper, metric, baseline, sparse, difference, verdict }
        };
    claims.map(evaluate).into()
}

fn decide_verdict(difference: SummaryStatistics, claimed_sign: f64) -> ClaimVerdict {
    match difference.margin_of_error() {
        None => ClaimVerdict::NotTested,
        Some(margin) if difference.mean.abs() <= margin => ClaimVerdict::NotConfirmed,
        Some(_) if difference.mean * claimed_sign > 0.0 => ClaimVerdict::Confirmed,
        Some(_) => ClaimVerdict::Contradicted,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_verdict_needs_an_interval_that_excludes_zero() {
        let cases: [(&[f64], f64, ClaimVerdict); 6] = [
            (&[2.0, 2.5, 3.0], HIGHER, ClaimVerdict::Confirmed),
            (&[-2.0, -2.5, -3.0], LOWER, ClaimVerdict::Confirmed),
            (&[2.0, 2.5, 3.0], LOWER, ClaimVerdict::Contradicted),
            (&[0.5, 2.5, 4.5], HIGHER, ClaimVerdict::NotConfirmed),
            (&[0.0, 0.0], HIGHER, ClaimVerdict::NotConfirmed),
            (&[9.0], HIGHER, ClaimVerdict::NotTested),
        ];
        for (differences, sign, expected) in cases {
            let difference = SummaryStatistics::from_values(differences.iter().copied());
            assert_eq!(decide_verdict(difference, sign), expected, "{differences:?}");
        }
    }
}
