//! Seeded random number generation and dataset splits.

use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::SliceRandom;

/// Creates a fast, portable, non-cryptographic generator from `seed`.
pub fn create_seeded_rng(seed: u64) -> Xoshiro256PlusPlus {
    Xoshiro256PlusPlus::seed_from_u64(seed)
}

/// Shuffles `items`, and returns `(retained, held_out)` with `fraction` of them held out.
///
/// To keep related samples on one side, split groups of them.
///
/// ```
/// let (train, test) = gaptcha_evaluation::split_randomly(0..10, 0.2, 7);
/// assert_eq!((train.len(), test.len()), (8, 2));
/// assert!(test.iter().all(|item| !train.contains(item)));
/// assert_eq!(test, gaptcha_evaluation::split_randomly(0..10, 0.2, 7).1);
/// ```
pub fn split_randomly<T>(
    items: impl IntoIterator<Item = T>,
    fraction: f64,
    seed: u64,
) -> (Vec<T>, Vec<T>) {
    let mut retained: Vec<T> = items.into_iter().collect();
    retained.shuffle(&mut create_seeded_rng(seed));
    let count = (retained.len() as f64 * fraction).round() as usize;
    let held_out = retained.split_off(retained.len().saturating_sub(count));
    (retained, held_out)
}
