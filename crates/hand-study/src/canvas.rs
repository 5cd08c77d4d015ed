//! Drawing on a copy of a frame.

use gaptcha_hand::{Finger, Frame, Landmarks, Point};
use image::{Pixel, Rgb, RgbImage};

use crate::photo::to_image;

pub(crate) const WHITE: Rgb<u8> = Rgb([255, 255, 255]);
pub(crate) const OUTLINE_COLOR: Rgb<u8> = Rgb([20, 24, 32]);
/// A colour per finger, which colour-blind readers can tell apart.
pub(crate) const FINGER_COLORS: [Rgb<u8>; 5] = [
    Rgb([230, 159, 0]),
    Rgb([86, 180, 233]),
    Rgb([0, 158, 115]),
    Rgb([240, 228, 66]),
    Rgb([204, 121, 167]),
];

/// Copies `frame` and draws the skeleton of `landmarks` on it.
pub(crate) fn draw_hand(frame: &Frame, landmarks: Option<&Landmarks>) -> RgbImage {
    let mut image = to_image(frame);
    let Some(hand) = landmarks else { return image };
    let radius = (hand.palm_length() / 45.0).max(1.0);
    for (finger, colour) in Finger::ALL.into_iter().zip(FINGER_COLORS) {
        let joints = finger.chain().map(|i| hand.0[i]);
        draw_polyline(&mut image, &joints, radius * 1.6, OUTLINE_COLOR);
        draw_polyline(&mut image, &joints, radius, colour);
    }
    hand.0.iter().for_each(|&joint| draw_dot(&mut image, joint, radius * 1.3, WHITE));
    image
}

pub(crate) fn draw_dot(image: &mut RgbImage, centre: Point, radius: f32, colour: Rgb<u8>) {
    draw_polyline(image, &[centre, centre], radius, colour);
}

/// Draws antialiased line segments with round caps.
pub(crate) fn draw_polyline(image: &mut RgbImage, points: &[Point], radius: f32, colour: Rgb<u8>) {
    for &[from, to] in points.array_windows() {
        let segment = to - from;
        let (low, high) = Point::bounds([from, to]);
        let pixel_range = |low: f32, high: f32, len: u32| {
            (low - radius - 1.0) as u32..((high + radius + 1.0) as u32).min(len)
        };
        for y in pixel_range(low.y, high.y, image.height()) {
            for x in pixel_range(low.x, high.x, image.width()) {
                let offset = Point::new(x as f32 + 0.5, y as f32 + 0.5) - from;
                let fraction =
                    (offset.dot(segment) / segment.dot(segment).max(1e-6)).clamp(0.0, 1.0);
                let coverage = (radius + 0.5 - offset.distance(segment * fraction)).clamp(0.0, 1.0);
                let blend = |old: u8, new: u8| {
                    (f32::from(old) + (f32::from(new) - f32::from(old)) * coverage) as u8
                };
                image.get_pixel_mut(x, y).apply2(&colour, blend);
            }
        }
    }
}
