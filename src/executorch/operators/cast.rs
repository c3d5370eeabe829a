//! Operators that change a dtype or a layout.

use crate::executorch::Operator;
use crate::executorch::argument::InPlace;
use crate::executorch::shortcut::Deferred;
use crate::ops::cast::convert;
use crate::{Error, ErrorKind, Output, TensorView};

pub(super) const OPERATORS: &[Operator] = crate::operators! {
    "aten::_to_copy.out(Tensor self, *, bool non_blocking=False, MemoryFormat? memory_format=None, Tensor(a!) out) -> Tensor(a!)" => to_copy,
    "aten::permute_copy.out(Tensor self, int[] dims, *, Tensor(a!) out) -> Tensor(a!)" => permute_copy,
    "dim_order_ops::_clone_dim_order.out(Tensor self, *, bool non_blocking=False, int[]? dim_order=None, Tensor(a!) out) -> Tensor(a!)" => clone_dim_order,
    "dim_order_ops::_to_dim_order_copy.out(Tensor self, *, bool non_blocking=False, int[]? dim_order=None, Tensor(a!) out) -> Tensor(a!)" => to_dim_order_copy,
};

type Input<'a> = Deferred<'a, InPlace<'a>>;

/// The layout is the output's own. PyTorch, too, lets an out overrule `memory_format`.
fn to_copy<'a>(
    input: Input<'a>,
    _non_blocking: bool,
    memory_format: Option<i64>,
    out: Output<'a>,
) -> Result<(), Error> {
    match memory_format {
        None | Some(0..=3) => copy_in_order(input, false, None, out),
        Some(found) => Err(ErrorKind::OutOfRange { min: 0, max: 3, found }.at("memory_format")),
    }
}

fn to_dim_order_copy<'a>(
    input: Input<'a>,
    _non_blocking: bool,
    dim_order: Option<&[i64]>,
    out: Output<'a>,
) -> Result<(), Error> {
    copy_in_order(input, false, dim_order, out)
}

fn clone_dim_order<'a>(
    input: Input<'a>,
    _non_blocking: bool,
    dim_order: Option<&[i64]>,
    out: Output<'a>,
) -> Result<(), Error> {
    copy_in_order(input, true, dim_order, out)
}

#[inline(always)]
fn copy_in_order<'a>(
    input: Input<'a>,
    keeps_dtype: bool,
    dim_order: Option<&[i64]>,
    mut out: Output<'a>,
) -> Result<(), Error> {
    match input.try_cast(keeps_dtype, dim_order, &mut out) {
        Some(()) => Ok(()),
        None => copy_through_views(input, keeps_dtype, dim_order, out),
    }
}

#[inline(never)]
fn copy_through_views<'a>(
    input: Input<'a>,
    keeps_dtype: bool,
    dim_order: Option<&[i64]>,
    out: Output<'a>,
) -> Result<(), Error> {
    let InPlace(input) = input.get()?;
    if keeps_dtype {
        out.expect_dtype(input.dtype())?;
    }
    convert(input, None, out, dim_order)
}

fn permute_copy<'a>(
    input: Deferred<'a, &'a TensorView<'a>>,
    dims: &[i64],
    mut out: Output<'a>,
) -> Result<(), Error> {
    match input.try_permute(dims, &mut out) {
        Some(()) => Ok(()),
        None => crate::permute_copy(input.get()?, dims, out),
    }
}
