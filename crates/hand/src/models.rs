//! Loading MediaPipe's two model files.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use gaptcha_nn::{Backend, InferenceModel, ModelError};
use sha2::{Digest, Sha256};

use crate::appearance::FEATURE_MAPS;
use crate::detection_window::INPUT_SIZES;
use crate::{PoseModel, Size};

/// The networks' weights. Clones share them.
#[derive(Clone)]
pub struct HandModels {
    /// The palm detector at each of its input sizes.
    palm_detectors: Arc<Vec<InferenceModel>>,
    pub(crate) landmark_model: Arc<InferenceModel>,
    pose_model: Arc<PoseModel>,
}

/// A file that [`HandModels::load`] needs.
#[derive(Clone, Copy, Debug)]
pub struct ModelFile {
    /// Its name.
    pub name: &'static str,
    /// Its SHA-256, in hexadecimal.
    pub sha256: &'static str,
}

/// Why the models could not be loaded.
#[derive(Debug, thiserror::Error)]
pub enum HandModelsError {
    /// A file is missing or unreadable.
    #[error("cannot read the hand model {}", .0.display())]
    Read(PathBuf, #[source] std::io::Error),
    /// A file's content is not the expected one.
    #[error("the hand model {} is damaged or of another version: its SHA-256 should be {}", .0.display(), .1)]
    ChecksumMismatch(PathBuf, &'static str),
    /// The executor does not support a file.
    #[error("cannot run the hand model {}", .0.display())]
    Unsupported(PathBuf, #[source] ModelError),
}

impl HandModels {
    /// The palm detector and the landmark model.
    pub const FILES: [ModelFile; 2] = [
        ModelFile {
            name: "palm_detection_lite.tflite",
            sha256: "e9a4aaddf90dda56a87235303cf00e4c2d3fb28725f68fd88772997dac905c18",
        },
        ModelFile {
            name: "hand_landmark_lite.tflite",
            sha256: "048edd3645c9bf7397d19a9f6e3a42957d6e414c9bea6598030a2e9b624156e6",
        },
    ];

    /// Reads and checks the [`FILES`](Self::FILES) in `directory`. Poses come from the built-in model.
    pub fn load(directory: &Path, backend: Backend) -> Result<Self, HandModelsError> {
        Self::load_with(directory, backend, PoseModel::built_in())
    }

    /// The same, with another pose model.
    pub fn load_with(
        directory: &Path,
        backend: Backend,
        pose_model: PoseModel,
    ) -> Result<Self, HandModelsError> {
        let [palm, landmarks] = Self::FILES;
        let unsupported = |file: ModelFile| {
            move |error| HandModelsError::Unsupported(directory.join(file.name), error)
        };
        let bytes = palm.read(directory)?;
        let load_at_size = |size: Size| {
            InferenceModel::from_tflite_with_size(
                &bytes,
                [size.height as usize, size.width as usize],
                backend,
            )
        };
        let palm_detectors = INPUT_SIZES
            .into_iter()
            .map(load_at_size)
            .collect::<Result<_, _>>()
            .map_err(unsupported(palm))?;
        let block_indices = FEATURE_MAPS.map(|map| map.block_index);
        let landmarks = InferenceModel::from_tflite_with_feature_maps(
            &landmarks.read(directory)?,
            &block_indices,
            backend,
        )
        .map_err(unsupported(landmarks))?;
        Ok(Self {
            palm_detectors: Arc::new(palm_detectors),
            landmark_model: Arc::new(landmarks),
            pose_model: Arc::new(pose_model),
        })
    }

    pub(crate) fn palm_detector(&self, input: Size) -> &InferenceModel {
        &self.palm_detectors[INPUT_SIZES
            .iter()
            .position(|&size| size == input)
            .expect("every detection window has one of INPUT_SIZES")]
    }

    /// The pose classifier.
    pub fn pose_model(&self) -> &PoseModel {
        &self.pose_model
    }

    /// The same networks with another pose model.
    pub fn with_pose_model(self, pose_model: PoseModel) -> Self {
        Self { pose_model: Arc::new(pose_model), ..self }
    }
}

impl ModelFile {
    /// Reads this file from `directory`, and verifies its checksum.
    pub fn read(self, directory: &Path) -> Result<Vec<u8>, HandModelsError> {
        let path = directory.join(self.name);
        let bytes =
            std::fs::read(&path).map_err(|error| HandModelsError::Read(path.clone(), error))?;
        if self.matches(&bytes) {
            Ok(bytes)
        } else {
            Err(HandModelsError::ChecksumMismatch(path, self.sha256))
        }
    }

    /// Whether `bytes` have this file's checksum.
    pub fn matches(self, bytes: &[u8]) -> bool {
        hex::encode(Sha256::digest(bytes)) == self.sha256
    }
}
