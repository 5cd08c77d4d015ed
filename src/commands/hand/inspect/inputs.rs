//! The files that `hand inspect` reads, and the paths of their drawings.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use gaptcha_evaluation::{is_image, list_files};
use gaptcha_hand_study::{LandmarkFile, VideoClip};

pub(super) struct InputFile {
    pub path: PathBuf,
    pub kind: InputKind,
    /// The drawing's path without an extension. It differs from every other, and from every input.
    pub drawing_stem: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum InputKind {
    Photo,
    Video,
    Landmarks,
}

/// Lists each file in `paths`, and the files in each directory.
pub(super) fn list_inputs(
    paths: &[PathBuf],
    drawing_directory: Option<&Path>,
) -> Result<Vec<InputFile>> {
    let mut inputs = Vec::new();
    let mut used_stems = HashSet::new();
    for path in paths {
        let (base, files) = if path.is_dir() {
            (path.as_path(), list_directory(path)?)
        } else {
            (path.parent().unwrap_or(path), vec![path.clone()])
        };
        for file in files {
            let stem = file.strip_prefix(base).unwrap_or(&file).with_extension("");
            let drawing_stem = drawing_directory
                .map(|directory| reserve_stem(&directory.join(stem), &mut used_stems));
            let kind = if VideoClip::is_video(&file) {
                InputKind::Video
            } else if LandmarkFile::has_extension(&file) {
                InputKind::Landmarks
            } else {
                InputKind::Photo
            };
            inputs.push(InputFile { path: file, kind, drawing_stem });
        }
    }
    Ok(inputs)
}

/// JSON files beside photos or videos are usually metadata, so they count only where there are none.
fn list_directory(directory: &Path) -> Result<Vec<PathBuf>> {
    let mut files = list_files(directory, |file| VideoClip::is_video(file) || is_image(file))?;
    if files.is_empty() {
        files = list_files(directory, LandmarkFile::has_extension)?;
    }
    ensure!(
        !files.is_empty(),
        "{} contains no photos, videos or landmarks files",
        directory.display()
    );
    Ok(files)
}

/// Returns `a.hand`, or `a.hand2` if that is used. The suffix keeps a drawing from replacing its photo.
fn reserve_stem(stem: &Path, used_stems: &mut HashSet<PathBuf>) -> PathBuf {
    let (mut path, mut number) = (stem.with_added_extension("hand"), 1);
    while !used_stems.insert(path.clone()) {
        number += 1;
        path = stem.with_added_extension(format!("hand{number}"));
    }
    path
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn drawings_never_replace_a_photo_or_each_other() {
        let paths = ["in/a.jpg", "in/a.png", "other/a.jpg"].map(PathBuf::from);
        let inputs = list_inputs(&paths, Some("in".as_ref())).unwrap();
        let stems: Vec<_> = inputs.into_iter().filter_map(|input| input.drawing_stem).collect();
        assert_eq!(stems, ["in/a.hand", "in/a.hand2", "in/a.hand3"].map(PathBuf::from));
    }
}
