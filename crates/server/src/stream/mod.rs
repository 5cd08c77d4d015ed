//! One WebSocket session of a camera challenge.

mod outcome;
mod session;
mod socket;

pub(crate) use outcome::SessionOutcome;
pub(crate) use session::{SessionStatistics, StreamSession};
pub(crate) use socket::{IncomingMessage, StreamError, StreamSocket};
