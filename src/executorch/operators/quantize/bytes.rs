//! Elementwise operators from 8-bit codes to 8-bit codes.

use crate::executorch::argument::InPlace;
use crate::{Coding, Error, Output, TensorView};

pub(super) fn lookup(input: InPlace, table: &TensorView, out: Output) -> Result<(), Error> {
    crate::lookup_int8(input.0, table, out)
}

pub(super) fn arithmetic<const MULTIPLIES: bool>(
    input: InPlace,
    other: InPlace,
    scale: f64,
    zero_point: i64,
    other_scale: f64,
    other_zero_point: i64,
    out_scale: f64,
    out_zero_point: i64,
    min: i64,
    max: i64,
    out: Output,
) -> Result<(), Error> {
    let result = Coding::of(out_scale, out_zero_point).clamped(min, max);
    let operation = if MULTIPLIES { crate::mul_int8 } else { crate::add_int8 };
    let input = (input.0, Coding::of(scale, zero_point));
    operation(input, (other.0, Coding::of(other_scale, other_zero_point)), result, out)
}
