//! A dense convolution's weights, packed as its tiles read them.

use std::ops::Range;

use pulp::Simd;

use super::activation::PackedActivation;
use super::tiles::{self, TileRange, tile_axis};
use crate::buffer::AlignedBuffer;
use crate::infer::Backend;
use crate::infer::graph::{ConvWindow, FusedFilter};
use crate::infer::precision::{Precision, PrecisionKernel};

/// A stem or pointwise filter, packed for one backend.
///
/// A sum runs over groups of adjacent inputs: a stem's window rows, or a pointwise filter's blocks.
pub(in crate::infer) struct PackedConvolution {
    pub(super) backend: Backend,
    pub(super) window: ConvWindow,
    pub(super) groups: usize,
    pub(super) panels: Vec<WeightPanel>,
    pub(super) bias: AlignedBuffer,
    /// Each output channel's dequantization scale.
    pub(super) weight_scales: AlignedBuffer,
    pub(super) activation: PackedActivation,
}

/// The weights of the output blocks that one tile computes, as `[group][word][block][lane]`.
pub(super) struct WeightPanel {
    pub blocks: Range<usize>,
    pub words: AlignedBuffer,
    pub tile_ranges: Vec<TileRange>,
}

impl PackedConvolution {
    pub(in crate::infer) fn new(backend: Backend, filter: &FusedFilter, width: usize) -> Self {
        backend.run(PackKernel { backend, filter, width })
    }
}

struct PackKernel<'a> {
    backend: Backend,
    filter: &'a FusedFilter,
    width: usize,
}

impl PrecisionKernel for PackKernel<'_> {
    type Output = PackedConvolution;

    fn run<P: Precision>(self, _: P) -> PackedConvolution {
        let Self { backend, filter, width } = self;
        let lanes = P::Simd::F32_LANES;
        let inputs = filter.weights.len() / filter.bias.len();
        let group = if filter.window == ConvWindow::POINTWISE {
            lanes
        } else {
            inputs / filter.window.size
        };
        let (groups, depth) =
            (inputs.div_ceil(group), tiles::get_group_depth::<P>(filter.window.size));
        let (channels, weight_scales): (Vec<_>, Vec<_>) = (filter.weights.chunks(inputs))
            .map(|weights| {
                let mut padded = vec![0.0; groups * depth * P::VALUES_PER_WORD];
                for (to, from) in
                    padded.chunks_mut(depth * P::VALUES_PER_WORD).zip(weights.chunks(group))
                {
                    to[..from.len()].copy_from_slice(from);
                }
                P::pack_weights(&padded)
            })
            .unzip();
        let mut panels = Vec::new();
        for TileRange { tile, span } in
            tile_axis(channels.len().div_ceil(lanes), tiles::get_block_tile_sizes::<P::Simd>())
        {
            for first in span.step_by(tile) {
                let mut words = AlignedBuffer::zeros(groups * depth * tile * lanes);
                for (lane, channel) in
                    channels[first * lanes..].iter().take(tile * lanes).enumerate()
                {
                    for (k, &word) in channel.iter().enumerate() {
                        words[k * tile * lanes + lane] = word;
                    }
                }
                let tile_ranges = tile_axis(width, tiles::get_pixel_tile_sizes::<P::Simd>(tile));
                panels.push(WeightPanel { blocks: first..first + tile, words, tile_ranges });
            }
        }
        PackedConvolution {
            backend,
            window: filter.window,
            groups,
            panels,
            bias: AlignedBuffer::from_padded(&filter.bias),
            weight_scales: AlignedBuffer::from_padded(&weight_scales),
            activation: PackedActivation::new(&filter.activation, 1.0),
        }
    }
}
