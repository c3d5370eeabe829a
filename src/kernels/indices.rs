//! Checking runs of indices.

use crate::simd::dispatch;

/// Whether each of the `indices` is from `min` to `max`.
pub(crate) fn are_within<T: Copy + Into<i64>>(indices: &[T], [min, max]: [i64; 2]) -> bool {
    // Negative unless the index is inside, which needs no comparison of 64-bit lanes.
    let margin = |index: T| index.into().wrapping_sub(min) | max.wrapping_sub(index.into());
    dispatch!(|_simd| indices.iter().fold(0, |all, &index| all | margin(index))) >= 0
}
