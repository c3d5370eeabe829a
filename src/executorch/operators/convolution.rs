//! Convolution.
#![allow(clippy::too_many_arguments, reason = "the schema decides")]

use crate::executorch::List;
use crate::executorch::operator::Operator;
use crate::ops::numbers::size;
use crate::{
    Activation, Algorithm, Border, Error, ErrorKind, Filters, Int8Layer, Output, TensorView, Window,
};

pub(super) const OPERATORS: &[Operator] = crate::operators! {
    "aten::convolution.out(Tensor input, Tensor weight, Tensor? bias, SymInt[] stride, SymInt[] padding, SymInt[] dilation, bool transposed, SymInt[] output_padding, SymInt groups, *, Tensor(a!) out) -> Tensor(a!)" => convolution,
    "etbridge::convolution_int8.out(Tensor input, Tensor weight, Tensor weight_sums, int[] kernel_size, int[] stride, int[] padding, int[] dilation, int groups, Tensor scale, Tensor bias, int input_zero_point, int zero_point, int min, int max, *, Tensor(a!) out, Tensor(b!) workspace) -> (Tensor(a!), Tensor(b!))" => convolution_int8,
    "etbridge::convolution_packed.out(Tensor input, Tensor[] weight, int channels, int[] kernel_size, int[] stride, int[] padding, str padding_mode, int[] dilation, int groups, str algorithm, Tensor? bias, Tensor? residual, str activation, float[] parameters, *, Tensor(a!) out, Tensor(b!) workspace) -> (Tensor(a!), Tensor(b!))" => convolution_packed,
};

fn convolution(
    input: &TensorView,
    weight: &TensorView,
    bias: Option<&TensorView>,
    stride: &[i64],
    padding: &[i64],
    dilation: &[i64],
    transposed: bool,
    output_padding: &[i64],
    groups: i64,
    out: Output,
) -> Result<(), Error> {
    let window = Window::new().stride(stride).padding(padding).dilation(dilation).groups(groups);
    let window = if transposed { window.transposed(output_padding) } else { window };
    crate::convolution(input, weight, bias, &window, out)
}

fn convolution_packed<'a>(
    input: &TensorView,
    weight: List<'a, TensorView<'a>>,
    channels: i64,
    kernel_size: &[i64],
    stride: &[i64],
    padding: &[i64],
    padding_mode: &str,
    dilation: &[i64],
    groups: i64,
    algorithm: &str,
    bias: Option<&TensorView>,
    residual: Option<&TensorView>,
    activation: &str,
    parameters: &[f64],
    out: Output,
    workspace: Output,
) -> Result<(), Error> {
    let window = window(kernel_size, [stride, padding, dilation], groups)?;
    let (window, algorithm) = match algorithm {
        "direct" => (window, Algorithm::Direct),
        "transposed" => (window.transposed(&[]), Algorithm::Direct),
        "winograd2" => (window, Algorithm::Winograd2),
        "winograd4" => (window, Algorithm::Winograd4),
        _ => {
            let known = "direct, transposed, winograd2 or winograd4, found another name";
            return Err(Error::invalid("algorithm", known));
        }
    };
    let border = match padding_mode {
        "zeros" => Border::Zeros,
        "reflect" => Border::Reflect,
        "replicate" => Border::Replicate,
        "skipped" => Border::Skipped,
        _ => {
            return Err(Error::invalid(
                "padding_mode",
                "zeros, reflect, replicate or skipped, found another name",
            ));
        }
    };
    let channels = size(channels, "channels")?;
    let (mut parts, found) = (weight.iter(), weight.len() as i64);
    let (Some(weight), scale, zero_point, None) =
        (parts.next(), parts.next(), parts.next(), parts.next())
    else {
        return Err(ErrorKind::Number { expected: "1 to 3 tensors", found }.at("weight"));
    };
    let filters =
        Filters { weight, scale, zero_point, channels, kernel_size, window, border, algorithm };
    let activation = Activation::parse(activation, parameters)?;
    crate::convolution_packed(input, &filters, bias, residual, activation, out, workspace)
}

fn convolution_int8(
    input: &TensorView,
    weight: TensorView,
    weight_sums: TensorView,
    kernel_size: &[i64],
    stride: &[i64],
    padding: &[i64],
    dilation: &[i64],
    groups: i64,
    scale: TensorView,
    bias: TensorView,
    input_zero_point: i64,
    zero_point: i64,
    min: i64,
    max: i64,
    out: Output,
    workspace: Output,
) -> Result<(), Error> {
    let (window, range) = (window(kernel_size, [stride, padding, dilation], groups)?, min..=max);
    let layer = Int8Layer { weight, weight_sums, scale, bias, input_zero_point, zero_point, range };
    crate::convolution_int8(input, &layer, kernel_size, &window, out, workspace)
}

/// `padding` is that before each dimension, and then that after each.
fn window<'a>(
    kernel_size: &[i64],
    [stride, padding, dilation]: [&'a [i64]; 3],
    groups: i64,
) -> Result<Window<'a>, Error> {
    let (expected, found) = (2 * kernel_size.len(), padding.len());
    if found != expected {
        return Err(ErrorKind::Length { expected, found }.at("padding"));
    }
    let (before, after) = padding.split_at(kernel_size.len());
    let window = Window::new().stride(stride).padding(before).end_padding(after);
    Ok(window.dilation(dilation).groups(groups))
}
