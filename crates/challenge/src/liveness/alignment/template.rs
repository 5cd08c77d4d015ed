//! Inverse compositional alignment (Baker and Matthews, "Lucas-Kanade 20 Years On"), invariant to
//! the gain and offset of the exposure.

use super::patch::GrayPatch;
use super::warp::AffineWarp;
use crate::geometry::ViewPoint;

const MAX_ITERATIONS: usize = 8;
/// Alignment stops once an iteration reduces the distance by less than this fraction.
const MIN_IMPROVEMENT: f32 = 0.03;
/// Shortens a step along directions that the image does not constrain, such as a straight edge.
const DAMPING: f32 = 0.002;
/// A match needs this many samples, and half of the template's.
const MIN_SAMPLE_COUNT: usize = 60;
/// Intensities with a smaller standard deviation are blank, as a hand in full glare is.
const MIN_CONTRAST: f32 = 0.15;
/// Alignment does not reach a smaller distance by chance.
const MAX_MATCH_DISTANCE: f32 = 0.3;

/// Samples of one image, prepared for alignment to others.
#[derive(Clone, Debug)]
pub(crate) struct Template {
    points: Vec<ViewPoint>,
    intensities: Vec<f32>,
    /// The derivative of each intensity with respect to the warp's six parameters.
    steepest_descent: Vec<[f32; 6]>,
    centre: ViewPoint,
    radius: f32,
    hessian: [[f32; 6]; 6],
    /// The standard deviation of the intensities.
    pub(crate) contrast: f32,
}

/// Where a template matches an image, and how well.
#[derive(Clone, Debug)]
pub(crate) struct Alignment {
    pub(crate) warp: AffineWarp,
    /// One minus the normalized cross-correlation: 0 if identical, about 1 if unrelated.
    pub(crate) ncc_distance: f32,
    /// The image's intensity under each sample; NaN outside the image.
    pub(crate) intensities: Vec<f32>,
}

/// The first and second moments of pairs of intensities.
pub(crate) struct PairMoments {
    count: usize,
    pub(crate) means: [f32; 2],
    variances: [f32; 2],
    covariance: f32,
}

impl Alignment {
    /// The result when there is no template or no image.
    pub(crate) fn new_unmatched(warp: AffineWarp) -> Self {
        Self { warp, ncc_distance: 1.0, intensities: Vec::new() }
    }

    /// Whether the match is good enough for its warp to be meaningful.
    pub(crate) fn is_match(&self) -> bool {
        self.ncc_distance < MAX_MATCH_DISTANCE
    }
}

impl Template {
    /// None if too few of `points` are inside `patch`, or if it is blank there.
    pub(crate) fn new(patch: &GrayPatch, points: &[ViewPoint]) -> Option<Self> {
        let (centre, cell_size) = (ViewPoint::mean(points.iter().copied()), patch.cell_size());
        let radius = points.iter().map(|point| point.distance(centre)).fold(cell_size, f32::max);
        let sample_point = |&point: &ViewPoint| {
            let get_gradient = |step| {
                Some(
                    (patch.sample_intensity(point + step)?
                        - patch.sample_intensity(point - step)?)
                        / cell_size,
                )
            };
            let dx = get_gradient(ViewPoint::new(cell_size / 2.0, 0.0))?;
            let dy = get_gradient(ViewPoint::new(0.0, cell_size / 2.0))?;
            let ViewPoint { x, y, .. } = (point - centre) / radius;
            Some((point, patch.sample_intensity(point)?, [dx * x, dy * x, dx * y, dy * y, dx, dy]))
        };
        let (points, intensities, steepest_descent): (Vec<_>, Vec<_>, Vec<_>) =
            points.iter().filter_map(sample_point).collect();
        let mut hessian = [[0.0; 6]; 6];
        for derivatives in &steepest_descent {
            for (row, a) in hessian.iter_mut().zip(derivatives) {
                row.iter_mut().zip(derivatives).for_each(|(sum, b)| *sum += a * b);
            }
        }
        let damping = DAMPING * (hessian[4][4] + hessian[5][5]) + f32::EPSILON;
        (0..6).for_each(|i| hessian[i][i] += damping);
        let contrast = PairMoments::new(&intensities, &intensities).variances[0].sqrt();
        let is_usable = points.len() >= MIN_SAMPLE_COUNT && contrast >= MIN_CONTRAST;
        is_usable.then_some(Self {
            points,
            intensities,
            steepest_descent,
            centre,
            radius,
            hessian,
            contrast,
        })
    }

    pub(crate) fn intensities(&self) -> &[f32] {
        &self.intensities
    }

    /// The best match in `patch`, refined from the best of `initial` and `alternatives`.
    pub(crate) fn align_to(
        &self,
        patch: &GrayPatch,
        initial: AffineWarp,
        alternatives: impl IntoIterator<Item = AffineWarp>,
    ) -> Alignment {
        let select_better = |best: Alignment, next: Alignment| {
            if next.ncc_distance < best.ncc_distance { next } else { best }
        };
        let candidates = alternatives.into_iter().map(|warp| self.evaluate_warp(patch, warp));
        let mut best = candidates.fold(self.evaluate_warp(patch, initial), select_better);
        for _ in 0..MAX_ITERATIONS {
            let next = self.evaluate_warp(patch, self.refine_warp(&best));
            let has_converged = next.ncc_distance >= best.ncc_distance * (1.0 - MIN_IMPROVEMENT);
            best = select_better(best, next);
            if has_converged {
                break;
            }
        }
        best
    }

    fn evaluate_warp(&self, patch: &GrayPatch, warp: AffineWarp) -> Alignment {
        let intensities = patch.sample_warped(&self.points, warp);
        let moments = PairMoments::new(&self.intensities, &intensities);
        let has_overlap = moments.count >= MIN_SAMPLE_COUNT.max(self.points.len() / 2);
        Alignment {
            warp,
            ncc_distance: if has_overlap { moments.get_ncc_distance() } else { 1.0 },
            intensities,
        }
    }

    /// One Gauss-Newton step.
    fn refine_warp(&self, alignment: &Alignment) -> AffineWarp {
        let PairMoments { means, variances, .. } =
            PairMoments::new(&self.intensities, &alignment.intensities);
        let gain = (variances[0] / variances[1]).sqrt();
        let mut gradient = [0.0; 6];
        for ((expected, actual), derivatives) in
            self.intensities.iter().zip(&alignment.intensities).zip(&self.steepest_descent)
        {
            let error = if actual.is_nan() {
                0.0
            } else {
                (actual - means[1]) * gain - (expected - means[0])
            };
            gradient
                .iter_mut()
                .zip(derivatives)
                .for_each(|(sum, derivative)| *sum += derivative * error);
        }
        let [a, b, c, d, e, f] = solve_linear_system(self.hessian, gradient);
        let increment = [
            ViewPoint::new(a, b) / self.radius,
            ViewPoint::new(c, d) / self.radius,
            ViewPoint::new(e, f),
        ];
        alignment.warp.compose_inverse_increment(self.centre, increment)
    }
}

impl PairMoments {
    /// Pairs with a NaN are skipped.
    pub(crate) fn new(first: &[f32], second: &[f32]) -> Self {
        /// Keeps a blank image from dividing by zero.
        const MIN_VARIANCE: f32 = 1e-4;
        // Raw intensities have a large mean, which single precision would lose the variance to.
        let offset = first.iter().copied().find(|value| !value.is_nan()).unwrap_or_default();
        let mut sums = [0.0f32; 6];
        for (a, b) in first
            .iter()
            .zip(second)
            .map(|(a, b)| (a - offset, b - offset))
            .filter(|(a, b)| !(a + b).is_nan())
        {
            sums.iter_mut()
                .zip([a, b, a * a, b * b, a * b, 1.0])
                .for_each(|(sum, term)| *sum += term);
        }
        let [a, b, aa, bb, ab, _] = sums.map(|sum| sum / sums[5].max(1.0));
        let variances = [aa - a * a, bb - b * b].map(|variance| variance.max(MIN_VARIANCE));
        Self {
            count: sums[5] as usize,
            means: [a + offset, b + offset],
            variances,
            covariance: ab - a * b,
        }
    }

    pub(crate) fn get_ncc_distance(&self) -> f32 {
        (1.0 - self.covariance / (self.variances[0] * self.variances[1]).sqrt()).max(0.0)
    }

    /// The root mean square of what a gain and an offset of the second leave of the first.
    pub(crate) fn get_residual(&self) -> f32 {
        (self.variances[0] - self.covariance.max(0.0).powi(2) / self.variances[1]).max(0.0).sqrt()
    }
}

/// The NCC distance of `target` to the nearer of `a` and `b`, and to their best linear blend.
pub(crate) fn compute_blend_distance(target: &[f32], a: &[f32], b: &[f32]) -> [f32; 2] {
    let [ra, rb, rab] = [(target, a), (target, b), (a, b)]
        .map(|(x, y)| 1.0 - PairMoments::new(x, y).get_ncc_distance());
    let explained = (ra * ra + rb * rb - 2.0 * ra * rb * rab) / (1.0 - rab * rab).max(1e-4);
    let nearest = 1.0 - ra.max(rb);
    [nearest, (1.0 - explained.clamp(0.0, 1.0).sqrt()).min(nearest)]
}

/// Gauss-Jordan elimination, which needs no pivoting for a positive definite matrix.
fn solve_linear_system(mut matrix: [[f32; 6]; 6], mut vector: [f32; 6]) -> [f32; 6] {
    for pivot in 0..6 {
        let (row, value) = (matrix[pivot], vector[pivot]);
        for other in (0..6).filter(|&other| other != pivot) {
            let factor = matrix[other][pivot] / row[pivot];
            matrix[other].iter_mut().zip(row).for_each(|(entry, above)| *entry -= factor * above);
            vector[other] -= factor * value;
        }
    }
    std::array::from_fn(|i| vector[i] / matrix[i][i])
}

#[cfg(test)]
mod tests {
    use gaptcha_hand::{Frame, Point, Size};

    use super::*;

    fn make_patch(shift: ViewPoint, gain: f32) -> GrayPatch {
        let size = Size { width: 96, height: 96 };
        let pixels = (0..96 * 96).flat_map(|index| {
            let point = size.to_view(Point::new((index % 96) as f32, (index / 96) as f32)) - shift;
            let wave = (23.0 * point.x).sin() + (17.0 * point.y + 9.0 * point.x).cos();
            [(gain * (120.0 + 40.0 * wave)) as u8; 3]
        });
        GrayPatch::crop_and_downsample(
            &Frame::new(size, pixels.collect()),
            ViewPoint::default(),
            size.view_extent(),
            0.02,
        )
        .unwrap()
    }

    #[test]
    fn alignment_recovers_a_translation_under_another_exposure() {
        let points: Vec<_> = (0..144)
            .map(|index| {
                ViewPoint::new((index % 12) as f32, (index / 12) as f32) * 0.04
                    + ViewPoint::new(0.25, 0.25)
            })
            .collect();
        let template = Template::new(&make_patch(ViewPoint::default(), 1.0), &points).unwrap();
        let shift = ViewPoint::new(0.03, -0.02);
        let alignment = template.align_to(&make_patch(shift, 0.6), AffineWarp::IDENTITY, []);
        assert!(alignment.ncc_distance < 0.001, "{}", alignment.ncc_distance);
        assert!(alignment.warp.map_point(points[70]).distance(points[70] + shift) < 0.002);
    }

    #[test]
    fn a_blend_explains_a_cross_fade_but_not_a_new_image() {
        let make_wave = |frequency: f32| -> Vec<f32> {
            (0..200).map(|index| (index as f32 * frequency).sin()).collect()
        };
        let (a, b) = (make_wave(0.7), make_wave(1.3));
        let fade: Vec<_> = a.iter().zip(&b).map(|(a, b)| 0.4 * a + 0.6 * b).collect();
        let [nearest, blend] = compute_blend_distance(&fade, &a, &b);
        assert!(nearest > 0.1 && blend < 0.001, "{nearest} {blend}");
        assert!(compute_blend_distance(&make_wave(2.1), &a, &b)[1] > 0.9);
    }
}
