//! An image in memory, and decoding one that a client sent.

use zune_jpeg::JpegDecoder;
use zune_jpeg::zune_core::bytestream::ZCursor;
use zune_jpeg::zune_core::colorspace::ColorSpace;
use zune_jpeg::zune_core::options::DecoderOptions;

use crate::Size;

/// Encoders write about ten scans in a progressive JPEG. Each costs as much as a baseline JPEG.
const MAX_SCANS: usize = 12;

/// An RGB image, not mirrored.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Frame {
    size: Size,
    rgb: Vec<u8>,
}

/// Why bytes are not a usable frame.
#[derive(Debug, thiserror::Error)]
pub enum FrameError {
    /// More than [`Frame::MAX_BYTES`].
    #[error("the frame has {0} bytes; the limit is {max}", max = Frame::MAX_BYTES)]
    TooManyBytes(usize),
    /// A side is longer than [`Frame::MAX_SIDE`] or shorter than [`Frame::MIN_SIDE`].
    #[error(
        "the frame is {0}x{1}; each side must be {min} to {max} pixels",
        min = Frame::MIN_SIDE,
        max = Frame::MAX_SIDE
    )]
    Dimensions(usize, usize),
    /// Not a JPEG, or a damaged or truncated one.
    #[error("the frame is not a whole JPEG: {0}")]
    NotJpeg(zune_jpeg::errors::DecodeErrors),
}

impl Frame {
    /// The largest JPEG that [`decode`](Self::decode) accepts.
    pub const MAX_BYTES: usize = 256 * 1024;
    /// The longest side that it accepts, which bounds a frame's memory and time.
    pub const MAX_SIDE: usize = 1280;
    /// The shortest side that it accepts.
    pub const MIN_SIDE: usize = 16;

    /// A frame from rows of red, green and blue bytes.
    ///
    /// # Panics
    /// If `rgb` is empty or does not hold three bytes for each pixel of `size`.
    pub fn new(size: Size, rgb: Vec<u8>) -> Self {
        assert!(!rgb.is_empty() && rgb.len() == size.width as usize * size.height as usize * 3);
        Self { size, rgb }
    }

    /// Decodes an untrusted JPEG, rejecting an oversized one from its header.
    pub fn decode(jpeg: &[u8]) -> Result<Self, FrameError> {
        if jpeg.len() > Self::MAX_BYTES {
            return Err(FrameError::TooManyBytes(jpeg.len()));
        }
        let options = DecoderOptions::default()
            .set_strict_mode(true)
            .jpeg_set_max_scans(MAX_SCANS)
            .set_max_width(usize::MAX)
            .set_max_height(usize::MAX)
            .jpeg_set_out_colorspace(ColorSpace::RGB);
        let mut decoder = JpegDecoder::new_with_options(ZCursor::new(jpeg), options);
        decoder.decode_headers().map_err(FrameError::NotJpeg)?;
        let (width, height) = decoder.dimensions().unwrap_or_default();
        if width.max(height) > Self::MAX_SIDE || width.min(height) < Self::MIN_SIDE {
            return Err(FrameError::Dimensions(width, height));
        }
        Ok(Self::new(
            Size { width: width as u32, height: height as u32 },
            decoder.decode().map_err(FrameError::NotJpeg)?,
        ))
    }

    /// Its width and height.
    pub fn size(&self) -> Size {
        self.size
    }

    /// Its rows of red, green and blue bytes.
    pub fn rgb(&self) -> &[u8] {
        &self.rgb
    }
}

#[cfg(test)]
mod tests {
    use image::codecs::jpeg::JpegEncoder;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn encode_jpeg(width: u32, height: u32) -> Vec<u8> {
        let image = image::RgbImage::from_fn(width, height, |x, y| [x as u8, y as u8, 200].into());
        let mut bytes = Vec::new();
        JpegEncoder::new(&mut bytes).encode_image(&image).unwrap();
        bytes
    }

    #[test]
    fn decodes_a_jpeg_and_names_the_cause_of_each_rejection() {
        let whole = encode_jpeg(64, 48);
        assert_eq!(Frame::decode(&whole).unwrap().size(), Size { width: 64, height: 48 });
        for (bytes, cause) in [
            (whole[..whole.len() - 60].to_vec(), "not a whole JPEG"),
            (b"\x89PNG\r\n".to_vec(), "not a whole JPEG"),
            // Only its header, so nothing more can have been read.
            (encode_jpeg(1281, 16)[..700].to_vec(), "1281x16"),
            (encode_jpeg(8, 64), "8x64"),
            (vec![0; Frame::MAX_BYTES + 1], "the limit is 262144"),
        ] {
            let message = Frame::decode(&bytes).unwrap_err().to_string();
            assert!(message.contains(cause), "{message}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 1000, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_damaged_jpeg_is_rejected_or_within_the_limits(changes: [(usize, u8); 3]) {
            let mut bytes = encode_jpeg(32, 24);
            let length = bytes.len();
            changes.into_iter().for_each(|(at, value)| bytes[at % length] = value);
            if let Ok(frame) = Frame::decode(&bytes) {
                prop_assert!(frame.rgb().len() <= Frame::MAX_SIDE.pow(2) * 3);
            }
        }
    }
}
