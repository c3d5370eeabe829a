//! A convolution on packed weights: its checks, and what its three ways share.

use bytemuck::cast_slice_mut;

use super::filters::{Filters, Fitted};
use super::image::Image;
use super::{depthwise, direct, winograd};
use crate::kernels::convolution::{MOST_DIMS, Slide};
use crate::ops::product::{
    Finish, Operand, Part, Target, check_bias, check_like_result, cost, with_outs,
};
use crate::tensor::axes::{Axis, Offsets, merge};
use crate::tensor::{Layout, PerAxis};
use crate::{Activation, ET_ScalarType as Dtype, Error, Output, TensorView, TensorViewMut};

/// Computes `activation(convolution(input) + bias + residual)` in `f32`, and rounds it once.
///
/// | argument | sizes | dtype |
/// |---|---|---|
/// | `input` | `[N, C, ...]` | `f32`, `f16` or `bf16` |
/// | `bias` | `[channels]` | `f32`, `f16`, `bf16` or `f64` |
/// | `residual`, `out` | `[N, channels, ...]` | that of `input` |
/// | `workspace` | `[`[`Filters::workspace_len`]`]` | `f32` |
///
/// Any layout gives the same bits. The fast one is channels-last.
///
/// ```
/// use etbridge::{Activation, Algorithm, Border, ET_ScalarType, Filters, Tensor, TensorView, Window};
///
/// let (window, algorithm) = (Window::new().padding(&[1]), Algorithm::Direct);
/// let [mut packed, mut workspace] = [ET_ScalarType::Float; 2].map(Tensor::new);
/// let slope = TensorView::from_slice(&[-1.0_f32, 1.0], &[1, 1, 2])?;
/// etbridge::pack_filters(&slope, &window, algorithm, &mut packed)?;
/// let (weight, border) = (packed.view(), Border::Zeros);
/// let (scale, zero_point, kernel_size) = (None, None, &[2]);
/// let filters = Filters { weight, scale, zero_point, channels: 1, kernel_size, window, border, algorithm };
///
/// let signal = TensorView::from_slice(&[1.0_f32, 4.0, 9.0], &[1, 1, 3])?;
/// let mut out = [0.0_f32; 4];
/// etbridge::convolution_packed(&signal, &filters, None, None, Activation::RELU, &mut out, &mut workspace)?;
/// assert_eq!(out, [1.0, 3.0, 5.0, 0.0]);
/// # Ok::<(), etbridge::Error>(())
/// ```
pub fn convolution_packed<'o, 'w>(
    input: &TensorView<'_>,
    filters: &Filters<'_>,
    bias: Option<&TensorView<'_>>,
    residual: Option<&TensorView<'_>>,
    activation: Activation,
    out: impl Into<Output<'o>>,
    workspace: impl Into<Output<'w>>,
) -> Result<(), Error> {
    run(input, filters, [bias, residual], activation, (out.into(), workspace.into()))
}

fn run(
    input: &TensorView<'_>,
    filters: &Filters<'_>,
    [bias, residual]: [Option<&TensorView<'_>>; 2],
    activation: Activation,
    outputs: (Output<'_>, Output<'_>),
) -> Result<(), Error> {
    let fitted = &filters.fit(input)?;
    check_bias(bias, filters.channels)?;
    check_like_result(residual, input.dtype, &fitted.sizes, "residual")?;
    activation.check()?;
    let job = &Job { fitted, bias, residual, activation };
    let (out, workspace) = ((input.dtype, &*fitted.sizes), (Dtype::Float, fitted.workspace));
    with_outs(outputs, out, workspace, &mut |out, bytes| {
        // An empty workspace may lie anywhere.
        let floats = if bytes.is_empty() { &mut [] } else { cast_slice_mut(bytes) };
        match filters.algorithm.side() {
            Some(side) => winograd::run(job, input, side, floats, out),
            None if fitted.shape.is_depthwise => {
                depthwise::run(job, &Image::new(input, fitted, floats), out)
            }
            None => direct::run(job, &Image::new(input, fitted, floats), out),
        }
    })
}

/// The arguments of a call, checked, but for its input and its outs.
pub(super) struct Job<'a> {
    pub fitted: &'a Fitted<'a>,
    bias: Option<&'a TensorView<'a>>,
    residual: Option<&'a TensorView<'a>>,
    activation: Activation,
}

/// Some pixels of the result, as matrices with a row for each pixel and a column for each channel.
pub(super) struct Selection {
    /// For the batch and each dimension after the channels: the first, how many, and how far apart.
    pub first: [usize; 1 + MOST_DIMS],
    pub counts: [usize; 1 + MOST_DIMS],
    pub steps: [usize; 1 + MOST_DIMS],
    /// How many of those dimensions count matrices, and not rows.
    pub outer: usize,
    /// The channels are cut into so many matrices too.
    pub groups: usize,
}

impl Selection {
    /// All pixels.
    pub fn all(fitted: &Fitted<'_>, outer: usize, groups: usize) -> Self {
        Self::of(fitted.sizes[0], &fitted.slides, outer, groups)
    }

    /// All pixels that these `slides` give, for so many `items`.
    pub fn of(items: usize, slides: &[Slide; MOST_DIMS], outer: usize, groups: usize) -> Self {
        let [deep, down, across] = slides.each_ref().map(|slide| slide.outputs);
        let counts = [items, deep, down, across];
        Self { first: [0; 4], counts, steps: [1; 4], outer, groups }
    }

    /// Where a tensor of the result's sizes has the first, and the axes of matrices, rows and columns.
    pub fn locate(&self, layout: &Layout) -> (isize, [PerAxis<Axis<1>>; 3]) {
        let (own, mut strides) = (layout.strides(), [0; 1 + MOST_DIMS]);
        strides[0] = own[0];
        strides[3 + MOST_DIMS - own.len()..].copy_from_slice(&own[2..]);
        let start =
            self.first.iter().zip(strides).map(|(&first, stride)| first as isize * stride).sum();
        let axis = |dim: usize| Axis {
            size: self.counts[dim],
            strides: [strides[dim].wrapping_mul(self.steps[dim] as isize)],
        };
        let channels = Axis { size: layout.sizes()[1] / self.groups, strides: [own[1]] };
        let groups = Axis { size: self.groups, strides: channels.advance([0], channels.size) };
        let items = merge((0..self.outer).map(axis).chain([groups]));
        (start, [items, merge((self.outer..=MOST_DIMS).map(axis)), merge([channels])])
    }
}

impl Job<'_> {
    /// Calls `work` on any threads with parts that cover a `selection` of `out`, and their finish.
    /// Each element costs as much as so many multiply-adds as the `depth`.
    pub fn split(
        &self,
        out: &mut TensorViewMut<'_>,
        selection: &Selection,
        depth: usize,
        work: &(dyn Fn(&mut Part<'_>, Finish<'_>) + Sync),
    ) {
        let (start, [items, rows, columns]) = selection.locate(&out.layout);
        let residual = self.residual.map(|view| (view, selection.locate(&view.layout)));
        let channels = self.fitted.sizes[1] / selection.groups;
        let bias =
            self.bias.map(|view| (view, [Axis { size: channels, strides: [view.strides()[0]] }]));
        let target = Target::new(out, start, [&items, &rows, &columns]);
        let cost = cost(target.sizes(), depth);
        target.split(cost, &|part| {
            let item = part.item();
            let bias = bias.as_ref().map(|(view, columns)| {
                let [start] = columns[0].advance([0], item % selection.groups * channels);
                Operand { view, start, rows: &[], columns }
            });
            let addend = residual.as_ref().map(|(view, (start, [items, rows, columns]))| {
                let [start] =
                    Offsets::within(&**items, [*start], item..item + 1).next().unwrap_or_default();
                (Operand { view, start, rows, columns }, 1.0)
            });
            work(part, Finish { bias, addend, activation: self.activation, gate: None });
        });
    }
}
