//! A tracked hand in one frame, and its 21 landmarks.

use serde::Serialize;

use crate::{AppearanceFeatures, Point, Pose, PoseProbabilities};

/// A hand detected in one frame.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Hand {
    /// The landmarks, in frame pixels.
    pub landmarks: Landmarks,
    /// The landmark model's probability that this is a hand.
    pub presence: f32,
    /// The probability that this is the person's right hand.
    pub handedness: f32,
    /// Each finger's flexion, thumb first, from 0 degrees (straight) to 180.
    pub flexion_angles: [f32; 5],
    /// The most probable pose.
    pub pose: Pose,
    /// The pose model's probability for each pose.
    pub pose_probabilities: PoseProbabilities,
    /// Texture statistics, for liveness analysis.
    pub appearance: AppearanceFeatures,
}

impl Hand {
    /// A right hand that shows `pose` with probability 1, for simulations and stored landmarks.
    pub fn new(landmarks: Landmarks, pose: Pose) -> Self {
        Self {
            landmarks,
            presence: 1.0,
            handedness: 1.0,
            flexion_angles: [0.0; 5],
            pose,
            pose_probabilities: PoseProbabilities::one_hot(pose),
            appearance: AppearanceFeatures::default(),
        }
    }

    /// The probability of [`pose`](Self::pose).
    pub fn pose_confidence(&self) -> f32 {
        self.pose_probabilities[self.pose]
    }
}

/// The wrist, then four points along each finger from its base to its tip, thumb first.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Landmarks(pub [Point; Landmarks::COUNT]);

/// One of the five fingers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Finger {
    Thumb,
    Index,
    Middle,
    Ring,
    Little,
}

impl Finger {
    /// Thumb first.
    pub const ALL: [Self; 5] = [Self::Thumb, Self::Index, Self::Middle, Self::Ring, Self::Little];

    /// The indices of the wrist and of this finger's four landmarks, ending at the tip.
    pub const fn chain(self) -> [usize; 5] {
        let base = 1 + 4 * self as usize;
        [0, base, base + 1, base + 2, base + 3]
    }
}

impl Landmarks {
    /// The number of landmarks.
    pub const COUNT: usize = 21;

    /// Where the hand joins the arm.
    pub fn wrist(&self) -> Point {
        self.0[0]
    }

    /// Where a finger joins the palm.
    pub fn knuckle(&self, finger: Finger) -> Point {
        self.0[finger.chain()[1]]
    }

    /// The end of a finger.
    pub fn tip(&self, finger: Finger) -> Point {
        self.0[finger.chain()[4]]
    }

    /// The centroid of the wrist and the knuckles, which finger motion does not move.
    pub fn palm_centre(&self) -> Point {
        Point::mean([0, 5, 9, 13, 17].map(|i| self.0[i]))
    }

    /// From the wrist to the middle knuckle. A palm that leans toward the camera is foreshortened,
    /// so the length implied by its width is used when that is greater.
    pub fn palm_length(&self) -> f32 {
        const LENGTH_PER_WIDTH: f32 = 1.3;
        let width = self.knuckle(Finger::Index).distance(self.knuckle(Finger::Little));
        self.wrist().distance(self.knuckle(Finger::Middle)).max(width * LENGTH_PER_WIDTH)
    }

    /// The top left and bottom right corners of the axis-aligned bounding box.
    pub fn bounds(&self) -> (Point, Point) {
        Point::bounds(self.0)
    }

    /// These landmarks with `transform` applied to each.
    pub fn map(&self, transform: impl FnMut(Point) -> Point) -> Self {
        Self(self.0.map(transform))
    }
}
