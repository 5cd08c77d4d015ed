//! The gather-and-multiply form of a convolution, for the forward pass and the input gradient.

use pulp::Simd;

use super::context::PassContext;
use crate::buffer::AlignedBuffer;
use crate::tile::{LeftOperand, RightOperand};
use crate::train::matmul::{OutputPanel, PanelKernel, ProductTerms, for_each_panel, sum_products};

/// Computes each output pixel as a sum of source pixels, each multiplied by a tap's matrix.
#[derive(Clone, Debug)]
pub(super) struct GatherProduct {
    /// For each output pixel, its `(source pixel, tap)` pairs.
    pub connections: Vec<Vec<(usize, usize)>>,
    /// The weights as `[panel][tap][depth][column]`, in the order in which they are read.
    pub packed: AlignedBuffer,
    pub depth: usize,
    pub columns: usize,
}

impl GatherProduct {
    pub(super) fn compute(&self, pass: &PassContext, source: &[f32], target: &mut [f32]) {
        for_each_panel(
            pass.isa,
            self.columns,
            GatherKernel { gather: self, sample_count: pass.sample_count, source, target },
        );
    }
}

struct GatherKernel<'a> {
    gather: &'a GatherProduct,
    sample_count: usize,
    source: &'a [f32],
    target: &'a mut [f32],
}

impl PanelKernel for GatherKernel<'_> {
    #[inline(always)]
    fn process_panel<S: Simd, const VECTORS: usize>(&mut self, simd: S, column: usize) {
        let &GatherProduct { ref connections, ref packed, depth, columns } = self.gather;
        let (source, sample_count, width) =
            (self.source, self.sample_count, VECTORS * S::F32_LANES);
        let panel = &packed[column * (packed.len() / columns)..];
        for (connections, target) in
            connections.iter().zip(self.target.chunks_exact_mut(sample_count * columns))
        {
            let sums = OutputPanel {
                words: &mut target[column..],
                step: columns,
                rows: sample_count,
                accumulates: false,
            };
            sum_products::<S, VECTORS>(
                simd,
                TapTerms { connections, source, sample_count, depth, panel, width },
                sums,
            );
        }
    }
}

/// The product terms of one output pixel in one panel.
#[derive(Clone, Copy)]
struct TapTerms<'a> {
    connections: &'a [(usize, usize)],
    source: &'a [f32],
    sample_count: usize,
    depth: usize,
    panel: &'a [f32],
    width: usize,
}

impl<'a> ProductTerms<'a> for TapTerms<'a> {
    #[inline(always)]
    fn term_count(self) -> usize {
        self.connections.len()
    }

    #[inline(always)]
    fn get_term(self, index: usize, row: usize) -> (LeftOperand<'a>, RightOperand<'a>, usize) {
        let (pixel, tap) = self.connections[index];
        let words = &self.source[(pixel * self.sample_count + row) * self.depth..];
        let weights = RightOperand {
            words: &self.panel[tap * self.depth * self.width..],
            depth_stride: self.width,
        };
        (LeftOperand { words, row_stride: self.depth, depth_stride: 1 }, weights, self.depth)
    }
}
