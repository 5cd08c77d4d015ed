use gaptcha_evaluation::create_seeded_rng;
use gaptcha_hand::{Point, Pose};
use image::{Rgb, RgbImage};
use rand::RngExt;

use super::contour::trace_boundary;
use super::hull::{ConvexityDefect, compute_cross_product, find_convex_hull};
use super::mask::BinaryMask;
use super::*;
use crate::canvas::{draw_dot, draw_polyline};
use crate::photo::to_frame;

const SKIN_TONES: [Rgb<u8>; 3] = [Rgb([240, 195, 170]), Rgb([190, 130, 90]), Rgb([95, 60, 40])];
const BLUE: Rgb<u8> = Rgb([60, 90, 150]);
const PALM_CENTRE: Point = Point::new(320.0, 280.0);

struct HandDrawing {
    /// `1` for each extended finger, thumb first.
    fingers: &'static str,
    centre: Point,
    /// 1 for a thumb on the left, -1 for one on the right.
    mirror: f32,
    rotation_degrees: f32,
    color: Rgb<u8>,
}

const OPEN_HAND: HandDrawing = HandDrawing {
    fingers: "11111",
    centre: PALM_CENTRE,
    mirror: 1.0,
    rotation_degrees: 0.0,
    color: SKIN_TONES[1],
};

impl HandDrawing {
    /// Draws the hand, with a forearm that leaves the image.
    fn draw_on(&self, mut image: RgbImage) -> RgbImage {
        let get_point = |degrees: f32, length: f32| {
            let angle = (self.mirror * degrees + self.rotation_degrees).to_radians();
            self.centre + Point::new(0.0, -length).rotated(angle)
        };
        draw_dot(&mut image, self.centre, 55.0, self.color);
        draw_polyline(&mut image, &[self.centre, get_point(180.0, 500.0)], 38.0, self.color);
        let shapes = [(-74.0, 118.0), (-23.0, 150.0), (-2.0, 157.0), (18.0, 146.0), (42.0, 122.0)];
        for ((degrees, length), state) in shapes.into_iter().zip(self.fingers.chars()) {
            if state == '1' {
                draw_polyline(
                    &mut image,
                    &[self.centre, get_point(degrees, length)],
                    11.0,
                    self.color,
                );
            }
        }
        image
    }
}

/// Draws a plain background with small spots of `spot_color`.
fn draw_background(color: Rgb<u8>, spot_color: Rgb<u8>) -> RgbImage {
    let (mut image, mut rng) = (RgbImage::from_pixel(640, 480, color), create_seeded_rng(1));
    for _ in 0..200 {
        let centre = Point::new(rng.random_range(0.0..640.0), rng.random_range(0.0..480.0));
        draw_dot(&mut image, centre, 2.0, spot_color);
    }
    image
}

fn detect_hand(image: RgbImage) -> Option<SkinHand> {
    SkinTrackingState::default().track_hand(&to_frame(image), &SkinModel::built_in())
}

fn assert_open_hand_is_found(image: RgbImage, centre: Point) {
    let hand = detect_hand(image).expect("a hand is found");
    assert!(hand.pose == Pose::Palm && hand.measures.centre.distance(centre) < 12.0, "{hand:?}");
}

#[test]
fn classifies_poses_of_either_hand_in_any_skin_tone() {
    for (fingers, pose) in [
        ("00000", Pose::Fist),
        ("01000", Pose::One),
        ("01100", Pose::Two),
        ("01110", Pose::Three),
        ("01111", Pose::Four),
        ("11111", Pose::Palm),
        ("11000", Pose::Ell),
        ("10001", Pose::Call),
        ("01001", Pose::Rock),
    ] {
        for (mirror, color) in [1.0, -1.0, 1.0].into_iter().zip(SKIN_TONES) {
            let drawing = HandDrawing { fingers, mirror, color, ..OPEN_HAND };
            let hand = detect_hand(drawing.draw_on(draw_background(BLUE, color))).unwrap();
            assert!(hand.measures.centre.distance(PALM_CENTRE) < 12.0, "{fingers}: {hand:?}");
            assert_eq!(
                (hand.pose, hand.tips.len()),
                (pose, fingers.matches('1').count()),
                "{hand:?}"
            );
            let list_bends = |state| {
                fingers.chars().zip(hand.measures.bend).skip(1).filter(move |pair| pair.0 == state)
            };
            assert!(list_bends('1').all(|(_, a)| list_bends('0').all(|(_, b)| a < b)), "{hand:?}");
        }
    }
}

#[test]
fn the_forearm_is_cut_off_in_any_direction() {
    for rotation_degrees in [-90.0, -40.0, 65.0] {
        let drawing = HandDrawing { rotation_degrees, ..OPEN_HAND };
        assert_open_hand_is_found(drawing.draw_on(draw_background(BLUE, BLUE)), PALM_CENTRE);
    }
}

#[test]
fn a_hand_is_preferred_to_a_larger_region_of_skin() {
    let mut image = draw_background(BLUE, BLUE);
    draw_polyline(
        &mut image,
        &[Point::new(500.0, 150.0), Point::new(500.0, 220.0)],
        105.0,
        OPEN_HAND.color,
    );
    let centre = Point::new(190.0, 300.0);
    assert_open_hand_is_found(HandDrawing { centre, ..OPEN_HAND }.draw_on(image), centre);
}

#[test]
fn the_color_range_adapts_to_a_skin_colored_wall() {
    let wall = Rgb([215, 180, 145]);
    assert_open_hand_is_found(OPEN_HAND.draw_on(draw_background(wall, wall)), PALM_CENTRE);
}

#[test]
fn in_a_stream_the_moving_hand_is_preferred() {
    let model = SkinModel::built_in();
    for (moving_x, static_x) in [(150.0, 490.0), (490.0, 150.0)] {
        let mut state = SkinTrackingState::default();
        let mut track_frame =
            |y: f32| {
                let [moving, fixed] = [(moving_x, y), (static_x, 280.0)].map(|(x, y)| {
                    HandDrawing { centre: Point::new(x, y), fingers: "01100", ..OPEN_HAND }
                });
                let image = moving.draw_on(fixed.draw_on(draw_background(BLUE, BLUE)));
                state.track_hand(&to_frame(image), &model).unwrap().measures.centre.x
            };
        let last_x = [250.0, 265.0, 280.0, 280.0].map(&mut track_frame)[3];
        assert!((last_x - moving_x).abs() < 12.0, "expected x = {moving_x}, got {last_x}");
    }
}

#[test]
fn spots_and_other_colors_are_not_a_hand() {
    let green_hand = HandDrawing { color: Rgb([60, 200, 90]), ..OPEN_HAND };
    let image = green_hand.draw_on(draw_background(BLUE, SKIN_TONES[1]));
    assert!(detect_hand(image.clone()).is_none());
    assert_eq!(draw_skin_stages(&to_frame(image), None).dimensions(), (3 * 320 + 8, 2 * 240 + 4));
}

#[test]
fn random_streams_of_changing_size_do_not_panic() {
    let (model, mut rng) = (SkinModel::built_in(), create_seeded_rng(3));
    let mut state = SkinTrackingState::default();
    for _ in 0..60 {
        let [width, height] = [(); 2].map(|()| [1, 2, 45, 45, 45, 700][rng.random_range(0..6)]);
        let mut image = RgbImage::from_pixel(width, height, BLUE);
        for _ in 0..8 {
            let ends = [(); 2]
                .map(|()| Point::new(rng.random_range(0.0..45.0), rng.random_range(0.0..45.0)));
            draw_polyline(
                &mut image,
                &ends,
                rng.random_range(0.5..7.0),
                SKIN_TONES[rng.random_range(0..3)],
            );
        }
        let frame = to_frame(image);
        let hand = state.track_hand(&frame, &model);
        assert!(hand.iter().flat_map(|hand| &hand.outputs).all(|output| output.is_finite()));
        draw_skin_stages(&frame, hand.as_ref());
    }
}

#[test]
fn a_right_angled_defect_measures_ninety_degrees() {
    let contour = [(0.0, 3.0), (0.0, 0.0), (4.0, 0.0)].map(|(x, y)| Point::new(x, y));
    assert_eq!(
        ConvexityDefect { start: 0, deepest: 1, end: 2 }.compute_angle(&contour).round(),
        90.0
    );
}

#[test]
fn contours_of_random_masks_are_closed_and_inside_their_hulls() {
    let rng = &mut create_seeded_rng(2);
    for _ in 0..500 {
        let (width, height) = (rng.random_range(1..30), rng.random_range(1..30));
        let density = rng.random_range(0.0..0.2);
        let pixels = (0..width * height).map(|_| u8::from(rng.random_bool(density))).collect();
        let mask = BinaryMask { width, height, pixels }.dilate_and_fill();
        let Some(first) = mask.pixels.iter().position(|&pixel| pixel != 0) else { continue };
        // The first pixel in row-major order has no set neighbour to its north, at index 6.
        let start = ((first % width) as isize, (first / width) as isize);
        let contour = trace_boundary(|x, y| mask.is_set(x, y), start, 6);
        for (a, b) in contour.iter().zip(contour.iter().cycle().skip(1)) {
            assert!(mask.is_set(a.x as isize, a.y as isize) && a.distance(*b) < 1.5);
        }
        let hull = find_convex_hull(&contour, 0..=contour.len() - 1);
        for (&a, &b) in hull.iter().zip(hull.iter().cycle().skip(1)) {
            assert!(
                contour
                    .iter()
                    .all(|&point| compute_cross_product(contour[a], contour[b], point) >= 0.0)
            );
        }
    }
}
