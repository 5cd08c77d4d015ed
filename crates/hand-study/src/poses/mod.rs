//! Training and scoring pose models on a directory per pose.

mod augmentation;
mod breakdown;
mod conditions;
mod dataset;
mod evaluation;
mod label_cleaning;
mod samples;

use std::path::Path;

use gaptcha_hand::Frame;
use rayon::prelude::*;

pub use self::breakdown::AccuracyGroup;
pub use self::dataset::{DatasetSplit, PosePhoto, list_pose_photos};
pub use self::evaluation::{PoseEvaluation, count_false_detections};
pub use self::samples::{PoseSample, PoseSamples};
use crate::{ProgressCallback, StudyError, open_photo};

/// Opens every photo and passes it to `process` with its index and a per-thread state, on all cores.
pub(crate) fn map_photos<S, T: Send>(
    paths: &[impl AsRef<Path> + Sync],
    on_progress: ProgressCallback,
    create_state: impl Fn() -> S + Sync + Send,
    process: impl Fn(&mut S, usize, &Frame) -> T + Sync,
) -> Result<Vec<T>, StudyError> {
    let process_photo = |state: &mut S, (index, path): (usize, _)| {
        let result = process(state, index, &open_photo(AsRef::as_ref(path))?);
        on_progress();
        Ok(result)
    };
    paths.par_iter().enumerate().map_init(create_state, process_photo).collect()
}
