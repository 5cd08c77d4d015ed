//! How often liveness confirms and rejects real people.

use anyhow::Result;
use gaptcha_challenge::{DecisionThresholds, LivenessModels, LivenessOutcome, LivenessScores};
use gaptcha_evaluation::Proportion;
use rayon::prelude::*;

use crate::analysis::MeasuredStream;
use crate::conditions::CameraCondition;
use crate::dataset::{Dataset, RealRecording};
use crate::table;

/// The rates over all of the conditions.
pub(crate) struct RealRates {
    pub(crate) rejected: Proportion,
    /// Of the recordings with three or more poses, at or above the minimum frame rate.
    pub(crate) confirmed: Proportion,
}

pub(crate) fn report_real_recordings(
    dataset: &Dataset,
    conditions: &[CameraCondition],
    is_verbose: bool,
) -> Result<RealRates> {
    let recordings = dataset.load_sequences()?;
    table::heading(
        "Real recordings",
        &[
            "Condition",
            "Rejected",
            "Confirmed, of those with three or more poses",
            "Confirmed, of the others",
        ],
    );
    let (mut rejections, mut confirmations) = (Vec::new(), Vec::new());
    for &condition in conditions {
        let scores = score_recordings(dataset, &recordings, condition)?;
        let outcomes: Vec<_> = scores
            .iter()
            .map(|scores| scores.decide_outcome(&DecisionThresholds::DEFAULT))
            .collect();
        for ((recording, scores), outcome) in
            recordings.iter().zip(&scores).zip(&outcomes).filter(|_| is_verbose)
        {
            eprintln!(
                "{}-{condition:?} {} {outcome:?} {scores:?}",
                recording.name,
                recording.count_distinct_poses()
            );
        }
        let rejected: Vec<_> = outcomes
            .iter()
            .map(|outcome| matches!(outcome, LivenessOutcome::Rejected(_)))
            .collect();
        let [with_poses, others] = [true, false].map(|has_poses| -> Vec<bool> {
            let group = recordings
                .iter()
                .zip(&outcomes)
                .filter(|(recording, _)| (recording.count_distinct_poses() >= 3) == has_poses);
            group.map(|(_, &outcome)| outcome == LivenessOutcome::Confirmed).collect()
        });
        table::row(
            condition.description(),
            [&rejected, &with_poses, &others]
                .map(|flags| table::format_count(flags.iter().copied().collect())),
        );
        rejections.extend(rejected);
        confirmations
            .extend(with_poses.into_iter().filter(|_| condition != CameraCondition::FourFps));
    }
    let rates = RealRates {
        rejected: rejections.into_iter().collect(),
        confirmed: confirmations.into_iter().collect(),
    };
    table::row(
        "All",
        [
            table::format_with_interval(rates.rejected),
            table::format_with_interval(rates.confirmed),
            String::new(),
        ],
    );
    Ok(rates)
}

/// The scores at the end of each recording.
pub(super) fn score_recordings(
    dataset: &Dataset,
    recordings: &[RealRecording],
    condition: CameraCondition,
) -> Result<Vec<LivenessScores>> {
    let score_recording = |recording: &RealRecording| {
        let measured = dataset.tracking.get_cached(
            &format!("measured-real-{}-{condition:?}", recording.name),
            || {
                Ok(MeasuredStream::from_frames(
                    condition.simulate_stream(&dataset.tracking, recording)?,
                ))
            },
        )?;
        Ok(measured.compute_scores(LivenessModels::built_in())[0])
    };
    recordings.par_iter().map(score_recording).collect()
}
