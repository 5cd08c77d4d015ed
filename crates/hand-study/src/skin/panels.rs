//! The tracker's stages as one image, like the paper's figures 4 and 5.

use std::f32::consts::TAU;

use gaptcha_hand::{Frame, Point};
use image::{Rgb, RgbImage, imageops};

use super::candidate::HandCandidate;
use super::color::{ColorPlanes, TYPICAL_SKIN};
use super::hull::find_convex_hull;
use super::mask::BinaryMask;
use super::stages::{SkinHand, resize_to_working_size};
use crate::canvas::{FINGER_COLORS, OUTLINE_COLOR, WHITE, draw_dot, draw_polyline};

/// The gap between panels, in pixels.
const GUTTER: u32 = 4;

/// Draws six panels in row-major order: the skin filter, the median, the dilation, the chosen contour
/// with its palm, the hull with its defects, and the fingertips with their distances. Without a
/// `hand`, the filter uses the range of typical skin.
pub(crate) fn draw_skin_stages(frame: &Frame, hand: Option<&SkinHand>) -> RgbImage {
    let (image, _) = resize_to_working_size(frame);
    let planes = ColorPlanes::new(&image);
    let range = hand.map_or(TYPICAL_SKIN, |hand| hand.selection.0);
    let filtered = planes.select_pixels(range);
    let median = filtered.apply_median();
    let dilated = median.dilate_and_fill();
    let mut overlays = [(); 3].map(|()| image.clone());
    if let Some(hand) = hand
        && let Some(candidate) = HandCandidate::analyse(&planes, range, &dilated, hand.selection.1)
    {
        draw_overlays(&candidate, &mut overlays);
    }
    let (width, height) = (image.width() + GUTTER, image.height() + GUTTER);
    let mut grid = RgbImage::from_pixel(3 * width - GUTTER, 2 * height - GUTTER, Rgb([128; 3]));
    for (index, panel) in
        (0..).zip([&filtered, &median, &dilated].map(draw_mask).iter().chain(&overlays))
    {
        imageops::replace(
            &mut grid,
            panel,
            (index % 3 * width).into(),
            (index / 3 * height).into(),
        );
    }
    grid
}

fn draw_overlays(
    candidate: &HandCandidate,
    [contour_panel, hull_panel, tips_panel]: &mut [RgbImage; 3],
) {
    let [orange, blue, _, yellow, pink] = FINGER_COLORS;
    let (points, palm) = (&candidate.contour.points, candidate.contour.palm);
    let circle = (0..48).map(|step| Point::new(palm.radius, 0.0).rotated(step as f32 * TAU / 48.0));
    draw_polygon(contour_panel, points.iter().copied(), blue);
    draw_polygon(contour_panel, circle.map(|offset| palm.centre + offset), yellow);
    let hull = find_convex_hull(points, 0..=points.len() - 1);
    draw_polygon(hull_panel, hull.iter().map(|&vertex| points[vertex]), orange);
    for defect in &candidate.defects {
        let sides = [defect.start, defect.deepest, defect.end].map(|index| points[index]);
        draw_polyline(hull_panel, &sides, 0.6, blue);
        draw_dot(hull_panel, points[defect.deepest], 2.0, pink);
    }
    for (tip, color) in candidate.fingers.tips.into_iter().zip(FINGER_COLORS) {
        let Some(tip) = tip else { continue };
        draw_polyline(tips_panel, &[palm.centre, tip], 0.8, WHITE);
        draw_dot(tips_panel, tip, 4.0, color);
    }
    for panel in [contour_panel, tips_panel] {
        draw_dot(panel, palm.centre, 3.0, yellow);
    }
}

fn draw_polygon(image: &mut RgbImage, points: impl Iterator<Item = Point> + Clone, color: Rgb<u8>) {
    draw_polyline(image, &points.clone().chain(points.take(1)).collect::<Vec<_>>(), 1.0, color);
}

fn draw_mask(mask: &BinaryMask) -> RgbImage {
    let get_color = |x, y| if mask.is_set(x as isize, y as isize) { WHITE } else { OUTLINE_COLOR };
    RgbImage::from_fn(mask.width as u32, mask.height as u32, get_color)
}
