//! Any fold behind one interface, with its totals as bytes.

use core::iter::zip;

use bytemuck::{cast_slice, cast_slice_mut};

use super::block::Block;
use super::fold::{Fold, TOTAL_BYTES};
use crate::simd::dispatch;

/// What a reducer needs and gives.
pub(crate) struct Traits {
    pub element_bytes: usize,
    pub total_bytes: usize,
    /// Whether it must see the elements in their logical order.
    pub is_positional: bool,
    /// The work for an element, in bytes copied or what takes as long.
    pub cost: usize,
    /// Rows of fewer elements are folded sooner if they are first gathered into columns.
    pub shortest_row: usize,
}

/// One kind of reduction of one type of element. All slices are aligned for what they hold.
pub(crate) trait Reducer: Sync {
    fn traits(&self) -> &'static Traits;

    /// Sets `totals` to those of no elements.
    fn clear(&self, totals: &mut [u8]);

    /// Adds `block` to `totals`. How floats round depends on the block's depth and strides,
    /// and on whether it is as wide as a vector, but not on a total's place in it.
    fn fold(&self, block: &Block<'_>, totals: &mut [u8]);

    /// Adds the totals of `other` elements to `totals`.
    fn merge(&self, totals: &mut [u8], other: &[u8]);

    /// Writes the results. Sums and variances are divided by `divisor`.
    fn values(&self, totals: &[u8], divisor: f64, target: &mut [u8]);

    /// Writes the second results: positions as `i64`, and any others as `f64`.
    fn extras(&self, totals: &[u8], target: &mut [u8]);
}

impl<F: Fold> Reducer for F {
    fn traits(&self) -> &'static Traits {
        const {
            assert!(size_of::<F::Total>() <= TOTAL_BYTES);
            &Traits {
                element_bytes: size_of::<F::Element>(),
                total_bytes: size_of::<F::Total>(),
                is_positional: F::IS_POSITIONAL,
                cost: F::COST,
                shortest_row: F::SHORTEST_ROW,
            }
        }
    }

    fn clear(&self, totals: &mut [u8]) {
        cast_slice_mut(totals).fill(F::EMPTY);
    }

    fn fold(&self, block: &Block<'_>, totals: &mut [u8]) {
        self.run(block, cast_slice(block.data), cast_slice_mut(totals));
    }

    fn merge(&self, totals: &mut [u8], other: &[u8]) {
        for (total, &other) in zip(cast_slice_mut(totals), cast_slice(other)) {
            *total = self.merge_either(*total, other);
        }
    }

    fn values(&self, totals: &[u8], divisor: f64, target: &mut [u8]) {
        #[inline(always)]
        fn write<F: Fold>(fold: F, totals: &[F::Total], divisor: f64, values: &mut [F::Value]) {
            for (value, &total) in zip(values, totals) {
                *value = fold.value(total, divisor);
            }
        }
        let (totals, values) = (cast_slice(totals), cast_slice_mut(target));
        dispatch!(|_simd| write(*self, totals, divisor, values));
    }

    fn extras(&self, totals: &[u8], target: &mut [u8]) {
        for (extra, &total) in zip(cast_slice_mut(target), cast_slice(totals)) {
            *extra = self.extra(total);
        }
    }
}
