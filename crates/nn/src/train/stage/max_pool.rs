//! Max pooling.

use super::context::{BackwardOperands, PassContext};
use crate::isa::run_vectorized;
use crate::train::TensorShape;

#[derive(Clone, Debug)]
pub(in crate::train) struct MaxPool {
    /// For each output pixel, the input pixels that it covers.
    blocks: Vec<Vec<usize>>,
}

impl MaxPool {
    pub(in crate::train) fn new(
        input: TensorShape,
        [vertical, horizontal]: [usize; 2],
    ) -> (Self, TensorShape) {
        let (height, width) = (input.height.div_ceil(vertical), input.width.div_ceil(horizontal));
        let mut blocks = vec![Vec::new(); height * width];
        for pixel in 0..input.pixel_count() {
            let (y, x) = (pixel / input.width, pixel % input.width);
            blocks[y / vertical * width + x / horizontal].push(pixel);
        }
        (Self { blocks }, TensorShape { height, width, ..input })
    }

    pub(super) fn forward(&self, pass: &PassContext, input: &[f32], output: &mut [f32]) {
        let pixel_stride = output.len() / self.blocks.len();
        run_vectorized(
            pass.isa,
            #[inline(always)]
            || {
                for (block, output) in self.blocks.iter().zip(output.chunks_exact_mut(pixel_stride))
                {
                    output.copy_from_slice(&input[block[0] * pixel_stride..][..pixel_stride]);
                    for pixel in &block[1..] {
                        for (maximum, &x) in output.iter_mut().zip(&input[pixel * pixel_stride..]) {
                            *maximum = if x > *maximum { x } else { *maximum };
                        }
                    }
                }
            },
        );
    }

    /// On a tie, as on a uniform background, the first maximum receives the whole gradient.
    pub(super) fn backward(&self, pass: PassContext, operands: BackwardOperands) {
        let pixel_stride = operands.output.len() / self.blocks.len();
        let remaining_gradient = pass.saved;
        run_vectorized(
            pass.isa,
            #[inline(always)]
            || {
                for (index, block) in self.blocks.iter().enumerate() {
                    let output = &operands.output[index * pixel_stride..][..pixel_stride];
                    remaining_gradient.clear();
                    remaining_gradient.extend_from_slice(
                        &operands.d_output[index * pixel_stride..][..pixel_stride],
                    );
                    for pixel in block {
                        let values = operands.input[pixel * pixel_stride..].iter().zip(output);
                        let gradients = operands.d_input[pixel * pixel_stride..]
                            .iter_mut()
                            .zip(&mut *remaining_gradient);
                        for ((x, maximum), (d_input, remaining)) in values.zip(gradients) {
                            let available = *remaining;
                            let assigned = if x == maximum { available } else { 0.0 };
                            (*d_input, *remaining) = (assigned, available - assigned);
                        }
                    }
                }
            },
        );
    }
}
