//! Recursive directory listing.

use std::path::{Path, PathBuf};

use image::ImageFormat;
use walkdir::WalkDir;

use crate::images::{ImageError, open_reader};

/// Lists the files under `directory` that satisfy `is_included`, sorted. Skips hidden entries.
pub fn list_files(
    directory: &Path,
    is_included: fn(&Path) -> bool,
) -> Result<Vec<PathBuf>, ImageError> {
    let entries = WalkDir::new(directory).follow_links(true).into_iter().filter_entry(|entry| {
        entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".")
    });
    let mut files = Vec::new();
    for entry in entries {
        match entry {
            Ok(entry) if entry.file_type().is_file() && is_included(entry.path()) => {
                files.push(entry.into_path());
            }
            Ok(_) => {}
            Err(error) => {
                let path = error.path().unwrap_or(directory).to_owned();
                let is_link = error.depth() > 0 && path.is_symlink();
                match error.into_io_error() {
                    Some(cause) if !is_link => return Err(ImageError::Unreadable { path, cause }),
                    Some(_) if is_included(&path) => files.push(path),
                    // Dangling and cyclic symbolic links are skipped.
                    _ => {}
                }
            }
        }
    }
    files.sort();
    Ok(files)
}

/// Lists the images under `directory`. A corrupt image is listed, and fails when it is decoded.
pub fn list_images(directory: &Path) -> Result<Vec<PathBuf>, ImageError> {
    list_files(directory, is_image)
}

/// Whether the extension or magic bytes of `path` indicate a supported image format.
pub fn is_image(path: &Path) -> bool {
    let is_supported = |format: ImageFormat| format.reading_enabled();
    ImageFormat::from_path(path).is_ok_and(is_supported)
        || open_reader(path).is_ok_and(|reader| reader.format().is_some_and(is_supported))
}
