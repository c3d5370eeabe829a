//! Fetching and weighing the pixels of the points of a grid.
//!
//! Each loop adds a point's pixels row by row, so all give the same bits. A pixel outside the image
//! counts as zero, whatever is fetched for it.

use core::iter::zip;

use bytemuck::{Pod, cast_slice_mut};

use super::grid::{POINTS, Tap};
use crate::kernels::real::{Real, vectorized};
use crate::simd::LANES;
use crate::tensor::Memory;

impl<T: Real> Tap<T> {
    #[inline(always)]
    fn term(&self, point: usize, pixel: T) -> T {
        (if self.signs[point] < 0 { T::ZERO } else { pixel }) * self.weights[point]
    }

    /// Fills the start of `cells` with `width` adjacent elements of `size` bytes for each point, from
    /// the plane that starts at `origin`.
    pub fn fetch(&self, plane: (Memory<'_>, isize), [width, size]: [usize; 2], cells: &mut [u8]) {
        match (width, size) {
            (1, 1) => fetch::<u8, 1>(&self.offsets, plane, cells),
            (1, 2) => fetch::<u16, 1>(&self.offsets, plane, cells),
            (1, 4) => fetch::<u32, 1>(&self.offsets, plane, cells),
            (1, _) => fetch::<u64, 1>(&self.offsets, plane, cells),
            (_, 1) => fetch::<u8, 2>(&self.offsets, plane, cells),
            (_, 2) => fetch::<u16, 2>(&self.offsets, plane, cells),
            (_, 4) => fetch::<u32, 2>(&self.offsets, plane, cells),
            _ => fetch::<u64, 2>(&self.offsets, plane, cells),
        }
    }
}

#[inline(never)]
fn fetch<E: Pod, const WIDTH: usize>(
    offsets: &[i32; POINTS],
    (memory, origin): (Memory<'_>, isize),
    cells: &mut [u8],
) {
    let cells: &mut [[E; WIDTH]] = cast_slice_mut(&mut cells[..POINTS * WIDTH * size_of::<E>()]);
    let (cells, offsets) = (cells.as_chunks_mut::<8>().0, offsets.as_chunks::<8>().0);
    for (cells, offsets) in zip(cells, offsets) {
        for (cell, &offset) in zip(cells, offsets) {
            cell.copy_from_slice(memory.run(origin + offset as isize, WIDTH));
        }
    }
}

/// Sets `sums` from the `pixels` of all `taps`, which were fetched `width` at a time.
#[inline(never)]
pub(crate) fn weigh_plane<T: Real>(taps: &[Tap<T>], width: usize, pixels: &[T], sums: &mut [T]) {
    vectorized!(T, {
        let mut totals = [T::ZERO; POINTS];
        if width == 2 {
            let pairs = pixels.as_chunks::<2>().0.as_chunks::<POINTS>().0;
            for ([left, right], pairs) in zip(taps.as_chunks().0, pairs) {
                for (point, (sum, &[a, b])) in zip(&mut totals, pairs).enumerate() {
                    *sum = *sum + left.term(point, a) + right.term(point, b);
                }
            }
        } else {
            for (tap, pixels) in zip(taps, pixels.as_chunks::<POINTS>().0) {
                for (point, (sum, &pixel)) in zip(&mut totals, pixels).enumerate() {
                    *sum = *sum + tap.term(point, pixel);
                }
            }
        }
        match sums.first_chunk_mut() {
            Some(all) => *all = totals,
            None => sums.copy_from_slice(&totals[..sums.len()]),
        }
    });
}

/// Sets `sums`, a point after another, to so many adjacent `channels`, which fill a vector.
#[inline(never)]
pub(crate) fn weigh_pixels<T: Real>(
    taps: &[Tap<T>],
    (memory, origin): (Memory<'_>, isize),
    channels: usize,
    sums: &mut [T],
) {
    vectorized!(
        T,
        for (point, sums) in zip(0..POINTS, sums.chunks_exact_mut(channels)) {
            for vector in 0..channels.div_ceil(LANES) {
                let (first, mut totals) =
                    ((vector * LANES).min(channels - LANES), [T::ZERO; LANES]);
                for tap in taps {
                    let pixel = match tap.signs[point] {
                        ..0 => &[T::ZERO; LANES],
                        _ => {
                            memory.run(origin + tap.offsets[point] as isize + first as isize, LANES)
                        }
                    };
                    for (total, &value) in zip(&mut totals, pixel) {
                        *total = *total + value * tap.weights[point];
                    }
                }
                sums[first..][..LANES].copy_from_slice(&totals);
            }
        }
    );
}
