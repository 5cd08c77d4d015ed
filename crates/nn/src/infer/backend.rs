//! Backend selection: an instruction set and a precision.

use std::fmt;
use std::str::FromStr;

use pulp::{Simd, WithSimd};

#[cfg(target_arch = "x86_64")]
use super::precision::{Bf16, Int16};
use super::precision::{Precision, PrecisionKernel};
use crate::InstructionSet;
use crate::tile::F32Precision;

/// An instruction set, with the number format that convolutions multiply in.
///
/// Accumulators and all other operators are 32 bits wide on every backend.
#[derive(Clone, Copy, Debug)]
pub struct Backend(NumberFormat);

#[derive(Clone, Copy, Debug)]
enum NumberFormat {
    F32(InstructionSet),
    #[cfg(target_arch = "x86_64")]
    Int16(Int16),
    #[cfg(target_arch = "x86_64")]
    Bf16(Bf16),
    #[cfg(test)]
    EmulatedBf16(super::precision::EmulatedBf16),
}

/// A name that is not one of [`Backend::list_available`].
#[derive(Debug, thiserror::Error)]
#[error("unknown backend; this CPU supports {}", Backend::list_available().iter().map(Backend::to_string).collect::<Vec<_>>().join(", "))]
pub struct UnknownBackendError;

impl Backend {
    /// Lists the backends that this CPU supports, the fastest last.
    pub fn list_available() -> Vec<Self> {
        let mut formats = Vec::new();
        #[cfg(test)]
        formats.push(NumberFormat::EmulatedBf16(super::precision::EmulatedBf16));
        for isa in InstructionSet::list_available() {
            formats.push(NumberFormat::F32(isa));
            #[cfg(target_arch = "x86_64")]
            formats.extend(match isa {
                InstructionSet::Avx2(simd) => Some(NumberFormat::Int16(Int16(simd))),
                InstructionSet::Avx512(simd) => Bf16::try_new(simd).map(NumberFormat::Bf16),
                _ => None,
            });
        }
        formats.into_iter().map(Self).collect()
    }

    /// Detects the fastest backend that this CPU supports.
    pub fn detect_best() -> Self {
        Self::list_available().pop().unwrap_or(Self(NumberFormat::F32(InstructionSet::Portable)))
    }

    pub(super) fn isa(self) -> InstructionSet {
        match self.0 {
            NumberFormat::F32(isa) => isa,
            #[cfg(target_arch = "x86_64")]
            NumberFormat::Int16(format) => InstructionSet::Avx2(format.0),
            #[cfg(target_arch = "x86_64")]
            NumberFormat::Bf16(format) => {
                InstructionSet::Avx512(crate::tile::DotProduct::simd(format))
            }
            #[cfg(test)]
            NumberFormat::EmulatedBf16(_) => InstructionSet::Emulated512,
        }
    }

    /// See [`Precision::get_static_scale`].
    pub(super) fn get_static_scale(self, bound: Option<f32>) -> Option<f32> {
        struct StaticScaleQuery(Option<f32>);
        impl PrecisionKernel for StaticScaleQuery {
            type Output = Option<f32>;
            fn run<P: Precision>(self, _: P) -> Option<f32> {
                P::get_static_scale(self.0)
            }
        }
        self.run(StaticScaleQuery(bound))
    }

    /// Calls `kernel` with this backend's precision.
    pub(super) fn run<K: PrecisionKernel>(self, kernel: K) -> K::Output {
        struct F32Dispatch<K>(K);
        impl<K: PrecisionKernel> WithSimd for F32Dispatch<K> {
            type Output = K::Output;
            #[inline(always)]
            fn with_simd<S: Simd>(self, simd: S) -> K::Output {
                self.0.run(F32Precision(simd))
            }
        }
        match self.0 {
            NumberFormat::F32(isa) => isa.dispatch(F32Dispatch(kernel)),
            #[cfg(target_arch = "x86_64")]
            NumberFormat::Int16(format) => format.dispatch(kernel),
            #[cfg(target_arch = "x86_64")]
            NumberFormat::Bf16(format) => format.dispatch(kernel),
            #[cfg(test)]
            NumberFormat::EmulatedBf16(format) => format.dispatch(kernel),
        }
    }
}

impl fmt::Display for Backend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let suffix = match self.0 {
            NumberFormat::F32(_) => "",
            #[cfg(target_arch = "x86_64")]
            NumberFormat::Int16(_) => "-int16",
            #[cfg(target_arch = "x86_64")]
            NumberFormat::Bf16(_) => "-bf16",
            #[cfg(test)]
            NumberFormat::EmulatedBf16(_) => "-bf16",
        };
        write!(f, "{}{suffix}", self.isa())
    }
}

impl FromStr for Backend {
    type Err = UnknownBackendError;

    fn from_str(name: &str) -> Result<Self, UnknownBackendError> {
        let has_name = |backend: &Self| backend.to_string().eq_ignore_ascii_case(name);
        Self::list_available().into_iter().find(has_name).ok_or(UnknownBackendError)
    }
}
