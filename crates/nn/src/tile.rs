//! The matrix micro-kernel that inference and training share.

use pulp::Simd;

use crate::isa::mul_add;

/// The vector type of a [`DotProduct`].
pub(crate) type SimdVector<P> = <<P as DotProduct>::Simd as Simd>::f32s;

/// The multiply-accumulate operation on two vectors of 32-bit words.
///
/// A word is one `f32`, or two 16-bit numbers carried in an `f32`'s bits.
pub(crate) trait DotProduct: Copy {
    type Simd: Simd;

    fn simd(self) -> Self::Simd;

    /// Computes `sums[i] += a * b[i]`.
    fn multiply_add<const N: usize>(
        self,
        a: SimdVector<Self>,
        b: [SimdVector<Self>; N],
        sums: &mut [SimdVector<Self>; N],
    );
}

/// Single-precision arithmetic: one `f32` per word.
#[derive(Clone, Copy)]
pub(crate) struct F32Precision<S>(pub S);

impl<S: Simd> DotProduct for F32Precision<S> {
    type Simd = S;

    #[inline(always)]
    fn simd(self) -> S {
        self.0
    }

    #[inline(always)]
    fn multiply_add<const N: usize>(self, a: S::f32s, b: [S::f32s; N], sums: &mut [S::f32s; N]) {
        for (sum, b) in sums.iter_mut().zip(b) {
            *sum = mul_add(self.0, a, b, *sum);
        }
    }
}

/// The left operand: the word for row `r` at depth `k` is `words[r * row_stride + k * depth_stride]`.
#[derive(Clone, Copy)]
pub(crate) struct LeftOperand<'a> {
    pub words: &'a [f32],
    pub row_stride: usize,
    pub depth_stride: usize,
}

/// The right operand: the columns at depth `k` are contiguous from `words[k * depth_stride]`.
#[derive(Clone, Copy)]
pub(crate) struct RightOperand<'a> {
    pub words: &'a [f32],
    pub depth_stride: usize,
}

/// Adds `a * b`, over `depth` words, to a tile of sums that stays in registers.
#[inline(always)]
pub(crate) fn accumulate_tile<P: DotProduct, const ROWS: usize, const VECTORS: usize>(
    product: P,
    sums: &mut [[SimdVector<P>; VECTORS]; ROWS],
    a: LeftOperand,
    b: RightOperand,
    depth: usize,
) {
    let lanes = P::Simd::F32_LANES;
    let Some(last) = depth.checked_sub(1) else { return };
    assert!((ROWS - 1) * a.row_stride + last * a.depth_stride < a.words.len());
    assert!(last * b.depth_stride + VECTORS * lanes <= b.words.len());
    for k in 0..depth {
        let mut columns = [product.simd().splat_f32s(0.0); VECTORS];
        for (v, column) in columns.iter_mut().enumerate() {
            // SAFETY: the second assertion covers the furthest vector, and any bits are valid.
            *column = unsafe {
                b.words
                    .as_ptr()
                    .add(k * b.depth_stride + v * lanes)
                    .cast::<SimdVector<P>>()
                    .read_unaligned()
            };
        }
        for (r, row) in sums.iter_mut().enumerate() {
            // SAFETY: the first assertion covers the furthest word.
            let word = unsafe { *a.words.get_unchecked(r * a.row_stride + k * a.depth_stride) };
            product.multiply_add(product.simd().splat_f32s(word), columns, row);
        }
    }
}
