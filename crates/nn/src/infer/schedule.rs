//! Static scheduling of row bands and arena allocation of tensors, once per model.

use std::ops::Range;

use super::graph::{Graph, Op};
use super::layout::{MARGIN_PIXELS, TensorLayout};
use crate::buffer::CACHE_LINE_FLOATS;

/// The maximum number of rows in one task.
pub(super) const MAX_BAND_ROWS: usize = 16;

/// The floats that one task reads or writes. Higher values reuse weights more; lower ones fit L1
/// better.
const BAND_FLOATS: usize = 24 * 1024;

/// A tensor up to this size is completed before its consumers start, which keeps only a few layers'
/// weights and ring buffers in L2. A larger tensor does not fit L2, and is streamed.
const MAX_UNSTREAMED_FLOATS: usize = 52 * 1024;

pub(super) struct ExecutionSchedule {
    pub tasks: Vec<BandTask>,
    pub layouts: Vec<TensorLayout>,
    /// Each tensor's range in the arena. Tensors with disjoint lifetimes may overlap.
    pub arena_ranges: Vec<Range<usize>>,
}

/// A row range of one node's output.
pub(super) struct BandTask {
    pub node: usize,
    pub rows: Range<usize>,
}

impl ExecutionSchedule {
    pub(super) fn new(graph: &Graph, lanes: usize) -> Self {
        let mut planner = SchedulePlanner {
            graph,
            tasks: Vec::new(),
            usages: vec![TensorUsage::default(); graph.nodes.len()],
        };
        for &output in graph.outputs.iter().flatten() {
            let height = graph.nodes[output].shape.height;
            planner.schedule_rows(output, height);
            planner.usages[output].ring_rows = height;
        }
        let SchedulePlanner { tasks, mut usages, .. } = planner;
        for &output in graph.outputs.iter().flatten() {
            usages[output].lifetime.end = usize::MAX;
        }
        let layouts: Vec<_> = (graph.nodes.iter().zip(&usages))
            .map(|(node, usage)| {
                TensorLayout::new(node.shape, lanes, usage.margin, usage.ring_rows)
            })
            .collect();
        Self { tasks, arena_ranges: allocate_arena(&layouts, &usages), layouts }
    }
}

/// The requirements of the tasks scheduled so far on one tensor.
#[derive(Clone, Default)]
struct TensorUsage {
    produced: usize,
    ring_rows: usize,
    margin: usize,
    /// The range of task indices from the first write to the last access.
    lifetime: Range<usize>,
}

struct SchedulePlanner<'a> {
    graph: &'a Graph,
    tasks: Vec<BandTask>,
    usages: Vec<TensorUsage>,
}

impl SchedulePlanner<'_> {
    /// Schedules the tasks that produce at least `rows` rows of node `index`, after their
    /// dependencies.
    fn schedule_rows(&mut self, index: usize, rows: usize) {
        let nodes = &self.graph.nodes;
        let node = &nodes[index];
        let height = node.shape.height;
        // A weightless layer has no weights to reuse, and running ahead only enlarges ring buffers.
        let is_weightless = matches!(node.op, Op::Activate(_) | Op::Weightless(_));
        let required_rows =
            if !is_weightless && node.shape.len() <= MAX_UNSTREAMED_FLOATS { height } else { rows };
        let floats =
            node.inputs.iter().fold(node.shape.len(), |max, &i| max.max(nodes[i].shape.len()));
        let band =
            if is_weightless { 2 } else { (BAND_FLOATS * height / floats).clamp(1, MAX_BAND_ROWS) };
        while self.usages[index].produced < required_rows {
            let start = self.usages[index].produced;
            let rows = start..(start + band).min(height);
            let input_range =
                |input: usize| node.op.compute_input_range(&rows, nodes[input].shape.height);
            for &input in &node.inputs {
                self.schedule_rows(input, input_range(input).end);
            }
            let task_index = self.tasks.len();
            for &input in &node.inputs {
                let usage = &mut self.usages[input];
                usage.ring_rows = usage.ring_rows.max(usage.produced - input_range(input).start);
                usage.lifetime.end = task_index + 1;
                if matches!(node.op, Op::Depthwise(_)) {
                    usage.margin = MARGIN_PIXELS;
                }
            }
            let usage = &mut self.usages[index];
            usage.produced = rows.end;
            usage.ring_rows = usage.ring_rows.max(rows.len());
            usage.lifetime =
                if start == 0 { task_index } else { usage.lifetime.start }..task_index + 1;
            self.tasks.push(BandTask { node: index, rows });
        }
    }
}

/// First-fit allocation: assigns each tensor the lowest range that is free during its lifetime.
fn allocate_arena(layouts: &[TensorLayout], usages: &[TensorUsage]) -> Vec<Range<usize>> {
    let overlaps = |a: &Range<usize>, b: &Range<usize>| a.start < b.end && b.start < a.end;
    let mut arena_ranges: Vec<Range<usize>> = Vec::new();
    for (layout, usage) in layouts.iter().zip(usages) {
        let floats = layout.float_count().next_multiple_of(CACHE_LINE_FLOATS);
        let mut range = 0..floats;
        while let Some((occupied, _)) =
            (arena_ranges.iter().zip(usages)).find(|(occupied, other)| {
                overlaps(occupied, &range) && overlaps(&other.lifetime, &usage.lifetime)
            })
        {
            range = occupied.end..occupied.end + floats;
        }
        arena_ranges.push(range);
    }
    arena_ranges
}
