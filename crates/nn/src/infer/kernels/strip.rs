//! A convolution's inner loops: tiles of pixels by blocks, with bias, residual and activation.

use std::ops::Range;

use pulp::Simd;

use super::activation::BlockActivation;
use super::packing::{PackedConvolution, WeightPanel};
use super::tiles::{get_group_depth, has_32_registers};
use super::unroll;
use crate::infer::graph::{STEM_CHANNELS, STEM_STRIDE};
use crate::infer::layout::{TensorView, TensorViewMut, cast_vectors, cast_vectors_mut};
use crate::infer::precision::{Precision, PrecisionKernel};
use crate::tile::{LeftOperand, RightOperand, accumulate_tile};

/// The operand offsets of one output row.
#[derive(Clone, Copy, Default)]
pub(super) struct RowOffsets {
    pub input: usize,
    /// The input's dequantization scale.
    pub dequant_scale: f32,
    pub residual: usize,
    pub output: usize,
}

/// A row band of a convolution, with its input in the backend's number format.
pub(super) struct ConvolutionBand<'a> {
    pub layer: &'a PackedConvolution,
    pub row_offsets: &'a [RowOffsets],
    pub words: &'a [f32],
    pub group_pitch: usize,
    pub residual: Option<TensorView<'a>>,
    pub target: TensorViewMut<'a>,
}

impl ConvolutionBand<'_> {
    /// `WINDOW` is the filter's size. As a constant, it unrolls the loop over a group.
    pub(super) fn multiply<P: Precision, const WINDOW: usize>(mut self, precision: P) {
        for panel in &self.layer.panels {
            for range in &panel.tile_ranges {
                let (band, span) = (&mut self, range.span.clone());
                macro_rules! dispatch_tile {
                    ($($pixels:literal x $blocks:literal),*) => {
                        match (range.tile, panel.blocks.len()) {
                            $(($pixels, $blocks) => {
                                precision.dispatch(ConvolutionStrip::<$pixels, $blocks, WINDOW> { band, panel, span })
                            })*
                            shape => unreachable!("no tile of {shape:?}"),
                        }
                    };
                }
                if const { has_32_registers::<P::Simd>() } {
                    dispatch_tile!(7 x 3, 6 x 3, 1 x 3, 7 x 2, 6 x 2, 1 x 2, 14 x 1, 7 x 1, 6 x 1, 1 x 1);
                } else {
                    dispatch_tile!(6 x 2, 4 x 2, 3 x 2, 1 x 2, 8 x 1, 6 x 1, 1 x 1);
                }
            }
        }
    }
}

/// The tiles of one shape, in every row of a band, for one panel.
struct ConvolutionStrip<'a, 'b, const PIXELS: usize, const BLOCKS: usize, const WINDOW: usize> {
    band: &'a mut ConvolutionBand<'b>,
    panel: &'a WeightPanel,
    span: Range<usize>,
}

impl<const PIXELS: usize, const BLOCKS: usize, const WINDOW: usize> PrecisionKernel
    for ConvolutionStrip<'_, '_, PIXELS, BLOCKS, WINDOW>
{
    type Output = ();

    #[inline(always)]
    fn run<P: Precision>(self, precision: P) {
        let simd = precision.simd();
        let lanes = P::Simd::F32_LANES;
        let &mut ConvolutionBand { layer, row_offsets, words, group_pitch, residual, .. } =
            self.band;
        let depth = get_group_depth::<P>(WINDOW);
        let pixel_pitch =
            if WINDOW == 1 { depth } else { STEM_STRIDE * STEM_CHANNELS / P::VALUES_PER_WORD };
        let first = self.panel.blocks.start;
        let bias = &cast_vectors::<P::Simd>(&layer.bias)[first..][..BLOCKS];
        let weight_scales = &cast_vectors::<P::Simd>(&layer.weight_scales)[first..][..BLOCKS];
        let weights = &self.panel.words[..layer.groups * depth * BLOCKS * lanes];
        let output_pitch = self.band.target.layout.block_pitch();
        let output = cast_vectors_mut::<P::Simd>(self.band.target.values);
        let mut activations = [BlockActivation::None; BLOCKS];
        for (activation, block) in activations.iter_mut().zip(first..) {
            *activation = layer.activation.select_block(simd, block);
        }
        let (addends, addend_pitch) = residual
            .map_or((&[][..], 0), |r| (cast_vectors::<P::Simd>(r.values), r.layout.block_pitch()));
        for offsets in row_offsets {
            let mut scales = [simd.splat_f32s(offsets.dequant_scale); BLOCKS];
            for (scale, &dequant_scale) in scales.iter_mut().zip(weight_scales) {
                *scale = simd.mul_f32s(*scale, dequant_scale);
            }
            for x in self.span.clone().step_by(PIXELS) {
                let mut sums = [[simd.splat_f32s(0.0); BLOCKS]; PIXELS];
                for pixel in &mut sums {
                    for block in 0..BLOCKS {
                        pixel[block] = precision.init_accumulator(bias[block]);
                    }
                }
                let (mut offset, mut remainder) = (offsets.input + x * pixel_pitch, weights);
                while let Some((group, next)) = remainder.split_at_checked(depth * BLOCKS * lanes) {
                    let inputs = &words[offset..][..(PIXELS - 1) * pixel_pitch + depth];
                    let a = LeftOperand { words: inputs, row_stride: pixel_pitch, depth_stride: 1 };
                    let b = RightOperand { words: group, depth_stride: BLOCKS * lanes };
                    accumulate_tile(precision, &mut sums, a, b, depth);
                    (offset, remainder) = (offset + group_pitch, next);
                }
                unroll!(column in [0 1 2] {
                    if let Some(&bias) = bias.get(column) {
                        let dequant_scale = scales.as_slice()[column];
                        let mut values = [bias; PIXELS];
                        for i in 0..PIXELS {
                            values[i] = precision.dequantize(sums[i].as_slice()[column], dequant_scale, bias);
                        }
                        let block = first + column;
                        if WINDOW == 1 && addend_pitch > 0 {
                            let addends = &addends[offsets.residual + block * addend_pitch + x..][..PIXELS];
                            for i in 0..PIXELS {
                                values[i] = simd.add_f32s(values[i], addends[i]);
                            }
                        }
                        let values = activations.as_slice()[column].apply(simd, values);
                        output[offsets.output + block * output_pitch + x..][..PIXELS].copy_from_slice(&values);
                    }
                });
            }
        }
    }
}
