//! Decodes an image file into opaque RGB frames of bounded size.

use std::path::Path;

use gaptcha_evaluation::{ImageError, open_frames};
use image::{DynamicImage, Pixel, Rgb, RgbImage, Rgba};

use super::svg::{is_svg, render_svg};

const MAX_PIXELS: u64 = 4_000_000;
/// For all frames of an animation together.
const MAX_ANIMATION_PIXELS: u64 = 4 * MAX_PIXELS;
/// Larger frames are downscaled after decoding: no recognizer uses more detail.
const WORKING_PIXELS: f32 = 80_000.0;
/// In a longer animation, consecutive frames are averaged.
const MAX_FRAME_COUNT: usize = 32;
/// Visible pixels with a mean luma above this are composited on black, and others on white.
const LIGHT_LUMA: i64 = 170;

pub(crate) struct OpaqueImage {
    /// The image, or the mean of an animation's frames.
    pub colour: RgbImage,
    /// Empty for a still image.
    pub frames: Vec<RgbImage>,
    /// The content of an SVG's `<text>` elements.
    pub markup_text: String,
}

impl From<RgbImage> for OpaqueImage {
    fn from(colour: RgbImage) -> Self {
        Self { colour, frames: Vec::new(), markup_text: String::new() }
    }
}

impl OpaqueImage {
    pub(crate) fn open(path: &Path) -> Result<Self, ImageError> {
        if is_svg(path) {
            let (image, markup_text) = render_svg(path)?;
            return Ok(Self { markup_text, ..Self::from_frames(vec![image.into()]) });
        }
        Ok(Self::from_frames(open_frames(path, MAX_PIXELS, MAX_ANIMATION_PIXELS)?))
    }

    pub(crate) fn aspect_ratio(&self) -> f32 {
        self.colour.width() as f32 / self.colour.height() as f32
    }

    /// Returns the frames of an animation, or a still image as one frame.
    pub(crate) fn get_frames(&self) -> &[RgbImage] {
        if self.frames.is_empty() { std::slice::from_ref(&self.colour) } else { &self.frames }
    }

    /// Returns three greyscale channels: each pixel's mean absolute deviation over time, the first
    /// frame and the middle frame.
    pub(super) fn compute_motion(&self) -> RgbImage {
        let frames = self.get_frames();
        RgbImage::from_fn(self.colour.width(), self.colour.height(), |x, y| {
            let get_luma = |frame: &RgbImage| frame[(x, y)].to_luma()[0];
            let mean = get_luma(&self.colour);
            let deviations = frames.iter().map(|frame| usize::from(get_luma(frame).abs_diff(mean)));
            let deviation = (deviations.sum::<usize>() / frames.len()) as u8;
            Rgb([deviation, get_luma(&frames[0]), get_luma(&frames[frames.len() / 2])])
        })
    }

    fn from_frames(frames: Vec<DynamicImage>) -> Self {
        let frames: Vec<DynamicImage> = frames.into_iter().map(limit_size).collect();
        let background = select_background(&frames);
        let mut frames: Vec<RgbImage> =
            frames.into_iter().map(|frame| composite_frame(frame, background)).collect();
        if frames.len() == 1 {
            return frames.remove(0).into();
        }
        let colour = average_frames(&frames);
        if frames.len() > MAX_FRAME_COUNT {
            let group_size = frames.len().div_ceil(MAX_FRAME_COUNT);
            frames = frames.chunks(group_size).map(average_frames).collect();
        }
        Self { frames, ..colour.into() }
    }
}

fn limit_size(image: DynamicImage) -> DynamicImage {
    let scale = (WORKING_PIXELS / (image.width() * image.height()) as f32).sqrt();
    if scale >= 1.0 {
        return image;
    }
    let [width, height] =
        [image.width(), image.height()].map(|side| (side as f32 * scale).ceil() as u32);
    image::imageops::thumbnail(&image.into_rgba8(), width, height).into()
}

/// Returns black or white, whichever contrasts with the visible pixels of `frames`.
fn select_background(frames: &[DynamicImage]) -> u16 {
    let weigh_pixel =
        |pixel: &Rgba<u8>| (i64::from(pixel.to_luma()[0]) - LIGHT_LUMA) * i64::from(pixel[3]);
    let transparent = frames.iter().filter(|frame| frame.color().has_alpha());
    let sums = transparent.map(|frame| frame.to_rgba8().pixels().map(weigh_pixel).sum::<i64>());
    if sums.sum::<i64>() > 0 { 0 } else { 255 }
}

fn composite_frame(frame: DynamicImage, background: u16) -> RgbImage {
    if !frame.color().has_alpha() {
        return frame.into_rgb8();
    }
    let frame = frame.into_rgba8();
    RgbImage::from_fn(frame.width(), frame.height(), |x, y| {
        let [red, green, blue, alpha] = frame[(x, y)].0.map(u16::from);
        let blend = |value| ((value * alpha + background * (255 - alpha)) / 255) as u8;
        Rgb([red, green, blue].map(blend))
    })
}

fn average_frames(frames: &[RgbImage]) -> RgbImage {
    let mut sums = vec![0; frames[0].len()];
    for frame in frames {
        sums.iter_mut().zip(frame.iter()).for_each(|(sum, &value)| *sum += u32::from(value));
    }
    let mut mean = frames[0].clone();
    mean.iter_mut().zip(sums).for_each(|(mean, sum)| *mean = (sum / frames.len() as u32) as u8);
    mean
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_frame_of_an_animated_png_or_webp_is_decoded() {
        for name in ["three-frames.png", "three-frames.webp"] {
            let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data").join(name);
            let image = OpaqueImage::open(&path).unwrap();
            let frames = image.frames.iter().chain([&image.colour]);
            // Alpha blending in the WebP decoder can round down.
            let levels: Vec<u8> =
                frames.map(|frame| frame[(1, 1)][0].next_multiple_of(10)).collect();
            assert_eq!(levels, [0, 90, 210, 100], "{name}");
        }
    }
}
