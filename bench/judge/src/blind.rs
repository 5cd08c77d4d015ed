//! Recordings that are blind to the prompts: tracked once, looped, and judged against many
//! challenges with the liveness checks off, which can only flatter them.

use std::time::Duration;

use gaptcha_challenge::{Challenge, ChallengeConfig, Prompt, Status, Variant};
use gaptcha_hand::{Frame, Hand};
use rand::RngExt;
use rand::seq::IndexedRandom;

use crate::random::{SeededRng, count_successes};
use crate::stream::TrackedFrame;
use crate::table;

/// The hands in a recording, and one of its frames.
pub(crate) struct Recording {
    pub(crate) frame: Frame,
    pub(crate) interval: Duration,
    pub(crate) hands: Vec<Option<Hand>>,
}

impl Recording {
    /// Every other frame of a recording that was tracked at 24 frames a second.
    pub(crate) fn from_frames(frames: &[TrackedFrame]) -> Self {
        let hands = frames.iter().step_by(2).map(TrackedFrame::get_hand).collect();
        Self { frame: frames[0].decode_frame(), interval: Duration::from_secs(1) / 12, hands }
    }
}

/// What the client asks for while the recording plays.
#[derive(Clone, Copy)]
enum ClientTactic {
    Nothing,
    MoreTime,
    Swaps,
}

/// Prints passes by variant and tactic, and returns the highest rate.
pub(crate) fn report_blind_passes(name: &str, recordings: &[Recording], trials: usize) -> f64 {
    let title = format!("{name}: passes in {trials} challenges");
    table::heading(&title, &["Asks for", "standard", "still", "poses"]);
    let mut highest = 0.0f64;
    for (name, tactic) in [
        ("Nothing", ClientTactic::Nothing),
        ("More time", ClientTactic::MoreTime),
        ("Swaps", ClientTactic::Swaps),
    ] {
        let cells = [Variant::Standard, Variant::Still, Variant::Poses].map(|variant| {
            let passed = count_successes(trials, |rng| {
                recordings
                    .choose(rng)
                    .is_some_and(|recording| play_recording(recording, variant, tactic, rng))
            });
            highest = highest.max(passed.rate());
            passed.hits.to_string()
        });
        table::row(name, cells);
    }
    highest
}

fn play_recording(
    recording: &Recording,
    variant: Variant,
    tactic: ClientTactic,
    rng: &mut SeededRng,
) -> bool {
    let mut challenge =
        Challenge::new_random(&ChallengeConfig::default(), variant, rng).without_liveness();
    let Recording { frame, interval, hands } = recording;
    let swap_at = rng.random_range(0..3);
    let mut at = Duration::ZERO;
    if matches!(tactic, ClientTactic::MoreTime) {
        challenge.extend_deadline(at);
    }
    for hand in hands.iter().cycle().skip(rng.random_range(0..hands.len())) {
        at += *interval;
        let progress = match challenge.process_frame(at, frame, hand.as_ref()) {
            Status::Running(progress) => progress,
            Status::Ended(verdict) => return verdict.passed(),
        };
        let is_chase = matches!(progress.prompt, Some(Prompt::Chase { .. }));
        if matches!(tactic, ClientTactic::Swaps) && (is_chase || progress.step == swap_at) {
            challenge.swap_step(at);
        }
    }
    false
}
