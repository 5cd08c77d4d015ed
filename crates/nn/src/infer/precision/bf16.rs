//! bfloat16: the upper half of an `f32`, multiplied in pairs by AVX-512's `vdpbf16ps`.

use half::bf16;

use super::{Precision, PrecisionKernel, pack_pairs};
use crate::tile::DotProduct;
#[cfg(target_arch = "x86_64")]
pub(in crate::infer) use hardware::Bf16;
#[cfg(test)]
pub(in crate::infer) use software::EmulatedBf16;

fn pack_weights(weights: &[f32]) -> (Vec<f32>, f32) {
    (pack_pairs(weights, |value| bf16::from_f32(value).to_bits()), 1.0)
}

#[cfg(target_arch = "x86_64")]
mod hardware {
    use std::arch::asm;
    use std::arch::x86_64::{__m256bh, __m512, _mm512_cvtneps_pbh};
    use std::mem::transmute;

    use bytemuck::cast;
    use pulp::f32x16;
    use pulp::x86::V4;

    use super::{DotProduct, Precision, PrecisionKernel};

    /// Proof that the CPU has AVX-512 with BF16.
    #[derive(Clone, Copy, Debug)]
    pub(in crate::infer) struct Bf16(V4);

    impl Bf16 {
        pub(in crate::infer) fn try_new(simd: V4) -> Option<Self> {
            is_x86_feature_detected!("avx512bf16").then_some(Self(simd))
        }
    }

    impl DotProduct for Bf16 {
        type Simd = V4;

        #[inline(always)]
        fn simd(self) -> V4 {
            self.0
        }

        #[inline(always)]
        fn multiply_add<const N: usize>(self, a: f32x16, b: [f32x16; N], sums: &mut [f32x16; N]) {
            for (sum, b) in sums.iter_mut().zip(b) {
                // SAFETY: `self` proves the instruction.
                *sum = cast(unsafe { add_products(cast(a), cast(b), cast(*sum)) });
            }
        }
    }

    /// Inline assembly preserves the instruction order. With the intrinsic, the compiler completes
    /// one accumulator before the next, which serialises the products.
    #[inline]
    #[target_feature(enable = "avx512f,avx512bf16")]
    fn add_products(a: __m512, b: __m512, mut sum: __m512) -> __m512 {
        // SAFETY: the instruction touches only the named registers.
        unsafe {
            asm!(
                "vdpbf16ps {sum}, {a}, {b}",
                a = in(zmm_reg) a,
                b = in(zmm_reg) b,
                sum = inout(zmm_reg) sum,
                options(nomem, nostack, preserves_flags),
            );
        }
        sum
    }

    impl Precision for Bf16 {
        const VALUES_PER_WORD: usize = 2;

        #[inline(never)]
        fn dispatch<K: PrecisionKernel>(self, kernel: K) -> K::Output {
            #[target_feature(enable = "avx512f,avx512bw,avx512cd,avx512dq,avx512vl,avx512bf16")]
            fn run_with_features<K: PrecisionKernel>(precision: Bf16, kernel: K) -> K::Output {
                kernel.run(precision)
            }
            // SAFETY: `self` proves these features.
            unsafe { run_with_features(self, kernel) }
        }

        fn pack_weights(weights: &[f32]) -> (Vec<f32>, f32) {
            super::pack_weights(weights)
        }

        #[inline(always)]
        fn round_to_words(self, values: &[f32x16], words: &mut [f32]) {
            for (wide, narrow) in values.iter().zip(words.as_chunks_mut().0) {
                // SAFETY: `self` proves the instruction, and any 256 bits are eight valid floats.
                *narrow =
                    unsafe { transmute::<__m256bh, [f32; 8]>(_mm512_cvtneps_pbh(cast(*wide))) };
            }
        }
    }
}

#[cfg(test)]
mod software {
    use bytemuck::cast;
    use pulp::{Scalar512b, f32x16};

    use super::{DotProduct, Precision, PrecisionKernel, bf16};

    /// A software emulation, so that any CPU can test the format's packing and tiles.
    #[derive(Clone, Copy, Debug)]
    pub(in crate::infer) struct EmulatedBf16;

    impl DotProduct for EmulatedBf16 {
        type Simd = Scalar512b;

        fn simd(self) -> Scalar512b {
            Scalar512b
        }

        #[inline(never)]
        fn multiply_add<const N: usize>(self, a: f32x16, b: [f32x16; N], sums: &mut [f32x16; N]) {
            for (sum, b) in sums.iter_mut().zip(b) {
                let (a, b): ([u16; 32], [u16; 32]) = (cast(a), cast(b));
                let product =
                    |i: usize| bf16::from_bits(a[i]).to_f32() * bf16::from_bits(b[i]).to_f32();
                for (i, sum) in bytemuck::cast_mut::<_, [f32; 16]>(sum).iter_mut().enumerate() {
                    *sum = *sum + product(2 * i + 1) + product(2 * i);
                }
            }
        }
    }

    impl Precision for EmulatedBf16 {
        const VALUES_PER_WORD: usize = 2;

        fn dispatch<K: PrecisionKernel>(self, kernel: K) -> K::Output {
            kernel.run(self)
        }

        fn pack_weights(weights: &[f32]) -> (Vec<f32>, f32) {
            super::pack_weights(weights)
        }

        fn round_to_words(self, values: &[f32x16], words: &mut [f32]) {
            words.copy_from_slice(&super::pack_weights(bytemuck::cast_slice(values)).0);
        }
    }
}
