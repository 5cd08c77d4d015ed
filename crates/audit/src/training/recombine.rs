//! Synthesizes new training strings from the characters of the labelled images.
//!
//! With a few thousand images, the network memorises each character together with its neighbours.
//! Cutting the images at their learned alignments and splicing the segments removes that shortcut.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::PathBuf;

use rand::seq::IndexedRandom;
use rand::{Rng, RngExt};

use crate::dataset::LabelledSample;
use crate::preprocess::{PreprocessedImage, compute_quantile};

/// The probability that a character is replaced by one from another image.
const REPLACEMENT_PROBABILITY: f64 = 0.5;
/// Neighbouring segments are cross-faded over this many pixels on each side of their cut.
const BLEND_RADIUS: usize = 2;
/// A cut moves to the column with the least ink within this fraction of the character pitch.
const SNAP_FRACTION: f32 = 0.12;
/// The number of half-steps of alternating least squares that fit the character extents.
const FIT_ITERATION_COUNT: usize = 8;
/// In pixels. A narrower segment indicates a wrong alignment.
const MIN_SEGMENT_WIDTH: usize = 3;

pub(super) struct SegmentBank<'a> {
    /// For each aligned image: the left margin, each character, and the right margin.
    lines: Vec<Vec<ImageSegment<'a>>>,
    max_width: usize,
}

#[derive(Clone)]
struct ImageSegment<'a> {
    image: &'a PreprocessedImage,
    columns: Range<usize>,
    /// `None` for a margin.
    character: Option<char>,
}

struct AlignedSample<'a> {
    image: &'a PreprocessedImage,
    /// Each character, with the x coordinate of its CTC peak.
    peaks: Vec<(char, f32)>,
    column_energies: Vec<f32>,
}

/// How far each character extends from its peak. CTC does not put a peak at the character's centre.
struct CharacterExtents {
    /// The median distance between peaks.
    pitch: f32,
    /// To the right, then to the left.
    by_side: [BTreeMap<char, f32>; 2],
}

impl<'a> SegmentBank<'a> {
    /// `peaks` has the x coordinates of the characters of each of `samples`, or none for a sample
    /// that is not aligned. Returns `None` if no sample can be cut.
    pub(super) fn new(samples: &'a [LabelledSample], peaks: &[Vec<f32>]) -> Option<Self> {
        let to_aligned = |(sample, peaks): (&'a LabelledSample, &Vec<f32>)| AlignedSample {
            image: &sample.image,
            peaks: sample.answer.chars().zip(peaks.iter().copied()).collect(),
            column_energies: sample.image.compute_column_energy(),
        };
        let pairs = samples.iter().zip(peaks).filter(|(_, peaks)| peaks.len() > 1);
        let aligned: Vec<AlignedSample> = pairs.map(to_aligned).collect();
        let max_width = aligned.iter().map(|sample| sample.image.width).max()?;
        let extents = CharacterExtents::fit(&aligned);
        let cuts: Vec<Vec<f32>> = aligned.iter().map(|s| extents.compute_cuts(&s.peaks)).collect();

        // The fit leaves an offset common to all peaks open. The right one cuts the least ink.
        let sum_cut_energy = |offset: i32| -> f32 {
            let energies = aligned.iter().zip(&cuts).flat_map(|(sample, cuts)| {
                cuts[1..cuts.len() - 1].iter().map(move |x| sample.get_energy(x + offset as f32))
            });
            energies.sum()
        };
        let offset = find_cheapest_offset(extents.pitch / 2.0, sum_cut_energy);
        let cut_sample = |(sample, cuts): (&AlignedSample<'a>, &Vec<f32>)| {
            sample.cut_segments(cuts.iter().map(|x| x + offset), SNAP_FRACTION * extents.pitch)
        };
        let lines: Vec<_> = aligned.iter().zip(&cuts).filter_map(cut_sample).collect();
        (!lines.is_empty()).then_some(Self { lines, max_width })
    }

    /// Replaces some characters of a random image. The result is no wider than the widest image.
    pub(super) fn synthesize_sample(&self, rng: &mut impl Rng) -> LabelledSample {
        let mut line = self.choose_line(rng).to_vec();
        let last = line.len() - 1;
        let mut text_width: usize = line[1..last].iter().map(|s| s.columns.len()).sum();
        let max_text_width = text_width.max(self.max_width * 9 / 10);
        for segment in &mut line[1..last] {
            let donor_line = self.choose_line(rng);
            let donor = &donor_line[rng.random_range(1..donor_line.len() - 1)];
            let new_width = text_width + donor.columns.len() - segment.columns.len();
            if rng.random_bool(REPLACEMENT_PROBABILITY) && new_width <= max_text_width {
                (*segment, text_width) = (donor.clone(), new_width);
            }
        }
        let margin_width = line[0].columns.len() + line[last].columns.len();
        let excess = (text_width + margin_width).saturating_sub(self.max_width);
        let left_excess = excess * line[0].columns.len() / margin_width.max(1);
        line[0].columns.start += left_excess;
        line[last].columns.end -= excess - left_excess;
        LabelledSample {
            path: PathBuf::new(),
            answer: line.iter().filter_map(|segment| segment.character).collect(),
            image: concatenate_segments(&line),
        }
    }

    fn choose_line(&self, rng: &mut impl Rng) -> &[ImageSegment<'a>] {
        self.lines.choose(rng).expect("a bank has at least one line")
    }
}

impl<'a> AlignedSample<'a> {
    fn get_energy(&self, x: f32) -> f32 {
        self.column_energies[(x as usize).min(self.image.width - 1)]
    }

    fn cut_segments(
        &self,
        cuts: impl Iterator<Item = f32>,
        snap_radius: f32,
    ) -> Option<Vec<ImageSegment<'a>>> {
        let snap_cut = |x: f32| {
            // The penalty for distance keeps a cut through uniform ink where it is.
            let compute_cost = |offset: i32| {
                (1.0 + self.get_energy(x + offset as f32)) * (1.0 + 0.08 * offset.abs() as f32)
            };
            ((x + find_cheapest_offset(snap_radius, compute_cost) + 0.5) as usize)
                .min(self.image.width)
        };
        let cuts: Vec<usize> = cuts.map(snap_cut).collect();
        let bounds = [&[0], &cuts[..], &[self.image.width]].concat();
        let characters =
            [None].into_iter().chain(self.peaks.iter().map(|p| Some(p.0))).chain([None]);
        let segments = bounds.windows(2).zip(characters).map(|(bounds, character)| ImageSegment {
            image: self.image,
            columns: bounds[0]..bounds[1],
            character,
        });
        cuts.windows(2)
            .all(|pair| pair[0] + MIN_SEGMENT_WIDTH <= pair[1])
            .then(|| segments.collect())
    }
}

impl CharacterExtents {
    /// Fits each distance between neighbouring peaks as the right extent of the first character
    /// plus the left extent of the second.
    fn fit(samples: &[AlignedSample]) -> Self {
        let neighbours = || samples.iter().flat_map(|sample| sample.peaks.windows(2));
        let pitch = compute_quantile(neighbours().map(|pair| pair[1].1 - pair[0].1), 0.5);
        let mut extents = Self { pitch, by_side: Default::default() };
        for side in (0..2).cycle().take(FIT_ITERATION_COUNT) {
            let mut sums = BTreeMap::new();
            for pair in neighbours() {
                // Two pseudo-observations of half the pitch regularise a rare character.
                let (sum, count) = sums.entry(pair[side].0).or_insert((pitch, 2.0_f32));
                *sum += pair[1].1 - pair[0].1 - extents.get_extent(1 - side, pair[1 - side].0);
                *count += 1.0;
            }
            let means = sums.into_iter().map(|(key, (sum, count))| (key, (sum / count).max(1.0)));
            extents.by_side[side] = means.collect();
        }
        extents
    }

    fn get_extent(&self, side: usize, character: char) -> f32 {
        self.by_side[side].get(&character).copied().unwrap_or(self.pitch / 2.0)
    }

    /// Returns the x coordinates before, between and after the characters.
    fn compute_cuts(&self, peaks: &[(char, f32)]) -> Vec<f32> {
        let inner_cuts = peaks.windows(2).map(|pair| {
            let [right, left] = [0, 1].map(|side| self.get_extent(side, pair[side].0));
            pair[0].1 + (pair[1].1 - pair[0].1) * right / (right + left)
        });
        let start = peaks.first().map(|&(character, x)| x - self.get_extent(1, character));
        let end = peaks.last().map(|&(character, x)| x + self.get_extent(0, character));
        start.into_iter().chain(inner_cuts).chain(end).collect()
    }
}

fn find_cheapest_offset(radius: f32, compute_cost: impl Fn(i32) -> f32) -> f32 {
    let costs =
        (-radius as i32..=radius as i32).map(|offset| (compute_cost(offset), offset.abs(), offset));
    costs.min_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1))).map_or(0.0, |best| best.2 as f32)
}

fn concatenate_segments(segments: &[ImageSegment]) -> PreprocessedImage {
    let &PreprocessedImage { height, channels, .. } = segments[0].image;
    let width: usize = segments.iter().map(|segment| segment.columns.len()).sum();
    let mut sums = vec![0.0_f32; width * height * channels];
    let mut target_start = 0;
    for ImageSegment { image, columns, .. } in segments {
        let target_end = target_start + columns.len();
        let left_overlap = BLEND_RADIUS.min(columns.start).min(target_start);
        let right_overlap = BLEND_RADIUS.min(image.width - columns.end).min(width - target_end);
        let source_columns = columns.start - left_overlap..columns.end + right_overlap;
        let compute_weight = |x: usize| {
            let distances =
                [x as f32 + 0.5 - columns.start as f32, columns.end as f32 - x as f32 - 0.5];
            let ramps = distances.map(|d| (0.5 + d / (2 * BLEND_RADIUS) as f32).clamp(0.0, 1.0));
            std::iter::repeat_n(ramps[0] + ramps[1] - 1.0, channels)
        };
        let weights: Vec<f32> = source_columns.clone().flat_map(compute_weight).collect();
        for y in 0..height {
            let source = &image.values[(y * image.width + source_columns.start) * channels..];
            let target = &mut sums[(y * width + target_start - left_overlap) * channels..];
            for ((sum, &value), weight) in target.iter_mut().zip(source).zip(&weights) {
                *sum += weight * f32::from(value);
            }
        }
        target_start = target_end;
    }
    let values = sums.into_iter().map(|sum| sum as i8).collect();
    PreprocessedImage { width, height, channels, values }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    /// Each character is a bar whose width and value identify it.
    const GLYPHS: [(char, usize, i8); 3] = [('i', 4, 40), ('n', 10, 80), ('w', 18, 120)];

    /// Every peak is three pixels to the right of its character's centre.
    fn create_sample(rng: &mut impl Rng) -> (LabelledSample, Vec<f32>) {
        let (mut values, mut answer, mut peaks) = (vec![0; 8], String::new(), Vec::new());
        for _ in 0..4 {
            let (character, width, value) = GLYPHS[rng.random_range(0..GLYPHS.len())];
            peaks.push((values.len() + width / 2 + 3) as f32);
            answer.push(character);
            values.extend([vec![value; width], vec![0; 6]].concat());
        }
        values.resize(110, 0);
        let image = PreprocessedImage { width: 110, height: 1, channels: 1, values };
        (LabelledSample { path: PathBuf::new(), answer, image }, peaks)
    }

    #[test]
    fn a_synthetic_image_shows_its_label() {
        let rng = &mut gaptcha_evaluation::create_seeded_rng(1);
        let (samples, peaks): (Vec<_>, Vec<_>) = (0..40).map(|_| create_sample(rng)).unzip();
        let bank = SegmentBank::new(&samples, &peaks).unwrap();
        let mut new_answers = BTreeSet::new();
        for _ in 0..200 {
            let LabelledSample { answer, image, .. } = bank.synthesize_sample(rng);
            let runs = image.values.chunk_by(|a, b| a == b).filter(|run| run.len() > 1);
            let glyphs = runs.filter_map(|run| GLYPHS.iter().find(|glyph| glyph.2 == run[0]));
            assert_eq!(
                glyphs.map(|glyph| glyph.0).collect::<String>(),
                answer,
                "{:?}",
                image.values
            );
            assert!(image.width <= 110);
            new_answers.extend(samples.iter().all(|s| s.answer != answer).then_some(answer));
        }
        assert!(new_answers.len() > 10, "{new_answers:?}");
    }
}
