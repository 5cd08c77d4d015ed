//! Synthetic hands, animated from pose to pose. They exist only to train and test the judge.

mod raster;
mod shading;
mod skeleton;

use gaptcha_hand::{Landmarks, Point, Pose};
use rand::RngExt;

use self::raster::{GeometryBuffer, HandThickness};
use self::shading::HandShader;
pub(crate) use self::shading::RendererKind;
use self::skeleton::{Articulation, Vector3};
use crate::imaging::{Canvas, Sway};
use crate::random::SeededRng;
use crate::stream::TrackedFrame;

/// One synthetic hand, with random proportions, style and tremor.
pub(crate) struct RenderedHand {
    shader: HandShader,
    thickness: HandThickness,
    palm_width: f32,
    finger_length: f32,
    is_mirrored: bool,
    finger_tremor: Sway,
    wrist_tremor: Sway,
    start: Articulation,
    target: Articulation,
    /// When each part of the hand starts to move to `target`, and for how many seconds.
    schedule: [(f32, f32); 6],
}

impl RenderedHand {
    pub(crate) fn new(
        kind: RendererKind,
        palm_photo: &TrackedFrame,
        pose: Pose,
        rng: &mut SeededRng,
    ) -> Self {
        let articulation = Articulation::sample_for_pose(pose, rng);
        let tremor = rng.random_range(0.005..0.04);
        Self {
            shader: HandShader::sample_style(kind, palm_photo, rng),
            thickness: HandThickness {
                finger_radius: rng.random_range(0.09..0.125),
                taper: rng.random_range(0.7..1.0),
                wrist_radius: rng.random_range(0.22..0.31),
                forearm_fraction: rng.random_range(0.0f32..2.5).min(1.0),
            },
            palm_width: rng.random_range(0.9..1.12),
            finger_length: rng.random_range(0.88..1.08),
            is_mirrored: rng.random(),
            finger_tremor: Sway::new(tremor, tremor, tremor, rng),
            wrist_tremor: Sway::new(tremor, 2.0 * tremor, 0.0, rng),
            start: articulation,
            target: articulation,
            schedule: [(0.0, 1.0); 6],
        }
    }

    /// Starts a transition to `pose` at `time`, which takes about `duration` seconds.
    pub(crate) fn start_transition(
        &mut self,
        pose: Pose,
        time: f32,
        duration: f32,
        rng: &mut SeededRng,
    ) {
        (self.start, self.target) =
            (self.get_articulation(time), Articulation::sample_for_pose(pose, rng));
        self.schedule = [(); 6].map(|()| {
            (time + duration * rng.random_range(0.0..0.3), duration * rng.random_range(0.7..1.0))
        });
    }

    /// The landmarks at `time`, with the palm's centre at the pixel `centre`.
    pub(crate) fn get_landmarks(&self, time: f32, centre: Point, palm_length: f32) -> Landmarks {
        let joints = self.project_joints(time, centre, palm_length);
        Landmarks(std::array::from_fn(|i| Point::new(joints[i][0], joints[i][1])))
    }

    pub(crate) fn draw_hand(
        &self,
        canvas: &mut Canvas,
        time: f32,
        centre: Point,
        palm_length: f32,
    ) {
        let joints = self.project_joints(time, centre, palm_length);
        let buffer =
            GeometryBuffer::rasterize_hand(&joints, palm_length, self.thickness, canvas.size);
        self.shader.draw_hand(
            canvas,
            &buffer,
            &self.get_landmarks(time, centre, palm_length),
            palm_length,
        );
    }

    fn get_articulation(&self, time: f32) -> Articulation {
        let weights = self.schedule.map(|(start, duration)| {
            let t = ((time - start) / duration.max(1e-3)).clamp(0.0, 1.0);
            t * t * (3.0 - 2.0 * t)
        });
        self.start.interpolate(&self.target, weights)
    }

    fn project_joints(
        &self,
        time: f32,
        centre: Point,
        palm_length: f32,
    ) -> [Vector3; Landmarks::COUNT + 1] {
        let mut articulation = self.get_articulation(time);
        articulation.add_curls(self.finger_tremor.get_offsets(time));
        let [roll, pitch, yaw, _] = self.wrist_tremor.get_offsets(time);
        articulation.orientation =
            std::array::from_fn(|i| articulation.orientation[i] + [roll, yaw, pitch][i]);
        let flip = if self.is_mirrored { -1.0 } else { 1.0 };
        let joints = articulation.compute_joints(self.palm_width, self.finger_length);
        joints.map(|[x, y, z]| {
            [centre.x + flip * x * palm_length, centre.y + y * palm_length, z * palm_length]
        })
    }
}
