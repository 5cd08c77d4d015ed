//! Kernels of the operators without weights.

use std::ops::Range;

use pulp::{Simd, WithSimd};

use crate::infer::graph::WeightlessOp;
use crate::infer::layout::{MARGIN_PIXELS, TensorView, TensorViewMut, cast_vectors_mut};
use crate::isa::mul_add;
use crate::sigmoid;

pub(in crate::infer) struct WeightlessKernel<'a> {
    pub op: WeightlessOp,
    pub source: TensorView<'a>,
    pub second: Option<TensorView<'a>>,
    pub target: TensorViewMut<'a>,
    pub rows: Range<usize>,
}

impl WithSimd for WeightlessKernel<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self { op, source, second, mut target, rows } = self;
        let from = source.layout.shape;
        let zero = simd.splat_f32s(0.0);
        for y in rows {
            for block in 0..target.layout.blocks {
                let out = target.pixels::<S>(y, block);
                match op {
                    WeightlessOp::Add => {
                        out.copy_from_slice(source.pixels::<S>(y, block));
                        let addends = second.iter().flat_map(|second| second.pixels::<S>(y, block));
                        for (out, &value) in out.iter_mut().zip(addends) {
                            *out = simd.add_f32s(*out, value);
                        }
                    }
                    WeightlessOp::MaxPool => {
                        let upper = source.pixels::<S>(2 * y, block).as_chunks().0;
                        let lower = source.pixels::<S>(2 * y + 1, block).as_chunks().0;
                        for (out, (&[a, b], &[c, d])) in out.iter_mut().zip(upper.iter().zip(lower))
                        {
                            *out = simd.max_f32s(simd.max_f32s(a, b), simd.max_f32s(c, d));
                        }
                    }
                    // Every layer keeps the padding lanes of its last block at zero.
                    WeightlessOp::PadChannels if block < source.layout.blocks => {
                        out.copy_from_slice(source.pixels::<S>(y, block));
                    }
                    WeightlessOp::PadChannels => out.fill(zero),
                    WeightlessOp::Upsample => {
                        let near = source.pixels::<S>(y / 2, block);
                        let far = source.pixels::<S>(find_far_index(y, from.height), block);
                        for (x, out) in out.iter_mut().enumerate() {
                            let (a, b) = (x / 2, find_far_index(x, from.width));
                            *out = interpolate(
                                simd,
                                interpolate(simd, near[a], near[b]),
                                interpolate(simd, far[a], far[b]),
                            );
                        }
                    }
                    WeightlessOp::Mean => {
                        let mut sum = zero;
                        for y in 0..from.height {
                            for &value in source.pixels::<S>(y, block) {
                                sum = simd.add_f32s(sum, value);
                            }
                        }
                        out[0] =
                            simd.div_f32s(sum, simd.splat_f32s((from.height * from.width) as f32));
                    }
                    WeightlessOp::Logistic => {
                        out.copy_from_slice(source.pixels::<S>(y, block));
                        let lane_count = from.channels - block * S::F32_LANES;
                        let pixels =
                            bytemuck::cast_slice_mut::<_, f32>(out).chunks_mut(S::F32_LANES);
                        for value in pixels.flat_map(|pixel| pixel.iter_mut().take(lane_count)) {
                            *value = sigmoid(*value);
                        }
                    }
                }
            }
        }
    }
}

/// The second-nearest input index for output index `i` when an axis of `len` is doubled.
#[inline(always)]
fn find_far_index(i: usize, len: usize) -> usize {
    if i.is_multiple_of(2) { (i / 2).saturating_sub(1) } else { (i / 2 + 1).min(len - 1) }
}

#[inline(always)]
fn interpolate<S: Simd>(simd: S, near: S::f32s, far: S::f32s) -> S::f32s {
    mul_add(simd, simd.sub_f32s(far, near), simd.splat_f32s(0.25), near)
}

/// Zeroes the margins of `rows`, which may hold stale data from another tensor.
pub(in crate::infer) struct ClearMarginsKernel<'a> {
    pub target: TensorViewMut<'a>,
    pub rows: Range<usize>,
}

impl WithSimd for ClearMarginsKernel<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let layout = self.target.layout;
        let values = cast_vectors_mut::<S>(self.target.values);
        for y in self.rows {
            let row = &mut values[layout.row_offset(y)..];
            for block in 0..=layout.blocks {
                row[block * layout.block_pitch()..][..MARGIN_PIXELS].fill(simd.splat_f32s(0.0));
            }
        }
    }
}
