//! Approximate orthogonalisation of a matrix by Newton-Schulz iteration.
//!
//! Each iteration multiplies the matrix by a polynomial in its Gram matrix. Weight matrices are
//! tall, so the iterations run on the small Gram matrix and their product is applied once.

use super::matmul::multiply_matrices;
use crate::InstructionSet;
use crate::buffer::AlignedBuffer;
use crate::tile::LeftOperand;

/// Muon's coefficients. They maximise the slope at zero, so singular values converge only to
/// between 0.7 and 1.2.
const POLYNOMIAL_COEFFICIENTS: [f32; 3] = [3.4445, -4.775, 2.0315];
/// Each further iteration normalises singular values that are 3.4 times smaller.
const ITERATION_COUNT: usize = 3;

/// Scratch matrices for one orthogonalisation.
#[derive(Debug)]
pub(super) struct NewtonSchulz {
    columns: usize,
    matrices: [AlignedBuffer; 4],
}

impl NewtonSchulz {
    pub(super) fn new(columns: usize) -> Self {
        Self { columns, matrices: [columns * columns; 4].map(AlignedBuffer::zeros) }
    }

    pub(super) fn apply(&mut self, isa: InstructionSet, matrix: &[f32], output: &mut [f32]) {
        let columns = self.columns;
        let multiply = |a: &[f32], b: &[f32], product: &mut [f32]| {
            multiply_matrices(
                isa,
                LeftOperand { words: a, row_stride: columns, depth_stride: 1 },
                b,
                columns,
                product,
            );
        };
        let [gram, factor, total, scratch] = &mut self.matrices;
        multiply_matrices(
            isa,
            LeftOperand { words: matrix, row_stride: 1, depth_stride: columns },
            matrix,
            columns,
            gram,
        );
        // The Gram matrix's Frobenius norm bounds the largest singular value's square.
        let bound =
            gram.iter().map(|&x| f64::from(x) * f64::from(x)).sum::<f64>().sqrt().max(1e-24);
        let normaliser = (1.0 / bound) as f32;
        gram.iter_mut().for_each(|x| *x *= normaliser);
        for iteration in 1..=ITERATION_COUNT {
            multiply(gram, gram, factor);
            for (square, x) in factor.iter_mut().zip(gram.iter()) {
                *square = POLYNOMIAL_COEFFICIENTS[2] * *square + POLYNOMIAL_COEFFICIENTS[1] * x;
            }
            factor.iter_mut().step_by(columns + 1).for_each(|x| *x += POLYNOMIAL_COEFFICIENTS[0]);
            if iteration == 1 {
                total
                    .iter_mut()
                    .zip(factor.iter())
                    .for_each(|(total, x)| *total = x * normaliser.sqrt());
            } else {
                multiply(total, factor, scratch);
                std::mem::swap(total, scratch);
            }
            if iteration < ITERATION_COUNT {
                multiply(gram, factor, scratch);
                multiply(factor, scratch, gram);
            }
        }
        multiply(matrix, total, output);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_of_different_norms_get_near_unit_norm() {
        // Sines of different frequencies are orthogonal; their lengths span a factor of sixteen.
        let entry = |index: usize| {
            let (row, frequency) = ((index / 16) as f32, (index % 16 + 1) as f32);
            frequency * (std::f32::consts::TAU * frequency * row / 50.0).sin()
        };
        let matrix: Vec<f32> = (0..50 * 16).map(entry).collect();
        for isa in InstructionSet::list_available() {
            let mut output = vec![0.0; matrix.len()];
            NewtonSchulz::new(16).apply(isa, &matrix, &mut output);
            for column in 0..16 {
                let square: f32 = output[column..].iter().step_by(16).map(|x| x * x).sum();
                assert!((0.6..1.3).contains(&square.sqrt()), "{isa}, column {column}: {square}");
            }
        }
    }
}
