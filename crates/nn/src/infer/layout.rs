//! The memory layout of a tensor.

use pulp::Simd;

use super::graph::TensorShape;

/// Zero pixels on each side of a row that a depthwise filter reads: enough for a window of five.
pub(super) const MARGIN_PIXELS: usize = 2;

/// A tensor as `[row][block][x][lane]`, where a block is one vector of channels.
///
/// Adjacent pixels of a block are adjacent vectors, so kernels address them by constant offsets.
/// Offsets are in vectors. Rows are stored in a ring buffer.
#[derive(Clone, Copy, Debug)]
pub(super) struct TensorLayout {
    pub shape: TensorShape,
    pub lanes: usize,
    pub blocks: usize,
    /// Zero pixels before each block and after the last.
    pub margin: usize,
    /// The ring buffer's capacity in rows.
    pub ring_rows: usize,
    /// The dequantization scale, if the tensor is stored in the backend's number format. Vector
    /// sizes and offsets then shrink by the number of values per word.
    pub quantization_scale: Option<f32>,
}

impl TensorLayout {
    pub(super) fn new(shape: TensorShape, lanes: usize, margin: usize, ring_rows: usize) -> Self {
        Self {
            shape,
            lanes,
            blocks: shape.channels.div_ceil(lanes),
            margin,
            ring_rows,
            quantization_scale: None,
        }
    }

    #[inline(always)]
    pub(super) fn block_pitch(&self) -> usize {
        self.shape.width + self.margin
    }

    #[inline(always)]
    pub(super) fn row_pitch(&self) -> usize {
        self.blocks * self.block_pitch() + self.margin
    }

    /// The offset of row `y`, including its leading margin.
    #[inline(always)]
    pub(super) fn row_offset(&self, y: usize) -> usize {
        y % self.ring_rows * self.row_pitch()
    }

    /// The offset of the first pixel of `block` in row `y`.
    #[inline(always)]
    pub(super) fn block_offset(&self, y: usize, block: usize) -> usize {
        self.row_offset(y) + self.margin + block * self.block_pitch()
    }

    pub(super) fn float_count(&self) -> usize {
        self.ring_rows * self.row_pitch() * self.lanes
    }
}

/// A read-only tensor view.
#[derive(Clone, Copy)]
pub(super) struct TensorView<'a> {
    pub layout: &'a TensorLayout,
    pub values: &'a [f32],
}

/// A mutable tensor view.
pub(super) struct TensorViewMut<'a> {
    pub layout: &'a TensorLayout,
    pub values: &'a mut [f32],
}

impl<'a> TensorView<'a> {
    /// The pixels of one block of one row.
    #[inline(always)]
    pub(super) fn pixels<S: Simd>(self, y: usize, block: usize) -> &'a [S::f32s] {
        &cast_vectors::<S>(self.values)[self.layout.block_offset(y, block)..]
            [..self.layout.shape.width]
    }

    /// Appends the whole tensor as `[y][x][channel]`.
    pub(super) fn flatten_into(self, flat: &mut Vec<f32>) {
        let &TensorLayout { shape, lanes, blocks, .. } = self.layout;
        for y in 0..shape.height {
            let row = self.layout.block_offset(y, 0);
            for pixel in row..row + shape.width {
                for block in 0..blocks {
                    let offset = (pixel + block * self.layout.block_pitch()) * lanes;
                    flat.extend(
                        &self.values[offset..][..lanes.min(shape.channels - block * lanes)],
                    );
                }
            }
        }
    }
}

impl TensorViewMut<'_> {
    /// The pixels of one block of one row.
    #[inline(always)]
    pub(super) fn pixels<S: Simd>(&mut self, y: usize, block: usize) -> &mut [S::f32s] {
        let layout = self.layout;
        &mut cast_vectors_mut::<S>(self.values)[layout.block_offset(y, block)..]
            [..layout.shape.width]
    }
}

#[inline(always)]
pub(super) fn cast_vectors<S: Simd>(values: &[f32]) -> &[S::f32s] {
    bytemuck::cast_slice(values)
}

#[inline(always)]
pub(super) fn cast_vectors_mut<S: Simd>(values: &mut [f32]) -> &mut [S::f32s] {
    bytemuck::cast_slice_mut(values)
}
