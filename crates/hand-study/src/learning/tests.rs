use gaptcha_nn::{HiddenActivation, argmax};

use super::*;
use crate::scores::encode_one_hot;

const CONFIG: TrainingConfig = TrainingConfig {
    hidden_widths: &[6],
    activation: HiddenActivation::Sigmoid,
    output: OutputActivation::Sigmoid,
    population_size: 30,
    iteration_count: 150,
    mutation: MutationScheme::EachGene(1.5),
    steps_per_iteration: 4,
    learning_rate: 0.1,
};

/// Three classes that differ in 3 of `input_count` noisy inputs, which are far from standardized.
fn sample_clusters(input_count: usize, seed: u64) -> Vec<TrainingExample> {
    let rng = &mut create_seeded_rng(seed);
    let sample_example = |index: usize| {
        let mut input: Vec<f32> = (0..input_count).map(|_| rng.random_range(40.0..50.0)).collect();
        input[index % 3] += 15.0;
        TrainingExample { input, target: encode_one_hot(index % 3, 3) }
    };
    (0..320).map(sample_example).collect()
}

#[test]
fn every_method_learns_xor_and_is_reproducible() {
    let examples = [(-1.0, -1.0), (-1.0, 1.0), (1.0, -1.0), (1.0, 1.0)]
        .map(|(a, b)| TrainingExample { input: vec![a, b], target: vec![f32::from(a != b)] });
    for method in [TrainingMethod::Ga, TrainingMethod::Gradient, TrainingMethod::Hybrid] {
        let net = CONFIG.train(method, &examples, 1).net;
        let loss = CONFIG.output.mean_loss(&net, &examples.each_ref());
        assert!(loss < 0.02, "{method}: {loss}");
        assert_eq!(net.parameters(), CONFIG.train(method, &examples, 1).net.parameters());
    }
}

#[test]
fn the_genetic_algorithm_returns_a_network_on_the_original_inputs() {
    let net = CONFIG.train(TrainingMethod::Ga, &sample_clusters(40, 1), 1).net;
    assert_eq!(net.widths(), [40, 12, 3]);
    let is_correct = |example: &TrainingExample| {
        argmax(&CONFIG.output.predict(&net, &example.input)) == argmax(&example.target)
    };
    let correct_count = sample_clusters(40, 2).into_iter().filter(is_correct).count();
    assert!(correct_count >= 310, "{correct_count}");
}

#[test]
fn the_joined_network_has_the_loss_that_training_reported() {
    let examples = sample_clusters(5, 1);
    let examples = InputProjection::fit(&examples).project_examples(&examples);
    for config in [
        SingleOutputConfig::LITERAL,
        SingleOutputConfig { hidden_layer_count: 2, ..SingleOutputConfig::LITERAL },
        SingleOutputConfig::BEST_VARIANT,
        SingleOutputConfig {
            algorithm: SingleOutputAlgorithm::Backpropagation,
            ..SingleOutputConfig::LITERAL
        },
    ] {
        let TrainingResult { net, curve } = config.train(&examples, 1);
        let loss = OutputActivation::Sigmoid.mean_loss(&net, &examples.iter().collect::<Vec<_>>());
        assert!(
            (loss - curve[29]).abs() < 1e-4 && curve[29] < curve[0],
            "{config:?}: {loss}, {curve:?}"
        );
    }
}

#[test]
fn the_squared_error_gradient_matches_finite_differences() {
    let (target, mut gradient) = ([1.0, 0.2], [0.0; 2]);
    let compute_loss =
        |x| OutputActivation::Sigmoid.compute_loss(&[x, 0.4], &target, &mut [0.0; 2]);
    OutputActivation::Sigmoid.compute_loss(&[-0.3, 0.4], &target, &mut gradient);
    assert!(((compute_loss(-0.29) - compute_loss(-0.31)) / 0.02 - gradient[0]).abs() < 1e-3);
}
