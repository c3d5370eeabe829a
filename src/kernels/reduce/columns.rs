//! Vector loops for neighbouring totals whose elements are side by side.

use core::hint::black_box;

use bytemuck::Zeroable;

use super::block::Block;
use super::fold::per_lane;
use super::vector_fold::{Elements, VectorFold, merge_vector, unrolled, vector_at};
use crate::simd::{LANES, Mask, Simd};

/// Columns that span no more than this are likely to be in a cache.
const CACHED_BYTES: usize = 2 << 20;
/// The least length of a run down those.
const CACHED_RUN: usize = 32;

/// There is a vector of totals at least.
///
/// ```text
/// for each run of a few lines:
///     for each strip of columns, as wide as the registers allow:
///         fold the lines of the strip in registers, and merge that into its totals
/// ```
///
/// The last strip steps back to be a whole vector, and merges only the columns that are new.
#[inline(always)]
pub(super) fn columns<S: Simd, F: VectorFold>(
    simd: S,
    fold: F,
    block: Block<'_>,
    data: &[F::Element],
    totals: &mut [F::Total],
) {
    let (width, stride) = (block.width, block.depth_stride);
    // Longer runs merge less often, but are more streams than memory serves well.
    let is_cached = block.depth * stride * size_of::<F::Element>() <= CACHED_BYTES;
    // If it saw the bound, the compiler would unroll a run, and spill a pointer for each line.
    let longest = black_box(if is_cached { F::COLUMN_RUN.max(CACHED_RUN) } else { F::COLUMN_RUN });
    let mut line = 0;
    while line < block.depth {
        let (start, len) = (block.start + line, longest.min(block.depth - line));
        for (data, totals) in block.groups(&data[line * stride..], totals) {
            let mut done = 0;
            // Several cache lines of each line at a time are read faster than one: as many as
            // the registers hold.
            let vectors = if F::LOSES_NANS && S::REGISTERS < 16 { 2 } else { 4 };
            while F::CHAINS == 4 && S::IS_ROOMY && done + vectors * LANES <= width {
                let (data, totals) = (&data[done..], &mut totals[done..]);
                match vectors {
                    4 => strip::<S, F, 4>(simd, fold, data, stride, totals, start, len),
                    _ => strip::<S, F, 2>(simd, fold, data, stride, totals, start, len),
                }
                done += vectors * LANES;
            }
            while done < width {
                let data = &data[done.min(width - LANES)..];
                strip::<S, F, 1>(simd, fold, data, stride, &mut totals[done..], start, len);
                done += LANES;
            }
        }
        line += len;
    }
}

/// A run of `len` lines of `N` vectors, the first line being at position `start`.
#[inline(always)]
fn strip<S: Simd, F: VectorFold, const N: usize>(
    simd: S,
    fold: F,
    data: &[F::Element],
    stride: usize,
    totals: &mut [F::Total],
    start: usize,
    len: usize,
) {
    let (first, zeros) = (&data[..N * LANES], <Elements<F>>::zeroed());
    let (mut neutrals, mut parts) = ([zeros; N], [fold.parts(simd, zeros, zeros, 0); N]);
    let mut numbers = [Mask::splat(simd, true); N];
    unrolled(
        N,
        #[inline(always)]
        |index| {
            let vector = vector_at(first, index * LANES);
            neutrals[index] = per_lane(|lane| fold.neutral(vector[lane]));
            parts[index] = fold.parts(simd, vector, neutrals[index], 0);
            numbers[index] = fold.numbers(parts[index], numbers[index]);
        },
    );
    // This one bound lets the compiler drop the two checks of slicing each line.
    let last = data.len() - N * LANES;
    let line = |position: usize| {
        assert!(position * stride <= last);
        &data[position * stride..][..N * LANES]
    };
    let mut position = 1;
    while F::CHAINS > 1 && position + 1 < len {
        let (upper, lower) = (line(position), line(position + 1));
        unrolled(
            N,
            #[inline(always)]
            |index| {
                let (at, neutrals) = (index * LANES, neutrals[index]);
                let second = fold.parts(simd, vector_at(upper, at), neutrals, position);
                let third = fold.parts(simd, vector_at(lower, at), neutrals, position + 1);
                parts[index] =
                    fold.step_by_pair(parts[index], [second, third], &mut numbers[index]);
            },
        );
        position += 2;
    }
    while position < len {
        let line = line(position);
        unrolled(
            N,
            #[inline(always)]
            |index| {
                let next =
                    fold.parts(simd, vector_at(line, index * LANES), neutrals[index], position);
                parts[index] = fold.step(parts[index], next, &mut numbers[index]);
            },
        );
        position = if F::CHAINS > 1 { len } else { position + 1 };
    }
    let totals = if N > 1 { &mut totals[..N * LANES] } else { totals };
    unrolled(
        N,
        #[inline(always)]
        |index| {
            let parts = fold.to_array::<S>(fold.settle(parts[index], numbers[index]));
            merge_vector(fold, &mut totals[index * LANES..], parts, neutrals[index], start, len);
        },
    );
}
