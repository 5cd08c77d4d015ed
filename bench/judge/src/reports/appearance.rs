//! How often the appearance model takes a photo of a real hand for a render, by skin tone and light.

use anyhow::Result;
use gaptcha_challenge::{DecisionThresholds, LivenessModels};
use gaptcha_hand::Roi;

use crate::dataset::Dataset;
use crate::imaging::{CameraModel, Canvas};
use crate::random::create_named_rng;
use crate::stream::{TrackedFrame, decode_jpeg};
use crate::table;

const TONE_GROUPS: [&str; 3] = ["darkest third", "middle third", "lightest third"];

pub(crate) fn report_appearance(dataset: &Dataset) -> Result<()> {
    let dim_camera = CameraModel { gains: [1.0 / 3.0; 3], noise_sigma: 3.0, ..CameraModel::IDEAL };
    let [confirm_threshold, reject_threshold] = DecisionThresholds::DEFAULT.appearance;
    let rng = &mut create_named_rng("appearance");
    table::heading(
        "Single photos of real hands",
        &["Photos", "Not confirmed", "Rejected", "Dim: not confirmed", "Dim: rejected"],
    );
    for directory in ["poses/val", "poses-webcam"] {
        let mut photos = dataset.load_photos(directory)?;
        photos.sort_by_cached_key(measure_palm_luminance);
        for (name, group) in
            TONE_GROUPS.iter().zip(photos.chunks(photos.len().div_ceil(TONE_GROUPS.len())))
        {
            let cells = [CameraModel::IDEAL, dim_camera].map(|camera| {
                let score_photo = |photo: &TrackedFrame| {
                    let frame = decode_jpeg(
                        &camera.capture_jpeg(Canvas::from_frame(&photo.decode_frame()), rng),
                    );
                    let roi = Roi::from_landmarks(&photo.get_landmarks()?);
                    let (output, mut logit) = (
                        dataset
                            .tracking
                            .with_tracker(|tracker| tracker.infer_landmarks(&frame, roi)),
                        [0.0],
                    );
                    LivenessModels::built_in()
                        .appearance
                        .compute_logits(&output.appearance.0, &mut logit);
                    (output.presence >= 0.5).then_some(logit[0])
                };
                let scores: Vec<_> = group.iter().filter_map(score_photo).collect();
                [confirm_threshold, reject_threshold].map(|threshold| {
                    table::format_count(scores.iter().map(|&score| score > threshold).collect())
                })
            });
            table::row(&format!("{directory}, {name}"), cells.into_iter().flatten());
        }
    }
    Ok(())
}

/// The photos have no skin-tone labels. The brightness of the hand is a proxy, which light also affects.
fn measure_palm_luminance(photo: &TrackedFrame) -> u32 {
    let frame = photo.decode_frame();
    let size = frame.size();
    let pixels = photo.get_landmarks().into_iter().flat_map(|landmarks| landmarks.0).map(|point| {
        let index = (point.y as u32).min(size.height - 1) * size.width
            + (point.x as u32).min(size.width - 1);
        frame.rgb()[3 * index as usize..][..3].iter().map(|&value| u32::from(value)).sum::<u32>()
    });
    pixels.sum()
}
