//! Scaled 16-bit integers, multiplied in pairs by AVX2's `vpmaddwd`.
//!
//! Each activation row and weight channel has its own scale, derived from its values or their known
//! bound, so no calibration is needed. The error against `f32` is lower than bf16's.

use std::arch::asm;
use std::arch::x86_64::__m256i;

use bytemuck::cast;
use pulp::x86::V3;
use pulp::{Simd, f32x8};

use super::{Precision, PrecisionKernel, dispatch_kernel, pack_pairs};
use crate::infer::layout::cast_vectors;
use crate::tile::DotProduct;

/// The quantized value of a row's largest activation. Higher values leave fewer bits for weights.
const ACTIVATION_RANGE: f32 = 4095.0;

/// The maximum L1 norm of a channel's quantized weights for which no accumulator overflows.
const MAX_WEIGHT_L1_NORM: f32 = i32::MAX as f32 / (ACTIVATION_RANGE + 1.0);

#[derive(Clone, Copy, Debug)]
pub(in crate::infer) struct Int16(pub V3);

impl DotProduct for Int16 {
    type Simd = V3;

    #[inline(always)]
    fn simd(self) -> V3 {
        self.0
    }

    #[inline(always)]
    fn multiply_add<const N: usize>(self, a: f32x8, mut b: [f32x8; N], sums: &mut [f32x8; N]) {
        // Issuing the products first reduces contention for the multiplier ports.
        for b in &mut b {
            // SAFETY: `self` proves AVX2.
            *b = cast(unsafe { multiply(cast(a), cast(*b)) });
        }
        for (sum, products) in sums.iter_mut().zip(b) {
            // SAFETY: as above.
            *sum = cast(unsafe { add(cast(*sum), cast(products)) });
        }
    }
}

/// Defines a function of one instruction. With intrinsics, the compiler reassociates the integer
/// sums of a tile and spills registers.
macro_rules! ordered_instruction {
    ($name:ident, $instruction:literal) => {
        #[inline]
        #[target_feature(enable = "avx2")]
        fn $name(a: __m256i, b: __m256i) -> __m256i {
            let result;
            // SAFETY: the instruction touches only the named registers.
            unsafe {
                asm!(
                    concat!($instruction, " {}, {}, {}"),
                    lateout(ymm_reg) result,
                    in(ymm_reg) a,
                    in(ymm_reg) b,
                    options(nomem, nostack, preserves_flags),
                );
            }
            result
        }
    };
}
ordered_instruction!(multiply, "vpmaddwd");
ordered_instruction!(add, "vpaddd");

impl Precision for Int16 {
    const VALUES_PER_WORD: usize = 2;

    #[inline(always)]
    fn dispatch<K: PrecisionKernel>(self, kernel: K) -> K::Output {
        dispatch_kernel(self, kernel)
    }

    fn pack_weights(weights: &[f32]) -> (Vec<f32>, f32) {
        let maximum = weights.iter().fold(f32::MIN_POSITIVE, |max, w| max.max(w.abs()));
        let total: f32 = weights.iter().map(|w| w.abs()).sum();
        // Rounding can add half a step to each weight.
        let headroom = MAX_WEIGHT_L1_NORM - weights.len() as f32;
        let step = (maximum / f32::from(i16::MAX)).max(total / headroom);
        (pack_pairs(weights, |weight| ((weight / step).round() as i16).cast_unsigned()), step)
    }

    #[inline(always)]
    fn round_to_words(self, values: &[f32x8], words: &mut [f32]) {
        let Self(V3 { avx, avx2, .. }) = self;
        for (pair, words) in values.chunks(2).zip(words.chunks_mut(8)) {
            let first = avx._mm256_cvtps_epi32(cast(pair[0]));
            let second = avx._mm256_cvtps_epi32(cast(pair[pair.len() - 1]));
            // Packing takes half of each vector at a time.
            let packed = avx2._mm256_packs_epi32(first, second);
            let packed: [f32; 8] = cast(avx2._mm256_permute4x64_epi64::<0b11_01_10_00>(packed));
            words.copy_from_slice(&packed[..words.len()]);
        }
    }

    fn get_static_scale(bound: Option<f32>) -> Option<f32> {
        Some(bound? / ACTIVATION_RANGE)
    }

    #[inline(always)]
    fn quantize(self, values: &[f32], words: &mut [f32]) -> f32 {
        /// Keeps the scale finite for a row of zeros.
        const MIN_RANGE: f32 = 1e-20;
        let Self(simd) = self;
        let (pairs, odd) = cast_vectors::<V3>(values).as_chunks::<2>();
        // Non-negative floats order like their bit patterns, and integer maxima have lower latency.
        let mut maximum = [cast(simd.splat_f32s(MIN_RANGE)); 2];
        let last = odd.first().map(|&value| [value; 2]);
        for part in [pairs, last.as_slice()] {
            for pair in part {
                for i in 0..2 {
                    maximum[i] = simd.max_i32s(maximum[i], cast(simd.abs_f32s(pair[i])));
                }
            }
        }
        let step =
            simd.reduce_max_f32s(cast(simd.max_i32s(maximum[0], maximum[1]))) / ACTIVATION_RANGE;
        let scale = simd.splat_f32s(step.recip());
        let (full_chunks, remainder) = words.as_chunks_mut::<8>();
        for (&[a, b], words) in pairs.iter().zip(full_chunks) {
            self.round_to_words(&[simd.mul_f32s(a, scale), simd.mul_f32s(b, scale)], words);
        }
        if let [value] = *odd {
            self.round_to_words(&[simd.mul_f32s(value, scale)], &mut remainder[..4]);
        }
        step
    }

    #[inline(always)]
    fn init_accumulator(self, _bias: f32x8) -> f32x8 {
        self.0.splat_f32s(0.0)
    }

    #[inline(always)]
    fn dequantize(self, sum: f32x8, dequant_scale: f32x8, bias: f32x8) -> f32x8 {
        self.0.mul_add_f32s(self.0.convert_i32x8_to_f32x8(cast(sum)), dequant_scale, bias)
    }
}
