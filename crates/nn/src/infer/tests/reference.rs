//! A reference implementation of the graph, from the operators' definitions.

use crate::infer::graph::{Activation, FusedFilter, Graph, Op, TensorShape, WeightlessOp};

struct ReferenceTensor {
    shape: TensorShape,
    values: Vec<f32>,
}

impl ReferenceTensor {
    /// The value at a position, or zero outside the tensor.
    fn get_value(&self, y: usize, x: usize, channel: usize) -> f32 {
        let TensorShape { height, width, channels } = self.shape;
        if y >= height || x >= width || channel >= channels {
            return 0.0;
        }
        self.values[(y * width + x) * channels + channel]
    }
}

/// The outputs, and the largest magnitude in any layer.
pub(super) fn run_graph(graph: &Graph, image: &[f32]) -> (Vec<Vec<f32>>, f32) {
    let input = ReferenceTensor { shape: graph.input, values: image.to_vec() };
    let mut tensors: Vec<ReferenceTensor> = Vec::new();
    for node in &graph.nodes {
        let source = node.inputs.first().map_or(&input, |&i| &tensors[i]);
        let TensorShape { width, channels, .. } = node.shape;
        let value = |i: usize| {
            let (y, x, c) = (i / channels / width, i / channels % width, i % channels);
            let second = node.inputs.get(1).map_or(0.0, |&i| tensors[i].get_value(y, x, c));
            match &node.op {
                Op::Stem(filter) | Op::Pointwise(filter) => {
                    let depth = source.shape.channels;
                    let weights = &filter.weights[c * filter.window.size.pow(2) * depth..];
                    let sum = convolve(filter, source, node.shape, (y, x), |tap, y, x| {
                        (0..depth)
                            .map(|k| weights[tap * depth + k] * source.get_value(y, x, k))
                            .sum()
                    });
                    apply_activation(filter, c, sum + second)
                }
                Op::Depthwise(filter) => {
                    let term =
                        |tap, y, x| filter.weights[tap * channels + c] * source.get_value(y, x, c);
                    apply_activation(filter, c, convolve(filter, source, node.shape, (y, x), term))
                }
                Op::Activate(_) => unreachable!("only simplifying makes one"),
                Op::Weightless(op) => apply_weightless(*op, source, (y, x, c)) + second,
            }
        };
        tensors.push(ReferenceTensor {
            shape: node.shape,
            values: (0..node.shape.len()).map(value).collect(),
        });
    }
    let joined =
        |parts: &Vec<usize>| parts.iter().flat_map(|&i| tensors[i].values.clone()).collect();
    let largest = tensors.iter().flat_map(|t| &t.values).fold(0.0f32, |max, v| max.max(v.abs()));
    (graph.outputs.iter().map(joined).collect(), largest)
}

fn convolve(
    filter: &FusedFilter,
    source: &ReferenceTensor,
    output: TensorShape,
    (y, x): (usize, usize),
    term: impl Fn(usize, usize, usize) -> f32,
) -> f32 {
    let (size, stride) = (filter.window.size, filter.window.stride);
    let padding = |from: usize, to: usize| ((to - 1) * stride + size).saturating_sub(from) / 2;
    let top = padding(source.shape.height, output.height);
    let left = padding(source.shape.width, output.width);
    let tap = |tap| {
        let (y, x) = (y * stride + tap / size, x * stride + tap % size);
        term(tap, y.wrapping_sub(top), x.wrapping_sub(left))
    };
    (0..size * size).map(tap).sum()
}

fn apply_activation(filter: &FusedFilter, channel: usize, sum: f32) -> f32 {
    let value = sum + filter.bias[channel];
    match &filter.activation {
        Activation::Relu6 => value.clamp(0.0, 6.0),
        Activation::Prelu(slopes) if value < 0.0 => value * slopes[channel],
        _ => value,
    }
}

fn apply_weightless(
    op: WeightlessOp,
    source: &ReferenceTensor,
    (y, x, c): (usize, usize, usize),
) -> f32 {
    let TensorShape { height, width, .. } = source.shape;
    match op {
        WeightlessOp::Add | WeightlessOp::PadChannels => source.get_value(y, x, c),
        WeightlessOp::MaxPool => (0..4)
            .map(|i| source.get_value(2 * y + i / 2, 2 * x + i % 2, c))
            .fold(f32::MIN, f32::max),
        WeightlessOp::Upsample => {
            let get_neighbours = |i: usize, len: usize| {
                let centre = ((i as f32 + 0.5) / 2.0 - 0.5).clamp(0.0, len as f32 - 1.0);
                [(centre as usize, 1.0 - centre.fract()), (centre as usize + 1, centre.fract())]
            };
            let row = |(y, a): (usize, f32)| {
                get_neighbours(x, width).map(|(x, b)| a * b * source.get_value(y, x, c))
            };
            get_neighbours(y, height).into_iter().flat_map(row).sum()
        }
        WeightlessOp::Mean => {
            let pixels = height * width;
            (0..pixels).map(|i| source.get_value(i / width, i % width, c)).sum::<f32>()
                / pixels as f32
        }
        WeightlessOp::Logistic => 1.0 / (1.0 + (-source.get_value(y, x, c)).exp()),
    }
}
