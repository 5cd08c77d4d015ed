//! The step that asks for one of the eleven movements.

use std::time::Duration;

use gaptcha_hand::{Hand, Movement, MovementEvent, MovementRecognizer};

use crate::progress::Prompt;
use crate::verdict::StepOutcome;

/// Other movements are not penalized, since a return stroke can be recognized as the opposite
/// movement. So this step is added to a challenge, and never replaces another step.
#[derive(Clone, Debug)]
pub(crate) struct MovementStep {
    movement: Movement,
    recognizer: MovementRecognizer,
}

impl MovementStep {
    pub(super) fn new(movement: Movement) -> Self {
        Self { movement, recognizer: MovementRecognizer::default() }
    }

    pub(super) fn process_frame(
        &mut self,
        timestamp: Duration,
        hand: Option<&Hand>,
    ) -> StepOutcome {
        let event = self.recognizer.process_frame(timestamp, hand.map(|hand| &hand.landmarks));
        if self.is_expected(event) { StepOutcome::Done } else { StepOutcome::Pending }
    }

    /// Whether the stream ended on the movement, before the recognizer could report it.
    pub(super) fn is_done_at_end_of_stream(&self) -> bool {
        self.is_expected(self.recognizer.clone().finish_stream())
    }

    pub(super) fn get_prompt(&self) -> Prompt {
        Prompt::Movement { movement: self.movement }
    }

    fn is_expected(&self, event: Option<MovementEvent>) -> bool {
        event.is_some_and(|event| event.movement == self.movement)
    }
}
