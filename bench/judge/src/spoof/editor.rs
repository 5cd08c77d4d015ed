//! Edits photos and recordings together, to show one pose after another.

use std::collections::HashSet;
use std::sync::Arc;

use gaptcha_hand::{Frame, Landmarks, Point, Pose};
use rand::seq::IndexedRandom;

use super::generator::HandSource;
use super::takes::{PoseTake, TakeLibrary, draw_hand_mask};
use crate::imaging::{Canvas, Placement, get_centre};
use crate::random::SeededRng;
use crate::stream::FrameLabel;

/// How takes are shown and joined.
#[derive(Clone, Copy, Debug)]
pub(super) struct EditStyle {
    /// Whether takes play as video or as one still each.
    pub(super) is_moving: bool,
    /// Whether only the hand is drawn, over a fixed background.
    pub(super) is_cut_out: bool,
    /// Whether the takes share a scene, which then stays in position across a join.
    pub(super) is_one_scene: bool,
    /// Seconds of the recording that play before each hold, which show a real transition into it.
    pub(super) lead_seconds: f32,
    pub(super) join: TakeJoin,
}

/// The transition between two takes, with its duration in seconds.
#[derive(Clone, Copy, Debug)]
pub(super) enum TakeJoin {
    Cut,
    CrossFade(f32),
    DroppedFrames(f32),
    HandFreeFrames(f32),
}

pub(super) struct TakeEditor {
    library: TakeLibrary,
    style: EditStyle,
    background: Canvas,
    /// The palm's length on the canvas, for takes of different scenes.
    palm_length: f32,
    current: TakeLayer,
    previous: Option<TakeLayer>,
    has_pending_cut: bool,
    /// The source and the index of each frame that has been shown.
    shown_frames: HashSet<(usize, usize)>,
}

struct TakeLayer {
    take: PoseTake,
    started_at: f32,
    /// Before the generator's offset and sway.
    placement: Placement,
    /// The latest source frame: its index, pixels and mask.
    decoded: Option<(usize, Frame, Option<Vec<u8>>)>,
}

impl TakeEditor {
    pub(super) fn new(
        library: TakeLibrary,
        style: EditStyle,
        background: Canvas,
        palm_length: f32,
        pose: Pose,
        rng: &mut SeededRng,
    ) -> Self {
        let take = library.0[&pose].choose(rng).expect("a pose in a library has takes").clone();
        let landmarks = take.get_landmarks(take.get_still_index());
        let palm = landmarks.palm_centre();
        let placement = if style.is_one_scene && !style.is_cut_out {
            let cover = Placement::cover_canvas(
                take.source[0].decode_frame().size(),
                palm,
                background.size,
            );
            Placement::new(palm, cover.map_point(palm), cover.scale)
        } else {
            let target = get_centre(background.size) + Point::new(0.0, 0.3 * palm_length);
            Placement::new(palm, target, palm_length / landmarks.palm_length())
        };
        let current = TakeLayer { take, started_at: 0.0, placement, decoded: None };
        Self {
            library,
            style,
            background,
            palm_length,
            current,
            previous: None,
            has_pending_cut: false,
            shown_frames: HashSet::new(),
        }
    }
}

impl HandSource for TakeEditor {
    fn change_pose(&mut self, pose: Pose, time: f32, rng: &mut SeededRng) -> f32 {
        // The takes that have been shown least come first, to avoid repeating frames.
        let Some(takes) = self.library.0.get(&pose) else { return 0.0 };
        let is_unused = |take: &&PoseTake| {
            take.hold.clone().all(|index| !self.shown_frames.contains(&get_frame_id(take, index)))
        };
        let unused: Vec<_> = takes.iter().filter(is_unused).collect();
        let take = unused
            .choose(rng)
            .copied()
            .or_else(|| takes.choose(rng))
            .expect("a pose in a library has takes")
            .clone();
        let (landmarks, old) = (take.get_landmarks(take.get_still_index()), self.current.placement);
        let source = landmarks.palm_centre();
        let placement = match (self.style.is_one_scene, self.style.is_cut_out) {
            (true, true) => Placement { source, ..old },
            (true, false) => Placement { source, target: old.map_point(source), ..old },
            (false, _) => {
                Placement { source, scale: self.palm_length / landmarks.palm_length(), ..old }
            }
        };
        let layer = TakeLayer { take, started_at: time, placement, decoded: None };
        self.previous = Some(std::mem::replace(&mut self.current, layer));
        self.has_pending_cut = true;
        self.style.lead_seconds.max(match self.style.join {
            TakeJoin::Cut => 0.0,
            TakeJoin::CrossFade(duration)
            | TakeJoin::DroppedFrames(duration)
            | TakeJoin::HandFreeFrames(duration) => duration,
        })
    }

    fn get_landmarks(&self, time: f32) -> Landmarks {
        let layer = &self.current;
        layer
            .take
            .get_landmarks(layer.get_source_index(self.style, time))
            .map(|point| layer.placement.map_point(point))
    }

    fn draw_frame(
        &mut self,
        time: f32,
        perturb: &dyn Fn(Placement) -> Placement,
    ) -> Option<(Canvas, FrameLabel)> {
        let (style, elapsed) = (self.style, time - self.current.started_at);
        let mut canvas = self.background.clone();
        let mut opacity = 1.0;
        match (style.join, &mut self.previous) {
            (TakeJoin::DroppedFrames(duration), Some(_)) if elapsed < duration => return None,
            (TakeJoin::HandFreeFrames(duration), Some(previous)) if elapsed < duration => {
                let hand_free =
                    previous.take.source.iter().find(|frame| frame.get_pose().is_none());
                if let Some(frame) = hand_free.filter(|_| !style.is_cut_out) {
                    canvas.draw_image(
                        &frame.decode_frame(),
                        None,
                        perturb(previous.placement),
                        1.0,
                    );
                }
                return Some((canvas, FrameLabel::default()));
            }
            (TakeJoin::CrossFade(duration), Some(previous)) if elapsed < duration => {
                opacity = (elapsed + 0.08) / (duration + 0.08);
                previous.draw_layer(
                    &mut canvas,
                    style,
                    time,
                    perturb,
                    if style.is_cut_out { 1.0 - opacity } else { 1.0 },
                );
            }
            _ => {}
        }
        self.current.draw_layer(&mut canvas, style, time, perturb, opacity);
        let is_edit = std::mem::take(&mut self.has_pending_cut) || opacity < 1.0;
        let frame_id = get_frame_id(&self.current.take, self.current.get_source_index(style, time));
        let is_repeat = !self.shown_frames.insert(frame_id) && style.is_moving;
        Some((
            canvas,
            FrameLabel {
                is_edit,
                is_still: !style.is_moving && !is_edit,
                is_repeat,
                is_checkpoint: false,
            },
        ))
    }
}

impl TakeLayer {
    fn get_source_index(&self, style: EditStyle, time: f32) -> usize {
        if style.is_moving {
            self.take.get_playback_index(time - self.started_at, style.lead_seconds)
        } else {
            self.take.get_still_index()
        }
    }

    fn draw_layer(
        &mut self,
        canvas: &mut Canvas,
        style: EditStyle,
        time: f32,
        perturb: &dyn Fn(Placement) -> Placement,
        opacity: f32,
    ) {
        let index = self.get_source_index(style, time);
        self.decoded.take_if(|(decoded_index, ..)| *decoded_index != index);
        let (_, frame, mask) = self.decoded.get_or_insert_with(|| {
            let frame = self.take.source[index].decode_frame();
            let mask = style
                .is_cut_out
                .then(|| draw_hand_mask(&self.take.get_landmarks(index), frame.size()));
            (index, frame, mask)
        });
        canvas.draw_image(frame, mask.as_deref(), perturb(self.placement), opacity);
    }
}

fn get_frame_id(take: &PoseTake, index: usize) -> (usize, usize) {
    (Arc::as_ptr(&take.source).addr(), index)
}
