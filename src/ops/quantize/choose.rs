//! Choosing scales and zero points from the values of a tensor.

use core::iter::zip;
use core::ops::RangeInclusive;

use super::params::Blocks;
use super::survey::survey;
use super::{Granularity, check};
use crate::kernels::quantize::extremes::Nans;
use crate::kernels::quantize::precision::{clamp, narrow, round};
use crate::tensor::PerAxis;
use crate::{ET_ScalarType as Dtype, Error, FloatDType, Output, TensorView, f16};

/// How torchao maps the values of a block, and zero, onto the quantized range.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum MappingType {
    /// Zero is in the middle, and the largest size spans half of the range.
    Symmetric,
    /// Zero is in the middle, and the scale is the least at which neither end is clipped.
    SymmetricNoClippingErr,
    /// The least value is the start of the range, and the greatest is its end.
    Asymmetric,
}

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
    Affine { mapping, range, eps }.choose(input, granularity, true, outs)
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
    let mut counts = [1; crate::MAX_RANK];
    (0..input.rank()).for_each(|dim| counts[dim] = blocks.cut(dim).0);
    let [scale_rank, zero_rank] = ranks.unwrap_or([input.rank(); 2]);
    let scales = &mut scale_out.resize(&counts[..scale_rank]).map_err(blame("scale_out"))?;
    let zeros = &mut zero_out.resize(&counts[..zero_rank]).map_err(blame("zero_point_out"))?;
    let choice = |lows: &mut [f64], highs: &mut [f64]| {
        zip(lows, highs).for_each(|(low, high)| (*low, *high) = decomposed(*low, *high, range));
    };
    survey(input, &blocks, Nans::Skip, &choice, [scales, zeros]);
    Ok(())
}

fn blame(argument: &'static str) -> impl Fn(Error) -> Error {
    move |error| error.at(argument)
}

/// ExecuTorch's scale and zero point. Where it narrows to `f32` decides their last bits.
#[inline]
fn decomposed(low: f64, high: f64, [min, max]: [f64; 2]) -> (f64, f64) {
    const SMALLEST_SCALE: f32 = 6.1e-5;

    let (mut low, mut high) = ((low as f32).max(f32::MIN), (high as f32).min(f32::MAX));
    let mut scale = (f64::from(high) - f64::from(low)) / (max - min);
    if scale < SMALLEST_SCALE.into() {
        if (1.0 / scale as f32).is_infinite() {
            scale = 0.1;
        } else {
            let (span, stretch) =
                (SMALLEST_SCALE * (max - min) as f32, SMALLEST_SCALE / scale as f32);
            (low, high) = match (low, high) {
                (0.0, _) => (low, span),
                (_, 0.0) => (-span, high),
                _ => (low * stretch, high * stretch),
            };
            scale = SMALLEST_SCALE.into();
        }
    }
    let (low, high) = (f64::from(low) / scale, f64::from(high) / scale);
    let zero = if min.abs() - low.abs() < max.abs() - high.abs() { min - low } else { max - high };
    let inside = (min..=max).contains(&zero);
    (scale, clamp(if inside { round(narrow(FloatDType::F32, zero)) } else { zero }, [min, max]))
}

/// The arguments of torchao's choice.
pub(crate) struct Affine {
    pub mapping: MappingType,
    pub range: [f64; 2],
    pub eps: Option<f64>,
}

impl Affine {
    /// Without `keepdim`, the outputs lack each dimension that is one block of several elements.
    pub fn choose(
        &self,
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
        let scales = &mut scale_out.resize(&sizes).map_err(blame("scale_out"))?;
        let zeros = &mut zero_out.resize(&sizes).map_err(blame("zero_point_out"))?;
        let choice = |lows: &mut [f64], highs: &mut [f64]| self.apply(precision, lows, highs);
        survey(input, &blocks, Nans::Keep, &choice, [scales, zeros]);
        Ok(())
    }

    fn apply(&self, precision: FloatDType, lows: &mut [f64], highs: &mut [f64]) {
        let rounded = |value| narrow(precision, value);
        // PyTorch divides by a Python number without rounding it to less than `f32`.
        let divisor = |value| {
            if precision == FloatDType::F64 { value } else { narrow(FloatDType::F32, value) }
        };
        let [min, max] = self.range;
        let eps = rounded(self.eps.unwrap_or(match precision {
            FloatDType::F16 => f16::MIN_POSITIVE.to_f64(),
            FloatDType::F64 => f64::MIN_POSITIVE,
            _ => f32::MIN_POSITIVE.into(),
        }));
        let middle = rounded((((max + min + 1.0) / 2.0) as i64) as f64);
        let (span, ends) = (divisor(max - min), self.range.map(rounded));
        for (low_out, high_out) in zip(lows, highs) {
            let (low, high) = (*low_out, *high_out);
            let scale = match self.mapping {
                MappingType::Symmetric => {
                    rounded((if -low > high { -low } else { high }) / (span / 2.0))
                }
                MappingType::SymmetricNoClippingErr => {
                    let (below, above) =
                        (rounded(low / divisor(min)), rounded(high / divisor(max)));
                    if below > above { below } else { above }
                }
                MappingType::Asymmetric => rounded(rounded(high - low) / span),
            };
            *low_out = if scale < eps || eps.is_nan() { eps } else { scale };
            *high_out = match self.mapping {
                MappingType::Asymmetric => {
                    clamp(rounded(ends[0] - round(rounded(low / *low_out))), ends)
                }
                _ => middle,
            };
        }
    }
}
