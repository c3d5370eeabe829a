//! Maxima, minima and clamping, all of which pass NaN on.

use super::engine::{Operands, promoted};
use crate::kernels::math::arithmetic::{CLAMP, CLAMP_TO_ANY, MAXIMUM, MINIMUM};
use crate::{ET_ScalarType as Dtype, Error, ErrorKind, Input, Output, Scalar};

operations! {
    /// The greater of the two, or NaN where either is.
    fn maximum(input, other) = promoted(MAXIMUM);
    /// The lesser of the two, or NaN where either is.
    fn minimum(input, other) = promoted(MINIMUM);
}

/// `input`, raised to `min` and then lowered to `max`, of which at least one is given.
///
/// The bounds promote with `input`, so a float bound makes floats of integers.
///
/// ```
/// let input = etbridge::TensorView::from_slice(&[-5, 3, 9], &[3])?;
/// let mut out = [0; 3];
/// etbridge::math::clamp(&input, None, Some(6.into()), &mut out)?;
/// assert_eq!(out, [-5, 3, 6]);
/// # Ok::<(), etbridge::Error>(())
/// ```
pub fn clamp<'a, 'o>(
    input: impl Into<Input<'a>>,
    min: Option<Scalar>,
    max: Option<Scalar>,
    out: impl Into<Output<'o>>,
) -> Result<(), Error> {
    clamp_promoted(input.into(), [min, max], out.into())
}

/// [`clamp`] with bounds for each element, which broadcast and promote with `input`.
pub fn clamp_tensor<'a, 'o>(
    input: impl Into<Input<'a>>,
    min: Option<Input<'a>>,
    max: Option<Input<'a>>,
    out: impl Into<Output<'o>>,
) -> Result<(), Error> {
    let (input, out) = (input.into(), out.into());
    match (min, max) {
        (Some(min), Some(max)) => {
            let operands = Operands { inputs: [input, min, max], names: &["self", "min", "max"] };
            let dtype = operands.dtype()?;
            operands.apply(if dtype.is_integral() { &CLAMP } else { &CLAMP_TO_ANY }, dtype, out)
        }
        (Some(min), None) => {
            promoted(&Operands { inputs: [input, min], names: &["self", "min"] }, &MAXIMUM, out)
        }
        (None, Some(max)) => {
            promoted(&Operands { inputs: [input, max], names: &["self", "max"] }, &MINIMUM, out)
        }
        (None, None) => Err(Error::invalid("max", "a tensor where min is None, found None")),
    }
}

/// [`clamp`] that keeps the dtype, which is not bool. For integers, float bounds are truncated.
pub fn hardtanh<'a, 'o>(
    input: impl Into<Input<'a>>,
    min_val: impl Into<Scalar>,
    max_val: impl Into<Scalar>,
    out: impl Into<Output<'o>>,
) -> Result<(), Error> {
    clamp_numbers(input.into(), [Some(min_val.into()), Some(max_val.into())], out.into())
}

/// `input` with zero for what is negative, of integers or floats.
pub fn relu<'a, 'o>(input: impl Into<Input<'a>>, out: impl Into<Output<'o>>) -> Result<(), Error> {
    clamp_numbers(input.into(), [Some(Scalar::Int(0)), None], out.into())
}

fn clamp_promoted(
    input: Input<'_>,
    bounds: [Option<Scalar>; 2],
    out: Output<'_>,
) -> Result<(), Error> {
    let Some(given) = bounds[0].or(bounds[1]) else {
        return Err(Error::invalid("max", "a number where min is None, found None"));
    };
    let [min, max] = bounds.map(|bound| bound.unwrap_or(given).into());
    let operands = Operands { inputs: [input, min, max], names: &["self", "min", "max"] };
    clamp_as(operands.dtype()?, input, bounds, operands.names, out)
}

fn clamp_numbers(
    input: Input<'_>,
    bounds: [Option<Scalar>; 2],
    out: Output<'_>,
) -> Result<(), Error> {
    match Operands::from([input]).dtype()? {
        Dtype::Bool => Err(Error::dtype("a number type", Dtype::Bool).at("self")),
        dtype => clamp_as(dtype, input, bounds, &["self", "min_val", "max_val"], out),
    }
}

fn clamp_as(
    dtype: Dtype,
    input: Input<'_>,
    [min, max]: [Option<Scalar>; 2],
    names: &'static [&'static str; 3],
    out: Output<'_>,
) -> Result<(), Error> {
    let min = bound_for(dtype, min, false).map_err(|kind| kind.at(names[1]))?;
    let max = bound_for(dtype, max, true).map_err(|kind| kind.at(names[2]))?;
    if min.to_f64().is_nan() || max.to_f64().is_nan() {
        return Operands::from([input, f64::NAN.into()]).apply(&MAXIMUM, dtype, out);
    }
    Operands { inputs: [input, min.into(), max.into()], names }.apply(&CLAMP, dtype, out)
}

/// A bound that `dtype` holds. None, or one that no integer is beyond, becomes the end of its range.
fn bound_for(dtype: Dtype, bound: Option<Scalar>, is_upper: bool) -> Result<Scalar, ErrorKind> {
    let Some([least, greatest]) = dtype.integer_range() else {
        let bound =
            bound.unwrap_or(Scalar::Float(if is_upper { f64::INFINITY } else { -f64::INFINITY }));
        return bound.check_fits(dtype).map(|()| bound);
    };
    let whole = match bound {
        None => {
            if is_upper {
                greatest
            } else {
                least
            }
        }
        Some(Scalar::Bool(bound)) => bound.into(),
        Some(Scalar::Int(bound)) => bound.into(),
        Some(float @ Scalar::Float(bound)) => {
            float.check_fits(Dtype::Long).map(|()| i128::from(bound as i64))?
        }
    };
    let whole = if is_upper { whole.min(greatest) } else { whole.max(least) };
    if !(least..=greatest).contains(&whole) {
        return Err(ErrorKind::outside([least as f64, greatest as f64], Scalar::Int(whole as i64)));
    }
    // The greatest `u64` wraps here, and back when it is converted.
    Ok(Scalar::Int(whole as i64))
}
