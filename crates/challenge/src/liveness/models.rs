//! The three learned models. `gaptcha-judge-bench train` rebuilds their files.

use std::sync::LazyLock;

use gaptcha_hand::AppearanceFeatures;
use gaptcha_nn::Perceptron;

use super::evidence::LivenessScores;
use super::measurements::MeasurementWindow;

/// Every output is a logit, and a higher one is more likely a spoof.
#[derive(Clone, Debug)]
pub struct LivenessModels {
    /// From a hand's [`AppearanceFeatures`]: whether it is drawn or rendered.
    pub appearance: Perceptron,
    /// From a [`MeasurementWindow`]: whether its middle frame is an edit (a cut or part of a
    /// cross-fade), a still image, or a repeat of an earlier frame.
    pub temporal: Perceptron,
    /// From [`LivenessScores::motion_features`]: whether the stream is edited.
    pub stream: Perceptron,
}

impl LivenessModels {
    /// The models that are compiled in.
    pub fn built_in() -> &'static Self {
        static MODELS: LazyLock<LivenessModels> = LazyLock::new(|| {
            let load_model = |bytes, purpose, input_count, output_count| {
                let model = Perceptron::from_bytes(bytes, purpose)
                    .and_then(|model| model.require_shape(input_count, output_count));
                model.expect("a test loads the built-in models")
            };
            LivenessModels {
                appearance: load_model(
                    include_bytes!("../../model/appearance.safetensors"),
                    "appearance",
                    AppearanceFeatures::COUNT,
                    1,
                ),
                temporal: load_model(
                    include_bytes!("../../model/temporal.safetensors"),
                    "temporal",
                    MeasurementWindow::LENGTH,
                    3,
                ),
                stream: load_model(
                    include_bytes!("../../model/stream.safetensors"),
                    "stream",
                    LivenessScores::MOTION_FEATURE_COUNT,
                    1,
                ),
            }
        });
        &MODELS
    }
}

pub(super) fn compute_logits<const COUNT: usize>(
    model: &Perceptron,
    input: &[f32],
) -> [f32; COUNT] {
    let mut logits = [0.0; COUNT];
    model.compute_logits(input, &mut logits);
    logits
}
