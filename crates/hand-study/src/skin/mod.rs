//! The GAPTCHA paper's tracker (section 4), which finds a hand by its colour and outline. No neural
//! network runs before the GA-MLP.
//!
//! The stages are those of the paper's figures 4 and 5: a skin filter (`color`), a median filter and
//! a dilation (`mask`), a contour around a palm (`contour`), its convex hull and defects (`hull`), and
//! fingertips (`fingers`). The paper runs them once and takes the largest contour. Here `search` runs
//! them for several colour ranges, and takes the contour that `candidate` scores highest.

mod candidate;
mod color;
mod contour;
mod fingers;
mod hull;
mod mask;
mod model;
mod panels;
mod search;
mod stages;
#[cfg(test)]
mod tests;

pub use self::model::SkinModel;
pub(crate) use self::panels::draw_skin_stages;
pub(crate) use self::search::SkinTrackingState;
pub use self::stages::SkinHand;
