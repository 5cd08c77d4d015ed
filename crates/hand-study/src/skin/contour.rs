//! The contour around a palm, with the forearm cut off (figure 5A and 5B).

use std::f32::consts::TAU;

use gaptcha_hand::Point;

use super::mask::{BinaryMask, Circle};

// Lengths are in palm radii.

/// The distance from the palm's centre to the cut through the wrist.
const WRIST_DISTANCE: f32 = 1.45;
/// No fingertip is further from the palm's centre, so the contour is clipped there.
pub(super) const MAX_HAND_RADIUS: f32 = 4.6;
/// The bonus of a downward forearm, in units of coverage. It decides when a sleeve hides the arm.
const DOWNWARD_PRIOR: f32 = 0.16;
const DIRECTION_COUNT: usize = 36;

/// The offsets of a pixel's eight neighbours, clockwise from the east.
const NEIGHBOUR_OFFSETS: [(isize, isize); 8] =
    [(1, 0), (1, 1), (0, 1), (-1, 1), (-1, 0), (-1, -1), (0, -1), (1, -1)];

/// The boundary of the skin around one palm.
pub(super) struct HandContour {
    pub palm: Circle,
    /// The unit vector from the wrist to the palm.
    pub axis: Point,
    /// The boundary pixels, clockwise from the wrist.
    pub points: Vec<Point>,
}

impl HandContour {
    /// Traces the component of `mask` that contains `palm`, up to the wrist.
    pub(super) fn trace(mask: &BinaryMask, palm: Circle) -> Self {
        let axis = find_forearm_direction(mask, palm) * -1.0;
        let is_inside = |x: isize, y: isize| {
            let offset = (Point::new(x as f32, y as f32) - palm.centre) / palm.radius;
            mask.is_set(x, y)
                && offset.dot(axis) >= -WRIST_DISTANCE
                && offset.dot(offset) <= MAX_HAND_RADIUS.powi(2)
        };
        // Walk towards the wrist along a row or column, to the last pixel inside.
        let heading = (((axis * -1.0).tilt() / TAU * 4.0).round() as isize - 1).rem_euclid(4) * 2;
        let (dx, dy) = NEIGHBOUR_OFFSETS[heading.cast_unsigned()];
        let (mut x, mut y) = (palm.centre.x as isize, palm.centre.y as isize);
        while is_inside(x + dx, y + dy) {
            (x, y) = (x + dx, y + dy);
        }
        let mut points = trace_boundary(is_inside, (x, y), heading.cast_unsigned());
        let wrist = palm.centre - axis * (WRIST_DISTANCE * palm.radius);
        let get_distance = |index: usize| points[index].distance(wrist);
        let start = (0..points.len()).min_by(|&a, &b| get_distance(a).total_cmp(&get_distance(b)));
        points.rotate_left(start.unwrap_or(0));
        Self { palm, axis, points }
    }

    /// The distance from the palm's centre to `point`, in palm radii.
    pub(super) fn compute_reach(&self, point: Point) -> f32 {
        point.distance(self.palm.centre) / self.palm.radius
    }

    /// The clockwise angle in degrees from the hand's axis to `point` (equation 5).
    pub(super) fn compute_bearing(&self, point: Point) -> f32 {
        (point - self.palm.centre).rotated(-self.axis.tilt()).tilt().to_degrees()
    }

    /// Lists each point outside the wrist with its outward unit normal.
    pub(super) fn list_normals(&self) -> impl Iterator<Item = (Point, Point)> {
        let compute_normal = |&[before, _, _, point, _, _, after]: &[Point; 7]| {
            let tangent = (after - before) / after.distance(before).max(1.0);
            (point, Point::new(tangent.y, -tangent.x))
        };
        self.points
            .array_windows()
            .map(compute_normal)
            .filter(|&(point, _)| !self.is_on_wrist(point))
    }

    /// Whether `point` lies on the cut through the wrist.
    pub(super) fn is_on_wrist(&self, point: Point) -> bool {
        (point - self.palm.centre).dot(self.axis) < 1.5 - WRIST_DISTANCE * self.palm.radius
    }
}

/// Finds the unit vector along which a wide strip of skin continues furthest from the palm.
fn find_forearm_direction(mask: &BinaryMask, palm: Circle) -> Point {
    let list_skin_offsets = |direction: Point, distances: &'static [f32], half_width: f32| {
        let normal = Point::new(-direction.y, direction.x);
        let list_row = move |&distance: &f32| {
            (-4..=4)
                .map(move |step| direction * distance + normal * (step as f32 * half_width / 4.0))
        };
        (distances.iter().flat_map(list_row))
            .filter(move |&offset| mask.is_set_clamped(palm.centre + offset * palm.radius))
    };
    let score_direction = |index: usize| {
        let direction = Point::new(0.0, 1.0).rotated(index as f32 * TAU / DIRECTION_COUNT as f32);
        // Fingers also extend upwards, so a raised forearm is counted only beyond their reach.
        let distances: &[f32] =
            if direction.y < -0.2 { &[3.5, 4.2] } else { &[1.3, 1.7, 2.2, 2.8, 3.5, 4.2] };
        let skin_count = list_skin_offsets(direction, distances, 0.55).count();
        (skin_count as f32 / (9 * distances.len()) as f32 + DOWNWARD_PRIOR * direction.y, direction)
    };
    let best = (0..DIRECTION_COUNT).map(score_direction).max_by(|a, b| a.0.total_cmp(&b.0));
    let direction = best.map_or(Point::new(0.0, 1.0), |(_, direction)| direction);
    // The centroid of the wrist refines the direction. The coarse one stands if there is no wrist.
    let wrist = list_skin_offsets(direction, &[1.3, 1.6, 1.9], 1.2).chain([direction * 1.6]);
    let centroid = Point::mean(wrist);
    centroid / centroid.length()
}

/// Moore-neighbour tracing, clockwise from `start`, whose neighbour at index `outside` is not inside.
pub(super) fn trace_boundary(
    is_inside: impl Fn(isize, isize) -> bool,
    start: (isize, isize),
    outside: usize,
) -> Vec<Point> {
    // A state is a pixel and the direction in which it was entered.
    let advance = |&((x, y), heading): &((isize, isize), usize)| {
        let directions = (heading + 6..heading + 14).map(|direction| direction % 8);
        directions
            .map(|index| ((x + NEIGHBOUR_OFFSETS[index].0, y + NEIGHBOUR_OFFSETS[index].1), index))
            .find(|&((x, y), _)| is_inside(x, y))
    };
    let Some(first) = advance(&(start, outside + 2)) else {
        return vec![Point::new(start.0 as f32, start.1 as f32)];
    };
    // The contour is closed when the first state recurs; a pixel may be visited twice.
    let remainder =
        std::iter::successors(advance(&first), advance).take_while(|&state| state != first);
    std::iter::once(first)
        .chain(remainder)
        .map(|((x, y), _)| Point::new(x as f32, y as f32))
        .collect()
}
