//! Softmax with a lane for each row, where rows of `f32` lie side by side or are short.
//!
//! Over the channels of an image that is 3 times as fast as the driver's rows for 64 of them, and
//! 30 times for 4. It gives the same bits, since it adds in the same order.

use core::iter::zip;

use bytemuck::{cast_slice, cast_slice_mut};

use crate::driver::row::PAGE_BYTES;
use crate::kernels::{IS_MICROCONTROLLER, with_zeros};
use crate::simd::{CACHE_LINE, F32, LANES, Simd, dispatch, prefetch};
use crate::threads::{self, Units};
use crate::{ET_ScalarType as Dtype, TensorView, TensorViewMut};

const VECTOR_BYTES: usize = size_of::<[f32; LANES]>();
/// Up to this length, adjacent elements are worth transposing.
const SHORT_ROW: usize = 2 * LANES - 1;

/// Writes the softmax along `dim`, if both tensors have such rows. Says whether they do.
pub(super) fn softmax(
    input: &TensorView<'_>,
    dim: usize,
    is_log: bool,
    cost: usize,
    out: &mut TensorViewMut<'_>,
) -> bool {
    let (Some(&len), Some(&step)) = (out.sizes().get(dim), out.strides().get(dim)) else {
        return false;
    };
    let is_short = step == 1 && len <= SHORT_ROW && out.len() >= 4 * len;
    let fits = !IS_MICROCONTROLLER
        && input.dtype == Dtype::Float
        && (step >= LANES as isize || is_short)
        && (2..=PAGE_BYTES / size_of::<f32>()).contains(&len)
        && !input.is_empty()
        && !input.is_in_place()
        && input.layout.matches(&out.layout);
    let Some(source) = fits.then(|| input.as_bytes()).flatten() else { return false };

    let (source, width): (&[f32], _) = (cast_slice(source), step as usize);
    let area = len * if is_short { LANES } else { width };
    let blocks = Units { data: out.data, unit: area * size_of::<f32>() };
    let cost = source.len().saturating_mul(cost);
    threads::split(source.len().div_ceil(area), cost, [blocks], |blocks, [target]| {
        let sources = source[blocks.start * area..].chunks(area);
        for (source, target) in sources.zip(cast_slice_mut(target).chunks_mut(area)) {
            if is_short {
                transposed(source, len, is_log, target);
                continue;
            }
            // The last strip steps back to end at the edge.
            for first in (0..width).step_by(LANES).map(|first| first.min(width - LANES)) {
                strip(&source[first..], [len, width], is_log, &mut target[first..]);
            }
        }
    });
    true
}

/// Up to a vector's worth of rows, each of `len` adjacent elements.
fn transposed(source: &[f32], len: usize, is_log: bool, target: &mut [f32]) {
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
fn strip(source: &[f32], [len, pitch]: [usize; 2], is_log: bool, target: &mut [f32]) {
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
