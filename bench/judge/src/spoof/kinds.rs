//! The kinds of spoof, and the material that each is made from.

use std::sync::Arc;

use anyhow::{Result, ensure};
use gaptcha_challenge::ChallengeConfig;
use gaptcha_hand::{Pose, Size};
use rand::RngExt;
use rand::seq::IndexedRandom;

use super::editor::{EditStyle, TakeEditor, TakeJoin};
use super::generator::{HandSource, RenderedSource, SpoofGenerator};
use super::takes::TakeLibrary;
use crate::conditions::resize_long_side;
use crate::dataset::{BackgroundSet, Dataset, RealRecording};
use crate::random::SeededRng;
use crate::render::{RenderedHand, RendererKind};
use crate::stream::TrackedFrame;

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub(crate) enum SpoofKind {
    /// A photo of another person for each prompt, cut or faded together
    Photos,
    /// Stills of one hand in one scene, cut or faded together
    Stills,
    /// Photos or stills, with each cut hidden behind dropped or hand-free frames
    HiddenCuts,
    /// Cut-outs of photos or stills, over a fixed background
    CutOuts,
    /// Cut-outs of segments of one recording, over a fixed background
    MovingCutOuts,
    /// Segments of one recording, half of the time with the real transition into each pose
    Splices,
    /// A flat drawing
    Flat,
    /// A shaded 3D render
    Shaded,
    /// A 3D render with procedural skin
    Textured,
    /// A photo of a palm, warped onto a jointed hand
    PhotoWarped,
}

/// The photos and recordings that spoofs are made from.
pub(crate) struct SpoofAssets {
    photos: TakeLibrary,
    pub(crate) palm_photos: Vec<TrackedFrame>,
    /// One library for each recording.
    scenes: Vec<TakeLibrary>,
    pub(crate) backgrounds: BackgroundSet,
}

/// A spoof that is ready for its first frame.
pub(crate) struct PreparedSpoof {
    pub(crate) generator: SpoofGenerator,
    /// The poses that it can show, and the one that it shows first.
    pub(crate) poses: Vec<Pose>,
    pub(crate) first_pose: Pose,
    pub(crate) description: String,
    /// The recording that it is edited from, if there is one.
    pub(crate) source: Option<Arc<Vec<TrackedFrame>>>,
}

impl SpoofKind {
    pub(crate) fn get_renderer(self) -> Option<RendererKind> {
        match self {
            Self::Flat => Some(RendererKind::Flat),
            Self::Shaded => Some(RendererKind::Shaded),
            Self::Textured => Some(RendererKind::Textured),
            Self::PhotoWarped => Some(RendererKind::PhotoWarped),
            _ => None,
        }
    }
}

impl SpoofAssets {
    /// The photos in `photo_directory`, and each of `sources` that holds at least three poses.
    pub(crate) fn load_from_holds(
        dataset: &Dataset,
        photo_directory: &str,
        sources: &[Arc<Vec<TrackedFrame>>],
    ) -> Result<Self> {
        let scenes =
            sources.iter().map(TakeLibrary::from_holds).filter(|library| library.0.len() >= 3);
        Self::load(dataset, photo_directory, scenes.collect())
    }

    /// HaGRID's training photos, and random segments of `recordings`.
    pub(crate) fn load_for_training(
        dataset: &Dataset,
        recordings: &[RealRecording],
        rng: &mut SeededRng,
    ) -> Result<Self> {
        // A long recording counts once for every 3 seconds.
        let weighted = recordings.iter().flat_map(|recording| {
            std::iter::repeat_n(recording, 2 * recording.frames.len().div_ceil(72))
        });
        let scenes = weighted.map(|recording| TakeLibrary::sample_segments(&recording.frames, rng));
        Self::load(dataset, "poses/train", scenes.filter(|library| library.0.len() >= 3).collect())
    }

    fn load(dataset: &Dataset, photo_directory: &str, scenes: Vec<TakeLibrary>) -> Result<Self> {
        let photos = dataset.load_photos(photo_directory)?;
        let palm_photos: Vec<_> =
            photos.iter().filter(|photo| photo.get_pose() == Some(Pose::Palm)).cloned().collect();
        ensure!(!palm_photos.is_empty(), "{photo_directory} has no photo of an open palm");
        ensure!(!scenes.is_empty(), "no recording holds three poses");
        Ok(Self {
            photos: TakeLibrary::from_photos(&photos),
            palm_photos,
            scenes,
            backgrounds: dataset.load_backgrounds()?,
        })
    }

    /// A random spoof of `kind`. One that `is_slow` spends extra time on each join.
    pub(crate) fn prepare_spoof(
        &self,
        kind: SpoofKind,
        size: Size,
        is_slow: bool,
        rng: &mut SeededRng,
    ) -> PreparedSpoof {
        let (style, scene_index) =
            (sample_edit_style(kind, is_slow, rng), rng.random_range(0..self.scenes.len()));
        let library = if style.is_one_scene { &self.scenes[scene_index] } else { &self.photos };
        // Whole frames of one scene keep their aspect ratio, since cropping could lose the hand.
        let keeps_frame = style.is_one_scene && !style.is_cut_out && kind.get_renderer().is_none();
        let size = if keeps_frame {
            resize_long_side(
                library.get_source()[0].decode_frame().size(),
                size.width.max(size.height),
            )
        } else {
            size
        };
        let background = self.backgrounds.sample_background(size, rng);
        let palm_length = size.short_side() * (0.16 + 0.16 * rng.random::<f32>().powi(2));
        let (source, poses, first_pose, description): (Box<dyn HandSource>, _, _, _) = match kind
            .get_renderer()
        {
            Some(renderer) => {
                let photo = self.palm_photos.choose(rng).expect("`load` requires a palm photo");
                let hand = RenderedHand::new(renderer, photo, Pose::Palm, rng);
                let transition_seconds = if is_slow { [0.5, 1.2] } else { [0.15, 0.6] };
                let source = RenderedSource { hand, background, palm_length, transition_seconds };
                (
                    Box::new(source),
                    ChallengeConfig::DEFAULT_POSES.to_vec(),
                    Pose::Palm,
                    String::new(),
                )
            }
            None => {
                let poses = library.list_poses();
                let first_pose = poses[rng.random_range(0..poses.len())];
                let editor = TakeEditor::new(
                    library.clone(),
                    style,
                    background,
                    palm_length,
                    first_pose,
                    rng,
                );
                (Box::new(editor), poses, first_pose, format!("{style:?}"))
            }
        };
        let generator = SpoofGenerator::new(source, size, first_pose, rng);
        let source = (style.is_one_scene && kind.get_renderer().is_none())
            .then(|| library.get_source().clone());
        PreparedSpoof { generator, poses, first_pose, description, source }
    }
}

fn sample_edit_style(kind: SpoofKind, is_slow: bool, rng: &mut SeededRng) -> EditStyle {
    let duration = rng.random_range(if is_slow { 0.6..1.6 } else { 0.1..0.6 });
    let joins = [
        TakeJoin::Cut,
        TakeJoin::CrossFade(duration),
        TakeJoin::DroppedFrames(duration),
        TakeJoin::HandFreeFrames(duration),
    ];
    let is_moving = matches!(kind, SpoofKind::Splices | SpoofKind::MovingCutOuts);
    let join_index = match kind {
        SpoofKind::HiddenCuts => rng.random_range(2..4),
        _ if is_moving => [0, 0, 1, 1, 2, 3][rng.random_range(0..6)],
        _ => rng.random_range(0..2),
    };
    EditStyle {
        is_moving,
        is_cut_out: matches!(kind, SpoofKind::CutOuts | SpoofKind::MovingCutOuts),
        is_one_scene: match kind {
            SpoofKind::Photos => false,
            SpoofKind::HiddenCuts | SpoofKind::CutOuts => rng.random_bool(0.7),
            _ => true,
        },
        lead_seconds: if is_moving && rng.random() { rng.random_range(0.3..0.7) } else { 0.0 },
        join: joins[join_index],
    }
}
