//! A compiled model and its working memory.

use super::graph::{Activation, Graph, Op, TensorShape, WeightlessOp};
use super::kernels::{
    ActivationKernel, ClearMarginsKernel, PackedActivation, PackedConvolution, PackedDepthwise,
    WeightlessKernel,
};
use super::layout::{TensorView, TensorViewMut};
use super::schedule::{BandTask, ExecutionSchedule};
use super::simplify::simplify_graph;
use super::{Backend, ModelError, tflite};
use crate::buffer::AlignedBuffer;

/// A network's weights, packed for one [`Backend`]. Threads share it, each with a [`InferenceWorkspace`].
///
/// ```no_run
/// use gaptcha_nn::{Backend, InferenceModel, InferenceWorkspace};
///
/// let bytes = std::fs::read("hand_landmark_lite.tflite")?;
/// let model = InferenceModel::from_tflite(&bytes, Backend::detect_best())?;
/// let image = vec![0.5; model.input_shape().iter().product()];
/// let mut workspace = InferenceWorkspace::default();
/// let outputs = model.run_inference(&image, &mut workspace);
/// println!("presence: {}", outputs[1][0]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct InferenceModel {
    backend: Backend,
    input: TensorShape,
    layers: Vec<(CompiledLayer, Vec<usize>)>,
    outputs: Vec<Vec<usize>>,
    schedule: ExecutionSchedule,
    arena_floats: usize,
    scratch_floats: usize,
}

/// Working memory that successive runs of any models reuse. It grows on demand.
#[derive(Default)]
pub struct InferenceWorkspace {
    arena: AlignedBuffer,
    scratch: AlignedBuffer,
    outputs: Vec<Vec<f32>>,
}

enum CompiledLayer {
    Stem(PackedConvolution),
    Pointwise(PackedConvolution),
    Depthwise(PackedDepthwise),
    Activate(PackedActivation),
    Weightless(WeightlessOp),
}

impl InferenceModel {
    /// Imports the `.tflite` file in `bytes` and compiles it for `backend`.
    pub fn from_tflite(bytes: &[u8], backend: Backend) -> Result<Self, ModelError> {
        Ok(Self::new(tflite::read_graph(bytes)?, backend))
    }

    /// Like [`from_tflite`](Self::from_tflite), for an input `size` (`[height, width]`) no larger
    /// than the file's.
    pub fn from_tflite_with_size(
        bytes: &[u8],
        size: [usize; 2],
        backend: Backend,
    ) -> Result<Self, ModelError> {
        let graph = tflite::read_graph(bytes)?.with_input_size(size);
        let create_error = || ModelError::Graph(format!("does not support input size {size:?}"));
        Ok(Self::new(graph.ok_or_else(create_error)?, backend))
    }

    /// Reads a `.tflite` file, and appends to its outputs the feature map of each block in
    /// `block_indices`. A block ends in a pointwise convolution without an activation.
    pub fn from_tflite_with_feature_maps(
        bytes: &[u8],
        block_indices: &[usize],
        backend: Backend,
    ) -> Result<Self, ModelError> {
        let mut graph = tflite::read_graph(bytes)?;
        let ends_block = |&index: &usize| match &graph.nodes[index].op {
            Op::Pointwise(filter) => filter.activation == Activation::None,
            _ => false,
        };
        let blocks: Vec<_> = (0..graph.nodes.len()).filter(ends_block).collect();
        for &index in block_indices {
            let node = blocks.get(index).ok_or_else(|| {
                ModelError::Graph(format!("has {} blocks, so no block {index}", blocks.len()))
            })?;
            graph.outputs.push(vec![*node]);
        }
        Ok(Self::new(graph, backend))
    }

    /// The input's `[height, width, channels]`.
    pub fn input_shape(&self) -> [usize; 3] {
        [self.input.height, self.input.width, self.input.channels]
    }

    /// Runs the model on `image`, laid out as `[y][x][channel]`, and returns the flattened outputs.
    ///
    /// # Panics
    /// If `image` does not have the [`input_shape`](Self::input_shape).
    pub fn run_inference<'a>(
        &self,
        image: &[f32],
        workspace: &'a mut InferenceWorkspace,
    ) -> &'a [Vec<f32>] {
        assert_eq!(image.len(), self.input.len(), "image length must match input_shape");
        let InferenceWorkspace { arena, scratch, outputs } = workspace;
        arena.ensure_length(self.arena_floats);
        scratch.ensure_length(self.scratch_floats);
        outputs.resize_with(outputs.len().max(self.outputs.len()), Vec::new);
        for task in &self.schedule.tasks {
            self.run_task(task, image, arena, scratch);
        }
        for (flat, tensors) in outputs.iter_mut().zip(&self.outputs) {
            flat.clear();
            for &tensor in tensors {
                let values = &arena[self.schedule.arena_ranges[tensor].clone()];
                TensorView { layout: &self.schedule.layouts[tensor], values }.flatten_into(flat);
            }
        }
        &outputs[..self.outputs.len()]
    }

    pub(super) fn new(graph: Graph, backend: Backend) -> Self {
        let graph = simplify_graph(graph);
        let mut schedule = ExecutionSchedule::new(&graph, backend.isa().lane_count());
        let mut scratch_floats = 0;
        let mut layers = Vec::new();
        for (index, node) in graph.nodes.iter().enumerate() {
            let width = node.shape.width;
            let layer = match &node.op {
                Op::Stem(filter) => {
                    CompiledLayer::Stem(PackedConvolution::new(backend, filter, width))
                }
                Op::Pointwise(filter) => {
                    CompiledLayer::Pointwise(PackedConvolution::new(backend, filter, width))
                }
                Op::Depthwise(filter) => {
                    // Writing the output in its consumers' 16-bit format saves them two passes.
                    let bound =
                        (filter.activation == Activation::Relu6).then_some(Activation::RELU6_MAX);
                    let dequant_scale = graph
                        .find_pointwise_consumers(index)
                        .and_then(|_| backend.get_static_scale(bound));
                    schedule.layouts[index].quantization_scale = dequant_scale;
                    CompiledLayer::Depthwise(PackedDepthwise::new(
                        backend,
                        filter,
                        width,
                        dequant_scale.unwrap_or(1.0).recip(),
                    ))
                }
                Op::Activate(activation) => {
                    CompiledLayer::Activate(PackedActivation::new(activation, 1.0))
                }
                Op::Weightless(op) => CompiledLayer::Weightless(*op),
            };
            scratch_floats = scratch_floats.max(match &layer {
                CompiledLayer::Stem(stem) => stem.stem_scratch_length(graph.input),
                CompiledLayer::Pointwise(_) => schedule.layouts[node.inputs[0]].float_count(),
                CompiledLayer::Depthwise(_)
                | CompiledLayer::Activate(_)
                | CompiledLayer::Weightless(_) => 0,
            });
            layers.push((layer, node.inputs.clone()));
        }
        let arena_floats = schedule.arena_ranges.iter().map(|range| range.end).max().unwrap_or(0);
        let outputs = graph.outputs.clone();
        Self {
            backend,
            input: graph.input,
            layers,
            outputs,
            schedule,
            arena_floats,
            scratch_floats,
        }
    }

    fn run_task(&self, task: &BandTask, image: &[f32], arena: &mut [f32], scratch: &mut [f32]) {
        let ExecutionSchedule { layouts, arena_ranges, .. } = &self.schedule;
        let (layer, inputs) = &self.layers[task.node];
        let (layout, range, rows) =
            (&layouts[task.node], &arena_ranges[task.node], task.rows.clone());
        let (before, remainder) = arena.split_at_mut(range.start);
        let (values, after) = remainder.split_at_mut(range.len());
        let get_view = |&tensor: &usize| {
            let source_range = &arena_ranges[tensor];
            let values = match source_range.start.checked_sub(range.end) {
                Some(start) => &after[start..][..source_range.len()],
                None => &before[source_range.clone()],
            };
            TensorView { layout: &layouts[tensor], values }
        };
        let second = inputs.get(1).map(get_view);
        if layout.margin > 0 {
            let target = TensorViewMut { layout, values };
            self.backend.isa().dispatch(ClearMarginsKernel { target, rows: rows.clone() });
        }
        let target = TensorViewMut { layout, values };
        match layer {
            CompiledLayer::Stem(stem) => stem.run_stem((image, self.input), target, rows, scratch),
            CompiledLayer::Pointwise(filter) => {
                filter.run_pointwise((get_view(&inputs[0]), second), target, rows, scratch)
            }
            CompiledLayer::Depthwise(filter) => filter.run(get_view(&inputs[0]), target, rows),
            CompiledLayer::Activate(activation) => {
                self.backend.isa().dispatch(ActivationKernel {
                    activation,
                    source: get_view(&inputs[0]),
                    target,
                    rows,
                });
            }
            &CompiledLayer::Weightless(op) => {
                self.backend.isa().dispatch(WeightlessKernel {
                    op,
                    source: get_view(&inputs[0]),
                    second,
                    target,
                    rows,
                });
            }
        }
    }
}
