//! The state of an import: the partial graph and the definition of each tensor.

use std::collections::HashMap;

use super::error::{ErrorReason, ensure};
use super::schema::{self, Operator};
use super::tensors::TensorTable;
use crate::infer::graph::{Activation, FusedFilter, GraphNode, Op, TensorShape};

/// Bounds on a model's size, and so on the time and memory that loading a file can take.
const MAX_OPERATORS: usize = 512;
const MAX_ACTIVATIONS: usize = 1 << 25;
const MAX_WEIGHTS: usize = 1 << 23;

/// The definition of one of the file's tensors.
pub(super) enum TensorDefinition {
    /// An alias of the constant tensor with this id.
    Constant(i32),
    /// A node's output.
    Node(usize),
    /// The concatenation of these nodes' flattened outputs.
    Flat(Vec<usize>),
}

/// An operator with its tensors' ids.
pub(super) struct OperatorCall<'a> {
    pub operator: Operator<'a>,
    pub inputs: Vec<i32>,
    pub output: i32,
}

impl<'a> OperatorCall<'a> {
    pub(super) fn new(operator: Operator<'a>) -> Result<Self, ErrorReason> {
        let output = operator.outputs().and_then(|ids| ids.iter().next()).ok_or("has no output")?;
        Ok(Self {
            operator,
            inputs: operator.inputs().unwrap_or_default().iter().collect(),
            output,
        })
    }

    pub(super) fn inputs<const N: usize>(&self) -> Result<[i32; N], ErrorReason> {
        self.inputs
            .first_chunk()
            .copied()
            .ok_or_else(|| format!("has {} inputs; expected {N}", self.inputs.len()))
    }
}

pub(super) struct GraphImporter<'a> {
    pub tensors: TensorTable<'a>,
    pub input: (i32, TensorShape),
    pub nodes: Vec<GraphNode>,
    values: HashMap<i32, TensorDefinition>,
    consumer_counts: HashMap<i32, usize>,
    weight_count: usize,
}

impl<'a> GraphImporter<'a> {
    pub(super) fn new(
        model: schema::Model<'a>,
        graph: schema::SubGraph<'a>,
    ) -> Result<Self, ErrorReason> {
        let buffers = model.buffers().unwrap_or_default();
        let tensors = TensorTable { tensors: graph.tensors().unwrap_or_default(), buffers };
        let (inputs, operators) =
            (graph.inputs().unwrap_or_default(), graph.operators().unwrap_or_default());
        ensure!(inputs.len() == 1, "has {} inputs; expected 1", inputs.len());
        ensure!(
            operators.len() <= MAX_OPERATORS,
            "has {} operators; the limit is {MAX_OPERATORS}",
            operators.len()
        );
        let mut consumer_counts = HashMap::new();
        for ids in operators.iter().map(Operator::inputs).chain([graph.outputs()]).flatten() {
            ensure!(
                ids.len() <= MAX_OPERATORS,
                "has a list of {} tensors; the limit is {MAX_OPERATORS}",
                ids.len()
            );
            ids.iter().for_each(|id| *consumer_counts.entry(id).or_insert(0) += 1);
        }
        let input = (inputs.get(0), tensors.read_shape(inputs.get(0))?);
        Ok(Self {
            tensors,
            input,
            nodes: Vec::new(),
            values: HashMap::new(),
            consumer_counts,
            weight_count: 0,
        })
    }

    pub(super) fn define_tensor(
        &mut self,
        id: i32,
        value: TensorDefinition,
    ) -> Result<(), ErrorReason> {
        ensure!(self.values.insert(id, value).is_none(), "redefines tensor {id}");
        Ok(())
    }

    /// Appends a node with `channels` output channels, and checks its shape against the file's.
    pub(super) fn push_node(
        &mut self,
        call: &OperatorCall,
        op: Op,
        inputs: Vec<usize>,
        channels: usize,
    ) -> Result<TensorDefinition, ErrorReason> {
        let from = inputs.first().map_or(self.input.1, |&input| self.nodes[input].shape);
        let shape = TensorShape {
            height: op.compute_output_extent(from.height),
            width: op.compute_output_extent(from.width),
            channels,
        };
        let declared = self.tensors.read_shape(call.output)?;
        ensure!(declared == shape, "has output shape {declared:?}; expected {shape:?}");
        self.nodes.push(GraphNode { op, inputs, shape });
        let activations: usize = self.nodes.iter().map(|node| node.shape.len()).sum();
        ensure!(
            activations <= MAX_ACTIVATIONS,
            "exceeds the limit of {MAX_ACTIVATIONS} activations"
        );
        Ok(TensorDefinition::Node(self.nodes.len() - 1))
    }

    pub(super) fn get_node(&self, id: i32) -> Result<(usize, TensorShape), ErrorReason> {
        match self.values.get(&id) {
            Some(&TensorDefinition::Node(node)) => Ok((node, self.nodes[node].shape)),
            _ => Err(format!("reads tensor {id}, which no earlier operator produces")),
        }
    }

    pub(super) fn get_flattened_nodes(&self, id: i32) -> Result<Vec<usize>, ErrorReason> {
        match self.values.get(&id) {
            Some(TensorDefinition::Flat(nodes)) => Ok(nodes.clone()),
            _ => Ok(vec![self.get_node(id)?.0]),
        }
    }

    /// A constant's values and axes.
    pub(super) fn read_constant(&mut self, id: i32) -> Result<(Vec<f32>, Vec<usize>), ErrorReason> {
        let id = if let Some(&TensorDefinition::Constant(source)) = self.values.get(&id) {
            source
        } else {
            id
        };
        let values = self.tensors.read_floats(id)?;
        self.weight_count += values.len();
        ensure!(self.weight_count <= MAX_WEIGHTS, "exceeds the limit of {MAX_WEIGHTS} weights");
        Ok((values, self.tensors.read_axes(id)?))
    }

    /// Finds the filter that produces tensor `id`, if it has one consumer and no activation yet.
    pub(super) fn find_fusible_filter(&mut self, id: i32) -> Option<(usize, &mut FusedFilter)> {
        let (node, _) =
            self.get_node(id).ok().filter(|_| self.consumer_counts.get(&id) == Some(&1))?;
        match &mut self.nodes[node].op {
            Op::Stem(filter) | Op::Pointwise(filter) | Op::Depthwise(filter) => {
                Some((node, filter))
            }
            Op::Activate(_) | Op::Weightless(_) => None,
        }
        .filter(|(_, filter)| filter.activation == Activation::None)
    }
}
