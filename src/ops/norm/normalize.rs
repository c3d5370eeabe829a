//! The norms that measure their input. They differ only in which elements make a row.

use super::check::channels;
use super::plan::{Formula, Plan, Span};
use crate::kernels::norm::moments::Measure;
use crate::tensor::{Layout, PerAxis};
use crate::{Activation, ET_ScalarType as Dtype, Error, ErrorKind, MAX_RANK, Output, TensorView};

/// Which elements [`normalize`] takes together, and what it measures of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Norm {
    /// [`layer_norm`] over so many of the last dimensions.
    Layer(usize),
    /// `x / sqrt(mean(x^2) + eps) * weight + bias`, likewise.
    Rms(usize),
    /// [`group_norm`] with so many groups. With one for each channel, that is instance norm.
    Group(usize),
}

/// A norm with no statistics, and an activation of its results while they are in the first cache.
///
/// Dtypes and parameters are as for [`layer_norm`] or [`group_norm`]. An activation needs `f32`.
///
/// ```
/// use etbridge::{Activation, Norm, TensorView, normalize};
///
/// let input = TensorView::from_slice(&[-3.0_f32, 3.0, 0.5, 0.5], &[2, 2])?;
/// let mut out = [0.0_f32; 4];
/// normalize(&input, Norm::Rms(1), None, None, 0.0, Activation::RELU, &mut out)?;
/// assert_eq!(out, [0.0, 1.0, 1.0, 1.0]);
/// # Ok::<(), etbridge::Error>(())
/// ```
pub fn normalize<'o>(
    input: &TensorView<'_>,
    norm: Norm,
    weight: Option<&TensorView<'_>>,
    bias: Option<&TensorView<'_>>,
    eps: f64,
    activation: Activation,
    out: impl Into<Output<'o>>,
) -> Result<(), Error> {
    activation.check()?;
    if activation != Activation::None && input.dtype() != Dtype::Float {
        return Err(Error::dtype("Float before an activation", input.dtype()).at("input"));
    }
    let measure = if let Norm::Rms(_) = norm { Measure::MeanSquare } else { Measure::Variance };
    let formula = &Formula { activation, ..Formula::new(measure, [weight, bias], eps) };
    match norm {
        Norm::Layer(count) | Norm::Rms(count) => {
            check_dimensions(input, count, "count")?;
            in_last(input, count, formula, out.into(), None)
        }
        Norm::Group(groups) => in_groups(input, (groups, "count"), formula, out.into(), None),
    }
}

/// `(x - mean) / sqrt(var + eps) * weight + bias`, over the last dimensions, whose sizes are `shape`.
///
/// `input` is `f16`, `bf16`, `f32` or `f64`, and so is `out`. `weight` and `bias` have these sizes.
/// `stats` get each row's mean and `1 / sqrt(var + eps)`, with those dimensions kept as ones. All
/// four have the input's dtype or, beside one of 16 bits, `f32`.
///
/// ```
/// use etbridge::{TensorView, layer_norm};
///
/// let input = TensorView::from_slice(&[1.0_f32, 5.0, 10.0, 6.0], &[2, 2])?;
/// let (mut out, mut mean, mut rstd) = ([0.0_f32; 4], [0.0_f32; 2], [0.0_f32; 2]);
/// let stats = [(&mut mean).into(), (&mut rstd).into()];
/// layer_norm(&input, &[2], None, None, 0.0, &mut out, Some(stats))?;
/// assert_eq!((out, mean, rstd), ([-1.0, 1.0, 1.0, -1.0], [3.0, 8.0], [0.5, 0.5]));
/// # Ok::<(), etbridge::Error>(())
/// ```
pub fn layer_norm<'o>(
    input: &TensorView<'_>,
    shape: &[usize],
    weight: Option<&TensorView<'_>>,
    bias: Option<&TensorView<'_>>,
    eps: f64,
    out: impl Into<Output<'o>>,
    stats: Option<[Output<'o>; 2]>,
) -> Result<(), Error> {
    let shape = &mut shape.iter().map(|&size| size as i64);
    layer_norm_over(input, shape, [weight, bias], eps, out.into(), stats)
}

pub(crate) fn layer_norm_over<'o>(
    input: &TensorView<'_>,
    shape: &mut dyn ExactSizeIterator<Item = i64>,
    affine: [Option<&TensorView<'_>>; 2],
    eps: f64,
    out: Output<'o>,
    stats: Option<[Output<'o>; 2]>,
) -> Result<(), Error> {
    let count = shape.len();
    check_dimensions(input, count, "normalized_shape")?;
    let row = &input.sizes()[input.rank() - count..];
    for (dim, (&size, found)) in row.iter().zip(shape).enumerate() {
        if size as i64 != found {
            let (limit, dim) = (size as i64, dim as u8);
            let kind =
                ErrorKind::LimitInDimension { expected: "the input's size", limit, dim, found };
            return Err(kind.at("normalized_shape"));
        }
    }
    in_last(input, count, &Formula::new(Measure::Variance, affine, eps), out, stats)
}

fn check_dimensions(input: &TensorView<'_>, count: usize, name: &'static str) -> Result<(), Error> {
    if (1..=input.rank()).contains(&count) {
        return Ok(());
    }
    let (expected, limit) = ("a length from 1 to the rank,", input.rank() as i64);
    Err(ErrorKind::Limit { expected, limit, found: count as i64 }.at(name))
}

fn in_last<'o>(
    input: &TensorView<'_>,
    count: usize,
    formula: &Formula<'_>,
    out: Output<'o>,
    stats: Option<[Output<'o>; 2]>,
) -> Result<(), Error> {
    let (kept, row) = input.sizes().split_at(input.rank() - count);
    let plan = Plan {
        parameters: row,
        stats: kept.iter().copied().chain(row.iter().map(|_| 1)).collect(),
        sizes: input.sizes(),
        spread: row.iter().copied().collect(),
        along: u32::MAX << kept.len(),
        span: Span::Last,
    };
    plan.run(input, formula, out, stats)
}

/// Normalises each of the `groups` of channels of each item, of an `input` of `[N, C, ...]`.
///
/// `weight` and `bias` are `[C]`, and `stats` are `[N, groups]`. All else is as for [`layer_norm`].
///
/// ```
/// use etbridge::{TensorView, group_norm};
///
/// let input = TensorView::from_slice(&[1.0_f32, 5.0, 10.0, 6.0], &[1, 4])?;
/// let bias = TensorView::from_slice(&[0.0_f32, 0.0, 0.0, 100.0], &[4])?;
/// let mut out = [0.0_f32; 4];
/// group_norm(&input, 2, None, Some(&bias), 0.0, &mut out, None)?;
/// assert_eq!(out, [-1.0, 1.0, 1.0, 99.0]);
/// # Ok::<(), etbridge::Error>(())
/// ```
pub fn group_norm<'o>(
    input: &TensorView<'_>,
    groups: usize,
    weight: Option<&TensorView<'_>>,
    bias: Option<&TensorView<'_>>,
    eps: f64,
    out: impl Into<Output<'o>>,
    stats: Option<[Output<'o>; 2]>,
) -> Result<(), Error> {
    let formula = Formula::new(Measure::Variance, [weight, bias], eps);
    in_groups(input, (groups, "group"), &formula, out.into(), stats)
}

fn in_groups<'o>(
    input: &TensorView<'_>,
    (groups, name): (usize, &'static str),
    formula: &Formula<'_>,
    out: Output<'o>,
    stats: Option<[Output<'o>; 2]>,
) -> Result<(), Error> {
    let channels = channels(input)?;
    if groups == 0 || !channels.is_multiple_of(groups) {
        let (limit, found) = (channels as i64, groups as i64);
        return Err(ErrorKind::Limit { expected: "a divisor of", limit, found }.at(name));
    }
    // Any layout can have a dimension split, and those of size one left out.
    let rest = input.sizes()[2..].iter().copied().filter(|&size| size != 1);
    if rest.clone().count() + 3 > MAX_RANK {
        let expected = "at most 13 dimensions of several elements after the channels";
        return Err(ErrorKind::Number { expected, found: 14 }.at("input"));
    }
    let split = [input.sizes()[0], groups, channels / groups];
    let sizes: PerAxis<usize> = split.into_iter().chain(rest.clone()).collect();
    if channels == 0 {
        // Then any number divides them.
        Layout::contiguous(&sizes).map_err(|error| error.at(name))?;
    }
    let plan = Plan {
        parameters: &[channels],
        stats: split[..2].iter().copied().collect(),
        sizes: &sizes,
        spread: split[1..].iter().copied().chain(rest.map(|_| 1)).collect(),
        along: u32::MAX << 2,
        span: Span::Groups(groups),
    };
    plan.run(input, formula, out, stats)
}

/// Normalises each channel of an `input` of `[N, C, ...]` by its own mean and variance, as in
/// training. With a batch of one, that is instance norm.
///
/// `weight`, `bias` and `stats` are `[C]`. All else is as for [`layer_norm`].
///
/// ```
/// let input = etbridge::TensorView::from_slice(&[1.0_f32, 10.0, 5.0, 6.0], &[2, 2])?;
/// let mut out = [0.0_f32; 4];
/// etbridge::batch_norm(&input, None, None, 0.0, &mut out, None)?;
/// assert_eq!(out, [-1.0, 1.0, 1.0, -1.0]);
/// # Ok::<(), etbridge::Error>(())
/// ```
pub fn batch_norm<'o>(
    input: &TensorView<'_>,
    weight: Option<&TensorView<'_>>,
    bias: Option<&TensorView<'_>>,
    eps: f64,
    out: impl Into<Output<'o>>,
    stats: Option<[Output<'o>; 2]>,
) -> Result<(), Error> {
    let channels = channels(input)?;
    let plan = Plan {
        parameters: &[channels],
        stats: [channels].into_iter().collect(),
        sizes: input.sizes(),
        spread: (1..input.rank()).map(|dim| if dim == 1 { channels } else { 1 }).collect(),
        along: !(1 << 1),
        span: Span::Batch,
    };
    plan.run(input, &Formula::new(Measure::BatchVariance, [weight, bias], eps), out.into(), stats)
}
