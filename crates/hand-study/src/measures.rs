//! The hand measurements that both trackers produce.

use gaptcha_hand::{Finger, Landmarks, Point};

/// What the GAPTCHA paper measures on a hand.
#[derive(Clone, Copy, Debug)]
pub struct HandMeasures {
    /// The palm's centre.
    pub centre: Point,
    /// The palm's length in pixels.
    pub palm: f32,
    /// From the centre to each fingertip, thumb first, in palm lengths.
    pub distances: [f32; 5],
    /// How far the thumb's tip is above the centre, in palm lengths.
    pub thumb_height: f32,
    /// Each finger's bend, in degrees.
    pub bend: [f32; 5],
}

impl HandMeasures {
    pub(crate) fn from_landmarks(hand: &Landmarks, bend: [f32; 5]) -> Self {
        let (centre, palm) = (hand.palm_centre(), hand.palm_length().max(1e-6));
        let distances = Finger::ALL.map(|finger| hand.tip(finger).distance(centre) / palm);
        Self {
            centre,
            palm,
            distances,
            thumb_height: (centre - hand.tip(Finger::Thumb)).y / palm,
            bend,
        }
    }

    /// Scales the bend angles to the range 0 to 1.
    pub(crate) fn normalize_bend(&self) -> [f32; 5] {
        self.bend.map(|degrees| degrees / 180.0)
    }
}
