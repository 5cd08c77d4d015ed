//! Real recordings as worse cameras and links would deliver them.

use anyhow::Result;
use gaptcha_hand::{Landmarks, Point, Size};
use rand::RngExt;

use crate::dataset::{RealRecording, SOURCE_FRAME_RATE};
use crate::imaging::{CameraModel, Canvas, Placement, Sway, get_centre};
use crate::random::{SeededRng, create_named_rng};
use crate::stream::{FrameLabel, TrackedFrame, TrackingContext};

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub(crate) enum CameraCondition {
    AsRecorded,
    EightFps,
    FrameLoss,
    Dim,
    Shake,
    Portrait,
    AutoExposure,
    SlowLink,
    Close,
    Stall,
    FourFps,
}

/// How a recording is resampled and filmed again.
struct CaptureSettings {
    /// Source frames per output frame.
    stride: usize,
    frame_rate: f32,
    /// None forwards the source's JPEGs.
    view: Option<(Size, Placement)>,
    camera: CameraModel,
    shake: Option<Sway>,
    exposure_swing: f32,
    loss_probability: f64,
    repeat_probability: f64,
    stall_seconds: f32,
}

impl CameraCondition {
    pub(crate) fn description(self) -> &'static str {
        match self {
            Self::AsRecorded => "As recorded, at 12 frames a second",
            Self::EightFps => "8 frames a second",
            Self::FrameLoss => "10% of frames lost",
            Self::Dim => "A third of the light, noise of sigma 3",
            Self::Shake => "Camera shake",
            Self::Portrait => "Cropped to portrait",
            Self::AutoExposure => "Exposure swinging by 30%, 10% of frames repeated",
            Self::SlowLink => "8 frames a second, 256 px, JPEG quality 45",
            Self::Close => "Enlarged until the palm is 0.35 of the frame",
            Self::Stall => "The camera stalls for 0.75 s",
            Self::FourFps => "4 frames a second, below the minimum",
        }
    }

    /// The stream that the server receives.
    pub(crate) fn simulate_stream(
        self,
        tracking: &TrackingContext,
        recording: &RealRecording,
    ) -> Result<Vec<TrackedFrame>> {
        let name = format!("real-{}-{self:?}", recording.name);
        tracking.get_cached(&name, || {
            let rng = &mut create_named_rng(&name);
            let mut settings = CaptureSettings::new(2);
            let size = recording.frames[0].decode_frame().size();
            let (palm_centre, palm_length) = measure_mean_palm(&recording.frames, size);
            let cover =
                |output: Size| Some((output, Placement::cover_canvas(size, palm_centre, output)));
            match self {
                Self::AsRecorded => {}
                Self::EightFps => settings = CaptureSettings::new(3),
                Self::FourFps => settings = CaptureSettings::new(6),
                Self::FrameLoss => settings.loss_probability = 0.1,
                Self::Stall => settings.stall_seconds = 0.75,
                Self::Dim => {
                    (settings.camera.gains, settings.camera.noise_sigma) = ([1.0 / 3.0; 3], 3.0);
                    settings.view = cover(size);
                }
                Self::Shake => {
                    (settings.view, settings.shake) =
                        (cover(size), Some(Sway::new(10.0, 0.025, 0.015, rng)))
                }
                Self::Portrait => settings.view = cover(Size { width: 360, height: 480 }),
                Self::AutoExposure => {
                    (settings.view, settings.exposure_swing, settings.repeat_probability) =
                        (cover(size), 0.3, 0.1)
                }
                Self::SlowLink => {
                    settings = CaptureSettings {
                        view: cover(resize_long_side(size, 256)),
                        ..CaptureSettings::new(3)
                    };
                    settings.camera.jpeg_quality = 45;
                }
                Self::Close => {
                    let focus = palm_centre - Point::new(0.0, 0.3 * palm_length);
                    let scale = (0.35 * size.short_side() / palm_length).max(1.0);
                    settings.view = Some((size, Placement::new(focus, get_centre(size), scale)));
                }
            }
            Ok(settings.capture_stream(tracking, recording.frames.iter(), rng))
        })
    }
}

/// A training stream: `recording` at a random speed, direction, framing and quality.
pub(crate) fn augment_recording(
    tracking: &TrackingContext,
    recording: &RealRecording,
    rng: &mut SeededRng,
) -> Vec<TrackedFrame> {
    let size = recording.frames[0].decode_frame().size();
    let (palm_centre, palm_length) = measure_mean_palm(&recording.frames, size);
    let output = resize_long_side(size, [256, 320, 400, 480][rng.random_range(0..4)]);
    let mut placement = Placement::cover_canvas(size, palm_centre, output);
    if rng.random_bool(0.6) {
        // A close, off-centre view, which the hand leaves and enters.
        let offset =
            Point::new(rng.random_range(-0.7..0.7), rng.random_range(-1.0..0.2)) * palm_length;
        let scale =
            placement.scale.max(rng.random_range(0.15..0.35) * output.short_side() / palm_length);
        placement = Placement::new(palm_centre + offset, get_centre(output), scale);
    }
    placement.is_mirrored = rng.random();
    let (stride, frame_rate) =
        [(1, 12.0), (1, 15.0), (2, 12.0), (2, 12.0), (2, 8.0), (3, 8.0), (3, 12.0), (4, 6.0)]
            [rng.random_range(0..8)];
    let shake = rng.random::<f32>();
    let settings = CaptureSettings {
        stride,
        frame_rate,
        view: Some((output, placement)),
        camera: CameraModel::sample_degradation(rng).randomize_colours(rng),
        shake: rng
            .random_bool(0.35)
            .then(|| Sway::new(12.0 * shake, 0.03 * shake, 0.02 * shake, rng)),
        exposure_swing: rng.random_range(-0.9f32..0.3).max(0.0),
        loss_probability: rng.random_range(-0.3f64..0.15).max(0.0),
        repeat_probability: rng.random_range(-0.5f64..0.25).max(0.0),
        stall_seconds: rng.random_range(-4.0f32..0.6).max(0.0),
    };
    let mut frames: Vec<_> = recording.frames.iter().skip(rng.random_range(0..4)).collect();
    if rng.random() {
        frames.reverse();
    }
    settings.capture_stream(tracking, frames.into_iter(), rng)
}

impl CaptureSettings {
    fn new(stride: usize) -> Self {
        Self {
            stride,
            frame_rate: SOURCE_FRAME_RATE / stride as f32,
            view: None,
            camera: CameraModel::IDEAL,
            shake: None,
            exposure_swing: 0.0,
            loss_probability: 0.0,
            repeat_probability: 0.0,
            stall_seconds: 0.0,
        }
    }

    fn capture_stream<'a>(
        &self,
        tracking: &TrackingContext,
        source: impl Iterator<Item = &'a TrackedFrame>,
        rng: &mut SeededRng,
    ) -> Vec<TrackedFrame> {
        let mut frames: Vec<(f32, Vec<u8>, FrameLabel)> = Vec::new();
        for (index, frame) in source.step_by(self.stride).enumerate() {
            let time = index as f32 / self.frame_rate;
            let is_repeated = rng.random_bool(self.repeat_probability)
                || (1.0..1.0 + self.stall_seconds).contains(&time);
            let jpeg = match (frames.last(), self.view) {
                _ if rng.random_bool(self.loss_probability) => continue,
                (Some((_, previous, _)), _) if is_repeated => previous.clone(),
                (_, None) => frame.jpeg.clone(),
                (_, Some((size, placement))) => {
                    let placement = self
                        .shake
                        .as_ref()
                        .map_or(placement, |shake| shake.perturb_placement(placement, time));
                    let mut canvas = Canvas::new(size);
                    canvas.draw_image(&frame.decode_frame(), None, placement, 1.0);
                    let exposure = 1.0 + self.exposure_swing * (3.0 * time).sin();
                    CameraModel {
                        gains: self.camera.gains.map(|gain| gain * exposure),
                        ..self.camera
                    }
                    .capture_jpeg(canvas, rng)
                }
            };
            frames.push((time, jpeg, FrameLabel::default()));
        }
        tracking.track_stream(frames)
    }
}

pub(crate) fn resize_long_side(size: Size, long_side: u32) -> Size {
    let scale = |side: u32| side * long_side / size.width.max(size.height);
    Size { width: scale(size.width), height: scale(size.height) }
}

/// The palm's mean centre and length, in pixels.
fn measure_mean_palm(frames: &[TrackedFrame], size: Size) -> (Point, f32) {
    let hands: Vec<_> = frames.iter().filter_map(TrackedFrame::get_landmarks).collect();
    if hands.is_empty() {
        return (get_centre(size), size.short_side());
    }
    let length = hands.iter().map(Landmarks::palm_length).sum::<f32>() / hands.len() as f32;
    (Point::mean(hands.iter().map(Landmarks::palm_centre)), length)
}
