//! One contour that may be a hand, and its score.

use gaptcha_hand::Point;

use super::color::{
    ColorPlanes, ColorRange, SkinColor, compute_color_distance, compute_distance_to_skin,
};
use super::contour::{HandContour, MAX_HAND_RADIUS};
use super::fingers::{FingerMatch, MAX_BEARING, MIN_DEFECT_DEPTH, match_fingers};
use super::hull::{ConvexityDefect, compute_cross_product, find_defects};
use super::mask::{BinaryMask, Circle};

// The weights of the score's terms. The first three are rewards, and the others are penalties.
const EDGE_WEIGHT: f32 = 8.0;
const FINGER_WEIGHT: f32 = 1.0;
const SIZE_WEIGHT: f32 = 3.2;
const CLIPPING_WEIGHT: f32 = 15.0;
const ROUGHNESS_WEIGHT: f32 = 9.0;
const MATCH_COST_WEIGHT: f32 = 0.22;
const DEFECT_WEIGHT: f32 = 0.25;
const COLOR_WEIGHT: f32 = 0.06;
const LEAK_WEIGHT: f32 = 8.0;

/// The palm radius in pixels at which the size term is zero, and the term's maximum. Without the
/// term a fingertip passes for a fist; without the maximum, any wall wins.
const REFERENCE_PALM_RADIUS: f32 = 20.0;
const MAX_LOG_SIZE: f32 = 0.4;
/// The cap on the finger match's cost, so that a hand in an unknown pose is still found.
const MAX_MATCH_COST: f32 = 12.0;
/// An open hand has four defects between its fingers, two at the wrist, and perhaps one more.
const MAX_HAND_DEFECT_COUNT: usize = 7;
/// The colour difference across a contour, in levels, that counts as half an edge.
const HALF_EDGE_CONTRAST: f32 = 22.0;
/// The distance in pixels at which colours are sampled on each side of a contour.
const EDGE_SAMPLE_DISTANCE: f32 = 2.5;

/// A contour with its fingers, and the colour range that produced it.
pub(super) struct HandCandidate {
    pub range: ColorRange,
    pub palm_color: SkinColor,
    pub contour: HandContour,
    pub defects: Vec<ConvexityDefect>,
    pub fingers: FingerMatch,
    /// Higher for a more hand-like shape whose boundary follows edges of the image.
    pub score: f32,
}

impl HandCandidate {
    /// Analyses the contour of `mask` around `palm`. Returns `None` if it is the boundary of a hole.
    pub(super) fn analyse(
        planes: &ColorPlanes,
        range: ColorRange,
        mask: &BinaryMask,
        palm: Circle,
    ) -> Option<Self> {
        let contour = HandContour::trace(mask, palm);
        let points = &contour.points;
        let edges = points.array_windows();
        if edges.map(|&[a, b]| compute_cross_product(palm.centre, a, b)).sum::<f32>() <= 0.0 {
            return None;
        }
        let defects =
            find_defects(points, 0..=points.len() - 1, (MIN_DEFECT_DEPTH * palm.radius).max(1.5));
        let fingers = match_fingers(&contour, &defects);
        let palm_color = planes.compute_median_color(palm.centre, 0.9 * palm.radius);

        let (edge_strength, clipped_fraction) = measure_boundary(planes, mask, &contour);
        let size = (palm.radius / REFERENCE_PALM_RADIUS).ln().min(MAX_LOG_SIZE);
        let score =
            EDGE_WEIGHT * edge_strength + FINGER_WEIGHT * fingers.evidence + SIZE_WEIGHT * size
                - CLIPPING_WEIGHT * clipped_fraction
                - ROUGHNESS_WEIGHT * compute_roughness(&contour)
                - MATCH_COST_WEIGHT * fingers.cost.min(MAX_MATCH_COST)
                - DEFECT_WEIGHT * defects.len().saturating_sub(MAX_HAND_DEFECT_COUNT) as f32
                - COLOR_WEIGHT * compute_distance_to_skin(palm_color)
                - LEAK_WEIGHT * compute_color_leak(planes, &contour, palm_color);
        Some(Self { range, palm_color, contour, defects, fingers, score })
    }
}

/// Returns the mean edge strength along the contour, from 0 to 1, and the fraction of the contour
/// that is clipped by the image's border or [`MAX_HAND_RADIUS`]. The wrist counts towards neither.
fn measure_boundary(planes: &ColorPlanes, mask: &BinaryMask, contour: &HandContour) -> (f32, f32) {
    let (mut strength, mut edge_count, mut clipped_count) = (0.0, 0_usize, 0_usize);
    for (point, outward) in contour.list_normals().step_by(2) {
        let is_near_wrist = contour.compute_bearing(point).abs() > MAX_BEARING;
        if is_near_wrist && mask.is_on_border(point) {
            continue;
        }
        if mask.is_on_border(point)
            || contour.compute_reach(point) > MAX_HAND_RADIUS - 2.0 / contour.palm.radius
        {
            clipped_count += 1;
            continue;
        }
        // Dilation has moved the contour one pixel outwards.
        let edge = point + Point::new(0.5, 0.5) - outward * 0.5;
        let [inside, outside] = [-1.0, 1.0]
            .map(|side| planes.get_color(edge + outward * (side * EDGE_SAMPLE_DISTANCE)));
        let contrast = compute_color_distance(inside, outside).powi(2);
        strength += contrast / (contrast + HALF_EDGE_CONTRAST.powi(2));
        edge_count += 1;
    }
    (
        strength / edge_count.max(1) as f32,
        clipped_count as f32 / (edge_count + clipped_count).max(1) as f32,
    )
}

/// The fraction by which the contour is longer at a fine scale than at the scale of a finger.
fn compute_roughness(contour: &HandContour) -> f32 {
    let compute_length = |step: usize| {
        let pairs = contour.points.iter().zip(contour.points.iter().cycle().skip(step));
        pairs.map(|(a, b)| a.distance(*b)).sum::<f32>() / step as f32
    };
    compute_length(3) / compute_length((0.5 * contour.palm.radius).max(6.0) as usize).max(1.0) - 1.0
}

/// Compares the two sides of the contour with `palm_color`: 0 if only the inside has that colour,
/// and 1 if only the outside has. It is high where the mask takes in shadow or misses skin.
fn compute_color_leak(planes: &ColorPlanes, contour: &HandContour, palm_color: SkinColor) -> f32 {
    let sample_distance = (0.15 * contour.palm.radius).max(3.0);
    let (mut total, mut count) = (0.0, 0_usize);
    for (point, outward) in contour.list_normals().step_by(4) {
        let [inside, outside] = [-sample_distance, sample_distance].map(|offset| {
            compute_color_distance(palm_color, planes.get_color(point + outward * offset))
        });
        total += inside / (inside + outside + 1.0);
        count += 1;
    }
    total / count.max(1) as f32
}
