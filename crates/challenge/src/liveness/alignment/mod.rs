//! Image alignment: greyscale patches, affine warps and Lucas-Kanade template matching.
//!
//! Everything is addressed in view coordinates, so frames of different sizes can be compared.

mod patch;
mod template;
mod warp;

pub(super) use self::patch::{GrayPatch, QuantizedPatch};
pub(super) use self::template::{Alignment, PairMoments, Template, compute_blend_distance};
pub(super) use self::warp::AffineWarp;
