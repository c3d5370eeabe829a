//! The functions of real numbers.

use super::engine::Operands;
use super::promote::at_least_real;
use crate::kernels::math::Bodies;
use crate::kernels::math::functions::{
    COS, ERF, EXP, GELU, GELU_TANH, LOG, RECIPROCAL, RSQRT, SIGMOID, SIN, SQRT, TANH,
};
use crate::{Error, Input, Output};

operations! {
    /// e to the power `input`. Bools and integers give `f32`.
    fn exp(input) = real(EXP);
    /// The natural logarithm. Bools and integers give `f32`.
    fn log(input) = real(LOG);
    /// The square root. Bools and integers give `f32`.
    fn sqrt(input) = real(SQRT);
    /// `1 / sqrt(input)`. Bools and integers give `f32`.
    fn rsqrt(input) = real(RSQRT);
    /// `1 / input`. Bools and integers give `f32`.
    fn reciprocal(input) = real(RECIPROCAL);
    /// The sine of an angle in radians. Bools and integers give `f32`.
    fn sin(input) = real(SIN);
    /// The cosine of an angle in radians. Bools and integers give `f32`.
    fn cos(input) = real(COS);
    /// The hyperbolic tangent. Bools and integers give `f32`.
    fn tanh(input) = real(TANH);
    /// `1 / (1 + exp(-input))`. Bools and integers give `f32`.
    fn sigmoid(input) = real(SIGMOID);
    /// The error function. Bools and integers give `f32`.
    fn erf(input) = real(ERF);
    /// `input * (1 + erf(input / √2)) / 2`, of floats.
    fn gelu(input) = of_floats(GELU);
    /// PyTorch's `gelu` with `approximate="tanh"`, of floats.
    fn gelu_tanh(input) = of_floats(GELU_TANH);
}

fn real(operand: &Operands<'_, 1>, bodies: &Bodies<1>, out: Output<'_>) -> Result<(), Error> {
    operand.apply(bodies, at_least_real(operand.dtype()?), out)
}

fn of_floats(operand: &Operands<'_, 1>, bodies: &Bodies<1>, out: Output<'_>) -> Result<(), Error> {
    let dtype = operand.dtype()?;
    if dtype.is_integral() {
        return Err(Error::dtype("Half, BFloat16, Float or Double", dtype).at("self"));
    }
    operand.apply(bodies, dtype, out)
}
