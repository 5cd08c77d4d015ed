//! Holding a pose, anywhere or in a ring.

use std::time::Duration;

use gaptcha_hand::{Hand, Point, Pose, Size};
use rand::Rng;

use crate::geometry::ViewPoint;
use crate::hint::{PersistentHint, find_finger_hint};
use crate::hold::{PoseEvidence, PoseWindow};
use crate::observation::HandObservation;
use crate::progress::{Hint, Prompt, Ring};
use crate::verdict::StepOutcome;

/// A ring's radius follows the palm's length between these bounds: smaller is harder to hit, both
/// for people and by chance.
const RING_RADIUS_RANGE: [f32; 2] = [0.16, 0.2];
/// How far from the palm a random ring is put, so that the hand has to travel.
const RING_DISTANCE_RANGE: [f32; 2] = [0.28, 0.6];

#[derive(Clone, Debug)]
pub(crate) struct PoseStep {
    pose: Pose,
    ring: Option<Ring>,
    /// The pose left over from before, and each wrong one that has been counted.
    ignored_poses: Vec<Pose>,
    /// Each frame's pose, and whether the palm was where it should be.
    window: PoseWindow<(Pose, bool)>,
    evidence: PoseEvidence,
    finger_hint: PersistentHint,
}

/// A ring at these fractions of the unmirrored frame, or at a random point.
pub(super) fn make_ring(
    centre: Option<[f32; 2]>,
    observation: &HandObservation,
    size: Size,
    rng: &mut impl Rng,
) -> Ring {
    let centre = match centre {
        Some([x, y]) => size.to_view(Point::new(x * size.width as f32, y * size.height as f32)),
        None => observation.palm_target_bounds(size).sample_point_at_distance(
            observation.palm,
            RING_DISTANCE_RANGE,
            rng,
        ),
    };
    Ring {
        centre: [centre.x, centre.y],
        radius: observation.palm_length.clamp(RING_RADIUS_RANGE[0], RING_RADIUS_RANGE[1]),
    }
}

impl PoseStep {
    pub(super) fn new(pose: Pose, ring: Option<Ring>, observation: &HandObservation) -> Self {
        Self {
            pose,
            ring,
            ignored_poses: vec![Pose::None, pose, observation.pose],
            window: PoseWindow::new(),
            evidence: PoseEvidence::new(),
            finger_hint: PersistentHint::default(),
        }
    }

    pub(super) fn set_ring(&mut self, ring: Ring) {
        self.ring = Some(ring);
    }

    pub(super) fn process_frame(
        &mut self,
        timestamp: Duration,
        size: Size,
        hand: Option<&Hand>,
    ) -> StepOutcome {
        let pose = self.evidence.classify_frame(hand);
        let is_inside =
            hand.is_some_and(|hand| self.is_inside_ring(HandObservation::new(hand, size).palm));
        let mismatched_hand = hand.filter(|_| pose != self.pose);
        self.finger_hint
            .update(timestamp, mismatched_hand.and_then(|hand| find_finger_hint(self.pose, hand)));
        self.window.push(timestamp, (pose, is_inside));
        if pose == self.pose && self.get_progress() >= 1.0 {
            StepOutcome::Done
        } else if !self.ignored_poses.contains(&pose) && self.is_held(pose) {
            self.ignored_poses.push(pose);
            StepOutcome::WrongPose
        } else {
            StepOutcome::Pending
        }
    }

    pub(super) fn get_prompt(&self) -> (Prompt, f32) {
        (Prompt::Pose { pose: self.pose, ring: self.ring }, self.get_progress())
    }

    pub(super) fn get_hint(&self) -> Option<Hint> {
        if self.is_held(self.pose) {
            self.ring.map(|_| Hint::MoveToRing)
        } else {
            self.finger_hint.get_hint()
        }
    }

    fn is_inside_ring(&self, palm: ViewPoint) -> bool {
        self.ring.is_none_or(|Ring { centre: [x, y], radius }| {
            palm.distance(ViewPoint::new(x, y)) <= radius
        })
    }

    fn is_held(&self, pose: Pose) -> bool {
        self.window.hold_progress(|&(sample, _)| sample == pose) >= 1.0
    }

    fn get_progress(&self) -> f32 {
        self.window.hold_progress(|&sample| sample == (self.pose, true))
    }
}
