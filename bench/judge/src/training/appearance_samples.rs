//! Real and rendered hands under the same random camera, as appearance features.

use anyhow::Result;
use gaptcha_challenge::ChallengeConfig;
use gaptcha_hand::{Frame, Landmarks, Point, Roi, Size};
use rand::RngExt;
use rand::seq::IndexedRandom;
use rayon::prelude::*;

use crate::imaging::{CameraModel, Canvas, Placement, get_centre};
use crate::random::{SeededRng, create_named_rng};
use crate::render::{RenderedHand, RendererKind};
use crate::spoof::SpoofAssets;
use crate::stream::{TrackedFrame, TrackingContext, decode_jpeg};

/// Samples are generated and cached in batches of this size.
const BATCH_SIZE: usize = 250;
/// A sample in which the landmark model finds no hand cannot occur in a challenge.
const MIN_PRESENCE: f32 = 0.5;

pub(crate) type FeatureRows = Vec<Vec<f32>>;

/// The features of about `count` augmented samples of `images`.
pub(super) fn sample_real_hands(
    tracking: &TrackingContext,
    name: &str,
    images: &[&TrackedFrame],
    count: usize,
) -> Result<FeatureRows> {
    collect_samples(tracking, name, count, |rng| {
        let image = images.choose(rng)?;
        Some(resample_hand(&image.decode_frame(), &image.get_landmarks()?, rng))
    })
}

/// The features of about `count` hands of one renderer, some in the middle of a transition.
pub(super) fn sample_rendered_hands(
    tracking: &TrackingContext,
    assets: &SpoofAssets,
    kind: RendererKind,
    count: usize,
) -> Result<FeatureRows> {
    collect_samples(tracking, &format!("{kind:?}"), count, |rng| {
        let [from, to] = [(); 2].map(|()| ChallengeConfig::DEFAULT_POSES[rng.random_range(0..9)]);
        let mut hand = RenderedHand::new(kind, assets.palm_photos.choose(rng)?, from, rng);
        hand.start_transition(to, 0.0, 1.0, rng);
        let (time, (size, palm_length)) = (rng.random_range(0.0..3.0), sample_scale(rng));
        let mut canvas = assets.backgrounds.sample_background(size, rng);
        hand.draw_hand(&mut canvas, time, get_centre(size), palm_length);
        let landmarks = hand.get_landmarks(time, get_centre(size), palm_length);
        if rng.random() {
            return Some((canvas, landmarks));
        }
        // The real samples have been compressed and resampled, so that must not be the cue.
        let camera = CameraModel { jpeg_quality: rng.random_range(60..95), ..CameraModel::IDEAL };
        Some(resample_hand(&decode_jpeg(&camera.capture_jpeg(canvas, rng)), &landmarks, rng))
    })
}

fn collect_samples(
    tracking: &TrackingContext,
    name: &str,
    count: usize,
    draw_sample: impl Fn(&mut SeededRng) -> Option<(Canvas, Landmarks)> + Sync,
) -> Result<FeatureRows> {
    let extract_features = |rng: &mut SeededRng| {
        let (canvas, landmarks) = draw_sample(rng)?;
        let mut camera = CameraModel::sample_degradation(rng);
        if rng.random_bool(0.7) {
            camera = camera.randomize_colours(rng);
        }
        let frame = decode_jpeg(&camera.capture_jpeg(canvas, rng));
        let mut roi = Roi::from_landmarks(&landmarks);
        roi.side_length *= rng.random_range(0.93..1.07);
        let output = tracking.with_tracker(|tracker| tracker.infer_landmarks(&frame, roi));
        (output.presence >= MIN_PRESENCE).then(|| output.appearance.0.to_vec())
    };
    let collect_batch = |index: usize| {
        let name = format!("appearance-{name}-{index}");
        let rng = &mut create_named_rng(&name);
        tracking.get_cached(&name, || {
            Ok((0..BATCH_SIZE).filter_map(|_| extract_features(rng)).collect::<FeatureRows>())
        })
    };
    Ok((0..count / BATCH_SIZE)
        .into_par_iter()
        .map(collect_batch)
        .collect::<Result<Vec<_>>>()?
        .concat())
}

/// A palm length from 22 to 130 pixels, and a canvas that holds such a hand.
fn sample_scale(rng: &mut SeededRng) -> (Size, f32) {
    let palm_length = rng.random_range(22f32.ln()..130f32.ln()).exp();
    let side_length = (3.0 * palm_length) as u32;
    (Size { width: side_length, height: side_length }, palm_length)
}

fn resample_hand(image: &Frame, landmarks: &Landmarks, rng: &mut SeededRng) -> (Canvas, Landmarks) {
    let (size, palm_length) = sample_scale(rng);
    let scale = (palm_length / landmarks.palm_length()).min(2.5);
    let placement = Placement {
        rotation: rng.random_range(-0.4..0.4),
        is_mirrored: rng.random(),
        ..Placement::new(Point::mean(landmarks.0), get_centre(size), scale)
    };
    let mut canvas = Canvas::new(size);
    canvas.draw_image(image, None, placement, 1.0);
    (canvas, landmarks.map(|point| placement.map_point(point)))
}
