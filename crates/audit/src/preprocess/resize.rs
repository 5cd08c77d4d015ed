//! Cropping and resizing in one pass.

use std::ops::Range;

use fast_image_resize::images::{TypedImage, TypedImageRef};
use fast_image_resize::pixels::U8x4;
use fast_image_resize::{FilterType, ResizeAlg, ResizeOptions, Resizer};
use image::RgbImage;

/// The horizontal and vertical range of a region, as fractions of the image's width and height.
pub(crate) type CropRegion = [Range<f32>; 2];

pub(crate) const FULL_IMAGE: CropRegion = [0.0..1.0, 0.0..1.0];

/// Resizes the `region` of `image` to `[width, height]`, with antialiasing.
pub(crate) fn crop_and_resize(
    image: &RgbImage,
    region: &CropRegion,
    [width, height]: [usize; 2],
) -> RgbImage {
    let [(left, crop_width), (top, crop_height)] =
        [(&region[0], image.width()), (&region[1], image.height())].map(|(range, size)| {
            let start = (range.start * size as f32).floor();
            (f64::from(start), f64::from((range.end * size as f32).ceil() - start))
        });
    let options = ResizeOptions::new()
        .resize_alg(ResizeAlg::Convolution(FilterType::Bilinear))
        .use_alpha(false)
        .crop(left, top, crop_width, crop_height);
    let pixels = image.as_raw().as_chunks().0.iter();
    let pixels: Vec<U8x4> = pixels.map(|&[r, g, b]| U8x4::new([r, g, b, 0])).collect();
    let source =
        TypedImageRef::new(image.width(), image.height(), &pixels).expect("each pixel is copied");
    let mut target = TypedImage::new(width as u32, height as u32);
    Resizer::new()
        .resize_typed(&source, &mut target, &options)
        .expect("the region lies inside the image");
    let mut resized = RgbImage::new(width as u32, height as u32);
    for (to, from) in resized.as_chunks_mut().0.iter_mut().zip(target.pixels()) {
        *to = [from.0[0], from.0[1], from.0[2]];
    }
    resized
}
