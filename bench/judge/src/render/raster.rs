//! Rasterizes a hand of tapered capsules into a geometry buffer.

use gaptcha_hand::{Finger, Landmarks, Point, Size};

use super::skeleton::Vector3;

/// The visible surface at one pixel.
#[derive(Clone, Copy, Default)]
pub(super) struct Fragment {
    pub(super) coverage: f32,
    /// Toward the camera, in pixels.
    pub(super) depth: f32,
    /// Pixels to the outline of the finger or palm.
    pub(super) edge_distance: f32,
    /// The joint at the end of the finger bone; 0 on the palm and forearm.
    pub(super) joint: usize,
    /// The position along the bone, where 1 is its end, and across it, from -1 to 1.
    pub(super) along: f32,
    pub(super) across: f32,
}

/// The fragments in a rectangle of the canvas.
pub(super) struct GeometryBuffer {
    pub(super) left: usize,
    pub(super) top: usize,
    pub(super) width: usize,
    pub(super) fragments: Vec<Fragment>,
}

/// Radii in palm lengths.
#[derive(Clone, Copy)]
pub(super) struct HandThickness {
    pub(super) finger_radius: f32,
    /// The fingertip's radius relative to the base's.
    pub(super) taper: f32,
    pub(super) wrist_radius: f32,
    /// The fraction of the forearm that is drawn.
    pub(super) forearm_fraction: f32,
}

impl GeometryBuffer {
    /// `joints` and `palm_length` are in pixels.
    pub(super) fn rasterize_hand(
        joints: &[Vector3; Landmarks::COUNT + 1],
        palm_length: f32,
        thickness: HandThickness,
        size: Size,
    ) -> Self {
        let lerp = |a: Vector3, b: Vector3, t: f32| -> Vector3 {
            std::array::from_fn(|i| a[i] + (b[i] - a[i]) * t)
        };
        let HandThickness { finger_radius, taper, wrist_radius, forearm_fraction } = thickness;
        let elbow = lerp(joints[0], joints[Landmarks::COUNT], forearm_fraction);
        let mut capsules = vec![
            (0, [joints[0], elbow], [wrist_radius, wrist_radius * (1.0 + 0.4 * forearm_fraction)]),
            (0, [joints[1], joints[2]], [0.2, 1.3 * finger_radius]),
            (0, [joints[2], lerp(joints[0], joints[5], 0.7)], [0.1, 0.13]),
            (0, [lerp(joints[0], joints[17], 0.2), lerp(joints[0], joints[17], 0.6)], [0.26, 0.21]),
        ];
        for finger in Finger::ALL {
            let chain = finger.chain();
            let is_thumb = finger == Finger::Thumb;
            let base_radius = finger_radius * [1.2, 1.0, 1.02, 0.96, 0.86][finger as usize];
            if !is_thumb {
                capsules.push((
                    0,
                    [lerp(joints[0], joints[chain[1]], 0.15), joints[chain[1]]],
                    [wrist_radius, 1.3 * base_radius],
                ));
            }
            for bone in usize::from(is_thumb)..3 {
                let radii = [bone, bone + 1]
                    .map(|index| base_radius * (1.0 + (taper - 1.0) * index as f32 / 3.0));
                capsules.push((
                    chain[bone + 2],
                    [joints[chain[bone + 1]], joints[chain[bone + 2]]],
                    radii,
                ));
            }
        }
        let points =
            joints[..Landmarks::COUNT].iter().chain([&elbow]).map(|&[x, y, _]| Point::new(x, y));
        let [left, top, right, bottom] = clip_bounds(
            points,
            0.5 * palm_length,
            [0, 0, size.width as usize, size.height as usize],
        );
        let mut buffer = Self {
            left,
            top,
            width: (right - left).max(1),
            fragments: vec![Fragment::default(); (right - left) * (bottom - top)],
        };
        for (joint, ends, radii) in capsules {
            buffer.draw_capsule(
                joint,
                ends,
                radii.map(|radius| radius * palm_length),
                [left, top, right, bottom],
            );
        }
        buffer
    }

    fn draw_capsule(
        &mut self,
        joint: usize,
        [start, end]: [Vector3; 2],
        radii: [f32; 2],
        clip: [usize; 4],
    ) {
        let (from, to): (Point, Point) =
            (Point::new(start[0], start[1]), Point::new(end[0], end[1]));
        let (axis, length) = (to - from, to.distance(from).max(0.01));
        let [left, top, right, bottom] =
            clip_bounds([from, to], radii[0].max(radii[1]) + 1.0, clip);
        // The palm is flatter than a finger.
        let roundness = if joint == 0 { 0.45 } else { 1.0 };
        for y in top..bottom {
            for x in left..right {
                let offset = Point::new(x as f32, y as f32) - from;
                let along = offset.dot(axis) / (length * length);
                let t = along.clamp(0.0, 1.0);
                let (radius, distance) =
                    (radii[0] + (radii[1] - radii[0]) * t, offset.distance(axis * t));
                let edge_distance = radius - distance;
                if edge_distance <= -0.5 {
                    continue;
                }
                let height = (radius * radius - distance * distance).max(0.0).sqrt();
                let depth = start[2] + (end[2] - start[2]) * t + roundness * height;
                let fragment = &mut self.fragments[(y - self.top) * self.width + x - self.left];
                let previous = *fragment;
                let is_empty = previous.coverage == 0.0;
                if is_empty || (depth > previous.depth && edge_distance > 0.0) {
                    let across = (axis.x * offset.y - axis.y * offset.x) / (length * radius);
                    *fragment =
                        Fragment { coverage: 0.0, depth, edge_distance, joint, along, across };
                }
                fragment.coverage = previous.coverage.max((edge_distance + 0.5).min(1.0));
                if !is_empty && joint == 0 && previous.joint == 0 {
                    fragment.edge_distance = previous.edge_distance.max(edge_distance);
                }
            }
        }
    }

    /// The depths after a box blur of `radius` pixels. Empty fragments count as `empty_depth`.
    pub(super) fn blur_depths(&self, radius: usize, empty_depth: f32) -> Vec<f32> {
        let mut depths: Vec<_> = self
            .fragments
            .iter()
            .map(|f| if f.coverage > 0.0 { f.depth } else { empty_depth })
            .collect();
        for stride in [1, self.width] {
            let mut sums = depths.clone();
            (stride..sums.len()).for_each(|index| sums[index] += sums[index - stride]);
            for index in (radius + 1) * stride..depths.len().saturating_sub(radius * stride) {
                depths[index] = (sums[index + radius * stride]
                    - sums[index - (radius + 1) * stride])
                    / (2 * radius + 1) as f32;
            }
        }
        depths
    }
}

/// The left, top, right and bottom of the box around `points`, clipped to `clip`.
fn clip_bounds(
    points: impl IntoIterator<Item = Point>,
    margin: f32,
    clip: [usize; 4],
) -> [usize; 4] {
    let (min, max) = Point::bounds(points);
    let bounds = [min.x - margin, min.y - margin, max.x + margin + 1.0, max.y + margin + 1.0];
    std::array::from_fn(|i| (bounds[i] as usize).clamp(clip[i % 2], clip[i % 2 + 2]))
}
