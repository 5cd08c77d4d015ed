//! Depthwise convolution: one 3x3 or 5x5 filter per channel.

use std::ops::Range;

use pulp::Simd;

use super::activation::PackedActivation;
use super::tiles::{TileRange, tile_axis};
use super::unroll;
use crate::buffer::AlignedBuffer;
use crate::infer::Backend;
use crate::infer::graph::{ConvWindow, FusedFilter};
use crate::infer::layout::{
    MARGIN_PIXELS, TensorView, TensorViewMut, cast_vectors, cast_vectors_mut,
};
use crate::infer::precision::{Precision, PrecisionKernel};
use crate::infer::schedule::MAX_BAND_ROWS;
use crate::isa::mul_add;

/// The maximum number of input rows that a band reads.
const MAX_INPUT_ROWS: usize = 2 * MAX_BAND_ROWS + 3;

pub(in crate::infer) struct PackedDepthwise {
    backend: Backend,
    window: ConvWindow,
    /// `[block][y][x][lane]`
    weights: AlignedBuffer,
    bias: AlignedBuffer,
    activation: PackedActivation,
    tile_ranges: Vec<TileRange>,
}

impl PackedDepthwise {
    /// Packs `filter` so that its output is scaled by `gain`.
    pub(in crate::infer) fn new(
        backend: Backend,
        filter: &FusedFilter,
        width: usize,
        gain: f32,
    ) -> Self {
        let (lanes, channels, taps) =
            (backend.isa().lane_count(), filter.bias.len(), filter.window.size.pow(2));
        let mut weights = AlignedBuffer::zeros(channels.next_multiple_of(lanes) * taps);
        for (i, &weight) in filter.weights.iter().enumerate() {
            let (tap, channel) = (i / channels, i % channels);
            weights[(channel / lanes * taps + tap) * lanes + channel % lanes] = weight * gain;
        }
        Self {
            backend,
            window: filter.window,
            weights,
            bias: AlignedBuffer::from_padded(
                &filter.bias.iter().map(|bias| bias * gain).collect::<Vec<_>>(),
            ),
            activation: PackedActivation::new(&filter.activation, gain),
            tile_ranges: tile_axis(width, if lanes == 16 { &[14, 12, 7, 6] } else { &[8, 7, 6] }),
        }
    }

    pub(in crate::infer) fn run(
        &self,
        source: TensorView,
        target: TensorViewMut,
        rows: Range<usize>,
    ) {
        let height = source.layout.shape.height;
        let top = self.window.compute_padding(height);
        let left = MARGIN_PIXELS - self.window.compute_padding(source.layout.shape.width);
        let mut inputs = [None; MAX_INPUT_ROWS];
        for y in self.window.compute_input_range(&rows, height) {
            inputs[y + top - rows.start * self.window.stride] =
                Some(source.layout.row_offset(y) + left);
        }
        let mut outputs = [0; MAX_BAND_ROWS];
        for (output, y) in outputs.iter_mut().zip(rows.clone()) {
            *output = target.layout.block_offset(y, 0);
        }
        let outputs = &outputs[..rows.len()];
        self.backend.run(DepthwiseBand { layer: self, source, inputs: &inputs, target, outputs });
    }
}

struct DepthwiseBand<'a> {
    layer: &'a PackedDepthwise,
    source: TensorView<'a>,
    /// The offset of each row's first window, or `None` for the top and bottom padding.
    inputs: &'a [Option<usize>; MAX_INPUT_ROWS],
    target: TensorViewMut<'a>,
    outputs: &'a [usize],
}

impl PrecisionKernel for DepthwiseBand<'_> {
    type Output = ();

    fn run<P: Precision>(mut self, precision: P) {
        match self.layer.window {
            ConvWindow { size: 3, stride: 1 } => self.convolve::<P, 3, 1>(precision),
            ConvWindow { size: 3, stride: 2 } => self.convolve::<P, 3, 2>(precision),
            ConvWindow { size: 5, stride: 1 } => self.convolve::<P, 5, 1>(precision),
            ConvWindow { size: 5, stride: 2 } => self.convolve::<P, 5, 2>(precision),
            window => unreachable!("no depthwise kernel for {window:?}"),
        }
    }
}

impl DepthwiseBand<'_> {
    fn convolve<P: Precision, const SIZE: usize, const STRIDE: usize>(&mut self, precision: P) {
        for range in &self.layer.tile_ranges {
            let (band, span) = (&mut *self, range.span.clone());
            macro_rules! dispatch_tile {
                ($($pixels:literal),*) => {
                    match range.tile {
                        $($pixels => precision.dispatch(DepthwiseStrip::<SIZE, STRIDE, $pixels> { band, span }),)*
                        tile => unreachable!("no tile of {tile}"),
                    }
                };
            }
            if const { P::Simd::F32_LANES == 16 } {
                dispatch_tile!(14, 12, 7, 6, 1);
            } else {
                dispatch_tile!(8, 7, 6, 1);
            }
        }
    }
}

/// The tiles of one width, in every row and block of a band.
struct DepthwiseStrip<'a, 'b, const SIZE: usize, const STRIDE: usize, const PIXELS: usize> {
    band: &'a mut DepthwiseBand<'b>,
    span: Range<usize>,
}

impl<const SIZE: usize, const STRIDE: usize, const PIXELS: usize> PrecisionKernel
    for DepthwiseStrip<'_, '_, SIZE, STRIDE, PIXELS>
{
    type Output = ();

    #[inline(always)]
    fn run<P: Precision>(self, precision: P) {
        let simd = precision.simd();
        let &mut DepthwiseBand { layer, source, inputs, outputs, .. } = self.band;
        let input = cast_vectors::<P::Simd>(source.values);
        let output_pitch = self.band.target.layout.block_pitch();
        let is_quantized =
            P::VALUES_PER_WORD > 1 && self.band.target.layout.quantization_scale.is_some();
        let output = &mut *self.band.target.values;
        let filters =
            cast_vectors::<P::Simd>(&layer.weights).as_chunks::<SIZE>().0.as_chunks::<SIZE>().0;
        for (block, filter) in filters[..source.layout.blocks].iter().enumerate() {
            let bias = cast_vectors::<P::Simd>(&layer.bias)[block];
            let activation = layer.activation.select_block(simd, block);
            let input = &input[block * source.layout.block_pitch()..];
            for (y, &row) in outputs.iter().enumerate() {
                for x in self.span.clone().step_by(PIXELS) {
                    let mut sums = [bias; PIXELS];
                    for (weights, start) in filter.iter().zip(&inputs[y * STRIDE..]) {
                        let Some(start) = start else { continue };
                        let window = &input[start + x * STRIDE..][..(PIXELS - 1) * STRIDE + SIZE];
                        accumulate_filter_row::<P::Simd, SIZE, STRIDE, PIXELS>(
                            simd, window, weights, &mut sums,
                        );
                    }
                    let (offset, values) =
                        (row + block * output_pitch + x, activation.apply(simd, sums));
                    if is_quantized {
                        let words = P::Simd::F32_LANES / P::VALUES_PER_WORD;
                        precision.round_to_words(
                            &values,
                            &mut output[offset * words..][..PIXELS * words],
                        );
                    } else {
                        cast_vectors_mut::<P::Simd>(output)[offset..][..PIXELS]
                            .copy_from_slice(&values);
                    }
                }
            }
        }
    }
}

/// Adds one filter row to a tile, loading each input once for all the sums that it is part of.
#[inline(always)]
fn accumulate_filter_row<S: Simd, const SIZE: usize, const STRIDE: usize, const PIXELS: usize>(
    simd: S,
    window: &[S::f32s],
    weights: &[S::f32s],
    sums: &mut [S::f32s; PIXELS],
) {
    unroll!(step in [0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17] {
        unroll!(tap in [0 1 2 3 4] {
            if tap < SIZE && let Some(sum) = sums.get_mut(step.wrapping_sub(tap / STRIDE)) {
                *sum = mul_add(simd, window[step * STRIDE + tap % STRIDE], weights[tap], *sum);
            }
        });
    });
}
