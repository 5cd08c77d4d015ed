//! The groups that a photo falls into: by brightness, hand size and estimated skin tone.

use gaptcha_evaluation::Proportion;
use gaptcha_hand::{Frame, Point};
use serde::Serialize;

use crate::HandMeasures;

/// Each band's upper limit and name.
pub(super) type ValueBands = [(f32, &'static str)];

/// The photo's mean level, from 0 to 255.
pub(super) const BRIGHTNESS_BANDS: &ValueBands =
    &[(90.0, "dark"), (140.0, "medium"), (f32::MAX, "bright")];
/// The palm's length as a fraction of the photo's short side.
pub(super) const HAND_SIZE_BANDS: &ValueBands =
    &[(0.08, "small"), (0.14, "medium"), (f32::MAX, "large")];
/// The individual typology angle, in degrees. Light shifts it as much as skin does.
pub(super) const SKIN_TONE_BANDS: &ValueBands =
    &[(-30.0, "dark"), (10.0, "brown"), (41.0, "intermediate"), (f32::MAX, "light")];

/// The accuracy on a subset of the photos.
#[derive(Clone, Debug, Serialize)]
pub struct AccuracyGroup {
    /// The subset's name.
    pub name: String,
    /// The correct predictions, of all.
    #[serde(flatten)]
    pub accuracy: Proportion,
}

/// A group per band, and one for the photos that lack a value because no hand was found.
pub(super) fn group_by_band(
    bands: &ValueBands,
    photos: impl Iterator<Item = (Option<f32>, bool)> + Clone,
) -> Vec<AccuracyGroup> {
    let band = |value: f32| bands.iter().position(|&(limit, _)| value < limit);
    let group = |band_index: Option<usize>, name: &str| AccuracyGroup {
        name: name.into(),
        accuracy: photos
            .clone()
            .filter(|(value, _)| value.and_then(band) == band_index)
            .map(|(_, is_correct)| is_correct)
            .collect(),
    };
    let missed = Some(group(None, "no hand found")).filter(|group| group.accuracy.trials > 0);
    bands.iter().enumerate().map(|(i, &(_, name))| group(Some(i), name)).chain(missed).collect()
}

pub(super) fn compute_brightness(frame: &Frame) -> f32 {
    frame.rgb().iter().map(|&value| u64::from(value)).sum::<u64>() as f32 / frame.rgb().len() as f32
}

/// The median typology angle over the middle of the palm, as if the photo's highlights were white.
pub(super) fn estimate_skin_tone(frame: &Frame, hand: &HandMeasures) -> f32 {
    let size = frame.size();
    let pixels = frame.rgb().as_chunks::<3>().0;
    let mut levels: Vec<_> = pixels.iter().step_by(31).map(|&[r, g, b]| r.max(g).max(b)).collect();
    let rank = levels.len() * 49 / 50;
    let gain = 255.0 / f32::from(*levels.select_nth_unstable(rank).1).max(1.0);
    let angle = |i: u8| {
        let point = hand.centre
            + Point::new(f32::from(i % 7) - 3.0, f32::from(i / 7) - 3.0) * (hand.palm / 15.0);
        let (x, y) = ((point.x as u32).min(size.width - 1), (point.y as u32).min(size.height - 1));
        compute_typology_angle(
            pixels[y as usize * size.width as usize + x as usize]
                .map(|v| (f32::from(v) * gain) as u8),
        )
    };
    let mut angles: Vec<_> = (0..49).map(angle).collect();
    *angles.select_nth_unstable_by(24, f32::total_cmp).1
}

/// `atan((L* - 50) / b*)`, from sRGB by way of CIELAB under D65.
fn compute_typology_angle(rgb: [u8; 3]) -> f32 {
    let linear = |v: f32| if v <= 0.04045 { v / 12.92 } else { ((v + 0.055) / 1.055).powf(2.4) };
    let [r, g, b] = rgb.map(|value| linear(f32::from(value) / 255.0));
    let compress = |t: f32| if t > 0.008856 { t.cbrt() } else { 7.787 * t + 16.0 / 116.0 };
    let y = compress(0.2126 * r + 0.7152 * g + 0.0722 * b);
    let z = compress((0.0193 * r + 0.1192 * g + 0.9505 * b) / 1.089);
    (116.0 * y - 16.0 - 50.0).atan2((200.0 * (y - z)).max(0.0)).to_degrees()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn skin_colours_fall_into_their_bands_and_misses_form_their_own_group() {
        let colours = [[70, 45, 30], [150, 105, 75], [190, 140, 105], [240, 205, 180]];
        let photos = colours
            .map(|rgb| (Some(compute_typology_angle(rgb)), true))
            .into_iter()
            .chain([(None, false)]);
        let counts: Vec<_> = group_by_band(SKIN_TONE_BANDS, photos)
            .iter()
            .map(|g| (g.accuracy.hits, g.accuracy.trials))
            .collect();
        assert_eq!(counts, [(1, 1), (1, 1), (1, 1), (1, 1), (0, 1)]);
    }
}
