//! Matrix products, fully connected layers, and the lookup in packed weights.

use crate::executorch::operator::Operator;
use crate::{
    Activation, ET_ScalarType, Error, ErrorKind, Output, PackedFormat, PackedWeight, Scalar,
    TensorView,
};

pub(super) const OPERATORS: &[Operator] = crate::operators! {
    "aten::addmm.out(Tensor self, Tensor mat1, Tensor mat2, *, Scalar beta=1, Scalar alpha=1, Tensor(a!) out) -> Tensor(a!)" => addmm,
    "aten::bmm.out(Tensor self, Tensor mat2, *, Tensor(a!) out) -> Tensor(a!)" => bmm,
    "aten::linear.out(Tensor input, Tensor weight, Tensor? bias=None, *, Tensor(a!) out) -> Tensor(a!)" => linear,
    "aten::mm.out(Tensor self, Tensor mat2, *, Tensor(a!) out) -> Tensor(a!)" => mm,
    "etbridge::embedding_packed.out(Tensor indices, Tensor weight, Tensor scale, Tensor? zero_point, int bits, int group_size, int rows, int columns, ScalarType dtype, *, Tensor(a!) out) -> Tensor(a!)" => embedding_packed,
    "etbridge::linear_float8.out(Tensor input, Tensor weight, Tensor scale, Tensor? bias, *, Tensor(a!) out) -> Tensor(a!)" => linear_float8,
    "etbridge::linear_fused.out(Tensor input, Tensor weight, Tensor? scale, Tensor? zero_point, int bits, int group_size, int rows, int columns, Tensor? bias, Tensor? residual, str activation, float[] parameters, *, Tensor(a!) out) -> Tensor(a!)" => linear_fused,
    "etbridge::linear_packed.out(Tensor input, Tensor weight, Tensor scale, Tensor? zero_point, int bits, int group_size, int rows, int columns, Tensor? bias, *, Tensor(a!) out) -> Tensor(a!)" => linear_packed,
};

fn addmm(
    addend: &TensorView,
    left: &TensorView,
    right: &TensorView,
    beta: Scalar,
    alpha: Scalar,
    out: Output,
) -> Result<(), Error> {
    crate::addmm(addend, left, right, beta, alpha, out)
}

fn bmm(left: &TensorView, right: &TensorView, out: Output) -> Result<(), Error> {
    crate::bmm(left, right, out)
}

fn mm(left: &TensorView, right: &TensorView, out: Output) -> Result<(), Error> {
    crate::mm(left, right, out)
}

fn linear(
    input: &TensorView,
    weight: &TensorView,
    bias: Option<&TensorView>,
    out: Output,
) -> Result<(), Error> {
    crate::linear(input, weight, bias, out)
}

#[allow(clippy::too_many_arguments, reason = "they are the schema's")]
fn linear_fused(
    input: &TensorView,
    weight: &TensorView,
    scale: Option<&TensorView>,
    zero_point: Option<&TensorView>,
    bits: i64,
    group_size: i64,
    rows: i64,
    columns: i64,
    bias: Option<&TensorView>,
    residual: Option<&TensorView>,
    activation: &str,
    parameters: &[f64],
    out: Output,
) -> Result<(), Error> {
    let format = format(bits, group_size, rows, columns)?;
    let weight = PackedWeight::checked(weight, scale, zero_point, format)?;
    let activation = Activation::parse(activation, parameters)?;
    crate::linear_fused(input, &weight, bias, residual, activation, out)
}

fn linear_float8(
    input: &TensorView,
    weight: &TensorView,
    scale: &TensorView,
    bias: Option<&TensorView>,
    out: Output,
) -> Result<(), Error> {
    crate::linear_float8(input, weight, scale, bias, out)
}

#[allow(clippy::too_many_arguments, reason = "they are the schema's")]
fn linear_packed(
    input: &TensorView,
    weight: &TensorView,
    scale: &TensorView,
    zero_point: Option<&TensorView>,
    bits: i64,
    group_size: i64,
    rows: i64,
    columns: i64,
    bias: Option<&TensorView>,
    out: Output,
) -> Result<(), Error> {
    let format = format(bits, group_size, rows, columns)?;
    crate::linear_packed(input, &PackedWeight::new(weight, scale, zero_point, format)?, bias, out)
}

#[allow(clippy::too_many_arguments, reason = "they are the schema's")]
fn embedding_packed(
    indices: &TensorView,
    weight: &TensorView,
    scale: &TensorView,
    zero_point: Option<&TensorView>,
    bits: i64,
    group_size: i64,
    rows: i64,
    columns: i64,
    dtype: ET_ScalarType,
    out: Output,
) -> Result<(), Error> {
    let format = format(bits, group_size, rows, columns)?;
    out.expect_dtype(dtype)?;
    crate::embedding_packed(indices, &PackedWeight::new(weight, scale, zero_point, format)?, out)
}

fn format(bits: i64, group_size: i64, rows: i64, columns: i64) -> Result<PackedFormat, Error> {
    let refusal = |expected, found, name| ErrorKind::Number { expected, found }.at(name);
    let size = |found: i64, name| found.try_into().or(Err(refusal("a size", found, name)));
    Ok(PackedFormat {
        bits: bits.try_into().or(Err(refusal("4, 8, 16 or 32", bits, "bits")))?,
        group_size: size(group_size, "group_size")?,
        rows: size(rows, "rows")?,
        columns: size(columns, "columns")?,
    })
}
