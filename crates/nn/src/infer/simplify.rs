//! Rewrites a graph to compute the same outputs with less work.

use super::graph::{Activation, FusedFilter, Graph, GraphNode, Op, TensorShape, WeightlessOp};

/// A channel whose output varies by at most this much is treated as constant. The value is far
/// below the resolution of 16-bit weights.
const CONSTANT_TOLERANCE: f32 = 1e-4;

pub(super) fn simplify_graph(mut graph: Graph) -> Graph {
    for index in 0..graph.nodes.len() {
        fold_constant_channels(&mut graph, index);
        hoist_pointwise_above_upsampling(&mut graph, index);
    }
    graph
}

/// Removes channels whose depthwise filter is zero. Their constant output is folded into the
/// consumers' biases, and the producer no longer computes their input.
fn fold_constant_channels(graph: &mut Graph, index: usize) -> Option<()> {
    let Op::Depthwise(filter) = &graph.nodes[index].op else { return None };
    let source = graph.nodes[index].inputs[0];
    let is_bounded = matches!(&graph.nodes[source].op, Op::Stem(f) | Op::Pointwise(f) if f.activation == Activation::Relu6);
    if !is_bounded
        || graph.nodes[source].inputs.len() > 1
        || graph.find_consumers(source)? != [index]
    {
        return None;
    }
    // The mean of a constant channel is the same constant.
    let mean = match graph.find_consumers(index)?[..] {
        [only] if matches!(graph.nodes[only].op, Op::Weightless(WeightlessOp::Mean)) => Some(only),
        _ => None,
    };
    let consumers = graph.find_pointwise_consumers(mean.unwrap_or(index))?;

    let channels = filter.bias.len();
    let constant = |channel: usize| {
        let l1_norm: f32 =
            filter.weights[channel..].iter().step_by(channels).map(|w| w.abs()).sum();
        (l1_norm * Activation::RELU6_MAX <= CONSTANT_TOLERANCE)
            .then(|| filter.activation.apply(channel, filter.bias[channel]))
    };
    let constants: Vec<_> = (0..channels).map(constant).collect();
    let live: Vec<_> = constants.iter().map(Option::is_none).collect();
    let count = Some(live.iter().filter(|&&is_live| is_live).count()).filter(|&count| count > 0)?;

    for node in [source, index].into_iter().chain(mean) {
        let GraphNode { op, shape, .. } = &mut graph.nodes[node];
        shape.channels = count;
        let (filter, group_length) = match op {
            Op::Depthwise(filter) => (filter, 1),
            Op::Stem(filter) | Op::Pointwise(filter) => {
                let inputs = filter.weights.len() / channels;
                (filter, inputs)
            }
            _ => continue,
        };
        retain_channels(&mut filter.weights, &live, group_length);
        retain_channels(&mut filter.bias, &live, 1);
        if let Activation::Prelu(slopes) = &mut filter.activation {
            retain_channels(slopes, &live, 1);
        }
    }
    for consumer in consumers {
        let Op::Pointwise(FusedFilter { weights, bias, .. }) = &mut graph.nodes[consumer].op else {
            continue;
        };
        for (bias, row) in bias.iter_mut().zip(weights.chunks(channels)) {
            *bias += row.iter().zip(&constants).filter_map(|(w, c)| Some(w * (*c)?)).sum::<f32>();
        }
        retain_channels(weights, &live, 1);
    }
    Some(())
}

/// Retains the values of `live` channels. Channels are interleaved in groups of `group_length`.
fn retain_channels(values: &mut Vec<f32>, live: &[bool], group_length: usize) {
    let mut flags =
        live.iter().flat_map(|&is_live| std::iter::repeat_n(is_live, group_length)).cycle();
    values.retain(|_| flags.next() == Some(true));
}

/// Upsampling and a pointwise filter are linear and commute, so the filter runs first, on a quarter
/// of the pixels.
fn hoist_pointwise_above_upsampling(graph: &mut Graph, index: usize) -> Option<()> {
    let Op::Weightless(WeightlessOp::Upsample) = graph.nodes[index].op else { return None };
    let [consumer] = graph.find_pointwise_consumers(index)?[..] else { return None };
    let GraphNode { op: Op::Pointwise(filter), inputs, shape } = graph.nodes[consumer].clone()
    else {
        return None;
    };
    if inputs.len() > 1 {
        return None;
    }
    let source_shape =
        TensorShape { channels: shape.channels, ..graph.nodes[graph.nodes[index].inputs[0]].shape };
    graph.nodes[consumer] =
        GraphNode { op: Op::Activate(filter.activation), inputs: vec![graph.nodes.len()], shape };
    graph.nodes[index].op = Op::Pointwise(FusedFilter { activation: Activation::None, ..filter });
    graph.nodes[index].shape = source_shape;
    graph.nodes.push(GraphNode {
        op: Op::Weightless(WeightlessOp::Upsample),
        inputs: vec![index],
        shape,
    });
    Some(())
}
