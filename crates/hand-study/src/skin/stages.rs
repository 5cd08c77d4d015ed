//! From a frame to a hand: scaling, the search, and the GA-MLP's reading of the fingertips.

use gaptcha_hand::{Frame, Point, Pose};
use gaptcha_nn::argmax;
use image::RgbImage;
use image::imageops::{self, FilterType};

use super::candidate::HandCandidate;
use super::color::{ColorPlanes, ColorRange};
use super::mask::Circle;
use super::model::SkinModel;
use super::search::SkinTrackingState;
use crate::HandMeasures;
use crate::photo::to_image;

/// The long side of the working image, which the filters' sizes suit.
const WORKING_SIDE: f32 = 320.0;
/// Small images are enlarged by at most this, so that the filters keep the gaps between fingers.
const MAX_ENLARGEMENT: f32 = 2.0;
/// The length of a palm from wrist to knuckles, in palm radii.
const PALM_LENGTH: f32 = 2.1;
/// The distances of curled fingertips, which no contour shows, in palm lengths.
const CURLED_DISTANCES: [f32; 5] = [0.25, 0.15, 0.2, 0.25, 0.2];
/// The height of the thumb above the palm's centre in an upright hand, in palm lengths. The
/// measured height is used only for a lone thumb, so that other poses do not depend on the hand's
/// rotation.
const NEUTRAL_THUMB_HEIGHT: f32 = 0.35;
/// The `[min, max]` distance of each extended fingertip, in palm lengths. Contours are noisier than
/// the landmarks that the model is trained on, and it predicts `none` outside these ranges.
const EXTENDED_DISTANCES: [[f32; 2]; 5] =
    [[0.95, 1.05], [1.3, 1.45], [1.38, 1.45], [1.25, 1.45], [1.0, 1.12]];
/// The typical reach of the longest extended finger, in palm radii. The inscribed circle varies
/// with the thumb and the mask, so that finger gives the scale where there is one.
const LONGEST_FINGER_REACH: f32 = 2.95;

/// A hand that the skin tracker found.
#[derive(Clone, Debug)]
pub struct SkinHand {
    /// The tips of the extended fingers, from the frame's left.
    pub tips: Vec<Point>,
    /// The palm, the tips' distances to it, and the bend angles that the GA-MLP predicts from them.
    pub measures: HandMeasures,
    /// The pose that the GA-MLP predicts.
    pub pose: Pose,
    /// The GA-MLP's output for each of [`Pose::ALL`].
    pub outputs: Vec<f32>,
    /// The chosen colour range and palm, from which the stages can be drawn.
    pub(super) selection: (ColorRange, Circle),
}

impl SkinTrackingState {
    /// Finds the hand in the next `frame` of a stream, or in a still image if the state is new.
    pub(crate) fn track_hand(&mut self, frame: &Frame, model: &SkinModel) -> Option<SkinHand> {
        let (image, scale) = resize_to_working_size(frame);
        let HandCandidate { range, contour, fingers, .. } =
            self.find_hand(ColorPlanes::new(&image))?;
        let reaches = fingers.tips[1..4].iter().flatten().map(|&tip| contour.compute_reach(tip));
        let size_ratio = reaches.reduce(f32::max).map_or(1.0, |reach| reach / LONGEST_FINGER_REACH);
        let palm_length = PALM_LENGTH * size_ratio * contour.palm.radius;
        let offsets: [Option<Point>; 5] = std::array::from_fn(|finger| {
            let offset = (fingers.tips[finger]? - contour.palm.centre) / palm_length;
            let [min, max] = EXTENDED_DISTANCES[finger];
            Some(offset * (offset.length().clamp(min, max) / offset.length()))
        });
        let mut measures = HandMeasures {
            centre: contour.palm.centre * scale,
            palm: palm_length * scale,
            distances: std::array::from_fn(|finger| {
                offsets[finger].map_or(CURLED_DISTANCES[finger], Point::length)
            }),
            thumb_height: match offsets {
                [Some(thumb), None, None, None, None] => -thumb.y,
                _ => NEUTRAL_THUMB_HEIGHT,
            },
            bend: [0.0; 5],
        };
        let (bend, outputs) = model.predict(&measures);
        measures.bend = bend;
        let mut tips: Vec<Point> = fingers.tips.iter().flatten().map(|&tip| tip * scale).collect();
        tips.sort_by(|a, b| a.x.total_cmp(&b.x));
        Some(SkinHand {
            tips,
            measures,
            pose: Pose::ALL[argmax(&outputs)],
            outputs,
            selection: (range, contour.palm),
        })
    }
}

/// Returns the working image, and the frame's pixels per pixel of it.
pub(super) fn resize_to_working_size(frame: &Frame) -> (RgbImage, f32) {
    let image = to_image(frame);
    let scale =
        (image.width().max(image.height()) as f32 / WORKING_SIDE).max(MAX_ENLARGEMENT.recip());
    let [width, height] =
        [image.width(), image.height()].map(|side| ((side as f32 / scale) as u32).max(1));
    if scale < 1.0 {
        (imageops::resize(&image, width, height, FilterType::CatmullRom), scale)
    } else {
        (imageops::thumbnail(&image, width, height), scale)
    }
}
