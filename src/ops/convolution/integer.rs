//! A convolution from bytes to bytes. Its workspace has each group's padded image, channels-last.

use core::iter::zip;

use bytemuck::cast_slice_mut;

use super::filters::taps_of;
use super::packed::Selection;
use super::window::{Window, check_rank};
use crate::driver::Tile;
use crate::kernels::convolution::{MOST_DIMS, Slide};
use crate::kernels::product::integer::Steps;
use crate::kernels::with_zeros;
use crate::ops::product::integer::{Lines, Stage, Stored, pack_lines, with_workspace};
use crate::ops::product::{Operand, Target};
use crate::simd::LANES;
use crate::simd::dots::STEP;
use crate::tensor::PerAxis;
use crate::tensor::axes::{Axis, Offsets, merge};
use crate::threads::{self, Units};
use crate::{Error, ErrorKind, Int8Layer, Output, TensorView, TensorViewMut};

/// The most lines of a patch, whose places are on the stack.
const MOST_LINES: usize = 1024;

impl Lines {
    /// Those of a `window` with these `taps`, for so many channels in and out.
    fn of(
        window: &Window<'_>,
        taps: &[usize],
        [inputs, outputs]: [usize; 2],
    ) -> Result<Self, Error> {
        if window.is_transposed() {
            return Err(Error::invalid("window", "one that is not transposed"));
        }
        let groups = window.groups_of(inputs).and(window.groups_of(outputs))?;
        let is_depthwise = groups > 1 && [inputs, outputs] == [groups; 2];
        let (outer, inner) =
            taps.split_at(taps.len() - usize::from(!is_depthwise && window.ends_dense()));
        let count = outer.iter().fold(1, |count: usize, &taps| count.saturating_mul(taps));
        if count > MOST_LINES {
            let (limit, found) = (MOST_LINES as i64, count.try_into().unwrap_or(i64::MAX));
            return Err(ErrorKind::Limit { expected: "lines of taps up to", limit, found }
                .at("kernel_size"));
        }
        let terms = (inputs / groups).saturating_mul(inner.first().copied().unwrap_or(1));
        Ok(Self { groups: if is_depthwise { 1 } else { groups }, count, terms, is_depthwise })
    }

    fn steps(self) -> Steps {
        if self.is_depthwise { Steps::Depthwise } else { Steps::Shared(self.terms.div_ceil(STEP)) }
    }
}

/// Packs `i8` weights of PyTorch's sizes for [`convolution_int8`] with this `window`, and sums those
/// of each channel. `out` is `i8` for a depthwise window, and else `i32`. `sums` is `i32`.
pub fn pack_filters_int8<'o, 's>(
    codes: &TensorView<'_>,
    window: &Window<'_>,
    out: impl Into<Output<'o>>,
    sums: impl Into<Output<'s>>,
) -> Result<(), Error> {
    check_rank(codes).map_err(|error| error.kind().at("codes"))?;
    let sizes = codes.sizes();
    let inputs = sizes[1].saturating_mul(window.groups_of(sizes[0])?);
    let lines = Lines::of(window, &sizes[2..], [inputs, sizes[0]])?;
    let order: PerAxis<i64> = [0].into_iter().chain(2..sizes.len() as i64).chain([1]).collect();
    pack_lines(&codes.permute(&order)?, lines, (out.into(), sums.into()))
}

/// Computes a convolution from `i8` to `i8`, or from `u8` to `u8`. The padding stands for zero.
///
/// `input` is `[N, C, ...]`, and `kernel_size` has the taps along each further dimension. `workspace`
/// is `u8`: twice as many as the padded input has, or as many for a depthwise window, and 128.
///
/// ```
/// use etbridge::{ET_ScalarType as Dtype, Int8Layer, Tensor, TensorView, Window};
///
/// let [mut weight, mut sums, mut workspace] = [Dtype::Int, Dtype::Int, Dtype::Byte].map(Tensor::new);
/// let (slope, window) = (TensorView::from_slice(&[-1_i8, 1], &[1, 1, 2])?, Window::new().padding(&[1]));
/// etbridge::pack_filters_int8(&slope, &window, &mut weight, &mut sums)?;
/// let (scale, bias) = (TensorView::from_slice(&[2.0_f32], &[1])?, TensorView::from_slice(&[0.0_f32], &[1])?);
/// let (weight, weight_sums) = (weight.view(), sums.view());
/// let layer =
///     Int8Layer { weight, weight_sums, scale, bias, input_zero_point: 1, zero_point: 0, range: -9..=127 };
///
/// let (signal, mut out) = (TensorView::from_slice(&[1_i8, 4, 9], &[1, 1, 3])?, [0_i8; 4]);
/// etbridge::convolution_int8(&signal, &layer, &[2], &window, &mut out, &mut workspace)?;
/// assert_eq!(out, [0, 6, 10, -9]);
/// # Ok::<(), etbridge::Error>(())
/// ```
pub fn convolution_int8<'o, 'w>(
    input: &TensorView<'_>,
    layer: &Int8Layer<'_>,
    kernel_size: &[i64],
    window: &Window<'_>,
    out: impl Into<Output<'o>>,
    workspace: impl Into<Output<'w>>,
) -> Result<(), Error> {
    run(input, layer, kernel_size, window, (out.into(), workspace.into()))
}

fn run(
    input: &TensorView<'_>,
    layer: &Int8Layer<'_>,
    kernel_size: &[i64],
    window: &Window<'_>,
    outputs: (Output<'_>, Output<'_>),
) -> Result<(), Error> {
    check_rank(input)?;
    let (taps, [items, inputs]) =
        (taps_of(kernel_size, input.rank() - 2)?, [0, 1].map(|dim| input.sizes()[dim]));
    let lines = Lines::of(window, &taps, [inputs, layer.weight_sums.len()])?;
    let channels = layer.check(input.dtype, lines.count.saturating_mul(lines.terms))?;
    let (slides, sizes) = window.slides(input, &taps, channels)?;
    let panels = lines.groups * (channels / lines.groups).div_ceil(LANES);
    let weights = layer.panels(panels, lines.count, lines.steps())?;

    let planes = items
        .checked_mul(inputs)
        .and_then(|all| all.checked_mul(2 - usize::from(lines.is_depthwise)));
    let bytes = slides.iter().try_fold(planes, |bytes, slide| {
        Some(bytes?.checked_mul(usize::try_from(padded(slide)).ok()?))
    });
    with_workspace(outputs, (input.dtype, &sizes), bytes.flatten(), &mut |out, workspace| {
        let stage = &Stage::new(layer, input.dtype, lines.is_depthwise);
        let image = Image { input, slides: &slides, lines, stage };
        image.store(workspace);
        image.convolve(layer, weights, workspace, out);
    })
}

fn padded(slide: &Slide) -> i64 {
    slide.padding + slide.inputs as i64 + slide.end_padding
}

/// An input that was checked, with its padding.
struct Image<'a> {
    input: &'a TensorView<'a>,
    slides: &'a [Slide; MOST_DIMS],
    lines: Lines,
    stage: &'a Stage,
}

impl Image<'_> {
    /// The bytes to the next group, item, layer, line and pixel.
    fn steps(&self) -> [usize; 2 + MOST_DIMS] {
        let sizes = self.input.sizes();
        let mut steps = [sizes[1] / self.lines.groups * self.stage.size(); 2 + MOST_DIMS];
        for (dim, slide) in self.slides.iter().enumerate().rev() {
            steps[1 + dim] = steps[2 + dim] * padded(slide) as usize;
        }
        steps[0] = steps[1] * sizes[0];
        steps
    }

    fn store(&self, workspace: &mut [u8]) {
        let (&Self { input: view, slides, stage, .. }, [group, .., unit, pixel]) =
            (self, self.steps());
        let data = stage.pad_after(workspace, group * self.lines.groups);
        if view.is_empty() {
            return stage.pad(data);
        }
        let ([deep, down, across], channels) = (slides, pixel / stage.size());
        let [item_step, channel_step] = [0, 1].map(|dim| view.strides()[dim]);
        let (layers, lines, items) =
            (padded(deep) as usize, padded(down) as usize, view.sizes()[0]);
        let rows = &[Axis { size: across.inputs, strides: [across.step] }];
        let columns = &[Axis { size: channels, strides: [channel_step] }];
        threads::split(data.len() / unit, 2 * data.len(), [Units { data, unit }], |own, [data]| {
            for (line, target) in zip(own, data.chunks_mut(unit)) {
                let offset = |slide: &Slide, index: usize| {
                    Some(slide.inside(index as i64 - slide.padding)? as isize * slide.step)
                };
                let (plane, layer) = (line / lines / layers, line / lines % layers);
                let Some((deep, down)) = offset(deep, layer).zip(offset(down, line % lines)) else {
                    stage.pad(target);
                    continue;
                };
                let (item, first) = (plane % items, plane / items * channels);
                let start = item as isize * item_step + first as isize * channel_step + deep + down;
                let (before, rest) = target.split_at_mut(across.padding as usize * pixel);
                let (inside, after) = rest.split_at_mut(across.inputs * pixel);
                let tile = Tile { rows: 0..across.inputs, columns: 0..channels };
                stage.pad(before);
                stage.copy(&Operand { view, start, rows, columns }, &tile, inside);
                stage.pad(after);
            }
        });
    }

    fn convolve(
        &self,
        layer: &Int8Layer<'_>,
        weights: &[u8],
        bytes: &[u8],
        out: &mut TensorViewMut<'_>,
    ) {
        let ([group_bytes, item, steps @ ..], items) = (self.steps(), self.input.sizes()[0]);
        let along = |size: fn(&Slide) -> (usize, i64)| {
            zip(self.slides, steps).map(move |(slide, step)| {
                let (size, apart) = size(slide);
                Axis { size, strides: [if size == 1 { 0 } else { step as isize * apart as isize }] }
            })
        };
        let batch = [Axis { size: items, strides: [item as isize] }];
        let rows = &merge(batch.into_iter().chain(along(|slide| (slide.outputs, slide.stride))));
        let mut taps: PerAxis<_> = along(|slide| (slide.taps, slide.dilation)).collect();
        if taps.iter().try_fold(1, |all: usize, axis| all.checked_mul(axis.size))
            != Some(self.lines.count)
        {
            // The taps of a line are one run.
            taps[MOST_DIMS - 1].size = 1;
        }
        let selection = Selection::of(items, self.slides, 0, self.lines.groups);
        let (start, [groups, pixels, channels]) = selection.locate(&out.layout);
        let target = Target::new(out, start, [&groups, &pixels, &channels]);
        with_zeros::<{ MOST_LINES * size_of::<usize>() }, _>(
            self.lines.count * size_of::<usize>(),
            |buffer| {
                let lines: &mut [usize] = cast_slice_mut(buffer);
                zip(&mut *lines, Offsets::new(&*taps, [0]))
                    .for_each(|(line, [offset])| *line = offset as usize);
                let stored = Stored { bytes, group_bytes, rows, lines, steps: self.lines.steps() };
                layer.run(weights, self.stage, &stored, target);
            },
        );
    }
}
