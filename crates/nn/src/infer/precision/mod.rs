//! The number formats that a convolution can multiply in.
//!
//! x86 multiplies two pairs of 16-bit numbers in the time of one pair of `f32`s. Such a pair fills
//! one 32-bit word, so the same tile kernel serves every format.

#[cfg(any(test, target_arch = "x86_64"))]
mod bf16;
#[cfg(target_arch = "x86_64")]
mod int16;

use pulp::{Simd, WithSimd};

#[cfg(target_arch = "x86_64")]
pub(super) use self::{bf16::Bf16, int16::Int16};
#[cfg(test)]
pub(super) use bf16::EmulatedBf16;

use super::layout::cast_vectors;
use crate::tile::{DotProduct, F32Precision, SimdVector};

/// A kernel that is generic over [`Precision`].
pub(super) trait PrecisionKernel {
    type Output;

    fn run<P: Precision>(self, precision: P) -> Self::Output;
}

pub(super) trait Precision: DotProduct {
    /// The number of values in one 32-bit word.
    const VALUES_PER_WORD: usize;

    /// Runs `kernel` compiled for this format's instructions.
    fn dispatch<K: PrecisionKernel>(self, kernel: K) -> K::Output;

    /// Packs one output channel's `weights`, and returns the words and their dequantization scale.
    fn pack_weights(weights: &[f32]) -> (Vec<f32>, f32);

    /// Rounds `values`, which must be within the format's range, into `words`.
    fn round_to_words(self, values: &[SimdVector<Self>], words: &mut [f32]);

    /// The dequantization scale for values within `bound`, or `None` if it depends on the data.
    fn get_static_scale(_bound: Option<f32>) -> Option<f32> {
        Some(1.0)
    }

    /// Quantizes whole vectors of `values` into `words`, and returns the dequantization scale.
    #[inline(always)]
    fn quantize(self, values: &[f32], words: &mut [f32]) -> f32 {
        self.round_to_words(cast_vectors::<Self::Simd>(values), words);
        1.0
    }

    /// The accumulator's initial value.
    #[inline(always)]
    fn init_accumulator(self, bias: SimdVector<Self>) -> SimdVector<Self> {
        bias
    }

    /// Converts an accumulator to `f32`, given the product of the input and weight scales.
    #[inline(always)]
    fn dequantize(
        self,
        sum: SimdVector<Self>,
        _dequant_scale: SimdVector<Self>,
        _bias: SimdVector<Self>,
    ) -> SimdVector<Self> {
        sum
    }
}

impl<S: Simd> Precision for F32Precision<S> {
    const VALUES_PER_WORD: usize = 1;

    #[inline(always)]
    fn dispatch<K: PrecisionKernel>(self, kernel: K) -> K::Output {
        dispatch_kernel(self, kernel)
    }

    fn pack_weights(weights: &[f32]) -> (Vec<f32>, f32) {
        (weights.to_vec(), 1.0)
    }

    #[inline(always)]
    fn round_to_words(self, values: &[S::f32s], words: &mut [f32]) {
        words.copy_from_slice(bytemuck::cast_slice(values));
    }
}

/// Runs `kernel` in a function of its own, compiled for the precision's vector type.
#[inline(never)]
fn dispatch_kernel<P: Precision, K: PrecisionKernel>(precision: P, kernel: K) -> K::Output {
    struct KernelEntry<P, K>(P, K);
    impl<P: Precision, K: PrecisionKernel> WithSimd for KernelEntry<P, K> {
        type Output = K::Output;
        #[inline(always)]
        fn with_simd<S: Simd>(self, _: S) -> K::Output {
            self.1.run(self.0)
        }
    }
    precision.simd().vectorize(KernelEntry(precision, kernel))
}

/// Packs each pair of `values`, converted by `to_bits`, into one word, the first in the low half.
#[cfg(any(test, target_arch = "x86_64"))]
fn pack_pairs(values: &[f32], to_bits: impl Fn(f32) -> u16) -> Vec<f32> {
    let word = |&[low, high]: &[f32; 2]| u32::from(to_bits(low)) | u32::from(to_bits(high)) << 16;
    values.as_chunks().0.iter().map(word).map(f32::from_bits).collect()
}
