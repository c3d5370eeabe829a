//! Folds that the compiler cannot vectorise by itself, and what their loops have in common.

use core::iter::zip;

use super::fold::{Fold, Run, per_lane};
use crate::simd::{LANES, Mask, Shuffle, Simd};

/// The elements of a vector.
pub(crate) type Elements<F> = [<F as Fold>::Element; LANES];

/// A fold's first stage, for a vector of parts.
///
/// The CPU's maximum forgets a NaN at the next element, and putting it back each time is slow. So the
/// loops join by *steps*, which note in a mask, `numbers`, the lanes that have met no NaN, and
/// [`settle`](Self::settle) puts the NaNs back once. For other folds a step is a plain join.
pub(crate) trait VectorFold: Fold {
    type Parts<S: Simd>: Shuffle;

    /// How many vectors of parts take turns along a row: 1, 2 or 4. More hide the latency of a
    /// join and round less, but take more registers.
    const CHAINS: usize = 4;
    /// Whether its steps may lose a NaN, so that parts need a mask beside them.
    const LOSES_NANS: bool = false;

    fn parts<S: Simd>(
        self,
        simd: S,
        elements: Elements<Self>,
        neutrals: Elements<Self>,
        position: usize,
    ) -> Self::Parts<S>;
    fn join_parts<S: Simd>(self, earlier: Self::Parts<S>, later: Self::Parts<S>) -> Self::Parts<S>;
    fn to_array<S: Simd>(self, parts: Self::Parts<S>) -> [Self::Part; LANES];

    /// `known`, less the lanes where a step from `parts` would lose a NaN.
    #[inline(always)]
    fn numbers<S: Simd>(self, _parts: Self::Parts<S>, known: Mask<S>) -> Mask<S> {
        known
    }

    #[inline(always)]
    fn step<S: Simd>(
        self,
        parts: Self::Parts<S>,
        next: Self::Parts<S>,
        _numbers: &mut Mask<S>,
    ) -> Self::Parts<S> {
        self.join_parts::<S>(parts, next)
    }

    /// A step for each of two chains.
    #[inline(always)]
    fn step_both<S: Simd>(
        self,
        parts: [Self::Parts<S>; 2],
        next: [Self::Parts<S>; 2],
        numbers: &mut Mask<S>,
    ) -> [Self::Parts<S>; 2] {
        [self.step(parts[0], next[0], numbers), self.step(parts[1], next[1], numbers)]
    }

    /// Two steps that may join the pair first, and so round less.
    #[inline(always)]
    fn step_by_pair<S: Simd>(
        self,
        parts: Self::Parts<S>,
        [a, b]: [Self::Parts<S>; 2],
        numbers: &mut Mask<S>,
    ) -> Self::Parts<S> {
        self.step(parts, self.join_parts::<S>(a, b), numbers)
    }

    /// `parts`, with the NaNs that its steps lost.
    #[inline(always)]
    fn settle<S: Simd>(self, parts: Self::Parts<S>, _numbers: Mask<S>) -> Self::Parts<S> {
        parts
    }

    /// Adds each lane's index to its position, since along a row the lanes follow one another.
    #[inline(always)]
    fn staggered<S: Simd>(self, parts: Self::Parts<S>) -> Self::Parts<S> {
        parts
    }

    /// [`Self::join_parts`], where either may be the earlier. A swap changes no bit of a number.
    #[inline(always)]
    fn join_lanes<S: Simd>(self, a: Self::Parts<S>, b: Self::Parts<S>) -> Self::Parts<S> {
        self.join_parts::<S>(a, b)
    }

    /// [`Self::join_lanes`] for the results of steps, whose NaNs are known.
    #[inline(always)]
    fn step_lanes<S: Simd>(self, a: Self::Parts<S>, b: Self::Parts<S>) -> Self::Parts<S> {
        self.join_lanes::<S>(a, b)
    }
}

/// A loop of one, two or four steps, written out, or the compiler would vectorise it with gathers.
#[inline(always)]
pub(super) fn unrolled(count: usize, mut step: impl FnMut(usize)) {
    step(0);
    if count > 1 {
        step(1);
    }
    if count > 2 {
        step(2);
        step(3);
    }
}

/// Merges sixteen runs into the first of `totals`. If fewer are left, the vector has stepped back
/// to end with them, and only its last lanes are new.
#[inline(always)]
pub(super) fn merge_vector<F: Fold>(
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
pub(super) fn vector_at<E: Copy>(data: &[E], at: usize) -> [E; LANES] {
    *data[at..].first_chunk().expect("the callers leave room for a vector")
}
