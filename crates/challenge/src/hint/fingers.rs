//! Says which fingers to move when a hand is close to the prompted pose.

use gaptcha_hand::{Finger, Hand, Landmarks, Pose};

use crate::progress::Hint;

/// Flexion limits in degrees. Over 90% of HaGRID's extended and curled fingers are within them.
const MAX_EXTENDED_FLEXION: f32 = 55.0;
const MIN_CURLED_FLEXION: f32 = 75.0;
/// A hand is close to a pose if its fingers exceed those limits by at most this in all, in degrees:
/// one finger in the wrong state, or several half way.
const MAX_TOTAL_EXCESS: f32 = 100.0;
/// A smaller excess is within the landmark model's noise.
const MIN_TOTAL_EXCESS: f32 = 8.0;
/// The thumb tip's offset from the index knuckle, away from the little finger and in spans of the
/// knuckles, below which it is clearly tucked and above which it is clearly extended.
const MAX_TUCKED_THUMB_OFFSET: f32 = -0.5;
const MIN_EXTENDED_THUMB_OFFSET: f32 = 0.8;

/// Returns what to change if `hand`, which does not show `pose`, is close to it.
pub(crate) fn find_finger_hint(pose: Pose, hand: &Hand) -> Option<Hint> {
    let compare = |pattern: &'static str| {
        let (mut too_bent, mut too_straight) = (0.0, 0.0);
        for (state, flexion) in pattern.bytes().zip(hand.flexion_angles).skip(1) {
            match state {
                b'1' => too_bent += (flexion - MAX_EXTENDED_FLEXION).max(0.0),
                b'0' => too_straight += (MIN_CURLED_FLEXION - flexion).max(0.0),
                _ => {}
            }
        }
        (too_bent + too_straight, too_bent > too_straight, pattern.as_bytes()[0])
    };
    let comparisons = get_finger_patterns(pose).iter().copied().map(compare);
    let (excess, is_too_bent, thumb_state) = comparisons.min_by(|a, b| a.0.total_cmp(&b.0))?;
    if excess > MAX_TOTAL_EXCESS {
        return None;
    }
    if excess >= MIN_TOTAL_EXCESS {
        return Some(if is_too_bent { Hint::StraightenFingers } else { Hint::CurlFingers });
    }
    let thumb_offset = compute_thumb_offset(&hand.landmarks);
    match thumb_state {
        b'0' if thumb_offset > MAX_TUCKED_THUMB_OFFSET => Some(Hint::TuckThumb),
        b'1' if thumb_offset < MIN_EXTENDED_THUMB_OFFSET => Some(Hint::ExtendThumb),
        _ => None,
    }
}

/// Each way to show `pose`, thumb first: `1` is extended, `0` is curled, and `?` is neither.
fn get_finger_patterns(pose: Pose) -> &'static [&'static str] {
    match pose {
        Pose::Fist => &["00000"],
        Pose::Palm => &["11111"],
        Pose::One => &["01000"],
        Pose::Two => &["01100"],
        Pose::Three => &["01110", "11100"],
        Pose::Four => &["01111"],
        Pose::Ell => &["11000"],
        Pose::ThumbsUp | Pose::ThumbsDown => &["10000"],
        Pose::Call => &["10001"],
        Pose::Ok => &["?0111"],
        Pose::Rock => &["01001"],
        Pose::None => &[],
    }
}

fn compute_thumb_offset(landmarks: &Landmarks) -> f32 {
    let index_knuckle = landmarks.knuckle(Finger::Index);
    let across = index_knuckle - landmarks.knuckle(Finger::Little);
    (landmarks.tip(Finger::Thumb) - index_knuckle).dot(across) / across.dot(across).max(1e-6)
}
