//! A model file is rejected, or loads and runs without out-of-bounds access.

#![no_main]

use gaptcha_nn::{Backend, InferenceModel, InferenceWorkspace};

/// Larger inputs add run time but no coverage.
const MAX_INPUT_VALUES: usize = 1000;

libfuzzer_sys::fuzz_target!(|file: &[u8]| {
    // The file length selects the backend: trailing bytes are ignored, so each one is reachable.
    let backends = Backend::list_available();
    let Ok(model) = InferenceModel::from_tflite(file, backends[file.len() % backends.len()]) else {
        return;
    };
    let values = model.input_shape().iter().product();
    if values <= MAX_INPUT_VALUES {
        model.run_inference(&vec![0.5; values], &mut InferenceWorkspace::default());
    }
});
