//! Converts colours into ink on a background, whichever of the two is darker.
//!
//! With random colours, the network would have to learn each character once per colour scheme.
//! Projected on an image's principal colour axis, all schemes look alike.

use image::RgbImage;

use super::compute_quantile;

/// Text is the rarer colour, so it skews the distribution. From this skewness on, its side is clear.
const CLEAR_SKEWNESS: f32 = 1.0;
/// The fraction of images of each polarity from which a generator counts as mixed.
const MIN_MINORITY_FRACTION: f32 = 0.02;
/// In grey levels. Keeps the noise of a blank image from being amplified into ink.
pub(super) const MIN_CONTRAST: f32 = 2.0;
const POWER_ITERATION_COUNT: usize = 12;

pub(super) type ColourVector = [f32; 3];

/// Whether a generator's text is darker or lighter than its background.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum TextPolarity {
    Dark,
    Light,
    /// Decided per image, which can fail on heavy noise, so it is used only where needed.
    Mixed,
}

impl TextPolarity {
    pub(super) fn detect(images: &[RgbImage]) -> Self {
        let compute_skewness = |image| PrincipalAxis::fit(&subtract_median(image)).skewness;
        let skewnesses: Vec<f32> = images.iter().map(compute_skewness).collect();
        let [lightest, median, darkest] = [MIN_MINORITY_FRACTION, 0.5, 1.0 - MIN_MINORITY_FRACTION]
            .map(|fraction| compute_quantile(skewnesses.iter().copied(), fraction));
        if lightest < -CLEAR_SKEWNESS && darkest > CLEAR_SKEWNESS {
            Self::Mixed
        } else if median < 0.0 {
            Self::Light
        } else {
            Self::Dark
        }
    }
}

/// The first principal axis of an image's colours, pointing toward dark, and their moments on it.
struct PrincipalAxis {
    direction: ColourVector,
    deviation: f32,
    skewness: f32,
}

impl PrincipalAxis {
    fn fit(colours: &[ColourVector]) -> Self {
        let (direction, count) = (compute_principal_direction(colours), colours.len() as f32);
        let values = colours.iter().map(|&colour| dot(colour, direction));
        let mean = values.clone().sum::<f32>() / count;
        let (square_sum, cube_sum) = values
            .map(|x| x - mean)
            .fold((0.0, 0.0), |sums, x| (sums.0 + x * x, sums.1 + x * x * x));
        let deviation = (square_sum / count).sqrt().max(MIN_CONTRAST);
        Self { direction, deviation, skewness: cube_sum / count / deviation.powi(3) }
    }
}

/// Returns for each pixel, in standard deviations: its ink, its distance from the principal axis,
/// and a signed component of that offset. The last two distinguish a line or a decoy from the text.
pub(super) fn separate_ink(image: &RgbImage, polarity: TextPolarity) -> Vec<[f32; 3]> {
    let colours = subtract_median(image);
    let PrincipalAxis { direction, deviation, skewness } = PrincipalAxis::fit(&colours);
    let is_light = polarity == TextPolarity::Light
        || polarity == TextPolarity::Mixed && skewness < -CLEAR_SKEWNESS / 2.0;
    let axis = direction.map(|component| if is_light { -component } else { component });
    let project_colour = |colour: ColourVector| {
        let ink = dot(colour, axis);
        let offset: ColourVector = std::array::from_fn(|c| colour[c] - ink * axis[c]);
        [ink, dot(offset, offset).sqrt(), dot(offset, [0.8, -0.25, -0.55])].map(|x| x / deviation)
    };
    colours.into_iter().map(project_colour).collect()
}

/// Scales each channel separately to standard deviations from its median.
pub(super) fn standardize_channels(image: &RgbImage) -> Vec<[f32; 3]> {
    let colours = subtract_median(image);
    let deviations = [0, 1, 2].map(|c| {
        let square_sum: f32 = colours.iter().map(|colour| colour[c] * colour[c]).sum();
        (square_sum / colours.len() as f32).sqrt().max(MIN_CONTRAST)
    });
    colours.iter().map(|colour| std::array::from_fn(|c| colour[c] / deviations[c])).collect()
}

/// Returns each pixel's difference from the median colour.
pub(super) fn subtract_median(image: &RgbImage) -> Vec<ColourVector> {
    let pixels = image.as_raw().as_chunks::<3>().0;
    let medians = [0, 1, 2].map(|channel| {
        let mut histogram = [0; 256];
        pixels.iter().for_each(|pixel| histogram[usize::from(pixel[channel])] += 1);
        let cumulative = histogram.iter().scan(0, |sum, count| {
            *sum += count;
            Some(*sum)
        });
        cumulative.take_while(|&sum| sum <= pixels.len() / 2).count() as f32
    });
    pixels.iter().map(|pixel| std::array::from_fn(|c| f32::from(pixel[c]) - medians[c])).collect()
}

pub(super) fn dot(a: ColourVector, b: ColourVector) -> f32 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

/// Power iteration, started from the dark direction.
fn compute_principal_direction(colours: &[ColourVector]) -> ColourVector {
    let mut moments = [[0.0; 3]; 3];
    for colour in colours {
        for (row, component) in moments.iter_mut().zip(colour) {
            *row = std::array::from_fn(|c| row[c] + component * colour[c]);
        }
    }
    (0..POWER_ITERATION_COUNT).fold([-0.55, -0.7, -0.45], |axis, _| {
        let next = moments.map(|row| dot(row, axis));
        let norm = dot(next, next).sqrt();
        if norm > 0.0 { next.map(|component| component / norm) } else { axis }
    })
}

#[cfg(test)]
mod tests {
    use image::Rgb;

    use super::*;

    #[test]
    fn every_colour_scheme_gives_the_same_ink() {
        let schemes =
            [([0; 3], [255; 3]), ([250, 250, 90], [10, 0, 40]), ([200, 100, 0], [0, 100, 200])];
        for (text, background) in schemes {
            let image = RgbImage::from_fn(10, 4, |x, _| Rgb(if x < 2 { text } else { background }));
            let ink = separate_ink(&image, TextPolarity::Mixed);
            assert!((ink[0][0] - 2.5).abs() < 0.01 && ink[0][1] < 0.01, "{text:?}: {:?}", ink[0]);
            assert_eq!(ink[5], [0.0; 3]);
        }
    }
}
