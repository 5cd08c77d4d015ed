//! Turns the movement model's probabilities into events.

use std::time::Duration;

use serde::Serialize;

use super::model::ModelState;
use super::{Movement, MovementFeatureExtractor, MovementModel, MovementProbabilities};
use crate::Landmarks;

/// A movement is reported again only after this many steps below its threshold.
const REFRACTORY_STEPS: u8 = 12;
/// The time without a hand that ends a stream. The model is trained to respond within it.
const FLUSH_DURATION: Duration = Duration::from_secs(1);

/// Recognizes the movements of either hand in a stream of 8 to 30 frames per second. It is causal,
/// and does not allocate after construction. The default uses [`MovementModel::built_in`].
#[derive(Clone, Debug)]
pub struct MovementRecognizer {
    model: MovementModel,
    extractor: MovementFeatureExtractor,
    state: ModelState,
    decoder: EventDecoder,
    last_timestamp: Duration,
}

/// A recognized movement.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct MovementEvent {
    /// The movement.
    pub movement: Movement,
    /// The timestamp of the frame at which it was reported.
    pub seconds: f32,
}

#[derive(Clone, Debug, Default)]
struct EventDecoder {
    previous: MovementProbabilities,
    peaks: [f32; Movement::ALL.len()],
    /// For each movement, the steps until it can be reported again.
    refractory_steps: [u8; Movement::ALL.len()],
}

impl Default for MovementRecognizer {
    fn default() -> Self {
        Self::new(MovementModel::built_in())
    }
}

impl MovementRecognizer {
    /// Starts a stream.
    pub fn new(model: MovementModel) -> Self {
        Self {
            state: model.create_state(),
            model,
            extractor: MovementFeatureExtractor::default(),
            decoder: EventDecoder::default(),
            last_timestamp: Duration::ZERO,
        }
    }

    /// Takes the next frame's landmarks, in pixels of the unmirrored frame, and returns the
    /// movement that has just ended, if any.
    pub fn process_frame(
        &mut self,
        timestamp: Duration,
        landmarks: Option<&Landmarks>,
    ) -> Option<MovementEvent> {
        let mut movement = None;
        self.extractor.process_frame(timestamp, landmarks, |features| {
            let probabilities = self.model.process_step(&mut self.state, features);
            movement = movement.or(self.decoder.decode_step(probabilities));
        });
        self.last_timestamp = timestamp;
        Some(MovementEvent { movement: movement?, seconds: timestamp.as_secs_f32() })
    }

    /// Ends the stream, and returns a movement that ended too late to be reported, such as a click
    /// that could still have become a double click.
    pub fn finish_stream(&mut self) -> Option<MovementEvent> {
        let seconds = self.last_timestamp.as_secs_f32();
        let event = self.process_frame(self.last_timestamp + FLUSH_DURATION, None)?;
        Some(MovementEvent { seconds, ..event })
    }

    /// Processes `frames`, ends the stream, and returns every event.
    pub fn process_stream(
        &mut self,
        frames: impl IntoIterator<Item = (Duration, Option<Landmarks>)>,
    ) -> Vec<MovementEvent> {
        let mut events: Vec<_> = frames
            .into_iter()
            .filter_map(|(timestamp, landmarks)| self.process_frame(timestamp, landmarks.as_ref()))
            .collect();
        events.extend(self.finish_stream());
        events
    }

    /// The highest smoothed probability so far of each of [`Movement::ALL`].
    pub fn peak_probabilities(&self) -> [f32; Movement::ALL.len()] {
        self.decoder.peaks
    }
}

/// A movement is reported when its probability, averaged over two steps, exceeds this. A lower value
/// misses fewer movements and reports more that were not made. These give about one false event per
/// minute on held-out people, and spend most of that on clicks, which resemble ordinary pointing.
fn get_threshold(movement: Movement) -> f32 {
    use Movement::*;
    match movement {
        ClickOne | ClickTwo => 0.3,
        DoubleClickOne | DoubleClickTwo | ZoomIn | ZoomOut => 0.5,
        ThrowUp | ThrowDown | ThrowLeft | ThrowRight | OpenTwice => 0.8,
    }
}

impl EventDecoder {
    fn decode_step(&mut self, probabilities: MovementProbabilities) -> Option<Movement> {
        let mut reported = None;
        for (class, &movement) in Movement::ALL.iter().enumerate() {
            let probability = f32::midpoint(self.previous[class], probabilities[class]);
            self.peaks[class] = self.peaks[class].max(probability);
            let refractory_steps = &mut self.refractory_steps[class];
            if probability <= get_threshold(movement) {
                *refractory_steps = refractory_steps.saturating_sub(1);
            } else if std::mem::replace(refractory_steps, REFRACTORY_STEPS) == 0 {
                reported = Some(movement);
            }
        }
        self.previous = probabilities;
        reported
    }
}
