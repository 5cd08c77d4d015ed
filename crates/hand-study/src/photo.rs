//! Between image files and frames.

use std::path::Path;

use gaptcha_evaluation::{ImageError, open_image};
use gaptcha_hand::{Frame, Size};
use image::RgbImage;

/// Enough for any phone's ordinary photo. Decoding takes three bytes a pixel.
const MAX_PIXELS: u64 = 120_000_000;

/// Opens a photo, turned upright.
pub fn open_photo(path: &Path) -> Result<Frame, ImageError> {
    Ok(to_frame(open_image(path, MAX_PIXELS)?.into_rgb8()))
}

pub(crate) fn to_frame(image: RgbImage) -> Frame {
    Frame::new(Size { width: image.width(), height: image.height() }, image.into_raw())
}

pub(crate) fn to_image(frame: &Frame) -> RgbImage {
    let Size { width, height } = frame.size();
    RgbImage::from_raw(width, height, frame.rgb().to_vec()).expect("a frame has its size")
}
