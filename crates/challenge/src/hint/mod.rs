//! Selects and debounces hints.

mod fingers;
mod lighting;

use std::time::Duration;

use gaptcha_hand::{Frame, Hand, Pose};

pub(crate) use self::fingers::find_finger_hint;
use self::lighting::{diagnose_missing_hand, diagnose_unreadable_hand};
use crate::progress::Hint;

/// Palm lengths, in short sides, outside which tracking suffers or no target fits.
const MIN_PALM_LENGTH: f32 = 0.06;
const MAX_PALM_LENGTH: f32 = 0.45;
/// A hint shows once it has applied this long, so that a missed frame makes nothing flicker.
const DEBOUNCE_DURATION: Duration = Duration::from_millis(400);
/// Advice about a visible hand waits this long more, two seconds in all, because most visitors
/// correct the pose unaided by then.
const MIN_PERSISTENCE: Duration = Duration::from_millis(1600);
/// That wait continues through gaps of up to this long.
const MAX_GAP: Duration = Duration::from_millis(500);

/// Reports the latest hint once hints have applied for [`MIN_PERSISTENCE`], with only short gaps.
#[derive(Clone, Debug, Default)]
pub(crate) struct PersistentHint(Option<HintRun>);

#[derive(Clone, Copy, Debug)]
struct HintRun {
    hint: Hint,
    started_at: Duration,
    last_seen_at: Duration,
}

impl PersistentHint {
    pub(crate) fn update(&mut self, timestamp: Duration, hint: Option<Hint>) {
        self.0.take_if(|run| timestamp - run.last_seen_at > MAX_GAP);
        if let Some(hint) = hint {
            let started_at = self.0.map_or(timestamp, |run| run.started_at);
            self.0 = Some(HintRun { hint, started_at, last_seen_at: timestamp });
        }
    }

    pub(crate) fn get_hint(&self) -> Option<Hint> {
        self.0
            .filter(|run| run.last_seen_at - run.started_at >= MIN_PERSISTENCE)
            .map(|run| run.hint)
    }
}

/// Selects a hint for each frame, and reports only those that persist.
#[derive(Clone, Debug, Default)]
pub(crate) struct HintDebouncer {
    candidate: Option<Hint>,
    candidate_since: Duration,
    current_hint: Option<Hint>,
    lighting_hint: PersistentHint,
}

impl HintDebouncer {
    /// `step_hint` is the current step's hint. Hints on framing and lighting take precedence.
    pub(crate) fn process_frame(
        &mut self,
        timestamp: Duration,
        frame: &Frame,
        hand: Option<&Hand>,
        step_hint: Option<Hint>,
    ) {
        let unreadable_hand = hand.filter(|hand| hand.pose == Pose::None);
        let lighting_hint = unreadable_hand.and_then(|hand| diagnose_unreadable_hand(frame, hand));
        self.lighting_hint.update(timestamp, lighting_hint);
        let hint = match hand {
            Some(hand) => {
                find_framing_hint(frame, hand).or(self.lighting_hint.get_hint()).or(step_hint)
            }
            None => Some(diagnose_missing_hand(frame)),
        };
        if hint != self.candidate {
            (self.candidate, self.candidate_since) = (hint, timestamp);
        }
        if timestamp - self.candidate_since >= DEBOUNCE_DURATION || hint.is_none() {
            self.current_hint = hint;
        }
    }

    pub(crate) fn current_hint(&self) -> Option<Hint> {
        self.current_hint
    }
}

fn find_framing_hint(frame: &Frame, hand: &Hand) -> Option<Hint> {
    let size = frame.size();
    let palm = hand.landmarks.palm_length() / size.short_side();
    let (min, max) = hand.landmarks.bounds();
    let conditions = [
        (palm > MAX_PALM_LENGTH, Hint::TooNear),
        (palm < MIN_PALM_LENGTH, Hint::TooFar),
        (min.y < 0.0, Hint::MoveDown),
        // The frame's left is the visitor's right.
        (min.x < 0.0, Hint::MoveLeft),
        (max.x > size.width as f32, Hint::MoveRight),
        (max.y > size.height as f32, Hint::MoveUp),
    ];
    conditions.into_iter().find_map(|(applies, hint)| applies.then_some(hint))
}
