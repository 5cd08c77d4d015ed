//! A pose model that Gaptcha 0.1.0 wrote gives the same answers in every later release.

use gaptcha_hand::{LandmarkOutput, Landmarks, PoseFeatures, PoseModel};

#[test]
fn a_model_from_release_0_1_0_gives_its_recorded_probabilities() {
    let model = PoseModel::from_bytes(include_bytes!("fixtures/poses_0.1.0.safetensors")).unwrap();
    let lines: Vec<_> = include_str!("fixtures/poses_0.1.0.txt").lines().skip(1).collect();
    assert_eq!(lines.len(), 12);
    for line in lines {
        let values: Vec<f32> = line.split(' ').map(|value| value.parse().unwrap()).collect();
        let (joints, expected) = values.split_at(3 * Landmarks::COUNT);
        let output = LandmarkOutput::from_joints(joints.as_chunks().0.try_into().unwrap());
        let actual = model.predict(&PoseFeatures::from(&output)).0.map(f32::ln);
        assert_eq!(actual.len(), expected.len());
        let is_close = actual.iter().zip(expected).all(|(a, b)| (a - b).abs() < 0.005);
        assert!(is_close, "expected {expected:?}, got {actual:?}");
    }
}
