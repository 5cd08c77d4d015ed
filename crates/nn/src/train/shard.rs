//! The buffers of one shard of a batch, and its forward and backward passes.

use rand::rngs::Xoshiro256PlusPlus;

use super::Network;
use super::patches::PatchExtractor;
use super::stage::{BackwardOperands, PassContext, Stage};
use crate::buffer::{AlignedBuffer, add_assign};

pub(super) type InputWriter<'a, T> = dyn Fn(&T, &mut [f32]) + Sync + 'a;
pub(super) type LossFunction<'a, T> = dyn Fn(&T, &[f32], &mut [f32]) -> f32 + Sync + 'a;

#[derive(Debug)]
pub(super) struct BatchShard {
    sample_count: usize,
    /// The patches, then each stage's output.
    activations: Vec<AlignedBuffer>,
    /// Double buffers for the gradients of a stage's output and input, which stay in cache.
    gradient_buffers: [AlignedBuffer; 2],
    /// Per stage: the values saved for the backward pass, and the parameter gradients.
    pub saved: Vec<Vec<f32>>,
    pub gradients: Vec<AlignedBuffer>,
}

impl BatchShard {
    /// Allocates buffers for a forward pass of up to `capacity` samples.
    pub(super) fn new(network: &Network, capacity: usize) -> Self {
        let buffer = |index| AlignedBuffer::zeros(capacity * count_stored_elements(network, index));
        Self {
            sample_count: 0,
            activations: (0..network.shapes.len()).map(buffer).collect(),
            gradient_buffers: Default::default(),
            saved: vec![Vec::new(); network.stages.len()],
            gradients: Vec::new(),
        }
    }

    /// Allocates buffers for forward and backward passes of up to `capacity` samples.
    pub(super) fn for_training(network: &Network, capacity: usize) -> Self {
        let shard = Self::new(network, capacity);
        let largest = shard.activations[1..].iter().map(|buffer| buffer.len()).max().unwrap_or(0);
        let gradients =
            network.stages.iter().map(|stage| AlignedBuffer::zeros(stage.parameters().len()));
        Self {
            gradient_buffers: [largest; 2].map(AlignedBuffer::zeros),
            gradients: gradients.collect(),
            ..shard
        }
    }

    /// Runs `items` through the network, and returns the sum of their penalties.
    pub(super) fn forward<T>(
        &mut self,
        network: &Network,
        items: &[T],
        write_input: &InputWriter<T>,
        training_rng: Option<&mut Xoshiro256PlusPlus>,
    ) -> f32 {
        self.sample_count = items.len();
        let mut patches = PatchExtractor::new(network.input, network.patch_window, items.len());
        items.iter().for_each(|item| patches.push_sample(|input| write_input(item, input)));
        patches.copy_to(&mut self.activations[0]);
        self.run_stages(network, training_rng)
    }

    /// Runs `items` forward and backward, and returns their summed loss.
    pub(super) fn compute_gradients<T>(
        &mut self,
        network: &Network,
        items: &[T],
        (write_input, loss): (&InputWriter<T>, &LossFunction<T>),
        rng: &mut Xoshiro256PlusPlus,
    ) -> f32 {
        let mut total = self.forward(network, items, write_input, Some(rng));
        let shape = network.output_shape();
        let mut gradient = vec![0.0; shape.element_count()];
        for (sample, item) in items.iter().enumerate() {
            gradient.fill(0.0);
            total += loss(
                item,
                &self.copy_output(network, network.stages.len() - 1, sample),
                &mut gradient,
            );
            for (pixel, values) in gradient.chunks_exact(shape.channels).enumerate() {
                let row = &mut self.gradient_buffers[0]
                    [(pixel * self.sample_count + sample) * shape.padded_channels()..];
                row[..shape.channels].copy_from_slice(values);
                row[shape.channels..shape.padded_channels()].fill(0.0);
            }
        }
        self.backward(network);
        total
    }

    /// Copies one sample's output of one stage, without the padding channels.
    pub(super) fn copy_output(&self, network: &Network, stage: usize, sample: usize) -> Vec<f32> {
        let shape = network.shapes[stage + 1];
        let rows = self.activations[stage + 1].chunks_exact(shape.padded_channels());
        let rows = rows.skip(sample).step_by(self.sample_count).take(shape.pixel_count());
        rows.flat_map(|row| &row[..shape.channels]).copied().collect()
    }

    fn run_stages(
        &mut self,
        network: &Network,
        mut training_rng: Option<&mut Xoshiro256PlusPlus>,
    ) -> f32 {
        let sample_count = self.sample_count;
        let mut inputs: Vec<&[f32]> = Vec::new();
        let mut penalty = 0.0;
        for (index, buffer) in self.activations.iter_mut().enumerate() {
            let output = &mut buffer[..sample_count * count_stored_elements(network, index)];
            if let Some(stage) = index.checked_sub(1) {
                let (training_rng, saved) = (training_rng.as_deref_mut(), &mut self.saved[stage]);
                let pass = PassContext { isa: network.isa, sample_count, training_rng, saved };
                penalty += network.stages[stage].forward(pass, &inputs, output);
            }
            inputs.push(output);
        }
        penalty * sample_count as f32
    }

    fn backward(&mut self, network: &Network) {
        let sample_count = self.sample_count;
        let mut shortcuts: Vec<(usize, Vec<f32>)> = Vec::new();
        for (index, stage) in network.stages.iter().enumerate().rev() {
            let [inputs, outputs] = [index, index + 1]
                .map(|index| sample_count * count_stored_elements(network, index));
            let [d_output, d_input] = &mut self.gradient_buffers;
            let d_input = &mut d_input[..if index == 0 { 0 } else { inputs }];
            let operands = BackwardOperands {
                input: &self.activations[index][..inputs],
                output: &self.activations[index + 1][..outputs],
                d_output: &d_output[..outputs],
                d_input,
                d_parameters: &mut self.gradients[index],
            };
            let saved = &mut self.saved[index];
            stage.backward(
                PassContext { isa: network.isa, sample_count, training_rng: None, saved },
                operands,
            );
            if let Stage::Shortcut(source) = stage {
                shortcuts.push((*source, d_input.to_vec()));
            }
            for (_, gradient) in shortcuts.iter().filter(|(source, _)| *source == index) {
                add_assign(d_input, gradient);
            }
            self.gradient_buffers.swap(0, 1);
        }
    }
}

/// The stored element count of one sample in `activations[index]`.
fn count_stored_elements(network: &Network, index: usize) -> usize {
    let shape = network.shapes[index];
    if index == 0 { shape.element_count() } else { shape.pixel_count() * shape.padded_channels() }
}
