//! Variances and means.

use core::iter::zip;
use core::marker::PhantomData;

use bytemuck::cast_slice_mut;

use super::block::Block;
use super::fold::{FloatBits, Fold, Run, TILE_BYTES, per_lane};
use super::vector_fold::{Elements, VectorFold};
use super::vector_loops;
use crate::kernels::with_zeros;
use crate::simd::{F64, LANES, Simd};

/// One pass, in `f64`. A run sums the distances from its first element and their squares, so a
/// large mean cancels before anything is rounded. Runs are merged by Chan's formula.
#[derive(Clone, Copy)]
pub(crate) struct Moments<E>(pub PhantomData<E>);

impl<E: FloatBits> Moments<E> {
    /// Distances from the first element of a run can be far larger than those from its mean, and
    /// their squares overflow an `f64` where the variance does not. A total that did is made again
    /// an element at a time, which is Welford's method.
    #[inline(never)]
    fn run_and_mend(self, block: &Block<'_>, data: &[E], totals: &mut [[f64; 3]]) {
        with_zeros::<TILE_BYTES, _>(size_of_val(totals), |buffer| {
            let before = cast_slice_mut(buffer);
            before.copy_from_slice(totals);
            vector_loops::run(self, block, data, totals);
            for (index, (total, &before)) in zip(totals, &*before).enumerate() {
                if total[2].is_finite() {
                    continue;
                }
                let (group, column) = (index / block.width, index % block.width);
                let data = &data[group * block.group_stride + column * block.width_stride..];
                let again = (0..block.depth).fold(before, |sofar, line| {
                    self.merge(sofar, [1.0, data[line * block.depth_stride].to_f64(), 0.0])
                });
                if again[1].is_finite() {
                    *total = again;
                }
            }
        });
    }
}

impl<E: FloatBits> Fold for Moments<E> {
    type Element = E;
    type Part = (f64, f64);
    /// The count, the mean, and the sum of squared distances from the mean.
    type Total = [f64; 3];
    type Value = f64;

    const EMPTY: [f64; 3] = [0.0; 3];
    const COLUMN_RUN: usize = 64;
    const COST: usize = 8;
    const SHORTEST_ROW: usize = vector_loops::shortest_row(size_of::<E>());

    #[inline(always)]
    fn run(self, block: &Block<'_>, data: &[E], totals: &mut [[f64; 3]]) {
        if size_of::<E>() == size_of::<f64>() {
            self.run_and_mend(block, data, totals);
        } else {
            vector_loops::run(self, block, data, totals);
        }
    }

    #[inline(always)]
    fn neutral(self, first: E) -> E {
        if first.to_f64().is_finite() { first } else { E::wrap(0) }
    }

    #[inline(always)]
    fn part(self, element: E, origin: E, _: usize) -> (f64, f64) {
        let distance = element.to_f64() - origin.to_f64();
        (distance, distance * distance)
    }

    #[inline(always)]
    fn join(self, earlier: (f64, f64), later: (f64, f64)) -> (f64, f64) {
        (earlier.0 + later.0, earlier.1 + later.1)
    }

    #[inline(always)]
    fn total(self, (sum, squares): (f64, f64), run: Run<E>) -> [f64; 3] {
        let count = f64::from(run.len as u32);
        let shift = sum / count;
        // Squares that overflowed stay infinite, which subtracting would make NaN.
        [count, run.neutral.to_f64() + shift, squares - (sum * shift).min(f64::MAX)]
    }

    #[inline(always)]
    fn merge(self, earlier: [f64; 3], later: [f64; 3]) -> [f64; 3] {
        let ([a_count, a_mean, a_squares], [b_count, b_mean, b_squares]) = (earlier, later);
        let (count, gap) = (a_count + b_count, b_mean - a_mean);
        let weight = b_count / if count > 0.0 { count } else { 1.0 };
        let shift = gap * weight;
        // An infinite mean stays so.
        let weighted = a_mean * (1.0 - weight) + b_mean * weight;
        [
            count,
            if gap.is_finite() { a_mean + shift } else { weighted },
            a_squares + b_squares + shift * a_count * gap,
        ]
    }

    #[inline(always)]
    fn value(self, [count, mean, squares]: [f64; 3], divisor: f64) -> f64 {
        if count > 0.0 && mean.is_finite() { squares / divisor } else { f64::NAN }
    }

    #[inline(always)]
    fn extra(self, [count, mean, _]: [f64; 3]) -> u64 {
        (if count > 0.0 { mean } else { f64::NAN }).to_bits()
    }
}

impl<E: FloatBits> VectorFold for Moments<E> {
    type Parts<S: Simd> = (F64<S>, F64<S>);

    const CHAINS: usize = 1;

    #[inline(always)]
    fn parts<S: Simd>(
        self,
        simd: S,
        elements: Elements<Self>,
        origins: Elements<Self>,
        _: usize,
    ) -> Self::Parts<S> {
        let distances = E::to_lanes(simd, elements) - E::to_lanes(simd, origins);
        (distances, distances * distances)
    }

    #[inline(always)]
    fn join_parts<S: Simd>(self, earlier: Self::Parts<S>, later: Self::Parts<S>) -> Self::Parts<S> {
        (earlier.0 + later.0, earlier.1 + later.1)
    }

    #[inline(always)]
    fn to_array<S: Simd>(self, (sums, squares): Self::Parts<S>) -> [(f64, f64); LANES] {
        let (sums, squares) = (sums.to_array(), squares.to_array());
        per_lane(|lane| (sums[lane], squares[lane]))
    }
}
