//! Runs a TensorFlow Lite model on one thread, without allocating.
//!
//! `tflite` imports a file as a `graph`, and `simplify` removes redundant computation. `schedule`
//! orders the work in bands of rows, so that a large tensor is held in a cache-resident ring buffer
//! of its latest rows. `model` packs the weights for a `backend` and runs the `kernels` in that
//! order.

mod backend;
mod graph;
mod kernels;
mod layout;
mod model;
mod precision;
mod schedule;
mod simplify;
#[cfg(test)]
mod tests;
mod tflite;

pub use backend::{Backend, UnknownBackendError};
pub use model::{InferenceModel, InferenceWorkspace};
pub use tflite::ModelError;
