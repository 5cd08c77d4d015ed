//! Listing and decoding of image files.

use std::fs::{self, File};

use gaptcha_evaluation::{ImageError, list_images, open_frames, open_image};
use image::codecs::{gif::GifEncoder, jpeg::JpegEncoder};
use image::{Frame, ImageEncoder, ImageFormat, RgbImage, Rgba, RgbaImage};

#[test]
fn lists_images_by_name_or_content_and_skips_the_rest() {
    let directory = tempfile::tempdir().unwrap();
    let path = |name: &str| directory.path().join(name);
    for name in ["sub", ".git"] {
        fs::create_dir(path(name)).unwrap();
    }
    for name in ["b.JPG", "sub/a.png", "c.php", "._b.png", ".git/d.png"] {
        RgbImage::new(3, 2).save_with_format(path(name), ImageFormat::Png).unwrap();
    }
    for name in ["notes.txt", "Thumbs.db", "a.png"] {
        fs::write(path(name), "no picture").unwrap();
    }
    let listed = list_images(directory.path()).unwrap();
    assert_eq!(listed, ["a.png", "b.JPG", "c.php", "sub/a.png"].map(path));
    assert_eq!(open_image(&listed[1], 6).unwrap().width(), 3);
    std::assert_matches!(open_image(&listed[1], 5), Err(ImageError::TooLarge { pixels: 6, .. }));
    assert!(open_image(&listed[0], 6).unwrap_err().to_string().contains("a.png"));
    assert!(list_images(&path("absent")).unwrap_err().to_string().contains("absent"));
}

#[test]
fn exif_orientation_is_applied() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let mut encoder = JpegEncoder::new(file.as_file());
    let exif_rotate_90 = b"MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0\x06\0\0\0\0\0\0";
    encoder.set_exif_metadata(exif_rotate_90.to_vec()).unwrap();
    encoder.encode_image(&RgbImage::new(16, 8)).unwrap();
    let image = open_image(file.path(), 1000).unwrap();
    assert_eq!((image.width(), image.height()), (8, 16));
}

#[test]
fn every_frame_of_a_gif_is_read_up_to_the_limit() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let frames =
        [0, 100, 200].map(|red| Frame::new(RgbaImage::from_pixel(4, 4, Rgba([red, 0, 0, 255]))));
    GifEncoder::new(File::create(file.path()).unwrap()).encode_frames(frames).unwrap();
    let frames = open_frames(file.path(), 16, 48).unwrap();
    assert_eq!(frames.iter().map(|frame| frame.as_bytes()[0]).collect::<Vec<_>>(), [0, 100, 200]);
    std::assert_matches!(open_frames(file.path(), 16, 47), Err(ImageError::TooLarge { .. }));
}
