//! Fingertips from a contour's defects (equations 5 and 6), and the finger that each belongs to.

use gaptcha_hand::Point;

use super::contour::HandContour;
use super::hull::ConvexityDefect;

// Lengths are in palm radii, and angles in degrees.

/// The minimum depth of a defect. Lower values take knuckles for fingers.
pub(super) const MIN_DEFECT_DEPTH: f32 = 0.13;
/// The maximum angle of a defect that separates fingers (equation 4).
const MAX_DEFECT_ANGLE: f32 = 150.0;
/// The maximum angle of a fingertip from the hand's axis (equation 5), on either side.
pub(super) const MAX_BEARING: f32 = 128.0;
/// The minimum reach of a fingertip: its distance from the palm's centre.
const MIN_REACH: f32 = 1.7;
/// How much further a fingertip reaches than the defect beside it (equation 6).
const MIN_FINGER_LENGTH: f32 = 0.25;
/// How far below its tip the width of a finger, and of a thumb, is measured.
const FINGER_DEPTH: f32 = 0.7;
const THUMB_DEPTH: f32 = 0.4;
const MAX_THUMB_WIDTH: f32 = 0.8;
/// The width of one finger. A wider lobe that reaches this far is several adjacent fingers.
const FINGER_WIDTH: f32 = 0.5;
const MIN_MERGED_REACH: f32 = 2.45;

/// An extended finger's index (0 is the thumb), and its tip's mean bearing and reach with the thumb
/// on the left.
type FingerTemplate = (usize, f32, f32);

/// The sets of extended fingers that a hand can show. The values are rounded means over the tuning
/// half of the Sign Language Digits photos; sets that those lack are extrapolated.
const HAND_TEMPLATES: [&[FingerTemplate]; 12] = [
    &[],
    &[(0, -72.0, 2.2)],
    &[(1, -16.0, 2.8)],
    &[(0, -70.0, 2.3), (1, -12.0, 2.9)],
    &[(0, -70.0, 2.3), (4, 42.0, 2.4)],
    &[(1, -24.0, 3.0), (2, 0.0, 3.1)],
    &[(1, -18.0, 2.9), (4, 34.0, 2.35)],
    &[(0, -64.0, 2.3), (1, -16.0, 2.9), (2, 8.0, 3.1)],
    &[(1, -23.0, 3.0), (2, -5.0, 3.1), (3, 12.0, 2.85)],
    &[(2, 3.0, 2.7), (3, 19.0, 2.5), (4, 42.0, 2.1)],
    &[(1, -21.0, 2.9), (2, -3.0, 2.95), (3, 12.0, 2.75), (4, 34.0, 2.35)],
    &[(0, -66.0, 2.25), (1, -18.0, 2.8), (2, 0.0, 2.95), (3, 15.0, 2.75), (4, 37.0, 2.4)],
];
/// The standard deviations of each fingertip's bearing and reach, thumb first.
const BEARING_DEVIATIONS: [f32; 5] = [16.0, 8.0, 6.0, 6.0, 8.0];
const REACH_DEVIATIONS: [f32; 5] = [0.22, 0.11, 0.11, 0.11, 0.15];
/// The standard deviations of an offset that all bearings, or all reaches, of a hand share.
const ROTATION_DEVIATION: f32 = 16.0;
const SIZE_DEVIATION: f32 = 0.35;

/// The fingertips of a contour, and their match to a set of fingers.
#[derive(Clone, Debug)]
pub(super) struct FingerMatch {
    /// Each finger's tip, thumb first, if it is extended.
    pub tips: [Option<Point>; 5],
    /// The negative log-likelihood of the match, plus a penalty for lobes that are no fingers.
    pub cost: f32,
    /// The number of matched fingers that stand apart from their neighbours. Short ones count less,
    /// so that a mask gains nothing by splitting a fist at its knuckles.
    pub evidence: f32,
}

/// Splits `contour` into lobes at `defects`, and matches their tips to the likeliest set of fingers.
pub(super) fn match_fingers(contour: &HandContour, defects: &[ConvexityDefect]) -> FingerMatch {
    let points = &contour.points;
    let gaps = defects.iter().filter(|defect| defect.compute_angle(points) <= MAX_DEFECT_ANGLE);
    let bounds: Vec<usize> =
        [0].into_iter().chain(gaps.map(|gap| gap.deepest)).chain([points.len() - 1]).collect();
    let lobes: Vec<_> =
        bounds.array_windows().map(|&[start, end]| find_lobe_tips(contour, start, end)).collect();
    let tips = lobes.concat();

    let mut best = FingerMatch { tips: [None; 5], cost: f32::INFINITY, evidence: 0.0 };
    // One tip may be discarded, as it can be a bent finger or background.
    for discarded in (0..=tips.len()).rev() {
        let mut retained = tips.clone();
        let penalty = if discarded < tips.len() {
            compute_discard_cost(contour.compute_reach(retained.remove(discarded)))
        } else {
            0.0
        };
        for mirror in [1.0, -1.0] {
            for template in
                HAND_TEMPLATES.iter().filter(|template| template.len() == retained.len())
            {
                let cost = penalty + compute_match_cost(contour, &retained, template, mirror);
                if cost < best.cost {
                    best = FingerMatch { tips: [None; 5], cost, evidence: 0.0 };
                    for (&(finger, ..), &tip) in template.iter().zip(&retained) {
                        best.tips[finger] = Some(tip);
                    }
                }
            }
            retained.reverse();
        }
    }
    for (finger, tip) in best.tips.iter().enumerate() {
        if let Some(tip) = *tip
            && lobes.iter().any(|tips| tips[..] == [tip])
        {
            let full_reach = if finger == 0 || finger == 4 { 2.35 } else { 2.75 };
            best.evidence +=
                (1.0 - (full_reach - contour.compute_reach(tip)) / 0.6).clamp(0.0, 1.0);
        }
    }
    best
}

/// The cost of explaining a tip as no finger, which rises with its `reach`.
fn compute_discard_cost(reach: f32) -> f32 {
    1.5 + 9.0 * (reach - MIN_REACH)
}

/// Finds the fingertips in the lobe `contour.points[start..=end]`: none, one or several adjacent.
fn find_lobe_tips(contour: &HandContour, start: usize, end: usize) -> Vec<Point> {
    let (lobe, radius) = (&contour.points[start..=end], contour.palm.radius);
    let get_reach = |index: usize| contour.compute_reach(lobe[index]);
    let apex = (0..lobe.len()).max_by(|&a, &b| get_reach(a).total_cmp(&get_reach(b))).unwrap_or(0);
    let (tip, reach) = (lobe[apex], get_reach(apex));
    if reach < MIN_REACH
        || contour.compute_bearing(tip).abs() > MAX_BEARING
        || contour.is_on_wrist(tip)
        || reach - get_reach(0).min(get_reach(lobe.len() - 1)) < MIN_FINGER_LENGTH
    {
        return Vec::new();
    }
    // The ends of the chord across the lobe at `depth` below its tip, and the chord's length.
    let measure_chord = |depth: f32| {
        let is_below = |&index: &usize| get_reach(index) < reach - depth;
        let left = (0..apex).rev().find(is_below).unwrap_or(0);
        let right = (apex..lobe.len()).find(is_below).unwrap_or(lobe.len() - 1);
        (left, right, lobe[left].distance(lobe[right]) / radius)
    };
    let (left, right, width) = measure_chord(FINGER_DEPTH);
    let finger_count = ((width / FINGER_WIDTH + 0.25) as usize).min(4);
    if finger_count < 2 || reach < MIN_MERGED_REACH {
        // A thumb widens towards its base, so it is measured nearer its tip.
        let is_finger = finger_count < 2 || measure_chord(THUMB_DEPTH).2 < MAX_THUMB_WIDTH;
        return is_finger.then_some(tip).into_iter().collect();
    }
    let chord = lobe[right] - lobe[left];
    let find_tip = |finger: usize| {
        let base = lobe[left] + chord * ((finger as f32 + 0.5) / finger_count as f32);
        let get_offset = |point: &Point| (*point - base).dot(chord).abs();
        lobe[left..=right].iter().copied().min_by(|a, b| get_offset(a).total_cmp(&get_offset(b)))
    };
    (0..finger_count).filter_map(find_tip).collect()
}

/// The negative log-likelihood of `tips` under `template`, with the hand's rotation and size integrated
/// out. `mirror` is -1 for a thumb on the right.
fn compute_match_cost(
    contour: &HandContour,
    tips: &[Point],
    template: &[FingerTemplate],
    mirror: f32,
) -> f32 {
    let pairs = || tips.iter().zip(template);
    let bearings = pairs().map(|(&tip, &(finger, mean, _))| {
        (mirror * contour.compute_bearing(tip) - mean, BEARING_DEVIATIONS[finger])
    });
    let reaches = pairs().map(|(&tip, &(finger, _, mean))| {
        (contour.compute_reach(tip) - mean, REACH_DEVIATIONS[finger])
    });
    compute_shared_offset_cost(bearings, ROTATION_DEVIATION)
        + compute_shared_offset_cost(reaches, SIZE_DEVIATION)
}

/// Half the Mahalanobis distance of `(residual, deviation)` pairs that share a Gaussian offset.
fn compute_shared_offset_cost(
    residuals: impl Iterator<Item = (f32, f32)>,
    offset_deviation: f32,
) -> f32 {
    let (mut squares, mut sum, mut precision) = (0.0, 0.0, offset_deviation.powi(-2));
    for (residual, deviation) in residuals {
        let weight = deviation.powi(-2);
        squares += weight * residual * residual;
        sum += weight * residual;
        precision += weight;
    }
    (squares - sum * sum / precision) / 2.0
}
