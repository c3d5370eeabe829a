//! Vector loops for totals whose elements are adjacent.

use core::iter::zip;

use bytemuck::Zeroable;

use super::Block;
use super::fold::Run;
use super::vector_loops::{Elements, VectorFold, merge_vector, unrolled, vector_at};
use crate::simd::{LANES, Mask, Shuffle, Simd, prefetch};

/// The hardware's own prefetching stops at the end of a page.
const PAGE_BYTES: usize = 4096;
/// A run this long is worth one more vector, so that no load straddles two cache lines.
const WORTH_ALIGNING: usize = 8 * LANES;

/// For rows that fill a vector at least.
#[inline(always)]
pub(super) fn rows<S: Simd, F: VectorFold>(
    simd: S,
    fold: F,
    block: Block<'_>,
    data: &[F::Element],
    totals: &mut [F::Total],
) {
    for (row, total) in totals.iter_mut().enumerate() {
        let mut done = 0;
        while done < block.depth {
            let (at, len) = (row * block.width_stride + done, F::ROW_RUN.min(block.depth - done));
            let run = Run { neutral: fold.neutral(data[at]), start: block.start + done, len };
            *total = fold.merge(*total, fold.total(row_part(simd, fold, data, at, run), run));
            done += len;
        }
    }
}

/// The part of the run that starts `at` an element of `data`.
///
/// Vectors start at cache lines, which doubles their speed beyond the first cache. That only
/// rotates the lanes of the chains, so the result does not depend on where the run lies.
#[inline(always)]
fn row_part<S: Simd, F: VectorFold>(
    simd: S,
    fold: F,
    data: &[F::Element],
    at: usize,
    run: Run<F::Element>,
) -> F::Part {
    let neutrals = [run.neutral; LANES];
    let nothing = fold.parts(simd, neutrals, neutrals, 0);
    let mut chains = Chains::<S, F> { fold, parts: [nothing; 4], numbers: Mask::all(simd) };
    let skew = (data.as_ptr().addr() / size_of::<F::Element>() + at) % LANES;
    let mut position = 0;
    if skew > 0 && skew <= at && run.len >= WORTH_ALIGNING {
        let first = fold.parts(simd, vector_at(data, at - skew), neutrals, skew.wrapping_neg());
        chains.add(nothing.splice(skew, first));
        position = LANES - skew;
    }
    let (vectors, remainder) = data[at + position..at + run.len].as_chunks();
    let rounds = vectors.chunks_exact(2 * F::CHAINS);
    let singles = rounds.remainder();
    for round in rounds {
        prefetch(round, PAGE_BYTES);
        chains.add_round(
            #[inline(always)]
            |index| fold.parts(simd, round[index], neutrals, position + index * LANES),
        );
        position += 2 * F::CHAINS * LANES;
    }
    for &vector in singles {
        chains.add(fold.parts(simd, vector, neutrals, position));
        position += LANES;
    }
    if !remainder.is_empty() {
        let last = fold.parts(simd, vector_from(data, at + position), neutrals, position);
        chains.add(last.splice(remainder.len(), nothing));
    }
    fold.across(chains.parts, chains.numbers)
}

/// The parts that take turns at the vectors of a row. The first is next.
struct Chains<S: Simd, F: VectorFold> {
    fold: F,
    parts: [F::Parts<S>; 4],
    numbers: Mask<S>,
}

impl<S: Simd, F: VectorFold> Chains<S, F> {
    #[inline(always)]
    fn add(&mut self, next: F::Parts<S>) {
        let [first, second, third, fourth] = self.parts;
        self.parts = [second, third, fourth, first];
        self.parts[F::CHAINS - 1] = self.fold.step(first, next, &mut self.numbers);
    }

    /// Two turns for each chain.
    #[inline(always)]
    fn add_round(&mut self, at: impl Fn(usize) -> F::Parts<S>) {
        unrolled(
            F::CHAINS,
            #[inline(always)]
            |index| {
                let pair = [at(index), at(F::CHAINS + index)];
                self.parts[index] =
                    self.fold.step_twice(self.parts[index], pair, &mut self.numbers);
            },
        );
    }
}

/// For sixteen or more rows of few elements. The lanes of sixteen are joined together.
#[inline(always)]
pub(super) fn short_rows<S: Simd, F: VectorFold>(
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
    let mut done = 0;
    while done < totals.len() {
        let mut at = done.min(totals.len() - LANES) * block.width_stride;
        for (slot, neutral) in zip(&mut batch, &mut neutrals) {
            let row = &data[at..][..=last];
            *neutral = fold.neutral(row[0]);
            let (neutrals, mut numbers) = ([*neutral; LANES], Mask::all(simd));
            let nothing = fold.parts(simd, neutrals, neutrals, 0);
            let mut parts = nothing;
            for (index, &vector) in row[..last].as_chunks().0.iter().enumerate() {
                let next = fold.parts(simd, vector, neutrals, index * LANES);
                parts = fold.step(parts, next, &mut numbers);
            }
            let rest = fold.parts(simd, vector_from(data, at + last), neutrals, last);
            parts = fold.step(parts, rest.splice(len - last, nothing), &mut numbers);
            *slot = fold.staggered::<S>(fold.settle(parts, numbers));
            at += block.width_stride;
        }
        // Each round halves the lanes of the rows in two vectors. Later rounds read the results.
        for round in 0..LANES - 1 {
            let (evens, odds) = batch[2 * round % LANES].unzip(batch[(2 * round + 1) % LANES]);
            batch[round] = fold.join_lanes::<S>(evens, odds);
        }
        let parts = fold.to_array::<S>(batch[LANES - 2]);
        merge_vector(fold, &mut totals[done..], parts, neutrals, block.start, len);
        done += LANES;
    }
}

/// The vector that starts `at` an element of `data`. Lanes past the end repeat earlier elements.
#[inline(always)]
fn vector_from<E: Copy>(data: &[E], at: usize) -> [E; LANES] {
    match data[at..].first_chunk() {
        Some(vector) => *vector,
        None => {
            let last = data.len() - LANES;
            vector_at([vector_at(data, last); 2].as_flattened(), at - last)
        }
    }
}
