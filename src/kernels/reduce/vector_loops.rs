//! Loops along rows and down columns, for folds that the compiler cannot vectorise by itself.

use core::hint::black_box;
use core::iter::zip;

use bytemuck::Zeroable;

use super::fold::{Fold, Run, per_lane};
use super::plain_loops::singly;
use super::{Block, SHORT_ROW};
use crate::simd::{LANES, Shuffle, Simd, dispatch, prefetch};

/// The hardware's own prefetching stops at the end of a page.
const PAGE_BYTES: usize = 4096;
/// Columns that span no more than this are likely to be in a cache.
const CACHED_BYTES: usize = 2 << 20;

/// The elements of a vector.
pub(crate) type Elements<F> = [<F as Fold>::Element; LANES];

/// A fold's first stage, for a vector of parts.
pub(crate) trait VectorFold: Fold {
    type Parts<S: Simd>: Shuffle;

    /// How many vectors of a row are joined as a tree: 1, 2 or 8. More hide the latency of a
    /// join and round less, but take more registers.
    const GROUP: usize = 8;
    /// The length of a run down a column that is in a cache.
    const CACHED_COLUMN_RUN: usize = 32;

    fn parts<S: Simd>(
        self,
        simd: S,
        elements: Elements<Self>,
        neutrals: Elements<Self>,
        position: usize,
    ) -> Self::Parts<S>;
    fn join_parts<S: Simd>(self, earlier: Self::Parts<S>, later: Self::Parts<S>) -> Self::Parts<S>;
    fn to_array<S: Simd>(self, parts: Self::Parts<S>) -> [Self::Part; LANES];

    /// Two joins, of which only one waits for `first`.
    #[inline(always)]
    fn join_three<S: Simd>(
        self,
        first: Self::Parts<S>,
        second: Self::Parts<S>,
        third: Self::Parts<S>,
    ) -> Self::Parts<S> {
        self.join_parts::<S>(first, self.join_parts::<S>(second, third))
    }

    /// `first`, and then the eight that `at` gives.
    #[inline(always)]
    fn join_nine<S: Simd>(
        self,
        first: Self::Parts<S>,
        at: impl Fn(usize) -> Self::Parts<S>,
    ) -> Self::Parts<S> {
        let five = self.join_three::<S>(self.join_three::<S>(at(0), at(1), at(2)), at(3), at(4));
        self.join_three::<S>(first, five, self.join_three::<S>(at(5), at(6), at(7)))
    }

    /// `parts`, had each lane been one position after the last, as it is in a row.
    #[inline(always)]
    fn staggered<S: Simd>(self, parts: Self::Parts<S>) -> Self::Parts<S> {
        parts
    }

    /// [`Self::join_parts`], where either may be the earlier.
    #[inline(always)]
    fn join_lanes<S: Simd>(self, a: Self::Parts<S>, b: Self::Parts<S>) -> Self::Parts<S> {
        self.join_parts::<S>(a, b)
    }

    /// The part of a row, from those of its lanes.
    #[inline(always)]
    fn across<S: Simd>(self, parts: Self::Parts<S>) -> Self::Part {
        let joined = self.staggered::<S>(parts).across(
            #[inline(always)]
            |a, b| self.join_lanes::<S>(a, b),
        );
        self.to_array::<S>(joined)[0]
    }
}

#[inline(always)]
pub(super) fn run<F: VectorFold>(
    fold: F,
    block: &Block<'_>,
    data: &[F::Element],
    totals: &mut [F::Total],
) {
    let is_wide = block.width >= LANES;
    if is_wide && block.width_stride == 1 {
        dispatch!(|simd| for (data, totals) in block.groups(data, totals) {
            columns(simd, fold, *block, data, totals);
        });
    } else if is_wide && block.depth_stride == 1 && block.depth <= SHORT_ROW {
        dispatch!(|simd| for (data, totals) in block.groups(data, totals) {
            short_rows(simd, fold, *block, data, totals);
        });
    } else if block.depth_stride == 1 && block.depth >= LANES {
        dispatch!(|simd| for (data, totals) in block.groups(data, totals) {
            rows(simd, fold, *block, data, totals);
        });
    } else {
        singly(fold, block, data, totals);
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
    let neutrals = [fold.neutral(run[0]); LANES];
    let nothing = fold.parts(simd, neutrals, neutrals, 0);
    let (vectors, remainder) = run.as_chunks();
    let groups = vectors.chunks_exact(F::GROUP);
    let (singles, mut parts, mut position) = (groups.remainder(), nothing, 0);
    for group in groups {
        prefetch(group, PAGE_BYTES);
        parts = join_group::<S, F>(
            fold,
            parts,
            #[inline(always)]
            |index| fold.parts(simd, group[index], neutrals, position + index * LANES),
        );
        position += F::GROUP * LANES;
    }
    for &vector in singles {
        parts = fold.join_parts::<S>(parts, fold.parts(simd, vector, neutrals, position));
        position += LANES;
    }
    if let (1.., Some(&last)) = (remainder.len(), run.last_chunk()) {
        // The last vector steps back to end with the run, and drops what it sees again.
        let last = fold.parts(simd, last, neutrals, run.len() - LANES);
        parts = fold.join_parts::<S>(parts, nothing.splice(LANES - remainder.len(), last));
    }
    fold.across::<S>(parts)
}

#[inline(always)]
fn join_group<S: Simd, F: VectorFold>(
    fold: F,
    parts: F::Parts<S>,
    at: impl Fn(usize) -> F::Parts<S>,
) -> F::Parts<S> {
    match F::GROUP {
        1 => fold.join_parts::<S>(parts, at(0)),
        2 => fold.join_three::<S>(parts, at(0), at(1)),
        _ => fold.join_nine::<S>(parts, at),
    }
}

/// Each total's elements are adjacent but few, so the lanes of sixteen rows are joined together.
#[inline(always)]
fn short_rows<S: Simd, F: VectorFold>(
    simd: S,
    fold: F,
    block: Block<'_>,
    data: &[F::Element],
    totals: &mut [F::Total],
) {
    let (len, zeros) = (block.depth, <Elements<F>>::zeroed());
    // The last vector of a row reads on into the next, and has at least one lane of its own.
    let last = (len - 1) / LANES * LANES;
    let (mut batch, mut neutrals) = ([fold.parts(simd, zeros, zeros, 0); LANES], zeros);
    let mut padded = [zeros; SHORT_ROW / LANES];
    let mut done = 0;
    while done < totals.len() {
        let first = done.min(totals.len() - LANES);
        let mut at = first * block.width_stride;
        for (slot, neutral) in zip(&mut batch, &mut neutrals) {
            let row = match data.get(at..at + last + LANES) {
                Some(row) => row,
                None => &pad(&data[at..], padded.as_flattened_mut())[..last + LANES],
            };
            *neutral = fold.neutral(row[0]);
            let neutrals = [*neutral; LANES];
            let nothing = fold.parts(simd, neutrals, neutrals, 0);
            let (mut parts, mut position) = (nothing, 0);
            while position < last {
                let next = fold.parts(simd, vector_at(row, position), neutrals, position);
                (parts, position) = (fold.join_parts::<S>(parts, next), position + LANES);
            }
            let rest = fold.parts(simd, vector_at(row, last), neutrals, last);
            *slot =
                fold.staggered::<S>(fold.join_parts::<S>(parts, rest.splice(len - last, nothing)));
            at += block.width_stride;
        }
        // Each step halves the lanes of the rows in two vectors. Later steps read the results.
        for step in 0..LANES - 1 {
            let (evens, odds) = batch[2 * step % LANES].unzip(batch[(2 * step + 1) % LANES]);
            batch[step] = fold.join_lanes::<S>(evens, odds);
        }
        let parts = fold.to_array::<S>(batch[LANES - 2]);
        merge_vector(fold, &mut totals[done..], parts, neutrals, block.start, len);
        done += LANES;
    }
}

#[cold]
#[inline(never)]
fn pad<'a, E: Copy>(end: &[E], padded: &'a mut [E]) -> &'a [E] {
    padded[..end.len()].copy_from_slice(end);
    padded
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
    // Longer runs merge less often, but are more streams than memory serves well.
    let is_cached = block.depth * stride * size_of::<F::Element>() <= CACHED_BYTES;
    // With a bound in sight, the compiler unrolls a run and keeps its many pointers on the stack.
    let longest =
        black_box(if is_cached { F::COLUMN_RUN.max(F::CACHED_COLUMN_RUN) } else { F::COLUMN_RUN });
    let mut line = 0;
    while line < block.depth {
        let (start, len) = (block.start + line, longest.min(block.depth - line));
        let (data, mut done) = (&data[line * stride..], 0);
        // Four cache lines of each line at a time are read faster than one.
        while F::GROUP == 8 && S::REGISTERS >= 8 && done + 4 * LANES <= width {
            strip::<S, F, 4>(simd, fold, &data[done..], stride, &mut totals[done..], start, len);
            done += 4 * LANES;
        }
        while done < width {
            let data = &data[done.min(width - LANES)..];
            strip::<S, F, 1>(simd, fold, data, stride, &mut totals[done..], start, len);
            done += LANES;
        }
        line += len;
    }
}

/// A run of `len` lines of `N` vectors, the first line being at position `start`.
#[inline(always)]
fn strip<S: Simd, F: VectorFold, const N: usize>(
    simd: S,
    fold: F,
    data: &[F::Element],
    stride: usize,
    totals: &mut [F::Total],
    start: usize,
    len: usize,
) {
    let (first, zeros) = (&data[..N * LANES], <Elements<F>>::zeroed());
    let (mut neutrals, mut parts) = ([zeros; N], [fold.parts(simd, zeros, zeros, 0); N]);
    unrolled::<N>(
        #[inline(always)]
        |index| {
            let vector = vector_at(first, index * LANES);
            neutrals[index] = per_lane(|lane| fold.neutral(vector[lane]));
            parts[index] = fold.parts(simd, vector, neutrals[index], 0);
        },
    );
    // Checked against this, a line takes one comparison.
    let last = data.len() - N * LANES;
    let line = |position: usize| {
        assert!(position * stride <= last);
        &data[position * stride..][..N * LANES]
    };
    let mut position = 1;
    while F::GROUP > 1 && position + 1 < len {
        let (upper, lower) = (line(position), line(position + 1));
        unrolled::<N>(
            #[inline(always)]
            |index| {
                let (at, neutrals) = (index * LANES, neutrals[index]);
                let second = fold.parts(simd, vector_at(upper, at), neutrals, position);
                let third = fold.parts(simd, vector_at(lower, at), neutrals, position + 1);
                parts[index] = fold.join_three::<S>(parts[index], second, third);
            },
        );
        position += 2;
    }
    while position < len {
        let line = line(position);
        unrolled::<N>(
            #[inline(always)]
            |index| {
                let next =
                    fold.parts(simd, vector_at(line, index * LANES), neutrals[index], position);
                parts[index] = fold.join_parts::<S>(parts[index], next);
            },
        );
        position = if F::GROUP > 1 { len } else { position + 1 };
    }
    let totals = if N > 1 { &mut totals[..N * LANES] } else { totals };
    unrolled::<N>(
        #[inline(always)]
        |index| {
            let parts = fold.to_array::<S>(parts[index]);
            merge_vector(fold, &mut totals[index * LANES..], parts, neutrals[index], start, len);
        },
    );
}

/// A loop of one or four steps, which the compiler would otherwise vectorise across, with gathers.
#[inline(always)]
fn unrolled<const N: usize>(mut step: impl FnMut(usize)) {
    step(0);
    if N == 4 {
        step(1);
        step(2);
        step(3);
    }
}

/// Merges sixteen runs into the first of `totals`. If fewer are left, the vector has stepped back
/// to end with them, and only its last lanes are new.
#[inline(always)]
fn merge_vector<F: Fold>(
    fold: F,
    totals: &mut [F::Total],
    parts: [F::Part; LANES],
    neutrals: Elements<F>,
    start: usize,
    len: usize,
) {
    #[inline(never)]
    fn merge_last<F: Fold>(fold: F, totals: &mut [F::Total], news: [F::Total; LANES]) {
        for (total, &new) in zip(totals.iter_mut().rev(), news.iter().rev()) {
            *total = fold.merge(*total, new);
        }
    }

    let news = per_lane(
        #[inline(always)]
        |lane| fold.total(parts[lane], Run { neutral: neutrals[lane], start, len }),
    );
    match totals.first_chunk_mut::<LANES>() {
        Some(totals) => {
            let old = *totals;
            *totals = per_lane(
                #[inline(always)]
                |lane| fold.merge(old[lane], news[lane]),
            );
        }
        None => merge_last(fold, totals, news),
    }
}

#[inline(always)]
fn vector_at<E: Copy>(data: &[E], at: usize) -> [E; LANES] {
    *data[at..].first_chunk().expect("the callers leave room for a vector")
}
