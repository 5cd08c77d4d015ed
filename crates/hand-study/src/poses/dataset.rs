//! The layout of a set of pose photos.

use std::path::{Component, Path, PathBuf};

use gaptcha_evaluation::list_images;
use gaptcha_hand::Pose;

use crate::StudyError;

/// A photo, and the pose that its directory names.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PosePhoto {
    /// Its file.
    pub path: PathBuf,
    /// Its label.
    pub pose: Pose,
}

/// Which photos to take from a set that is split into directories.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DatasetSplit {
    /// Those under `train`.
    Train,
    /// Those under `val`, `validation` or `test`.
    HeldOut,
}

impl AsRef<Path> for PosePhoto {
    fn as_ref(&self) -> &Path {
        &self.path
    }
}

/// The photos in `directory/POSE/` or, where the set is split, in `directory/SPLIT/POSE/`.
pub fn list_pose_photos(
    directory: &Path,
    split: DatasetSplit,
) -> Result<Vec<PosePhoto>, StudyError> {
    let mut photos = Vec::new();
    for path in list_images(directory)? {
        let relative_parent =
            path.strip_prefix(directory).ok().and_then(Path::parent).unwrap_or(Path::new(""));
        let mut names = relative_parent.components().map(normalize_name).peekable();
        let photo_split = match names.peek().map(String::as_str) {
            Some("train" | "training") => Some(DatasetSplit::Train),
            Some("val" | "validation" | "test") => Some(DatasetSplit::HeldOut),
            _ => None,
        };
        if photo_split.is_none_or(|photo_split| photo_split == split) {
            let pose =
                names.nth(usize::from(photo_split.is_some())).and_then(|name| name.parse().ok());
            photos.push(PosePhoto {
                pose: pose.ok_or_else(|| StudyError::NoPose(path.clone()))?,
                path,
            });
        }
    }
    if photos.is_empty() { Err(StudyError::NoPhotos(directory.into())) } else { Ok(photos) }
}

/// `Thumbs Up` as `thumbs_up`.
fn normalize_name(directory: Component) -> String {
    directory.as_os_str().to_string_lossy().trim().to_lowercase().replace([' ', '-'], "_")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn list_labels(files: &[&str], split: DatasetSplit) -> Result<Vec<Pose>, StudyError> {
        let directory = tempfile::tempdir().unwrap();
        for file in files.iter().map(|file| directory.path().join(file)) {
            std::fs::create_dir_all(file.parent().unwrap()).unwrap();
            std::fs::write(file, "").unwrap();
        }
        Ok(list_pose_photos(directory.path(), split)?.iter().map(|photo| photo.pose).collect())
    }

    #[test]
    fn reads_flat_and_split_sets_with_any_spelling() {
        let plain = ["Thumbs Up/a.JPG", "fist/monday/b.png", "notes.txt"];
        assert_eq!(list_labels(&plain, DatasetSplit::Train).unwrap(), [Pose::ThumbsUp, Pose::Fist]);
        let files = ["Train/one/a.jpg", "val/two/b.jpg"];
        assert_eq!(list_labels(&files, DatasetSplit::Train).unwrap(), [Pose::One]);
        assert_eq!(list_labels(&files, DatasetSplit::HeldOut).unwrap(), [Pose::Two]);
    }

    #[test]
    fn error_names_a_photo_outside_a_pose_directory() {
        assert!(
            list_labels(&["fits/a.jpg"], DatasetSplit::Train)
                .unwrap_err()
                .to_string()
                .contains("fits/a.jpg")
        );
        std::assert_matches!(
            list_labels(&["notes.txt"], DatasetSplit::Train),
            Err(StudyError::NoPhotos(_))
        );
    }
}
