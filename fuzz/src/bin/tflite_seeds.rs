//! Writes small models into a directory. Between them they hold every operator that the executor reads.
//!
//! The real models are megabytes of weights, so a random edit of one nearly always misses its graph.

use flatbuffers::{
    FlatBufferBuilder, TableFinishedWIPOffset, WIPOffset, field_index_to_field_offset as slot,
};
use gaptcha_nn::{Backend, InferenceModel};

type TableOffset = WIPOffset<TableFinishedWIPOffset>;
/// An operator's code, the tag of its options, and their fields' numbers and values.
type OperatorSpec<'a> = (i32, u8, &'a [(u16, i32)]);

const STEM: OperatorSpec = (3, 1, &[(1, 2), (2, 2)]);
const POINTWISE: OperatorSpec = (3, 1, &[(1, 1), (2, 1)]);
const DEPTHWISE: OperatorSpec = (4, 2, &[(1, 1), (2, 1), (4, 3)]);
const MAX_POOL: OperatorSpec = (17, 5, &[(1, 2), (2, 2), (3, 2), (4, 2)]);
const DENSE: OperatorSpec = (9, 8, &[]);
const CONCATENATION: OperatorSpec = (2, 10, &[(0, 1)]);
const ADD: OperatorSpec = (0, 11, &[]);
const RESIZE: OperatorSpec = (23, 15, &[(3, 1)]);
const DEQUANTIZE: OperatorSpec = (6, 0, &[]);
const LOGISTIC: OperatorSpec = (14, 0, &[]);
const RESHAPE: OperatorSpec = (22, 0, &[]);
const PAD: OperatorSpec = (34, 0, &[]);
const MEAN: OperatorSpec = (40, 0, &[]);
const PRELU: OperatorSpec = (54, 0, &[]);

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let directory = std::env::args().nth(1).ok_or("usage: tflite_seeds OUTPUT_DIRECTORY")?;
    for (side, window, channels) in [(4, 3, 17), (8, 5, 2), (16, 3, 1)] {
        for topology in 0..4 {
            let file = build_model(side, window, channels, topology);
            InferenceModel::from_tflite(&file, Backend::detect_best())?;
            std::fs::write(format!("{directory}/{side}-{topology}.tflite"), file)?;
        }
    }
    Ok(())
}

/// A stem convolution, followed by one of four topologies.
fn build_model(side: i32, window: i32, channels: i32, topology: u8) -> Vec<u8> {
    let mut file = ModelBuilder::default();
    let image = file.add_tensor(&[1, side, side, 3], 0, &[]);
    let shape = [1, side / 2, side / 2, channels];
    let stem = file.add_weighted_operator(STEM, image, &[channels, window, window, 3], &shape);
    let output = match topology {
        0 => {
            let slopes = file.add_weights(&[1, 1, channels]);
            file.add_operator(PRELU, &[stem, slopes], &shape)
        }
        1 => {
            let depthwise =
                file.add_weighted_operator(DEPTHWISE, stem, &[1, window, window, channels], &shape);
            let pointwise = file.add_weighted_operator(
                POINTWISE,
                depthwise,
                &[channels, 1, 1, channels],
                &shape,
            );
            file.add_operator(ADD, &[stem, pointwise], &shape)
        }
        2 => {
            let pooled = file.add_operator(MAX_POOL, &[stem], &[1, side / 4, side / 4, channels]);
            let resized = file.add_operator(RESIZE, &[pooled], &shape);
            let sum = file.add_operator(ADD, &[stem, resized], &shape);
            let padding = file.add_integers(&[0, 0, 0, 0, 0, 0, 0, 3]);
            file.add_operator(PAD, &[sum, padding], &[1, side / 2, side / 2, channels + 3])
        }
        _ => {
            let axes = file.add_integers(&[1, 2]);
            let mean = file.add_operator(MEAN, &[stem, axes], &[1, channels]);
            let logits = file.add_weighted_operator(DENSE, mean, &[2, channels], &[1, 2]);
            let scores = file.add_operator(LOGISTIC, &[logits], &[1, 2]);
            let flat = file.add_operator(RESHAPE, &[stem], &[1]);
            file.add_operator(CONCATENATION, &[flat, scores], &[1])
        }
    };
    file.finish(image, output)
}

#[derive(Default)]
struct ModelBuilder {
    builder: FlatBufferBuilder<'static>,
    tensors: Vec<TableOffset>,
    buffers: Vec<TableOffset>,
    operators: Vec<TableOffset>,
    codes: Vec<TableOffset>,
}

macro_rules! table {
    ($file:ident, $($field:expr => $value:expr),*) => {{
        let start = $file.builder.start_table();
        $($file.builder.push_slot_always(slot($field), $value);)*
        $file.builder.end_table(start)
    }};
}

impl ModelBuilder {
    fn add_tensor(&mut self, shape: &[i32], element: i8, data: &[u8]) -> i32 {
        let id = self.tensors.len() as i32;
        let (shape, data) = (self.builder.create_vector(shape), self.builder.create_vector(data));
        self.tensors.push(table!(self, 0 => shape, 1 => element, 2 => id));
        self.buffers.push(table!(self, 0 => data));
        id
    }

    fn add_integers(&mut self, values: &[i32]) -> i32 {
        let bytes: Vec<_> = values.iter().flat_map(|value| value.to_le_bytes()).collect();
        self.add_tensor(&[values.len() as i32], 2, &bytes)
    }

    /// Ones, in half precision.
    fn add_weights(&mut self, shape: &[i32]) -> i32 {
        let ones = [0x00, 0x3c].repeat(shape.iter().product::<i32>() as usize);
        let halves = self.add_tensor(shape, 1, &ones);
        self.add_operator(DEQUANTIZE, &[halves], shape)
    }

    fn add_weighted_operator(
        &mut self,
        kind: OperatorSpec,
        input: i32,
        weights: &[i32],
        shape: &[i32],
    ) -> i32 {
        let bias = self.add_weights(&shape[shape.len() - 1..]);
        let weights = self.add_weights(weights);
        self.add_operator(kind, &[input, weights, bias], shape)
    }

    fn add_operator(
        &mut self,
        (code, tag, fields): OperatorSpec,
        inputs: &[i32],
        shape: &[i32],
    ) -> i32 {
        let (output, index) = (self.add_tensor(shape, 0, &[]), self.codes.len() as u32);
        let [inputs, outputs] = [inputs, &[output]].map(|ids| self.builder.create_vector(ids));
        // Little-endian, a small number reads the same as a byte, which some of the fields are.
        let start = self.builder.start_table();
        fields.iter().for_each(|&(field, value)| self.builder.push_slot_always(slot(field), value));
        let options = self.builder.end_table(start);
        self.operators
            .push(table!(self, 0 => index, 1 => inputs, 2 => outputs, 3 => tag, 4 => options));
        self.codes.push(table!(self, 3 => code));
        output
    }

    fn finish(mut self, input: i32, output: i32) -> Vec<u8> {
        let [tensors, buffers, operators, codes] =
            [&self.tensors, &self.buffers, &self.operators, &self.codes]
                .map(|tables| self.builder.create_vector(tables));
        let [inputs, outputs] = [input, output].map(|id| self.builder.create_vector(&[id]));
        let graph = table!(self, 0 => tensors, 1 => inputs, 2 => outputs, 3 => operators);
        let graphs = self.builder.create_vector(&[graph]);
        let model = table!(self, 1 => codes, 2 => graphs, 4 => buffers);
        self.builder.finish(model, Some("TFL3"));
        self.builder.finished_data().to_vec()
    }
}
