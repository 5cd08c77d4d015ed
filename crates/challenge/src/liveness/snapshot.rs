//! What the analysis keeps of a frame that shows a hand: a few thousand grey levels.

use gaptcha_hand::{Finger, Frame, Hand, Landmarks};

use super::alignment::{AffineWarp, Alignment, GrayPatch, Template};
use crate::geometry::ViewPoint;

/// Cells along a palm in the hand patch. More resolve more texture, and more noise.
const CELLS_PER_PALM: f32 = 24.0;
/// Palm lengths of margin in the hand patch, for filtering and alignment.
const HAND_MARGIN: f32 = 0.35;
/// Cells in a thumbnail of the whole frame: 60 by 45 for a webcam.
const THUMBNAIL_CELL_COUNT: f32 = 2700.0;
/// Palm lengths around the hand that do not count as background.
const BACKGROUND_CLEARANCE: f32 = 0.4;
/// Thumbnail cells between background samples.
const BACKGROUND_STRIDE: f32 = 2.5;
/// Samples along each side of the box around the hand.
const OUTLINE_GRID_SIZE: usize = 16;

pub(super) type JointPositions = [ViewPoint; Landmarks::COUNT];

#[derive(Debug)]
pub(super) struct HandSnapshot {
    pub(super) seconds: f32,
    pub(super) joints: JointPositions,
    pub(super) palm_centre: ViewPoint,
    pub(super) palm_length: f32,
    /// The skin's red and blue as fractions of its red, green and blue.
    pub(super) chromaticity: [f32; 2],
    /// The high-pass image of the hand; none if too little of it is in the frame.
    pub(super) hand_patch: Option<GrayPatch>,
    /// Samples of the hand's interior; none if it is blank.
    pub(super) hand_template: Option<Template>,
    pub(super) thumbnail: Option<GrayPatch>,
    /// A grid over the hand and its surroundings, which covers its outline and the wrist.
    pub(super) outline_points: Vec<ViewPoint>,
    pub(super) background_points: Vec<ViewPoint>,
    background_patch: Option<GrayPatch>,
    background_template: Option<Template>,
}

/// The whole frame, blurred; none if the frame is too small or too elongated.
pub(super) fn make_thumbnail(frame: &Frame) -> Option<GrayPatch> {
    let extent = frame.size().view_extent();
    let cell_size = (extent.x * extent.y / THUMBNAIL_CELL_COUNT).sqrt();
    Some(
        GrayPatch::crop_and_downsample(frame, ViewPoint::default(), extent, cell_size)?
            .apply_blur(1),
    )
}

impl HandSnapshot {
    pub(super) fn new(
        seconds: f32,
        frame: &Frame,
        hand: &Hand,
        thumbnail: Option<GrayPatch>,
    ) -> Self {
        let size = frame.size();
        let joints = hand.landmarks.0.map(|point| size.to_view(point));
        let palm_length = (hand.landmarks.palm_length() / size.short_side()).max(0.01);
        let get_bounds = |margin: f32| {
            let ((min, max), margin) =
                (ViewPoint::bounds(joints), ViewPoint::new(margin, margin) * palm_length);
            (min - margin, max + margin)
        };

        let (min, max) = get_bounds(HAND_MARGIN);
        let interior_points = list_interior_points(&joints, palm_length);
        let cell_size = palm_length.max(min.distance(max) / 5.0) / CELLS_PER_PALM;
        let hand_patch = GrayPatch::crop_and_downsample(frame, min, max, cell_size)
            .map(|patch| patch.apply_blur(1).apply_high_pass(3));

        let (min, max) = get_bounds(BACKGROUND_CLEARANCE);
        let stride = BACKGROUND_STRIDE * thumbnail.as_ref().map_or(1.0, GrayPatch::cell_size);
        let extent = size.view_extent();
        let background_points: Vec<_> = iter_grid(
            ViewPoint::default(),
            extent,
            [extent.x, extent.y].map(|length| (length / stride) as usize),
        )
        .filter(|point| point.x < min.x || point.x > max.x || point.y < min.y || point.y > max.y)
        .collect();
        let background_patch = thumbnail.as_ref().map(|patch| patch.apply_high_pass(8));

        Self {
            seconds,
            joints,
            palm_centre: size.to_view(hand.landmarks.palm_centre()),
            palm_length,
            chromaticity: measure_chromaticity(frame, &interior_points),
            hand_template: hand_patch
                .as_ref()
                .and_then(|patch| Template::new(patch, &interior_points)),
            hand_patch,
            thumbnail,
            outline_points: iter_grid(min, max, [OUTLINE_GRID_SIZE; 2]).collect(),
            background_template: background_patch
                .as_ref()
                .and_then(|patch| Template::new(patch, &background_points)),
            background_points,
            background_patch,
        }
    }

    /// Aligns this hand to `patch`, starting from its `joints`, from no motion, or from `guess`.
    pub(super) fn align_hand(
        &self,
        patch: Option<&GrayPatch>,
        joints: &JointPositions,
        guess: Option<AffineWarp>,
    ) -> Alignment {
        let by_landmarks = AffineWarp::fit_similarity(&self.joints, joints);
        match (&self.hand_template, patch) {
            (Some(template), Some(patch)) => template.align_to(
                patch,
                by_landmarks,
                guess.into_iter().chain([AffineWarp::IDENTITY]),
            ),
            _ => Alignment::new_unmatched(by_landmarks),
        }
    }

    /// Aligns this background to that of `other`; none if it is blank or hidden by the hand.
    pub(super) fn align_background(&self, other: &Self) -> Option<Alignment> {
        let with_hand = AffineWarp::from_translation(other.palm_centre - self.palm_centre);
        Some(self.background_template.as_ref()?.align_to(
            other.background_patch.as_ref()?,
            AffineWarp::IDENTITY,
            [with_hand],
        ))
    }

    /// The thumbnail's intensities where `warp` maps `points`.
    pub(super) fn sample_thumbnail(&self, points: &[ViewPoint], warp: AffineWarp) -> Vec<f32> {
        self.thumbnail.as_ref().map(|patch| patch.sample_warped(points, warp)).unwrap_or_default()
    }

    /// The mean distance, in palm lengths, between `joints` and this hand's after a similarity fit.
    pub(super) fn measure_shape_distance(&self, joints: &JointPositions) -> f32 {
        let warp = AffineWarp::fit_similarity(joints, &self.joints);
        self.average_distance(|index| (self.joints[index], warp.map_point(joints[index])))
    }

    /// The mean distance, in palm lengths, between this hand's joints under two warps.
    pub(super) fn measure_warp_distance(&self, a: AffineWarp, b: AffineWarp) -> f32 {
        self.average_distance(|index| {
            (a.map_point(self.joints[index]), b.map_point(self.joints[index]))
        })
    }

    fn average_distance(&self, get_pair: impl Fn(usize) -> (ViewPoint, ViewPoint)) -> f32 {
        let sum: f32 = (0..Landmarks::COUNT).map(get_pair).map(|(a, b)| a.distance(b)).sum();
        sum / (Landmarks::COUNT as f32 * self.palm_length)
    }
}

/// The centres of the cells of a grid with `[columns, rows]`.
fn iter_grid(
    min: ViewPoint,
    max: ViewPoint,
    [columns, rows]: [usize; 2],
) -> impl Iterator<Item = ViewPoint> {
    let (left, right) = (
        subdivide_line(min, ViewPoint::new(min.x, max.y), rows),
        ViewPoint::new(max.x - min.x, 0.0),
    );
    left.flat_map(move |start| subdivide_line(start, start + right, columns))
}

fn subdivide_line(from: ViewPoint, to: ViewPoint, count: usize) -> impl Iterator<Item = ViewPoint> {
    (0..count).map(move |index| from + (to - from) * ((index as f32 + 0.5) / count as f32))
}

/// Points on the palm and along the middle of each finger, clear of the hand's outline.
fn list_interior_points(joints: &JointPositions, palm_length: f32) -> Vec<ViewPoint> {
    let mut points = Vec::new();
    for finger in Finger::ALL {
        for bone in finger.chain()[1..].array_windows() {
            let [from, to] = bone.map(|joint| joints[joint]);
            let tangent = (to - from) * (0.025 * palm_length / to.distance(from).max(f32::EPSILON));
            let normal = ViewPoint::new(-tangent.y, tangent.x);
            points.extend(
                subdivide_line(from, to, 5).flat_map(|point| [point - normal, point + normal]),
            );
        }
    }
    let [wrist, thumb, index, little] = [0, 1, 5, 17].map(|joint| joints[joint]);
    for (from, to) in subdivide_line(thumb, index, 14).zip(subdivide_line(wrist, little, 14)) {
        points.extend(subdivide_line(from, to, 9));
    }
    points
}

fn measure_chromaticity(frame: &Frame, points: &[ViewPoint]) -> [f32; 2] {
    let size = frame.size();
    let mut sums = [1.0; 3];
    for point in points.iter().map(|&point| size.to_frame(point)) {
        let (x, y) = ((point.x as u32).min(size.width - 1), (point.y as u32).min(size.height - 1));
        let rgb = &frame.rgb()[3 * (y * size.width + x) as usize..];
        sums.iter_mut().zip(rgb).for_each(|(sum, &value)| *sum += f32::from(value));
    }
    [sums[0], sums[2]].map(|sum| sum / sums.iter().sum::<f32>())
}
