//! Affine maps of the view.

use crate::geometry::ViewPoint;

#[derive(Clone, Copy, Debug)]
pub(crate) struct AffineWarp {
    /// The images of the unit vectors along x and y.
    x_axis: ViewPoint,
    y_axis: ViewPoint,
    translation: ViewPoint,
}

impl AffineWarp {
    pub(crate) const IDENTITY: Self = Self::from_translation(ViewPoint::new(0.0, 0.0));

    pub(crate) const fn from_translation(translation: ViewPoint) -> Self {
        Self { x_axis: ViewPoint::new(1.0, 0.0), y_axis: ViewPoint::new(0.0, 1.0), translation }
    }

    /// The least-squares similarity transform from each point of `from` to the same index of `to`.
    pub(crate) fn fit_similarity(from: &[ViewPoint], to: &[ViewPoint]) -> Self {
        let centres = [from, to].map(|points| ViewPoint::mean(points.iter().copied()));
        let (mut x_axis, mut variance) = (ViewPoint::default(), f32::MIN_POSITIVE);
        for (&from, &to) in from.iter().zip(to) {
            let (a, b) = (from - centres[0], to - centres[1]);
            x_axis = x_axis + ViewPoint::new(a.dot(b), a.x * b.y - a.y * b.x);
            variance += a.dot(a);
        }
        let x_axis = x_axis / variance;
        let linear = Self { x_axis, y_axis: ViewPoint::new(-x_axis.y, x_axis.x), ..Self::IDENTITY };
        Self { translation: centres[1] - linear.map_point(centres[0]), ..linear }
    }

    #[inline]
    pub(crate) fn map_point(self, point: ViewPoint) -> ViewPoint {
        self.apply_linear(point) + self.translation
    }

    /// The log scale and the rotation, in radians, of a similarity transform.
    pub(crate) fn decompose_similarity(self) -> (f32, f32) {
        (self.x_axis.length().ln(), self.x_axis.y.atan2(self.x_axis.x))
    }

    /// The inverse compositional update, to first order. The increment translates `centre` by
    /// `translation`, and adds `x_axis` and `y_axis` to the identity about that point.
    pub(super) fn compose_inverse_increment(
        self,
        centre: ViewPoint,
        [x_axis, y_axis, translation]: [ViewPoint; 3],
    ) -> Self {
        Self {
            x_axis: self.x_axis - self.apply_linear(x_axis),
            y_axis: self.y_axis - self.apply_linear(y_axis),
            translation: self.translation
                - self.apply_linear(translation - x_axis * centre.x - y_axis * centre.y),
        }
    }

    #[inline]
    fn apply_linear(self, offset: ViewPoint) -> ViewPoint {
        self.x_axis * offset.x + self.y_axis * offset.y
    }
}
