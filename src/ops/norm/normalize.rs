//! The norms that measure their input. They differ only in which elements make a row.

use super::check::{channels, check_companion, check_parameter, compute_dtype};
use crate::driver::by_row;
use crate::kernels::norm::rows::Normalizer;
use crate::tensor::{Layout, PerAxis};
use crate::{
    ET_ScalarType as Dtype, Error, ErrorKind, Input, MAX_RANK, Output, TensorView, TensorViewMut,
};

/// The work for an element, in bytes copied or what takes as long.
const COST: usize = 12;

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
    let (rank, count) = (input.rank(), shape.len());
    if !(1..=rank).contains(&count) {
        let (expected, limit, found) = ("a length from 1 to the rank,", rank as i64, count as i64);
        return Err(ErrorKind::Limit { expected, limit, found }.at("normalized_shape"));
    }
    let (kept, row) = input.sizes().split_at(rank - count);
    for (dim, (&size, found)) in row.iter().zip(shape).enumerate() {
        if size as i64 != found {
            let (limit, dim) = (size as i64, dim as u8);
            let kind =
                ErrorKind::LimitInDimension { expected: "the input's size", limit, dim, found };
            return Err(kind.at("normalized_shape"));
        }
    }
    let plan = Plan {
        parameters: row,
        stats: kept.iter().copied().chain(row.iter().map(|_| 1)).collect(),
        sizes: input.sizes(),
        spread: row.iter().copied().collect(),
        along: u32::MAX << kept.len(),
        is_batch: false,
    };
    plan.run(input, affine, eps, out, stats)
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
    in_groups(input, groups, [weight, bias], eps, out.into(), stats)
}

fn in_groups<'o>(
    input: &TensorView<'_>,
    groups: usize,
    affine: [Option<&TensorView<'_>>; 2],
    eps: f64,
    out: Output<'o>,
    stats: Option<[Output<'o>; 2]>,
) -> Result<(), Error> {
    let channels = channels(input)?;
    if groups == 0 || !channels.is_multiple_of(groups) {
        let (limit, found) = (channels as i64, groups as i64);
        return Err(ErrorKind::Limit { expected: "a divisor of", limit, found }.at("group"));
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
        Layout::contiguous(&sizes).map_err(|error| error.at("group"))?;
    }
    let plan = Plan {
        parameters: &[channels],
        stats: split[..2].iter().copied().collect(),
        sizes: &sizes,
        spread: split[1..].iter().copied().chain(rest.map(|_| 1)).collect(),
        along: u32::MAX << 2,
        is_batch: false,
    };
    plan.run(input, affine, eps, out, stats)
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
        is_batch: true,
    };
    plan.run(input, [weight, bias], eps, out.into(), stats)
}

/// The shapes of a norm.
struct Plan<'a> {
    /// The sizes that the weight and the bias must have.
    parameters: &'a [usize],
    /// The sizes of the statistics.
    stats: PerAxis<usize>,
    /// The sizes that the input and the out are viewed with.
    sizes: &'a [usize],
    /// The sizes that the weight and the bias are viewed with, to broadcast to those.
    spread: PerAxis<usize>,
    /// A bit for each of those dimensions along which a row runs.
    along: u32,
    is_batch: bool,
}

impl Plan<'_> {
    fn run<'o>(
        &self,
        input: &TensorView<'_>,
        [weight, bias]: [Option<&TensorView<'_>>; 2],
        eps: f64,
        out: Output<'o>,
        stats: Option<[Output<'o>; 2]>,
    ) -> Result<(), Error> {
        let dtype = compute_dtype(input, "input")?;
        check_parameter(input, weight, self.parameters, "weight")?;
        check_parameter(input, bias, self.parameters, "bias")?;
        out.expect_dtype(input.dtype())?;
        let has_stats = stats.is_some();
        let views = &mut core::array::from_fn(|_| TensorViewMut::blank());
        if let Some([mean, rstd]) = stats {
            for (stat, name) in [(&mean, "mean"), (&rstd, "rstd")] {
                check_companion(input.dtype(), stat.dtype())
                    .map_err(|kind| stat.blame(kind.at(name)))?;
            }
            let sizes = [input.sizes(), &self.stats, &self.stats];
            Output::resize_all([out, mean, rstd], sizes, ["out", "mean", "rstd"], views)?;
        } else {
            out.resize_region(input.sizes(), &mut views[0])?;
        }

        let split = |layout: &Layout, sizes: &[usize]| {
            layout.reshape(sizes).expect("dimensions are only split, or of size one")
        };
        views[0].layout = split(&views[0].layout, self.sizes);
        let input = &TensorView { layout: split(&input.layout, self.sizes), ..*input };
        let [weight, bias] = [weight, bias].map(|view| {
            view.map(|view| TensorView { layout: split(&view.layout, &self.spread), ..*view })
        });
        // Adding -0 changes nothing, not even a zero's sign.
        let inputs = [
            input.into(),
            weight.as_ref().map_or(Input::from(1.0), Input::from),
            bias.as_ref().map_or(Input::from(-0.0), Input::from),
        ];
        let sources = inputs.map(|input| input.read_as(dtype));
        let is_along = &|dim: usize| self.along >> dim & 1 == 1;
        let kernel = Normalizer { wide: dtype == Dtype::Double, eps, is_batch: self.is_batch };
        if has_stats {
            let sinks = (views.each_mut().map(|view| view.write_as(dtype)), 1);
            by_row(self.sizes, is_along, sources, sinks, COST, &|rows, mut outs| {
                kernel.run(rows, &mut outs)
            })
        } else {
            let sinks = ([views[0].write_as(dtype)], 1);
            by_row(self.sizes, is_along, sources, sinks, COST, &|rows, mut outs| {
                kernel.run(rows, &mut outs)
            })
        }
    }
}
