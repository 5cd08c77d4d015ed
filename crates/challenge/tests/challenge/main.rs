//! Tests of `Challenge` through its public API, with synthetic hands.

mod chase;
mod choices;
mod fixtures;
mod footage;
mod harness;
mod hints;
mod liveness;
mod poses;
mod scripts;
