//! Operators that change a dtype or a layout.

use crate::executorch::argument::InPlace;
use crate::executorch::operator::Operator;
use crate::ops::cast::convert;
use crate::{Error, ErrorKind, Output, TensorView};

pub(super) const OPERATORS: &[Operator] = crate::operators! {
    "aten::_to_copy.out(Tensor self, *, bool non_blocking=False, MemoryFormat? memory_format=None, Tensor(a!) out) -> Tensor(a!)" => to_copy,
    "aten::permute_copy.out(Tensor self, int[] dims, *, Tensor(a!) out) -> Tensor(a!)" => permute_copy,
    "dim_order_ops::_clone_dim_order.out(Tensor self, *, bool non_blocking=False, int[]? dim_order=None, Tensor(a!) out) -> Tensor(a!)" => clone_dim_order,
    "dim_order_ops::_to_dim_order_copy.out(Tensor self, *, bool non_blocking=False, int[]? dim_order=None, Tensor(a!) out) -> Tensor(a!)" => to_dim_order_copy,
};

/// The layout is the output's own. PyTorch, too, lets an out overrule `memory_format`.
fn to_copy(
    input: InPlace,
    _non_blocking: bool,
    memory_format: Option<i64>,
    out: Output,
) -> Result<(), Error> {
    match memory_format {
        None | Some(0..=3) => convert(input.0, None, out, None),
        Some(found) => Err(ErrorKind::OutOfRange { min: 0, max: 3, found }.at("memory_format")),
    }
}

fn to_dim_order_copy(
    input: InPlace,
    _non_blocking: bool,
    dim_order: Option<&[i64]>,
    out: Output,
) -> Result<(), Error> {
    convert(input.0, None, out, dim_order)
}

fn clone_dim_order(
    input: InPlace,
    _non_blocking: bool,
    dim_order: Option<&[i64]>,
    out: Output,
) -> Result<(), Error> {
    out.expect_dtype(input.0.dtype())?;
    convert(input.0, None, out, dim_order)
}

fn permute_copy(input: &TensorView, dims: &[i64], out: Output) -> Result<(), Error> {
    crate::permute_copy(input, dims, out)
}
