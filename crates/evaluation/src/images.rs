//! Image decoding with format detection, EXIF orientation and size limits.

use std::fs::File;
use std::io::{self, BufReader};
use std::path::{Path, PathBuf};

use image::codecs::gif::GifDecoder;
use image::codecs::png::PngDecoder;
use image::codecs::webp::WebPDecoder;
use image::{AnimationDecoder, DynamicImage, Frames, ImageDecoder, ImageFormat, ImageReader};

/// Why a directory or an image could not be read.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "the error messages document the variants and fields")]
pub enum ImageError {
    #[error("cannot read {}: {cause}", path.display())]
    Unreadable { path: PathBuf, cause: io::Error },
    #[error("{} is not a readable PNG, JPEG, GIF, WebP or BMP image: {cause}", path.display())]
    Undecodable { path: PathBuf, cause: image::ImageError },
    #[error("{} has {pixels} pixels, over the limit of {limit}; scale it down", path.display())]
    TooLarge { path: PathBuf, pixels: u64, limit: u64 },
}

/// Decodes the image at `path`, detecting its format by content, and applies its EXIF orientation.
pub fn open_image(path: &Path, max_pixels: u64) -> Result<DynamicImage, ImageError> {
    let mut decoder = open_reader(path)?.into_decoder().map_err(map_decode_error(path))?;
    check_size(path, &decoder, max_pixels)?;
    let orientation = decoder.orientation();
    let mut image = DynamicImage::from_decoder(decoder).map_err(map_decode_error(path))?;
    // Invalid metadata is ignored, because the pixels are still usable.
    if let Ok(orientation) = orientation {
        image.apply_orientation(orientation);
    }
    Ok(image)
}

/// Decodes every frame of an animated GIF, PNG or WebP, or the single frame of any other image.
///
/// `max_pixels` limits each frame, and `max_total` the sum over all frames.
pub fn open_frames(
    path: &Path,
    max_pixels: u64,
    max_total: u64,
) -> Result<Vec<DynamicImage>, ImageError> {
    let Some((animation, frame_pixels)) = open_animation(path, max_pixels)? else {
        return Ok(vec![open_image(path, max_pixels)?]);
    };
    let mut frames = Vec::new();
    for (count, frame) in (1..).zip(animation) {
        let pixels = count * frame_pixels;
        if pixels > max_total {
            return Err(ImageError::TooLarge { path: path.into(), pixels, limit: max_total });
        }
        frames.push(frame.map_err(map_decode_error(path))?.into_buffer().into());
    }
    if frames.is_empty() {
        return Err(map_decode_error(path)(io::Error::other("it has no frames").into()));
    }
    Ok(frames)
}

pub(crate) fn open_reader(path: &Path) -> Result<ImageReader<BufReader<File>>, ImageError> {
    ImageReader::open(path)
        .and_then(ImageReader::with_guessed_format)
        .map_err(|cause| ImageError::Unreadable { path: path.into(), cause })
}

/// Returns the frames and the pixels per frame, or `None` for a still image.
fn open_animation(
    path: &Path,
    max_pixels: u64,
) -> Result<Option<(Frames<'static>, u64)>, ImageError> {
    let (reader, to_error) = (open_reader(path)?, map_decode_error(path));
    Ok(match reader.format() {
        Some(ImageFormat::Gif) => {
            let decoder = GifDecoder::new(reader.into_inner()).map_err(to_error)?;
            let frame_pixels = check_size(path, &decoder, max_pixels)?;
            Some((decoder.into_frames(), frame_pixels))
        }
        Some(ImageFormat::Png) => {
            let decoder = PngDecoder::new(reader.into_inner()).map_err(&to_error)?;
            let frame_pixels = check_size(path, &decoder, max_pixels)?;
            let animation = decoder.is_apng().map_err(&to_error)?.then(|| decoder.apng());
            animation.transpose().map_err(to_error)?.map(|apng| (apng.into_frames(), frame_pixels))
        }
        Some(ImageFormat::WebP) => {
            let decoder = WebPDecoder::new(reader.into_inner()).map_err(to_error)?;
            let frame_pixels = check_size(path, &decoder, max_pixels)?;
            decoder.has_animation().then(|| (decoder.into_frames(), frame_pixels))
        }
        _ => None,
    })
}

fn check_size(path: &Path, decoder: &impl ImageDecoder, limit: u64) -> Result<u64, ImageError> {
    let (width, height) = decoder.dimensions();
    match u64::from(width) * u64::from(height) {
        0 => Err(map_decode_error(path)(io::Error::other("it has no pixels").into())),
        pixels if pixels > limit => Err(ImageError::TooLarge { path: path.into(), pixels, limit }),
        pixels => Ok(pixels),
    }
}

fn map_decode_error(path: &Path) -> impl Fn(image::ImageError) -> ImageError {
    move |cause| ImageError::Undecodable { path: path.into(), cause }
}
