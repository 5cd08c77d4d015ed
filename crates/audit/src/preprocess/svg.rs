//! Renders SVG without access to any other file or URL.
//!
//! Text elements are not rendered. Their content is extracted instead, as a bot would do.

use std::path::Path;
use std::{fs, io};

use gaptcha_evaluation::ImageError;
use image::RgbaImage;
use resvg::usvg::{ImageHrefResolver, Options, Resolvers, Tree, roxmltree};
use resvg::{render, tiny_skia};

/// Bounds the time and memory of parsing. A CAPTCHA has some tens of kilobytes.
const MAX_FILE_BYTES: u64 = 4_000_000;
/// The rendered size, whatever size the document declares.
const RENDERED_PIXELS: f32 = 20_000.0;
/// Keeps an extreme aspect ratio from exceeding `RENDERED_PIXELS`.
const MAX_SIDE: f32 = 2000.0;

pub(crate) fn is_svg(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("svg"))
}

/// Returns the characters in the `<text>` elements of `path`, without whitespace. Empty if `path`
/// is not a readable SVG file.
pub(crate) fn read_svg_text(path: &Path) -> String {
    let text = is_svg(path).then(|| parse_svg(path, |document| Ok(extract_text(document))));
    text.and_then(Result::ok).unwrap_or_default()
}

/// Returns the rendering of `path`, and the characters in its `<text>` elements.
pub(super) fn render_svg(path: &Path) -> Result<(RgbaImage, String), ImageError> {
    parse_svg(path, |document| {
        let image_href =
            ImageHrefResolver { resolve_string: Box::new(|_, _, _| None), ..Default::default() };
        let tree = Tree::from_xmltree(document, &Options::default(), &Resolvers { image_href })
            .map_err(create_invalid_svg_error)?;
        let size = [tree.size().width(), tree.size().height()];
        let scale = (RENDERED_PIXELS / size[0] / size[1]).sqrt();
        let [width, height] = size.map(|side| (side * scale).round().clamp(1.0, MAX_SIDE).max(1.0));
        let mut pixmap = tiny_skia::Pixmap::new(width as u32, height as u32)
            .ok_or_else(|| create_invalid_svg_error(format!("its size is {size:?}")))?;
        let transform = tiny_skia::Transform::from_scale(width / size[0], height / size[1]);
        render(&tree, transform, &mut pixmap.as_mut());
        let image = RgbaImage::from_raw(width as u32, height as u32, pixmap.take_demultiplied());
        Ok((image.expect("a pixmap has four bytes per pixel"), extract_text(document)))
    })
}

fn parse_svg<T>(
    path: &Path,
    convert: impl FnOnce(&roxmltree::Document) -> io::Result<T>,
) -> Result<T, ImageError> {
    let read_document = || {
        let byte_count = fs::metadata(path)?.len();
        if byte_count > MAX_FILE_BYTES {
            let message = format!("it has {byte_count} bytes, over the limit of {MAX_FILE_BYTES}");
            return Err(io::Error::other(message));
        }
        let source = fs::read_to_string(path)?;
        let options = roxmltree::ParsingOptions { allow_dtd: true, ..Default::default() };
        let document = roxmltree::Document::parse_with_options(&source, options);
        convert(&document.map_err(create_invalid_svg_error)?)
    };
    read_document().map_err(|cause| ImageError::Unreadable { path: path.into(), cause })
}

fn extract_text(document: &roxmltree::Document) -> String {
    let elements = document.descendants().filter(|node| node.has_tag_name("text"));
    let nodes = elements.flat_map(|element| element.descendants()).filter(|node| node.is_text());
    nodes.filter_map(|node| node.text()).flat_map(str::split_whitespace).collect()
}

fn create_invalid_svg_error(cause: impl std::fmt::Display) -> io::Error {
    io::Error::other(format!("invalid SVG: {cause}"))
}

#[cfg(test)]
mod tests {
    use image::{Rgb, RgbImage};

    use super::*;
    use crate::figure::encode_data_uri;

    #[test]
    fn embedded_images_are_rendered_and_external_ones_are_not() {
        let directory = tempfile::tempdir().unwrap();
        let [svg_path, png_path] = ["a.svg", "red.png"].map(|name| directory.path().join(name));
        let red = RgbImage::from_pixel(4, 4, Rgb([255, 0, 0]));
        red.save(&png_path).unwrap();
        let source = format!(
            r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 3 1.5"><path d="M0 0h1v1H0z"/>
            <image x="1" width="1" height="1" href="{}"/><image x="2" width="1" height="1" href="{}"/>
            <text>a <tspan>b</tspan></text><title>c</title></svg>"#,
            encode_data_uri(&red),
            png_path.display(),
        );
        fs::write(&svg_path, source).unwrap();
        let (image, text) = render_svg(&svg_path).unwrap();
        assert_eq!((image.dimensions(), text.as_str()), ((200, 100), "ab"));
        let pixels = [30, 100, 170].map(|x| image[(x, 30)].0);
        assert_eq!(pixels, [[0, 0, 0, 255], [255, 0, 0, 255], [0; 4]]);
    }
}
