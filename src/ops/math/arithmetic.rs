//! Sums, products and powers.

use super::engine::{Operands, promoted};
use super::promote::at_least_real;
use crate::kernels::math::Bodies;
use crate::kernels::math::arithmetic::{
    ABS, ADD, ADD_SCALED, CLOSE_POWER, CUBE, DIV, INVERSE_SQUARE, LARGEST_WHOLE_EXPONENT, MUL, NEG,
    POWER, SQUARE, SUB, WHOLE_POWER,
};
use crate::kernels::math::functions::{RECIPROCAL, RSQRT, SQRT};
use crate::{ET_ScalarType as Dtype, Error, Input, Output, Scalar};

operations! {
    /// `input + other`, which for bools is "or". It takes complex numbers too.
    fn add(input, other) = promoted(ADD);
    /// `input - other`, of anything but two bools. It takes complex numbers too.
    fn sub(input, other) = promoted(SUB);
    /// `input * other`, which for bools is "and". It takes complex numbers too.
    fn mul(input, other) = product(MUL);
    /// `input / other`. Bools and integers give `f32`. It takes complex numbers too.
    fn div(input, other) = quotient(DIV);
    /// `-input`, of integers or floats.
    fn neg(input) = promoted(NEG);
    /// The absolute value of integers or floats. That of a complex number is real.
    fn abs(input) = magnitude(ABS);
}

/// `input + alpha * other`, rounded once. `alpha` must fit the dtype, and for integers is no float.
///
/// ```
/// let weights = etbridge::TensorView::from_slice(&[1.0_f32, 2.0], &[2])?;
/// let step = etbridge::TensorView::from_slice(&[4.0_f32, -4.0], &[2])?;
/// let mut out = [0.0_f32; 2];
/// etbridge::math::add_scaled(&weights, &step, 0.25, &mut out)?;
/// assert_eq!(out, [2.0, 1.0]);
/// # Ok::<(), etbridge::Error>(())
/// ```
pub fn add_scaled<'a, 'o>(
    input: impl Into<Input<'a>>,
    other: impl Into<Input<'a>>,
    alpha: impl Into<Scalar>,
    out: impl Into<Output<'o>>,
) -> Result<(), Error> {
    scaled_sum(&Operands::from([input.into(), other.into()]), alpha.into(), false, out.into())
}

/// `input - alpha * other`, which is [`add_scaled`] with `-alpha`.
pub fn sub_scaled<'a, 'o>(
    input: impl Into<Input<'a>>,
    other: impl Into<Input<'a>>,
    alpha: impl Into<Scalar>,
    out: impl Into<Output<'o>>,
) -> Result<(), Error> {
    scaled_sum(&Operands::from([input.into(), other.into()]), alpha.into(), true, out.into())
}

/// `input` to the power `exponent`. A negative power of an integer is rounded towards zero.
///
/// ```
/// let sides = etbridge::TensorView::from_slice(&[2, -3], &[2])?;
/// let mut volumes = [0; 2];
/// etbridge::math::pow(&sides, 3, &mut volumes)?;
/// assert_eq!(volumes, [8, -27]);
/// # Ok::<(), etbridge::Error>(())
/// ```
pub fn pow<'a, 'o>(
    input: impl Into<Input<'a>>,
    exponent: impl Into<Scalar>,
    out: impl Into<Output<'o>>,
) -> Result<(), Error> {
    power(input.into(), exponent.into(), out.into())
}

/// [`pow`] with an exponent for each element, of anything but two bools. Either may be a number.
///
/// ```
/// let bits = etbridge::TensorView::from_slice(&[0.0_f32, 3.0, -1.0], &[3])?;
/// let mut out = [0.0_f32; 3];
/// etbridge::math::pow_tensor(2, &bits, &mut out)?;
/// assert_eq!(out, [1.0, 8.0, 0.5]);
/// # Ok::<(), etbridge::Error>(())
/// ```
pub fn pow_tensor<'a, 'o>(
    input: impl Into<Input<'a>>,
    exponent: impl Into<Input<'a>>,
    out: impl Into<Output<'o>>,
) -> Result<(), Error> {
    powers(
        &Operands { inputs: [input.into(), exponent.into()], names: &["self", "exponent"] },
        out.into(),
    )
}

fn scaled_sum(
    terms: &Operands<'_, 2>,
    alpha: Scalar,
    subtracts: bool,
    out: Output<'_>,
) -> Result<(), Error> {
    let dtype = terms.dtype()?;
    if dtype.is_integral() && matches!(alpha, Scalar::Float(_)) {
        return Err(Error::invalid("alpha", "an integer for a result of integers, found a float"));
    }
    // `SUB` also refuses bools.
    if alpha.to_f64() == 1.0 || (subtracts && dtype == Dtype::Bool) {
        return terms.apply(if subtracts { &SUB } else { &ADD }, dtype, out);
    }
    let alpha = match alpha {
        _ if !subtracts => alpha,
        Scalar::Int(alpha) => Scalar::Int(alpha.wrapping_neg()),
        Scalar::Bool(alpha) => Scalar::Int(-i64::from(alpha)),
        Scalar::Float(alpha) => Scalar::Float(-alpha),
    };
    alpha.check_fits(dtype.complex_part().unwrap_or(dtype)).map_err(|kind| kind.at("alpha"))?;
    let [input, other] = terms.inputs;
    let all = Operands { inputs: [input, other, alpha.into()], names: &["self", "other", "alpha"] };
    all.apply(&ADD_SCALED, dtype, out)
}

fn product(operands: &Operands<'_, 2>, bodies: &Bodies<2>, out: Output<'_>) -> Result<(), Error> {
    scale(operands, bodies, operands.dtype()?, out)
}

fn quotient(operands: &Operands<'_, 2>, bodies: &Bodies<2>, out: Output<'_>) -> Result<(), Error> {
    scale(operands, bodies, at_least_real(operands.dtype()?), out)
}

/// As in PyTorch, a factor or a divisor of one element is not rounded to a 16-bit `dtype`.
pub(super) fn scale(
    operands: &Operands<'_, 2>,
    bodies: &Bodies<2>,
    dtype: Dtype,
    out: Output<'_>,
) -> Result<(), Error> {
    let [input, other] = operands.inputs;
    let is_narrow = matches!(dtype, Dtype::Half | Dtype::BFloat16);
    if !is_narrow || other.sizes().iter().any(|&size| size != 1) {
        return operands.apply(bodies, dtype, out);
    }
    let mut plan = operands.plan(bodies, Dtype::Float)?;
    (plan.sources[0], plan.result) = (input.read_via(dtype, Dtype::Float), dtype);
    operands.run(plan, out)
}

fn magnitude(operand: &Operands<'_, 1>, bodies: &Bodies<1>, out: Output<'_>) -> Result<(), Error> {
    let mut plan = operand.plan(bodies, operand.dtype()?)?;
    plan.result = plan.result.complex_part().unwrap_or(plan.result);
    operand.run(plan, out)
}

fn power(input: Input<'_>, exponent: Scalar, out: Output<'_>) -> Result<(), Error> {
    let operands = Operands { inputs: [input, exponent.into()], names: &["self", "exponent"] };
    let (dtype, value) = (operands.dtype()?, exponent.to_f64());
    // PyTorch keeps the exponent of an `f32` as an `f64`.
    if dtype != Dtype::Float {
        exponent.check_fits(dtype).map_err(|kind| kind.at("exponent"))?;
    }
    if dtype.is_integral() {
        // A negative exponent does not wrap to an unsigned dtype.
        let mut plan = operands.plan(&POWER, dtype)?;
        plan.sources[1] = Input::from(exponent).read_as(plan.gives);
        return operands.run(plan, out);
    }
    // PyTorch has the same special cases. A root differs from a power at -0 and -∞.
    let special = match value {
        2.0 => &SQUARE,
        3.0 => &CUBE,
        -1.0 => &RECIPROCAL,
        -2.0 => &INVERSE_SQUARE,
        0.5 if dtype != Dtype::Half => &SQRT,
        -0.5 if dtype != Dtype::Half => &RSQRT,
        _ => {
            let is_whole =
                value.abs() <= LARGEST_WHOLE_EXPONENT && value == f64::from(value as i32);
            let bodies = if is_whole && dtype != Dtype::Double { &WHOLE_POWER } else { &POWER };
            return operands.apply(bodies, dtype, out);
        }
    };
    Operands::from([input]).apply(special, dtype, out)
}

fn powers(operands: &Operands<'_, 2>, out: Output<'_>) -> Result<(), Error> {
    let dtype = operands.dtype()?;
    // `CLOSE_POWER` also refuses bools.
    let is_plain = dtype.is_integer() || dtype == Dtype::Double;
    operands.apply(if is_plain { &POWER } else { &CLOSE_POWER }, dtype, out)
}
