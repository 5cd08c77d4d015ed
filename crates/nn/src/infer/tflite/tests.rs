use flatbuffers::{FlatBufferBuilder, field_index_to_field_offset as slot};
use half::f16;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::infer::{Backend, InferenceModel, InferenceWorkspace, ModelError};

const CONV_2D: i32 = 3;

/// A 2x2 RGB image, convolved with fp16 weights, added to itself through a 1x1 filter, then a PReLU.
fn build_file(first_layer: i32) -> Vec<u8> {
    let floats = |values: &[f32]| values.iter().flat_map(|v| v.to_le_bytes()).collect::<Vec<_>>();
    let halves = (0..27u8).flat_map(|v| f16::from(v).to_le_bytes()).collect();
    let (pixel, window) = (&[1, 1, 1, 1][..], &[1, 3, 3, 3][..]);
    let tensors: [(&[i32], i8, Vec<u8>); 10] = [
        (&[1, 2, 2, 3], 0, vec![]),
        (window, 1, halves),
        (window, 0, vec![]),
        (&[1], 0, floats(&[0.5])),
        (pixel, 0, vec![]),
        (pixel, 0, floats(&[-3.0])),
        (pixel, 0, vec![]),
        (pixel, 0, vec![]),
        (&[1, 1, 1], 0, floats(&[0.25])),
        (pixel, 0, vec![]),
    ];
    let operators: [(i32, &[i32], i32, i32); 5] = [
        (6, &[1], 2, 0),
        (first_layer, &[0, 2, 3], 4, 2),
        (CONV_2D, &[4, 5, 3], 6, 1),
        (0, &[4, 6], 7, 0),
        (54, &[7, 8], 9, 0),
    ];

    let mut b = FlatBufferBuilder::new();
    macro_rules! table {
        ($($id:literal: $value:expr),*) => {{
            let start = b.start_table();
            $(b.push_slot_always(slot($id), $value);)*
            b.end_table(start)
        }};
    }
    let (mut tensor_tables, mut buffers, mut operator_tables, mut codes) =
        (vec![], vec![], vec![], vec![]);
    for (i, (shape, element, data)) in tensors.into_iter().enumerate() {
        let (shape, data) = (b.create_vector(shape), b.create_vector(&data));
        tensor_tables.push(table!(0: shape, 1: element, 2: i as u32));
        buffers.push(table!(0: data));
    }
    for (i, (code, inputs, output, stride)) in operators.into_iter().enumerate() {
        let (inputs, outputs) = (b.create_vector(inputs), b.create_vector(&[output]));
        let options = table!(1: stride, 2: stride);
        operator_tables
            .push(table!(0: i as u32, 1: inputs, 2: outputs, 3: u8::from(stride > 0), 4: options));
        codes.push(table!(3: code));
    }
    let [tensors, buffers, operators, codes] =
        [tensor_tables, buffers, operator_tables, codes].map(|tables| b.create_vector(&tables));
    let (inputs, outputs) = (b.create_vector(&[0]), b.create_vector(&[9]));
    let graph = table!(0: tensors, 1: inputs, 2: outputs, 3: operators);
    let graphs = b.create_vector(&[graph]);
    let model = table!(1: codes, 2: graphs, 4: buffers);
    b.finish(model, Some("TFL3"));
    b.finished_data().to_vec()
}

fn get_import_error(bytes: &[u8]) -> ModelError {
    InferenceModel::from_tflite(bytes, Backend::detect_best()).err().unwrap()
}

#[test]
fn runs_a_file_with_its_residual_and_activation_fused() {
    assert_eq!(super::read_graph(&build_file(CONV_2D)).unwrap().nodes.len(), 2);
    let model =
        InferenceModel::from_tflite(&build_file(CONV_2D), "portable".parse().unwrap()).unwrap();
    // The image overlaps the top-left four pixels of the window.
    let stem = (0..6).chain(9..15).sum::<i16>() as f32 + 0.5;
    let expected = (stem + (-3.0 * stem + 0.5)) * 0.25;
    assert_eq!(model.run_inference(&[1.0; 12], &mut InferenceWorkspace::default()), [[expected]]);
}

#[test]
fn errors_name_their_cause() {
    std::assert_matches!(get_import_error(b"GIF89a, and more"), ModelError::NotTflite);
    std::assert_matches!(
        get_import_error(&build_file(CONV_2D)[..200]),
        ModelError::InvalidFlatbuffer(_)
    );
    assert_eq!(
        get_import_error(&build_file(25)).to_string(),
        "operator 1 (unknown) has unsupported builtin code 25"
    );
    assert!(
        get_import_error(&build_file(14))
            .to_string()
            .starts_with("operator 1 (LOGISTIC) reads tensor 0")
    );
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 3000, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn a_corrupted_file_is_rejected_or_runs(changes: [(usize, u8); 2], small: bool) {
        let mut bytes = build_file(CONV_2D);
        for (offset, value) in changes {
            let offset = offset % bytes.len();
            bytes[offset] = if small { value % 12 } else { value };
        }
        if let Ok(model) = InferenceModel::from_tflite(&bytes, Backend::detect_best()) {
            model.run_inference(&vec![1.0; model.input_shape().iter().product()], &mut InferenceWorkspace::default());
        }
    }
}
