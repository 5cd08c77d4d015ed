//! Simulations on landmarks alone: they measure the steps, with the liveness checks off.

mod blind_finger;
pub(crate) mod chase;
mod finger_trace;
#[path = "../../../../crates/challenge/tests/challenge/fixtures.rs"]
mod fixtures;
pub(crate) mod slideshow;
mod visitor;

use gaptcha_hand::Frame;

use self::fixtures::{ViewPoint, make_blank_frame};

/// A frame shape and a hand size, which together determine the area for targets.
struct CameraSetup {
    name: &'static str,
    frame: Frame,
    palm_length: f32,
}

impl CameraSetup {
    /// The last has the smallest area that a client can cause.
    fn list_all() -> [Self; 3] {
        let camera = |name, width, height, palm_length| Self {
            name,
            frame: make_blank_frame(width, height, 128),
            palm_length,
        };
        [
            camera("webcam", 480, 360, 0.16),
            camera("phone", 360, 480, 0.28),
            camera("square", 360, 360, 0.3),
        ]
    }

    fn compute_centre(&self) -> ViewPoint {
        self.frame.size().view_extent() / 2.0
    }
}
