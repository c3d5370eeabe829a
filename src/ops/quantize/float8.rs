//! torchao's scaled casts to and from float8.

use super::params::{Blocks, Scaling};
use super::{check, engine};
use crate::kernels::quantize::{Formula, Kernel, Roundings, Wide};
use crate::{ET_ScalarType as Dtype, Error, FloatDType, Output, TensorView};

/// `x / scale`, saturated and rounded to the float8 dtype of `out`.
///
/// `scale` broadcasts to `input`, or has its rank and sizes that divide its own: then each scale
/// serves a block. Leading dimensions of size 1 beyond the rank of `input` are ignored.
///
/// ```
/// use etbridge::{F8E4M3Fn, TensorView, quantize_float8};
///
/// let input = TensorView::from_slice(&[0.03_f32, -100.0], &[2])?;
/// let mut out = [F8E4M3Fn::ZERO; 2];
/// quantize_float8(&input, &TensorView::from_slice(&[0.1_f32], &[])?, &mut out)?;
/// assert_eq!(out.map(f32::from), [0.3125, -448.0]);
/// # Ok::<(), etbridge::Error>(())
/// ```
pub fn quantize_float8<'o>(
    input: &TensorView<'_>,
    scale: &TensorView<'_>,
    out: impl Into<Output<'o>>,
) -> Result<(), Error> {
    quantize_into(input, scale, out.into())
}

/// `q * scale`, from a float8 `input`. `scale` is as for [`quantize_float8`].
///
/// ```
/// use etbridge::{F8E5M2, TensorView, dequantize_float8};
///
/// let stored = [1.0, 2.0, 3.0, 4.0].map(F8E5M2::from_f32);
/// let row_scales = TensorView::from_slice(&[0.5_f32, 10.0], &[2, 1])?;
/// let mut out = [0.0_f32; 4];
/// dequantize_float8(&TensorView::from_slice(&stored, &[2, 2])?, &row_scales, &mut out)?;
/// assert_eq!(out, [0.5, 1.0, 30.0, 40.0]);
/// # Ok::<(), etbridge::Error>(())
/// ```
pub fn dequantize_float8<'o>(
    input: &TensorView<'_>,
    scale: &TensorView<'_>,
    out: impl Into<Output<'o>>,
) -> Result<(), Error> {
    dequantize_into(input, scale, out.into())
}

fn quantize_into(
    input: &TensorView<'_>,
    scale: &TensorView<'_>,
    out: Output<'_>,
) -> Result<(), Error> {
    check::real(input.dtype, "input")?;
    let stored = float8(out.dtype(), "out")?;
    let formula = match is_wide(input, scale)? {
        true => Formula::Wide(Wide::ToFloat8 { largest: check::bounds(stored)[1] }),
        false => Formula::ToFloat8(stored),
    };
    run(formula, input, scale, out)
}

fn dequantize_into(
    input: &TensorView<'_>,
    scale: &TensorView<'_>,
    out: Output<'_>,
) -> Result<(), Error> {
    let stored = float8(input.dtype, "input")?;
    check::real(out.dtype(), "out")?;
    let formula = match is_wide(input, scale)? {
        true => Formula::Wide(Wide::FromSteps(Roundings::subtracting_in(FloatDType::F32))),
        false => Formula::FromCodes(stored),
    };
    run(formula, input, scale, out)
}

fn run(
    formula: Formula,
    input: &TensorView<'_>,
    scale: &TensorView<'_>,
    out: Output<'_>,
) -> Result<(), Error> {
    let blocks = Blocks::of_scale(scale, input.sizes())?;
    let scaling = Scaling::new(blocks, scale, None)?;
    engine::run(&Kernel::new(formula, input.dtype, out.dtype()), &scaling, input, out)
}

fn float8(dtype: Dtype, argument: &'static str) -> Result<Dtype, Error> {
    dtype.float8_format().map(|_| dtype).ok_or(Error::dtype("a float8 dtype", dtype).at(argument))
}

/// Whether PyTorch computes in `f64`. A scale of rank 0 has no say against a tensor of higher rank.
fn is_wide(input: &TensorView<'_>, scale: &TensorView<'_>) -> Result<bool, Error> {
    let precision = check::real(scale.dtype, "scale")?;
    Ok(precision == FloatDType::F64 && (scale.rank() > 0 || input.rank() == 0))
}
