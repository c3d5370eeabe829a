//! The one loop that moves elements between two sets of strides.

use crate::kernels::plane::Plane;
use crate::tensor::axes::{Axis, Offsets, steps};
use crate::tensor::{Memory, PerAxis};

/// So much of a plane stays in the first cache, with its copy.
const CACHED_BYTES: usize = 8192;
/// Two cache lines, which is what memory fetches at once.
const FETCH_BYTES: usize = 128;

/// Copies a box of elements of `size` bytes, from `origin` in `source` to the start of `target`.
///
/// Each of the `axes`, which come in any order, has the stride of the source and that of the target.
/// The target's are positive, and no size is zero.
///
/// ```text
/// run    = the elements that are adjacent on both sides
/// across = the axis along which runs are adjacent in the target
/// down   = the axis along which they are nearest in the source
/// for each index of the other axes:
///     for each band of `down`: copy the plane of band x across runs
/// ```
#[inline(never)]
pub(crate) fn copy_box(
    source: Memory<'_>,
    origin: isize,
    axes: &[Axis<2>],
    size: usize,
    target: &mut [u8],
) {
    let (mut sorted, mut outer) = (PerAxis::new(), PerAxis::new());
    axes.iter().for_each(|&axis| sorted.insert_by_key(axis, |axis| axis.strides[1] as usize));
    sorted.iter().for_each(|&axis| outer.push_merged(axis));
    let run = outer.pop_if(|axis| axis.strides == [1, 1]).map_or(1, |axis| axis.size);
    let across = outer.pop_if(|axis| axis.strides[1] == run as isize).unwrap_or(Axis::SINGLE);
    let down = outer.take_partner(across.size * run);

    let mut plane = Plane {
        cell: run * size,
        rows: down.size,
        columns: across.size,
        row_step: down.strides[0] * size as isize,
        column_step: across.strides[0] * size as isize,
        target_step: down.strides[1] as usize * size,
    };
    let band = band_rows(&plane);
    for corner in Offsets::new(&*outer, [origin, 0]) {
        for rows in steps(0..down.size, band) {
            let [from, to] = down.advance(corner, rows.start);
            plane.rows = rows.len();
            plane.gather(source, from * size as isize, &mut target[to as usize * size..]);
        }
    }
}

/// How many rows to copy at once: enough to use all that is fetched of each column of the source.
fn band_rows(plane: &Plane) -> usize {
    let row_bytes = plane.columns * plane.cell;
    if plane.rows * row_bytes <= CACHED_BYTES || plane.cell >= FETCH_BYTES {
        return plane.rows;
    }
    let band = (FETCH_BYTES / plane.cell).clamp(4, 64).max(CACHED_BYTES / row_bytes);
    if plane.rows <= band { plane.rows } else { 1 << band.ilog2() }
}
