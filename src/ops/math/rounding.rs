//! Whole numbers, whole quotients and what those leave.

use super::arithmetic::scale;
use super::engine::{Operands, promoted};
use super::functions::of_floats;
use super::promote::expect_castable;
use crate::driver::{Reader, Tile, broadcast};
use crate::kernels::convert::Conversion;
use crate::kernels::math::Bodies;
use crate::kernels::math::rounding::{
    CEIL, DIV_FLOOR, DIV_TRUNC, FLOOR, FMOD, REMAINDER, ROUND, ROUND_DECIMALS, SAME, SIGN, TRUNC,
};
use crate::kernels::with_buffer;
use crate::tensor::axes::steps;
use crate::{ET_ScalarType as Dtype, Error, Input, Output, Scalar, TensorView, TensorViewMut};

operations! {
    /// The greatest whole number that is no greater, of integers or floats.
    fn floor(input) = whole(FLOOR);
    /// The least whole number that is no less, of integers or floats.
    fn ceil(input) = whole(CEIL);
    /// The nearest whole number, of integers or floats. Ties go to the even one.
    fn round(input) = whole(ROUND);
    /// The whole part, of integers or floats.
    fn trunc(input) = whole(TRUNC);
    /// -1, 0 or 1. That of NaN is 0.
    fn sign(input) = promoted(SIGN);
    /// `input / other`, rounded towards zero. No integer may be divided by zero.
    fn div_trunc(input, other) = quotient(DIV_TRUNC);
    /// `input / other`, rounded down, as by Python's `//`. No integer may be divided by zero.
    fn floor_divide(input, other) = quotient(DIV_FLOOR);
    /// What [`div_trunc`] leaves, which has the sign of `input`.
    fn fmod(input, other) = divide(FMOD);
    /// What [`floor_divide`] leaves, which has the sign of `other`.
    fn remainder(input, other) = divide(REMAINDER);
}

/// [`round`] to so many `decimals`, which may be negative. Unless that is 0, it takes only floats.
pub fn round_decimals<'a, 'o>(
    input: impl Into<Input<'a>>,
    decimals: i64,
    out: impl Into<Output<'o>>,
) -> Result<(), Error> {
    if decimals == 0 {
        return round(input, out);
    }
    let power = libm::pow(10.0, decimals.unsigned_abs() as f64);
    let [finer, coarser] = if decimals > 0 { [power, 1.0] } else { [1.0, power] }.map(Input::from);
    let operands = Operands {
        inputs: [input.into(), finer, coarser],
        names: &["self", "decimals", "decimals"],
    };
    of_floats(&operands, &ROUND_DECIMALS, out.into())
}

fn whole(operand: &Operands<'_, 1>, bodies: &Bodies<1>, out: Output<'_>) -> Result<(), Error> {
    let dtype = operand.dtype()?;
    operand.apply(if dtype.is_integer() { &SAME } else { bodies }, dtype, out)
}

fn quotient(operands: &Operands<'_, 2>, bodies: &Bodies<2>, out: Output<'_>) -> Result<(), Error> {
    let dtype = operands.dtype()?;
    if dtype.is_integer() {
        divide(operands, bodies, out)
    } else {
        scale(operands, bodies, dtype, out)
    }
}

/// Looks through a divisor of integers before anything is written.
fn divide(operands: &Operands<'_, 2>, bodies: &Bodies<2>, out: Output<'_>) -> Result<(), Error> {
    let (dtype, divisor) = (operands.dtype()?, operands.inputs[1]);
    let (plan, sizes) =
        (operands.plan(bodies, dtype)?, broadcast(&operands.inputs, operands.names)?);
    if !dtype.is_integer() || sizes.contains(&0) {
        return plan.run(&sizes, out);
    }
    match divisor.as_view() {
        // Only the out can lend these elements, and it has their sizes already.
        Some(own) if own.is_in_place() => {
            expect_castable(dtype, out.dtype())?;
            let view = &mut TensorViewMut::blank();
            out.resize_region(&sizes, view)?;
            expect_no_zero(&view.view().reinterpret(own.dtype)?, dtype)?;
            return plan.write(view);
        }
        Some(own) => expect_no_zero(own, dtype)?,
        None => {
            let number = match divisor.as_scalar() {
                Some(Scalar::Int(number)) => number,
                other => i64::from(other == Some(Scalar::Bool(true))),
            };
            expect_no_zero(&TensorView::from_slice(&[number], &[])?, dtype)?;
        }
    }
    plan.run(&sizes, out)
}

/// An element may become zero only as it wraps to `dtype`.
fn expect_no_zero(divisor: &TensorView<'_>, dtype: Dtype) -> Result<(), Error> {
    const RUN: usize = 2048;
    let to_bools = Conversion::via(divisor.dtype, dtype, Dtype::Bool);
    let reader = Reader::matrix(divisor, 0, &[], &divisor.layout.axes(), to_bools);
    let has_zero = with_buffer::<RUN, _>(divisor.len(), |buffer| {
        steps(0..divisor.len(), RUN)
            .any(|run| reader.lend(&Tile::line(0, run), buffer).contains(&0))
    });
    if has_zero {
        Err(Error::invalid("other", "a divisor of integers with no zero, found one"))
    } else {
        Ok(())
    }
}
