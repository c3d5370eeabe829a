//! ExecuTorch's quantized operators, torchao's, and ours from codes to codes.
#![allow(clippy::too_many_arguments, reason = "the schemas decide")]

mod bytes;
mod planned;

use self::planned::Planned;
use crate::executorch::argument::InPlace;
use crate::executorch::operator::Operator;
use crate::kernels::quantize::choice::Affine;
use crate::ops::quantize::groups::in_plural;
use crate::ops::quantize::{affine, check, choose, decomposed};
use crate::{
    ET_ScalarType as Dtype, Error, ErrorKind, Granularity, MappingType, Output, QParams, Scalar,
    TensorView,
};

pub(super) const OPERATORS: &[Operator] = crate::operators! {
    "etbridge::add_int8.out(Tensor self, Tensor other, float scale, int zero_point, float other_scale, int other_zero_point, float out_scale, int out_zero_point, int quant_min, int quant_max, *, Tensor(a!) out) -> Tensor(a!)" => bytes::arithmetic::<false>,
    "etbridge::lookup_int8.out(Tensor self, Tensor table, *, Tensor(a!) out) -> Tensor(a!)" => bytes::lookup,
    "etbridge::mul_int8.out(Tensor self, Tensor other, float scale, int zero_point, float other_scale, int other_zero_point, float out_scale, int out_zero_point, int quant_min, int quant_max, *, Tensor(a!) out) -> Tensor(a!)" => bytes::arithmetic::<true>,
    "quantized_decomposed::choose_qparams.Tensor_out(Tensor input, int quant_min, int quant_max, float eps, ScalarType dtype, *, Tensor(a!) scale_out, Tensor(b!) zero_point_out) -> (Tensor(a!), Tensor(b!))" => choose_per_tensor,
    "quantized_decomposed::choose_qparams_per_token_asymmetric.out(Tensor input, ScalarType dtype, *, Tensor(a!) scale_out, Tensor(b!) zero_point_out) -> (Tensor(a!), Tensor(b!))" => choose_per_token,
    "quantized_decomposed::dequantize_per_channel.out(Tensor input, Tensor scales, Tensor? zero_points, int axis, int quant_min, int quant_max, ScalarType dtype, *, ScalarType? out_dtype=None, Tensor(a!) out) -> Tensor(a!)" => dequantize_per_channel,
    "quantized_decomposed::dequantize_per_channel_group.out(Tensor input, Tensor scales, Tensor? zero_points, int quant_min, int quant_max, ScalarType dtype, int group_size, ScalarType output_dtype, *, Tensor(a!) out) -> Tensor(a!)" => dequantize_groups,
    "quantized_decomposed::dequantize_per_tensor.Tensor_out(Tensor input, Tensor scale, Tensor zero_point, int quant_min, int quant_max, ScalarType dtype, *, ScalarType? out_dtype=None, Tensor(a!) out) -> Tensor(a!)" => dequantize_by_tensors,
    "quantized_decomposed::dequantize_per_tensor.out(Tensor input, float scale, int zero_point, int quant_min, int quant_max, ScalarType dtype, *, ScalarType? out_dtype=None, Tensor(a!) out) -> Tensor(a!)" => dequantize_per_tensor,
    "quantized_decomposed::dequantize_per_token.out(Tensor input, Tensor scales, Tensor zero_points, int quant_min, int quant_max, ScalarType dtype, ScalarType output_dtype, *, Tensor(a!) out) -> Tensor(a!)" => dequantize_per_token,
    "quantized_decomposed::embedding_2bit.dtype_out(Tensor weight, Tensor weight_scales, Tensor? weight_zero_points, int weight_quant_min, int weight_quant_max, Tensor indices, ScalarType? dtype=None, *, Tensor(a!) out) -> Tensor(a!)" => embedding_as::<2>,
    "quantized_decomposed::embedding_2bit.out(Tensor weight, Tensor weight_scales, Tensor? weight_zero_points, int weight_quant_min, int weight_quant_max, Tensor indices, *, Tensor(a!) out) -> Tensor(a!)" => embedding::<2>,
    "quantized_decomposed::embedding_4bit.dtype_out(Tensor weight, Tensor weight_scales, Tensor? weight_zero_points, int weight_quant_min, int weight_quant_max, Tensor indices, ScalarType? dtype=None, *, Tensor(a!) out) -> Tensor(a!)" => embedding_as::<4>,
    "quantized_decomposed::embedding_4bit.out(Tensor weight, Tensor weight_scales, Tensor? weight_zero_points, int weight_quant_min, int weight_quant_max, Tensor indices, *, Tensor(a!) out) -> Tensor(a!)" => embedding::<4>,
    "quantized_decomposed::embedding_byte.dtype_out(Tensor weight, Tensor weight_scales, Tensor? weight_zero_points, int weight_quant_min, int weight_quant_max, Tensor indices, *, ScalarType? dtype=None, Tensor(a!) out) -> Tensor(a!)" => embedding_as::<8>,
    "quantized_decomposed::embedding_byte.out(Tensor weight, Tensor weight_scales, Tensor? weight_zero_points, int weight_quant_min, int weight_quant_max, Tensor indices, *, Tensor(a!) out) -> Tensor(a!)" => embedding::<8>,
    "quantized_decomposed::quantize_per_channel.out(Tensor input, Tensor scales, Tensor zero_points, int axis, int quant_min, int quant_max, ScalarType dtype, *, Tensor(a!) out) -> Tensor(a!)" => quantize_per_channel,
    "quantized_decomposed::quantize_per_channel_group.out(Tensor input, Tensor scales, Tensor zero_points, int quant_min, int quant_max, ScalarType dtype, int group_size, *, Tensor(a!) out) -> Tensor(a!)" => quantize_groups,
    "quantized_decomposed::quantize_per_tensor.Tensor_out(Tensor input, Tensor scale, Tensor zero_point, int quant_min, int quant_max, ScalarType dtype, *, Tensor(a!) out) -> Tensor(a!)" => quantize_by_tensors,
    "quantized_decomposed::quantize_per_tensor.out(Tensor input, float scale, int zero_point, int quant_min, int quant_max, ScalarType dtype, *, Tensor(a!) out) -> Tensor(a!)" => quantize_per_tensor,
    "quantized_decomposed::quantize_per_token.out(Tensor input, Tensor scales, Tensor zero_points, int quant_min, int quant_max, ScalarType dtype, *, Tensor(a!) out) -> Tensor(a!)" => quantize_per_token,
    "torchao::choose_qparams_affine.out(Tensor? input, str mapping_type, SymInt[] block_size, ScalarType target_dtype, Scalar? quant_min=None, Scalar? quant_max=None, float? eps=None, ScalarType? scale_dtype=None, ScalarType? zero_point_dtype=None, bool keepdim=False, *, Tensor(a!) scale_out, Tensor(b!) zero_point_out) -> (Tensor(a!), Tensor(b!))" => choose_affine,
    "torchao::dequantize_affine.out(Tensor input, SymInt[] block_size, Tensor scale, Tensor? zero_point, ScalarType input_dtype, Scalar? quant_min=None, Scalar? quant_max=None, ScalarType output_dtype=6, *, Tensor(a!) out) -> Tensor(a!)" => dequantize_affine,
    "torchao::dequantize_affine_float8_non_decomposed.out(Tensor tensor, Tensor scale, ScalarType output_dtype=6, *, Tensor(a!) out) -> Tensor(a!)" => dequantize_float8,
    "torchao::quantize_affine.out(Tensor input, SymInt[] block_size, Tensor scale, Tensor? zero_point, ScalarType output_dtype, Scalar? quant_min=None, Scalar? quant_max=None, *, Tensor(a!) out) -> Tensor(a!)" => quantize_affine,
    "torchao::quantize_affine_float8_non_decomposed.out(Tensor tensor, Tensor scale, ScalarType float8_dtype=24, *, Tensor(a!) out) -> Tensor(a!)" => quantize_float8,
};

fn quantize_per_tensor(
    input: InPlace,
    scale: f64,
    zero_point: i64,
    min: i64,
    max: i64,
    dtype: Dtype,
    out: Output,
) -> Result<(), Error> {
    quantize(&input, &QParams::per_tensor(scale as f32, zero_point), [min, max], dtype, out)
}

fn quantize_by_tensors(
    input: InPlace,
    scale: &TensorView,
    zero_point: &TensorView,
    min: i64,
    max: i64,
    dtype: Dtype,
    out: Output,
) -> Result<(), Error> {
    let params = QParams::new(Granularity::Tensor, scale, Some(zero_point));
    quantize(&input, &params, [min, max], dtype, out)
}

fn quantize_per_channel(
    input: InPlace,
    scales: &TensorView,
    zero_points: &TensorView,
    axis: i64,
    min: i64,
    max: i64,
    dtype: Dtype,
    out: Output,
) -> Result<(), Error> {
    let params = QParams::new(Granularity::Channel(axis), scales, Some(zero_points));
    quantize(&input, &params, [min, max], dtype, out).map_err(in_plural)
}

fn quantize_per_token(
    input: InPlace,
    scales: &TensorView,
    zero_points: &TensorView,
    min: i64,
    max: i64,
    dtype: Dtype,
    out: Output,
) -> Result<(), Error> {
    let params = QParams::new(Granularity::Token, scales, Some(zero_points));
    quantize(&input, &params, [min, max], dtype, out).map_err(in_plural)
}

fn dequantize_per_tensor(
    input: InPlace,
    scale: f64,
    zero_point: i64,
    min: i64,
    max: i64,
    dtype: Dtype,
    out_dtype: Option<Dtype>,
    out: Output,
) -> Result<(), Error> {
    let params = QParams::per_tensor(scale as f32, zero_point);
    dequantize(&input, &params, [min, max], dtype, out_dtype, out)
}

fn dequantize_by_tensors(
    input: InPlace,
    scale: &TensorView,
    zero_point: &TensorView,
    min: i64,
    max: i64,
    dtype: Dtype,
    out_dtype: Option<Dtype>,
    out: Output,
) -> Result<(), Error> {
    let params = QParams::new(Granularity::Tensor, scale, Some(zero_point));
    dequantize(&input, &params, [min, max], dtype, out_dtype, out)
}

fn dequantize_per_channel(
    input: InPlace,
    scales: &TensorView,
    zero_points: Option<&TensorView>,
    axis: i64,
    min: i64,
    max: i64,
    dtype: Dtype,
    out_dtype: Option<Dtype>,
    out: Output,
) -> Result<(), Error> {
    let params = QParams::new(Granularity::Channel(axis), scales, zero_points);
    check_dequantize(input.0, [min, max], dtype, out_dtype, &out)?;
    decomposed::dequantize_into(input.0, &params, input.0.rank() == 1, out).map_err(in_plural)
}

fn dequantize_per_token(
    input: InPlace,
    scales: &TensorView,
    zero_points: &TensorView,
    min: i64,
    max: i64,
    dtype: Dtype,
    output_dtype: Dtype,
    out: Output,
) -> Result<(), Error> {
    let params = QParams::new(Granularity::Token, scales, Some(zero_points));
    dequantize(&input, &params, [min, max], dtype, Some(output_dtype), out).map_err(in_plural)
}

fn quantize_groups(
    input: InPlace,
    scales: &TensorView,
    zero_points: &TensorView,
    min: i64,
    max: i64,
    dtype: Dtype,
    group_size: i64,
    out: Output,
) -> Result<(), Error> {
    out.expect_dtype(dtype)?;
    crate::quantize_per_channel_group(input.0, scales, zero_points, min..=max, group_size, out)
}

/// PyTorch looks at neither the range nor `dtype`.
fn dequantize_groups(
    input: InPlace,
    scales: &TensorView,
    zero_points: Option<&TensorView>,
    _min: i64,
    _max: i64,
    _dtype: Dtype,
    group_size: i64,
    output_dtype: Dtype,
    out: Output,
) -> Result<(), Error> {
    out.expect_dtype(output_dtype)?;
    crate::dequantize_per_channel_group(input.0, scales, zero_points, group_size, out)
}

#[inline]
fn quantize(
    input: &InPlace,
    params: &QParams,
    [min, max]: [i64; 2],
    dtype: Dtype,
    out: Output,
) -> Result<(), Error> {
    out.expect_dtype(dtype)?;
    crate::quantize(input.0, params, min..=max, out)
}

#[inline]
fn dequantize(
    input: &InPlace,
    params: &QParams,
    range: [i64; 2],
    dtype: Dtype,
    out_dtype: Option<Dtype>,
    out: Output,
) -> Result<(), Error> {
    check_dequantize(input.0, range, dtype, out_dtype, &out)?;
    crate::dequantize(input.0, params, out)
}

/// Nothing is stored in the range, so as in stock it need only be in order.
#[inline]
fn check_dequantize(
    input: &TensorView,
    [min, max]: [i64; 2],
    dtype: Dtype,
    out_dtype: Option<Dtype>,
    out: &Output,
) -> Result<(), Error> {
    let stored = check_input(input, dtype)?;
    if min > max {
        // This fails, and blames the end that the dtype lacks, if one is.
        check::range(check::limits(&(min..=max)), stored)?;
    }
    out.expect_dtype(out_dtype.unwrap_or(out.dtype()))
}

/// Checks the dtype that a call states for its quantized input, and gives the plain one.
#[inline]
fn check_input(input: &TensorView, expected: Dtype) -> Result<Dtype, Error> {
    if input.dtype() != expected {
        return Err(ErrorKind::Dtype { expected, found: input.dtype() }.at("input"));
    }
    check::stored(expected, "input")
}

/// Stock ignores `eps` and `dtype`.
fn choose_per_tensor(
    input: &TensorView,
    min: i64,
    max: i64,
    _eps: f64,
    _dtype: Dtype,
    scale_out: Planned,
    zero_point_out: Planned,
) -> Result<(), Error> {
    let range = check::range(check::limits(&(min..=max)), Dtype::Int)?;
    let plans = [&scale_out.sizes, &zero_point_out.sizes];
    let outs = [scale_out.out, zero_point_out.out];
    choose::choose(input, Granularity::Tensor, range, outs, &|which, sizes| {
        planned::one_number(sizes, plans[which]);
    })
}

/// As in stock and PyTorch, the range is that of `i8` whatever the dtype.
fn choose_per_token(
    input: &TensorView,
    _dtype: Dtype,
    scale_out: Output,
    zero_point_out: Output,
) -> Result<(), Error> {
    let outs = [scale_out, zero_point_out];
    choose::choose(input, Granularity::Token, [-128.0, 127.0], outs, &|_, _| {})
}

fn embedding<const BITS: u32>(
    weight: &TensorView,
    scales: &TensorView,
    zero_points: Option<&TensorView>,
    min: i64,
    max: i64,
    indices: &TensorView,
    out: Output,
) -> Result<(), Error> {
    // The range is unused, and exporters give that of the values or that of their bytes.
    if min > max {
        return Err(ErrorKind::OutOfRange { min, max: i64::MAX, found: max }.at("weight_quant_max"));
    }
    crate::quantized_embedding(weight, BITS, scales, zero_points, indices, out)
}

fn embedding_as<const BITS: u32>(
    weight: &TensorView,
    scales: &TensorView,
    zero_points: Option<&TensorView>,
    min: i64,
    max: i64,
    indices: &TensorView,
    dtype: Option<Dtype>,
    out: Output,
) -> Result<(), Error> {
    out.expect_dtype(dtype.unwrap_or(out.dtype()))?;
    embedding::<BITS>(weight, scales, zero_points, min, max, indices, out)
}

fn choose_affine(
    input: &TensorView,
    mapping_type: &str,
    block_size: &[i64],
    target_dtype: Dtype,
    min: Option<Scalar>,
    max: Option<Scalar>,
    eps: Option<f64>,
    scale_dtype: Option<Dtype>,
    zero_point_dtype: Option<Dtype>,
    keepdim: bool,
    scale_out: Planned,
    zero_point_out: Planned,
) -> Result<(), Error> {
    let (mapping, default_zero_dtype) = match mapping_type {
        "SYMMETRIC" => (MappingType::Symmetric, input.dtype()),
        "SYMMETRIC_NO_CLIPPING_ERR" => (MappingType::SymmetricNoClippingErr, input.dtype()),
        "ASYMMETRIC" => (MappingType::Asymmetric, Dtype::Int),
        _ => {
            return Err(Error::invalid(
                "mapping_type",
                "SYMMETRIC, SYMMETRIC_NO_CLIPPING_ERR or ASYMMETRIC, found another",
            ));
        }
    };
    let range = check::range([min, max], check::stored(target_dtype, "target_dtype")?)?;
    let plans = [&scale_out.sizes, &zero_point_out.sizes];
    let outs = [scale_out.out, zero_point_out.out];
    outs[0].expect_dtype(scale_dtype.unwrap_or(input.dtype()))?;
    outs[1].expect_dtype(zero_point_dtype.unwrap_or(default_zero_dtype))?;
    // With blocks of one element torchao reduces over no dimension, which to PyTorch means all.
    let is_unit = block_size.len() == input.rank() && block_size.iter().all(|&size| size == 1);
    let is_whole = is_unit && !keepdim && plans[0].is_empty();
    let granularity = if is_whole { Granularity::Tensor } else { Granularity::Block(block_size) };
    let affine = Affine { mapping, range, eps };
    choose::choose_affine(&affine, input, granularity, outs, &|which, sizes| {
        if !keepdim {
            *sizes = planned::without_whole_dimensions(sizes, block_size, plans[which]);
        }
    })
}

fn quantize_affine(
    input: InPlace,
    block_size: &[i64],
    scale: &TensorView,
    zero_point: Option<&TensorView>,
    output_dtype: Dtype,
    min: Option<Scalar>,
    max: Option<Scalar>,
    out: Output,
) -> Result<(), Error> {
    out.expect_dtype(output_dtype)?;
    // To torchao, empty zero points are absent ones.
    let zero_point = zero_point.filter(|zero_point| !zero_point.is_empty());
    let params = QParams::new(Granularity::Block(block_size), scale, zero_point);
    affine::quantize_within(input.0, &params, [min, max], false, out)
}

fn dequantize_affine(
    input: InPlace,
    block_size: &[i64],
    scale: &TensorView,
    zero_point: Option<&TensorView>,
    input_dtype: Dtype,
    min: Option<Scalar>,
    max: Option<Scalar>,
    output_dtype: Dtype,
    out: Output,
) -> Result<(), Error> {
    // Unlike stock, torchao holds the range to the dtype.
    check::range([min, max], check_input(input.0, input_dtype)?)?;
    out.expect_dtype(output_dtype)?;
    let params = QParams::new(Granularity::Block(block_size), scale, zero_point);
    crate::dequantize_affine(input.0, &params, out)
}

fn quantize_float8(
    tensor: InPlace,
    scale: &TensorView,
    dtype: Dtype,
    out: Planned,
) -> Result<(), Error> {
    out.out.expect_dtype(dtype)?;
    let wider = planned::broadcast(tensor.0, scale, &out.sizes)?;
    crate::quantize_float8(wider.as_ref().unwrap_or(tensor.0), scale, out.out).map_err(as_tensor)
}

fn dequantize_float8(
    tensor: InPlace,
    scale: &TensorView,
    dtype: Dtype,
    out: Planned,
) -> Result<(), Error> {
    out.out.expect_dtype(dtype)?;
    let wider = planned::broadcast(tensor.0, scale, &out.sizes)?;
    crate::dequantize_float8(wider.as_ref().unwrap_or(tensor.0), scale, out.out).map_err(as_tensor)
}

/// For the schemas that call their input `tensor`.
#[cold]
fn as_tensor(error: Error) -> Error {
    if error.argument() == Some("input") { error.at("tensor") } else { error }
}
