//! A softmax that takes its scores a block at a time.
//!
//! ```text
//! for each block:
//!     top    = max(top, the block's scores)
//!     factor = exp(the top before - top)
//!     scores = exp(scores - top)
//!     sum    = sum * factor + the sum of the scores
//!     totals = totals * factor + scores · values
//! results = totals / sum
//! ```

use core::iter::zip;

use super::{Arrangement, FEW_QUERIES, Lanes};
use crate::kernels::product::{Epilogue, PerColumn};
use crate::simd::{F32, LANES, Shuffle, Simd, dispatch};

/// The state of some queries, in a vector for each of their rows or for each sixteen of their lanes.
pub(crate) struct Softmax {
    arrangement: Arrangement,
    /// Never -inf, which would make NaN of a hidden score. Never NaN either: that shows in the sum.
    tops: [Lanes; FEW_QUERIES],
    /// A row's sum is spread over its lanes until the end.
    sums: [Lanes; FEW_QUERIES],
    factors: [Lanes; FEW_QUERIES],
    has_totals: bool,
}

impl Softmax {
    #[inline]
    pub fn new(arrangement: Arrangement) -> Self {
        let (tops, zeros) = ([[f32::MIN; LANES]; FEW_QUERIES], [[0.0; LANES]; FEW_QUERIES]);
        Self { arrangement, tops, sums: zeros, factors: zeros, has_totals: false }
    }

    /// Turns the `scores` of `keys` keys into weights. Says how `totals` are to take the product of
    /// those with the values.
    pub fn weigh(
        &mut self,
        scores: &mut [Lanes],
        keys: usize,
        totals: &mut [Lanes],
    ) -> Epilogue<'_> {
        let update = match self.arrangement {
            Arrangement::Rows { queries } => {
                dispatch!(|simd| self.weigh_rows(simd, queries, scores, keys, totals));
                Epilogue::ADD
            }
            Arrangement::Lanes { vectors } => {
                dispatch!(|simd| self.weigh_lanes(simd, vectors, scores));
                Epilogue { factor: PerColumn::Each(&self.factors), ..Epilogue::ADD }
            }
        };
        if core::mem::replace(&mut self.has_totals, true) { update } else { Epilogue::SET }
    }

    #[inline(always)]
    fn weigh_lanes<S: Simd>(&mut self, simd: S, vectors: usize, scores: &mut [Lanes]) {
        for slot in 0..vectors {
            let top = self.raise(simd, slot, &scores[slot..], vectors);
            self.exponentiate(slot, top, &mut scores[slot..], vectors);
        }
    }

    #[inline(always)]
    fn weigh_rows<S: Simd>(
        &mut self,
        simd: S,
        queries: usize,
        scores: &mut [Lanes],
        keys: usize,
        totals: &mut [Lanes],
    ) {
        let (pitch, width) = (keys.div_ceil(LANES), totals.len() / queries);
        let rows = zip(scores.chunks_exact_mut(pitch), totals.chunks_exact_mut(width));
        for (slot, (scores, totals)) in rows.enumerate() {
            let (last, hidden) = (&mut scores[pitch - 1], F32::splat(simd, f32::NEG_INFINITY));
            *last = F32::from_array(simd, *last).splice((keys - 1) % LANES + 1, hidden).to_array();
            let top = self.raise(simd, slot, scores, 1).across(
                #[inline(always)]
                |a, b| a.greatest(b),
            );
            let factor = self.exponentiate(slot, top, scores, 1);
            for total in totals {
                *total = (F32::from_array(simd, *total) * factor).to_array();
            }
        }
    }

    /// The greatest of a slot's top and of every `step`th vector of `scores`.
    #[inline(always)]
    fn raise<S: Simd>(&self, simd: S, slot: usize, scores: &[Lanes], step: usize) -> F32<S> {
        let (mut top, mut at) = (F32::from_array(simd, self.tops[slot]), 0);
        while let Some(&lanes) = scores.get(at) {
            top = F32::from_array(simd, lanes).max(top);
            at += step;
        }
        top
    }

    /// Turns every `step`th vector of `scores` into weights under a new `top`, and gives the factor.
    #[inline(always)]
    fn exponentiate<S: Simd>(
        &mut self,
        slot: usize,
        top: F32<S>,
        scores: &mut [Lanes],
        step: usize,
    ) -> F32<S> {
        let simd = top.simd();
        let factor = (F32::from_array(simd, self.tops[slot]) - top).exp_nonpositive();
        let (mut sum, mut at) = (F32::splat(simd, 0.0), 0);
        while let Some(lanes) = scores.get_mut(at) {
            let weights = (F32::from_array(simd, *lanes) - top).exp_nonpositive();
            (*lanes, sum) = (weights.to_array(), sum + weights);
            at += step;
        }
        self.sums[slot] = F32::from_array(simd, self.sums[slot]).mul_add(factor, sum).to_array();
        (self.tops[slot], self.factors[slot]) = (top.to_array(), factor.to_array());
        factor
    }

    /// Whether each of the first `queries` has had a score above `bound`.
    pub fn all_exceed(&self, queries: usize, bound: f32) -> bool {
        let lanes = match self.arrangement {
            Arrangement::Rows { .. } => queries * LANES,
            Arrangement::Lanes { .. } => queries,
        };
        self.tops.as_flattened()[..lanes].iter().all(|&top| top > bound)
    }

    /// Turns `totals` into results, which are zeros for a query that saw no key.
    pub fn finish(&self, totals: &mut [Lanes]) {
        let (slots, spacing, step) = match self.arrangement {
            Arrangement::Rows { queries } => (queries, totals.len() / queries, 1),
            Arrangement::Lanes { vectors } => (vectors, 1, vectors),
        };
        let count = totals.len() / slots;
        dispatch!(|simd| for slot in 0..slots {
            let (mut sum, zero) = (F32::from_array(simd, self.sums[slot]), F32::splat(simd, 0.0));
            if let Arrangement::Rows { .. } = self.arrangement {
                sum = F32::splat(simd, sum.reduce_sum());
            }
            let (is_blind, factor) = (sum.eq(zero), sum.recip());
            for index in 0..count {
                let total = &mut totals[slot * spacing + index * step];
                *total = is_blind.select(zero, F32::from_array(simd, *total) * factor).to_array();
            }
        });
    }
}
