//! Working out a table of places. An index counts `along` an axis of the indexed tensor.

use core::iter::zip;

use crate::simd::{I32, LANES, dispatch};
use crate::tensor::axes::Axis;

/// Sets the places to `first`, and on from there by `step`.
pub(crate) fn fill_evenly(table: &mut [isize], first: isize, step: isize) {
    dispatch!(|_simd| {
        let (mut next, step) = (first, step);
        for place in &mut *table {
            (*place, next) = (next, next + step);
        }
    });
}

/// [`add_indices`] for a run that is worth vectors.
pub(crate) fn add_run<T: Copy + Into<i64>>(indices: &[T], along: Axis<1>, table: &mut [isize]) {
    dispatch!(|_simd| add_indices(indices, along, table));
}

/// Adds the offset of each index, which is on the axis, and counts from its end if negative.
#[inline(always)]
pub(crate) fn add_indices<T: Copy + Into<i64>>(indices: &[T], along: Axis<1>, table: &mut [isize]) {
    let Axis { size, strides: [stride] } = along;
    // Vectors multiply 32 bits by 32 in one step, and few have anything wider.
    if let (Ok(size), Ok(stride)) = (i32::try_from(size), i32::try_from(stride)) {
        for (place, &index) in zip(table, indices) {
            let index = index.into() as i32;
            *place += (index + (index >> 31 & size)) as isize * stride as isize;
        }
    } else {
        for (place, &index) in zip(table, indices) {
            *place += index.into().rem_euclid(size as i64) as isize * stride;
        }
    }
}

/// Adds the offsets of the indices from `first` on, each times `scale`, rounded down and kept on
/// the axis. Both those indices and the axis fit 31 bits.
pub(crate) fn add_scaled(scale: f32, first: usize, along: Axis<1>, table: &mut [isize]) {
    // The largest `f32` that fits.
    const LIMIT: f32 = 2_147_483_520.0;
    const BATCH: usize = 8 * LANES;
    dispatch!(|simd| for (part, first) in zip(table.chunks_mut(BATCH), (first..).step_by(BATCH)) {
        let (mut indices, last) =
            ([[0; LANES]; BATCH / LANES], I32::splat(simd, along.size as i32 - 1));
        for (lanes, first) in zip(&mut indices, (first..first + part.len()).step_by(LANES)) {
            let scaled = (I32::indices(simd) + first as i32).to_f32() * scale;
            *lanes = scaled.at_most(LIMIT).truncate_to_i32().min(last).to_array();
        }
        add_indices(indices.as_flattened(), along, part);
    });
}
