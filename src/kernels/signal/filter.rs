//! Weighted sums of rows, for resizing through a filter.

use core::iter::zip;
use core::ops::{Add, Mul};

use bytemuck::Pod;

use crate::DType;
use crate::kernels::real::vectorized;
use crate::simd::LANES;

/// What pixels are summed in: a float, or `i32` for `u8` in fixed point.
pub(crate) trait Pixel: DType + Pod + Add<Output = Self> + Mul<Output = Self> {
    #[inline(always)]
    fn plus_product(self, term: Self, weight: Self) -> Self {
        self + term * weight
    }

    /// Makes sums the values that they stand for, if the weights have so many `bits` after the point.
    fn settle(_sums: &mut [Self], _bits: u32) {}
}

impl Pixel for f32 {}

impl Pixel for f64 {}

impl Pixel for i32 {
    /// It wraps only for factors that have nothing to do with the sizes.
    #[inline(always)]
    fn plus_product(self, term: Self, weight: Self) -> Self {
        self.wrapping_add(term.wrapping_mul(weight))
    }

    fn settle(sums: &mut [Self], bits: u32) {
        let half = 1 << bits >> 1;
        vectorized!(
            i32,
            sums.iter_mut().for_each(|sum| *sum = (sum.wrapping_add(half) >> bits).clamp(0, 255))
        );
    }
}

/// Adds to each of the `sums` a vector of `terms` for each of the `weights`, in their order. The
/// first is at the sum's own index, and each of the others is `step` further.
#[inline(always)]
pub(crate) fn weigh<T: Pixel>(
    sums: &mut [[T; LANES]],
    terms: &[[T; LANES]],
    step: usize,
    weights: &[T],
) {
    for (index, place) in sums.iter_mut().enumerate() {
        let mut sum = *place;
        for (tap, &weight) in weights.iter().enumerate() {
            for (sum, &term) in zip(&mut sum, &terms[index + tap * step]) {
                *sum = sum.plus_product(term, weight);
            }
        }
        *place = sum;
    }
}
