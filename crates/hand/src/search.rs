//! The search policy: which detector windows and landmark crops to run, in a photo and in a stream.

use std::f32::consts::{FRAC_PI_2, PI};

use crate::detection_window::{
    DetectionWindow, FIRST_TILE_INDEX, PROBE_COUNT, WINDOW_COUNT, compute_probe_roi,
};
use crate::exposure::lacks_skin_colour;
use crate::palm::PalmDetection;
use crate::pose_votes::{PoseVotes, score_estimate};
use crate::{Frame, Hand, Pose, Roi, Size};

/// The most palms tried from one window, which bounds its cost.
pub(crate) const MAX_PALMS: usize = 3;

/// The presence from which an estimate is worth refining on the crop that its landmarks give.
const REFINABLE_PRESENCE: f32 = 0.1;
/// The presence required of a tracked hand, or of a confident palm in the coarse pass.
const MIN_PRESENCE: f32 = 0.5;
/// The presence required of a weak palm or a fallback pass: each adds a chance of a false positive.
const STRICT_PRESENCE: f32 = 0.8;
/// The palm score from which a detection counts as confident.
const CONFIDENT_PALM_SCORE: f32 = 0.5;
/// The presence, and the pose probability, of a hand that ends the search.
const CONFIDENT_PRESENCE: f32 = 0.9;
const CONFIDENT_POSE_PROBABILITY: f32 = 0.9;
/// The same for a hand that is not estimated again on other crops.
const CERTAIN_PRESENCE: f32 = 0.95;
const CERTAIN_POSE_PROBABILITY: f32 = 0.99;

/// Other crops of a doubtful hand: the scale, the added rotation, and whether it is mirrored. When
/// the knuckles face the camera, the usual crop is too tight and its rotation is arbitrary.
const ALTERNATIVE_CROPS: [(f32, f32, bool); 5] = [
    (1.5, 0.0, true),
    (1.5, FRAC_PI_2, false),
    (1.5, -FRAC_PI_2, false),
    (1.5, PI, true),
    (1.1, 0.0, true),
];
/// The lead in votes, about one per agreeing crop, that ends the search in a photo.
const DECISIVE_LEAD: f32 = 3.0;
/// The lead that a hand needs if only probes support it.
const MIN_PROBE_LEAD: f32 = 1.2;

/// While a tracked hand is doubtful, the detector runs once in this many frames, and an alternative
/// crop is tried halfway between.
const REDETECTION_INTERVAL: usize = 4;
/// After this many doubtful frames, a lower hand that shows a pose replaces one that shows none.
const IDLE_FRAME_COUNT: usize = 12;
/// A palm under this fraction of the frame's short side is more often an object than a hand.
const TINY_PALM_FRACTION: f32 = 0.06;
/// A palm under this fraction may be a bystander's, and is too small for a probe to find.
const SMALL_PALM_FRACTION: f32 = 0.12;
/// The angle from upright, in radians, beyond which a hand hangs.
const HANGING_TILT: f32 = 2.2;
/// A palm below this fraction of the frame's height may be resting while the other hand answers.
const RESTING_HEIGHT_FRACTION: f32 = 0.75;

pub(crate) type PalmDetections = [Option<PalmDetection>; MAX_PALMS];

/// The networks, as the search uses them.
pub(crate) trait HandInference {
    fn detect_palms(&mut self, frame: &Frame, window: DetectionWindow) -> PalmDetections;

    /// Runs the landmark and pose models on `roi`. A low presence means that it contains no hand.
    fn estimate_hand(&mut self, frame: &Frame, roi: Roi) -> Hand;
}

/// What one stream's earlier frames say about where to search next.
#[derive(Clone, Debug, Default)]
pub struct TrackingState {
    /// The hand's region in the previous frame, and that frame's size.
    previous: Option<(Roi, Size)>,
    /// The detector's runs since it last found the hand.
    miss_count: usize,
    /// The consecutive frames on which the hand was doubtful.
    doubtful_frame_count: usize,
}

/// The search of one frame.
pub(crate) struct HandSearch<'a, I> {
    pub inference: &'a mut I,
    pub frame: &'a Frame,
}

impl<I: HandInference> HandSearch<'_, I> {
    /// Returns the highest hand that shows a pose in a photo, or else the highest hand.
    pub(crate) fn detect_hand(&mut self) -> Option<Hand> {
        let size = self.frame.size();
        let (mut best, mut votes) = (None, PoseVotes::new());
        for window_index in 0..self.count_windows() {
            if window_index == FIRST_TILE_INDEX {
                if best.is_some_and(|hand| is_small(&hand, size)) {
                    votes = PoseVotes::new();
                }
                best = self.vote_on_probes(&mut votes).or(best);
            }
            // A raised hand with a pose is enough to save the cost of the remaining windows.
            let has_pose = |hand: Hand| {
                hand.pose != Pose::None && hand.presence >= STRICT_PRESENCE && !is_hanging(&hand)
            };
            if window_index >= FIRST_TILE_INDEX && best.is_some_and(has_pose) {
                break;
            }
            let Some(hand) = self.search_window(window_index, best, true) else { continue };
            if is_certain(&hand) && !is_hanging(&hand) && window_index == 0 {
                return Some(hand);
            }
            votes = PoseVotes::new();
            votes.add_estimate(&hand);
            for crop in ALTERNATIVE_CROPS {
                self.estimate_on_alternative_crop(&hand, crop)
                    .inspect(|hand| votes.add_estimate(hand));
            }
            let (hand, lead) = votes.find_winner()?;
            let is_conclusive = if is_small(&hand, size) { is_certain } else { is_confident };
            if lead >= DECISIVE_LEAD && is_conclusive(&hand) && !is_hanging(&hand) {
                return Some(hand);
            }
            best = Some(hand);
        }
        best
    }

    /// Returns the hand in a stream's next frame, with at most one run of the detector.
    pub(crate) fn track_hand(&mut self, state: &mut TrackingState) -> Option<Hand> {
        let size = self.frame.size();
        let previous = state.previous.filter(|&(_, previous_size)| previous_size == size);
        let mut hand = previous
            .map(|(roi, _)| self.inference.estimate_hand(self.frame, roi))
            .filter(|hand| hand.presence >= MIN_PRESENCE);
        let is_doubtful = hand.is_some_and(|hand| is_doubtful(&hand, size));
        let frame_count = if is_doubtful { state.doubtful_frame_count + 1 } else { 0 };
        let (cycle, phase) =
            (frame_count / REDETECTION_INTERVAL, frame_count % REDETECTION_INTERVAL);
        state.doubtful_frame_count = frame_count;
        if hand.is_none() || (is_doubtful && phase == 0) {
            let detected = self.redetect(state.miss_count, hand, frame_count >= IDLE_FRAME_COUNT);
            state.miss_count = if detected.is_some() { 0 } else { state.miss_count + 1 };
            hand = detected.or(hand);
        } else if !is_doubtful {
            state.miss_count = 0;
        } else if phase == REDETECTION_INTERVAL / 2
            && let Some(current) = hand.filter(|hand| !is_confident(hand))
        {
            let crop = ALTERNATIVE_CROPS[cycle % ALTERNATIVE_CROPS.len()];
            hand = self.estimate_on_alternative_crop(&current, crop).filter(is_confident).or(hand);
        }
        state.previous = hand.map(|hand| (Roi::from_landmarks(&hand.landmarks), size));
        hand
    }

    /// The enhanced windows are tried only where they help.
    fn count_windows(&self) -> usize {
        if lacks_skin_colour(self.frame) { 2 * WINDOW_COUNT } else { WINDOW_COUNT }
    }

    /// One frame's part of the search. The coarse pass finds most hands, so it alternates with the
    /// fallback passes; it is also the cheapest, so a probe accompanies it.
    fn redetect(
        &mut self,
        miss_count: usize,
        current: Option<Hand>,
        is_idle: bool,
    ) -> Option<Hand> {
        let round = miss_count / 2;
        if miss_count.is_multiple_of(2) {
            (self.search_window(0, current, is_idle))
                .or_else(|| self.confirm_probe(round % PROBE_COUNT, current))
        } else {
            self.search_window(1 + round % (self.count_windows() - 1), current, is_idle)
        }
    }

    /// Returns the highest hand in one window that outranks `current`. If `current` `is_idle` and
    /// shows no pose, a lower hand that is raised and shows one outranks it too.
    fn search_window(
        &mut self,
        window_index: usize,
        current: Option<Hand>,
        is_idle: bool,
    ) -> Option<Hand> {
        let size = self.frame.size();
        let window = DetectionWindow::new(window_index, size);
        let mut palms = self.inference.detect_palms(self.frame, window);
        let get_y = |palm: &Option<PalmDetection>| palm.map_or(f32::MAX, |p| p.hand_roi.centre.y);
        palms.sort_unstable_by(|a, b| get_y(a).total_cmp(&get_y(b)));
        palms.into_iter().flatten().find_map(|palm| {
            let Some(current) = current else {
                let is_trusted = window_index == 0 && palm.score >= CONFIDENT_PALM_SCORE;
                return self
                    .confirm_palm(palm, if is_trusted { MIN_PRESENCE } else { STRICT_PRESENCE });
            };
            let (roi, candidate) = (Roi::from_landmarks(&current.landmarks), palm.hand_roi);
            let is_much_larger =
                is_small(&current, size) && candidate.side_length > 2.0 * roi.side_length;
            if !is_much_larger && is_same_hand(roi, candidate) {
                None
            } else if is_much_larger || candidate.centre.y <= roi.centre.y {
                self.confirm_palm(palm, STRICT_PRESENCE)
            } else if is_idle && current.pose == Pose::None {
                self.confirm_palm(palm, STRICT_PRESENCE)
                    .filter(|hand| is_confident(hand) && !is_doubtful(hand, size))
            } else {
                None
            }
        })
    }

    /// Returns the hand that `palm` belongs to, if its presence reaches `min_presence` twice.
    fn confirm_palm(&mut self, palm: PalmDetection, min_presence: f32) -> Option<Hand> {
        let first = self.inference.estimate_hand(self.frame, palm.hand_roi);
        if is_certain(&first) && palm.score >= CONFIDENT_PALM_SCORE {
            return Some(first);
        }
        self.confirm_estimate(first, min_presence)
    }

    /// The landmarks give a better crop than the first, and a false positive seldom survives it.
    fn confirm_estimate(&mut self, mut first: Hand, min_presence: f32) -> Option<Hand> {
        if first.presence < min_presence {
            first = self
                .refine(&first)
                .filter(|hand| hand.presence >= min_presence.max(STRICT_PRESENCE))?;
        }
        let second = self.refine(&first).filter(|hand| hand.presence >= min_presence)?;
        Some(if score_estimate(&second) >= score_estimate(&first) { second } else { first })
    }

    /// Returns a hand that the landmark model finds without the detector. A probe has no palm to
    /// support it, so its hand must show a pose clearly, and cannot replace a hand that does too.
    fn confirm_probe(&mut self, index: usize, current: Option<Hand>) -> Option<Hand> {
        let size = self.frame.size();
        let is_clear = |hand: &Hand| is_confident(hand) && !is_small(hand, size);
        if current.as_ref().is_some_and(is_clear) {
            return None;
        }
        let first = self.inference.estimate_hand(self.frame, compute_probe_roi(index, size));
        self.confirm_estimate(first, CONFIDENT_PRESENCE).filter(is_clear)
    }

    /// Adds each probe's estimates to `votes`, and returns the winner if it clearly shows a pose.
    fn vote_on_probes(&mut self, votes: &mut PoseVotes) -> Option<Hand> {
        let size = self.frame.size();
        for index in 0..PROBE_COUNT {
            let first = self.inference.estimate_hand(self.frame, compute_probe_roi(index, size));
            let second = self.refine(&first);
            let is_improving = |hand: &Hand| hand.presence > first.presence && !is_confident(hand);
            let third = second.filter(is_improving).and_then(|hand| self.refine(&hand));
            for hand in [Some(first), second, third].iter().flatten() {
                if hand.presence >= MIN_PRESENCE && !is_small(hand, size) {
                    votes.add_estimate(hand);
                }
            }
            if votes.find_winner().is_some_and(|(_, lead)| lead >= DECISIVE_LEAD) {
                break;
            }
        }
        let (hand, lead) = votes.find_winner()?;
        (hand.pose != Pose::None && hand.presence >= STRICT_PRESENCE && lead >= MIN_PROBE_LEAD)
            .then_some(hand)
    }

    fn estimate_on_alternative_crop(
        &mut self,
        hand: &Hand,
        (scale, rotation, mirrored): (f32, f32, bool),
    ) -> Option<Hand> {
        let roi = Roi::from_landmarks(&hand.landmarks);
        let (side_length, rotation) = (roi.side_length * scale, roi.rotation + rotation);
        let first = self
            .inference
            .estimate_hand(self.frame, Roi { side_length, rotation, mirrored, ..roi });
        let best = if is_confident(&first) { first } else { self.refine(&first)? };
        (best.presence >= MIN_PRESENCE).then_some(best)
    }

    /// Estimates `hand` again on the crop that its landmarks give, unless it is clearly no hand.
    fn refine(&mut self, hand: &Hand) -> Option<Hand> {
        (hand.presence >= REFINABLE_PRESENCE)
            .then(|| self.inference.estimate_hand(self.frame, Roi::from_landmarks(&hand.landmarks)))
    }
}

fn is_confident(hand: &Hand) -> bool {
    hand.pose != Pose::None
        && hand.presence >= CONFIDENT_PRESENCE
        && hand.pose_confidence() >= CONFIDENT_POSE_PROBABILITY
}

fn is_certain(hand: &Hand) -> bool {
    hand.pose != Pose::None
        && hand.presence >= CERTAIN_PRESENCE
        && hand.pose_confidence() >= CERTAIN_POSE_PROBABILITY
}

/// Whether the fingers point down, as those of an idle arm do.
fn is_hanging(hand: &Hand) -> bool {
    let tilt = (hand.landmarks.palm_centre() - hand.landmarks.wrist()).tilt();
    tilt.abs() > HANGING_TILT && !matches!(hand.pose, Pose::ThumbsUp | Pose::ThumbsDown)
}

fn is_small(hand: &Hand, frame_size: Size) -> bool {
    hand.landmarks.palm_length() < SMALL_PALM_FRACTION * frame_size.short_side()
}

fn is_doubtful(hand: &Hand, frame_size: Size) -> bool {
    hand.presence < STRICT_PRESENCE
        || hand.pose == Pose::None
        || is_tiny(hand, frame_size)
        || (is_small(hand, frame_size) && !is_certain(hand))
        || hand.landmarks.palm_centre().y > RESTING_HEIGHT_FRACTION * frame_size.height as f32
}

fn is_tiny(hand: &Hand, frame_size: Size) -> bool {
    hand.landmarks.palm_length() < TINY_PALM_FRACTION * frame_size.short_side()
}

fn is_same_hand(a: Roi, b: Roi) -> bool {
    a.centre.distance(b.centre) < 0.3 * a.side_length.min(b.side_length)
}

#[cfg(test)]
mod tests;
