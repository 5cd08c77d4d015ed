//! A hand in view coordinates, and the bounds within which targets are placed for it.

use gaptcha_hand::{Finger, Hand, Pose, Size};

use crate::geometry::{Rect, ViewPoint};

/// What the steps need to know about a hand in one frame.
#[derive(Clone, Copy, Debug)]
pub(crate) struct HandObservation {
    pub(crate) pose: Pose,
    pub(crate) palm: ViewPoint,
    pub(crate) fingertip: ViewPoint,
    pub(crate) palm_length: f32,
}

/// Margins grow with the palm's length up to this value, in short sides. Without the cap, a very
/// large hand would shrink the target bounds to a point.
const MAX_PALM_LENGTH: f32 = 0.3;
/// Minimum distance of a target from the edges, in short sides, so that it is not clipped.
const MIN_EDGE_MARGIN: f32 = 0.15;
/// Maximum offset of a target from the hand, in short sides: an arm's reach without leaning.
const MAX_TARGET_OFFSET: ViewPoint = ViewPoint::new(0.6, 0.5);

impl HandObservation {
    pub(crate) fn new(hand: &Hand, size: Size) -> Self {
        Self {
            pose: hand.pose,
            palm: size.to_view(hand.landmarks.palm_centre()),
            fingertip: size.to_view(hand.landmarks.tip(Finger::Index)),
            palm_length: hand.landmarks.palm_length() / size.short_side(),
        }
    }

    /// Positions of the palm that keep every finger in the frame.
    pub(crate) fn palm_target_bounds(&self, size: Size) -> Rect {
        self.compute_target_bounds(size, self.palm, [0.8, 1.3, 0.6])
    }

    /// Positions of the raised index fingertip that keep the palm in the frame.
    pub(crate) fn fingertip_target_bounds(&self, size: Size) -> Rect {
        self.compute_target_bounds(size, self.fingertip, [0.7, 0.2, 1.7])
    }

    /// The margins are in palm lengths: beside, above and below.
    fn compute_target_bounds(&self, size: Size, origin: ViewPoint, margins: [f32; 3]) -> Rect {
        let [side, above, below] = margins
            .map(|margin| (margin * self.palm_length.min(MAX_PALM_LENGTH)).max(MIN_EDGE_MARGIN));
        let view = Rect {
            min: ViewPoint::new(side, above),
            max: size.view_extent() - ViewPoint::new(side, below),
        };
        let centre = view.clamp_point(origin);
        Rect {
            min: view.clamp_point(centre - MAX_TARGET_OFFSET),
            max: view.clamp_point(centre + MAX_TARGET_OFFSET),
        }
    }
}
