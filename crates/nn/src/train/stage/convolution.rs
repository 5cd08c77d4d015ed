//! Direct convolution. A dense layer is one whose window covers its input.

use rand::{Rng, RngExt};

use super::context::{BackwardOperands, PassContext};
use super::filter_gradient::{FilterGradient, PixelSpan};
use super::gather::GatherProduct;
use crate::InstructionSet;
use crate::buffer::{AlignedBuffer, CACHE_LINE_FLOATS, add_assign};
use crate::train::matmul::split_into_panels;
use crate::train::{ConvWindow, LayerWeights, TensorShape};

#[derive(Clone, Debug)]
pub(in crate::train) struct Convolution {
    /// The weights as `[tap][input][output]`, then the biases, if any.
    pub(super) parameters: AlignedBuffer,
    /// The channel counts without padding: `[inputs, outputs]`.
    unpadded_channels: [usize; 2],
    taps: usize,
    forward: GatherProduct,
    /// The transposed convolution for the input gradient. The first stage has none.
    backward: Option<GatherProduct>,
    spans: Vec<PixelSpan>,
}

impl Convolution {
    /// The first stage reads unpadded input channels and computes no input gradient.
    pub(in crate::train) fn new(
        input: TensorShape,
        output: TensorShape,
        window: ConvWindow,
        is_first: bool,
        has_bias: bool,
    ) -> Self {
        let mut sources = vec![Vec::new(); output.pixel_count()];
        let mut targets = vec![Vec::new(); input.pixel_count()];
        let mut spans = Vec::new();
        let taps = window.size[0] * window.size[1];
        for (y, tap) in (0..output.height).flat_map(|y| (0..taps).map(move |tap| (y, tap))) {
            let Some(row) = window.find_input_index(0, y, tap / window.size[1], input.height)
            else {
                continue;
            };
            let mut span = None;
            for x in 0..output.width {
                let Some(column) = window.find_input_index(1, x, tap % window.size[1], input.width)
                else {
                    continue;
                };
                let (source, target) = (row * input.width + column, y * output.width + x);
                sources[target].push((source, tap));
                targets[source].push((target, tap));
                span.get_or_insert(PixelSpan { tap, source, target, pixel_count: 0 })
                    .pixel_count += 1;
            }
            spans.extend(span);
        }
        let (inputs, outputs) = (
            if is_first { input.channels } else { input.padded_channels() },
            output.padded_channels(),
        );
        let gather = |connections, depth, columns| GatherProduct {
            connections,
            packed: AlignedBuffer::zeros(taps * inputs * outputs),
            depth,
            columns,
        };
        Self {
            parameters: AlignedBuffer::zeros((taps * inputs + usize::from(has_bias)) * outputs),
            unpadded_channels: [input.channels, output.channels],
            taps,
            forward: gather(sources, inputs, outputs),
            backward: (!is_first).then(|| gather(targets, outputs, inputs)),
            spans,
        }
    }

    /// Applies He initialisation scaled by `gain`. Padding channels and their gradients stay zero.
    pub(in crate::train) fn initialise_weights(
        &mut self,
        isa: InstructionSet,
        gain: f32,
        rng: &mut impl Rng,
    ) {
        let bound = gain * (6.0 / (self.taps * self.unpadded_channels[0]) as f32).sqrt();
        for start in self.list_row_offsets() {
            self.parameters[start..][..self.unpadded_channels[1]]
                .fill_with(|| rng.random_range(-bound..bound));
        }
        self.pack_weights(isa);
    }

    pub(in crate::train) fn weights(&self) -> LayerWeights {
        let outputs = self.unpadded_channels[1];
        let rows = self
            .list_row_offsets()
            .into_iter()
            .flat_map(|start| &self.parameters[start..][..outputs]);
        let mut biases = self.biases().to_vec();
        biases.resize(outputs, 0.0);
        LayerWeights {
            inputs: self.taps * self.unpadded_channels[0],
            outputs,
            matrix: rows.copied().collect(),
            biases,
        }
    }

    pub(in crate::train) fn set_weights(
        &mut self,
        isa: InstructionSet,
        matrix: &[f32],
        biases: &[f32],
    ) {
        for (start, row) in
            self.list_row_offsets().into_iter().zip(matrix.chunks(self.unpadded_channels[1]))
        {
            self.parameters[start..][..row.len()].copy_from_slice(row);
        }
        // A layer before a batch norm stores no biases.
        let stored_biases = self.parameters[self.forward.packed.len()..].iter_mut();
        stored_biases.zip(biases).for_each(|(stored, bias)| *stored = *bias);
        self.pack_weights(isa);
    }

    pub(super) fn matrix_shape(&self) -> [usize; 2] {
        [self.taps * self.forward.depth, self.forward.columns]
    }

    pub(super) fn pack_weights(&mut self, isa: InstructionSet) {
        let ([rows, outputs], inputs) = (self.matrix_shape(), self.forward.depth);
        let weights = &self.parameters[..rows * outputs];
        for (column, width) in split_into_panels(isa.lane_count(), outputs) {
            let packed = self.forward.packed[column * rows..].chunks_exact_mut(width);
            for (packed, row) in packed.zip(weights.chunks_exact(outputs)) {
                let lines = packed.as_chunks_mut::<CACHE_LINE_FLOATS>().0.iter_mut();
                lines.zip(row[column..].as_chunks().0).for_each(|(to, from)| *to = *from);
            }
        }
        let Some(backward) = &mut self.backward else { return };
        for (column, width) in split_into_panels(isa.lane_count(), inputs) {
            let packed =
                backward.packed[column * self.taps * outputs..].chunks_exact_mut(outputs * width);
            for (packed, tap) in packed.zip(weights.chunks_exact(inputs * outputs)) {
                for (input, row) in
                    tap[column * outputs..].chunks_exact(outputs).take(width).enumerate()
                {
                    packed[input..]
                        .iter_mut()
                        .step_by(width)
                        .zip(row)
                        .for_each(|(to, from)| *to = *from);
                }
            }
        }
    }

    pub(super) fn forward(&self, pass: &PassContext, input: &[f32], output: &mut [f32]) {
        self.forward.compute(pass, input, output);
        let biases = self.biases();
        if !biases.is_empty() {
            output.chunks_exact_mut(biases.len()).for_each(|row| add_assign(row, biases));
        }
    }

    pub(super) fn backward(&self, pass: &PassContext, operands: BackwardOperands) {
        let [rows, outputs] = self.matrix_shape();
        operands.d_parameters.fill(0.0);
        let (d_weights, d_biases) = operands.d_parameters.split_at_mut(rows * outputs);
        if !d_biases.is_empty() {
            operands.d_output.chunks_exact(outputs).for_each(|row| add_assign(d_biases, row));
        }
        let gradient = FilterGradient {
            input: operands.input,
            d_output: operands.d_output,
            channels: [self.forward.depth, outputs],
            sample_count: pass.sample_count,
        };
        gradient.add_to(pass.isa, &self.spans, d_weights);
        if let Some(backward) = &self.backward {
            backward.compute(pass, operands.d_output, operands.d_input);
        }
    }

    fn biases(&self) -> &[f32] {
        &self.parameters[self.forward.packed.len()..]
    }

    /// Lists the offset of each weight row, excluding the rows of padding channels.
    fn list_row_offsets(&self) -> Vec<usize> {
        let [rows, outputs] = self.matrix_shape();
        (0..rows)
            .filter(|row| row % self.forward.depth < self.unpadded_channels[0])
            .map(|row| row * outputs)
            .collect()
    }
}
