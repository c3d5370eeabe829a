//! Products of activations with narrow weights, a strip of the output's columns at a time.

mod codes;
pub(crate) mod dots;
pub(crate) mod packed;
pub(crate) mod row_major;

use core::iter::zip;

pub(crate) use self::codes::{NIBBLE_OFFSET, NIBBLES};
use crate::simd::{LANES, dispatch};

/// The vectors that lie side by side in a strip.
pub(crate) const VECTORS: usize = 2;
/// The columns of a strip.
pub(crate) const STRIP: usize = VECTORS * LANES;

/// One row of a strip.
pub(crate) type Sums = [[f32; LANES]; VECTORS];

/// Multiplies each row by `scales`, and then adds `biases`.
pub(crate) fn scale_and_shift(rows: &mut [Sums], scales: &Sums, biases: &Sums) {
    dispatch!(|_simd| for row in &mut *rows {
        let factors = zip(scales.as_flattened(), biases.as_flattened());
        for (sum, (scale, bias)) in zip(row.as_flattened_mut(), factors) {
            *sum = *sum * scale + bias;
        }
    });
}
