//! A linear projection of many inputs to one per output, fitted in closed form.
//!
//! A genetic algorithm with 465 evaluations can search about fifty weights, not a thousand. Ridge
//! regression of one-hot targets spans the same subspace as linear discriminant analysis.

use gaptcha_evaluation::SummaryStatistics;
use gaptcha_nn::{HiddenActivation, Perceptron};

use super::TrainingExample;

/// Up to this many inputs are only standardized.
const MAX_UNPROJECTED_INPUTS: usize = 16;
/// The ridge penalty for each input, in units of examples. Larger values underfit.
const RIDGE_PER_INPUT: f64 = 0.5;
/// Keeps a constant input from being amplified.
const MIN_DEVIATION: f64 = 1e-3;

/// An affine map whose outputs have zero mean and unit variance on the training examples.
pub(crate) struct InputProjection(Perceptron);

impl InputProjection {
    pub(crate) fn fit(examples: &[TrainingExample]) -> Self {
        let input_count = examples[0].input.len();
        let identity = (0..(input_count + 1) * input_count)
            .map(|index| f32::from(index / input_count == index % input_count));
        let standardization =
            Self::new(input_count, identity.collect()).standardize_outputs(examples);
        if input_count <= MAX_UNPROJECTED_INPUTS {
            return standardization;
        }
        let regression = fit_ridge_regression(&standardization.project_examples(examples));
        Self(standardization.fold_into(&Self::new(input_count, regression).0))
            .standardize_outputs(examples)
    }

    fn new(input_count: usize, parameters: Vec<f32>) -> Self {
        let widths = [input_count, parameters.len() / (input_count + 1)];
        Self(
            Perceptron::new(&widths, HiddenActivation::Sigmoid, parameters)
                .expect("examples fit a perceptron"),
        )
    }

    pub(crate) fn project_examples(&self, examples: &[TrainingExample]) -> Vec<TrainingExample> {
        let project = |example: &TrainingExample| {
            let mut input = vec![0.0; self.0.widths()[1]];
            self.0.compute_logits(&example.input, &mut input);
            TrainingExample { input, target: example.target.clone() }
        };
        examples.iter().map(project).collect()
    }

    /// The network that applies this projection and then `net`, with no additional layer.
    pub(super) fn fold_into(&self, net: &Perceptron) -> Perceptron {
        let (input_count, projected_count, unit_count) =
            (self.0.widths()[0], net.widths()[0], net.widths()[1]);
        let (weights, remainder) = net.parameters().split_at(projected_count * unit_count);
        let multiply_row = |row: &[f32]| -> Vec<f32> {
            let column = |unit: usize| weights[unit..].iter().step_by(unit_count);
            (0..unit_count)
                .map(|unit| row.iter().zip(column(unit)).map(|(a, b)| a * b).sum())
                .collect()
        };
        let mut parameters: Vec<_> =
            self.0.parameters().chunks(projected_count).flat_map(multiply_row).collect();
        // The last row came from the projection's biases, and joins the layer's own.
        let (biases, later_layers) = remainder.split_at(unit_count);
        parameters[input_count * unit_count..]
            .iter_mut()
            .zip(biases)
            .for_each(|(sum, bias)| *sum += bias);
        parameters.extend(later_layers);
        let widths = [&[input_count], &net.widths()[1..]].concat();
        Perceptron::new(&widths, net.hidden_activation(), parameters).expect("both parts are valid")
    }

    fn standardize_outputs(mut self, examples: &[TrainingExample]) -> Self {
        let (projected, output_count) = (self.project_examples(examples), self.0.widths()[1]);
        for output in 0..output_count {
            let SummaryStatistics { mean, deviation, .. } = SummaryStatistics::from_values(
                projected.iter().map(|example| example.input[output].into()),
            );
            let parameters = self.0.parameters_mut();
            parameters[parameters.len() - output_count + output] -= mean as f32;
            let column = parameters[output..].iter_mut().step_by(output_count);
            column.for_each(|parameter| *parameter /= deviation.max(MIN_DEVIATION) as f32);
        }
        self
    }
}

/// The parameters of a linear layer from standardized inputs to the centred targets.
fn fit_ridge_regression(examples: &[TrainingExample]) -> Vec<f32> {
    let (input_count, output_count) = (examples[0].input.len(), examples[0].target.len());
    let mut gram = vec![0.0; input_count * input_count];
    let mut right_sides = vec![vec![0.0; input_count]; output_count];
    for example in examples {
        let input: Vec<f64> = example.input.iter().map(|&value| value.into()).collect();
        let accumulate = |sums: &mut [f64], factor: f64| {
            sums.iter_mut().zip(&input).for_each(|(sum, value)| *sum += factor * value)
        };
        for (index, row) in gram.chunks_mut(input_count).enumerate() {
            accumulate(&mut row[..=index], input[index]);
        }
        right_sides
            .iter_mut()
            .zip(&example.target)
            .for_each(|(sums, &target)| accumulate(sums, target.into()));
    }
    solve_ridge_system(&mut gram, RIDGE_PER_INPUT * input_count as f64, &mut right_sides);
    let weights = (0..input_count)
        .flat_map(|input| right_sides.iter().map(move |solution| solution[input] as f32));
    weights.chain(std::iter::repeat_n(0.0, output_count)).collect()
}

/// Solves `(gram + ridge * I) x = b` in place for each `b` in `right_sides`, by Cholesky
/// decomposition. Only the lower triangle of `gram` is read, and it is overwritten.
pub(super) fn solve_ridge_system(
    gram: &mut [f64],
    ridge: f64,
    right_sides: &mut [impl AsMut<[f64]>],
) {
    let size = gram.len().isqrt();
    let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
    for row in 0..size {
        for column in 0..=row {
            let residual = gram[row * size + column]
                - dot(&gram[row * size..][..column], &gram[column * size..]);
            gram[row * size + column] = if row == column {
                (residual.max(0.0) + ridge).sqrt()
            } else {
                residual / gram[column * size + column]
            };
        }
    }
    for solution in right_sides.iter_mut().map(AsMut::as_mut) {
        for row in 0..size {
            solution[row] = (solution[row] - dot(&gram[row * size..][..row], solution))
                / gram[row * size + row];
        }
        for row in (0..size).rev() {
            let known: f64 =
                (row + 1..size).map(|later| gram[later * size + row] * solution[later]).sum();
            solution[row] = (solution[row] - known) / gram[row * size + row];
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_solver_inverts_a_known_system() {
        // With the ridge, the matrix is [[4, 2, 1], [2, 5, 3], [1, 3, 6]].
        let mut right_sides = [[3.0, 1.0, 13.0]];
        solve_ridge_system(
            &mut [3.0, 0.0, 0.0, 2.0, 4.0, 0.0, 1.0, 3.0, 5.0],
            1.0,
            &mut right_sides,
        );
        assert!(
            right_sides[0].iter().zip([1.0, -2.0, 3.0]).all(|(a, b)| (a - b).abs() < 1e-9),
            "{right_sides:?}"
        );
    }
}
