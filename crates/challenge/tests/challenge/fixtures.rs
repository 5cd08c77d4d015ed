//! A hand that is only landmarks, for judging steps without a tracker. The benchmarks share it.

use gaptcha_hand::{Frame, Hand, InView, Landmarks, Point, Pose, Size};

pub(crate) type ViewPoint = Point<InView>;

/// Where the index fingertip is from the palm's centre, in palm lengths.
pub(crate) const FINGERTIP_OFFSET: ViewPoint = ViewPoint::new(-0.3, -1.1);

/// An upright hand whose palm is at `palm` and `length` long, both in the view.
pub(crate) fn make_hand(pose: Pose, palm: ViewPoint, length: f32, size: Size) -> Hand {
    let mut points = [ViewPoint::new(0.0, 0.0); Landmarks::COUNT];
    points[0] = ViewPoint::new(0.0, 0.8);
    for (knuckle, x) in [(5, -0.3), (9, 0.0), (13, 0.1), (17, 0.2)] {
        points[knuckle] = ViewPoint::new(x, -0.2);
    }
    points[8] = FINGERTIP_OFFSET;
    let landmarks = Landmarks(points.map(|point| size.to_frame(palm + point * length)));
    Hand::new(landmarks, pose)
}

/// A frame of one grey `intensity`.
pub(crate) fn make_blank_frame(width: u32, height: u32, intensity: u8) -> Frame {
    Frame::new(Size { width, height }, vec![intensity; (width * height * 3) as usize])
}
