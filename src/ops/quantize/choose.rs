//! Choosing scales and zero points from the values of a tensor.

use core::ops::RangeInclusive;

use super::params::Blocks;
use super::survey::survey;
use super::{Granularity, check};
use crate::kernels::quantize::choice::{self, Affine, MappingType};
use crate::kernels::quantize::extremes::Nans;
use crate::tensor::PerAxis;
use crate::{ET_ScalarType as Dtype, Error, MAX_RANK, Output, TensorView};

/// Chooses a scale and a zero point for each block, as ExecuTorch's `choose_qparams` does.
///
/// Both outputs get the rank of `input`, and the number of blocks along each dimension as their
/// sizes. Scales are `f32` or `f64`, and zero points `i32` or `i64`. NaNs are skipped.
///
/// ```
/// use etbridge::{Granularity, TensorView, choose_qparams};
///
/// let input = TensorView::from_slice(&[-1.0_f32, 509.0, 0.0, 255.0], &[2, 2])?;
/// let (mut scales, mut zero_points) = ([0.0_f64; 2], [0_i64; 2]);
/// choose_qparams(&input, Granularity::Token, -128..=127, &mut scales, &mut zero_points)?;
/// assert_eq!((scales, zero_points), ([2.0, 1.0], [-128, -128]));
/// # Ok::<(), etbridge::Error>(())
/// ```
pub fn choose_qparams<'s, 'z>(
    input: &TensorView<'_>,
    granularity: Granularity<'_>,
    range: RangeInclusive<i64>,
    scale_out: impl Into<Output<'s>>,
    zero_point_out: impl Into<Output<'z>>,
) -> Result<(), Error> {
    let range = check::range(check::limits(&range), Dtype::Int)?;
    choose(input, granularity, range, None, [scale_out.into(), zero_point_out.into()])
}

/// Chooses a scale and a zero point for each block, as torchao's `choose_qparams_affine` does.
///
/// It computes in the dtype of `input`, and no scale is below `eps`, which by default is that
/// dtype's smallest normal number. The outputs are sized as by [`choose_qparams`]; scales may be
/// any float, and zero points any integer or float. A NaN makes its block's scale NaN.
///
/// ```
/// use etbridge::{Granularity, MappingType, TensorView, choose_qparams_affine};
///
/// let input = TensorView::from_slice(&[-15.0_f32, 1.0, 0.5, 3.75], &[1, 4])?;
/// let (mut scales, mut zero_points) = ([0.0_f32; 2], [1_i8; 2]);
/// let (mapping, blocks) = (MappingType::Symmetric, Granularity::Block(&[1, 2]));
/// choose_qparams_affine(&input, mapping, blocks, -8..=7, None, &mut scales, &mut zero_points)?;
/// assert_eq!((scales, zero_points), ([2.0, 0.5], [0, 0]));
/// # Ok::<(), etbridge::Error>(())
/// ```
pub fn choose_qparams_affine<'s, 'z>(
    input: &TensorView<'_>,
    mapping: MappingType,
    granularity: Granularity<'_>,
    range: RangeInclusive<i64>,
    eps: Option<f64>,
    scale_out: impl Into<Output<'s>>,
    zero_point_out: impl Into<Output<'z>>,
) -> Result<(), Error> {
    let range = check::range(check::limits(&range), Dtype::Int)?;
    let outs = [scale_out.into(), zero_point_out.into()];
    choose_affine(&Affine { mapping, range, eps }, input, granularity, true, outs)
}

/// [`choose_qparams`]. With `ranks` there is one block, and the outputs have those ranks.
pub(crate) fn choose(
    input: &TensorView<'_>,
    granularity: Granularity<'_>,
    range: [f64; 2],
    ranks: Option<[usize; 2]>,
    [scale_out, zero_out]: [Output<'_>; 2],
) -> Result<(), Error> {
    check::real(input.dtype, "input")?;
    let blocks = Blocks::new(granularity, input.sizes())?;
    if input.is_empty() {
        return Err(Error::invalid("input", "at least one element, found none"));
    } else if range[0] == range[1] {
        return Err(Error::invalid("quant_max", "more than quant_min, found the same"));
    } else if !matches!(scale_out.dtype(), Dtype::Float | Dtype::Double) {
        return Err(Error::dtype("Float or Double", scale_out.dtype()).at("scale_out"));
    } else if !matches!(zero_out.dtype(), Dtype::Int | Dtype::Long) {
        return Err(Error::dtype("Int or Long", zero_out.dtype()).at("zero_point_out"));
    }
    let mut counts = PerAxis::new();
    let sizes = if let Some(ranks) = ranks {
        ranks.map(|rank| &const { &[1; MAX_RANK] }[..rank])
    } else {
        (0..input.rank()).for_each(|dim| counts.push(blocks.cut(dim).0));
        [&*counts; 2]
    };
    let choice = |lows: &mut [f64], highs: &mut [f64]| choice::decomposed(range, lows, highs);
    survey(input, &blocks, Nans::Skip, &choice, [scale_out, zero_out], sizes)
}

/// [`choose_qparams_affine`]. Without `keepdim`, the outputs lack each dimension that is one block
/// of several elements.
pub(crate) fn choose_affine(
    affine: &Affine,
    input: &TensorView<'_>,
    granularity: Granularity<'_>,
    keepdim: bool,
    [scale_out, zero_out]: [Output<'_>; 2],
) -> Result<(), Error> {
    let precision = check::real(input.dtype, "input")?;
    let blocks = Blocks::new(granularity, input.sizes())?;
    check::real(scale_out.dtype(), "scale_out")?;
    check::zero_point(zero_out.dtype(), "zero_point_out")?;
    let mut sizes = PerAxis::new();
    for dim in 0..input.rank() {
        let (count, block) = blocks.cut(dim);
        let whole = match granularity {
            Granularity::Block(block) => block[dim] != 1 && count == 1,
            _ => count == 1,
        };
        if block == 0 {
            return Err(Error::invalid("input", "at least one element in a block, found none"));
        } else if keepdim || !whole {
            sizes.push(count);
        }
    }

    let choice = |lows: &mut [f64], highs: &mut [f64]| affine.choose(precision, lows, highs);
    survey(input, &blocks, Nans::Keep, &choice, [scale_out, zero_out], [&sizes; 2])
}
