//! Which pixels of the input each one of the output is made of, and their weights, as in PyTorch.

use core::ops::Range;

use crate::kernels::real::Real;
use crate::kernels::signal::filter::Pixel;
use crate::kernels::signal::grid::cubic;

/// The most results that a table has, and the bytes of their weights.
pub(super) const MOST_RESULTS: usize = 128;
pub(super) const TABLE_BYTES: usize = 4096;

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
        let mut taps = Self { filter, len: from, scale, align_corners, bits: 0 };
        if is_fixed {
            // They have as many bits as leave the largest in an `i16`.
            let largest = (0..to).map(|index| taps.largest(index)).fold(0.0, f64::max);
            let overflows = |bits: &u32| largest * f64::from(2 << bits) + 0.5 >= 32768.0;
            taps.bits = (0..22).find(overflows).unwrap_or(22);
        }
        taps
    }

    /// PyTorch also counts what a weight at the edge is before the last is added to it.
    fn largest(&self, index: usize) -> f64 {
        let (total, span) = (self.total(index), self.span(index));
        let weights = span.map(|pixel| self.weight(index, pixel, total));
        let mut largest = weights.fold(W::ZERO, W::raise_to);
        if self.filter == Some(ResizeFilter::Bicubic) {
            let (mut sum, mut last) = (W::ZERO, usize::MAX);
            for (pixel, weight) in self.four_nearest(index) {
                (sum, last) = (if pixel == last { sum + weight } else { weight }, pixel);
                largest = largest.raise_to(sum);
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

    /// The most pixels that a result has.
    pub fn most(&self) -> usize {
        match self.filter {
            None => 1,
            Some(ResizeFilter::Bicubic) => 4,
            _ => (-(-self.support()).floor()).to_index().min(self.len).saturating_mul(2) + 1,
        }
        .min(self.len)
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
                start..end.min(start + self.most()).max(start)
            }
        }
    }

    /// What the weights of a result are divided by.
    fn total(&self, index: usize) -> W {
        if let None | Some(ResizeFilter::Bicubic) = self.filter {
            return W::ONE;
        }
        let sum =
            self.span(index).fold(W::ZERO, |sum, pixel| sum + self.weight(index, pixel, W::ONE));
        if sum == W::ZERO { W::ONE } else { sum }
    }

    #[inline(always)]
    fn weight(&self, index: usize, pixel: usize, total: W) -> W {
        match self.filter {
            None => W::ONE,
            Some(ResizeFilter::Bicubic) => {
                let taps = self.four_nearest(index).into_iter().filter(|tap| tap.0 == pixel);
                taps.fold(W::ZERO, |sum, (_, weight)| sum + weight)
            }
            Some(filter) => {
                let narrowing = (W::ONE / self.scale.raise_to(W::ONE)).to_f64();
                let offset = (W::from_index(pixel) - self.centre(index)).to_f64() + 0.5;
                let distance = W::from_f64(offset * narrowing).abs();
                let height = match filter {
                    ResizeFilter::BilinearAntialiased => (W::ONE - distance).raise_to(W::ZERO),
                    _ => cubic(distance, W::from_f64(-0.5)),
                };
                height / total
            }
        }
    }
}

/// The weights of some neighbouring results, as `T`.
pub(super) struct Table<'a, W, T> {
    pub taps: &'a Taps<W>,
    pub results: Range<usize>,
    /// The pixels of each.
    spans: [[u32; 2]; MOST_RESULTS],
    /// The room that each has in `weights`. Zero if one has too many: then the table has only
    /// that one, and its weights are worked out as they are asked for.
    pitch: usize,
    weights: &'a mut [T],
    total: W,
}

impl<'a, W: Real, T: Pixel> Table<'a, W, T> {
    pub fn new(taps: &'a Taps<W>, weights: &'a mut [T]) -> Self {
        let pitch = Some(taps.most()).filter(|&most| most <= weights.len()).unwrap_or(0);
        Self { taps, results: 0..0, spans: [[0; 2]; MOST_RESULTS], pitch, weights, total: W::ONE }
    }

    /// How many results it can have.
    pub fn room(&self) -> usize {
        self.weights.len().checked_div(self.pitch).unwrap_or(1).min(MOST_RESULTS)
    }

    pub fn fill(&mut self, results: Range<usize>) {
        if self.results == results {
            return;
        }
        self.results = results.clone();
        for (slot, index) in results.enumerate() {
            let span = self.taps.span(index);
            self.spans[slot] = [span.start as u32, span.end as u32];
            self.total = self.taps.total(index);
            if self.pitch > 0 {
                self.work_out(slot, span);
            }
        }
    }

    #[inline(never)]
    fn work_out(&mut self, slot: usize, pixels: Range<usize>) {
        let (index, one) = (self.results.start + slot, f64::from(1 << self.taps.bits));
        for (place, pixel) in self.weights[slot * self.pitch..].iter_mut().zip(pixels) {
            let weight = self.taps.weight(index, pixel, self.total).to_f64();
            *place = T::from_f64(if T::INTEGRAL {
                weight * one + 0.5_f64.copysign(weight)
            } else {
                weight
            });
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
            self.work_out(0, shared.clone());
            first = 0;
        }
        Some((shared.start - pixels.start, &self.weights[first..][..shared.len()]))
    }
}
