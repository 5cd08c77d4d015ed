//! A contour's convex hull and convexity defects (figure 5C and 5D).

use std::ops::RangeInclusive;

use gaptcha_hand::Point;

/// A concavity of a contour, as indices into it.
#[derive(Clone, Copy, Debug)]
pub(super) struct ConvexityDefect {
    pub start: usize,
    /// The point that is furthest from the hull's edge.
    pub deepest: usize,
    pub end: usize,
}

impl ConvexityDefect {
    /// The angle in degrees at the deepest point (equations 1 to 4, with the law of cosines' sign).
    pub(super) fn compute_angle(self, contour: &[Point]) -> f32 {
        let [start, deepest, end] =
            [self.start, self.deepest, self.end].map(|index| contour[index]);
        let (a, b, opposite) =
            (deepest.distance(start), deepest.distance(end), start.distance(end));
        ((a * a + b * b - opposite * opposite) / (2.0 * a * b)).clamp(-1.0, 1.0).acos().to_degrees()
    }
}

/// Finds the indices of the hull vertices of `contour[range]`, ascending (Andrew's monotone chain).
pub(super) fn find_convex_hull(contour: &[Point], range: RangeInclusive<usize>) -> Vec<usize> {
    let mut order: Vec<usize> = range.collect();
    order.sort_unstable_by_key(|&index| (contour[index].x as i32) << 16 | contour[index].y as i32);
    let mut vertices = Vec::new();
    for _ in 0..2 {
        let mut chain: Vec<usize> = Vec::new();
        for &index in &order {
            while let [.., a, b] = chain[..]
                && compute_cross_product(contour[a], contour[b], contour[index]) <= 0.0
            {
                chain.pop();
            }
            chain.push(index);
        }
        vertices.extend(chain);
        order.reverse();
    }
    vertices.sort_unstable();
    vertices.dedup();
    vertices
}

/// Finds the defects of `contour[range]` that are at least `min_depth` deep, in contour order.
///
/// Both sides of a defect are searched again, because a short finger between two long ones does not
/// touch the hull.
pub(super) fn find_defects(
    contour: &[Point],
    range: RangeInclusive<usize>,
    min_depth: f32,
) -> Vec<ConvexityDefect> {
    let mut defects = Vec::new();
    for &[start, end] in find_convex_hull(contour, range).array_windows() {
        let (a, b) = (contour[start], contour[end]);
        let get_area = |index: usize| compute_cross_product(a, b, contour[index]);
        let deepest = (start + 1..end).max_by(|&i, &j| get_area(i).total_cmp(&get_area(j)));
        if let Some(deepest) = deepest.filter(|&index| get_area(index) > min_depth * a.distance(b))
        {
            defects.extend(find_defects(contour, start..=deepest, min_depth));
            defects.push(ConvexityDefect { start, deepest, end });
            defects.extend(find_defects(contour, deepest..=end, min_depth));
        }
    }
    defects
}

/// Twice the signed area of the triangle; positive if it is clockwise on screen.
pub(super) fn compute_cross_product(a: Point, b: Point, c: Point) -> f32 {
    (b.x - a.x) * (c.y - a.y) - (b.y - a.y) * (c.x - a.x)
}
