//! Combines the estimates of one hand from several crops (test-time augmentation).

use crate::{Hand, Pose, PoseProbabilities};

/// The weight of a vote for `none`, which is also what a failed estimate looks like.
const NONE_WEIGHT: f32 = 0.7;

/// Each pose's total probability over the estimates, and the best estimate that shows it.
pub(crate) struct PoseVotes {
    totals: PoseProbabilities,
    best_estimates: [Option<Hand>; Pose::ALL.len()],
}

impl PoseVotes {
    pub(crate) fn new() -> Self {
        Self { totals: PoseProbabilities([0.0; _]), best_estimates: [None; _] }
    }

    pub(crate) fn add_estimate(&mut self, hand: &Hand) {
        for &pose in Pose::ALL {
            self.totals.0[pose as usize] += compute_vote(hand, pose);
        }
        let best = &mut self.best_estimates[hand.pose as usize];
        if best.is_none_or(|best| score_estimate(hand) > score_estimate(&best)) {
            *best = Some(*hand);
        }
    }

    /// Returns the best estimate of the pose with the most votes, and its lead over the next pose.
    pub(crate) fn find_winner(&self) -> Option<(Hand, f32)> {
        let candidates = self.best_estimates.iter().flatten();
        let winner =
            candidates.max_by(|a, b| self.totals[a.pose].total_cmp(&self.totals[b.pose]))?;
        let others = Pose::ALL.iter().filter(|&&pose| pose != winner.pose);
        let runner_up = others.map(|&pose| self.totals[pose]).fold(0.0, f32::max);
        Some((*winner, self.totals[winner.pose] - runner_up))
    }
}

/// The vote of `hand` for its own pose, from 0 to 1.
pub(crate) fn score_estimate(hand: &Hand) -> f32 {
    compute_vote(hand, hand.pose)
}

fn compute_vote(hand: &Hand, pose: Pose) -> f32 {
    let weight = if pose == Pose::None { NONE_WEIGHT } else { 1.0 };
    // The landmarks' error grows quickly as the presence falls.
    weight * hand.presence.powi(3) * hand.pose_probabilities[pose]
}
