//! Image operations that simulate a camera and that compose spoofed frames.

mod camera;
mod canvas;
mod sway;

pub(crate) use self::camera::CameraModel;
pub(crate) use self::canvas::{Canvas, Placement, get_centre};
pub(crate) use self::sway::Sway;
