//! Activations, applied to sums while they are still in registers.

use std::ops::Range;

use pulp::{Simd, WithSimd};

use crate::buffer::AlignedBuffer;
use crate::infer::graph::Activation;
use crate::infer::layout::{TensorView, TensorViewMut, cast_vectors};
use crate::isa::mul_add;

pub(in crate::infer) enum PackedActivation {
    None,
    /// Clamps to the range from zero to this bound.
    Clamp(f32),
    Prelu(AlignedBuffer),
}

/// An activation for the channels of one block.
#[derive(Clone, Copy)]
pub(super) enum BlockActivation<S: Simd> {
    None,
    Clamp(S::f32s),
    Prelu(S::f32s),
}

impl PackedActivation {
    /// Packs `activation` for inputs that are scaled by `gain`.
    pub(in crate::infer) fn new(activation: &Activation, gain: f32) -> Self {
        match activation {
            Activation::None => Self::None,
            Activation::Relu6 => Self::Clamp(Activation::RELU6_MAX * gain),
            Activation::Prelu(slopes) => Self::Prelu(AlignedBuffer::from_padded(slopes)),
        }
    }

    #[inline(always)]
    pub(super) fn select_block<S: Simd>(&self, simd: S, block: usize) -> BlockActivation<S> {
        match self {
            Self::None => BlockActivation::None,
            Self::Clamp(ceiling) => BlockActivation::Clamp(simd.splat_f32s(*ceiling)),
            Self::Prelu(slopes) => BlockActivation::Prelu(cast_vectors::<S>(slopes)[block]),
        }
    }
}

impl<S: Simd> BlockActivation<S> {
    #[inline(always)]
    pub(super) fn apply<const N: usize>(&self, simd: S, mut values: [S::f32s; N]) -> [S::f32s; N] {
        let zero = simd.splat_f32s(0.0);
        match *self {
            Self::None => {}
            Self::Clamp(ceiling) => {
                // Compared as integers, which gives the same and leaves the multipliers free.
                let (low, high) =
                    (simd.transmute_i32s_f32s(zero), simd.transmute_i32s_f32s(ceiling));
                for value in &mut values {
                    let bits = simd.transmute_i32s_f32s(*value);
                    *value =
                        simd.transmute_f32s_i32s(simd.min_i32s(simd.max_i32s(bits, low), high));
                }
            }
            Self::Prelu(slope) => {
                for value in &mut values {
                    let below = simd.min_f32s(*value, zero);
                    *value = mul_add(simd, below, slope, simd.max_f32s(*value, zero));
                }
            }
        }
        values
    }
}

/// A standalone activation layer.
pub(in crate::infer) struct ActivationKernel<'a> {
    pub activation: &'a PackedActivation,
    pub source: TensorView<'a>,
    pub target: TensorViewMut<'a>,
    pub rows: Range<usize>,
}

impl WithSimd for ActivationKernel<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(mut self, simd: S) {
        for y in self.rows {
            for block in 0..self.source.layout.blocks {
                let activation = self.activation.select_block(simd, block);
                let values = self.source.pixels::<S>(y, block);
                for (out, &value) in self.target.pixels::<S>(y, block).iter_mut().zip(values) {
                    [*out] = activation.apply(simd, [value]);
                }
            }
        }
    }
}
