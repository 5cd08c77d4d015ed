//! A client that reads each prompt and produces a matching frame.

use gaptcha_hand::{Finger, InView, Landmarks, Point, Pose, Size};
use rand::RngExt;
use serde_json::Value;

use crate::imaging::{CameraModel, Canvas, Placement, Sway, get_centre};
use crate::random::SeededRng;
use crate::render::RenderedHand;
use crate::stream::FrameLabel;

/// Seconds without progress after which the pose is shown again, with another take.
const RETRY_TIMEOUT_SECONDS: f32 = 0.7;

/// Something that can show a hand in a requested pose.
pub(super) trait HandSource {
    /// Starts to change to `pose` at `time`, and returns the seconds that the change takes.
    fn change_pose(&mut self, pose: Pose, time: f32, rng: &mut SeededRng) -> f32;

    /// The landmarks on the canvas, before any perturbation.
    fn get_landmarks(&self, time: f32) -> Landmarks;

    /// The frame at `time`, or none if it is dropped. `perturb` moves the hand.
    fn draw_frame(
        &mut self,
        time: f32,
        perturb: &dyn Fn(Placement) -> Placement,
    ) -> Option<(Canvas, FrameLabel)>;
}

/// What the latest progress report requests.
#[derive(Clone, Copy, Default)]
pub(crate) struct Instruction {
    pub(crate) step: u64,
    pub(crate) pose: Option<Pose>,
    /// The ring's centre or the rabbit's position.
    pub(crate) target: Option<Point<InView>>,
    pub(crate) is_chase: bool,
    pub(crate) has_progress: bool,
}

pub(crate) struct SpoofGenerator {
    source: Box<dyn HandSource>,
    size: Size,
    camera: CameraModel,
    /// Whether each frame has a new random camera model.
    is_flickering: bool,
    /// The largest random translation of a frame, in pixels.
    jitter: f32,
    sway: Sway,
    reaction_seconds: f32,
    /// The time constant of the approach to a ring.
    approach_seconds: f32,
    /// The translation that brings the hand to its targets.
    offset: Point,
    pose: Pose,
    time: f32,
    /// The current step, and when it was first seen.
    step: (u64, f32),
    retry_at: f32,
}

/// A [`RenderedHand`] over a fixed background.
pub(super) struct RenderedSource {
    pub(super) hand: RenderedHand,
    pub(super) background: Canvas,
    pub(super) palm_length: f32,
    /// The range of a transition's duration, in seconds.
    pub(super) transition_seconds: [f32; 2],
}

impl Instruction {
    /// Parses the `progress` object of the wire protocol.
    pub(crate) fn from_progress(progress: &Value) -> Self {
        let prompt = &progress["prompt"];
        let is_chase = prompt["kind"] == "chase";
        let has_started = |hop: &&Value| hop["start"].as_u64() <= progress["now"].as_u64();
        let hop = prompt["hops"].as_array().and_then(|hops| hops.iter().rfind(has_started));
        let target = hop.map_or(&prompt["ring"]["centre"], |hop| &hop["to"]);
        Self {
            step: progress["step"].as_u64().unwrap_or_default(),
            pose: if is_chase {
                Some(Pose::One)
            } else {
                prompt["pose"].as_str().and_then(|name| name.parse().ok())
            },
            target: target[0]
                .as_f64()
                .zip(target[1].as_f64())
                .map(|(x, y)| Point::new(x as f32, y as f32)),
            is_chase,
            has_progress: progress["done"].as_f64().is_some_and(|done| done > 0.0),
        }
    }
}

impl SpoofGenerator {
    pub(super) fn new(
        source: Box<dyn HandSource>,
        size: Size,
        pose: Pose,
        rng: &mut SeededRng,
    ) -> Self {
        let unrest = rng.random_range(-0.3f32..1.0).max(0.0);
        Self {
            source,
            size,
            camera: CameraModel::sample_degradation(rng),
            is_flickering: rng.random_bool(0.1),
            jitter: rng.random_range(-12.0f32..3.0).max(0.0),
            sway: Sway::new(8.0 * unrest, 0.06 * unrest, 0.05 * unrest, rng),
            reaction_seconds: rng.random_range(0.0..0.5),
            approach_seconds: rng.random_range(0.08..0.3),
            offset: Point::default(),
            pose,
            time: 0.0,
            step: (0, 0.0),
            retry_at: RETRY_TIMEOUT_SECONDS,
        }
    }

    /// Removes the degradations, for footage that will be degraded when it is edited.
    pub(crate) fn use_ideal_camera(&mut self) {
        (self.camera, self.is_flickering, self.jitter) = (CameraModel::IDEAL, false, 0.0);
    }

    /// The JPEG to send at `time`, if any.
    pub(crate) fn generate_frame(
        &mut self,
        time: f32,
        instruction: Instruction,
        rng: &mut SeededRng,
    ) -> Option<(Vec<u8>, FrameLabel)> {
        let interval = time - std::mem::replace(&mut self.time, time);
        if instruction.step != self.step.0 || instruction.pose.is_none() {
            self.step = (instruction.step, time);
        }
        let is_reacting = instruction.pose.is_none() || time - self.step.1 < self.reaction_seconds;
        if is_reacting || instruction.has_progress {
            self.retry_at = self.retry_at.max(time + RETRY_TIMEOUT_SECONDS);
        }
        if !is_reacting {
            self.follow_instruction(instruction, interval, rng);
        }
        let jitter =
            Point::new(rng.random_range(-1.0..1.0), rng.random_range(-1.0..1.0)) * self.jitter;
        let perturb = |placement: Placement| {
            self.sway.perturb_placement(
                Placement { target: placement.target + self.offset + jitter, ..placement },
                time,
            )
        };
        let (canvas, label) = self.source.draw_frame(time, &perturb)?;
        if self.is_flickering {
            self.camera = CameraModel::sample_degradation(rng);
        }
        Some((self.camera.capture_jpeg(canvas, rng), label))
    }

    fn follow_instruction(&mut self, instruction: Instruction, interval: f32, rng: &mut SeededRng) {
        if let Some(pose) =
            instruction.pose.filter(|&pose| pose != self.pose || self.time > self.retry_at)
        {
            let duration = self.source.change_pose(pose, self.time, rng);
            let travel_seconds = instruction.target.map_or(0.0, |_| 2.0 * self.approach_seconds);
            (self.pose, self.retry_at) =
                (pose, self.time + duration + travel_seconds + RETRY_TIMEOUT_SECONDS);
        }
        let Some(target) = instruction.target else { return };
        let landmarks = self.source.get_landmarks(self.time);
        let (point, time_constant) = if instruction.is_chase {
            (landmarks.tip(Finger::Index), self.approach_seconds.clamp(0.12, 0.2))
        } else {
            (landmarks.palm_centre(), self.approach_seconds)
        };
        let error = self.size.to_frame(target) - (point + self.offset);
        self.offset = self.offset + error * (1.0 - (-interval / time_constant).exp());
    }
}

impl RenderedSource {
    fn get_placement(&self) -> Placement {
        let target = get_centre(self.background.size) + Point::new(0.0, 0.3 * self.palm_length);
        Placement::new(Point::default(), target, self.palm_length)
    }
}

impl HandSource for RenderedSource {
    fn change_pose(&mut self, pose: Pose, time: f32, rng: &mut SeededRng) -> f32 {
        let duration = rng.random_range(self.transition_seconds[0]..=self.transition_seconds[1]);
        self.hand.start_transition(pose, time, duration, rng);
        duration
    }

    fn get_landmarks(&self, time: f32) -> Landmarks {
        self.hand.get_landmarks(time, self.get_placement().target, self.palm_length)
    }

    fn draw_frame(
        &mut self,
        time: f32,
        perturb: &dyn Fn(Placement) -> Placement,
    ) -> Option<(Canvas, FrameLabel)> {
        let (mut canvas, placement) = (self.background.clone(), perturb(self.get_placement()));
        self.hand.draw_hand(&mut canvas, time, placement.target, placement.scale);
        Some((canvas, FrameLabel::default()))
    }
}
