//! The walk of a pool. Its kernel wants the channels of a pixel side by side.
//!
//! Where both tensors are like that already, each row of windows is folded where it lies. All others
//! pass through the stack, in [tiles](super::tiles).

use core::array::from_fn;
use core::iter::zip;
use core::ops::Range;

use super::window::{MOST_DIMS, Slides, Taps};
use crate::kernels::pool::{Folder, Rule, Span, Windows};
use crate::simd::LANES;
use crate::tensor::Layout;
use crate::tensor::axes::steps;
use crate::threads::{self, Units};
use crate::{ET_ScalarType as Dtype, TensorView, TensorViewMut};

/// The most windows of a row that are folded at once.
pub(super) const MOST_COLUMNS: usize = 64;
/// A tap takes as long as copying so many bytes, and so does moving an element.
const COST: usize = 2;

/// Every tensor counts as `[image, lane, depth, height, width]`. The lanes are its channels, unless
/// those are few and its images more.
const DIMS: usize = 2 + MOST_DIMS;
type Strides = [isize; DIMS];
/// Some results along the depth, the height and the width.
pub(super) type Block = [Range<usize>; MOST_DIMS];

pub(super) struct Job<'a> {
    pub input: &'a TensorView<'a>,
    pub slides: &'a Slides,
    pub rule: Rule,
    pub folder: Folder,
    /// What it computes in.
    pub dtype: Dtype,
}

/// What a thread has of an out.
pub(super) struct Sink<'a> {
    pub data: &'a mut [u8],
    pub dtype: Dtype,
    /// Where the out's index zero is, in elements from the first of `data`.
    pub origin: isize,
    pub strides: Strides,
}

/// One thread's part of the work.
pub(super) struct Part<'a> {
    pub job: &'a Job<'a>,
    pub ranges: [Range<usize>; DIMS],
    /// Those of the input.
    pub strides: Strides,
    pub values: Sink<'a>,
    pub indices: Option<Sink<'a>>,
}

impl Job<'_> {
    /// Fills outs that have the result's sizes, and no gaps.
    pub fn run(&self, out: &mut TensorViewMut<'_>, indices: Option<&mut TensorViewMut<'_>>) {
        if out.is_empty() {
            return;
        }
        let (layout, dtype) = (&out.layout, out.dtype);
        let (index_layout, indices) = match indices {
            Some(view) => (Some(&view.layout), &mut *view.data),
            None => (None, &mut [][..]),
        };
        // Threads share the outermost dimension, if that gives each one stretch of both outs.
        let cut = layout.memory_order().find(|&dim| layout.sizes()[dim] > 1);
        let cut = cut.filter(|_| index_layout.is_none_or(|other| other.matches(layout)));
        let (units, unit) = cut
            .map_or((1, layout.len()), |dim| (layout.sizes()[dim], layout.strides()[dim] as usize));
        let taps = self.slides.all.iter().map(|slide| slide.most_taps());
        let cost = taps.fold(layout.len(), usize::saturating_mul).saturating_add(layout.len());
        let outs = [
            Units { data: out.data, unit: unit * dtype.element_size() },
            Units { data: indices, unit: index_layout.map_or(0, |_| unit * size_of::<i64>()) },
        ];
        threads::split(units, cost.saturating_mul(COST), outs, |units, [values, indices]| {
            let mut ranges = from_fn(|_| 0..1);
            for (dim, &size) in layout.sizes().iter().enumerate() {
                ranges[self.role(dim)] = if cut == Some(dim) { units.clone() } else { 0..size };
            }
            let origin = -((units.start * unit) as isize);
            let sink =
                |data, dtype, layout| Sink { data, dtype, origin, strides: self.strides(layout) };
            let mut part = Part {
                job: self,
                ranges,
                strides: self.strides(&self.input.layout),
                values: sink(values, dtype, layout),
                indices: index_layout.map(|layout| sink(indices, Dtype::Long, layout)),
            };
            part.fill();
        });
    }

    /// Which of the five dimensions one of the tensors' is.
    fn role(&self, dim: usize) -> usize {
        match self.input.sizes()[..self.input.rank() - self.slides.dims] {
            ref leading if dim >= leading.len() => dim + DIMS - self.input.rank(),
            [images, channels] if channels < images.min(LANES) => 1 - dim,
            [_, _] => dim,
            _ => 1,
        }
    }

    fn strides(&self, layout: &Layout) -> Strides {
        let mut strides = [0; DIMS];
        for (dim, (&size, &stride)) in zip(layout.sizes(), layout.strides()).enumerate() {
            strides[self.role(dim)] = if size > 1 { stride } else { 0 };
        }
        strides
    }

    /// What a step along each axis adds to the place of a pixel in its image.
    pub fn place_steps(&self) -> [i32; MOST_DIMS] {
        let [_, height, width] = self.slides.all.map(|slide| slide.inputs as i32);
        [height.wrapping_mul(width), width, 1]
    }

    /// Folds a `block` of windows. `source` has the input's pixels from `corner` on, and `totals`
    /// those of the block's first result, each with these strides.
    pub fn fold(
        &self,
        block: &Block,
        lanes: usize,
        (source, corner, from): (&[u8], [usize; MOST_DIMS], [usize; MOST_DIMS]),
        (totals, places, to): (&mut [u8], &mut [i32], [usize; MOST_DIMS]),
    ) {
        let (slides, place_steps) = (&self.slides.all, self.place_steps());
        let span = |axis: usize, output: usize| {
            let Taps { first, count, weight } = slides[axis].taps(output);
            let offset = if count == 0 { 0 } else { (first - corner[axis]) * from[axis] };
            Span { offset, count, place: (first as i32).wrapping_mul(place_steps[axis]), weight }
        };
        let steps_along = |axis: usize| {
            let dilation = slides[axis].dilation();
            (dilation.wrapping_mul(from[axis]), (dilation as i32).wrapping_mul(place_steps[axis]))
        };
        let (rule, dtype, mut table) = (self.rule, self.dtype, [Span::default(); MOST_COLUMNS]);
        for strip in steps(block[2].clone(), MOST_COLUMNS) {
            zip(&mut table, strip.clone()).for_each(|(slot, column)| *slot = span(2, column));
            let (columns, steps) = (&table[..strip.len()], from_fn(steps_along));
            for (layer, deep) in block[0].clone().enumerate() {
                for (row, down) in block[1].clone().enumerate() {
                    let at = layer * to[0] + row * to[1] + (strip.start - block[2].start) * to[2];
                    let (outer, pitch, resumes) = ([span(0, deep), span(1, down)], to[2], false);
                    (self.folder)(
                        &Windows {
                            rule,
                            dtype,
                            source,
                            lanes,
                            steps,
                            outer,
                            columns,
                            pitch,
                            resumes,
                        },
                        &mut totals[at * dtype.element_size()..],
                        places.get_mut(at..).unwrap_or_default(),
                    );
                }
            }
        }
    }
}

impl Part<'_> {
    fn fill(&mut self) {
        let Job { input, dtype, .. } = *self.job;
        let [images, lanes, block @ ..] = self.ranges.clone();
        let has_vectors = |strides: Strides| strides[1] == 1 && lanes.len() >= LANES;
        let in_place =
            input.as_bytes().filter(|_| input.dtype == dtype && has_vectors(self.strides));
        let (Some(source), true, None) =
            (in_place, has_vectors(self.values.strides), &self.indices)
        else {
            return self.fill_by_tiles(in_place);
        };
        let (size, corner) = (dtype.element_size(), block.each_ref().map(|range| range.start));
        let Sink { ref mut data, origin, strides, .. } = self.values;
        for image in images {
            let from = offset(self.strides, [image, lanes.start], [0; _]) as usize;
            let to = (origin + offset(strides, [image, lanes.start], corner)) as usize;
            self.job.fold(
                &block,
                lanes.len(),
                (&source[from * size..], [0; _], spatial(self.strides)),
                (&mut data[to * size..], &mut [], spatial(strides)),
            );
        }
    }
}

/// Where a pixel of an image and a lane is.
pub(super) fn offset(strides: Strides, leading: [usize; 2], pixel: [usize; MOST_DIMS]) -> isize {
    zip(leading.into_iter().chain(pixel), strides).map(|(at, stride)| at as isize * stride).sum()
}

/// The strides between the pixels of a tensor that has no gaps.
pub(super) fn spatial(strides: Strides) -> [usize; MOST_DIMS] {
    from_fn(|axis| strides[2 + axis] as usize)
}
