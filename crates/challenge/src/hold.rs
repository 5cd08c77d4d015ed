//! The rule for when a pose is held, which is the same for right poses and wrong ones.

use std::collections::VecDeque;
use std::time::Duration;

use gaptcha_hand::{Hand, Pose, PoseProbabilities};

/// A hold takes this many frames, among which one in three may miss: four of six.
const MIN_HOLD_FRAMES: usize = 4;
/// They must span this long, so that a fast camera does not catch poses on the way to another.
const MIN_HOLD_DURATION: Duration = Duration::from_millis(240);
/// Older frames are evicted. Four frames fit even at two a second.
const WINDOW_DURATION: Duration = Duration::from_millis(2500);
/// Bounds the work for a frame, whatever the frame rate.
const MAX_WINDOW_FRAMES: usize = 32;

/// The weight of `none` against the poses. A visitor who is asked for a pose is seldom doing nothing.
const NONE_PRIOR: f32 = 0.3;
/// The fraction of the evidence that carries into the next frame. Under a half, the past can settle
/// an ambiguous frame but never outweighs a clear one.
const EVIDENCE_DECAY: f32 = 0.45;

/// A running sum of each pose's probability. It does not know the prompt, and credits each frame to
/// one pose, so an ambiguous hand is still a single guess.
#[derive(Clone, Debug)]
pub(crate) struct PoseEvidence(PoseProbabilities);

impl PoseEvidence {
    pub(crate) fn new() -> Self {
        Self(PoseProbabilities([0.0; _]))
    }

    /// Adds a frame's evidence, and returns the pose that the frame counts as.
    pub(crate) fn classify_frame(&mut self, hand: Option<&Hand>) -> Pose {
        let PoseProbabilities(mut weights) =
            hand.map_or(PoseProbabilities::one_hot(Pose::None), |hand| hand.pose_probabilities);
        weights[Pose::None as usize] *= NONE_PRIOR;
        let total: f32 = weights.iter().sum();
        for (evidence, weight) in self.0.0.iter_mut().zip(weights) {
            *evidence = *evidence * EVIDENCE_DECAY + weight / total;
        }
        self.0.top_pose()
    }
}

/// A sliding window of per-frame samples, newest first.
#[derive(Clone, Debug)]
pub(crate) struct PoseWindow<T>(VecDeque<(Duration, T)>);

impl<T> PoseWindow<T> {
    pub(crate) fn new() -> Self {
        Self(VecDeque::new())
    }

    pub(crate) fn push(&mut self, timestamp: Duration, sample: T) {
        self.0.truncate(MAX_WINDOW_FRAMES - 1);
        self.0.push_front((timestamp, sample));
        while self.0.back().is_some_and(|(oldest, _)| timestamp - *oldest > WINDOW_DURATION) {
            self.0.pop_back();
        }
    }

    /// Progress, from 0 to 1, toward a hold of the samples that `matches` accepts.
    pub(crate) fn hold_progress(&self, matches: impl Fn(&T) -> bool) -> f32 {
        let (mut match_count, mut latest, mut best) = (0, None, 0.0f32);
        for (index, (timestamp, sample)) in self.0.iter().enumerate() {
            if !matches(sample) {
                continue;
            }
            match_count += 1;
            let span = *latest.get_or_insert(*timestamp) - *timestamp;
            if 3 * match_count >= 2 * (index + 1) {
                let by_frames = match_count as f32 / MIN_HOLD_FRAMES as f32;
                best = best.max(by_frames.min(span.div_duration_f32(MIN_HOLD_DURATION)));
            }
        }
        best.min(1.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// So a slideshow of clear poses gains nothing from the accumulation.
    #[test]
    fn a_clear_frame_counts_as_its_own_pose_whatever_came_before() {
        let landmarks = gaptcha_hand::Landmarks([gaptcha_hand::Point::new(0.0, 0.0); _]);
        for (&before, &after) in
            Pose::ALL.iter().flat_map(|a| Pose::ALL.iter().map(move |b| (a, b)))
        {
            let mut evidence = PoseEvidence::new();
            for pose in std::iter::repeat_n(before, 50).chain([after]) {
                assert_eq!(evidence.classify_frame(Some(&Hand::new(landmarks, pose))), pose);
            }
        }
    }

    #[test]
    fn a_hold_takes_four_frames_of_six_and_a_quarter_of_a_second() {
        let cases = [
            ("xxxx", 83, true),
            ("xxx", 125, false),
            ("x.x.xx", 83, true),
            ("x.x.x.x", 83, false),
            ("xxxxxx", 33, false),
            ("xxxxxxxxx", 33, true),
            ("xxxx", 500, true),
            ("xxxx", 1000, false),
        ];
        for (frames, interval, expected) in cases {
            let mut window = PoseWindow::new();
            for (index, sample) in (0..).zip(frames.chars()) {
                window.push(Duration::from_millis(index * interval), sample);
            }
            assert_eq!(
                window.hold_progress(|&sample| sample == 'x') == 1.0,
                expected,
                "{frames} every {interval} ms"
            );
        }
    }
}
