//! Seeded trials, so that every run of a benchmark gives the same counts.

use gaptcha_evaluation::Proportion;
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use rayon::prelude::*;
use sha2::{Digest, Sha256};

pub(crate) type SeededRng = ChaCha8Rng;

/// How often `trial` succeeds, each time with its own generator.
pub(crate) fn count_successes(
    trials: usize,
    trial: impl Fn(&mut SeededRng) -> bool + Sync,
) -> Proportion {
    let seeds = (0..trials as u64).into_par_iter();
    Proportion {
        hits: seeds.filter(|&seed| trial(&mut SeededRng::seed_from_u64(seed))).count(),
        trials,
    }
}

/// A draw from the standard normal distribution, by the Box-Muller transform.
pub(crate) fn sample_normal(rng: &mut SeededRng) -> f32 {
    let radius = (-2.0 * (1.0 - rng.random::<f32>()).ln()).sqrt();
    radius * (std::f32::consts::TAU * rng.random::<f32>()).cos()
}

/// A generator whose output is a function of `name`.
pub(crate) fn create_named_rng(name: &str) -> SeededRng {
    SeededRng::from_seed(Sha256::digest(name).into())
}
