//! Cache-line-aligned `f32` storage, so that no vector load crosses a cache line.

use std::ops::{Deref, DerefMut};

/// The `f32` count of a cache line and of the widest vector. Channels are padded to a multiple.
pub(crate) const CACHE_LINE_FLOATS: usize = 16;

#[derive(Debug, Default)]
pub(crate) struct AlignedBuffer {
    words: Vec<f32>,
    start: usize,
}

impl AlignedBuffer {
    pub(crate) fn zeros(length: usize) -> Self {
        let mut words = vec![0.0_f32; length + CACHE_LINE_FLOATS];
        let start = words
            .as_ptr()
            .align_offset(CACHE_LINE_FLOATS * size_of::<f32>())
            .min(CACHE_LINE_FLOATS);
        words.truncate(start + length);
        Self { words, start }
    }

    /// A copy of `values`, padded with zeros to whole cache lines.
    pub(crate) fn from_padded(values: &[f32]) -> Self {
        let mut buffer = Self::zeros(values.len().next_multiple_of(CACHE_LINE_FLOATS));
        buffer[..values.len()].copy_from_slice(values);
        buffer
    }

    /// Reallocates if the buffer is shorter than `length`, discarding its contents.
    pub(crate) fn ensure_length(&mut self, length: usize) {
        if self.len() < length {
            *self = Self::zeros(length);
        }
    }
}

impl Clone for AlignedBuffer {
    fn clone(&self) -> Self {
        let mut copy = Self::zeros(self.len());
        copy.copy_from_slice(self);
        copy
    }
}

impl Deref for AlignedBuffer {
    type Target = [f32];

    #[inline(always)]
    fn deref(&self) -> &[f32] {
        &self.words[self.start..]
    }
}

impl DerefMut for AlignedBuffer {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [f32] {
        &mut self.words[self.start..]
    }
}

#[cfg(feature = "train")]
#[inline(always)]
pub(crate) fn add_assign(sums: &mut [f32], terms: &[f32]) {
    for (sum, term) in sums.iter_mut().zip(terms) {
        *sum += term;
    }
}

/// Flushes near-subnormal values to zero: subnormal arithmetic is 100 times slower on some CPUs.
#[cfg(feature = "train")]
#[inline(always)]
pub(crate) fn flush_subnormal(value: f32) -> f32 {
    if value.abs() < 1e-18 { 0.0 } else { value }
}
