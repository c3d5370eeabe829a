//! Comparisons, logic and bits.

use super::engine::{Operands, promoted};
use super::promote::expect_number;
use crate::kernels::math::Bodies;
use crate::kernels::math::comparisons::{
    AND, EQ, GE, GT, IS_INFINITE, IS_NAN, LE, LT, NE, NOT, OR,
};
use crate::{ET_ScalarType as Dtype, Error, Input, Output};

operations! {
    /// Where `input == other`, once both have the dtype that they promote to.
    fn eq(input, other) = promoted(EQ);
    /// Where `input != other`, which is true for NaN.
    fn ne(input, other) = promoted(NE);
    /// Where `input < other`.
    fn lt(input, other) = promoted(LT);
    /// Where `input <= other`.
    fn le(input, other) = promoted(LE);
    /// Where `input > other`.
    fn gt(input, other) = promoted(GT);
    /// Where `input >= other`.
    fn ge(input, other) = promoted(GE);
    /// Where `input` is NaN, or a part of it is.
    fn isnan(input) = classified(IS_NAN);
    /// Where `input` is an infinity, or a part of it is.
    fn isinf(input) = classified(IS_INFINITE);
    /// Where `input` is zero or false.
    fn logical_not(input) = logical(NOT);
    /// Where neither is zero or false.
    fn logical_and(input, other) = logical(AND);
    /// Where at least one is not zero or false.
    fn logical_or(input, other) = logical(OR);
    /// `!input`, of bools or integers.
    fn bitwise_not(input) = promoted(NOT);
    /// `input & other`, of bools or integers.
    fn bitwise_and(input, other) = promoted(AND);
    /// `input | other`, of bools or integers.
    fn bitwise_or(input, other) = promoted(OR);
}

fn logical<const N: usize>(
    operands: &Operands<'_, N>,
    bodies: &Bodies<N>,
    out: Output<'_>,
) -> Result<(), Error> {
    for (input, name) in operands.inputs.iter().zip(operands.names) {
        expect_number(input.dtype(), name)?;
    }
    operands.apply(bodies, Dtype::Bool, out)
}

/// An `f32` is of the same class as any integer or narrower float that it is made from.
fn classified(operand: &Operands<'_, 1>, bodies: &Bodies<1>, out: Output<'_>) -> Result<(), Error> {
    let dtype = operand.dtype()?;
    operand.apply(bodies, if bodies.serving(dtype).is_some() { dtype } else { Dtype::Float }, out)
}
