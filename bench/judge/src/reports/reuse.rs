//! How often the footage memory recognizes altered footage, and how often it matches another take.

use std::time::Instant;

use anyhow::Result;
use gaptcha_challenge::{DecisionThresholds, FootageMemory, LivenessOutcome, MotionTrack};
use gaptcha_evaluation::Proportion;

use super::real::score_recordings;
use crate::alterations::FootageAlteration;
use crate::conditions::CameraCondition;
use crate::dataset::Dataset;
use crate::random::create_named_rng;
use crate::stream::TrackedFrame;
use crate::table;

/// Each pair of tracks is tried under this many keys.
const KEY_COUNT: usize = 5;
/// A long recording is also split into takes of this many frames, 5 seconds each.
const TAKE_FRAME_COUNT: usize = 60;

/// Returns the rate at which altered footage is missed, and the rate at which other takes match.
pub(crate) fn report_reuse(
    dataset: &Dataset,
    alterations: &[FootageAlteration],
    is_verbose: bool,
) -> Result<(Proportion, Proportion)> {
    let (tracking, recordings, backgrounds) =
        (&dataset.tracking, dataset.load_sequences()?, dataset.load_backgrounds()?);
    let condition = CameraCondition::AsRecorded;
    let originals = recordings
        .iter()
        .map(|recording| condition.simulate_stream(tracking, recording))
        .collect::<Result<Vec<_>>>()?;
    let scores = score_recordings(dataset, &recordings, condition)?;
    let is_confirmed = |index: &usize| {
        scores[*index].decide_outcome(&DecisionThresholds::DEFAULT) == LivenessOutcome::Confirmed
    };

    table::heading(
        &format!("Confirmed recordings shown again, under {KEY_COUNT} keys each"),
        &["Alteration", "Not recognized"],
    );
    let mut all_misses = Vec::new();
    for alteration in alterations {
        let mut misses = Vec::new();
        for index in (0..recordings.len()).filter(is_confirmed) {
            let altered = alteration.simulate_stream(tracking, &backgrounds, &recordings[index])?;
            let matches = match_tracks(&originals[index], &altered);
            if is_verbose {
                eprintln!("{} {alteration:?} {matches:?}", recordings[index].name);
            }
            misses.extend(matches.map(|is_match| !is_match));
        }
        table::row(
            alteration.description(),
            [table::format_count(misses.iter().copied().collect())],
        );
        all_misses.extend(misses);
    }

    let takes: Vec<_> = (recordings.iter().zip(&originals))
        .flat_map(|(recording, frames)| {
            frames.chunks(TAKE_FRAME_COUNT).map(move |take| (&recording.person, take))
        })
        .filter(|(_, take)| {
            2 * take.iter().filter_map(TrackedFrame::get_pose).count() >= TAKE_FRAME_COUNT
        })
        .collect();
    let pairs = takes
        .iter()
        .enumerate()
        .flat_map(|(index, first)| takes[index + 1..].iter().map(move |second| (first, second)));
    let false_matches: Proportion = pairs
        .filter(|(first, second)| first.0 == second.0)
        .flat_map(|(first, second)| match_tracks(first.1, second.1))
        .collect();
    println!("\nOther takes by the same person that match: {}", table::format_count(false_matches));
    Ok((all_misses.into_iter().collect(), false_matches))
}

/// For each key, whether a memory that holds `first` recognizes `second`.
fn match_tracks(first: &[TrackedFrame], second: &[TrackedFrame]) -> [bool; KEY_COUNT] {
    let [first, second] = [first, second].map(|frames| {
        let (mut track, short_side) =
            (MotionTrack::default(), frames[0].decode_frame().size().short_side());
        for (frame, landmarks) in
            frames.iter().filter_map(|frame| Some((frame, frame.get_landmarks()?)))
        {
            track.push_landmarks(frame.seconds, &landmarks, short_side);
        }
        track
    });
    std::array::from_fn(|index| {
        let (memory, now) =
            (FootageMemory::new(1, &mut create_named_rng(&format!("key-{index}"))), Instant::now());
        memory.insert_if_new(&first, now);
        !memory.insert_if_new(&second, now)
    })
}
