//! Dense convolutions as matrix products: laying out a band's input in the backend's number format.

use std::ops::Range;

use pulp::Simd;

use super::packing::PackedConvolution;
use super::strip::{ConvolutionBand, RowOffsets};
use super::tiles;
use crate::buffer::CACHE_LINE_FLOATS;
use crate::infer::graph::{ConvWindow, STEM_STRIDE, TensorShape};
use crate::infer::layout::{TensorView, TensorViewMut};
use crate::infer::precision::{Precision, PrecisionKernel};
use crate::infer::schedule::MAX_BAND_ROWS;

impl PackedConvolution {
    /// The scratch length that [`stem`](Self::run_stem) requires, in floats.
    pub(in crate::infer) fn stem_scratch_length(&self, input: TensorShape) -> usize {
        2 * (MAX_BAND_ROWS * STEM_STRIDE + self.window.size) * self.padded_row_length(input)
    }

    /// Convolves `rows` of an image that is laid out as `[y][x][channel]`.
    pub(in crate::infer) fn run_stem(
        &self,
        (image, shape): (&[f32], TensorShape),
        target: TensorViewMut,
        rows: Range<usize>,
        scratch: &mut [f32],
    ) {
        self.backend.run(StemKernel { layer: self, image, shape, target, rows, scratch });
    }

    pub(in crate::infer) fn run_pointwise(
        &self,
        (source, residual): (TensorView, Option<TensorView>),
        target: TensorViewMut,
        rows: Range<usize>,
        scratch: &mut [f32],
    ) {
        self.backend.run(PointwiseKernel { layer: self, source, residual, target, rows, scratch });
    }

    /// The length of an image row with its padding, rounded up to whole words and cache lines.
    fn padded_row_length(&self, input: TensorShape) -> usize {
        ((input.width + self.window.size) * input.channels).next_multiple_of(CACHE_LINE_FLOATS)
    }
}

struct StemKernel<'a> {
    layer: &'a PackedConvolution,
    image: &'a [f32],
    shape: TensorShape,
    target: TensorViewMut<'a>,
    rows: Range<usize>,
    scratch: &'a mut [f32],
}

impl PrecisionKernel for StemKernel<'_> {
    type Output = ();

    #[inline(always)]
    fn run<P: Precision>(self, precision: P) {
        let Self { layer, image, shape, target, rows, scratch } = self;
        let ConvWindow { size, stride } = layer.window;
        let (row, padded_row) = (shape.width * shape.channels, layer.padded_row_length(shape));
        let (top, left) =
            (layer.window.compute_padding(shape.height), layer.window.compute_padding(shape.width));
        let height = (rows.len() - 1) * stride + size;
        let (patch, words) = scratch.split_at_mut(height * padded_row);
        for (y, padded) in (rows.start * stride..).zip(patch.chunks_exact_mut(padded_row)) {
            let pixels = y.checked_sub(top).and_then(|y| image.chunks_exact(row).nth(y));
            let (before, remainder) = padded.split_at_mut(left * shape.channels);
            let (within, after) = remainder.split_at_mut(pixels.map_or(0, <[f32]>::len));
            before.fill(0.0);
            within.copy_from_slice(pixels.unwrap_or_default());
            after.fill(0.0);
        }
        let group_pitch = padded_row / P::VALUES_PER_WORD;
        let dequant_scale = precision.quantize(patch, &mut words[..height * group_pitch]);
        let mut row_offsets = [RowOffsets::default(); MAX_BAND_ROWS];
        for (i, y) in rows.clone().enumerate() {
            let input = i * stride * group_pitch;
            row_offsets[i] = RowOffsets {
                input,
                dequant_scale,
                residual: 0,
                output: target.layout.block_offset(y, 0),
            };
        }
        let band = ConvolutionBand {
            layer,
            row_offsets: &row_offsets[..rows.len()],
            words,
            group_pitch,
            residual: None,
            target,
        };
        if size == 3 { band.multiply::<P, 3>(precision) } else { band.multiply::<P, 5>(precision) }
    }
}

struct PointwiseKernel<'a> {
    layer: &'a PackedConvolution,
    source: TensorView<'a>,
    residual: Option<TensorView<'a>>,
    target: TensorViewMut<'a>,
    rows: Range<usize>,
    scratch: &'a mut [f32],
}

impl PrecisionKernel for PointwiseKernel<'_> {
    type Output = ();

    #[inline(always)]
    fn run<P: Precision>(self, precision: P) {
        let Self { layer, source, residual, target, rows, scratch } = self;
        let lanes = P::Simd::F32_LANES;
        let floats = (source.layout.row_pitch() - source.layout.margin) * lanes;
        let span = floats / P::VALUES_PER_WORD;
        let static_scale =
            if P::VALUES_PER_WORD == 1 { Some(1.0) } else { source.layout.quantization_scale };
        let mut row_offsets = [RowOffsets::default(); MAX_BAND_ROWS];
        for (i, y) in rows.clone().enumerate() {
            let start = source.layout.block_offset(y, 0) * lanes;
            let (input, dequant_scale) = if let Some(dequant_scale) = static_scale {
                (start / P::VALUES_PER_WORD, dequant_scale)
            } else {
                let row = &source.values[start..][..floats];
                (i * span, precision.quantize(row, &mut scratch[i * span..][..span]))
            };
            let residual = residual.map_or(0, |residual| residual.layout.block_offset(y, 0));
            row_offsets[i] = RowOffsets {
                input,
                dequant_scale,
                residual,
                output: target.layout.block_offset(y, 0),
            };
        }
        let band = ConvolutionBand {
            layer,
            row_offsets: &row_offsets[..rows.len()],
            words: if static_scale.is_some() { source.values } else { scratch },
            group_pitch: source.layout.block_pitch() * tiles::get_group_depth::<P>(1),
            residual,
            target,
        };
        band.multiply::<P, 1>(precision);
    }
}
