//! Checks gradients against finite differences, and convolution against a reference loop, on every
//! instruction set.

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use super::Layer::{BatchNorm, Convolution, Dense, Dropout, MaxPool, Relu, Shortcut, Sparsity};
use super::shard::{BatchShard, LossFunction};
use super::*;
use crate::InstructionSet;

const INPUT: TensorShape = TensorShape { height: 5, width: 7, channels: 3 };

fn generate_noise(length: usize, seed: u64) -> Vec<f32> {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
    (0..length).map(|_| rng.random_range(-1.0..1.0)).collect()
}

fn write_input(sample: &usize, input: &mut [f32]) {
    input.copy_from_slice(&generate_noise(input.len(), *sample as u64));
}

/// Checks each stage's largest gradient and a sample of the others. Eleven samples cover every tile
/// height.
fn check_gradients(layers: &[Layer], loss: &LossFunction<usize>) {
    const PERTURBATION: f32 = 2e-3;
    let samples: Vec<usize> = (0..11).collect();
    for isa in InstructionSet::list_available() {
        let network = Network::with_isa(isa, INPUT, layers, 3);
        let compute_gradients = |network: &Network| {
            let mut shard = BatchShard::for_training(network, samples.len());
            let mut dropout = Xoshiro256PlusPlus::seed_from_u64(5);
            (
                shard.compute_gradients(network, &samples, (&write_input, loss), &mut dropout),
                shard.gradients,
            )
        };
        for (stage, gradient) in compute_gradients(&network).1.iter().enumerate() {
            let mut nonzero: Vec<usize> =
                (0..gradient.len()).filter(|&i| gradient[i] != 0.0).collect();
            assert_eq!(
                nonzero.is_empty(),
                gradient.is_empty(),
                "{isa}: stage {stage} has a zero gradient"
            );
            nonzero.sort_by(|&a, &b| gradient[b].abs().total_cmp(&gradient[a].abs()));
            let sampled_indices =
                (1..=gradient.len()).rev().step_by(gradient.len() / 7 + 1).map(|i| i - 1);
            for index in nonzero.iter().copied().take(1).chain(sampled_indices) {
                let [upper, lower] = [PERTURBATION, -PERTURBATION].map(|perturbation| {
                    let mut perturbed = network.clone();
                    perturbed.stages[stage]
                        .update_parameters(isa, |parameters| parameters[index] += perturbation);
                    compute_gradients(&perturbed).0
                });
                let (actual, expected) = (gradient[index], (upper - lower) / (2.0 * PERTURBATION));
                let tolerance = 0.03 * gradient[nonzero[0]].abs() + 2e-3;
                assert!(
                    (actual - expected).abs() < tolerance,
                    "{isa}, {layers:?}, stage {stage}, parameter {index}: expected {expected}, got {actual}"
                );
            }
        }
    }
}

#[test]
fn layer_gradients_match_finite_differences() {
    let first = Convolution(18, ConvWindow::same(3, 3));
    let cases: [&[Layer]; _] = [
        &[Dense(20)],
        &[Convolution(5, ConvWindow::same(4, 4)), Convolution(70, ConvWindow::same(1, 3))],
        &[first, Convolution(40, ConvWindow::same(3, 3))],
        &[first, MaxPool([2, 3])],
        &[first, BatchNorm],
        &[first, Relu],
        &[Dense(5), Layer::Sigmoid],
        &[first, Dropout(0.3)],
        &[first, Convolution(18, ConvWindow::same(3, 1)), BatchNorm, Shortcut(2)],
    ];
    for layers in cases {
        check_gradients(&[layers, &[Dense(4)]].concat(), &|sample, logits, gradient| {
            cross_entropy(logits, sample % 4, gradient)
        });
    }
}

/// The penalty has a surrogate gradient, so its effect is tested instead of finite differences.
#[test]
fn the_sparsity_penalty_moves_the_active_fraction_to_rho() {
    let samples: Vec<usize> = (0..120).collect();
    for rho in [0.1, 0.3] {
        let layers = [Dense(32), Relu, Sparsity { rho, beta: 0.1 }, Dense(4)];
        let optimizer = Optimizer::AdamW { weight_decay: 0.0 };
        let mut trainer =
            Trainer::new(Network::new(INPUT, &layers, 1), optimizer, samples.len(), 1);
        for _ in 0..200 {
            trainer.step(&samples, 0.01, write_input, |_, _, _| 0.0);
        }
        let counts =
            trainer.network().map_activations(&[1], &samples, write_input, |_, outputs| {
                outputs[0].iter().filter(|&&activation| activation > 0.0).count()
            });
        let fraction = counts.iter().sum::<usize>() as f32 / (32 * samples.len()) as f32;
        assert!((fraction - rho).abs() < 0.06, "rho {rho}: got {fraction}");
    }
}

#[test]
fn ctc_gradient_matches_finite_differences_with_and_without_a_prior() {
    let labels: [&[usize]; 3] = [&[1, 2, 3], &[2, 2], &[3]];
    for prior_strength in [0.0, 0.4] {
        let prior = |column: usize, position: usize| {
            (-prior_strength * column.abs_diff(2 * position) as f32).exp()
        };
        check_gradients(&[Convolution(4, ConvWindow::valid(5, 1))], &|sample, logits, gradient| {
            ctc_loss(logits, 4, labels[sample % 3], prior, gradient)
        });
    }
}

#[test]
fn convolutions_match_the_reference_loop() {
    let convolve_reference =
        |input: &[f32], shape: TensorShape, window: ConvWindow, weights: LayerWeights| {
            let output = window.compute_output_shape(shape, weights.outputs);
            let mut sums = vec![0.0; output.element_count()];
            for (index, sum) in sums.iter_mut().enumerate() {
                let (pixel, filter) = (index / output.channels, index % output.channels);
                for row in 0..weights.inputs {
                    let (tap, channel) = (row / shape.channels, row % shape.channels);
                    let y = pixel / output.width + tap / window.size[1];
                    let x = pixel % output.width + tap % window.size[1];
                    let (y, x) =
                        (y.wrapping_sub(window.padding[0]), x.wrapping_sub(window.padding[1]));
                    if y < shape.height && x < shape.width {
                        let value = input[(y * shape.width + x) * shape.channels + channel];
                        *sum += value * weights.matrix[row * output.channels + filter];
                    }
                }
            }
            sums
        };
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(9);
    for seed in 0..16 {
        let mut sample_size = |max: usize| rng.random_range(1..=max);
        let windows =
            [(); 2].map(|()| ConvWindow::same(sample_size(2) * 2 - 1, sample_size(2) * 2 + 1));
        let layers = windows.map(|window| Convolution(sample_size(100), window));
        let samples: Vec<usize> = (0..sample_size(8)).collect();
        for isa in InstructionSet::list_available() {
            let network = Network::with_isa(isa, INPUT, &layers, seed);
            network.predict(&samples, write_input, |&sample, actual| {
                let input = generate_noise(INPUT.element_count(), sample as u64);
                let hidden = convolve_reference(
                    &input,
                    INPUT,
                    windows[0],
                    network.layer_weights(0).unwrap(),
                );
                let expected = convolve_reference(
                    &hidden,
                    network.shapes[1],
                    windows[1],
                    network.layer_weights(1).unwrap(),
                );
                assert_eq!(actual.len(), expected.len());
                assert!(
                    actual.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-4),
                    "{isa}, {layers:?}"
                );
            });
        }
    }
}

#[test]
fn optimizers_converge_independently_of_the_thread_count() {
    let layers = [Convolution(16, ConvWindow::same(3, 3)), BatchNorm, Relu, Dropout(0.1), Dense(4)];
    let samples: Vec<usize> = (0..20).collect();
    let optimizers = [
        Optimizer::Sgd { momentum: 0.9 },
        Optimizer::AdamW { weight_decay: 0.1 },
        Optimizer::Muon { weight_decay: 0.1 },
    ];
    for optimizer in optimizers {
        let train = |threads| {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            let mut trainer = Trainer::new(Network::new(INPUT, &layers, 1), optimizer, 6, 1);
            let loss = |sample: &usize, logits: &[f32], gradient: &mut [f32]| {
                cross_entropy(logits, sample % 4, gradient)
            };
            for _ in 0..40 {
                pool.install(|| trainer.step(&samples, 0.01, write_input, loss));
            }
            trainer.network().predict(&samples, write_input, |sample, logits| {
                loss(sample, logits, &mut [0.0; 4])
            })
        };
        let losses = train(1);
        assert!(losses.iter().all(|&loss| loss < 0.5), "{optimizer:?}: {losses:?}");
        assert_eq!(losses, train(3));
    }
}
