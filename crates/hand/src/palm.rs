//! Decodes the palm detector's output into regions that may contain a hand.

use gaptcha_nn::sigmoid;

use crate::detection_window::DetectionWindow;
use crate::point::InCrop;
use crate::{Point, Roi, Size};

/// A box's centre and size, then seven keypoints.
const VALUES_PER_ANCHOR: usize = 18;
/// The detector's two grids: the stride in pixels, and the anchors per cell.
const ANCHOR_GRIDS: [(u32, usize); 2] = [(8, 2), (16, 6)];

/// The lowest score that is passed on to the landmark model, which is the better classifier. A
/// lower value finds a few more hands, and spends time on faces.
const MIN_SCORE: f32 = 0.15;
/// Boxes with a greater intersection over union are merged.
const NMS_IOU_THRESHOLD: f32 = 0.3;

/// The side of a hand's region, in palm box sizes. Its centre lies half a box toward the fingers.
const HAND_ROI_SCALE: f32 = 2.6;

/// A candidate palm, after non-maximum suppression.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct PalmDetection {
    pub score: f32,
    /// The region that would contain the whole hand.
    pub hand_roi: Roi,
}

/// One anchor's prediction.
#[derive(Clone, Copy)]
pub(crate) struct AnchorDetection {
    score: f32,
    /// The box's centre and size, the wrist, and the middle knuckle.
    points: [Point<InCrop>; 4],
}

/// Returns the palms in the detector's output for `window`, by descending score.
pub(crate) fn decode_palms<'a>(
    boxes: &[f32],
    logits: &[f32],
    DetectionWindow { roi, input_size, .. }: DetectionWindow,
    detections: &'a mut Vec<AnchorDetection>,
) -> impl Iterator<Item = PalmDetection> + use<'a> {
    let min_logit = (MIN_SCORE / (1.0 - MIN_SCORE)).ln();
    let boxes = boxes.as_chunks::<VALUES_PER_ANCHOR>().0;
    let predictions = boxes.iter().zip(logits).zip(generate_anchors(input_size));
    detections.clear();
    detections.reserve(logits.len());
    detections.extend(predictions.filter(|((_, logit), _)| **logit > min_logit).map(
        |((values, &logit), anchor)| {
            let point = |i: usize| Point::new(values[i], values[i + 1]) / input_size.long_side();
            AnchorDetection {
                score: sigmoid(logit),
                points: [anchor + point(0), point(2), anchor + point(4), anchor + point(8)],
            }
        },
    ));
    std::iter::from_fn(move || weighted_nms_step(detections)).map(move |detection| {
        let [centre, size, wrist, knuckle] = detection.points;
        let rotation = (roi.to_frame(knuckle) - roi.to_frame(wrist)).tilt();
        let shift = Point::new(0.0, -0.5 * size.y * roi.side_length).rotated(rotation);
        let side_length = size.x.max(size.y) * roi.side_length * HAND_ROI_SCALE;
        let centre = roi.to_frame(centre) + shift;
        let hand_roi = Roi { centre, side_length, rotation, mirrored: false };
        PalmDetection { score: detection.score, hand_roi }
    })
}

fn generate_anchors(input_size: Size) -> impl Iterator<Item = Point<InCrop>> {
    ANCHOR_GRIDS.into_iter().flat_map(move |(stride, anchor_count)| {
        let (columns, rows) = (input_size.width / stride, input_size.height / stride);
        let centre = move |i| {
            Point::new((i % columns) as f32 + 0.5, (i / columns) as f32 + 0.5) * stride as f32
        };
        (0..columns * rows)
            .flat_map(move |i| std::iter::repeat_n(input_size.to_square(centre(i)), anchor_count))
    })
}

/// Removes the best detection and those that overlap it, and returns their score-weighted mean.
fn weighted_nms_step(detections: &mut Vec<AnchorDetection>) -> Option<AnchorDetection> {
    let index = (0..detections.len())
        .max_by(|&a, &b| detections[a].score.total_cmp(&detections[b].score))?;
    let best = detections.swap_remove(index);
    let (mut sums, mut total) = (best.points.map(|point| point * best.score), best.score);
    for other in detections.extract_if(.., |other| compute_iou(&best, other) > NMS_IOU_THRESHOLD) {
        sums = std::array::from_fn(|i| sums[i] + other.points[i] * other.score);
        total += other.score;
    }
    Some(AnchorDetection { score: best.score, points: sums.map(|sum| sum / total) })
}

/// Intersection over union.
fn compute_iou(a: &AnchorDetection, b: &AnchorDetection) -> f32 {
    let ([a, a_size, ..], [b, b_size, ..]) = (a.points, b.points);
    let overlap = |gap: f32, a: f32, b: f32| ((a + b) / 2.0 - gap.abs()).min(a).min(b).max(0.0);
    let intersection =
        overlap(a.x - b.x, a_size.x, b_size.x) * overlap(a.y - b.y, a_size.y, b_size.y);
    intersection / (a_size.x * a_size.y + b_size.x * b_size.y - intersection)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn merges_overlapping_boxes_by_score_and_keeps_disjoint_boxes() {
        let (mut boxes, mut logits) = (vec![0.0; 2016 * VALUES_PER_ANCHOR], vec![-9.0; 2016]);
        // Two anchors of the cell at (4, 4), then the last, at (184, 184). All point upward.
        for (anchor, shift, score) in [(0, 0.0, 0.9f32), (1, 4.0, 0.3), (2015, 0.0, 0.5)] {
            let values = [shift, 0.0, 20.0, 20.0, 0.0, 10.0, 0.0, 0.0, 0.0, -10.0];
            boxes[anchor * VALUES_PER_ANCHOR..][..values.len()].copy_from_slice(&values);
            logits[anchor] = (score / (1.0 - score)).ln();
        }
        let window = DetectionWindow::new(0, Size { width: 192, height: 192 });
        let palms: Vec<_> = decode_palms(&boxes, &logits, window, &mut Vec::new()).collect();
        assert_eq!(palms.len(), 2);
        for (palm, (x, y)) in palms.iter().zip([(5.0, -6.0), (184.0, 174.0)]) {
            let Roi { centre, side_length, rotation, .. } = palm.hand_roi;
            assert!(centre.distance(Point::new(x, y)) < 1e-3, "{palm:?}");
            assert!((side_length - 52.0).abs() < 1e-3 && rotation.abs() < 1e-4);
        }
    }
}
