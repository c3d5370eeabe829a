//! Matrix products, fully connected layers, and the lookup in packed weights.

use crate::executorch::operator::Operator;
use crate::ops::numbers::size;
use crate::{
    Activation, Blocks, DynamicWeight, ET_ScalarType, Error, ErrorKind, Fused, Int8Layer, Output,
    PackedFormat, PackedWeight, Quantizer, Scalar, TensorView,
};

pub(super) const OPERATORS: &[Operator] = crate::operators! {
    "aten::addmm.out(Tensor self, Tensor mat1, Tensor mat2, *, Scalar beta=1, Scalar alpha=1, Tensor(a!) out) -> Tensor(a!)" => addmm,
    "aten::bmm.out(Tensor self, Tensor mat2, *, Tensor(a!) out) -> Tensor(a!)" => bmm,
    "aten::linear.out(Tensor input, Tensor weight, Tensor? bias=None, *, Tensor(a!) out) -> Tensor(a!)" => linear,
    "aten::mm.out(Tensor self, Tensor mat2, *, Tensor(a!) out) -> Tensor(a!)" => mm,
    "etbridge::embedding_packed.out(Tensor indices, Tensor weight, Tensor scale, Tensor? zero_point, int bits, int group_size, int rows, int columns, ScalarType dtype, *, Tensor(a!) out) -> Tensor(a!)" => embedding_packed,
    "etbridge::linear_dynamic.out(Tensor input, Tensor weight, Tensor scale, Tensor? zero_point, int bits, int group_size, Tensor row_sums, str scheme, int[] range, float eps, Tensor? bias, Tensor? residual, str activation, float[] parameters, Tensor? gate, *, Tensor(a!) out, Tensor(b!) workspace) -> (Tensor(a!), Tensor(b!))" => linear_dynamic,
    "etbridge::linear_float8.out(Tensor input, Tensor weight, Tensor scale, Tensor? bias, *, Tensor(a!) out) -> Tensor(a!)" => linear_float8,
    "etbridge::linear_fused.out(Tensor input, Tensor weight, Tensor? scale, Tensor? zero_point, int bits, int group_size, int rows, int columns, Tensor? bias, Tensor? residual, str activation, float[] parameters, Tensor? gate, *, Tensor(a!) out) -> Tensor(a!)" => linear_fused,
    "etbridge::linear_int8.out(Tensor input, Tensor weight, Tensor weight_sums, Tensor scale, Tensor bias, int input_zero_point, int zero_point, int min, int max, *, Tensor(a!) out, Tensor(b!) workspace) -> (Tensor(a!), Tensor(b!))" => linear_int8,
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
    gate: Option<&TensorView>,
    out: Output,
) -> Result<(), Error> {
    let format = format(bits, group_size, rows, columns)?;
    let weight = PackedWeight::checked(weight, scale, zero_point, format)?;
    let activation = Activation::parse(activation, parameters)?;
    let fused = &Fused { bias, residual, activation, gate };
    crate::linear_fused(input, &weight, fused, out)
}

#[allow(clippy::too_many_arguments, reason = "they are the schema's")]
fn linear_dynamic(
    input: &TensorView,
    weight: &TensorView,
    scale: &TensorView,
    zero_point: Option<&TensorView>,
    bits: i64,
    group_size: i64,
    row_sums: &TensorView,
    scheme: &str,
    range: &[i64],
    eps: f64,
    bias: Option<&TensorView>,
    residual: Option<&TensorView>,
    activation: &str,
    parameters: &[f64],
    gate: Option<&TensorView>,
    out: Output,
    workspace: Output,
) -> Result<(), Error> {
    let narrow = scheme.strip_suffix("_narrow");
    let (is_symmetric, blocks) = match narrow.unwrap_or(scheme) {
        "symmetric_tensor" => (true, Blocks::Tensor),
        "symmetric_row" => (true, Blocks::Row),
        "symmetric_32" => (true, Blocks::Of32),
        "asymmetric_tensor" => (false, Blocks::Tensor),
        "asymmetric_row" => (false, Blocks::Row),
        _ => {
            let known = "symmetric_tensor, symmetric_row, symmetric_32, asymmetric_tensor or \
                         asymmetric_row, found another name";
            return Err(Error::invalid("scheme", known));
        }
    };
    let &[least, most] = range else {
        return Err(ErrorKind::Length { expected: 2, found: range.len() }.at("range"));
    };
    let code = |found: i64| {
        found.try_into().or(Err(ErrorKind::OutOfRange { min: -128, max: 127, found }.at("range")))
    };
    let (range, is_narrow) = (code(least)?..=code(most)?, narrow.is_some());
    let quantizer = Quantizer { blocks, is_symmetric, range, eps, is_narrow };
    let refusal = ErrorKind::Number { expected: "rank 1 at least", found: 0 }.at("input");
    let columns = *input.sizes().last().ok_or(refusal)?;
    let format = format(bits, group_size, row_sums.len() as i64, columns as i64)?;
    let weight = DynamicWeight::new(weight, scale, zero_point, row_sums, format)?;
    let activation = Activation::parse(activation, parameters)?;
    let fused = &Fused { bias, residual, activation, gate };
    crate::linear_dynamic(input, &quantizer, &weight, fused, out, workspace)
}

#[allow(clippy::too_many_arguments, reason = "they are the schema's")]
fn linear_int8(
    input: &TensorView,
    weight: TensorView,
    weight_sums: TensorView,
    scale: TensorView,
    bias: TensorView,
    input_zero_point: i64,
    zero_point: i64,
    min: i64,
    max: i64,
    out: Output,
    workspace: Output,
) -> Result<(), Error> {
    let range = min..=max;
    let layer = Int8Layer { weight, weight_sums, scale, bias, input_zero_point, zero_point, range };
    crate::linear_int8(input, &layer, out, workspace)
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
    let refusal = ErrorKind::Number { expected: "4, 8, 16 or 32", found: bits }.at("bits");
    Ok(PackedFormat {
        bits: bits.try_into().or(Err(refusal))?,
        group_size: size(group_size, "group_size")?,
        rows: size(rows, "rows")?,
        columns: size(columns, "columns")?,
    })
}
