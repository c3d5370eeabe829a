//! Quantization with the arithmetic of ExecuTorch's `quantized_decomposed` kernels.

use core::ops::RangeBounds;

use super::check::{self, Limits};
use super::params::Scaling;
use super::{QParams, engine};
use crate::kernels::quantize::{Formula, Kernel, Roundings, Wide};
use crate::{ET_ScalarType as Dtype, Error, FloatDType, Output, TensorView};

/// `clamp(round(x * (1 / scale)) + zero_point)` in `f32`, with ties to even, as ExecuTorch does.
///
/// `range` bounds the result, and `..` is all of the dtype of `out`. NaN gives the zero point.
/// A float8 `out` gets whole numbers too: for a scaled cast, see
/// [`quantize_float8`](crate::quantize_float8).
///
/// ```
/// use etbridge::{QParams, TensorView, quantize};
///
/// let input = TensorView::from_slice(&[0.5_f32, 1.5, 2.5, 1e3], &[4])?;
/// let mut out = [0_i8; 4];
/// quantize(&input, &QParams::per_tensor(1.0, 1), -127..=127, &mut out)?;
/// assert_eq!(out, [1, 3, 3, 127]);
/// # Ok::<(), etbridge::Error>(())
/// ```
pub fn quantize<'o>(
    input: &TensorView<'_>,
    params: &QParams<'_>,
    range: impl RangeBounds<i64>,
    out: impl Into<Output<'o>>,
) -> Result<(), Error> {
    quantize_within(input, params, check::limits(&range), out.into())
}

/// `(q - zero_point) * scale`, as ExecuTorch does: the difference is exact and the product `f32`.
///
/// ```
/// use etbridge::{QParams, TensorView, dequantize};
///
/// let stored = TensorView::from_slice(&[0_u8, 128, 255], &[3])?;
/// let mut out = [0.0_f32; 3];
/// dequantize(&stored, &QParams::per_tensor(0.5, 128), &mut out)?;
/// assert_eq!(out, [-64.0, 0.0, 63.5]);
/// # Ok::<(), etbridge::Error>(())
/// ```
pub fn dequantize<'o>(
    input: &TensorView<'_>,
    params: &QParams<'_>,
    out: impl Into<Output<'o>>,
) -> Result<(), Error> {
    dequantize_into(input, params, false, out.into())
}

fn quantize_within(
    input: &TensorView<'_>,
    params: &QParams<'_>,
    limits: Limits,
    out: Output<'_>,
) -> Result<(), Error> {
    let real = check::real(input.dtype, "input")?;
    let stored = check::stored(out.dtype(), "out")?;
    let range = check::range(limits, stored)?;
    let scaling = &params.fit(input.sizes())?;
    check_whole_zeros(scaling)?;
    let formula = match (real, stored) {
        (FloatDType::F64, _) => Formula::DoublesToInts { range },
        (_, Dtype::Byte | Dtype::Char) if scaling.has_small_zeros() => {
            Formula::ToBytes { range: [range[0] as f32, range[1] as f32] }
        }
        _ => Formula::ToInts { range },
    };
    let kernel = Kernel::new(formula, input.dtype, stored);
    engine::run(&Kernel { reciprocal: Some(FloatDType::F32), ..kernel }, scaling, input, out)
}

/// [`dequantize`]. If it `casts_first`, the difference is cast to the dtype of `out` before it is
/// multiplied, as ExecuTorch does for channels of rank 1.
pub(crate) fn dequantize_into(
    input: &TensorView<'_>,
    params: &QParams<'_>,
    casts_first: bool,
    out: Output<'_>,
) -> Result<(), Error> {
    let stored = check::stored(input.dtype, "input")?;
    let real = check::real(out.dtype(), "out")?;
    let scaling = &params.fit(input.sizes())?;
    check_whole_zeros(scaling)?;
    let fits_f32 =
        stored.is_floating_point() || (stored != Dtype::Int && scaling.has_small_zeros());
    let formula = match real {
        FloatDType::F16 | FloatDType::F64 if casts_first && stored.is_integer() => {
            let exact = Roundings::subtracting_in(FloatDType::F64);
            let roundings = Roundings { difference: real, scale: FloatDType::F32, ..exact };
            Formula::Wide(Wide::FromSteps(roundings))
        }
        _ if fits_f32 => Formula::FromCodes(stored),
        _ => Formula::FromInts,
    };
    engine::run(&Kernel::new(formula, stored, out.dtype()), scaling, input, out)
}

#[inline]
fn check_whole_zeros(scaling: &Scaling<'_>) -> Result<(), Error> {
    match scaling.zero {
        Some(dtype) if !dtype.is_integer() => {
            Err(Error::dtype("an integer dtype", dtype).at("zero_point"))
        }
        _ => Ok(()),
    }
}
