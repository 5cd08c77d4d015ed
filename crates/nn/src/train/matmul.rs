//! Matrix multiplication of any size, tiled for the micro-kernel.

use pulp::{Simd, WithSimd};

use crate::InstructionSet;
use crate::buffer::CACHE_LINE_FLOATS;
use crate::tile::{F32Precision, LeftOperand, RightOperand, accumulate_tile};

/// A kernel that processes one panel of columns at a time.
pub(super) trait PanelKernel {
    /// Processes the `VECTORS` vectors of columns that start at `column`.
    fn process_panel<S: Simd, const VECTORS: usize>(&mut self, simd: S, column: usize);
}

/// Runs `kernel` on each panel of `columns`, a multiple of the cache line length.
pub(super) fn for_each_panel(isa: InstructionSet, columns: usize, kernel: impl PanelKernel) {
    struct PanelDispatch<P>(P, usize);
    impl<P: PanelKernel> WithSimd for PanelDispatch<P> {
        type Output = ();

        #[inline(always)]
        fn with_simd<S: Simd>(self, simd: S) {
            let Self(mut kernel, columns) = self;
            for (column, width) in split_into_panels(S::F32_LANES, columns) {
                if const { S::F32_LANES < 8 } {
                    kernel.process_panel::<S, 4>(simd, column);
                } else if const { S::F32_LANES < CACHE_LINE_FLOATS } {
                    kernel.process_panel::<S, 2>(simd, column);
                } else {
                    match width / CACHE_LINE_FLOATS {
                        1 => kernel.process_panel::<S, 1>(simd, column),
                        2 => kernel.process_panel::<S, 2>(simd, column),
                        3 => kernel.process_panel::<S, 3>(simd, column),
                        _ => kernel.process_panel::<S, 4>(simd, column),
                    }
                }
            }
        }
    }
    isa.dispatch(PanelDispatch(kernel, columns));
}

/// The first column and the width of each panel. Six rows of a panel fill most registers: twelve of
/// AVX2's sixteen, and 24 of the 32 that NEON and AVX-512 have.
#[inline(always)]
pub(super) fn split_into_panels(
    lanes: usize,
    columns: usize,
) -> impl Iterator<Item = (usize, usize)> {
    let lines = columns / CACHE_LINE_FLOATS;
    let count = if lanes == CACHE_LINE_FLOATS { lines.div_ceil(4) } else { lines };
    (0..count).map(move |panel| {
        let [start, end] = [panel, panel + 1].map(|edge| edge * lines / count * CACHE_LINE_FLOATS);
        (start, end - start)
    })
}

/// A sum of matrix products whose operands need not be contiguous.
pub(super) trait ProductTerms<'a>: Copy {
    fn term_count(self) -> usize;

    /// The operands of product `index`, starting at `row`, and its depth.
    fn get_term(self, index: usize, row: usize) -> (LeftOperand<'a>, RightOperand<'a>, usize);
}

impl<'a> ProductTerms<'a> for (LeftOperand<'a>, RightOperand<'a>, usize) {
    #[inline(always)]
    fn term_count(self) -> usize {
        1
    }

    #[inline(always)]
    fn get_term(self, _: usize, row: usize) -> Self {
        let (a, b, depth) = self;
        (LeftOperand { words: &a.words[row * a.row_stride..], ..a }, b, depth)
    }
}

/// The destination of a panel: row `r` starts at `words[r * step]`.
pub(super) struct OutputPanel<'a> {
    pub words: &'a mut [f32],
    pub step: usize,
    pub rows: usize,
    /// Whether to accumulate into `words` instead of overwriting it.
    pub accumulates: bool,
}

/// Computes one panel of a sum of products.
#[inline(always)]
pub(super) fn sum_products<'a, S: Simd, const VECTORS: usize>(
    simd: S,
    terms: impl ProductTerms<'a>,
    mut sums: OutputPanel,
) {
    let mut row = 0;
    while row < sums.rows {
        row += match sums.rows - row {
            1..4 => compute_tile::<S, 1, VECTORS>(simd, terms, &mut sums, row),
            4 | 5 | 8 | 9 => compute_tile::<S, 4, VECTORS>(simd, terms, &mut sums, row),
            _ => compute_tile::<S, 6, VECTORS>(simd, terms, &mut sums, row),
        };
    }
}

#[inline(always)]
fn compute_tile<'a, S: Simd, const ROWS: usize, const VECTORS: usize>(
    simd: S,
    terms: impl ProductTerms<'a>,
    sums: &mut OutputPanel,
    row: usize,
) -> usize {
    let span = |r: usize| {
        let start = (row + r) * sums.step;
        start..start + VECTORS * S::F32_LANES
    };
    let mut tile = [[simd.splat_f32s(0.0); VECTORS]; ROWS];
    for index in 0..terms.term_count() {
        let (a, b, depth) = terms.get_term(index, row);
        accumulate_tile(F32Precision(simd), &mut tile, a, b, depth);
    }
    for (r, vectors) in tile.into_iter().enumerate() {
        let (stored, _) = S::as_mut_simd_f32s(&mut sums.words[span(r)]);
        for (stored, vector) in stored.iter_mut().zip(vectors) {
            *stored = if sums.accumulates { simd.add_f32s(*stored, vector) } else { vector };
        }
    }
    ROWS
}

/// `output = a * b`, where `b` and `output` are row-major and `columns` wide.
pub(super) fn multiply_matrices(
    isa: InstructionSet,
    a: LeftOperand,
    b: &[f32],
    columns: usize,
    output: &mut [f32],
) {
    struct MatmulKernel<'a>(LeftOperand<'a>, &'a [f32], usize, &'a mut [f32]);
    impl PanelKernel for MatmulKernel<'_> {
        #[inline(always)]
        fn process_panel<S: Simd, const VECTORS: usize>(&mut self, simd: S, column: usize) {
            let Self(a, b, step, ref mut output) = *self;
            let terms =
                (a, RightOperand { words: &b[column..], depth_stride: step }, b.len() / step);
            let rows = output.len() / step;
            let sums = OutputPanel { words: &mut output[column..], step, rows, accumulates: false };
            sum_products::<S, VECTORS>(simd, terms, sums);
        }
    }
    for_each_panel(isa, columns, MatmulKernel(a, b, columns, output));
}
