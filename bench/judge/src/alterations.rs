//! The ways in which an attacker can disguise footage that has been used before.

use anyhow::Result;
use rand::RngExt;

use crate::conditions::resize_long_side;
use crate::dataset::{BackgroundSet, RealRecording, SOURCE_FRAME_RATE};
use crate::imaging::{CameraModel, Placement, get_centre};
use crate::random::create_named_rng;
use crate::spoof::draw_hand_mask;
use crate::stream::{FrameLabel, TrackedFrame, TrackingContext};

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub(crate) enum FootageAlteration {
    Mirrored,
    Moved,
    Recoloured,
    Reencoded,
    NewBackground,
    Combined,
}

impl FootageAlteration {
    pub(crate) fn description(self) -> &'static str {
        match self {
            Self::Mirrored => "Mirrored",
            Self::Moved => "Moved, scaled and rotated",
            Self::Recoloured => "Recoloured",
            Self::Reencoded => "Re-encoded at 320 px, from the frames in between",
            Self::NewBackground => "Cut out, on a new background",
            Self::Combined => "All of these",
        }
    }

    /// The altered recording, at 12 frames a second.
    pub(crate) fn simulate_stream(
        self,
        tracking: &TrackingContext,
        backgrounds: &BackgroundSet,
        recording: &RealRecording,
    ) -> Result<Vec<TrackedFrame>> {
        let name = format!("altered-{}-{self:?}", recording.name);
        tracking.get_cached(&name, || {
            let rng = &mut create_named_rng(&name);
            let includes = |alteration| self == alteration || self == Self::Combined;
            let source_size = recording.frames[0].decode_frame().size();
            let (mut size, mut camera) = (source_size, CameraModel::IDEAL);
            if includes(Self::Reencoded) {
                (size, camera.jpeg_quality, camera.noise_sigma) =
                    (resize_long_side(size, 320), 50, 2.0);
            }
            if includes(Self::Recoloured) {
                (camera.gains, camera.gamma) =
                    ([(); 3].map(|()| rng.random_range(0.75..1.15)), rng.random_range(0.8..1.25));
            }
            let mut placement = Placement::cover_canvas(source_size, get_centre(source_size), size);
            placement.is_mirrored = includes(Self::Mirrored);
            if includes(Self::Moved) {
                placement.target.x += size.short_side() * rng.random_range(-0.08..0.08);
                placement.target.y += size.short_side() * rng.random_range(0.0..0.08);
                placement.scale *= rng.random_range(0.85..1.1);
                placement.rotation = rng.random_range(-0.1..0.1);
            }
            let background = backgrounds.sample_background(size, rng);
            let frames =
                recording.frames.iter().skip(usize::from(includes(Self::Reencoded))).step_by(2);
            Ok(tracking.track_stream(frames.enumerate().map(|(index, frame)| {
                let mut canvas = background.clone();
                if !includes(Self::NewBackground) {
                    canvas.draw_image(&frame.decode_frame(), None, placement, 1.0);
                } else if let Some(landmarks) = frame.get_landmarks() {
                    canvas.draw_image(
                        &frame.decode_frame(),
                        Some(&draw_hand_mask(&landmarks, source_size)),
                        placement,
                        1.0,
                    );
                }
                (
                    2.0 * index as f32 / SOURCE_FRAME_RATE,
                    camera.capture_jpeg(canvas, rng),
                    FrameLabel::default(),
                )
            })))
        })
    }
}
