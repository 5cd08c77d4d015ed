//! Resamples a region of a frame into a network's input, with its tone corrected.

use gaptcha_nn::InstructionSet;
use pulp::{Simd, WithSimd};

use crate::exposure::{CropKind, ToneCorrection, raise_local_contrast};
use crate::{Frame, Point, Roi, Size};

/// The longest side of a crop.
const MAX_SIDE: usize = 224;

/// From this gain on, sensor noise costs more than the blur that hides it.
const DENOISE_MIN_GAIN: f32 = 1.7;
/// How far from a pixel the four samples that smooth it lie, at least, in the frame's pixels.
const MIN_DENOISE_OFFSET: f32 = 0.5;

/// What lies beyond the frame's edges. Each network expects what it was trained on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum BorderMode {
    Zero,
    Replicate,
}

/// Produces crops in reusable buffers.
pub(crate) struct Cropper {
    isa: InstructionSet,
    bytes: Vec<u8>,
    floats: Vec<f32>,
}

impl Cropper {
    pub(crate) fn new() -> Self {
        let values = MAX_SIDE * MAX_SIDE * 3;
        Self {
            isa: InstructionSet::detect_best(),
            bytes: vec![0; values + 1],
            floats: vec![0.0; values],
        }
    }

    /// The middle of the region as rows of RGB pixels, from 0 to 1. The longer side of `size` spans
    /// the region, and both are multiples of 4.
    pub(crate) fn crop(&mut self, frame: &Frame, roi: Roi, size: Size, kind: CropKind) -> &[f32] {
        let floats = self.resample_and_correct(frame, roi, size, kind);
        if kind == CropKind::EnhancedDetector {
            raise_local_contrast(floats, size);
        }
        floats
    }

    fn resample_and_correct(
        &mut self,
        frame: &Frame,
        roi: Roi,
        size: Size,
        kind: CropKind,
    ) -> &mut [f32] {
        let border = if kind == CropKind::Hand { BorderMode::Replicate } else { BorderMode::Zero };
        let Self { isa, bytes, floats } = self;
        let floats = &mut floats[..(size.width * size.height * 3) as usize];
        isa.dispatch(ResampleKernel { frame, roi, size, border, bytes });
        let correction = ToneCorrection::estimate(&bytes[..floats.len()], kind);
        if correction.exposure_gain < DENOISE_MIN_GAIN {
            isa.dispatch(BlendKernel { bytes, floats, retained_weight: 0.0, correction });
            return floats;
        }
        let correction =
            ToneCorrection { gains: correction.gains.map(|gain| gain / 4.0), ..correction };
        let offset = MIN_DENOISE_OFFSET.max(roi.side_length / size.long_side() / 4.0);
        for (i, (x, y)) in
            [(-1.0, -1.0), (-1.0, 1.0), (1.0, -1.0), (1.0, 1.0)].into_iter().enumerate()
        {
            let roi = Roi { centre: roi.centre + Point::new(x, y) * offset, ..roi };
            isa.dispatch(ResampleKernel { frame, roi, size, border, bytes });
            isa.dispatch(BlendKernel {
                bytes,
                floats,
                retained_weight: i.min(1) as f32,
                correction,
            });
        }
        floats
    }
}

/// Bilinear sampling, as plain loops over one row at a time, which the compiler vectorises.
struct ResampleKernel<'a> {
    frame: &'a Frame,
    roi: Roi,
    size: Size,
    border: BorderMode,
    /// One byte longer than the crop: each pixel is written as four.
    bytes: &'a mut [u8],
}

impl WithSimd for ResampleKernel<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, _: S) {
        let Self { frame, roi, size: crop, border, bytes } = self;
        let columns = crop.width as usize;
        assert!(columns <= MAX_SIDE);
        let (rgb, size) = (frame.rgb(), frame.size());
        let (width, height) = (size.width as f32, size.height as f32);
        if size.width < 2 || size.height < 2 {
            return bytes.fill(0);
        }
        let pitch = size.width * 3;
        let at =
            |x: f32, y: f32| roi.to_frame(crop.to_square(Point::new(x, y))) - Point::new(0.5, 0.5);
        let origin = at(0.5, 0.5);
        let (right, down) =
            ((at(0.5 + width, 0.5) - origin) / width, (at(0.5, 0.5 + width) - origin) / width);
        let [mut offsets, mut across, mut along, mut masks, mut pixels] = [[0u32; MAX_SIDE]; 5];
        let [mut uppers, mut lowers] = [[0u64; MAX_SIDE]; 2];
        for row in 0..crop.height as usize {
            let start = origin + down * row as f32;
            for i in 0..columns {
                let (x, y) =
                    (start.x + right.x * i as i32 as f32, start.y + right.y * i as i32 as f32);
                let inside = (x > -1.0) & (x < width) & (y > -1.0) & (y < height);
                masks[i] = if inside | (border == BorderMode::Replicate) { u32::MAX } else { 0 };
                let ((x, right), (y, down)) =
                    (to_fixed_point(x, size.width), to_fixed_point(y, size.height));
                offsets[i] = y.wrapping_mul(pitch).wrapping_add(x.wrapping_mul(3));
                (across[i], along[i]) = (right, down);
            }
            for i in 0..columns {
                // From the first of the four pixels to the last, so that each pair is one load.
                let span = &rgb[offsets[i] as usize..][..pitch as usize + 6];
                uppers[i] = span.first_chunk().map_or(0, |&pair| u64::from_le_bytes(pair));
                lowers[i] = span.last_chunk().map_or(0, |&pair| u64::from_le_bytes(pair));
            }
            for i in 0..columns {
                let upper = lerp_packed_rgb(uppers[i] as u32, (uppers[i] >> 24) as u32, across[i]);
                let lower =
                    lerp_packed_rgb((lowers[i] >> 16) as u32, (lowers[i] >> 40) as u32, across[i]);
                pixels[i] = lerp_packed_rgb(upper, lower, along[i]) & masks[i];
            }
            let out = &mut bytes[row * columns * 3..][..columns * 3 + 1];
            for (i, pixel) in pixels[..columns].iter().enumerate() {
                out[i * 3..][..4].copy_from_slice(&pixel.to_le_bytes());
            }
        }
    }
}

/// A position on an axis of `len` pixels, as a pixel that has a next one and 256ths beyond it.
#[inline(always)]
fn to_fixed_point(position: f32, len: u32) -> (u32, u32) {
    /// Adding this leaves a small whole number in a float's low bits, which `as` would do slowly.
    const SHIFT: f32 = 8_388_608.0;
    let position = if position > 0.0 { position } else { 0.0 };
    let last = (len - 1) as f32;
    let position = if position < last { position } else { last };
    let fixed = (position * 256.0 + SHIFT).to_bits().wrapping_sub(SHIFT.to_bits());
    let pixel = (fixed >> 8).min(len - 2);
    (pixel, fixed.wrapping_sub(pixel << 8))
}

/// Interpolates the three low bytes of `a` and `b` by `weight` 256ths, two at a time.
#[inline(always)]
fn lerp_packed_rgb(a: u32, b: u32, weight: u32) -> u32 {
    let channels = |mask: u32, half: u32| {
        let (a, b) = (a & mask, b & mask);
        (a << 8).wrapping_add(b.wrapping_sub(a).wrapping_mul(weight)).wrapping_add(half) >> 8 & mask
    };
    channels(0x00ff_00ff, 0x0080_0080) | channels(0xff00, 0x8000)
}

/// Sets `floats` to `retained_weight` times themselves plus the corrected `bytes`, from 0 to 1.
struct BlendKernel<'a> {
    bytes: &'a [u8],
    floats: &'a mut [f32],
    retained_weight: f32,
    correction: ToneCorrection,
}

impl WithSimd for BlendKernel<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, _: S) {
        // Whole pixels and whole vectors.
        const CHUNK_LENGTH: usize = 48;
        let ToneCorrection { gains, lifts, .. } = self.correction;
        let linear: [f32; CHUNK_LENGTH] =
            std::array::from_fn(|i| gains[i % 3] * (1.0 + lifts[i % 3]) / 255.0);
        let quadratic: [f32; CHUNK_LENGTH] =
            std::array::from_fn(|i| -gains[i % 3] * lifts[i % 3] / (255.0 * 255.0));
        let outputs = self.floats.as_chunks_mut::<CHUNK_LENGTH>().0;
        for (floats, bytes) in outputs.iter_mut().zip(self.bytes.as_chunks::<CHUNK_LENGTH>().0) {
            for i in 0..CHUNK_LENGTH {
                let level = f32::from(bytes[i]);
                let value =
                    floats[i] * self.retained_weight + level * (linear[i] + level * quadratic[i]);
                floats[i] = if value < 1.0 { value } else { 1.0 };
            }
        }
    }
}

#[cfg(test)]
mod tests;
