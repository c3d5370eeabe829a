//! Any fold, behind the one interface.

use core::iter::zip;

use bytemuck::{cast_slice, cast_slice_mut};

use super::fold::Fold;
use super::{Block, Reducer, TOTAL_BYTES, Traits};
use crate::simd::dispatch;

impl<F: Fold> Reducer for F {
    fn traits(&self) -> &'static Traits {
        const {
            assert!(size_of::<F::Total>() <= TOTAL_BYTES);
            &Traits {
                element_bytes: size_of::<F::Element>(),
                total_bytes: size_of::<F::Total>(),
                is_positional: F::IS_POSITIONAL,
                is_quartered: F::IS_QUARTERED,
                cost: F::COST,
                shortest_row: F::SHORTEST_ROW,
                starts_as_zeros: F::STARTS_AS_ZEROS,
            }
        }
    }

    fn clear(&self, totals: &mut [u8]) {
        // The C library zeroes with the widest stores that the CPU has.
        if F::STARTS_AS_ZEROS {
            totals.fill(0);
        } else {
            cast_slice_mut(totals).fill(F::EMPTY);
        }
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
