//! The timeouts of a challenge.

use std::time::Duration;

/// Timeout for the first hand detection. It bounds the cost of an idle stream.
const FIRST_HAND_TIMEOUT: Duration = Duration::from_secs(20);
/// Timeout for a step: about three times what a visitor needs. Guesses are bounded by count, not by time.
const STEP_TIMEOUT: Duration = Duration::from_secs(10);
/// What a request for more time adds to this step, and once to each later one.
const EXTENSION_DURATION: Duration = Duration::from_secs(20);
/// WCAG 2.2.1 asks that a time limit can be extended ten times.
const MAX_EXTENSIONS: u8 = 10;

#[derive(Clone, Debug)]
pub(crate) struct StepDeadline {
    expires_at: Duration,
    extension_count: u8,
}

impl StepDeadline {
    pub(crate) fn new() -> Self {
        Self { expires_at: FIRST_HAND_TIMEOUT, extension_count: 0 }
    }

    pub(crate) fn expires_at(&self) -> Duration {
        self.expires_at
    }

    pub(crate) fn start_step(&mut self, now: Duration) {
        self.expires_at =
            now + STEP_TIMEOUT + EXTENSION_DURATION * u32::from(self.extension_count > 0);
    }

    pub(crate) fn can_extend(&self) -> bool {
        self.extension_count < MAX_EXTENSIONS
    }

    pub(crate) fn extend(&mut self) {
        if self.can_extend() {
            self.extension_count += 1;
            self.expires_at += EXTENSION_DURATION;
        }
    }
}
