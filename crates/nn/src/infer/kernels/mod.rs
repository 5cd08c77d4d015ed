//! The inference kernels. Each is written once, generic over the vector type.

mod activation;
mod convolution;
mod depthwise;
mod packing;
mod strip;
mod tiles;
mod weightless;

pub(super) use activation::{ActivationKernel, PackedActivation};
pub(super) use depthwise::PackedDepthwise;
pub(super) use packing::PackedConvolution;
pub(super) use weightless::{ClearMarginsKernel, WeightlessKernel};

/// Unrolls a block over the listed indices. A rolled loop would keep its accumulators in memory.
macro_rules! unroll {
    ($index:ident in [$($value:literal)*] $body:block) => {$({
        let $index: usize = $value;
        $body
    })*};
}
use unroll;
