//! ExecuTorch's quantized operators, and torchao's.
#![allow(clippy::too_many_arguments, reason = "the schemas decide")]

use crate::executorch::argument::{Argument, InPlace, Role, Slot};
use crate::executorch::operator::Operator;
use crate::executorch::tensor::Described;
use crate::kernels::quantize::choice::Affine;
use crate::ops::quantize::affine;
use crate::ops::quantize::check::{self, Limits};
use crate::ops::quantize::choose;
use crate::{
    ET_ScalarType as Dtype, Error, ErrorKind, Granularity, MappingType, Output, QParams, Scalar,
    TensorView,
};

pub(super) const OPERATORS: &[Operator] = crate::operators! {
    "quantized_decomposed::choose_qparams.Tensor_out(Tensor input, int quant_min, int quant_max, float eps, ScalarType dtype, *, Tensor(a!) scale_out, Tensor(b!) zero_point_out) -> (Tensor(a!), Tensor(b!))" => choose_per_tensor,
    "quantized_decomposed::choose_qparams_per_token_asymmetric.out(Tensor input, ScalarType dtype, *, Tensor(a!) scale_out, Tensor(b!) zero_point_out) -> (Tensor(a!), Tensor(b!))" => choose_per_token,
    "quantized_decomposed::dequantize_per_channel.out(Tensor input, Tensor scales, Tensor? zero_points, int axis, int quant_min, int quant_max, ScalarType dtype, *, ScalarType? out_dtype=None, Tensor(a!) out) -> Tensor(a!)" => dequantize_per_channel,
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
    dequantize(&input, &params, [min, max], dtype, out_dtype, out).map_err(in_plural)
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
    [min, max]: [i64; 2],
    dtype: Dtype,
    out_dtype: Option<Dtype>,
    out: Output,
) -> Result<(), Error> {
    check_quantized(input.0, dtype, [Some(min as f64), Some(max as f64)])?;
    out.expect_dtype(out_dtype.unwrap_or(out.dtype()))?;
    crate::dequantize(input.0, params, out)
}

/// Checks what a call says of its quantized input, though dequantizing needs none of it.
#[inline]
fn check_quantized(input: &TensorView, expected: Dtype, limits: Limits) -> Result<(), Error> {
    if input.dtype() != expected {
        return Err(ErrorKind::Dtype { expected, found: input.dtype() }.at("input"));
    }
    check::range(limits, check::stored(expected, "input")?).map(drop)
}

/// Stock ignores `eps`, and `dtype` too: here one that is quantized must hold the range.
fn choose_per_tensor(
    input: &TensorView,
    min: i64,
    max: i64,
    _eps: f64,
    dtype: Dtype,
    scale_out: Single,
    zero_point_out: Single,
) -> Result<(), Error> {
    let stored = check::stored(dtype, "dtype").unwrap_or(Dtype::Int);
    let range = check::range([Some(min as f64), Some(max as f64)], stored)?;
    let ranks = Some([scale_out.rank, zero_point_out.rank]);
    choose::choose(input, Granularity::Tensor, range, ranks, [scale_out.out, zero_point_out.out])
}

/// As in stock and PyTorch, the range is that of `i8` whatever the dtype.
fn choose_per_token(
    input: &TensorView,
    _dtype: Dtype,
    scale_out: Output,
    zero_point_out: Output,
) -> Result<(), Error> {
    crate::choose_qparams(input, Granularity::Token, -128..=127, scale_out, zero_point_out)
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
    check_order(min, max)?;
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

/// The range of an embedding is unused, and exporters give that of the values or of their bytes.
fn check_order(min: i64, max: i64) -> Result<(), Error> {
    match min <= max {
        true => Ok(()),
        false => {
            Err(ErrorKind::OutOfRange { min, max: i64::MAX, found: max }.at("weight_quant_max"))
        }
    }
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
    scale_out: Output,
    zero_point_out: Output,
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
    let range = check::range(limits(min, max), check::stored(target_dtype, "target_dtype")?)?;
    scale_out
        .expect_dtype(scale_dtype.unwrap_or(input.dtype()))
        .map_err(|error| error.at("scale_out"))?;
    zero_point_out
        .expect_dtype(zero_point_dtype.unwrap_or(default_zero_dtype))
        .map_err(|error| error.at("zero_point_out"))?;
    // With blocks of one element torchao reduces over no dimension, which to PyTorch means all.
    let whole =
        !keepdim && block_size.len() == input.rank() && block_size.iter().all(|&size| size == 1);
    let granularity = if whole { Granularity::Tensor } else { Granularity::Block(block_size) };
    let outs = [scale_out, zero_point_out];
    choose::choose_affine(&Affine { mapping, range, eps }, input, granularity, keepdim, outs)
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
    affine::quantize_within(input.0, &params, limits(min, max), out)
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
    check_quantized(input.0, input_dtype, limits(min, max))?;
    out.expect_dtype(output_dtype)?;
    let params = QParams::new(Granularity::Block(block_size), scale, zero_point);
    crate::dequantize_affine(input.0, &params, out)
}

fn quantize_float8(
    tensor: InPlace,
    scale: &TensorView,
    dtype: Dtype,
    out: Output,
) -> Result<(), Error> {
    out.expect_dtype(dtype)?;
    crate::quantize_float8(tensor.0, scale, out).map_err(as_tensor)
}

fn dequantize_float8(
    tensor: InPlace,
    scale: &TensorView,
    dtype: Dtype,
    out: Output,
) -> Result<(), Error> {
    out.expect_dtype(dtype)?;
    crate::dequantize_float8(tensor.0, scale, out).map_err(as_tensor)
}

fn limits(min: Option<Scalar>, max: Option<Scalar>) -> Limits {
    [min.map(Scalar::to_f64), max.map(Scalar::to_f64)]
}

/// For the schemas that say `scales` and `zero_points`.
#[cold]
fn in_plural(error: Error) -> Error {
    match error.argument() {
        Some("scale") => error.at("scales"),
        Some("zero_point") => error.at("zero_points"),
        _ => error,
    }
}

/// For the schemas that call their input `tensor`.
#[cold]
fn as_tensor(error: Error) -> Error {
    if error.argument() == Some("input") { error.at("tensor") } else { error }
}

/// An out for one number, which stock takes in any rank. The exporter plans rank 1.
struct Single<'a> {
    out: Output<'a>,
    rank: usize,
}

impl<'a> Argument<'a> for Single<'a> {
    const ROLE: Role = Role::Output;

    #[inline(always)]
    fn decode(slot: Slot<'a, '_>) -> Result<Self, Error> {
        let parts = slot.value.parts();
        let out = Output::decode(slot)?;
        let tensor = Described::new(parts.ok_or(ErrorKind::Null)?)?;
        let single = tensor.sizes().iter().all(|&size| size == 1);
        Ok(Self { out, rank: if single { tensor.sizes().len() } else { 1 } })
    }
}
