//! Encodes images for embedding in a page.

use base64::prelude::{BASE64_STANDARD, Engine};
use image::RgbImage;
use image::codecs::png::PngEncoder;

pub(crate) fn encode_png(image: &RgbImage) -> Vec<u8> {
    let mut bytes = Vec::new();
    image
        .write_with_encoder(PngEncoder::new(&mut bytes))
        .expect("a non-empty image encodes into memory");
    bytes
}

pub(crate) fn encode_data_uri(image: &RgbImage) -> String {
    format!("data:image/png;base64,{}", BASE64_STANDARD.encode(encode_png(image)))
}
