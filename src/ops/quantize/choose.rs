//! Choosing scales and zero points from the values of a tensor.

use core::ops::RangeInclusive;

use super::check;
use super::params::{Blocks, Granularity};
use crate::kernels::quantize::choice::{self, Affine, MappingType};
use crate::ops::reduce::engine;
use crate::ops::reduce::method::Method;
use crate::ops::reduce::plan::Cut;
use crate::tensor::PerAxis;
use crate::{ET_ScalarType as Dtype, Error, ErrorKind, Output, TensorView, TensorViewMut};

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
    if input.is_empty() {
        return Err(Error::invalid("input", "at least one element, found none"));
    }
    choose(input, granularity, range, [scale_out.into(), zero_point_out.into()], &|_, _| {})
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
    choose_affine(&Affine { mapping, range, eps }, input, granularity, outs, &|_, _| {})
}

/// Given which output is meant, and the number of blocks along each dimension, adds or drops ones
/// to make those its sizes.
pub(crate) type Reshape<'a> = &'a dyn Fn(usize, &mut PerAxis<usize>);

/// [`choose_qparams`], which gives no scales for no blocks.
pub(crate) fn choose(
    input: &TensorView<'_>,
    granularity: Granularity<'_>,
    range: [f64; 2],
    outs: [Output<'_>; 2],
    reshape: Reshape<'_>,
) -> Result<(), Error> {
    check::real(input.dtype, "input")?;
    let [scale, zero] = outs.each_ref().map(Output::dtype);
    if range[0] == range[1] {
        let (limit, found) = (range[0] as i64, range[1] as i64);
        return Err(ErrorKind::Limit { expected: "more than", limit, found }.at("quant_max"));
    } else if !matches!(scale, Dtype::Float | Dtype::Double) {
        return Err(Error::dtype("Float or Double", scale).at("scale_out"));
    } else if !matches!(zero, Dtype::Int | Dtype::Long) {
        return Err(Error::dtype("Int or Long", zero).at("zero_point_out"));
    }
    let choice = |lows: &mut [f64], highs: &mut [f64]| choice::decomposed(range, lows, highs);
    survey(&Method::span(input.dtype, true, &choice), input, granularity, outs, reshape)
}

/// [`choose_qparams_affine`].
pub(crate) fn choose_affine(
    affine: &Affine,
    input: &TensorView<'_>,
    granularity: Granularity<'_>,
    outs: [Output<'_>; 2],
    reshape: Reshape<'_>,
) -> Result<(), Error> {
    let precision = check::real(input.dtype, "input")?;
    check::real(outs[0].dtype(), "scale_out")?;
    check::zero_point(outs[1].dtype(), "zero_point_out")?;
    let choice = |lows: &mut [f64], highs: &mut [f64]| affine.choose(precision, lows, highs);
    survey(&Method::span(input.dtype, false, &choice), input, granularity, outs, reshape)
}

/// Sizes the outputs, and reduces each block to its scale and its zero point.
fn survey(
    method: &Method<'_>,
    input: &TensorView<'_>,
    granularity: Granularity<'_>,
    [scale_out, zero_out]: [Output<'_>; 2],
    reshape: Reshape<'_>,
) -> Result<(), Error> {
    let blocks = Blocks::new(granularity, input.sizes())?;
    if input.is_empty() && blocks.count() > 0 {
        return Err(Error::invalid("input", "at least one element in a block, found none"));
    }
    let (mut cuts, mut sizes) = (PerAxis::<Cut>::new(), [PerAxis::new(); 2]);
    (0..input.rank()).for_each(|dim| cuts.push(blocks.cut(dim)));
    for (which, sizes) in sizes.iter_mut().enumerate() {
        cuts.iter().for_each(|&(count, _)| sizes.push(count));
        reshape(which, sizes);
    }
    let (scales, zeros) = (&mut TensorViewMut::blank(), &mut TensorViewMut::blank());
    let names = ["scale_out", "zero_point_out"];
    Output::resize_both((scale_out, zero_out), [&sizes[0], &sizes[1]], (scales, zeros), names)?;
    engine::run_both(method, input, &cuts, scales, zeros);
    Ok(())
}
