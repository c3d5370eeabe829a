//! Groups along the rows of a matrix, with the arithmetic of PyTorch's `quantized_decomposed`.

use core::ops::RangeBounds;

use super::params::{Granularity, QParams, Scaling};
use super::{affine, check, engine};
use crate::kernels::quantize::precision::promote;
use crate::kernels::quantize::{Formula, Kernel, Roundings, Wide};
use crate::{ET_ScalarType as Dtype, Error, ErrorKind, FloatDType, Output, TensorView};

/// `clamp(round(x * (1 / scale) + zero_point))`, as PyTorch's operator of this name does.
///
/// Each `group_size` elements of a row of the matrix `input` have a scale and a zero point, or one
/// serves all. Steps round as in [`quantize_affine`](crate::quantize_affine), but the zero point is
/// added before the rounding to a whole number.
///
/// ```
/// use etbridge::{TensorView, quantize_per_channel_group};
///
/// let input = TensorView::from_slice(&[0.5_f32, 1.5, 30.0, 400.0], &[1, 4])?;
/// let scales = TensorView::from_slice(&[1.0_f32, 10.0], &[1, 2])?;
/// let zero_points = TensorView::from_slice(&[1_i8, 0], &[1, 2])?;
/// let mut out = [0_i8; 4];
/// quantize_per_channel_group(&input, &scales, &zero_points, -8..=7, 2, &mut out)?;
/// assert_eq!(out, [2, 2, 3, 7]);
/// # Ok::<(), etbridge::Error>(())
/// ```
pub fn quantize_per_channel_group<'o>(
    input: &TensorView<'_>,
    scales: &TensorView<'_>,
    zero_points: &TensorView<'_>,
    range: impl RangeBounds<i64>,
    group_size: i64,
    out: impl Into<Output<'o>>,
) -> Result<(), Error> {
    let (limits, out) = (check::limits(&range), out.into());
    with_params(input, scales, Some(zero_points), group_size, |params| {
        affine::quantize_within(input, params, limits, true, out)
    })
}

/// `(q - zero_point) * scale`, as PyTorch's operator of this name does.
///
/// The groups are those of [`quantize_per_channel_group`]. Each step has the dtype that PyTorch
/// promotes its operands to, so the difference of two `i8` wraps around.
///
/// ```
/// use etbridge::{TensorView, dequantize_per_channel_group};
///
/// let stored = TensorView::from_slice(&[1_i8, 2, 3, 4], &[1, 4])?;
/// let scales = TensorView::from_slice(&[0.5_f32, 2.0], &[1, 2])?;
/// let mut out = [0.0_f32; 4];
/// dequantize_per_channel_group(&stored, &scales, None, 2, &mut out)?;
/// assert_eq!(out, [0.5, 1.0, 6.0, 8.0]);
/// # Ok::<(), etbridge::Error>(())
/// ```
pub fn dequantize_per_channel_group<'o>(
    input: &TensorView<'_>,
    scales: &TensorView<'_>,
    zero_points: Option<&TensorView<'_>>,
    group_size: i64,
    out: impl Into<Output<'o>>,
) -> Result<(), Error> {
    let out = out.into();
    with_params(input, scales, zero_points, group_size, |params| {
        let scaling = &params.fit(input.sizes())?;
        engine::run(&dequantizer(input.dtype(), scaling, out.dtype())?, scaling, input, out)
    })
}

/// Runs `work` with a scale and a zero point for each group.
fn with_params(
    input: &TensorView<'_>,
    scales: &TensorView<'_>,
    zeros: Option<&TensorView<'_>>,
    group_size: i64,
    work: impl FnOnce(&QParams<'_>) -> Result<(), Error>,
) -> Result<(), Error> {
    let &[rows, columns] = input.sizes() else {
        return Err(ErrorKind::Rank { expected: 2, found: input.rank() }.at("input"));
    };
    // With one scale to a row, a group that is longer than the row stands for the row.
    let limit = columns as i64;
    let is_row = group_size > limit && scales.sizes().last() == Some(&1);
    let group = if is_row { limit.max(1) } else { group_size };
    if group < 1 || limit % group != 0 {
        let expected = "a divisor of the row length";
        return Err(ErrorKind::Limit { expected, limit, found: group }.at("group_size"));
    }
    let groups = rows * (limit / group) as usize;
    let (scales, zeros) = (for_all(scales, groups)?, zeros.map(|zeros| for_all(zeros, groups)));
    let (block, zeros) = ([1, group], zeros.transpose()?);
    work(&QParams::new(Granularity::Block(&block), &scales, zeros.as_ref())).map_err(in_plural)
}

/// `table`, or if it is one number, that for each of `groups`.
fn for_all<'a>(table: &TensorView<'a>, groups: usize) -> Result<TensorView<'a>, Error> {
    if table.len() == 1 { table.reshape(&[1])?.broadcast_to(&[groups]) } else { Ok(*table) }
}

/// For the operators that say `scales` and `zero_points`.
#[cold]
pub(crate) fn in_plural(error: Error) -> Error {
    match error.argument() {
        Some("scale") => error.at("scales"),
        Some("zero_point") => error.at("zero_points"),
        _ => error,
    }
}

fn dequantizer(from: Dtype, scaling: &Scaling<'_>, to: Dtype) -> Result<Kernel, Error> {
    let stored = check::stored(from, "input")?;
    check::real(to, "out")?;
    let (scale, float_zero) = (scaling.scale, scaling.float_zero());
    let product = float_zero.map_or(scale, |zero| promote(zero, scale));
    let fits_f32 = stored != Dtype::Int && (float_zero.is_some() || scaling.has_small_zeros());
    let roundings = match float_zero {
        Some(zero) => Roundings { product, ..Roundings::subtracting_in(zero) },
        None => {
            let common = scaling.zero.and_then(|zero| common_integer(stored, zero));
            // The difference of two numbers that fit an `f32` cannot leave an `i32`.
            let wrap = common.filter(|&dtype| dtype != Dtype::Int || !fits_f32);
            Roundings {
                wrap,
                difference: scale,
                product,
                ..Roundings::subtracting_in(FloatDType::F64)
            }
        }
    };
    let formula = match (roundings.wrap, roundings.difference) {
        _ if product == FloatDType::F64 || !fits_f32 => Formula::Wide(Wide::FromSteps(roundings)),
        (None, FloatDType::F32) => Formula::FromCodes(stored),
        _ => Formula::FromSteps(roundings),
    };
    Ok(Kernel::new(formula, stored, to))
}

/// The dtype in which PyTorch subtracts these two, if their difference may not fit it.
fn common_integer(a: Dtype, b: Dtype) -> Option<Dtype> {
    let place = |dtype| {
        [Dtype::Byte, Dtype::Char, Dtype::Short, Dtype::Int].iter().position(|&each| each == dtype)
    };
    let wider = if place(a)? > place(b)? { a } else { b };
    (a == b || wider != Dtype::Char).then_some(wider)
}
