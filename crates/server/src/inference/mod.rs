//! The worker pool that judges frames, and its capacity estimate. It has no network code.

mod backend;
mod frame_time;
mod pool;

pub use backend::GestureBackend;
pub(crate) use pool::{FrameResult, InferencePool, StreamState};
