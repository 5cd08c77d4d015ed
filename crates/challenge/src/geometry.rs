//! Points and rectangles in the mirrored view.

use gaptcha_hand::{InView, Point};
use rand::{Rng, RngExt};

/// A position in the mirrored view.
pub(crate) type ViewPoint = Point<InView>;

/// An axis-aligned rectangle in the view.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Rect {
    pub(crate) min: ViewPoint,
    pub(crate) max: ViewPoint,
}

impl Rect {
    pub(crate) fn area(self) -> f32 {
        (self.max.x - self.min.x) * (self.max.y - self.min.y)
    }

    pub(crate) fn clamp_point(self, point: ViewPoint) -> ViewPoint {
        ViewPoint::new(
            point.x.max(self.min.x).min(self.max.x),
            point.y.max(self.min.y).min(self.max.y),
        )
    }

    /// Samples a point whose distance from `from` is in `range`, by rejection sampling. If every
    /// sample is rejected, returns the one closest to `range`.
    pub(crate) fn sample_point_at_distance(
        self,
        from: ViewPoint,
        range: [f32; 2],
        rng: &mut impl Rng,
    ) -> ViewPoint {
        const MAX_SAMPLES: usize = 32;
        let extent = self.max - self.min;
        let mut best = (f32::INFINITY, self.min);
        for _ in 0..MAX_SAMPLES {
            let point = self.min
                + ViewPoint::new(extent.x * rng.random::<f32>(), extent.y * rng.random::<f32>());
            let distance = point.distance(from);
            let range_error = (range[0] - distance).max(distance - range[1]);
            if range_error <= 0.0 {
                return point;
            }
            if range_error < best.0 {
                best = (range_error, point);
            }
        }
        best.1
    }
}

/// Whether two views' aspect ratios differ by more than rounding, as when a phone is rotated.
pub(crate) fn aspect_ratio_changed(extent: ViewPoint, other: ViewPoint) -> bool {
    extent.distance(other) > 0.05
}
