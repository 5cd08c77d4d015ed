//! The gradient of a convolution's weights: each tap's input, transposed, times the output's gradient.

use pulp::Simd;

use crate::InstructionSet;
use crate::tile::{LeftOperand, RightOperand};
use crate::train::matmul::{OutputPanel, PanelKernel, for_each_panel, sum_products};

/// The output pixels of one row that a tap contributes to, and the first one's input pixel.
#[derive(Clone, Copy, Debug)]
pub(super) struct PixelSpan {
    pub tap: usize,
    pub source: usize,
    pub target: usize,
    pub pixel_count: usize,
}

#[derive(Clone, Copy)]
pub(super) struct FilterGradient<'a> {
    pub input: &'a [f32],
    pub d_output: &'a [f32],
    /// `[inputs, outputs]`, as stored.
    pub channels: [usize; 2],
    pub sample_count: usize,
}

impl FilterGradient<'_> {
    /// `spans` are in row order, so consecutive spans reuse cached operands.
    pub(super) fn add_to(self, isa: InstructionSet, spans: &[PixelSpan], d_weights: &mut [f32]) {
        let [inputs, outputs] = self.channels;
        for &span in spans {
            let d_tap = &mut d_weights[span.tap * inputs * outputs..];
            for_each_panel(isa, outputs, SpanKernel { gradient: self, span, d_tap });
        }
    }
}

/// One span's contribution to its tap's gradient. Its pixels and samples have a constant stride, so
/// they form a single matrix product.
struct SpanKernel<'a> {
    gradient: FilterGradient<'a>,
    span: PixelSpan,
    d_tap: &'a mut [f32],
}

impl PanelKernel for SpanKernel<'_> {
    #[inline(always)]
    fn process_panel<S: Simd, const VECTORS: usize>(&mut self, simd: S, column: usize) {
        let FilterGradient { input, d_output, channels: [inputs, outputs], sample_count } =
            self.gradient;
        let PixelSpan { source, target, pixel_count, .. } = self.span;
        let product = (
            LeftOperand {
                words: &input[source * sample_count * inputs..],
                row_stride: 1,
                depth_stride: inputs,
            },
            RightOperand {
                words: &d_output[target * sample_count * outputs + column..],
                depth_stride: outputs,
            },
            pixel_count * sample_count,
        );
        let sums = OutputPanel {
            words: &mut self.d_tap[column..],
            step: outputs,
            rows: inputs,
            accumulates: true,
        };
        sum_products::<S, VECTORS>(simd, product, sums);
    }
}
