//! Operators that pad and crop.

use crate::executorch::operator::Operator;
use crate::ops::pad::{Mode, pad_by_pairs};
use crate::{Error, ErrorKind, Output, Scalar, TensorView};

pub(super) const OPERATORS: &[Operator] = crate::operators! {
    "aten::constant_pad_nd.out(Tensor self, SymInt[] pad, Scalar value=0, *, Tensor(a!) out) -> Tensor(a!)" => constant,
    "aten::reflection_pad1d.out(Tensor self, SymInt[2] padding, *, Tensor(a!) out) -> Tensor(a!)" => reflection::<1>,
    "aten::reflection_pad2d.out(Tensor self, SymInt[4] padding, *, Tensor(a!) out) -> Tensor(a!)" => reflection::<2>,
    "aten::reflection_pad3d.out(Tensor self, SymInt[6] padding, *, Tensor(a!) out) -> Tensor(a!)" => reflection::<3>,
    "aten::replication_pad1d.out(Tensor self, SymInt[2] padding, *, Tensor(a!) out) -> Tensor(a!)" => replication::<1>,
    "aten::replication_pad2d.out(Tensor self, SymInt[4] padding, *, Tensor(a!) out) -> Tensor(a!)" => replication::<2>,
    "aten::replication_pad3d.out(Tensor self, SymInt[6] padding, *, Tensor(a!) out) -> Tensor(a!)" => replication::<3>,
    "etbridge::circular_pad.out(Tensor self, SymInt[] pad, *, Tensor(a!) out) -> Tensor(a!)" => circular,
};

fn constant(input: &TensorView, pad: &[i64], value: Scalar, out: Output) -> Result<(), Error> {
    crate::constant_pad(input, pad, value, out)
}

fn reflection<const DIMS: usize>(
    input: &TensorView,
    padding: &[i64],
    out: Output,
) -> Result<(), Error> {
    pad_last(DIMS, input, padding, Mode::Reflect, out)
}

fn replication<const DIMS: usize>(
    input: &TensorView,
    padding: &[i64],
    out: Output,
) -> Result<(), Error> {
    pad_last(DIMS, input, padding, Mode::Replicate, out)
}

fn circular(input: &TensorView, pad: &[i64], out: Output) -> Result<(), Error> {
    crate::circular_pad(input, pad, out)
}

/// Pads exactly the last `dims` dimensions, which follow the channels and perhaps a batch.
fn pad_last(
    dims: usize,
    input: &TensorView,
    padding: &[i64],
    mode: Mode,
    out: Output,
) -> Result<(), Error> {
    if padding.len() != 2 * dims {
        return Err(ErrorKind::Length { expected: 2 * dims, found: padding.len() }.at("padding"));
    }
    if !(dims + 1..=dims + 2).contains(&input.rank()) {
        let expected = ["rank 2 or 3", "rank 3 or 4", "rank 4 or 5"][dims - 1];
        return Err(ErrorKind::Number { expected, found: input.rank() as i64 }.at("self"));
    }
    pad_by_pairs(input, padding, "padding", mode, out)
}
