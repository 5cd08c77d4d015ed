//! Random networks on every backend, against the reference loops.

mod litert;
mod reference;

use rand::rngs::ChaCha8Rng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use super::graph::{
    Activation, ConvWindow, FusedFilter, Graph, GraphNode, Op, TensorShape, WeightlessOp,
};
use super::simplify::simplify_graph;
use super::{Backend, InferenceModel, InferenceWorkspace};

struct RandomGraphBuilder {
    rng: ChaCha8Rng,
    graph: Graph,
}

impl RandomGraphBuilder {
    fn new(seed: u64, sides: std::ops::Range<usize>) -> Self {
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        let (height, width) = (rng.random_range(sides.clone()), rng.random_range(sides));
        let input = TensorShape { height, width, channels: 3 };
        let mut builder =
            Self { rng, graph: Graph { input, nodes: Vec::new(), outputs: Vec::new() } };
        let window = ConvWindow { size: if builder.rng.random() { 3 } else { 5 }, stride: 2 };
        let channels = builder.rng.random_range(1..=50);
        let filter = builder.generate_filter(window, window.size.pow(2) * input.channels, channels);
        let shape = TensorShape { height: height.div_ceil(2), width: width.div_ceil(2), channels };
        builder.push(Op::Stem(filter), &[], shape);
        builder
    }

    fn generate_values(&mut self, count: usize, range: f32) -> Vec<f32> {
        (0..count).map(|_| self.rng.random_range(-range..range)).collect()
    }

    fn generate_filter(
        &mut self,
        window: ConvWindow,
        inputs: usize,
        channels: usize,
    ) -> FusedFilter {
        let activation = match self.rng.random_range(0..3) {
            0 => Activation::None,
            1 => Activation::Relu6,
            _ => Activation::Prelu(self.generate_values(channels, 1.5)),
        };
        let weights = self.generate_values(inputs * channels, 2.0 / (inputs as f32).sqrt());
        FusedFilter { window, weights, bias: self.generate_values(channels, 1.0), activation }
    }

    fn push(&mut self, op: Op, inputs: &[usize], shape: TensorShape) {
        self.graph.nodes.push(GraphNode { op, inputs: inputs.to_vec(), shape });
    }

    /// Appends a random layer. A binary operator takes an earlier tensor as its second input.
    fn append_random_layer(&mut self) {
        let last = self.graph.nodes.len() - 1;
        let from = self.graph.nodes[last].shape;
        let TensorShape { height, width, channels } = from;
        let same_size = |&i: &usize| TensorShape { channels, ..self.graph.nodes[i].shape } == from;
        let earlier: Vec<_> = (0..=last).filter(same_size).collect();
        let other = *earlier.choose(&mut self.rng).unwrap();
        let other_shape = self.graph.nodes[other].shape;
        let weightless = |op, height, width, channels| {
            (Op::Weightless(op), vec![last], TensorShape { height, width, channels })
        };
        let (op, inputs, shape) = match self.rng.random_range(0..16) {
            0..=3 => {
                let size = *[3, 5].choose(&mut self.rng).unwrap();
                let stride = *[1, 1, 2].choose(&mut self.rng).unwrap();
                let mut filter =
                    self.generate_filter(ConvWindow { size, stride }, size * size, channels);
                for dead in (0..channels).filter(|_| self.rng.random_bool(0.2)) {
                    filter.weights[dead..].iter_mut().step_by(channels).for_each(|w| *w = 0.0);
                }
                let shape = TensorShape {
                    height: height.div_ceil(stride),
                    width: width.div_ceil(stride),
                    channels,
                };
                (Op::Depthwise(filter), vec![last], shape)
            }
            4..=6 => {
                let filter =
                    self.generate_filter(ConvWindow::POINTWISE, channels, other_shape.channels);
                (Op::Pointwise(filter), vec![last, other], other_shape)
            }
            7 | 8 if other_shape == from => {
                (Op::Weightless(WeightlessOp::Add), vec![last, other], from)
            }
            9 if height.min(width) >= 2 => {
                weightless(WeightlessOp::MaxPool, height / 2, width / 2, channels)
            }
            10 if from.len() < 40_000 => {
                weightless(WeightlessOp::Upsample, height * 2, width * 2, channels)
            }
            11 => weightless(WeightlessOp::PadChannels, height, width, channels + 13),
            12 if last > 4 => weightless(WeightlessOp::Mean, 1, 1, channels),
            13 => weightless(WeightlessOp::Logistic, height, width, channels),
            _ => {
                let outputs = self.rng.random_range(1..=70);
                let filter = self.generate_filter(ConvWindow::POINTWISE, channels, outputs);
                (Op::Pointwise(filter), vec![last], TensorShape { channels: outputs, ..from })
            }
        };
        self.push(op, &inputs, shape);
    }
}

/// The error tolerance, relative to the largest magnitude in the network.
fn get_tolerance(backend: Backend) -> f32 {
    match backend.to_string().split_once('-') {
        None => 2e-6,
        Some((_, "int16")) => 1e-3,
        Some(_) => 2e-2,
    }
}

fn assert_matches_reference(
    graph: &Graph,
    image: &[f32],
    workspace: &mut InferenceWorkspace,
    case: &str,
) {
    let (expected, largest) = reference::run_graph(graph, image);
    for backend in Backend::list_available() {
        let outputs = InferenceModel::new(graph.clone(), backend).run_inference(image, workspace);
        assert_eq!(outputs.len(), expected.len());
        for (actual, expected) in outputs.iter().zip(&expected) {
            assert_eq!(actual.len(), expected.len());
            let max_error = largest * get_tolerance(backend);
            for (actual, expected) in actual.iter().zip(expected) {
                assert!(
                    (actual - expected).abs() <= max_error,
                    "{case} on {backend}: expected {expected}, got {actual}"
                );
            }
        }
    }
}

fn check_random_graphs(seeds: std::ops::Range<u64>, sides: std::ops::Range<usize>) {
    // The workspace is shared, so that each model runs on stale data from the others.
    let mut workspace = InferenceWorkspace::default();
    for seed in seeds {
        let mut builder = RandomGraphBuilder::new(seed, sides.clone());
        (0..8).for_each(|_| builder.append_random_layer());
        builder.graph.outputs = vec![vec![8], vec![builder.rng.random_range(4..8), 7]];
        let image = builder.generate_values(builder.graph.input.len(), 4.0);
        assert_matches_reference(&builder.graph, &image, &mut workspace, &format!("seed {seed}"));
    }
}

#[test]
fn small_networks_match_the_reference() {
    check_random_graphs(0..150, 1..40);
}

#[test]
fn networks_that_use_ring_buffers_match_the_reference() {
    check_random_graphs(200..216, 90..130);
}

#[test]
fn a_long_sum_of_extremes_does_not_overflow() {
    let filter = |window, inputs: usize, channels| FusedFilter {
        window,
        weights: vec![1.0; inputs * channels],
        bias: vec![0.0; channels],
        activation: Activation::None,
    };
    let shape = |channels| TensorShape { height: 1, width: 1, channels };
    let stem = Op::Stem(filter(ConvWindow { size: 3, stride: 2 }, 27, 4096));
    let nodes = vec![
        GraphNode { op: stem, inputs: vec![], shape: shape(4096) },
        GraphNode {
            op: Op::Pointwise(filter(ConvWindow::POINTWISE, 4096, 3)),
            inputs: vec![0],
            shape: shape(3),
        },
    ];
    let graph = Graph { input: shape(3), nodes, outputs: vec![vec![1]] };
    for value in [0.0, 1.0, -1024.0] {
        assert_matches_reference(
            &graph,
            &[value; 3],
            &mut InferenceWorkspace::default(),
            &format!("all {value}"),
        );
    }
}

#[test]
fn simplification_preserves_the_outputs() {
    for seed in 0..12 {
        let mut builder = RandomGraphBuilder::new(seed, 8..20);
        let mut add = |op: fn(FusedFilter) -> Op,
                       size: usize,
                       channels: usize,
                       adapt: fn(&mut FusedFilter)| {
            let last = builder.graph.nodes.len() - 1;
            let from = builder.graph.nodes[last].shape;
            let inputs = if size == 1 { from.channels } else { size * size };
            let mut filter =
                builder.generate_filter(ConvWindow { size, stride: 1 }, inputs, channels);
            adapt(&mut filter);
            let op = op(filter);
            let shape = TensorShape {
                height: op.compute_output_extent(from.height),
                width: op.compute_output_extent(from.width),
                channels,
            };
            builder.push(op, &[last], shape);
        };
        add(Op::Pointwise, 1, 40, |filter| filter.activation = Activation::Relu6);
        add(Op::Depthwise, 3, 40, |filter| {
            filter.weights.iter_mut().step_by(4).for_each(|w| *w = 0.0)
        });
        if seed % 2 == 0 {
            add(|_| Op::Weightless(WeightlessOp::Mean), 1, 40, |_| ());
        }
        add(Op::Pointwise, 1, 9, |_| ());
        add(|_| Op::Weightless(WeightlessOp::Upsample), 1, 9, |_| ());
        add(Op::Pointwise, 1, 5, |_| ());
        builder.graph.outputs = vec![vec![builder.graph.nodes.len() - 1]];

        let simplified = simplify_graph(builder.graph.clone());
        assert_eq!(simplified.nodes[1].shape.channels, 30);
        std::assert_matches!(simplified.nodes[simplified.outputs[0][0]].op, Op::Activate(_));
        let image = builder.generate_values(builder.graph.input.len(), 4.0);
        assert_matches_reference(
            &builder.graph,
            &image,
            &mut InferenceWorkspace::default(),
            &format!("seed {seed}"),
        );
    }
}

#[test]
fn resizing_requires_consistent_tensor_shapes() {
    let mut builder = RandomGraphBuilder::new(0, 16..17);
    let large = builder.graph.nodes[0].shape;
    builder.push(
        Op::Weightless(WeightlessOp::MaxPool),
        &[0],
        TensorShape { height: 4, width: 4, ..large },
    );
    builder.push(Op::Weightless(WeightlessOp::Upsample), &[1], large);
    builder.push(Op::Weightless(WeightlessOp::Add), &[2, 0], large);
    let last = |size| Some(builder.graph.clone().with_input_size(size)?.nodes[3].shape);
    assert_eq!(last([8, 12]), Some(TensorShape { height: 4, width: 6, ..large }));
    assert_eq!([[10, 12], [0, 12], [20, 12]].map(last), [None; 3]);
}

#[test]
fn backends_parse_from_their_names() {
    let best = Backend::detect_best().to_string();
    assert_eq!(best.to_uppercase().parse::<Backend>().unwrap().to_string(), best);
    assert!("unknown".parse::<Backend>().unwrap_err().to_string().contains("portable"));
}
