//! No text makes the parsers of the widget's messages panic.

#![no_main]

use gaptcha_server::wire::{ClientMessage, PassCodeRequest, PowSolution, PuzzleRequest};
use serde_json::from_slice;

libfuzzer_sys::fuzz_target!(|json: &[u8]| {
    _ = from_slice::<ClientMessage>(json);
    _ = from_slice::<PowSolution>(json);
    _ = from_slice::<PassCodeRequest>(json);
    _ = from_slice::<PuzzleRequest>(json);
});
