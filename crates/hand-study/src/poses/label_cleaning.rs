//! Removes hands whose label their nearest neighbours contradict (edited nearest neighbours).
//!
//! Such a hand is mostly the person's other hand, or a failure of the landmark model. Under a pose's
//! label it teaches the model that anything unusual is that pose; under `none`, that the pose is not.

use gaptcha_hand::{Pose, PoseFeatures};

const NEIGHBOUR_COUNT: usize = 5;
/// At most this many hands, evenly spaced, serve as neighbours, which keeps the time linear.
const MAX_REFERENCE_COUNT: usize = 2000;
/// The number of neighbours with one pose from which a `none` hand is taken to show that pose.
const MIN_CONTRADICTING_COUNT: usize = 4;

/// Returns, for each hand, whether its label is consistent with its neighbours' labels.
pub(super) fn find_consistent_labels(hands: &[(Pose, PoseFeatures)]) -> Vec<bool> {
    let stride = hands.len().div_ceil(MAX_REFERENCE_COUNT);
    let is_consistent = |(index, (pose, features)): (usize, &(Pose, PoseFeatures))| {
        let mut others: Vec<_> = (hands.iter().enumerate().step_by(stride))
            .filter(|&(other_index, _)| other_index != index)
            .map(|(_, other)| (compute_squared_distance(features, &other.1), other.0))
            .collect();
        // A class with few examples has too few neighbours to vote for it.
        if others.iter().filter(|other| other.1 == *pose).count() < 2 * NEIGHBOUR_COUNT {
            return true;
        }
        let nearest = others.select_nth_unstable_by(NEIGHBOUR_COUNT, |a, b| a.0.total_cmp(&b.0)).0;
        let count_votes = |pose: Pose| nearest.iter().filter(|other| other.1 == pose).count();
        if *pose != Pose::None {
            return count_votes(*pose) > 0;
        }
        let is_contradicting =
            |&other: &Pose| other != Pose::None && count_votes(other) >= MIN_CONTRADICTING_COUNT;
        !Pose::ALL.iter().any(is_contradicting)
    };
    hands.iter().enumerate().map(is_consistent).collect()
}

fn compute_squared_distance(a: &PoseFeatures, b: &PoseFeatures) -> f32 {
    let squares = a.0.iter().zip(&b.0).map(|(a, b)| (a - b) * (a - b));
    squares.fold(0.0, f32::algebraic_add)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn removes_a_pose_or_a_none_label_inside_another_class() {
        let make_hand = |pose, position| (pose, PoseFeatures([position; PoseFeatures::COUNT]));
        let clusters = [(Pose::Fist, 0.0), (Pose::Palm, 10.0), (Pose::None, 20.0)];
        let mut hands: Vec<_> = (clusters.into_iter())
            .flat_map(|(pose, start)| {
                (0..12).map(move |i| make_hand(pose, start + i as f32 / 10.0))
            })
            .collect();
        hands.extend([make_hand(Pose::Fist, 10.55), make_hand(Pose::None, 0.55)]);
        let expected: Vec<_> = (0..hands.len()).map(|index| index < 36).collect();
        assert_eq!(find_consistent_labels(&hands), expected);
    }
}
