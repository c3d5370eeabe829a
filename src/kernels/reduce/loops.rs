//! The loops that every fold shares: along rows, down columns, and an element at a time.

use core::iter::zip;

use bytemuck::{cast_slice, cast_slice_mut};

use super::fold::{Elements, Fold, Run, VectorFold, Word, per_lane};
use super::{Block, Reducer, TOTAL_BYTES, Traits};
use crate::simd::{LANES, Simd, dispatch};

impl<F: VectorFold> Reducer for F {
    fn traits(&self) -> &'static Traits {
        const {
            assert!(size_of::<F::Total>() <= TOTAL_BYTES);
            &Traits {
                element_bytes: size_of::<F::Element>(),
                total_bytes: size_of::<F::Total>(),
                is_positional: F::IS_POSITIONAL,
                cost: F::COST,
            }
        }
    }

    fn clear(&self, totals: &mut [u8]) {
        cast_slice_mut(totals).fill(F::EMPTY);
    }

    fn fold(&self, block: &Block<'_>, totals: &mut [u8]) {
        let (data, totals) = (cast_slice(block.data), cast_slice_mut(totals));
        if block.depth_stride == 1 && block.depth >= LANES {
            dispatch!(|simd| rows(simd, *self, *block, data, totals));
        } else if block.width_stride == 1 && block.width >= LANES {
            dispatch!(|simd| columns(simd, *self, *block, data, totals));
        } else {
            singly(*self, *block, data, totals);
        }
    }

    fn merge(&self, totals: &mut [u8], later: &[u8]) {
        for (total, &later) in zip(cast_slice_mut(totals), cast_slice(later)) {
            *total = Fold::merge(*self, *total, later);
        }
    }

    fn values(&self, totals: &[u8], divisor: f64, target: &mut [u8]) {
        for (value, &total) in zip(cast_slice_mut(target), cast_slice(totals)) {
            *value = self.value(total, divisor);
        }
    }

    fn extras(&self, totals: &[u8], target: &mut [u8]) {
        for (extra, &total) in zip(cast_slice_mut(target), cast_slice(totals)) {
            *extra = self.extra(total);
        }
    }
}

/// Each total's elements are adjacent, and fill a vector at least.
#[inline(always)]
fn rows<S: Simd, F: VectorFold>(
    simd: S,
    fold: F,
    block: Block<'_>,
    data: &[F::Element],
    totals: &mut [F::Total],
) {
    for (row, total) in totals.iter_mut().enumerate() {
        let (mut rest, mut start) = (&data[row * block.width_stride..][..block.depth], block.start);
        while rest.len() >= LANES {
            let len = if rest.len() < F::ROW_RUN + LANES { rest.len() } else { F::ROW_RUN };
            let run = Run { neutral: fold.neutral(rest[0]), start, len };
            *total = fold.merge(*total, fold.total(row_part(simd, fold, &rest[..len]), run));
            (rest, start) = (&rest[len..], start + len);
        }
    }
}

#[inline(always)]
fn row_part<S: Simd, F: VectorFold>(simd: S, fold: F, run: &[F::Element]) -> F::Part {
    let neutral = fold.neutral(run[0]);
    let neutrals = [neutral; LANES];
    let (vectors, remainder) = run.as_chunks();
    let mut parts = fold.parts(simd, neutrals, neutrals, 0);
    let groups = vectors.chunks_exact(F::GROUP);
    let (singles, mut position) = (groups.remainder(), 0);
    for group in groups {
        let tree = join_group::<S, F>(
            fold,
            #[inline(always)]
            |index| fold.parts(simd, group[index], neutrals, position + index * LANES),
        );
        (parts, position) = (fold.join_parts::<S>(parts, tree), position + F::GROUP * LANES);
    }
    for &vector in singles {
        parts = fold.join_parts::<S>(parts, fold.parts(simd, vector, neutrals, position));
        position += LANES;
    }
    if let (1.., Some(last)) = (remainder.len(), run.last_chunk::<LANES>()) {
        // The last vector steps back to end with the run, and what it sees again is made neutral.
        let unseen = &F::Element::RAMP[remainder.len()..][..LANES];
        let vector = per_lane(|lane| neutral ^ ((neutral ^ last[lane]) & unseen[lane]));
        parts = fold.join_parts::<S>(parts, fold.parts(simd, vector, neutrals, run.len() - LANES));
    }
    fold.across::<S>(parts)
}

#[inline(always)]
fn join_group<S: Simd, F: VectorFold>(fold: F, at: impl Fn(usize) -> F::Parts<S>) -> F::Parts<S> {
    match F::GROUP {
        1 => at(0),
        2 => fold.join_parts::<S>(at(0), at(1)),
        _ => {
            let low = fold.join_parts::<S>(at(0), at(1));
            fold.join_parts::<S>(low, fold.join_parts::<S>(at(2), at(3)))
        }
    }
}

/// The elements of neighbouring totals are adjacent, and there is a vector of totals at least.
#[inline(always)]
fn columns<S: Simd, F: VectorFold>(
    simd: S,
    fold: F,
    block: Block<'_>,
    data: &[F::Element],
    totals: &mut [F::Total],
) {
    let (width, stride) = (totals.len(), block.depth_stride);
    let mut line = 0;
    while line < block.depth {
        let (start, len) = (block.start + line, F::COLUMN_RUN.min(block.depth - line));
        let mut column = 0;
        while column < width {
            // The last vector steps back to end at the edge, and merges only the lanes that are new.
            let at = column.min(width - LANES);
            let data = &data[line * stride + at..];
            let first = vector_at(data, 0);
            let neutrals = per_lane(|lane| fold.neutral(first[lane]));
            let parts = column_parts(simd, fold, neutrals, data, stride, len);
            let news = per_lane(
                #[inline(always)]
                |lane| fold.total(parts[lane], Run { neutral: neutrals[lane], start, len }),
            );
            if let Some(totals) = totals[column..].first_chunk_mut::<LANES>() {
                *totals = per_lane(
                    #[inline(always)]
                    |lane| fold.merge(totals[lane], news[lane]),
                );
            } else {
                for (total, &new) in zip(&mut totals[column..], &news[column - at..]) {
                    *total = fold.merge(*total, new);
                }
            }
            column += LANES;
        }
        line += len;
    }
}

#[inline(always)]
fn column_parts<S: Simd, F: VectorFold>(
    simd: S,
    fold: F,
    neutrals: Elements<F>,
    data: &[F::Element],
    stride: usize,
    len: usize,
) -> [F::Part; LANES] {
    let mut parts = fold.parts(simd, neutrals, neutrals, 0);
    let mut line = 0;
    while line + F::GROUP <= len {
        let tree = join_group::<S, F>(
            fold,
            #[inline(always)]
            |index| {
                fold.parts(simd, vector_at(data, (line + index) * stride), neutrals, line + index)
            },
        );
        (parts, line) = (fold.join_parts::<S>(parts, tree), line + F::GROUP);
    }
    while F::GROUP > 1 && line < len {
        let single = fold.parts(simd, vector_at(data, line * stride), neutrals, line);
        (parts, line) = (fold.join_parts::<S>(parts, single), line + 1);
    }
    fold.each::<S>(parts)
}

#[inline(always)]
fn vector_at<E: Word>(data: &[E], at: usize) -> [E; LANES] {
    // Put so, it is one comparison for each load.
    assert!(data.len() >= LANES && at <= data.len() - LANES);
    *data[at..].first_chunk().expect("the length was checked")
}

/// Any strides.
#[inline(never)]
fn singly<F: Fold>(fold: F, block: Block<'_>, data: &[F::Element], totals: &mut [F::Total]) {
    let mut line = 0;
    while line < block.depth {
        let (start, len) = (block.start + line, F::COLUMN_RUN.min(block.depth - line));
        for (column, total) in totals.iter_mut().enumerate() {
            let at = line * block.depth_stride + column * block.width_stride;
            let neutral = fold.neutral(data[at]);
            let mut part = fold.part(data[at], neutral, 0);
            for position in 1..len {
                let element = data[at + position * block.depth_stride];
                part = fold.join(part, fold.part(element, neutral, position));
            }
            *total = fold.merge(*total, fold.total(part, Run { neutral, start, len }));
        }
        line += len;
    }
}
