//! Operators that sort, choose by rank, and sum along a line.

use crate::executorch::operator::Operator;
use crate::{Direction, ET_ScalarType, Error, ErrorKind, Output, TensorView};

pub(super) const OPERATORS: &[Operator] = crate::operators! {
    "aten::cumsum.out(Tensor self, int dim, *, ScalarType? dtype=None, Tensor(a!) out) -> Tensor(a!)" => cumsum,
    "aten::median.dim_values(Tensor self, int dim, bool keepdim=False, *, Tensor(a!) values, Tensor(b!) indices) -> (Tensor(a!) values, Tensor(b!) indices)" => median_with_indices,
    "aten::median.out(Tensor self, *, Tensor(a!) out) -> Tensor(a!)" => median,
    "aten::nonzero.out(Tensor self, *, Tensor(a!) out) -> Tensor(a!)" => nonzero,
    "aten::sort.values(Tensor self, int dim=-1, bool descending=False, *, Tensor(a!) values, Tensor(b!) indices) -> (Tensor(a!) values, Tensor(b!) indices)" => sort,
    "aten::sort.values_stable(Tensor self, *, bool? stable, int dim=-1, bool descending=False, Tensor(a!) values, Tensor(b!) indices) -> (Tensor(a!) values, Tensor(b!) indices)" => sort_stable,
    "aten::topk.values(Tensor self, SymInt k, int dim=-1, bool largest=True, bool sorted=True, *, Tensor(a!) values, Tensor(b!) indices) -> (Tensor(a!) values, Tensor(b!) indices)" => topk,
    "etbridge::nms.out(Tensor boxes, Tensor scores, float iou_threshold, *, Tensor(a!) out) -> Tensor(a!)" => nms,
};

fn direction(is_descending: bool) -> Direction {
    if is_descending { Direction::Descending } else { Direction::Ascending }
}

fn cumsum(
    input: &TensorView,
    dim: i64,
    dtype: Option<ET_ScalarType>,
    out: Output,
) -> Result<(), Error> {
    match (dtype, out.dtype()) {
        (Some(found), expected) if found != expected => {
            Err(ErrorKind::Dtype { expected, found }.at("dtype"))
        }
        _ => crate::cumsum(input, dim, out),
    }
}

fn median(input: &TensorView, out: Output) -> Result<(), Error> {
    crate::median(input, out)
}

fn median_with_indices(
    input: &TensorView,
    dim: i64,
    keepdim: bool,
    values: Output,
    indices: Output,
) -> Result<(), Error> {
    crate::median_with_indices(input, dim, keepdim, values, indices)
}

fn nonzero(input: &TensorView, out: Output) -> Result<(), Error> {
    crate::nonzero(input, out)
}

fn sort(
    input: &TensorView,
    dim: i64,
    descending: bool,
    values: Output,
    indices: Output,
) -> Result<(), Error> {
    crate::sort(input, dim, direction(descending), values, indices)
}

/// Every sort is stable.
fn sort_stable(
    input: &TensorView,
    _stable: Option<bool>,
    dim: i64,
    descending: bool,
    values: Output,
    indices: Output,
) -> Result<(), Error> {
    sort(input, dim, descending, values, indices)
}

/// The result is always sorted.
fn topk(
    input: &TensorView,
    k: i64,
    dim: i64,
    largest: bool,
    _sorted: bool,
    values: Output,
    indices: Output,
) -> Result<(), Error> {
    let k = k.try_into().or(Err(ErrorKind::Number { expected: "a count", found: k }.at("k")))?;
    crate::topk(input, k, dim, direction(largest), values, indices)
}

fn nms(boxes: &TensorView, scores: &TensorView, threshold: f64, out: Output) -> Result<(), Error> {
    crate::nms(boxes, scores, threshold, out)
}
