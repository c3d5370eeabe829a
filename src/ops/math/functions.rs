//! The functions of real numbers.

use core::iter::zip;

use super::engine::Operands;
use super::promote::at_least_real;
use crate::kernels::math::Bodies;
use crate::kernels::math::functions::{
    ATAN2, COS, ELU, ERF, EXP, EXPM1, GELU, GELU_TANH, LEAKY_RELU, LOG, LOG1P, LOG2, LOG10,
    RECIPROCAL, RSQRT, SIGMOID, SIN, SQRT, TANH,
};
use crate::{ET_ScalarType as Dtype, Error, Input, Output, Scalar};

operations! {
    /// e to the power `input`. Bools and integers give `f32`.
    fn exp(input) = real(EXP);
    /// The natural logarithm. Bools and integers give `f32`.
    fn log(input) = real(LOG);
    /// `exp(input) - 1`, which is accurate near 0 too. Bools and integers give `f32`.
    fn expm1(input) = real(EXPM1);
    /// `log(1 + input)`, which is accurate near 0 too. Bools and integers give `f32`.
    fn log1p(input) = real(LOG1P);
    /// The logarithm to the base 2. Bools and integers give `f32`.
    fn log2(input) = real(LOG2);
    /// The logarithm to the base 10. Bools and integers give `f32`.
    fn log10(input) = real(LOG10);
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
    /// The angle of the point (`other`, `input`), from -π to π. Bools and integers give `f32`.
    fn atan2(input, other) = real(ATAN2);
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

/// `input` where it is positive, and `input * negative_slope` elsewhere, of floats.
///
/// ```
/// let input = etbridge::TensorView::from_slice(&[-2.0_f32, 2.0], &[2])?;
/// let mut out = [0.0_f32; 2];
/// etbridge::math::leaky_relu(&input, 0.25, &mut out)?;
/// assert_eq!(out, [-0.5, 2.0]);
/// # Ok::<(), etbridge::Error>(())
/// ```
pub fn leaky_relu<'a, 'o>(
    input: impl Into<Input<'a>>,
    negative_slope: impl Into<Scalar>,
    out: impl Into<Output<'o>>,
) -> Result<(), Error> {
    let inputs = [input.into(), negative_slope.into().into()];
    of_floats(&Operands { inputs, names: &["self", "negative_slope"] }, &LEAKY_RELU, out.into())
}

/// `scale` times `input` or, where that is negative, times `alpha * expm1(input * input_scale)`, of
/// floats. CELU and SELU are this with other numbers than 1.
pub fn elu<'a, 'o>(
    input: impl Into<Input<'a>>,
    alpha: impl Into<Scalar>,
    scale: impl Into<Scalar>,
    input_scale: impl Into<Scalar>,
    out: impl Into<Output<'o>>,
) -> Result<(), Error> {
    let inputs =
        [input.into(), alpha.into().into(), scale.into().into(), input_scale.into().into()];
    let names = &["self", "alpha", "scale", "input_scale"];
    of_floats(&Operands { inputs, names }, &ELU, out.into())
}

fn real<const N: usize>(
    operands: &Operands<'_, N>,
    bodies: &Bodies<N>,
    out: Output<'_>,
) -> Result<(), Error> {
    operands.apply(bodies, at_least_real(operands.dtype()?), out)
}

/// The operands after the first are numbers, which are not rounded to a 16-bit dtype.
pub(super) fn of_floats<const N: usize>(
    operands: &Operands<'_, N>,
    bodies: &Bodies<N>,
    out: Output<'_>,
) -> Result<(), Error> {
    let dtype = Operands::from([operands.inputs[0]]).dtype()?;
    if dtype.is_integral() {
        return Err(Error::dtype("Half, BFloat16, Float or Double", dtype).at("self"));
    }
    let mut plan = operands.plan(bodies, dtype)?;
    let wide = if dtype == Dtype::Double { dtype } else { Dtype::Float };
    for (source, (input, name)) in
        zip(&mut plan.sources, zip(operands.inputs, operands.names)).skip(1)
    {
        input
            .as_scalar()
            .map_or(Ok(()), |number| number.check_fits(wide))
            .map_err(|kind| kind.at(name))?;
        *source = input.read_as(wide);
    }
    operands.run(plan, out)
}
