//! Diagnoses the light, or the background, that keeps a hand from being detected or classified.

use std::ops::Range;

use gaptcha_hand::{Finger, Frame, Hand, Point};

use crate::progress::Hint;

/// Below this mean intensity, of 255, a missing hand is attributed to low light.
const MIN_MEAN_INTENSITY: f32 = 40.0;
/// From this intensity on, a pixel is clipped or nearly so.
const CLIPPED_INTENSITY: f32 = 235.0;
/// Below this intensity, a pixel is in shadow.
const SHADOW_INTENSITY: f32 = 60.0;
/// There is glare if this fraction of the subject is clipped.
const MIN_GLARE_FRACTION: f32 = 0.5;
/// There is backlight if this fraction of the subject is in shadow, while this fraction of the
/// frame is clipped. Without the second, dark skin or clothes in even light would count.
const MIN_SHADOW_FRACTION: f32 = 0.6;
const MIN_LIGHT_SOURCE_FRACTION: f32 = 0.08;

/// Colours are the same skin if their chromaticities differ by less than this, and their
/// intensities by less than this factor.
const MAX_CHROMATICITY_DISTANCE: f32 = 0.03;
const MAX_INTENSITY_RATIO: f32 = 1.6;
/// A face lies behind the hand if this fraction of the hand's surroundings has the palm's colour,
/// and the hand is where faces are: within these fractions of the frame's width and height.
const MIN_SURROUNDING_SKIN_FRACTION: f32 = 0.3;
const FACE_REGION: [Range<f32>; 2] = [0.35..0.65, 0.0..0.6];
/// If more of the whole frame than this has the palm's colour, the background is a wall.
const MAX_FRAME_SKIN_FRACTION: f32 = 0.5;
/// The distances from the nearest landmark, in palm lengths, that count as the hand's surroundings.
const SURROUNDING_DISTANCE_RANGE: Range<f32> = 0.15..0.35;

/// The samples along each side of a sampled rectangle.
const GRID_SIDE: usize = 16;

type Colour = [f32; 3];

/// Returns the likely reason that no hand is detected in `frame`.
pub(super) fn diagnose_missing_hand(frame: &Frame) -> Hint {
    // The visitor's head and shoulders are mostly in the middle of the frame.
    let subject = sample_region(frame, [0.3, 0.25], [0.7, 0.9]);
    let intensity_sum: f32 = sample_region(frame, [0.0; 2], [1.0; 2]).map(get_intensity).sum();
    let is_dark = intensity_sum < MIN_MEAN_INTENSITY * GRID_SIDE.pow(2) as f32;
    diagnose_exposure(frame, subject).unwrap_or(if is_dark { Hint::TooDark } else { Hint::NoHand })
}

/// Returns a reason, other than its shape, that `hand` is detected but shows no pose.
pub(super) fn diagnose_unreadable_hand(frame: &Frame, hand: &Hand) -> Option<Hint> {
    let (centre, radius) = (hand.landmarks.palm_centre(), 0.2 * hand.landmarks.palm_length());
    let offset = Point::new(radius, radius);
    let palm = iter_grid(centre - offset, centre + offset).map(|point| get_colour(frame, point));
    diagnose_exposure(frame, palm.clone())
        .or_else(|| is_before_face(frame, hand, palm).then_some(Hint::HandBeforeFace))
}

fn diagnose_exposure(frame: &Frame, subject: impl Iterator<Item = Colour> + Clone) -> Option<Hint> {
    let is_clipped = |colour| get_intensity(colour) >= CLIPPED_INTENSITY;
    let is_in_shadow = |colour| get_intensity(colour) < SHADOW_INTENSITY;
    if compute_fraction(subject.clone(), is_clipped) >= MIN_GLARE_FRACTION {
        return Some(Hint::Glare);
    }
    let whole_frame = sample_region(frame, [0.0; 2], [1.0; 2]);
    (compute_fraction(subject, is_in_shadow) >= MIN_SHADOW_FRACTION
        && compute_fraction(whole_frame, is_clipped) >= MIN_LIGHT_SOURCE_FRACTION)
        .then_some(Hint::Backlight)
}

/// There is no face detector: a face is a patch of the palm's colour around the fingers.
fn is_before_face(frame: &Frame, hand: &Hand, palm: impl Iterator<Item = Colour>) -> bool {
    let skin = palm.fold([0.0; 3], |sum: Colour, colour| {
        std::array::from_fn(|i| sum[i] + colour[i] / GRID_SIDE.pow(2) as f32)
    });
    let skin_chromaticity = get_chromaticity(skin);
    let is_skin = |colour: Colour| {
        let ratio = get_intensity(colour) / get_intensity(skin);
        get_chromaticity(colour).distance(skin_chromaticity) < MAX_CHROMATICITY_DISTANCE
            && ratio.max(ratio.recip()) < MAX_INTENSITY_RATIO
    };
    let landmarks = &hand.landmarks;
    let (palm_length, centre) = (landmarks.palm_length(), landmarks.palm_centre());
    let margin = Point::new(palm_length, palm_length) * SURROUNDING_DISTANCE_RANGE.end;
    let (min, max) = landmarks.bounds();
    let is_beside_fingers = |point: &Point| {
        let distances = landmarks.0.iter().chain([&centre]).map(|joint| joint.distance(*point));
        // The forearm has the palm's colour too, so the wrist's side is left out.
        (*point - centre).dot(landmarks.knuckle(Finger::Middle) - landmarks.wrist()) > 0.0
            && SURROUNDING_DISTANCE_RANGE
                .contains(&(distances.fold(f32::MAX, f32::min) / palm_length))
    };
    let surroundings = iter_grid(min - margin, max + margin).filter(is_beside_fingers);
    let (position, size) = (Point::mean(landmarks.0), frame.size());
    FACE_REGION[0].contains(&(position.x / size.width as f32))
        && FACE_REGION[1].contains(&(position.y / size.height as f32))
        && compute_fraction(surroundings.map(|point| get_colour(frame, point)), is_skin)
            >= MIN_SURROUNDING_SKIN_FRACTION
        && compute_fraction(sample_region(frame, [0.0; 2], [1.0; 2]), is_skin)
            <= MAX_FRAME_SKIN_FRACTION
}

/// Samples the rectangle between two corners, given as fractions of the frame's width and height.
fn sample_region(
    frame: &Frame,
    min: [f32; 2],
    max: [f32; 2],
) -> impl Iterator<Item = Colour> + Clone {
    let size = frame.size();
    let to_pixels = |[x, y]: [f32; 2]| Point::new(x * size.width as f32, y * size.height as f32);
    iter_grid(to_pixels(min), to_pixels(max)).map(|point| get_colour(frame, point))
}

fn iter_grid(min: Point, max: Point) -> impl Iterator<Item = Point> + Clone {
    let step = (max - min) / GRID_SIDE as f32;
    (0..GRID_SIDE.pow(2)).map(move |index| {
        let (column, row) = ((index % GRID_SIDE) as f32 + 0.5, (index / GRID_SIDE) as f32 + 0.5);
        min + Point::new(column * step.x, row * step.y)
    })
}

/// The colour of the pixel nearest to `point`.
fn get_colour(frame: &Frame, point: Point) -> Colour {
    let size = frame.size();
    let (x, y) = ((point.x as u32).min(size.width - 1), (point.y as u32).min(size.height - 1));
    frame.rgb().as_chunks::<3>().0[(y * size.width + x) as usize].map(f32::from)
}

fn get_intensity(colour: Colour) -> f32 {
    colour.iter().sum::<f32>() / 3.0
}

/// The red and blue fractions of a colour, as x and y.
fn get_chromaticity([red, green, blue]: Colour) -> Point {
    Point::new(red, blue) / (red + green + blue).max(1.0)
}

fn compute_fraction(
    colours: impl Iterator<Item = Colour>,
    matches: impl Fn(Colour) -> bool,
) -> f32 {
    let (match_count, count) =
        colours.fold((0.0, 0.0f32), |(hits, count), c| (hits + f32::from(matches(c)), count + 1.0));
    match_count / count.max(1.0)
}
