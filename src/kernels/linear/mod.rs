//! Products of activations with narrow weights, a strip of the output's columns at a time.

mod codes;
pub(crate) mod dots;
pub(crate) mod packed;
pub(crate) mod row_major;

use core::iter::zip;

pub(crate) use self::codes::{NIBBLE_OFFSET, NIBBLES};
use crate::simd::{F32, LANES, dispatch};

/// The vectors that lie side by side in a strip.
pub(crate) const VECTORS: usize = 2;
/// The columns of a strip.
pub(crate) const STRIP: usize = VECTORS * LANES;

/// One row of a strip.
pub(crate) type Sums = [[f32; LANES]; VECTORS];

/// Multiplies each row by `scales`, and then adds `biases`.
pub(crate) fn scale_and_shift(rows: &mut [Sums], scales: &Sums, biases: &Sums) {
    dispatch!(|simd| for row in &mut *rows {
        for (sums, (&scales, &biases)) in zip(row, zip(scales, biases)) {
            let scaled = F32::from_array(simd, *sums) * F32::from_array(simd, scales);
            *sums = (scaled + F32::from_array(simd, biases)).to_array();
        }
    });
}
