//! Folding the windows of a row of pixels, with a lane for each channel.
//!
//! A window's elements are taken in row-major order, as PyTorch takes them. So a result depends on
//! neither the lane that it is in nor the instruction set.

mod bytes;
mod folds;

use bytemuck::{cast_slice, cast_slice_mut};

use self::bytes::{CodedMean, GreatestByte};
use self::folds::{Fold, Greatest, Located, Mean, Plain};
use super::IS_MICROCONTROLLER;
use super::coding::{Decoder, Encoder, unsigning};
use crate::ET_ScalarType as Dtype;
use crate::simd::{BYTE_LANES, Backend, LANES, dispatch};

/// What becomes of a window.
#[derive(Clone, Copy)]
pub(crate) enum Rule {
    /// Its sum, over this or else the product of its [weights](Span::weight).
    Mean { divisor: Option<i64> },
    /// The same, from codes to codes.
    CodedMean { divisor: Option<i64>, decoder: Decoder, encoder: Encoder },
    /// Its first greatest element, or its last NaN. No element is under `lowest`.
    Greatest { lowest: f64 },
    /// The same, and that element's place.
    Located { lowest: f64 },
}

/// The taps of a window along one axis.
#[derive(Clone, Copy, Default)]
pub(crate) struct Span {
    /// How many elements of the source the first is past the axis's start.
    pub offset: usize,
    pub count: usize,
    /// What the first adds to a place.
    pub place: i32,
    /// What the axis multiplies a mean's divisor by.
    pub weight: u32,
}

/// The windows of a row of results.
pub(crate) struct Windows<'a> {
    pub rule: Rule,
    /// That of the source and the totals: `Float`, `Double`, `Long`, `Byte` or `Char`.
    pub dtype: Dtype,
    /// Each pixel's `lanes` are adjacent. If they are fewer than a vector's, that many are read from
    /// each pixel and written to each result all the same, from left to right.
    pub source: &'a [u8],
    pub lanes: usize,
    /// From a tap to the next along the depth, the height and the width: in the source, and in places.
    pub steps: [(usize, i32); 3],
    /// Along the depth and the height.
    pub outer: [Span; 2],
    pub columns: &'a [Span],
    /// The elements from a result to the next.
    pub pitch: usize,
    /// Whether the totals have earlier taps of their windows already.
    pub resumes: bool,
}

/// Folds windows into totals and places, for some of the rules. A pool names the one that it needs,
/// so that a program links no other.
///
/// The places are laid out as the totals are, and [`Rule::Located`] has some. So has
/// [`Rule::CodedMean`] if it is to resume.
pub(crate) type Folder = fn(&Windows<'_>, &mut [u8], &mut [i32]);

pub(crate) fn fold_means(windows: &Windows<'_>, totals: &mut [u8], places: &mut [i32]) {
    match windows.dtype {
        Dtype::Double | Dtype::Long => windows.fold_wide(totals, places),
        _ => dispatch!(|simd| windows.run_on(simd, Mean(simd), totals, places)),
    }
}

pub(crate) fn fold_coded_means(windows: &Windows<'_>, totals: &mut [u8], places: &mut [i32]) {
    let Rule::CodedMean { decoder, encoder, .. } = windows.rule else {
        unreachable!("only a pool of codes names this folder");
    };
    dispatch!(|simd| windows.run_on(simd, CodedMean(simd, decoder, encoder), totals, places));
}

pub(crate) fn fold_maxima(windows: &Windows<'_>, totals: &mut [u8], places: &mut [i32]) {
    let flip = unsigning(windows.dtype == Dtype::Char);
    match (windows.dtype, windows.rule) {
        (Dtype::Double | Dtype::Long, _) => windows.fold_wide(totals, places),
        (Dtype::Byte | Dtype::Char, _) if windows.lanes >= BYTE_LANES && !IS_MICROCONTROLLER => {
            dispatch!(|simd| {
                windows.run_on(simd, GreatestByte::<_, BYTE_LANES>(simd, flip), totals, places);
            });
        }
        (Dtype::Byte | Dtype::Char, _) => dispatch!(|simd| {
            windows.run_on(simd, GreatestByte::<_, LANES>(simd, flip), totals, places);
        }),
        (_, Rule::Greatest { lowest }) => {
            dispatch!(|simd| windows.run_on(simd, Greatest(simd, lowest as f32), totals, places));
        }
        (_, Rule::Located { lowest }) => {
            dispatch!(|simd| windows.run_on(simd, Located(simd, lowest as f32), totals, places));
        }
        _ => unreachable!("no mean names this folder"),
    }
}

impl Windows<'_> {
    #[inline(never)]
    fn fold_wide(&self, totals: &mut [u8], places: &mut [i32]) {
        match self.dtype {
            Dtype::Double => self.run::<_, 1>(Plain::<f64>::new(self.rule), totals, places),
            _ => self.run::<_, 1>(Plain::<i64>::new(self.rule), totals, places),
        }
    }

    /// With as many windows side by side as the registers hold.
    #[inline(always)]
    fn run_on<S: Backend, F: Fold>(&self, _: S, fold: F, totals: &mut [u8], places: &mut [i32]) {
        match const { S::REGISTERS / F::VECTORS } {
            8.. if !IS_MICROCONTROLLER => self.run::<F, 4>(fold, totals, places),
            4.. if !IS_MICROCONTROLLER => self.run::<F, 2>(fold, totals, places),
            _ => self.run::<F, 1>(fold, totals, places),
        }
    }

    /// `N` neighbours with as many taps share their loops, and hide each other's latency.
    #[inline(always)]
    fn run<F: Fold, const N: usize>(&self, fold: F, totals: &mut [u8], places: &mut [i32]) {
        let (totals, mut column) = (cast_slice_mut(totals), 0);
        while let Some(span) = self.columns.get(column) {
            match self.columns[column..].first_chunk::<N>() {
                Some(spans) if N > 1 && spans.iter().all(|other| other.count == span.count) => {
                    self.pixels(fold, spans, column, totals, places);
                    column += N;
                }
                _ => {
                    self.pixels(fold, &[*span], column, totals, places);
                    column += 1;
                }
            }
        }
    }

    /// ```text
    /// for each vector of lanes, of which the last steps back to end at the edge:
    ///     for each tap: add it to the state of each of the windows
    ///     write their totals
    /// ```
    #[inline(always)]
    fn pixels<F: Fold, const N: usize>(
        &self,
        fold: F,
        spans: &[Span; N],
        column: usize,
        totals: &mut [F::Lane],
        places: &mut [i32],
    ) {
        let (source, [deep, down]): (&[F::Lane], _) = (cast_slice(self.source), self.outer);
        let (counts, steps) = ([deep.count, down.count, spans[0].count], self.steps);
        // Dilation can take a window past every element.
        let (layers, reach) = match counts.contains(&0) {
            true => (0, 0),
            false => {
                let last: usize = (0..3).map(|axis| (counts[axis] - 1) * steps[axis].0).sum();
                (deep.count, last + F::LANES)
            }
        };
        let corner = deep.place.wrapping_add(down.place);
        let weight = i64::from(deep.weight) * i64::from(down.weight);
        for lane in (0..self.lanes).step_by(F::LANES) {
            let lane = lane.min(self.lanes.saturating_sub(F::LANES));
            let target = |window: usize| (column + window) * self.pitch + lane;
            let (mut windows, mut states) = ([&source[..0]; N], [fold.start(0); N]);
            for window in 0..N {
                let Span { offset, place, .. } = spans[window];
                let start = if reach == 0 { 0 } else { deep.offset + down.offset + offset + lane };
                windows[window] = &source[start..][..reach];
                states[window] = match N == 1 && self.resumes {
                    true => fold.resume(totals, places, target(window)),
                    false => fold.start(corner.wrapping_add(place)),
                };
            }
            let mut layer = (0, corner);
            for _ in 0..layers {
                let mut row = layer;
                for _ in 0..counts[1] {
                    let mut tap = row;
                    for _ in 0..counts[2] {
                        for window in 0..N {
                            let lanes = &windows[window][tap.0..][..F::LANES];
                            let place = tap.1.wrapping_add(spans[window].place);
                            states[window] = fold.step(states[window], lanes, place);
                        }
                        tap = advance(tap, steps[2]);
                    }
                    row = advance(row, steps[1]);
                }
                layer = advance(layer, steps[0]);
            }
            for window in 0..N {
                let divisor = match self.rule {
                    Rule::Mean { divisor: Some(divisor) }
                    | Rule::CodedMean { divisor: Some(divisor), .. } => divisor,
                    _ => weight.saturating_mul(spans[window].weight.into()),
                };
                fold.finish(states[window], divisor, totals, places, target(window));
            }
        }
    }
}

/// The step past the last tap is never used, and may be of any size.
#[inline(always)]
fn advance((offset, place): (usize, i32), step: (usize, i32)) -> (usize, i32) {
    (offset.wrapping_add(step.0), place.wrapping_add(step.1))
}
