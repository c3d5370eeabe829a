//! Softmax with a lane for each row. It adds in the order of [`rows`](super::rows), for the same bits.

use core::iter::zip;

use bytemuck::cast_slice_mut;

use crate::kernels::with_zeros;
use crate::simd::{CACHE_LINE, F32, LANES, Simd, dispatch, prefetch};

const VECTOR_BYTES: usize = size_of::<[f32; LANES]>();
/// Up to this length, adjacent elements are worth transposing.
pub(crate) const SHORT_ROW: usize = 2 * LANES - 1;

/// Up to a vector's worth of rows, each of `len` adjacent elements.
pub(crate) fn transposed(source: &[f32], len: usize, is_log: bool, target: &mut [f32]) {
    with_zeros::<{ 2 * SHORT_ROW * VECTOR_BYTES }, _>(2 * len * VECTOR_BYTES, |buffer| {
        let (from, to) = cast_slice_mut::<_, [f32; LANES]>(buffer).split_at_mut(len);
        for (lane, row) in zip(0..LANES, source.chunks(len)) {
            zip(&mut *from, row).for_each(|(lanes, &value)| lanes[lane] = value);
        }
        strip(from.as_flattened(), [len, LANES], is_log, to.as_flattened_mut());
        for (lane, row) in zip(0..LANES, target.chunks_mut(len)) {
            zip(&*to, row).for_each(|(lanes, value)| *value = lanes[lane]);
        }
    });
}

/// The softmax of each lane of `len` vectors that are `pitch` floats apart.
#[inline(never)]
pub(crate) fn strip(source: &[f32], [len, pitch]: [usize; 2], is_log: bool, target: &mut [f32]) {
    dispatch!(|simd| strip_in(simd, source, [len, pitch], is_log, target));
}

/// ```text
/// max = the greatest of each lane
/// for each vector: write exp(x - max), and add it to the sum for its place in a row's vector
/// add those sums as the lanes of that vector would be added
/// scale what was written, or write x - max - ln(sum)
/// ```
#[inline(always)]
fn strip_in<S: Simd>(
    simd: S,
    source: &[f32],
    [len, pitch]: [usize; 2],
    is_log: bool,
    target: &mut [f32],
) {
    let mut max = F32::splat(simd, f32::NEG_INFINITY);
    for index in 0..len {
        // No prefetcher follows so many streams.
        prefetch(&raw const source[index * pitch], 2 * CACHE_LINE);
        max = F32::from_array(simd, *lanes(source, index * pitch)).max(max);
    }
    let mut sums = [F32::splat(simd, 0.0); LANES];
    for index in 0..len {
        let power = (F32::from_array(simd, *lanes(source, index * pitch)) - max).exp_nonpositive();
        // A row's last vector ends at its end.
        let shift = if index < len / LANES * LANES { 0 } else { LANES - len % LANES };
        sums[(index + shift) % LANES] += power;
        prefetch(&raw const target[index * pitch], 2 * CACHE_LINE);
        *lanes_mut(target, index * pitch) = power.to_array();
    }
    for half in [8, 4, 2, 1] {
        for place in 0..half {
            sums[place] += sums[place + half];
        }
    }
    let last = match is_log {
        true => F32::from_array(simd, sums[0].to_array().map(|sum| libm::log(sum.into()) as f32)),
        false => sums[0].recip(),
    };
    for at in (0..len).map(|index| index * pitch) {
        let result = match is_log {
            true => F32::from_array(simd, *lanes(source, at)) - max - last,
            false => F32::from_array(simd, *lanes(target, at)) * last,
        };
        *lanes_mut(target, at) = result.to_array();
    }
}

#[inline(always)]
fn lanes(floats: &[f32], at: usize) -> &[f32; LANES] {
    &floats[at..at + LANES].as_chunks().0[0]
}

#[inline(always)]
fn lanes_mut(floats: &mut [f32], at: usize) -> &mut [f32; LANES] {
    &mut floats[at..at + LANES].as_chunks_mut().0[0]
}
