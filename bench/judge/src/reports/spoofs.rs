//! How often spoofs that complete their steps are confirmed, in process and over the wire.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use gaptcha_challenge::{DecisionThresholds, LivenessModels, LivenessOutcome, LivenessScores};
use gaptcha_evaluation::Proportion;
use rayon::prelude::*;

use super::real::score_recordings;
use crate::analysis::decide_challenge;
use crate::conditions::CameraCondition;
use crate::dataset::{Dataset, RealRecording};
use crate::random::create_named_rng;
use crate::spoof::{ClientChoice, LocalServer, SpoofAssets, SpoofKind, SpoofTrial, WireOutcome};
use crate::table::{self, select_or_all};
use crate::training::train_appearance_model;

#[derive(clap::Args)]
pub(crate) struct TrialOptions {
    /// The kinds to run [default: all]
    kinds: Vec<SpoofKind>,
    /// Trials of each kind. Those that do not complete their steps are not counted
    #[arg(long, default_value_t = 400)]
    trials: usize,
    /// Names the set of trials. Another name gives fresh trials
    #[arg(long, default_value = "test")]
    seed: String,
    /// Use only this one of the client's choices, counting from 0 [default: each in turn]
    #[arg(long, value_parser = clap::value_parser!(u8).range(..ClientChoice::ALL.len() as i64))]
    choice: Option<u8>,
}

/// A spoof that completed its steps.
pub(crate) struct ScoredTrial {
    choice: ClientChoice,
    person: Option<String>,
    checkpoints: Vec<LivenessScores>,
}

impl TrialOptions {
    fn plan_trial(&self, kind: SpoofKind, index: usize) -> (ClientChoice, String) {
        let choice_index = self.choice.map_or(index % ClientChoice::ALL.len(), usize::from);
        (ClientChoice::ALL[choice_index], format!("{}-{kind:?}-{choice_index}-{index}", self.seed))
    }
}

impl ScoredTrial {
    pub(crate) fn is_confirmed(&self, thresholds: &DecisionThresholds) -> bool {
        decide_challenge(&self.checkpoints, thresholds) == LivenessOutcome::Confirmed
    }
}

/// With `leaves_renderer_out`, each renderer faces an appearance model that was trained without it.
pub(crate) fn report_spoofs(
    dataset: &Dataset,
    options: &TrialOptions,
    leaves_renderer_out: bool,
    is_verbose: bool,
) -> Result<Vec<ScoredTrial>> {
    let (recordings, assets) = load_assets(dataset)?;
    let thresholds = &DecisionThresholds::DEFAULT;
    table::heading(
        "Spoofs, in process",
        &["Kind", "Completed the steps", "Confirmed", "Worst choice", "Outcomes"],
    );
    let mut all_trials = Vec::new();
    for &kind in select_or_all(&options.kinds) {
        let mut models = LivenessModels::built_in().clone();
        if leaves_renderer_out && kind.get_renderer().is_some() {
            models.appearance = train_appearance_model(dataset, kind.get_renderer())?;
        }
        let score_trial = |index| -> Result<Option<ScoredTrial>> {
            let (choice, name) = options.plan_trial(kind, index);
            let record_trial =
                || SpoofTrial::record(&dataset.tracking, &assets, &recordings, kind, choice, &name);
            let SpoofTrial { description, person, measured } =
                dataset.tracking.get_cached(&name, record_trial)?;
            let Some(checkpoints) = measured.map(|measured| measured.compute_scores(&models))
            else {
                return Ok(None);
            };
            for scores in checkpoints.iter().filter(|_| is_verbose) {
                eprintln!(
                    "{name} {person:?} {:?} {scores:?} {description}",
                    scores.decide_outcome(thresholds)
                );
            }
            Ok(Some(ScoredTrial { choice, person, checkpoints }))
        };
        let trials = (0..options.trials)
            .into_par_iter()
            .map(score_trial)
            .filter_map(Result::transpose)
            .collect::<Result<Vec<_>>>()?;
        let count_confirmed = |choice: Option<ClientChoice>| -> Proportion {
            let selected =
                trials.iter().filter(|trial| choice.is_none_or(|choice| trial.choice == choice));
            selected.map(|trial| trial.is_confirmed(thresholds)).collect()
        };
        let by_choice = ClientChoice::ALL.map(|choice| (count_confirmed(Some(choice)), choice));
        let worst = by_choice
            .into_iter()
            .filter(|(confirmed, _)| confirmed.hits > 0)
            .max_by(|a, b| a.0.rate().total_cmp(&b.0.rate()));
        let mut outcomes = BTreeMap::<&str, usize>::new();
        for trial in &trials {
            if let LivenessOutcome::Inconclusive(reason) | LivenessOutcome::Rejected(reason) =
                decide_challenge(&trial.checkpoints, thresholds)
            {
                *outcomes.entry(reason.into()).or_default() += 1;
            }
        }
        let cells = [
            table::format_count(Proportion { hits: trials.len(), trials: options.trials }),
            table::format_with_interval(count_confirmed(None)),
            worst.map_or("none".into(), |(confirmed, choice)| {
                format!("{}: {choice}", table::format_count(confirmed))
            }),
            outcomes
                .iter()
                .map(|(reason, count)| format!("{reason} {count}"))
                .collect::<Vec<_>>()
                .join(", "),
        ];
        table::row(&format!("{kind:?}"), cells);
        all_trials.extend(trials);
    }
    Ok(all_trials)
}

/// Scores each person with a motion threshold that is chosen on the others: the lowest that
/// confirms 97% of their streams with three or more poses.
pub(crate) fn report_cross_validation(
    dataset: &Dataset,
    conditions: &[CameraCondition],
    trials: &[ScoredTrial],
) -> Result<()> {
    let mut recordings = dataset.load_sequences()?;
    recordings.retain(|recording| recording.count_distinct_poses() >= 3);
    let mut streams = Vec::new();
    for &condition in conditions.iter().filter(|&&condition| condition != CameraCondition::FourFps)
    {
        streams.extend(recordings.iter().map(|recording| &recording.person).zip(score_recordings(
            dataset,
            &recordings,
            condition,
        )?));
    }
    table::heading(
        "Cross-validation by person",
        &["Person", "Threshold", "Real streams confirmed", "Spoofs confirmed"],
    );
    for person in recordings.iter().map(|recording| &recording.person).collect::<BTreeSet<_>>() {
        let (own, others): (Vec<_>, Vec<_>) =
            streams.iter().partition(|(other, _)| *other == person);
        let mut scores: Vec<_> =
            others.iter().map(|(_, scores): &&(_, LivenessScores)| scores.motion_score).collect();
        scores.sort_by(f32::total_cmp);
        let mut thresholds = DecisionThresholds::DEFAULT;
        thresholds.motion[0] = scores[scores.len() * 97 / 100].next_up();
        let real = own
            .iter()
            .map(|(_, scores)| scores.decide_outcome(&thresholds) == LivenessOutcome::Confirmed)
            .collect();
        let spoofs = trials
            .iter()
            .filter(|trial| trial.person == *person)
            .map(|trial| trial.is_confirmed(&thresholds))
            .collect();
        let cells = [
            format!("{:.2}", thresholds.motion[0]),
            table::format_count(real),
            table::format_count(spoofs),
        ];
        table::row(person.as_deref().unwrap_or_default(), cells);
    }
    Ok(())
}

/// Returns the number of `gesture` tokens.
pub(crate) fn report_wire_spoofs(
    dataset: &Dataset,
    options: &TrialOptions,
    server: &LocalServer,
) -> Result<usize> {
    let (_, assets) = load_assets(dataset)?;
    table::heading("Spoofs, over the wire", &["Kind", "Completed the steps", "Gesture tokens"]);
    let mut token_count = 0;
    for (kind_index, &kind) in select_or_all(&options.kinds).iter().enumerate() {
        let play_trial = |index| {
            let (choice, name) = options.plan_trial(kind, index);
            let rng = &mut create_named_rng(&format!("wire-{name}"));
            let spoof = assets.prepare_spoof(kind, choice.size, choice.is_slow, rng);
            server.play_challenge(spoof, choice, (kind_index * options.trials + index) as u16, rng)
        };
        let mut outcomes =
            (0..options.trials).into_par_iter().map(play_trial).collect::<Result<Vec<_>>>()?;
        outcomes.retain(|&outcome| outcome != WireOutcome::StepsNotDone);
        let tokens: Proportion =
            outcomes.iter().map(|&outcome| outcome == WireOutcome::GestureToken).collect();
        let completed = Proportion { hits: outcomes.len(), trials: options.trials };
        table::row(
            &format!("{kind:?}"),
            [table::format_count(completed), table::format_with_interval(tokens)],
        );
        token_count += tokens.hits;
    }
    Ok(token_count)
}

/// HaGRID's validation photos, and the recordings with three or more poses.
fn load_assets(dataset: &Dataset) -> Result<(Vec<RealRecording>, SpoofAssets)> {
    let mut recordings = dataset.load_sequences()?;
    recordings.retain(|recording| recording.count_distinct_poses() >= 3);
    let sources: Vec<_> = recordings.iter().map(|recording| recording.frames.clone()).collect();
    Ok((recordings, SpoofAssets::load_from_holds(dataset, "poses/val", &sources)?))
}
