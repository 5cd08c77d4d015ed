//! Runtime dispatch on the CPU's SIMD instruction set.

use std::fmt;

use pulp::{Simd, WithSimd};

/// A SIMD instruction set that this CPU supports.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum InstructionSet {
    /// Scalar emulation of four lanes, for any CPU.
    Portable,
    /// 128-bit Arm vectors.
    #[cfg(target_arch = "aarch64")]
    Neon(pulp::aarch64::Neon),
    /// 256-bit x86 vectors with fused multiply-add.
    #[cfg(target_arch = "x86_64")]
    Avx2(pulp::x86::V3),
    /// 512-bit x86 vectors.
    #[cfg(target_arch = "x86_64")]
    Avx512(pulp::x86::V4),
    /// Scalar emulation of sixteen lanes, so that tests cover AVX-512's tile shapes on any CPU.
    #[cfg(test)]
    Emulated512,
}

impl InstructionSet {
    /// Lists the instruction sets that this CPU supports, the fastest last.
    pub fn list_available() -> Vec<Self> {
        let instruction_sets = [
            #[cfg(test)]
            Some(Self::Emulated512),
            Some(Self::Portable),
            #[cfg(target_arch = "aarch64")]
            pulp::aarch64::Neon::try_new().map(Self::Neon),
            #[cfg(target_arch = "x86_64")]
            pulp::x86::V3::try_new().map(Self::Avx2),
            #[cfg(target_arch = "x86_64")]
            pulp::x86::V4::try_new().map(Self::Avx512),
        ];
        instruction_sets.into_iter().flatten().collect()
    }

    /// Detects the fastest instruction set that this CPU supports.
    pub fn detect_best() -> Self {
        Self::list_available().pop().unwrap_or(Self::Portable)
    }

    /// The number of `f32` lanes in a vector.
    pub fn lane_count(self) -> usize {
        struct LaneCountKernel;
        impl WithSimd for LaneCountKernel {
            type Output = usize;
            fn with_simd<S: Simd>(self, _: S) -> usize {
                S::F32_LANES
            }
        }
        self.dispatch(LaneCountKernel)
    }

    /// Runs `kernel` compiled for this instruction set, which applies only to code inlined into it.
    #[inline]
    pub fn dispatch<K: WithSimd>(self, kernel: K) -> K::Output {
        match self {
            Self::Portable => pulp::Scalar128b.vectorize(kernel),
            #[cfg(target_arch = "aarch64")]
            Self::Neon(simd) => Simd::vectorize(simd, kernel),
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(simd) => Simd::vectorize(simd, kernel),
            #[cfg(target_arch = "x86_64")]
            Self::Avx512(simd) => Simd::vectorize(simd, kernel),
            #[cfg(test)]
            Self::Emulated512 => pulp::Scalar512b.vectorize(kernel),
        }
    }
}

/// Computes `a * b + c`, with FMA where available. pulp's portable FMA emulation is slow.
#[inline(always)]
pub(crate) fn mul_add<S: Simd>(simd: S, a: S::f32s, b: S::f32s, c: S::f32s) -> S::f32s {
    if const { S::F32_LANES > 4 || cfg!(target_arch = "aarch64") } {
        simd.mul_add_e_f32s(a, b, c)
    } else {
        simd.add_f32s(simd.mul_f32s(a, b), c)
    }
}

/// Runs `body`, a closure marked `#[inline(always)]`, compiled for `isa`.
///
/// The `FnOnce` bound matters: [`InstructionSet::dispatch`] calls any other closure through a shim
/// that is not inlined, and is therefore compiled for the baseline CPU.
#[cfg(feature = "train")]
#[inline(always)]
pub(crate) fn run_vectorized(isa: InstructionSet, body: impl FnOnce()) {
    isa.dispatch(body);
}

impl fmt::Display for InstructionSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Portable => "portable",
            #[cfg(target_arch = "aarch64")]
            Self::Neon(_) => "neon",
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(_) => "avx2",
            #[cfg(target_arch = "x86_64")]
            Self::Avx512(_) => "avx512",
            #[cfg(test)]
            Self::Emulated512 => "wide",
        })
    }
}
