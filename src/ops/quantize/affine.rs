//! Quantization with torchao's arithmetic, in which each step rounds to its operands' dtype.

use core::ops::RangeBounds;

use super::check::{self, Limits};
use super::{QParams, engine};
use crate::kernels::quantize::precision::{narrow, promote};
use crate::kernels::quantize::{Formula, Kernel, Roundings, Wide};
use crate::{ET_ScalarType as Dtype, Error, FloatDType, Output, TensorView};

/// `clamp(round(x * (1 / scale)) + zero_point)`, as torchao's `quantize_affine` does.
///
/// Unlike in [`quantize`](crate::quantize), each step has the dtype that PyTorch gives it, zero
/// points may be floats, and a NaN stays one until the final cast.
///
/// ```
/// use etbridge::{Granularity, QParams, TensorView, quantize_affine};
///
/// let input = TensorView::from_slice(&[1.0_f32, 2.0, 30.0, 400.0], &[1, 4])?;
/// let scales = TensorView::from_slice(&[0.5_f32, 10.0], &[1, 2])?;
/// let params = QParams::new(Granularity::Block(&[1, 2]), &scales, None);
/// let mut out = [0_i8; 4];
/// quantize_affine(&input, &params, -8..=7, &mut out)?;
/// assert_eq!(out, [2, 4, 3, 7]);
/// # Ok::<(), etbridge::Error>(())
/// ```
pub fn quantize_affine<'o>(
    input: &TensorView<'_>,
    params: &QParams<'_>,
    range: impl RangeBounds<i64>,
    out: impl Into<Output<'o>>,
) -> Result<(), Error> {
    quantize_within(input, params, check::limits(&range), false, out.into())
}

/// `(q - zero_point) * scale`, as torchao's `dequantize_affine` does.
///
/// Unlike in [`dequantize`](crate::dequantize), the difference is taken in the dtype of `out`, and
/// zero points may be floats.
///
/// ```
/// use etbridge::{Granularity, QParams, TensorView, dequantize_affine};
///
/// let stored = TensorView::from_slice(&[2_i8, 4, 3, 7], &[1, 4])?;
/// let scales = TensorView::from_slice(&[0.5_f32, 10.0], &[1, 2])?;
/// let zero_points = TensorView::from_slice(&[0_i8, 1], &[1, 2])?;
/// let params = QParams::new(Granularity::Block(&[1, 2]), &scales, Some(&zero_points));
/// let mut out = [0.0_f32; 4];
/// dequantize_affine(&stored, &params, &mut out)?;
/// assert_eq!(out, [1.0, 2.0, 20.0, 60.0]);
/// # Ok::<(), etbridge::Error>(())
/// ```
pub fn dequantize_affine<'o>(
    input: &TensorView<'_>,
    params: &QParams<'_>,
    out: impl Into<Output<'o>>,
) -> Result<(), Error> {
    dequantize_into(input, params, out.into())
}

/// [`quantize_affine`], or if it `adds_first`, the same with the zero point added before rounding.
pub(crate) fn quantize_within(
    input: &TensorView<'_>,
    params: &QParams<'_>,
    limits: Limits,
    adds_first: bool,
    out: Output<'_>,
) -> Result<(), Error> {
    let real = check::real(input.dtype, "input")?;
    let stored = check::stored(out.dtype(), "out")?;
    let range = check::range(limits, stored)?;
    let scaling = &params.fit(input.sizes())?;
    let (scale, zero) = (scaling.scale, scaling.float_zero());
    let product = promote(real, scale);
    let sum = zero.map_or(product, |zero| promote(product, zero));
    let narrowed = range.map(|end| narrow(sum, end) as f32);
    let is_whole = zero.is_none() && range.iter().all(|&end| end == end as i32 as f64);
    let formula = match (product, sum, stored) {
        (_, FloatDType::F64, _) => Formula::Wide(Wide::ToSteps { product, adds_first, range }),
        (FloatDType::F32, _, Dtype::Byte | Dtype::Char)
            if is_whole && !adds_first && scaling.has_small_zeros() =>
        {
            Formula::ToBytesOrZero { range: narrowed }
        }
        _ => Formula::ToSteps { product, sum, adds_first, range: narrowed },
    };
    let kernel = Kernel::new(formula, input.dtype, stored);
    engine::run(
        &Kernel { reciprocal: Some(scale), zero_precision: sum, ..kernel },
        scaling,
        input,
        out,
    )
}

fn dequantize_into(
    input: &TensorView<'_>,
    params: &QParams<'_>,
    out: Output<'_>,
) -> Result<(), Error> {
    let stored = check::stored(input.dtype, "input")?;
    let real = check::real(out.dtype(), "out")?;
    let scaling = &params.fit(input.sizes())?;
    let roundings = Roundings::subtracting_in(real);
    let mut kernel = Kernel::new(Formula::FromSteps(roundings), stored, out.dtype());
    // Even `bf16` holds the difference of two bytes of one dtype, and every float8 value.
    let exact = stored.element_size() == 1 && scaling.zero.is_none_or(|zero| zero == stored);
    if promote(real, scaling.scale) == FloatDType::F64 {
        (kernel.formula, kernel.zero_precision) = (Formula::Wide(Wide::FromSteps(roundings)), real);
    } else if exact || (real == FloatDType::F32 && stored != Dtype::Int) {
        kernel.formula = Formula::FromCodes(stored);
    } else {
        kernel.zero_precision = real;
    }
    engine::run(&kernel, scaling, input, out)
}
