//! Tile shapes, shared by weight packing and the inner loops, and the tiling of an axis.

use std::ops::Range;

use pulp::Simd;

use crate::infer::graph::STEM_CHANNELS;
use crate::infer::precision::Precision;

/// Whether there are 32 vector registers. Emulated sixteen-lane vectors stand in for AVX-512's.
pub(super) const fn has_32_registers<S: Simd>() -> bool {
    S::REGISTER_COUNT >= 32 || S::F32_LANES == 16
}

/// The supported tile sizes in blocks, besides 1.
pub(super) fn get_block_tile_sizes<S: Simd>() -> &'static [usize] {
    if has_32_registers::<S>() { &[3, 2] } else { &[2] }
}

/// The supported tile sizes in pixels for `blocks`, besides 1: enough accumulators to hide the
/// multiplier's latency, and few enough to stay in registers.
pub(super) fn get_pixel_tile_sizes<S: Simd>(blocks: usize) -> &'static [usize] {
    match (has_32_registers::<S>(), blocks) {
        (true, 1) => &[14, 7, 6],
        (true, _) => &[7, 6],
        (false, 1) => &[8, 6],
        (false, _) => &[6, 4, 3],
    }
}

/// The words in a group of a filter of this size: one block, or one row of a stem's window.
#[inline(always)]
pub(super) fn get_group_depth<P: Precision>(window: usize) -> usize {
    if window == 1 { P::Simd::F32_LANES } else { window * STEM_CHANNELS }
        .div_ceil(P::VALUES_PER_WORD)
}

/// A range covered by tiles of one size.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct TileRange {
    pub tile: usize,
    pub span: Range<usize>,
}

/// Covers `len` exactly with the fewest tiles of `sizes`. Tiles of size 1, the slowest, fill any
/// gap.
pub(super) fn tile_axis(len: usize, sizes: &[usize]) -> Vec<TileRange> {
    // For each length: its least cost, and the last tile of that cover.
    let mut best = vec![(0, 0)];
    for total in 1..=len {
        let fitting = sizes.iter().filter(|&&size| size <= total);
        let covers = fitting.map(|&size| (best[total - size].0 + 2, size));
        best.push(covers.fold((best[total - 1].0 + 3, 1), Ord::min));
    }
    let mut tile_ranges: Vec<TileRange> = Vec::new();
    let mut covered = 0;
    while covered < len {
        let tile = best[len - covered].1;
        match tile_ranges.last_mut() {
            Some(range) if range.tile == tile => range.span.end += tile,
            _ => tile_ranges.push(TileRange { tile, span: covered..covered + tile }),
        }
        covered += tile;
    }
    tile_ranges
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn prefers_larger_tiles_to_a_remainder_of_one() {
        let tiles = |len, sizes| -> Vec<_> {
            tile_axis(len, sizes)
                .iter()
                .map(|range| (range.tile, range.span.len() / range.tile))
                .collect()
        };
        assert_eq!(tiles(7, &[6, 4, 3]), [(3, 1), (4, 1)]);
        assert_eq!(tiles(7, &[3, 2]), [(2, 2), (3, 1)]);
        assert_eq!(tiles(96, &[7, 6]), [(6, 2), (7, 12)]);
        assert_eq!(tiles(2, &[7, 6]), [(1, 2)]);
    }
}
