//! The search for the colour range and contour that are most like a hand.

use gaptcha_hand::Point;

use super::candidate::HandCandidate;
use super::color::{BOUND_OFFSETS, ColorPlanes, ColorRange, compute_color_distance};
use super::mask::Circle;

/// The minimum palm radius, in pixels of the working image.
const MIN_PALM_RADIUS: f32 = 6.0;
/// The inscribed circles that are analysed per proposed range.
const MAX_PALM_COUNT: usize = 5;
/// The number of distinct palms, the best first, whose colour range is adapted.
const ADAPTED_CANDIDATE_COUNT: usize = 2;
/// The minimum score of a hand. Higher values reject more faces, and more fists with them.
const MIN_HAND_SCORE: f32 = 3.5;
/// The score's rewards for a contour that moves, and for one at the previous frame's palm.
const MOTION_WEIGHT: f32 = 2.0;
const CONTINUITY_BONUS: f32 = 0.5;
/// The weight of the previous frames in the motion history, per frame.
const MOTION_RETENTION: f32 = 0.93;
/// The colour difference between frames, in levels, that counts as motion.
const MOTION_THRESHOLD: f32 = 25.0;
/// The side of a cell of the motion history, in pixels.
const MOTION_CELL_SIZE: usize = 4;

/// What a stream carries from one frame to the next.
#[derive(Default)]
pub(crate) struct SkinTrackingState {
    previous_planes: Option<ColorPlanes>,
    /// Per cell, from 0 to 1: how recently it changed.
    motion_history: Vec<f32>,
    previous_hand: Option<(ColorRange, Circle)>,
}

impl SkinTrackingState {
    /// Finds the hand in the next frame. With a default state, that is a search of a still image.
    pub(super) fn find_hand(&mut self, planes: ColorPlanes) -> Option<HandCandidate> {
        self.update_motion_history(&planes);
        let previous_range = self.previous_hand.map(|(range, _)| range);
        let ranges = previous_range.into_iter().chain(planes.propose_ranges());
        let mut candidates: Vec<_> =
            ranges.flat_map(|range| self.list_candidates(&planes, range, None)).collect();
        candidates.sort_by(|a, b| b.score.total_cmp(&a.score));
        let mut seeds: Vec<HandCandidate> = Vec::new();
        for candidate in candidates {
            let palm = candidate.contour.palm;
            let is_distinct = |seed: &HandCandidate| !seed.contour.palm.is_similar(palm);
            if seeds.len() < ADAPTED_CANDIDATE_COUNT && seeds.iter().all(is_distinct) {
                seeds.push(candidate);
            }
        }
        let hand = (seeds.into_iter().map(|candidate| self.adapt_range(&planes, candidate)))
            .max_by(|a, b| a.score.total_cmp(&b.score))
            .filter(|hand| hand.score >= MIN_HAND_SCORE);
        self.previous_hand = hand.as_ref().map(|hand| (hand.range, hand.contour.palm));
        self.previous_planes = Some(planes);
        hand
    }

    /// Hill-climbs on the bounds of the colour range, keeping to the palm of `best`.
    fn adapt_range(&self, planes: &ColorPlanes, mut best: HandCandidate) -> HandCandidate {
        let palm_color = best.palm_color;
        for (channel, offset) in BOUND_OFFSETS {
            let range = best.range.with_bound(channel, palm_color, offset);
            if range == best.range {
                continue;
            }
            for candidate in self.list_candidates(planes, range, Some(best.contour.palm)) {
                if candidate.score > best.score {
                    best = candidate;
                }
            }
        }
        best
    }

    /// Filters with `range`, and scores the contour around each palm, or each that overlaps `near`.
    fn list_candidates(
        &self,
        planes: &ColorPlanes,
        range: ColorRange,
        near: Option<Circle>,
    ) -> Vec<HandCandidate> {
        let mask = planes.select_pixels(range).apply_median().dilate_and_fill();
        let palms = mask.find_inscribed_circles(MIN_PALM_RADIUS, MAX_PALM_COUNT);
        let analyse = |&palm: &Circle| {
            let mut candidate = HandCandidate::analyse(planes, range, &mask, palm)?;
            candidate.score += self.score_motion(&candidate, planes.width);
            Some(candidate)
        };
        // A circle beside a much larger one lies in a finger or a wrist.
        let is_dominant = |palm: &&Circle| {
            palms.iter().all(|other| {
                other.radius < 1.3 * palm.radius
                    || other.centre.distance(palm.centre) > 3.2 * other.radius
            })
        };
        let is_near = |palm: &&Circle| {
            near.is_none_or(|near| near.centre.distance(palm.centre) < near.radius + palm.radius)
        };
        palms.iter().filter(is_dominant).filter(is_near).filter_map(analyse).collect()
    }

    /// The bonus for recent motion along the contour, and for continuing the previous frame's hand.
    fn score_motion(&self, candidate: &HandCandidate, width: usize) -> f32 {
        let (points, palm) = (&candidate.contour.points, candidate.contour.palm);
        let get_motion = |point: &Point| {
            let [x, y] = [point.x, point.y].map(|position| position as usize / MOTION_CELL_SIZE);
            self.motion_history[y * width.div_ceil(MOTION_CELL_SIZE) + x]
        };
        let motion = points.iter().map(get_motion).sum::<f32>() / points.len() as f32;
        let is_continuation =
            self.previous_hand.is_some_and(|(_, previous)| previous.is_similar(palm));
        MOTION_WEIGHT * motion + if is_continuation { CONTINUITY_BONUS } else { 0.0 }
    }

    fn update_motion_history(&mut self, planes: &ColorPlanes) {
        let [column_count, row_count] =
            [planes.width, planes.height].map(|side| side.div_ceil(MOTION_CELL_SIZE));
        let previous = (self.previous_planes.take())
            .filter(|previous| (previous.width, previous.height) == (planes.width, planes.height));
        let Some(previous) = previous else {
            *self = Self { motion_history: vec![0.0; column_count * row_count], ..Self::default() };
            return;
        };
        for (index, motion) in self.motion_history.iter_mut().enumerate() {
            let cell = Point::new(
                (index % column_count) as f32 + 0.5,
                (index / column_count) as f32 + 0.5,
            );
            let [before, after] =
                [&previous, planes].map(|planes| planes.get_color(cell * MOTION_CELL_SIZE as f32));
            let has_changed = compute_color_distance(before, after) > MOTION_THRESHOLD;
            *motion = if has_changed { 1.0 } else { *motion * MOTION_RETENTION };
        }
    }
}
