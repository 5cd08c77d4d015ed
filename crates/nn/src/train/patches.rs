//! Patch extraction (im2col) for the first layer.

use super::{ConvWindow, TensorShape};

/// The zero-padded inputs of one shard.
pub(super) struct PatchExtractor {
    shape: TensorShape,
    window: ConvWindow,
    padded: TensorShape,
    input: Vec<f32>,
    samples: Vec<f32>,
}

impl PatchExtractor {
    pub(super) fn new(shape: TensorShape, window: ConvWindow, capacity: usize) -> Self {
        let [vertical, horizontal] = window.padding;
        let padded = TensorShape {
            height: shape.height + 2 * vertical,
            width: shape.width + 2 * horizontal,
            ..shape
        };
        let samples = Vec::with_capacity(capacity * padded.element_count());
        Self { shape, window, padded, input: vec![0.0; shape.element_count()], samples }
    }

    /// Appends the sample that `write_input` writes.
    pub(super) fn push_sample(&mut self, write_input: impl FnOnce(&mut [f32])) {
        write_input(&mut self.input);
        let ([vertical, horizontal], channels) = (self.window.padding, self.shape.channels);
        let start = self.samples.len();
        self.samples.resize(start + self.padded.element_count(), 0.0);
        let padded_rows =
            self.samples[start..].chunks_exact_mut(self.padded.width * channels).skip(vertical);
        for (padded_row, row) in
            padded_rows.zip(self.input.chunks_exact(self.shape.width * channels))
        {
            padded_row[horizontal * channels..][..row.len()].copy_from_slice(row);
        }
    }

    /// Writes the patches as `[y][x][sample][tap][channel]`.
    pub(super) fn copy_to(&self, patches: &mut [f32]) {
        // A constant row length lets the compiler inline each copy.
        match self.window.size[1] * self.shape.channels {
            3 => self.copy_rows(3, patches),
            9 => self.copy_rows(9, patches),
            row_length => self.copy_rows(row_length, patches),
        }
    }

    #[inline(always)]
    fn copy_rows(&self, row_length: usize, patches: &mut [f32]) {
        let TensorShape { width, channels, .. } = self.padded;
        let output = self.window.compute_output_shape(self.shape, 0);
        let mut patches = patches.chunks_exact_mut(self.window.size[0] * row_length);
        for (y, x) in (0..output.height).flat_map(|y| (0..output.width).map(move |x| (y, x))) {
            for (sample, patch) in
                self.samples.chunks_exact(self.padded.element_count()).zip(&mut patches)
            {
                for (tap, row) in patch.chunks_exact_mut(row_length).enumerate() {
                    row.copy_from_slice(
                        &sample[((y + tap) * width + x) * channels..][..row_length],
                    );
                }
            }
        }
    }
}
