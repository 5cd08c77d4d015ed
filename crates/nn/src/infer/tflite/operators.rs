//! Each supported operator: its checks, and the node that it becomes or is fused into.

use super::error::{ErrorReason, ensure};
use super::importer::{GraphImporter, OperatorCall, TensorDefinition};
use crate::infer::graph::{
    Activation, ConvWindow, FusedFilter, Op, STEM_CHANNELS, STEM_STRIDE, WeightlessOp,
};

type OperatorImporter =
    fn(&mut GraphImporter, &OperatorCall) -> Result<TensorDefinition, ErrorReason>;

/// Codes and names from the schema's `BuiltinOperator`.
pub(super) const OPERATORS: [(i32, &str, OperatorImporter); 13] = [
    (0, "ADD", import_add),
    (2, "CONCATENATION", import_concatenation),
    (3, "CONV_2D", import_convolution),
    (4, "DEPTHWISE_CONV_2D", import_depthwise),
    (6, "DEQUANTIZE", |_, call| call.inputs().map(|[source]| TensorDefinition::Constant(source))),
    (9, "FULLY_CONNECTED", import_dense),
    (14, "LOGISTIC", |importer, call| push_weightless(importer, call, WeightlessOp::Logistic, 0)),
    (17, "MAX_POOL_2D", import_max_pool),
    (22, "RESHAPE", |importer, call| {
        importer.get_flattened_nodes(call.inputs::<1>()?[0]).map(TensorDefinition::Flat)
    }),
    (23, "RESIZE_BILINEAR", import_resize),
    (34, "PAD", import_pad),
    (40, "MEAN", import_mean),
    (54, "PRELU", import_prelu),
];

const MISSING_OPTIONS: &str = "has no options table";

fn import_convolution(
    importer: &mut GraphImporter,
    call: &OperatorCall,
) -> Result<TensorDefinition, ErrorReason> {
    let options = call.operator.conv().ok_or(MISSING_OPTIONS)?;
    let stride = parse_stride(
        [options.stride_x(), options.stride_y()],
        [options.dilation_x(), options.dilation_y()],
    )?;
    let (mut filter, axes) = read_filter(importer, call, options.activation())?;
    let [source] = call.inputs()?;
    if source != importer.input.0 {
        ensure!(
            stride == 1 && axes.get(1..3) == Some(&[1, 1]),
            "has stride {stride} and weights {axes:?}; after the first layer, only 1x1 with stride 1 is supported"
        );
        return push_pointwise(importer, call, filter);
    }
    let input_shape = importer.input.1;
    let size = axes.get(1).copied().unwrap_or(0);
    ensure!(
        axes == [filter.bias.len(), size, size, input_shape.channels],
        "has weights of shape {axes:?} and {} biases for input {input_shape:?}",
        filter.bias.len()
    );
    ensure!(
        input_shape.channels == STEM_CHANNELS,
        "has {} input channels; expected {STEM_CHANNELS}",
        input_shape.channels
    );
    ensure!(
        stride == STEM_STRIDE && matches!(size, 3 | 5) && options.padding().unwrap_or(0) == 0,
        "has size {size} and stride {stride}; expected size 3 or 5, stride {STEM_STRIDE} and SAME padding"
    );
    filter.window = ConvWindow { size, stride };
    let channels = filter.bias.len();
    importer.push_node(call, Op::Stem(filter), Vec::new(), channels)
}

fn import_dense(
    importer: &mut GraphImporter,
    call: &OperatorCall,
) -> Result<TensorDefinition, ErrorReason> {
    let (filter, _) =
        read_filter(importer, call, call.operator.dense().and_then(|o| o.activation()))?;
    push_pointwise(importer, call, filter)
}

fn push_pointwise(
    importer: &mut GraphImporter,
    call: &OperatorCall,
    filter: FusedFilter,
) -> Result<TensorDefinition, ErrorReason> {
    let (source, input_shape) = importer.get_node(call.inputs::<1>()?[0])?;
    ensure!(
        filter.weights.len() == filter.bias.len() * input_shape.channels,
        "has {} weights and {} biases for input {input_shape:?}",
        filter.weights.len(),
        filter.bias.len()
    );
    let channels = filter.bias.len();
    importer.push_node(call, Op::Pointwise(filter), vec![source], channels)
}

fn import_depthwise(
    importer: &mut GraphImporter,
    call: &OperatorCall,
) -> Result<TensorDefinition, ErrorReason> {
    let options = call.operator.depthwise().ok_or(MISSING_OPTIONS)?;
    let stride = parse_stride(
        [options.stride_x(), options.stride_y()],
        [options.dilation_x(), options.dilation_y()],
    )?;
    let (mut filter, axes) = read_filter(importer, call, options.activation())?;
    let (source, input_shape) = importer.get_node(call.inputs::<1>()?[0])?;
    let size = axes.get(1).copied().unwrap_or(0);
    ensure!(
        axes == [1, size, size, input_shape.channels] && filter.bias.len() == input_shape.channels,
        "has weights of shape {axes:?} and {} biases for input {input_shape:?}",
        filter.bias.len()
    );
    ensure!(
        matches!(size, 3 | 5) && options.padding().unwrap_or(0) == 0,
        "has size {size}; expected size 3 or 5 and SAME padding"
    );
    filter.window = ConvWindow { size, stride };
    importer.push_node(call, Op::Depthwise(filter), vec![source], input_shape.channels)
}

fn import_prelu(
    importer: &mut GraphImporter,
    call: &OperatorCall,
) -> Result<TensorDefinition, ErrorReason> {
    let [source, slopes] = call.inputs()?;
    let (slopes, axes) = importer.read_constant(slopes)?;
    let (node, filter) =
        importer.find_fusible_filter(source).ok_or("does not follow a convolution")?;
    ensure!(
        slopes.len() == filter.bias.len() && axes.last() == Some(&slopes.len()),
        "has slopes of shape {axes:?} for {} channels",
        filter.bias.len()
    );
    filter.activation = Activation::Prelu(slopes);
    Ok(TensorDefinition::Node(node))
}

fn import_add(
    importer: &mut GraphImporter,
    call: &OperatorCall,
) -> Result<TensorDefinition, ErrorReason> {
    ensure!(
        parse_activation(call.operator.add().and_then(|o| o.activation()))? == Activation::None,
        "has a fused activation; expected NONE"
    );
    let [a, b] = call.inputs()?;
    let ((first, shape), (second, other)) = (importer.get_node(a)?, importer.get_node(b)?);
    ensure!(shape == other, "adds tensors of shapes {shape:?} and {other:?}");
    for (id, residual) in [(a, second), (b, first)] {
        if let Some((index, _)) = importer.find_fusible_filter(id)
            && let node = &mut importer.nodes[index]
            && matches!((&node.op, node.inputs.len()), (Op::Pointwise(_), 1))
        {
            node.inputs.push(residual);
            return Ok(TensorDefinition::Node(index));
        }
    }
    importer.push_node(call, Op::Weightless(WeightlessOp::Add), vec![first, second], shape.channels)
}

fn import_max_pool(
    importer: &mut GraphImporter,
    call: &OperatorCall,
) -> Result<TensorDefinition, ErrorReason> {
    let options = call.operator.pool().ok_or(MISSING_OPTIONS)?;
    let sizes = [options.stride_x(), options.stride_y(), options.width(), options.height()];
    ensure!(
        sizes == [Some(2); 4] && parse_activation(options.activation())? == Activation::None,
        "has strides and sizes {sizes:?}; expected 2 for each, and no fused activation"
    );
    push_weightless(importer, call, WeightlessOp::MaxPool, 0)
}

fn import_resize(
    importer: &mut GraphImporter,
    call: &OperatorCall,
) -> Result<TensorDefinition, ErrorReason> {
    let options = call.operator.resize().ok_or(MISSING_OPTIONS)?;
    ensure!(
        options.align_corners().unwrap_or(0) == 0 && options.half_pixel_centres() == Some(1),
        "requires align_corners = false and half_pixel_centers = true"
    );
    push_weightless(importer, call, WeightlessOp::Upsample, 0)
}

fn import_pad(
    importer: &mut GraphImporter,
    call: &OperatorCall,
) -> Result<TensorDefinition, ErrorReason> {
    let [0, 0, 0, 0, 0, 0, 0, added @ (0..)] =
        importer.tensors.read_integers(call.inputs::<2>()?[1])?[..]
    else {
        return Err("pads an axis other than the end of the channels".into());
    };
    push_weightless(importer, call, WeightlessOp::PadChannels, added as usize)
}

fn import_mean(
    importer: &mut GraphImporter,
    call: &OperatorCall,
) -> Result<TensorDefinition, ErrorReason> {
    let axes = importer.tensors.read_integers(call.inputs::<2>()?[1])?;
    ensure!(axes == [1, 2], "reduces axes {axes:?}; expected [1, 2]");
    push_weightless(importer, call, WeightlessOp::Mean, 0)
}

fn import_concatenation(
    importer: &mut GraphImporter,
    call: &OperatorCall,
) -> Result<TensorDefinition, ErrorReason> {
    const MAX_PARTS: usize = 16;
    let options = call.operator.concatenation().ok_or(MISSING_OPTIONS)?;
    ensure!(
        options.axis() == Some(1) && parse_activation(options.activation())? == Activation::None,
        "has axis {:?}; expected axis 1 and no fused activation",
        options.axis()
    );
    let parts = call
        .inputs
        .iter()
        .map(|&id| importer.get_flattened_nodes(id))
        .collect::<Result<Vec<_>, _>>()?
        .concat();
    ensure!(
        parts.len() <= MAX_PARTS,
        "concatenates {} tensors; the limit is {MAX_PARTS}",
        parts.len()
    );
    Ok(TensorDefinition::Flat(parts))
}

fn push_weightless(
    importer: &mut GraphImporter,
    call: &OperatorCall,
    op: WeightlessOp,
    added_channels: usize,
) -> Result<TensorDefinition, ErrorReason> {
    let (source, input_shape) = importer.get_node(call.inputs::<1>()?[0])?;
    importer.push_node(
        call,
        Op::Weightless(op),
        vec![source],
        input_shape.channels + added_channels,
    )
}

/// An operator's weights and bias as a filter of one pixel, and the weights' axes.
fn read_filter(
    importer: &mut GraphImporter,
    call: &OperatorCall,
    fused: Option<i8>,
) -> Result<(FusedFilter, Vec<usize>), ErrorReason> {
    let [_, weights, bias] = call.inputs()?;
    let ((weights, axes), (bias, _)) =
        (importer.read_constant(weights)?, importer.read_constant(bias)?);
    Ok((
        FusedFilter {
            window: ConvWindow::POINTWISE,
            weights,
            bias,
            activation: parse_activation(fused)?,
        },
        axes,
    ))
}

fn parse_activation(code: Option<i8>) -> Result<Activation, ErrorReason> {
    match code.unwrap_or(0) {
        0 => Ok(Activation::None),
        3 => Ok(Activation::Relu6),
        code => Err(format!("has fused activation {code}; expected NONE (0) or RELU6 (3)")),
    }
}

fn parse_stride(
    strides: [Option<i32>; 2],
    dilations: [Option<i32>; 2],
) -> Result<usize, ErrorReason> {
    match (strides, dilations.map(|dilation| dilation.unwrap_or(1))) {
        ([Some(1), Some(1)], [1, 1]) => Ok(1),
        ([Some(2), Some(2)], [1, 1]) => Ok(2),
        (strides, dilations) => Err(format!(
            "has strides {strides:?} and dilations {dilations:?}; expected equal strides of 1 or 2, and dilations of 1"
        )),
    }
}
