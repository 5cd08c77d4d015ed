//! Layer specifications and tensor shapes.

/// The shape of one sample, stored in HWC order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TensorShape {
    /// The number of rows.
    pub height: usize,
    /// The number of columns.
    pub width: usize,
    /// The number of channels.
    pub channels: usize,
}

impl TensorShape {
    /// The shape of a feature vector.
    pub fn vector(features: usize) -> Self {
        Self { height: 1, width: 1, channels: features }
    }

    /// The number of elements in one sample.
    pub fn element_count(self) -> usize {
        self.pixel_count() * self.channels
    }

    pub(super) fn pixel_count(self) -> usize {
        self.height * self.width
    }

    /// The channel count as stored between layers: zero-padded to whole vectors.
    pub(super) fn padded_channels(self) -> usize {
        self.channels.next_multiple_of(crate::buffer::CACHE_LINE_FLOATS)
    }
}

/// A convolution's kernel size and padding, each as `[vertical, horizontal]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ConvWindow {
    /// The kernel size in pixels.
    pub size: [usize; 2],
    /// The implicit zero padding on each side of the input.
    pub padding: [usize; 2],
}

impl ConvWindow {
    /// "Same" padding: with odd kernel sizes, the output size equals the input size.
    pub fn same(height: usize, width: usize) -> Self {
        Self { size: [height, width], padding: [(height - 1) / 2, (width - 1) / 2] }
    }

    /// "Valid" padding: the window stays inside the input.
    pub fn valid(height: usize, width: usize) -> Self {
        Self { size: [height, width], padding: [0, 0] }
    }

    pub(super) fn compute_output_shape(self, input: TensorShape, channels: usize) -> TensorShape {
        let compute_extent = |axis: usize, length: usize| {
            let slack = (length + 2 * self.padding[axis]).checked_sub(self.size[axis]);
            slack.expect("the kernel size must not exceed the padded input size") + 1
        };
        TensorShape {
            height: compute_extent(0, input.height),
            width: compute_extent(1, input.width),
            channels,
        }
    }

    /// The input row or column under kernel position `tap`, or `None` in the padding.
    #[inline(always)]
    pub(super) fn find_input_index(
        self,
        axis: usize,
        output: usize,
        tap: usize,
        length: usize,
    ) -> Option<usize> {
        (output + tap).checked_sub(self.padding[axis]).filter(|&index| index < length)
    }
}

/// A layer specification. The first layer must be convolutional or dense.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Layer {
    /// A convolution with the given filter count. It has a bias unless batch norm follows.
    Convolution(usize, ConvWindow),
    /// A fully connected layer with the given unit count.
    Dense(usize),
    /// Max pooling over `[height, width]` blocks, in ceiling mode.
    MaxPool([usize; 2]),
    /// Batch normalisation, over one shard at a time.
    BatchNorm,
    /// `max(0, x)`.
    Relu,
    /// `1 / (1 + exp(-x))`.
    Sigmoid,
    /// Inverted dropout with the given drop probability.
    Dropout(f32),
    /// An identity layer that adds `beta` times the KL divergence between `rho` and each channel's
    /// fraction of positive values to the loss. It must follow a ReLU.
    Sparsity {
        /// The target fraction of positive values, between 0 and 1.
        rho: f32,
        /// The weight of the penalty.
        beta: f32,
    },
    /// A residual connection from the input of the layer at the given offset before this one.
    Shortcut(usize),
}

/// A copy of the weights of a dense layer or a convolution.
#[derive(Clone, Debug, PartialEq)]
pub struct LayerWeights {
    /// The fan-in of one unit, ordered by row, column and channel.
    pub inputs: usize,
    /// The number of units or filters.
    pub outputs: usize,
    /// The weight from input `i` to output `o` is at `i * outputs + o`.
    pub matrix: Vec<f32>,
    /// A bias per output.
    pub biases: Vec<f32>,
}
