//! Operators that change a dtype or a layout.

use core::iter::zip;

use crate::executorch::Operator;
use crate::executorch::argument::InPlace;
use crate::executorch::shortcut::{Deferred, Plain};
use crate::ops::cast::convert;
use crate::{Error, ErrorKind, Output, TensorView, TensorViewMut};

pub(super) const OPERATORS: &[Operator] = crate::operators! {
    "aten::_to_copy.out(Tensor self, *, bool non_blocking=False, MemoryFormat? memory_format=None, Tensor(a!) out) -> Tensor(a!)" => to_copy,
    "aten::permute_copy.out(Tensor self, int[] dims, *, Tensor(a!) out) -> Tensor(a!)" => permute_copy,
    "dim_order_ops::_clone_dim_order.out(Tensor self, *, bool non_blocking=False, int[]? dim_order=None, Tensor(a!) out) -> Tensor(a!)" => clone_dim_order,
    "dim_order_ops::_to_dim_order_copy.out(Tensor self, *, bool non_blocking=False, int[]? dim_order=None, Tensor(a!) out) -> Tensor(a!)" => to_dim_order_copy,
};

/// The layout is the output's own. PyTorch, too, lets an out overrule `memory_format`.
fn to_copy<'a>(
    input: Deferred<'a, InPlace<'a>>,
    non_blocking: bool,
    memory_format: Option<i64>,
    out: Output<'a>,
) -> Result<(), Error> {
    match memory_format {
        None | Some(0..=3) => to_dim_order_copy(input, non_blocking, None, out),
        Some(found) => Err(ErrorKind::OutOfRange { min: 0, max: 3, found }.at("memory_format")),
    }
}

#[inline(always)]
fn to_dim_order_copy<'a>(
    input: Deferred<'a, InPlace<'a>>,
    _non_blocking: bool,
    dim_order: Option<&[i64]>,
    out: Output<'a>,
) -> Result<(), Error> {
    copy_in_order(input, false, dim_order, out)
}

fn clone_dim_order<'a>(
    input: Deferred<'a, InPlace<'a>>,
    _non_blocking: bool,
    dim_order: Option<&[i64]>,
    out: Output<'a>,
) -> Result<(), Error> {
    copy_in_order(input, true, dim_order, out)
}

#[inline(always)]
fn copy_in_order<'a>(
    input: Deferred<'a, InPlace<'a>>,
    keeps_dtype: bool,
    dim_order: Option<&[i64]>,
    mut out: Output<'a>,
) -> Result<(), Error> {
    let is_order_of = |order: &[i64], out: &Plain<'_>| {
        order.len() == out.dim_order.len()
            && zip(order, out.dim_order).all(|(&a, &b)| a == b.into())
    };
    if input.shortcut(None, &mut out, |input, out| {
        (!keeps_dtype || input.dtype == out.dtype)
            && dim_order.is_none_or(|order| is_order_of(order, out))
    }) {
        return Ok(());
    }
    copy_through_views(input, keeps_dtype, dim_order, out)
}

#[inline(never)]
fn copy_through_views<'a>(
    input: Deferred<'a, InPlace<'a>>,
    keeps_dtype: bool,
    dim_order: Option<&[i64]>,
    out: Output<'a>,
) -> Result<(), Error> {
    let InPlace(input) = input.get()?;
    if keeps_dtype {
        out.expect_dtype(input.dtype())?;
    }
    convert(input, None, out, |out| dim_order.map_or(Ok(()), |order| check_dim_order(order, out)))
}

fn permute_copy<'a>(
    input: Deferred<'a, &'a TensorView<'a>>,
    dims: &[i64],
    mut out: Output<'a>,
) -> Result<(), Error> {
    if input.shortcut(Some(dims), &mut out, |input, out| input.dtype == out.dtype) {
        return Ok(());
    }
    crate::permute_copy(input.get()?, dims, out)
}

fn check_dim_order(order: &[i64], out: &TensorViewMut<'_>) -> Result<(), Error> {
    let order = order.iter().map(|&dim| usize::try_from(dim).unwrap_or(usize::MAX));
    match out.layout.has_dim_order(order) {
        Ok(true) => Ok(()),
        Ok(false) => Err(Error::invalid("dim_order", "the dim order of out")),
        Err(error) => Err(error.at("dim_order")),
    }
}
