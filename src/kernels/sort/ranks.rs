//! Ordering short lines, with a lane each, by counting the keys that come before each key.

use crate::simd::{I32, LANES, dispatch};

/// The longest line. The work for an element grows with it.
pub(crate) const LONGEST: usize = 64;

/// For each rank and each line, the index of the element that has it.
pub(crate) type Order = [[u8; LANES]; LONGEST];

/// Fills `order` for `len` rows of `keys`, which are `pitch` apart. A vector is read of each.
pub(crate) fn put_in_order(keys: &[i32], [len, pitch]: [usize; 2], order: &mut Order) {
    dispatch!(|simd| {
        let (zeros, minus_ones) = (I32::splat(simd, 0), I32::splat(simd, -1));
        let row = |index: usize| keys[index * pitch..][..LANES].as_chunks().0[0];
        for index in 0..len {
            // An earlier element comes first unless it is greater, and a later one if it is less.
            let (key, mut rank) =
                (I32::from_array(simd, row(index)), I32::splat(simd, index as i32));
            for earlier in 0..index {
                rank = rank + key.lt(I32::from_array(simd, row(earlier))).select(minus_ones, zeros);
            }
            for later in index + 1..len {
                rank = rank - I32::from_array(simd, row(later)).lt(key).select(minus_ones, zeros);
            }
            for (lane, rank) in rank.to_array().into_iter().enumerate() {
                order[rank as usize % LONGEST][lane] = index as u8;
            }
        }
    });
}
