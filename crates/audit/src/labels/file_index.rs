//! Resolves a name in a label file to an image.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use unicode_normalization::UnicodeNormalization;

/// The images below a directory, by every suffix of their paths, with and without the extension.
pub(super) struct FileIndex {
    /// Keyed by the name as written, then in lower case. An ambiguous name maps to `None`.
    maps: [HashMap<String, Option<usize>>; 2],
    pub image_count: usize,
}

impl FileIndex {
    /// Indexes those of the sorted `images` that are below `directory`.
    pub(super) fn new(directory: &Path, images: &[PathBuf]) -> Self {
        let mut index = Self { maps: Default::default(), image_count: 0 };
        let start = images.partition_point(|path| path.as_path() < directory);
        let relative_paths = images[start..].iter().map_while(|p| p.strip_prefix(directory).ok());
        for (image_index, path) in (start..).zip(relative_paths) {
            index.image_count += 1;
            for path in [path, &path.with_extension("")] {
                for suffix in iter_suffixes(&normalize_name(&path.to_string_lossy())) {
                    let keys = [suffix.to_owned(), suffix.to_lowercase()];
                    for (map, key) in index.maps.iter_mut().zip(keys) {
                        let entry = map.entry(key).or_insert(Some(image_index));
                        *entry = entry.filter(|&other| other == image_index);
                    }
                }
            }
        }
        index
    }

    /// Returns the index of the one image that `name` denotes, also by a path from another machine
    /// or in another letter case.
    pub(super) fn find_image(&self, name: &str) -> Option<usize> {
        let [exact, lowercase] = &self.maps;
        *iter_suffixes(&normalize_name(name)).find_map(|suffix| {
            exact.get(suffix).or_else(|| lowercase.get(&suffix.to_lowercase()))
        })?
    }
}

fn normalize_name(name: &str) -> String {
    name.trim().replace('\\', "/").nfc().collect()
}

/// Yields `a/b/c`, `b/c` and `c`.
fn iter_suffixes(path: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(path), |path| path.split_once('/').map(|(_, rest)| rest))
}
