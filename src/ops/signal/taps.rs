//! Which pixels of the input each one of the output is made of, and their weights, as in PyTorch.

use core::ops::Range;

use bytemuck::{Pod, cast_slice_mut};

use crate::DType;
use crate::kernels::real::Real;
use crate::kernels::signal::bytes::Results;
use crate::kernels::signal::grid::cubic;
use crate::tensor::axes::steps;

/// The weights that are worked out at once.
const RUN: usize = 32;

/// How pixels are weighed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ResizeFilter {
    /// A cubic through the four nearest in each dimension: PyTorch's `bicubic`.
    Bicubic,
    /// A triangle that widens as the image shrinks: `bilinear` with `antialias`.
    BilinearAntialiased,
    /// A cubic that does: `bicubic` with `antialias`.
    BicubicAntialiased,
}

/// The filter along one dimension, whose weights are worked out in `W`.
pub(super) struct Taps<W> {
    /// `None` copies.
    filter: Option<ResizeFilter>,
    /// The pixels of the input.
    len: usize,
    /// How many of them there are to one of the output.
    scale: W,
    align_corners: bool,
    /// The most pixels that a result has.
    pub most: usize,
    /// For weights in fixed point, their bits after the point.
    pub bits: u32,
}

impl<W: Real> Taps<W> {
    pub fn new(
        filter: ResizeFilter,
        [from, to]: [usize; 2],
        factor: Option<f64>,
        align_corners: bool,
        is_fixed: bool,
    ) -> Self {
        let scale = match factor {
            _ if align_corners && to == 1 => W::ZERO,
            _ if align_corners => W::from_index(from - 1) / W::from_index(to - 1),
            Some(factor) => W::from_f64(1.0 / factor),
            None => W::from_index(from) / W::from_index(to),
        };
        let is_copy = from == to && (is_fixed || filter != ResizeFilter::Bicubic);
        let filter = (!is_copy).then_some(filter);
        let mut taps = Self { filter, len: from, scale, align_corners, most: 0, bits: 0 };
        taps.most = from.min(match filter {
            None => 1,
            Some(ResizeFilter::Bicubic) => 4,
            _ => (-(-taps.support()).floor()).to_index().min(from).saturating_mul(2) + 1,
        });
        if is_fixed {
            // They have as many bits as leave the largest in an `i16`.
            let run = &mut [W::ZERO; RUN];
            let largest = (0..to).map(|index| taps.largest(index, run)).fold(0.0, f64::max);
            let overflows = |bits: &u32| largest * f64::from(2 << bits) + 0.5 >= 32768.0;
            taps.bits = (0..22).find(overflows).unwrap_or(22);
        }
        taps
    }

    /// PyTorch also counts what a weight at the edge is before the last is added to it.
    fn largest(&self, index: usize, run: &mut [W; RUN]) -> f64 {
        let mut largest = W::ZERO;
        if self.filter == Some(ResizeFilter::Bicubic) {
            let (mut sum, mut last) = (W::ZERO, usize::MAX);
            for (pixel, weight) in self.four_nearest(index) {
                (sum, last) = (if pixel == last { sum + weight } else { weight }, pixel);
                largest = largest.raise_to(sum);
            }
        } else {
            let total = self.total(index, run);
            for pixels in steps(self.span(index), RUN) {
                let weights = self.weights(index, pixels, total, run);
                largest = weights.iter().copied().fold(largest, W::raise_to);
            }
        }
        largest.to_f64()
    }

    /// How far an antialiasing filter reaches to each side.
    fn support(&self) -> W {
        let radius = if self.filter == Some(ResizeFilter::BicubicAntialiased) { 2 } else { 1 };
        W::from_index(radius) * self.scale.raise_to(W::ONE)
    }

    fn centre(&self, index: usize) -> W {
        W::from_f64(self.scale.to_f64() * (index as f64 + 0.5))
    }

    fn four_nearest(&self, index: usize) -> [(usize, W); 4] {
        let half = W::from_f64(if self.align_corners { 0.0 } else { 0.5 });
        let place = self.scale * (W::from_index(index) + half) - half;
        let below = place.floor().lower_to(W::from_index(self.len - 1));
        let past = (place - below).lower_to(W::ONE);
        // `below` is at least -1, and the first pixel is the one before it.
        let end = (below.to_f64() + 1.0) as usize;
        core::array::from_fn(|tap| {
            let distance = (W::from_index(tap) - W::ONE - past).abs();
            ((end + tap).saturating_sub(2).min(self.len - 1), cubic(distance, W::from_f64(-0.75)))
        })
    }

    /// The pixels of a result. Neither end falls as `index` rises.
    fn span(&self, index: usize) -> Range<usize> {
        match self.filter {
            None => index..index + 1,
            Some(ResizeFilter::Bicubic) => {
                let [(first, _), .., (last, _)] = self.four_nearest(index);
                first..last + 1
            }
            _ => {
                let (centre, support) = (self.centre(index), self.support());
                let ends = [centre - support, centre + support];
                let [start, end] = ends.map(|end| ((end.to_f64() + 0.5) as usize).min(self.len));
                start..end.min(start + self.most).max(start)
            }
        }
    }

    /// The sum of the heights of a result, unless all results fit a `run`, and are summed there.
    #[inline(always)]
    fn total(&self, index: usize, run: &mut [W; RUN]) -> Option<W> {
        (self.most > RUN).then(|| {
            steps(self.span(index), RUN).fold(W::ZERO, |sum, pixels| {
                self.heights(index, pixels, run).iter().fold(sum, |sum, &height| sum + height)
            })
        })
    }

    /// Those of some `pixels` of a result, which are all unless there is a [`Self::total`].
    #[inline(always)]
    fn weights<'r>(
        &self,
        index: usize,
        pixels: Range<usize>,
        total: Option<W>,
        run: &'r mut [W; RUN],
    ) -> &'r [W] {
        let heights = self.heights(index, pixels, run);
        let total = total.unwrap_or_else(|| heights.iter().fold(W::ZERO, |sum, &next| sum + next));
        if total != W::ZERO && self.filter != Some(ResizeFilter::Bicubic) {
            heights.iter_mut().for_each(|height| *height = *height / total);
        }
        heights
    }

    /// The filter of a result at some `pixels`.
    #[inline(never)]
    fn heights<'r>(
        &self,
        index: usize,
        pixels: Range<usize>,
        run: &'r mut [W; RUN],
    ) -> &'r mut [W] {
        let heights = &mut run[..pixels.len()];
        match self.filter {
            None => heights.fill(W::ONE),
            Some(ResizeFilter::Bicubic) => {
                heights.fill(W::ZERO);
                for (pixel, weight) in self.four_nearest(index) {
                    heights[pixel - pixels.start] = heights[pixel - pixels.start] + weight;
                }
            }
            Some(filter) => {
                let (centre, narrowing) =
                    (self.centre(index), W::ONE / self.scale.raise_to(W::ONE));
                for (height, pixel) in heights.iter_mut().zip(pixels) {
                    let offset = (W::from_index(pixel) - centre).to_f64() + 0.5;
                    let distance = W::from_f64(offset * narrowing.to_f64()).abs();
                    *height = match filter {
                        ResizeFilter::BilinearAntialiased => (W::ONE - distance).raise_to(W::ZERO),
                        _ => cubic(distance, W::from_f64(-0.5)),
                    };
                }
            }
        }
        heights
    }
}

/// The weights of some neighbouring results, as `T`.
pub(super) struct Table<'a, W, T> {
    pub taps: &'a Taps<W>,
    pub results: Range<usize>,
    /// The pixels of each, from a multiple of `grain` to a multiple.
    spans: &'a mut [[u32; 2]],
    grain: usize,
    /// The room that each has in `weights`. Zero if one has too many: then the table has only
    /// that one, and its weights are worked out as they are asked for.
    pitch: usize,
    weights: &'a mut [T],
    total: Option<W>,
    run: [W; RUN],
}

impl<'a, W: Real, T: DType + Pod> Table<'a, W, T> {
    /// `grain` is 1, or 2 for pixels that come in pairs. Then `bytes` must hold one result.
    pub fn new(taps: &'a Taps<W>, grain: usize, bytes: &'a mut [u8]) -> Self {
        let pitch = (taps.most + grain - 1).next_multiple_of(grain);
        let room = bytes.len() / pitch.saturating_mul(size_of::<T>()).saturating_add(8);
        let (spans, weights) = bytes.split_at_mut(8 * room.max(1));
        let (spans, weights) = (cast_slice_mut(spans), cast_slice_mut(weights));
        let (pitch, run) = (if room == 0 { 0 } else { pitch }, [W::ZERO; RUN]);
        Self { taps, results: 0..0, spans, grain, pitch, weights, total: None, run }
    }

    /// How many results it can have.
    pub fn room(&self) -> usize {
        self.spans.len()
    }

    #[inline(never)]
    pub fn fill(&mut self, results: Range<usize>) {
        if self.results == results {
            return;
        }
        self.results = results.clone();
        self.weights[..results.len() * self.pitch].fill(T::ZERO);
        for (slot, index) in results.enumerate() {
            let span = self.taps.span(index);
            let (before, after) = (span.start & (self.grain - 1), span.end & (self.grain - 1));
            self.spans[slot] = [(span.start - before) as u32, (span.end + after) as u32];
            self.total = self.taps.total(index, &mut self.run);
            if self.pitch > 0 {
                self.work_out(index, span, slot * self.pitch + before);
            }
        }
    }

    /// Sets the weights from `first` on to those of some `pixels` of a result.
    #[inline(never)]
    fn work_out(&mut self, index: usize, pixels: Range<usize>, first: usize) {
        let (one, mut places) = (f64::from(1 << self.taps.bits), self.weights[first..].iter_mut());
        for pixels in steps(pixels, RUN) {
            let weights = self.taps.weights(index, pixels, self.total, &mut self.run);
            for (weight, place) in weights.iter().map(|weight| weight.to_f64()).zip(&mut places) {
                *place = T::from_f64(if T::INTEGRAL {
                    (weight * one + 0.5_f64.copysign(weight))
                        .clamp(i16::MIN.into(), i16::MAX.into())
                } else {
                    weight
                });
            }
        }
    }

    /// The pixels that any of them has.
    pub fn reach(&self) -> Range<usize> {
        self.spans[0][0] as usize..self.spans[self.results.len() - 1][1] as usize
    }

    /// The weights that a result has among `pixels`, and how many of those come before them.
    #[inline(always)]
    pub fn among(&mut self, slot: usize, pixels: &Range<usize>) -> Option<(usize, &[T])> {
        let [start, end] = self.spans[slot].map(|end| end as usize);
        let shared = start.max(pixels.start)..end.min(pixels.end);
        if shared.is_empty() {
            return None;
        }
        let mut first = slot * self.pitch + shared.start - start;
        if self.pitch == 0 {
            self.work_out(self.results.start, shared.clone(), 0);
            first = 0;
        }
        Some((shared.start - pixels.start, &self.weights[first..][..shared.len()]))
    }
}

impl Table<'_, f64, i16> {
    /// The first pixel of a result.
    pub fn start(&self, slot: usize) -> usize {
        self.spans[slot][0] as usize
    }

    /// How many results, from `slot` on, have all their pixels before `end`.
    pub fn ready(&self, slot: usize, end: usize) -> usize {
        self.spans[slot..self.results.len()]
            .iter()
            .take_while(|span| span[1] as usize <= end)
            .count()
    }

    pub fn results(&self, slots: Range<usize>) -> Results<'_> {
        let (pitch, bits) = (self.pitch, self.taps.bits);
        Results {
            weights: &self.weights[slots.start * pitch..],
            spans: &self.spans[slots],
            pitch,
            bits,
        }
    }
}
