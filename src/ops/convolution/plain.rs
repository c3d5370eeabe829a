//! A convolution whose weights are as PyTorch has them.
//!
//! A transposed one is an ordinary one for each phase of its stride, with some of the taps.

use core::array::from_fn;

use super::gathered::Gathered;
use super::staged::Staged;
use super::window::{Window, check_rank};
use crate::kernels::convolution::{MOST_DIMS, Slide, phases};
use crate::ops::product::{Operand, Plain, Scale, Target, cost, sum_dtype};
use crate::tensor::Layout;
use crate::tensor::axes::{Axis, merge};
use crate::{ET_ScalarType as Dtype, Error, ErrorKind, Output, Scalar, TensorView, TensorViewMut};

/// PyTorch's `convolution` over one to three dimensions, of an `input` of `[N, C, ...]`.
///
/// `weight` is `[outputs, C / groups, ...]`, or for a transposed window `[C, outputs / groups, ...]`.
/// It and `out` have the dtype of `input`: a float of 16 to 64 bits, or an integer. `bias` is
/// `[outputs]`, of any of those dtypes. `f16` and `bf16` are summed in `f32` and rounded once.
///
/// ```
/// use etbridge::{TensorView, Window, convolution};
///
/// let signal = TensorView::from_slice(&[1.0_f32, 4.0, 9.0], &[1, 1, 3])?;
/// let slope = TensorView::from_slice(&[-1.0_f32, 1.0], &[1, 1, 2])?;
/// let mut out = [0.0_f32; 4];
/// convolution(&signal, &slope, None, &Window::new().padding(&[1]), &mut out)?;
/// assert_eq!(out, [1.0, 3.0, 5.0, -9.0]);
/// # Ok::<(), etbridge::Error>(())
/// ```
pub fn convolution<'o>(
    input: &TensorView<'_>,
    weight: &TensorView<'_>,
    bias: Option<&TensorView<'_>>,
    window: &Window<'_>,
    out: impl Into<Output<'o>>,
) -> Result<(), Error> {
    run(input, weight, bias, window, out.into())
}

fn run(
    input: &TensorView<'_>,
    weight: &TensorView<'_>,
    bias: Option<&TensorView<'_>>,
    window: &Window<'_>,
    output: Output<'_>,
) -> Result<(), Error> {
    let (dtype, rank) = (check_dtype(input, "input")?, input.rank());
    check_rank(input)?;
    if weight.dtype != input.dtype {
        return Err(ErrorKind::Dtype { expected: input.dtype, found: weight.dtype }.at("weight"));
    }
    if weight.rank() != rank {
        return Err(ErrorKind::Rank { expected: rank, found: weight.rank() }.at("weight"));
    }
    let (groups, outputs) = window.channels(input.sizes()[1], weight.sizes())?;
    if let Some(bias) = bias {
        check_dtype(bias, "bias")?;
        bias.layout.expect_sizes(&[outputs]).map_err(|kind| kind.at("bias"))?;
    }
    let (slides, sizes) = window.slides(input, &weight.sizes()[2..], outputs)?;
    output.expect_dtype(input.dtype)?;
    let out = &mut TensorViewMut::blank();
    output.resize_into(&sizes, out)?;
    if out.is_empty() {
        return Ok(());
    }

    let is_depthwise = [input.sizes()[1], outputs] == [groups; 2] && !window.is_transposed();
    if is_depthwise
        && dtype == Dtype::Float
        && !input.is_empty()
        && let Some(staged) = Staged::new([input, weight], bias, slides)
    {
        staged.run(out);
        return Ok(());
    }

    let job = Job { input, weight, bias, groups, dtype, is_transposed: window.is_transposed() };
    if !job.is_transposed {
        job.run(slides, [[0, 1]; MOST_DIMS], [[0, 1]; MOST_DIMS], out);
        return Ok(());
    }
    for first in phases(&slides) {
        let own: [_; MOST_DIMS] = from_fn(|dim| slides[dim].phase(first[dim]));
        let pixels = from_fn(|dim| [first[dim], slides[dim].stride as usize]);
        job.run(own.map(|(slide, _)| slide), own.map(|(_, taps)| taps), pixels, out);
    }
    Ok(())
}

/// The arguments of a call, checked.
struct Job<'a> {
    input: &'a TensorView<'a>,
    weight: &'a TensorView<'a>,
    bias: Option<&'a TensorView<'a>>,
    groups: usize,
    /// What it is summed in.
    dtype: Dtype,
    is_transposed: bool,
}

/// Along each dimension after the channels, the first index of some and their distance.
type Picks = [[usize; 2]; MOST_DIMS];

impl Job<'_> {
    /// Writes some `pixels` from some `taps`, which are those of `slides`.
    fn run(
        &self,
        slides: [Slide; MOST_DIMS],
        taps: Picks,
        pixels: Picks,
        out: &mut TensorViewMut<'_>,
    ) {
        let Self { input, weight, bias, groups, dtype, is_transposed } = *self;
        let axis = |size, stride| Axis { size, strides: [stride] };
        let stride =
            |view: &TensorView<'_>, dim| if view.is_empty() { 0 } else { view.strides()[dim] };
        let (inputs, outputs) = (input.sizes()[1] / groups, out.sizes()[1] / groups);
        let (own, other) = if is_transposed { (1, 0) } else { (0, 1) };
        let group_step = (weight.sizes()[0] / groups) as isize * stride(weight, 0);
        let filters = &[axis(outputs, stride(weight, own))];
        let (first_tap, taps) = pick(&weight.layout, taps, slides.map(|slide| slide.taps));
        let terms = &merge([axis(inputs, stride(weight, other))].into_iter().chain(taps));

        let (first_pixel, pixels) = pick(&out.layout, pixels, slides.map(|slide| slide.outputs));
        let (pixels, channel_step) = (merge(pixels), out.strides()[1]);
        let items =
            [axis(out.sizes()[0], out.strides()[0]), axis(groups, outputs as isize * channel_step)];
        let channels = [axis(outputs, channel_step)];
        let target = Target::new(out, first_pixel, [&items, &channels, &pixels]);
        let biases = bias.map(|bias| (bias, [axis(outputs, stride(bias, 0))]));
        let everywhere = [axis(target.sizes()[2], 0)];
        let cost = cost(target.sizes(), terms.iter().map(|axis| axis.size).product());
        target.split(cost, &|part| {
            let (item, group) = ((part.item() / groups) as isize, (part.item() % groups) as isize);
            let offset = item * stride(input, 0) + group * inputs as isize * stride(input, 1);
            let addend = biases.as_ref().map(|(view, rows)| {
                let start = group * outputs as isize * rows[0].strides[0];
                (Operand { view, start, rows, columns: &everywhere }, Scalar::Int(1))
            });
            let start = first_tap + group * group_step;
            let left = Operand { view: weight, start, rows: filters, columns: terms };
            let right = &Gathered { input, corner: input.origin + offset, slides: &slides };
            Plain { dtype, left, right, scale: Scale::ONE, addend, by_dots: false }.run(part);
        });
    }
}

/// Where a tensor has the first of so many `picks`, and the axes that lead to the others.
fn pick(
    layout: &Layout,
    picks: Picks,
    counts: [usize; MOST_DIMS],
) -> (isize, [Axis<1>; MOST_DIMS]) {
    let mut strides = [0; MOST_DIMS];
    if layout.len() > 0 {
        strides[2 + MOST_DIMS - layout.rank()..].copy_from_slice(&layout.strides()[2..]);
    }
    let start = (0..MOST_DIMS).map(|dim| picks[dim][0] as isize * strides[dim]).sum();
    let stride = |dim: usize| strides[dim].wrapping_mul(picks[dim][1] as isize);
    (start, from_fn(|dim| Axis { size: counts[dim], strides: [stride(dim)] }))
}

/// Gives the dtype that its products are summed in.
fn check_dtype(view: &TensorView<'_>, name: &'static str) -> Result<Dtype, Error> {
    let served = "an integer or a float of 16 bits or more";
    let dtype = sum_dtype(view.dtype).filter(|&dtype| dtype != Dtype::ComplexDouble);
    dtype.ok_or(Error::dtype(served, view.dtype).at(name))
}
