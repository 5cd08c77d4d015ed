//! Evaluates a network with one output on a whole training set, sixteen examples at a time.
//!
//! A study evaluates millions of these small networks, so the loops run across examples, where they
//! vectorize. Parameters are ordered by layer and unit: a unit's weights, then its bias.

use std::array::from_fn;

use gaptcha_nn::InstructionSet;

use super::TrainingExample;
use super::projection::solve_ridge_system;

/// The units in each hidden layer, as in the paper.
pub(super) const HIDDEN_WIDTH: usize = 4;
const LANE_COUNT: usize = 16;
/// Least squares fits the logits of the targets, so these are kept this far from 0 and 1.
const TARGET_MARGIN: f32 = 0.02;
/// Bounds the output weights when hidden units are constant or identical.
const OUTPUT_RIDGE: f64 = 0.01;

/// One value for each of a block's examples.
type Lanes = [f32; LANE_COUNT];
/// The output unit's weights, then its bias.
pub(super) type OutputParameters = [f32; HIDDEN_WIDTH + 1];

/// Examples with one of their targets, in blocks. The last block is filled up with the first examples.
pub(super) struct BatchEvaluator {
    instruction_set: InstructionSet,
    input_count: usize,
    inputs: Vec<Lanes>,
    targets: Vec<Lanes>,
    target_logits: Vec<Lanes>,
    /// The last hidden layer's activations, from `compute_hidden`.
    hidden: Vec<[Lanes; HIDDEN_WIDTH]>,
}

impl BatchEvaluator {
    pub(super) fn new(examples: &[TrainingExample], output_index: usize) -> Self {
        let (input_count, block_count) =
            (examples[0].input.len(), examples.len().div_ceil(LANE_COUNT));
        let gather = |block: usize, get_value: &dyn Fn(&TrainingExample) -> f32| -> Lanes {
            from_fn(|lane| get_value(&examples[(block * LANE_COUNT + lane) % examples.len()]))
        };
        let gather_input = |index: usize| {
            gather(index / input_count, &|example| example.input[index % input_count])
        };
        let targets: Vec<_> = (0..block_count)
            .map(|block| gather(block, &|example| example.target[output_index]))
            .collect();
        let to_logit =
            |target: f32| -(1.0 / target.clamp(TARGET_MARGIN, 1.0 - TARGET_MARGIN) - 1.0).ln();
        Self {
            instruction_set: InstructionSet::detect_best(),
            input_count,
            inputs: (0..block_count * input_count).map(gather_input).collect(),
            target_logits: targets.iter().map(|block| block.map(to_logit)).collect(),
            targets,
            hidden: vec![Default::default(); block_count],
        }
    }

    /// Runs the hidden layers, for the other methods to use.
    pub(super) fn compute_hidden(&mut self, hidden_parameters: &[f32]) {
        let (first_layer, later_layers) =
            hidden_parameters.split_at((self.input_count + 1) * HIDDEN_WIDTH);
        self.instruction_set.dispatch(
            #[inline(always)]
            || {
                for (inputs, hidden) in
                    self.inputs.chunks_exact(self.input_count).zip(&mut self.hidden)
                {
                    compute_layer(first_layer, inputs, hidden);
                    for layer in later_layers.as_chunks::<{ (HIDDEN_WIDTH + 1) * HIDDEN_WIDTH }>().0
                    {
                        compute_layer(layer, &{ *hidden }, hidden);
                    }
                }
            },
        );
    }

    /// The mean squared error (equation 8).
    pub(super) fn compute_loss(&self, output_parameters: &[f32]) -> f32 {
        let mut squared_errors = Lanes::default();
        self.instruction_set.dispatch(
            #[inline(always)]
            || {
                for (hidden, targets) in self.hidden.iter().zip(&self.targets) {
                    let outputs = compute_unit(output_parameters, hidden);
                    let errors = from_fn(|lane| outputs[lane] - targets[lane]);
                    add_product(&mut squared_errors, &errors, &errors);
                }
            },
        );
        self.average(&squared_errors)
    }

    /// The output unit whose logits are closest to the targets', by linear least squares.
    pub(super) fn solve_output_unit(&self) -> OutputParameters {
        const SIZE: usize = HIDDEN_WIDTH + 1;
        let (mut gram, mut right_side) =
            ([[Lanes::default(); SIZE]; SIZE], [Lanes::default(); SIZE]);
        self.instruction_set.dispatch(
            #[inline(always)]
            || {
                for (hidden, target_logits) in self.hidden.iter().zip(&self.target_logits) {
                    let mut features = [[1.0; LANE_COUNT]; SIZE];
                    features[..HIDDEN_WIDTH].copy_from_slice(hidden);
                    for row in 0..SIZE {
                        add_product(&mut right_side[row], &features[row], target_logits);
                        for column in 0..row + 1 {
                            add_product(&mut gram[row][column], &features[row], &features[column]);
                        }
                    }
                }
            },
        );
        let sum_lanes = |lanes: Lanes| lanes.into_iter().map(f64::from).sum::<f64>();
        let mut solutions = [right_side.map(sum_lanes)];
        solve_ridge_system(
            gram.map(|row| row.map(sum_lanes)).as_flattened_mut(),
            OUTPUT_RIDGE,
            &mut solutions,
        );
        solutions[0].map(|parameter| parameter as f32)
    }

    /// The gradient of the loss with respect to all parameters of a network with one hidden layer.
    pub(super) fn compute_gradient(&self, output_parameters: &[f32]) -> Vec<f32> {
        let hidden_parameter_count = (self.input_count + 1) * HIDDEN_WIDTH;
        let mut sums = vec![Lanes::default(); hidden_parameter_count + HIDDEN_WIDTH + 1];
        let (hidden_sums, output_sums) = sums.split_at_mut(hidden_parameter_count);
        let blocks =
            self.inputs.chunks_exact(self.input_count).zip(&self.hidden).zip(&self.targets);
        self.instruction_set.dispatch(
            #[inline(always)]
            || {
                for ((inputs, hidden), targets) in blocks {
                    let outputs = compute_unit(output_parameters, hidden);
                    let delta: Lanes = from_fn(|lane| {
                        2.0 * (outputs[lane] - targets[lane])
                            * outputs[lane]
                            * (1.0 - outputs[lane])
                    });
                    add_unit_gradient(output_sums, &delta, hidden);
                    for (unit, sums) in
                        hidden_sums.chunks_exact_mut(self.input_count + 1).enumerate()
                    {
                        let (weight, activations) = (output_parameters[unit], &hidden[unit]);
                        let delta = from_fn(|lane| {
                            delta[lane] * weight * activations[lane] * (1.0 - activations[lane])
                        });
                        add_unit_gradient(sums, &delta, inputs);
                    }
                }
            },
        );
        sums.iter().map(|sums| self.average(sums)).collect()
    }

    fn average(&self, sums: &Lanes) -> f32 {
        sums.iter().sum::<f32>() / (self.targets.len() * LANE_COUNT) as f32
    }
}

#[inline(always)]
fn compute_layer(parameters: &[f32], inputs: &[Lanes], outputs: &mut [Lanes; HIDDEN_WIDTH]) {
    for (output, parameters) in outputs.iter_mut().zip(parameters.chunks_exact(inputs.len() + 1)) {
        *output = compute_unit(parameters, inputs);
    }
}

#[inline(always)]
fn compute_unit(parameters: &[f32], inputs: &[Lanes]) -> Lanes {
    let mut sums = [parameters[inputs.len()]; LANE_COUNT];
    for (&weight, input) in parameters.iter().zip(inputs) {
        add_product(&mut sums, &[weight; LANE_COUNT], input);
    }
    for sum in &mut sums {
        *sum = approximate_sigmoid(*sum);
    }
    sums
}

#[inline(always)]
fn add_unit_gradient(sums: &mut [Lanes], delta: &Lanes, inputs: &[Lanes]) {
    for (sums, input) in sums.iter_mut().zip(inputs) {
        add_product(sums, delta, input);
    }
    add_product(&mut sums[inputs.len()], delta, &[1.0; LANE_COUNT]);
}

#[inline(always)]
fn add_product(sums: &mut Lanes, a: &Lanes, b: &Lanes) {
    for lane in 0..LANE_COUNT {
        sums[lane] += a[lane] * b[lane];
    }
}

/// The logistic function within 2e-5, without the library call that would prevent vectorization.
#[inline(always)]
fn approximate_sigmoid(x: f32) -> f32 {
    /// Adding 1.5 * 2^23 rounds to an integer, which lands in the low bits.
    const ROUNDING_OFFSET: f32 = 12_582_912.0;
    // The bound keeps products of saturated activations from becoming subnormal, which is slow.
    let exponent = (-x * std::f32::consts::LOG2_E).clamp(-20.0, 20.0);
    let rounded = exponent + ROUNDING_OFFSET;
    let r = (exponent - (rounded - ROUNDING_OFFSET)) * std::f32::consts::LN_2;
    let taylor = 1.0 + r * (1.0 + r * (0.5 + r * (1.0 / 6.0 + r * (1.0 / 24.0))));
    1.0 / (1.0 + f32::from_bits(taylor.to_bits().wrapping_add(rounded.to_bits() << 23)))
}

#[cfg(test)]
mod tests {
    use gaptcha_evaluation::create_seeded_rng;
    use rand::RngExt;

    use super::*;

    #[test]
    fn the_approximate_sigmoid_matches_the_exact_one() {
        for x in (-3000..3000).map(|index| index as f32 * 0.013) {
            assert!((approximate_sigmoid(x) - gaptcha_nn::sigmoid(x)).abs() < 2e-5, "{x}");
        }
    }

    #[test]
    fn the_gradient_matches_finite_differences() {
        let mut rng = create_seeded_rng(1);
        let mut sample_values =
            |count| (0..count).map(|_| rng.random_range(-1.0..1.0)).collect::<Vec<f32>>();
        let examples: Vec<_> = (0..21)
            .map(|index| TrainingExample {
                input: sample_values(3),
                target: vec![f32::from(index % 3 == 0)],
            })
            .collect();
        let (mut evaluator, parameters) = (BatchEvaluator::new(&examples, 0), sample_values(21));
        evaluator.compute_hidden(&parameters[..16]);
        for (index, analytic) in
            evaluator.compute_gradient(&parameters[16..]).into_iter().enumerate()
        {
            let [lower, upper] = [-0.05, 0.05].map(|shift| {
                let mut shifted = parameters.clone();
                shifted[index] += shift;
                evaluator.compute_hidden(&shifted[..16]);
                evaluator.compute_loss(&shifted[16..])
            });
            assert!(((upper - lower) / 0.1 - analytic).abs() < 3e-4, "parameter {index}");
        }
    }
}
