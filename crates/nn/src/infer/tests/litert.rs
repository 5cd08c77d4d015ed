//! MediaPipe's real models on every backend, against outputs recorded from LiteRT by
//! bench/hands/litert_outputs.py.

use std::path::PathBuf;

use crate::{Backend, InferenceModel, InferenceWorkspace};

#[test]
#[ignore = "needs the hand models in GAPTCHA_MODELS"]
fn every_backend_agrees_with_litert() {
    let models_directory =
        PathBuf::from(std::env::var_os("GAPTCHA_MODELS").expect("GAPTCHA_MODELS is set"));
    for line in include_str!("litert.txt").lines() {
        let fields: Vec<_> = line.split(' ').collect();
        let (file, [output, step]) =
            (fields[0], [1, 2].map(|i| fields[i].parse::<usize>().unwrap()));
        let expected: Vec<f32> = fields[3..].iter().map(|field| field.parse().unwrap()).collect();
        let largest = expected.iter().fold(1.0f32, |max, value| max.max(value.abs()));
        for backend in Backend::list_available() {
            let model = InferenceModel::from_tflite(
                &std::fs::read(models_directory.join(file)).unwrap(),
                backend,
            )
            .unwrap();
            let [height, width, _] = model.input_shape();
            let pattern = |i: usize| {
                let (y, x, channel) = (i / 3 / width, i / 3 % width, i % 3);
                ((x * x / 37 + y * (3 + channel) + x * y / 53) % 256) as f32 / 255.0
            };
            let image: Vec<_> = (0..height * width * 3).map(pattern).collect();
            let actual =
                model.run_inference(&image, &mut InferenceWorkspace::default())[output].clone();
            assert_eq!(actual.len().div_ceil(step), expected.len());
            let errors = actual.iter().step_by(step).zip(&expected).map(|(a, b)| (a - b).abs());
            let error = errors.max_by(f32::total_cmp).unwrap();
            let max_error = if !backend.to_string().contains('-') {
                1e-3
            } else {
                4.0 * super::get_tolerance(backend) * largest
            };
            println!("{file} {output} {backend} {error} {largest}");
            assert!(error <= max_error, "{file}, output {output}, on {backend}: off by {error}");
        }
    }
}
