//! The graph IR: a list of fused layers, independent of file format and CPU.

use std::ops::Range;

/// The first layer reads RGB with this stride, which starts each window on a whole word.
pub(super) const STEM_CHANNELS: usize = 3;
pub(super) const STEM_STRIDE: usize = 2;

/// The extent of a tensor, whose batch size is always one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct TensorShape {
    pub height: usize,
    pub width: usize,
    pub channels: usize,
}

impl TensorShape {
    pub(super) fn len(self) -> usize {
        self.height * self.width * self.channels
    }
}

#[derive(Clone, Debug)]
pub(super) struct Graph {
    pub input: TensorShape,
    /// Only the first node reads the input. A tensor's id is the index of its producer.
    pub nodes: Vec<GraphNode>,
    /// Each output is the concatenation of these flattened tensors.
    pub outputs: Vec<Vec<usize>>,
}

#[derive(Clone, Debug)]
pub(super) struct GraphNode {
    pub op: Op,
    pub inputs: Vec<usize>,
    pub shape: TensorShape,
}

#[derive(Clone, Debug)]
pub(super) enum Op {
    /// A 3x3 or 5x5 convolution of the graph's input; weights are `[out][y][x][in]`.
    Stem(FusedFilter),
    /// A 1x1 convolution; weights are `[out][in]`. A second input is added before the activation.
    Pointwise(FusedFilter),
    /// One filter per channel; weights are `[y][x][channel]`.
    Depthwise(FusedFilter),
    /// An activation that no filter precedes.
    Activate(Activation),
    Weightless(WeightlessOp),
}

/// An operator without weights.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum WeightlessOp {
    Add,
    /// Max pooling over 2x2 blocks.
    MaxPool,
    /// Appends channels of zeros.
    PadChannels,
    /// Doubles width and height, bilinearly, with pixel centres at halves.
    Upsample,
    /// The mean of each channel.
    Mean,
    Logistic,
}

#[derive(Clone, Debug)]
pub(super) struct FusedFilter {
    pub window: ConvWindow,
    pub weights: Vec<f32>,
    pub bias: Vec<f32>,
    pub activation: Activation,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Activation {
    None,
    Relu6,
    /// The slope below zero, per channel.
    Prelu(Vec<f32>),
}

/// A square window that slides with TensorFlow's "same" padding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct ConvWindow {
    pub size: usize,
    pub stride: usize,
}

impl ConvWindow {
    pub(super) const POINTWISE: Self = Self { size: 1, stride: 1 };

    /// The leading zero padding of an axis of length `len`. An odd remainder goes at the end.
    pub(super) fn compute_padding(self, len: usize) -> usize {
        ((len.div_ceil(self.stride) - 1) * self.stride + self.size).saturating_sub(len) / 2
    }

    /// The range that `outputs` read on an input axis of length `len`.
    pub(super) fn compute_input_range(self, outputs: &Range<usize>, len: usize) -> Range<usize> {
        let padding = self.compute_padding(len);
        let end = (outputs.end - 1) * self.stride + self.size - padding;
        (outputs.start * self.stride).saturating_sub(padding)..end.min(len)
    }
}

impl Activation {
    /// The upper bound of [`Relu6`](Self::Relu6).
    pub(super) const RELU6_MAX: f32 = 6.0;

    pub(super) fn apply(&self, channel: usize, value: f32) -> f32 {
        match self {
            Self::Relu6 => value.clamp(0.0, Self::RELU6_MAX),
            Self::Prelu(slopes) if value < 0.0 => value * slopes[channel],
            _ => value,
        }
    }
}

impl Graph {
    /// Finds the nodes that consume `tensor`. Returns `None` if it is a graph output.
    pub(super) fn find_consumers(&self, tensor: usize) -> Option<Vec<usize>> {
        let consumers = (0..self.nodes.len()).filter(|&i| self.nodes[i].inputs.contains(&tensor));
        (!self.outputs.iter().flatten().any(|&output| output == tensor))
            .then(|| consumers.collect())
    }

    /// Finds the consumers of `tensor` if all are pointwise filters that do not use it as a
    /// residual.
    pub(super) fn find_pointwise_consumers(&self, tensor: usize) -> Option<Vec<usize>> {
        let is_pointwise_consumer = |&consumer: &usize| {
            let GraphNode { op, inputs, .. } = &self.nodes[consumer];
            matches!(op, Op::Pointwise(_)) && !inputs[1..].contains(&tensor)
        };
        self.find_consumers(tensor).filter(|consumers| consumers.iter().all(is_pointwise_consumer))
    }

    /// Propagates a smaller input size. Returns `None` if it is larger or shapes become
    /// inconsistent.
    pub(super) fn with_input_size(mut self, [height, width]: [usize; 2]) -> Option<Self> {
        let is_smaller = height <= self.input.height && width <= self.input.width;
        self.input = TensorShape { height, width, ..self.input };
        for index in 0..self.nodes.len() {
            let from =
                self.nodes[index].inputs.first().map_or(self.input, |&i| self.nodes[i].shape);
            let GraphNode { op, shape, .. } = &mut self.nodes[index];
            (shape.height, shape.width) =
                (op.compute_output_extent(from.height), op.compute_output_extent(from.width));
        }
        let is_consistent = |node: &GraphNode| {
            node.shape.len() > 0
                && node.inputs.iter().skip(1).all(|&i| self.nodes[i].shape == node.shape)
        };
        (is_smaller && self.nodes.iter().all(is_consistent)).then_some(self)
    }
}

impl Op {
    /// The output's height or width for an input height or width of `len`.
    pub(super) fn compute_output_extent(&self, len: usize) -> usize {
        match self {
            Self::Stem(filter) | Self::Pointwise(filter) | Self::Depthwise(filter) => {
                len.div_ceil(filter.window.stride)
            }
            Self::Activate(_)
            | Self::Weightless(
                WeightlessOp::Add | WeightlessOp::PadChannels | WeightlessOp::Logistic,
            ) => len,
            Self::Weightless(WeightlessOp::MaxPool) => len / 2,
            Self::Weightless(WeightlessOp::Upsample) => len * 2,
            Self::Weightless(WeightlessOp::Mean) => 1,
        }
    }

    /// The rows of an input of `height` that the output `rows` read.
    pub(super) fn compute_input_range(&self, rows: &Range<usize>, height: usize) -> Range<usize> {
        match self {
            Self::Stem(filter) | Self::Pointwise(filter) | Self::Depthwise(filter) => {
                filter.window.compute_input_range(rows, height)
            }
            Self::Activate(_)
            | Self::Weightless(
                WeightlessOp::Add | WeightlessOp::PadChannels | WeightlessOp::Logistic,
            ) => rows.clone(),
            Self::Weightless(WeightlessOp::MaxPool) => rows.start * 2..rows.end * 2,
            Self::Weightless(WeightlessOp::Upsample) => {
                rows.start.saturating_sub(1) / 2..(rows.end / 2 + 1).min(height)
            }
            Self::Weightless(WeightlessOp::Mean) => 0..height,
        }
    }
}
