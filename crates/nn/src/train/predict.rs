//! Inference with a trainable network.

use rayon::prelude::*;

use super::shard::BatchShard;
use super::{Network, TensorShape};

/// The samples per inference shard: the row count of one tile.
const SHARD_SIZE: usize = 6;

impl Network {
    /// Runs `items` in parallel. `write_input` writes an item's input, and `read_output` maps its
    /// logits to a result.
    pub fn predict<T: Sync, R: Send>(
        &self,
        items: &[T],
        write_input: impl Fn(&T, &mut [f32]) + Sync,
        read_output: impl Fn(&T, &[f32]) -> R + Sync,
    ) -> Vec<R> {
        let layers = [self.stages.len() - 1];
        self.map_activations(&layers, items, write_input, |item, outputs| {
            read_output(item, &outputs[0])
        })
    }

    /// Like [`predict`](Self::predict), but `read_outputs` receives the output of each layer whose
    /// index is in `layers`, in HWC order.
    pub fn map_activations<T: Sync, R: Send>(
        &self,
        layers: &[usize],
        items: &[T],
        write_input: impl Fn(&T, &mut [f32]) + Sync,
        read_outputs: impl Fn(&T, Vec<Vec<f32>>) -> R + Sync,
    ) -> Vec<R> {
        let run_shard = |shard: &mut BatchShard, items: &[T]| -> Vec<R> {
            shard.forward(self, items, &write_input, None);
            let copy_outputs = |sample| {
                layers.iter().map(|&layer| shard.copy_output(self, layer, sample)).collect()
            };
            (0..)
                .zip(items)
                .map(|(sample, item)| read_outputs(item, copy_outputs(sample)))
                .collect()
        };
        let create_shard = || BatchShard::new(self, SHARD_SIZE);
        items.par_chunks(SHARD_SIZE).map_init(create_shard, run_shard).flatten_iter().collect()
    }

    /// Computes the output of the layer at index `layer` for one `input`.
    pub fn compute_activations(&self, layer: usize, input: &[f32]) -> (TensorShape, Vec<f32>) {
        let mut shard = BatchShard::new(self, 1);
        shard.forward(self, &[input], &|input, copy| copy.copy_from_slice(input), None);
        (self.shapes[layer + 1], shard.copy_output(self, layer, 0))
    }
}
