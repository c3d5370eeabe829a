//! The input of a packed convolution as `f32` with its padding, so that no patch needs a test.

use core::ops::Range;

use bytemuck::{must_cast_slice, must_cast_slice_mut};

use super::filters::{Border, Fitted};
use crate::driver::Tile;
use crate::kernels::convolution::{MOST_DIMS, Slide};
use crate::ops::product::{Operand, Source, axes_of, even_stride};
use crate::tensor::Memory;
use crate::tensor::axes::Axis;
use crate::threads::{self, Units};
use crate::{ET_ScalarType as Dtype, TensorView};

/// Pixels of `f32`, in the input or in the workspace.
pub(super) struct Image<'a> {
    pub memory: Memory<'a>,
    /// The first float of the first item, and the floats to the next item and the next channel.
    pub corner: isize,
    pub item_step: isize,
    pub channel_step: isize,
    /// The floats from each pixel to the next, if that is even and its channels are adjacent.
    pub pixel_step: Option<isize>,
    /// They have padding only where that is skipped, and in a transposed convolution, where it crops.
    pub slides: [Slide; MOST_DIMS],
}

/// The places along one dimension that patches reach, counted from the input's first.
fn extent(slide: &Slide, fitted: &Fitted<'_>) -> Range<i64> {
    let margin = |padding: i64| match fitted.is_transposed {
        true => ((slide.taps as i64 - 1) * slide.dilation - padding).max(0) / slide.stride,
        false if fitted.border == Border::Skipped => 0,
        false => padding,
    };
    -margin(slide.padding)..slide.inputs as i64 + margin(slide.end_padding)
}

/// The floats of the copy, or zero if the input serves as it is.
pub(super) fn workspace_len(input: &TensorView<'_>, fitted: &Fitted<'_>) -> Option<usize> {
    let extents = fitted.slides.each_ref().map(|slide| extent(slide, fitted));
    let mut pairs = extents.iter().zip(&fitted.slides);
    let skips_padding = fitted.shape.is_depthwise && fitted.border == Border::Zeros;
    if input.dtype == Dtype::Float
        && (skips_padding || pairs.all(|(extent, slide)| *extent == (0..slide.inputs as i64)))
    {
        return Some(0);
    }
    let planes = input.sizes()[0].checked_mul(input.sizes()[1])?;
    extents.iter().try_fold(planes, |floats, extent| {
        floats.checked_mul((extent.end - extent.start).try_into().ok()?)
    })
}

impl<'a> Image<'a> {
    /// `workspace` has what [`workspace_len`] asks for.
    pub fn new(input: &TensorView<'a>, fitted: &Fitted<'_>, workspace: &'a mut [f32]) -> Self {
        let (mut slides, [items, channels]) = (fitted.slides, [0, 1].map(|dim| input.sizes()[dim]));
        if workspace.is_empty() {
            let [item_step, channel_step] =
                [0, 1].map(|dim| if input.is_empty() { 0 } else { input.strides()[dim] });
            let pixel_step = even_stride(&axes_of(&input.layout, 2..input.rank()));
            let pixel_step = pixel_step.filter(|_| channel_step == 1);
            let (memory, corner) = (input.memory, input.origin);
            return Self { memory, corner, item_step, channel_step, pixel_step, slides };
        }
        let extents = slides.each_ref().map(|slide| extent(slide, fitted));
        Crop { items: 0..items, extents: extents.clone(), pitch: channels }
            .copy(input, fitted, workspace);
        let mut step = channels as isize;
        for (slide, extent) in slides.iter_mut().zip(extents).rev() {
            let padding = match fitted.is_transposed {
                true => slide.padding - extent.start * slide.stride,
                false => slide.padding + extent.start,
            };
            *slide =
                Slide { inputs: (extent.end - extent.start) as usize, padding, step, ..*slide };
            step *= slide.inputs as isize;
        }
        let (memory, pixel_step) =
            (Memory::new(must_cast_slice(workspace)), Some(channels as isize));
        Self { memory, corner: 0, item_step: step, channel_step: 1, pixel_step, slides }
    }
}

/// Some pixels of the padded input.
pub(super) struct Crop {
    pub items: Range<usize>,
    pub extents: [Range<i64>; MOST_DIMS],
    /// The floats of each in a copy: its channels, and then zeros.
    pub pitch: usize,
}

impl Crop {
    /// Fills the start of `target` with them, line after line.
    pub fn copy(&self, input: &TensorView<'_>, fitted: &Fitted<'_>, target: &mut [f32]) {
        let [layers, lines, width] = self.extents.each_ref().map(|at| (at.end - at.start) as usize);
        let (count, unit) =
            (self.items.len() * layers * lines, width * self.pitch * size_of::<f32>());
        let data = &mut must_cast_slice_mut(target)[..count * unit];
        if input.is_empty() {
            return data.fill(0);
        }
        threads::split(count, 2 * count * unit, [Units { data, unit }], |own, [data]| {
            for (line, target) in own.zip(data.chunks_mut(unit)) {
                let (item, layer) =
                    (self.items.start + line / lines / layers, line / lines % layers);
                let offset = |dim: usize, index: usize| {
                    let (slide, place) =
                        (&fitted.slides[dim], self.extents[dim].start + index as i64);
                    Some(source(slide, place, fitted.border)? as isize * slide.step)
                };
                match offset(0, layer).zip(offset(1, line % lines)) {
                    Some((deep, down)) => {
                        let start = item as isize * input.strides()[0] + deep + down;
                        self.copy_line(input, start, fitted, target);
                    }
                    None => target.fill(0),
                }
            }
        });
    }

    fn copy_line(
        &self,
        view: &TensorView<'_>,
        start: isize,
        fitted: &Fitted<'_>,
        mut target: &mut [u8],
    ) {
        let (across, channels) = (&fitted.slides[2], view.sizes()[1]);
        let rows = &[Axis { size: across.inputs, strides: [across.step] }];
        let columns = &[Axis { size: channels, strides: [view.strides()[1]] }];
        let (line, mut places) = (Operand { view, start, rows, columns }, self.extents[2].clone());
        while !places.is_empty() {
            let inside = across.inside(places.start);
            let count =
                inside.map_or(1, |x| (across.inputs - x).min((places.end - places.start) as usize));
            let pixels;
            (pixels, target) = target.split_at_mut(count * self.pitch * size_of::<f32>());
            match source(across, places.start, fitted.border) {
                Some(x) => {
                    let tile = Tile { rows: x..x + count, columns: 0..channels };
                    line.read(&tile, Dtype::Float, self.pitch, pixels);
                }
                None => pixels.fill(0),
            }
            places.start += count as i64;
        }
    }
}

/// The input that shows at a `place`, unless a zero does.
#[inline]
fn source(slide: &Slide, place: i64, border: Border) -> Option<usize> {
    let last = slide.inputs as i64 - 1;
    slide.inside(match border {
        Border::Zeros | Border::Skipped => place,
        Border::Reflect => last - (last - place.abs()).abs(),
        Border::Replicate => place.clamp(0, last),
    })
}
