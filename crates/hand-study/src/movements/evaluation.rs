//! Scores the movement recognizer on whole recordings and on segments cut from them.

use std::time::Duration;

use gaptcha_evaluation::Proportion;
use gaptcha_hand::{Landmarks, Movement, MovementEvent, MovementModel, MovementRecognizer};
use gaptcha_nn::argmax;
use rayon::prelude::*;
use serde::Serialize;

use crate::ipn::{cut_segment, get_landmarks, sample_frames};
use crate::scores::encode_one_hot;
use crate::{
    ClassifierScores, IpnDataset, LabelledSegment, LabelledStream, ProgressCallback, StudyError,
    Tracker,
};

/// An event matches a segment from its start until this long after its end.
pub(super) const MAX_EVENT_DELAY: Duration = Duration::from_secs(1);

/// The recognizer's results on a labelled dataset.
#[derive(Debug, Serialize)]
pub struct MovementEvaluation {
    /// By the first movement reported in each cut segment. Segments without a movement are `none`.
    #[serde(flatten)]
    pub scores: ClassifierScores,
    /// The cut segments of a movement in which it, and no other, was reported.
    pub right_and_no_other: Proportion,
    /// The cut segments without a movement in which one was reported.
    pub false_movements: Proportion,
    /// The cut segments of a movement in which it was the most probable of the eleven.
    pub top_1_of_movements: Proportion,
    /// The results on unsegmented recordings.
    pub stream: StreamScores,
    /// The recordings that the annotations name and the directory lacks.
    pub missing_videos: usize,
}

/// Event detection on unsegmented recordings.
#[derive(Debug, Serialize)]
pub struct StreamScores {
    /// The number of recordings.
    pub recordings: usize,
    /// Their total duration.
    pub minutes: f64,
    /// The movements reported within their segment or the second after it.
    pub recall: Proportion,
    /// The same for each movement.
    pub recall_by_movement: Vec<MovementRecall>,
    /// The events that match no segment, including repeats.
    pub other_events: usize,
    /// `other_events` divided by `minutes`.
    pub other_events_per_minute: f64,
}

/// The recall of one movement.
#[derive(Debug, Serialize)]
pub struct MovementRecall {
    /// The movement.
    pub movement: Movement,
    /// Its segments that were matched by an event.
    #[serde(flatten)]
    pub recall: Proportion,
}

struct RecordingResult {
    duration: Duration,
    other_event_count: usize,
    segments: Vec<SegmentResult>,
}

struct SegmentResult {
    label: Option<Movement>,
    is_matched_in_stream: bool,
    /// What a new recognizer reports for the segment's frames alone.
    cut_movements: Vec<Movement>,
    /// `None` if no frame has a hand.
    most_probable: Option<Movement>,
}

impl MovementEvaluation {
    /// Evaluates `model` on `dataset` at `frame_rate` frames per second. Videos need a `tracker`.
    pub fn run(
        model: &MovementModel,
        dataset: &IpnDataset,
        tracker: Option<&Tracker>,
        frame_rate: f32,
        on_progress: ProgressCallback,
    ) -> Result<Self, StudyError> {
        if let Some(Tracker::Skin(_)) = tracker {
            return Err(StudyError::MovementsNeedLandmarks);
        }
        let results =
            dataset.map_recordings(tracker, frame_rate, on_progress, |recording, frames| {
                let frames: Vec<_> = frames
                    .iter()
                    .map(|(time, detection)| (*time, get_landmarks(detection)))
                    .collect();
                evaluate_recording(model, &recording.segments, &frames)
            })?;
        Ok(Self::aggregate(&results, dataset.missing_recording_count()))
    }

    /// Evaluates `model` on `streams`, subsampled to `frame_rate` frames per second.
    pub fn run_on_streams(
        model: &MovementModel,
        streams: &[&LabelledStream],
        frame_rate: f32,
    ) -> Self {
        let evaluate_stream = |stream: &&LabelledStream| {
            let frames: Vec<_> = sample_frames(&stream.frames, frame_rate)
                .map(|(time, hand)| (time, hand.map(|hand| hand.landmarks)))
                .collect();
            evaluate_recording(model, &stream.segments, &frames)
        };
        Self::aggregate(&streams.par_iter().map(evaluate_stream).collect::<Vec<_>>(), 0)
    }

    fn aggregate(results: &[RecordingResult], missing_videos: usize) -> Self {
        let segments = || results.iter().flat_map(|result| &result.segments);
        let movement_segments = || segments().filter(|segment| segment.label.is_some());
        let class_names: Vec<_> =
            Movement::ALL.iter().map(Movement::to_string).chain(["none".into()]).collect();
        let to_class = |movement: Option<Movement>| {
            movement.map_or(Movement::ALL.len(), |movement| movement as usize)
        };
        let predictions = segments().map(|segment| {
            let predicted_class = to_class(segment.cut_movements.first().copied());
            (to_class(segment.label), encode_one_hot(predicted_class, class_names.len()))
        });
        let compute_recall = |&movement: &Movement| MovementRecall {
            movement,
            recall: segments()
                .filter(|segment| segment.label == Some(movement))
                .map(|segment| segment.is_matched_in_stream)
                .collect(),
        };
        let minutes =
            results.iter().map(|result| result.duration.as_secs_f64()).sum::<f64>() / 60.0;
        let other_events = results.iter().map(|result| result.other_event_count).sum();
        Self {
            scores: ClassifierScores::compute(&class_names, predictions),
            right_and_no_other: movement_segments()
                .map(|segment| segment.cut_movements == segment.label.as_slice())
                .collect(),
            false_movements: segments()
                .filter(|segment| segment.label.is_none())
                .map(|segment| !segment.cut_movements.is_empty())
                .collect(),
            top_1_of_movements: movement_segments()
                .map(|segment| segment.most_probable == segment.label)
                .collect(),
            stream: StreamScores {
                recordings: results.len(),
                minutes,
                recall: movement_segments().map(|segment| segment.is_matched_in_stream).collect(),
                recall_by_movement: Movement::ALL.iter().map(compute_recall).collect(),
                other_events,
                other_events_per_minute: other_events as f64 / minutes.max(f64::MIN_POSITIVE),
            },
            missing_videos,
        }
    }
}

fn evaluate_recording(
    model: &MovementModel,
    segments: &[LabelledSegment],
    frames: &[(Duration, Option<Landmarks>)],
) -> RecordingResult {
    let mut unmatched_events =
        MovementRecognizer::new(model.clone()).process_stream(frames.iter().copied());
    let evaluate_segment = |segment: &LabelledSegment| {
        let (mut recognizer, cut_frames) =
            (MovementRecognizer::new(model.clone()), cut_segment(frames, segment));
        let cut_events = recognizer.process_stream(cut_frames.iter().copied());
        let has_hand = cut_frames.iter().any(|(_, hand)| hand.is_some());
        SegmentResult {
            label: segment.movement(),
            is_matched_in_stream: remove_matching_event(&mut unmatched_events, segment),
            cut_movements: cut_events.iter().map(|event| event.movement).collect(),
            most_probable: has_hand
                .then(|| Movement::ALL[argmax(&recognizer.peak_probabilities())]),
        }
    };
    let segments = segments.iter().map(evaluate_segment).collect();
    let duration = frames.last().map_or(Duration::ZERO, |(time, _)| *time);
    RecordingResult { duration, other_event_count: unmatched_events.len(), segments }
}

/// Removes the first of `events` that matches `segment`, and returns whether there was one.
fn remove_matching_event(events: &mut Vec<MovementEvent>, segment: &LabelledSegment) -> bool {
    let range = segment.time_range();
    let accepted_seconds = range.start.as_secs_f32()..=(range.end + MAX_EVENT_DELAY).as_secs_f32();
    let is_match = |event: &MovementEvent| {
        Some(event.movement) == segment.movement() && accepted_seconds.contains(&event.seconds)
    };
    events.iter().position(is_match).map(|index| events.remove(index)).is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_event_of_the_right_movement_matches_until_a_second_after_the_segment() {
        let class_id = LabelledSegment::to_class_id(Movement::ZoomIn);
        let segment = LabelledSegment { class_id, first_frame: 31, last_frame: 60 };
        for (movement, times, is_matched) in [
            (Movement::ZoomIn, &[1.0][..], true),
            (Movement::ZoomIn, &[2.0, 3.0], true),
            (Movement::ZoomIn, &[0.9, 3.1], false),
            (Movement::ZoomOut, &[1.5], false),
        ] {
            let mut events =
                times.iter().map(|&seconds| MovementEvent { movement, seconds }).collect();
            assert_eq!(remove_matching_event(&mut events, &segment), is_matched, "{times:?}");
            assert_eq!(events.len(), times.len() - usize::from(is_matched));
        }
    }
}
