//! Mini-batch gradient descent.

use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use rayon::prelude::*;

use super::optimizer::{OptimizerState, StepParameters};
use super::shard::BatchShard;
use super::stage::Stage;
use super::{Network, Optimizer};

/// A network with its optimizer state.
#[derive(Debug)]
pub struct Trainer {
    network: Network,
    optimizer: Optimizer,
    states: Vec<OptimizerState>,
    shard_size: usize,
    shards: Vec<(BatchShard, Xoshiro256PlusPlus)>,
    rng: Xoshiro256PlusPlus,
    step_count: usize,
}

impl Trainer {
    /// Batches are split into shards of `shard_size` samples, which run in parallel. Multiples of
    /// six are fastest. Batch-norm and sparsity statistics are computed per shard.
    pub fn new(network: Network, optimizer: Optimizer, shard_size: usize, seed: u64) -> Self {
        let last = network.stages.len() - 1;
        let states = network.stages.iter().enumerate().map(|(index, stage)| {
            OptimizerState::new(stage.parameters().len(), stage.matrix_shape(), index < last)
        });
        Self {
            states: states.collect(),
            network,
            optimizer,
            shard_size,
            shards: Vec::new(),
            rng: Xoshiro256PlusPlus::seed_from_u64(!seed),
            step_count: 0,
        }
    }

    /// The network with its current weights.
    pub fn network(&self) -> &Network {
        &self.network
    }

    /// Sets `beta` in every [`Layer::Sparsity`](super::Layer::Sparsity), for a warm-up schedule.
    pub fn set_sparsity_beta(&mut self, beta: f32) {
        for stage in &mut self.network.stages {
            if let Stage::Sparsity(penalty) = stage {
                penalty.beta = beta;
            }
        }
    }

    /// Takes one optimizer step, and returns the batch's mean loss before the update.
    ///
    /// `write_input` writes an item's input. `loss` takes the item's logits, writes their gradient
    /// and returns the loss.
    pub fn step<T: Sync>(
        &mut self,
        batch: &[T],
        learning_rate: f32,
        write_input: impl Fn(&T, &mut [f32]) + Sync,
        loss: impl Fn(&T, &[f32], &mut [f32]) -> f32 + Sync,
    ) -> f32 {
        assert!(!batch.is_empty(), "batch must not be empty");
        let count = batch.len().div_ceil(self.shard_size);
        while self.shards.len() < count {
            let rng = Xoshiro256PlusPlus::from_rng(&mut self.rng);
            self.shards.push((BatchShard::for_training(&self.network, self.shard_size), rng));
        }
        let jobs = self.shards.par_iter_mut().zip(batch.par_chunks(self.shard_size));
        let losses: Vec<f32> = jobs
            .map(|((shard, rng), items)| {
                shard.compute_gradients(&self.network, items, (&write_input, &loss), rng)
            })
            .collect();
        self.apply_gradients(count, batch.len(), learning_rate);
        losses.iter().sum::<f32>() / batch.len() as f32
    }

    fn apply_gradients(&mut self, shards: usize, sample_count: usize, learning_rate: f32) {
        self.step_count += 1;
        let isa = self.network.isa;
        let step = StepParameters {
            isa,
            optimizer: self.optimizer,
            learning_rate,
            number: self.step_count,
            sample_count,
        };
        let shards = || self.shards[..shards].iter().map(|(shard, _)| shard);
        let stages = self.network.stages.par_iter_mut().zip(&mut self.states).enumerate();
        stages.with_max_len(1).for_each(|(index, (stage, states))| {
            let gradients: Vec<&[f32]> = shards().map(|shard| &*shard.gradients[index]).collect();
            stage.update_parameters(isa, |parameters| states.apply(step, &gradients, parameters));
            if let Stage::BatchNorm(stage) = stage {
                shards().for_each(|shard| stage.update_running_statistics(&shard.saved[index]));
            }
        });
    }
}
