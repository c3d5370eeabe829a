//! Products in the dtypes that few models have: `f64`, integers and complex numbers.
//!
//! Each result is one chain in the order of depth. Nothing is fused, so every CPU is fast at it.

use core::iter::zip;

use bytemuck::{Pod, Zeroable, cast_slice, cast_slice_mut};

use crate::ET_ScalarType as Dtype;
use crate::simd::dispatch;

/// The bytes of a row of the right side and of the sums.
pub(crate) const ROW_BYTES: usize = 256;

/// A number that products are summed in.
trait Number: Pod {
    /// `self + a * b`.
    fn add_product(self, a: Self, b: Self) -> Self;
}

impl Number for f64 {
    #[inline(always)]
    fn add_product(self, a: Self, b: Self) -> Self {
        self + a * b
    }
}

impl Number for i32 {
    #[inline(always)]
    fn add_product(self, a: Self, b: Self) -> Self {
        self.wrapping_add(a.wrapping_mul(b))
    }
}

impl Number for i64 {
    #[inline(always)]
    fn add_product(self, a: Self, b: Self) -> Self {
        self.wrapping_add(a.wrapping_mul(b))
    }
}

impl Number for [f64; 2] {
    #[inline(always)]
    fn add_product(self, [a, b]: Self, [c, d]: Self) -> Self {
        [self[0] + (a * c - b * d), self[1] + (a * d + b * c)]
    }
}

/// `sums += left · right`, in `Double`, `Int`, `Long` or `ComplexDouble`. `left` has no gaps, and
/// only the first `columns` of the others matter.
pub(crate) fn add_products(
    dtype: Dtype,
    left: &[u8],
    right: &[u8],
    sums: &mut [u8],
    columns: usize,
) {
    match dtype {
        Dtype::Double => dispatch!(|_simd| add::<f64, 16>(left, right, sums, columns)),
        Dtype::Int => dispatch!(|_simd| add::<i32, 32>(left, right, sums, columns)),
        Dtype::Long => dispatch!(|_simd| add::<i64, 16>(left, right, sums, columns)),
        _ => dispatch!(|_simd| add::<[f64; 2], 8>(left, right, sums, columns)),
    }
}

/// Works on two rows and `HALF` a row's columns at a time, whose sums the registers can hold.
#[inline(always)]
fn add<T: Number, const HALF: usize>(left: &[u8], right: &[u8], sums: &mut [u8], columns: usize) {
    const { assert!(size_of::<[[T; HALF]; 2]>() == ROW_BYTES) };
    let right: &[[[T; HALF]; 2]] = cast_slice(right);
    let sums: &mut [[[T; HALF]; 2]] = cast_slice_mut(sums);
    let depth = right.len();
    for (rows, sums) in zip(cast_slice::<_, T>(left).chunks(2 * depth), sums.chunks_mut(2)) {
        // A last row on its own is computed twice.
        let (upper, lower, last) = (&rows[..depth], &rows[rows.len() - depth..], sums.len() - 1);
        for half in 0..columns.div_ceil(HALF).min(2) {
            let mut pair = <[[T; HALF]; 2]>::zeroed();
            (pair[0], pair[1]) = (sums[0][half], sums[last][half]);
            for ((&a, &b), factors) in zip(zip(upper, lower), right) {
                for (column, &factor) in factors[half].iter().enumerate() {
                    pair[0][column] = pair[0][column].add_product(a, factor);
                    pair[1][column] = pair[1][column].add_product(b, factor);
                }
            }
            [sums[0][half], sums[last][half]] = pair;
        }
    }
}
