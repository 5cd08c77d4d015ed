//! The GAPTCHA paper's genetic algorithm (section 4), on chromosomes of real numbers.

use rand::seq::IndexedRandom;
use rand::{Rng, RngExt};

/// The paper's rates.
const CROSSOVER_RATE: f64 = 0.5;
const MUTATION_RATE: f64 = 0.15;
/// The paper gives no number. More elites slow the search.
pub(super) const ELITE_COUNT: usize = 2;

/// What the mutation rate is the probability of.
#[derive(Clone, Copy, Debug)]
pub(crate) enum MutationScheme {
    /// That a child has one gene shifted by up to 1, as the paper describes it.
    OneGene,
    /// That each gene is shifted, by up to this amount.
    EachGene(f32),
}

/// Which individuals form the next generation.
#[derive(Clone, Copy, Debug)]
pub(super) enum SurvivorSelection {
    /// The elites, and children in place of all others.
    Elitism,
    /// The fittest of the parents and as many children: (mu + lambda) selection.
    ParentsAndChildren,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct EvolutionConfig {
    pub mutation: MutationScheme,
    pub survivors: SurvivorSelection,
}

#[derive(Clone)]
pub(super) struct Individual {
    pub genes: Vec<f32>,
    pub loss: f32,
}

/// A population, sorted by ascending loss.
pub(super) struct Evolution {
    config: EvolutionConfig,
    population: Vec<Individual>,
}

impl Evolution {
    /// Starts from more than [`ELITE_COUNT`] `founders`.
    pub(super) fn new(
        config: EvolutionConfig,
        founders: Vec<Vec<f32>>,
        mut compute_loss: impl FnMut(&[f32]) -> f32,
    ) -> Self {
        let evaluate = |genes: Vec<f32>| Individual { loss: compute_loss(&genes), genes };
        let mut population: Vec<_> = founders.into_iter().map(evaluate).collect();
        population.sort_by(|a, b| a.loss.total_cmp(&b.loss));
        Self { config, population }
    }

    pub(super) fn fittest(&self) -> &Individual {
        &self.population[0]
    }

    pub(super) fn elites_mut(&mut self) -> &mut [Individual] {
        &mut self.population[..ELITE_COUNT]
    }

    pub(super) fn run_generation(
        &mut self,
        mut compute_loss: impl FnMut(&[f32]) -> f32,
        rng: &mut impl Rng,
    ) {
        let population_size = self.population.len();
        let (parent_count, child_count) = match self.config.survivors {
            SurvivorSelection::Elitism => (ELITE_COUNT, population_size - ELITE_COUNT),
            SurvivorSelection::ParentsAndChildren => (population_size, population_size),
        };
        let mut children = Vec::new();
        while children.len() < child_count {
            let mut pair =
                [(); 2].map(|()| select_by_roulette(&self.population, rng).genes.clone());
            if rng.random_bool(CROSSOVER_RATE) {
                apply_crossover(&mut pair, rng);
            }
            pair.iter_mut().for_each(|child| apply_mutation(child, self.config.mutation, rng));
            children.extend(pair);
        }
        self.population.truncate(parent_count);
        let evaluate = |genes: Vec<f32>| Individual { loss: compute_loss(&genes), genes };
        self.population.extend(children.into_iter().take(child_count).map(evaluate));
        self.population.sort_by(|a, b| a.loss.total_cmp(&b.loss));
        self.population.truncate(population_size);
    }
}

/// Equation 7, with the reciprocal of the loss as fitness.
fn select_by_roulette<'a>(population: &'a [Individual], rng: &mut impl Rng) -> &'a Individual {
    population
        .choose_weighted(rng, |individual| 1.0 / (individual.loss + 1e-9))
        .unwrap_or(&population[0])
}

/// Single-point crossover: swaps every gene from a random index on.
fn apply_crossover([first, second]: &mut [Vec<f32>; 2], rng: &mut impl Rng) {
    let index = rng.random_range(1..first.len());
    first[index..].swap_with_slice(&mut second[index..]);
}

fn apply_mutation(genes: &mut [f32], scheme: MutationScheme, rng: &mut impl Rng) {
    let (genes, max_shift) = match scheme {
        MutationScheme::OneGene => {
            (std::slice::from_mut(&mut genes[rng.random_range(0..genes.len())]), 1.0)
        }
        MutationScheme::EachGene(max_shift) => (genes, max_shift),
    };
    for gene in genes {
        if rng.random_bool(MUTATION_RATE) {
            *gene += rng.random_range(-max_shift..max_shift);
        }
    }
}

#[cfg(test)]
mod tests {
    use gaptcha_evaluation::create_seeded_rng;

    use super::*;

    #[test]
    fn roulette_selects_in_proportion_to_fitness() {
        let population =
            [(0.0, 0.1), (1.0, 0.3)].map(|(gene, loss)| Individual { genes: vec![gene], loss });
        let rng = &mut create_seeded_rng(1);
        let weaker_count: f32 =
            (0..4000).map(|_| select_by_roulette(&population, rng).genes[0]).sum();
        assert!((weaker_count / 4000.0 - 0.25).abs() < 0.03, "{weaker_count}");
    }

    #[test]
    fn crossover_swaps_the_tails_at_one_index() {
        let mut pair = [vec![0.0; 100], vec![1.0; 100]];
        apply_crossover(&mut pair, &mut create_seeded_rng(1));
        let [first, second] = pair;
        assert!(first.is_sorted() && first[0] == 0.0 && first[99] == 1.0);
        assert!(first.iter().zip(second).all(|(a, b)| a + b == 1.0));
    }

    #[test]
    fn mutation_has_the_configured_rate() {
        let rng = &mut create_seeded_rng(1);
        for (scheme, expected) in
            [(MutationScheme::OneGene, 300.0), (MutationScheme::EachGene(0.1), 30_000.0)]
        {
            let count_mutations = |_| {
                let mut genes = [0.0; 100];
                apply_mutation(&mut genes, scheme, rng);
                genes.iter().filter(|&&gene| gene != 0.0).count()
            };
            let mutation_count = (0..2000).map(count_mutations).sum::<usize>() as f32;
            assert!((mutation_count / expected - 1.0).abs() < 0.15, "{scheme:?}: {mutation_count}");
        }
    }

    #[test]
    fn a_generation_evaluates_only_its_children_and_never_loses_the_fittest() {
        for (survivors, expected_count) in
            [(SurvivorSelection::Elitism, 13), (SurvivorSelection::ParentsAndChildren, 15)]
        {
            let config = EvolutionConfig { mutation: MutationScheme::EachGene(1.0), survivors };
            let compute_loss = |genes: &[f32]| genes.iter().map(|gene| gene * gene).sum::<f32>();
            let mut evolution = Evolution::new(config, vec![vec![2.0; 4]; 15], compute_loss);
            let rng = &mut create_seeded_rng(1);
            for _ in 0..30 {
                let (previous_loss, mut evaluation_count) = (evolution.fittest().loss, 0);
                evolution.run_generation(
                    |genes| {
                        evaluation_count += 1;
                        compute_loss(genes)
                    },
                    rng,
                );
                assert_eq!((evaluation_count, evolution.population.len()), (expected_count, 15));
                assert!(evolution.fittest().loss <= previous_loss);
            }
            assert!(evolution.fittest().loss < 1.0, "{survivors:?}");
        }
    }
}
