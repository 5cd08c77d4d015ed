//! Proof of work: many small SHA-256 puzzles, whose total time varies far less than one large one's.

use sha2::{Digest, Sha256};

/// Requires [`SOLUTION_COUNT`](Self::SOLUTION_COUNT) nonces whose hash with the seed begins below a threshold.
///
/// ```
/// let puzzle = gaptcha_challenge::PowPuzzle::with_difficulty([7; 16], 1000);
/// assert!(puzzle.verify_solution(&puzzle.solve()));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PowPuzzle {
    /// Random, so that nothing can be precomputed.
    pub seed: [u8; 16],
    /// The exclusive bound on a hash's first four bytes, read big-endian.
    pub threshold: u32,
}

impl PowPuzzle {
    /// More nonces reduce the variance of the solve time, and cost the server a hash each. With 64, the 95th
    /// percentile is 1.2 times the median.
    pub const SOLUTION_COUNT: u32 = 64;

    /// A puzzle that takes `expected_hashes` hashes on average.
    pub fn with_difficulty(seed: [u8; 16], expected_hashes: u32) -> Self {
        let threshold = (u64::from(Self::SOLUTION_COUNT) << 32) / u64::from(expected_hashes.max(1));
        Self { seed, threshold: threshold.try_into().unwrap_or(u32::MAX) }
    }

    /// Whether `nonces` are `SOLUTION_COUNT` valid nonces in strictly increasing order.
    pub fn verify_solution(&self, nonces: &[u32]) -> bool {
        nonces.len() == Self::SOLUTION_COUNT as usize
            && nonces.is_sorted_by(|a, b| a < b)
            && nonces.iter().all(|&nonce| self.is_below_threshold(nonce))
    }

    /// Solves the puzzle, as a client would.
    pub fn solve(&self) -> Vec<u32> {
        (0..=u32::MAX)
            .filter(|&nonce| self.is_below_threshold(nonce))
            .take(Self::SOLUTION_COUNT as usize)
            .collect()
    }

    fn is_below_threshold(&self, nonce: u32) -> bool {
        let hash = Sha256::new_with_prefix(self.seed).chain_update(nonce.to_be_bytes()).finalize();
        u32::from_be_bytes([hash[0], hash[1], hash[2], hash[3]]) < self.threshold
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn solution_matches_the_protocol_example() {
        assert_eq!(PowPuzzle { seed: [0; 16], threshold: 1 << 24 }.solve()[..3], [16, 525, 903]);
    }

    #[test]
    fn only_enough_distinct_valid_nonces_verify() {
        let puzzle = PowPuzzle::with_difficulty([1; 16], 10_000);
        let valid = puzzle.solve();
        let with_last = |last| [&valid[..valid.len() - 1], &[last]].concat();
        assert!(puzzle.verify_solution(&valid));
        for invalid in
            [valid[1..].to_vec(), with_last(valid[62]), with_last(valid[63] + 1), Vec::new()]
        {
            assert!(!puzzle.verify_solution(&invalid));
        }
        assert!(!PowPuzzle { seed: [2; 16], ..puzzle }.verify_solution(&valid));
    }

    #[test]
    fn hash_count_matches_the_difficulty_with_low_variance() {
        let mut hash_counts: Vec<_> =
            (0..200).map(|seed| PowPuzzle::with_difficulty([seed; 16], 3000).solve()[63]).collect();
        hash_counts.sort_unstable();
        assert!(
            (2800..3200).contains(&hash_counts[100]) && hash_counts[190] < hash_counts[100] * 3 / 2
        );
    }
}
