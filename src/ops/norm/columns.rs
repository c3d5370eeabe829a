//! Softmax down the columns of `f32` matrices, as over the channels of an image, a lane for each.
//!
//! The driver would transpose them into rows, which takes twice as long for 64 channels and far
//! longer for a few. This gives the same bits, since it adds in the same order.

use bytemuck::{cast_slice, cast_slice_mut};

use crate::driver::row::PAGE_BYTES;
use crate::kernels::IS_MICROCONTROLLER;
use crate::simd::{CACHE_LINE, F32, LANES, Simd, dispatch, prefetch};
use crate::threads::{self, Units};
use crate::{ET_ScalarType as Dtype, TensorView, TensorViewMut};

/// Writes the softmax along `dim`, if both tensors are such matrices. Says whether they are.
pub(super) fn softmax(
    input: &TensorView<'_>,
    dim: usize,
    cost: usize,
    out: &mut TensorViewMut<'_>,
) -> bool {
    let (Some(&len), Some(&width)) = (out.sizes().get(dim), out.strides().get(dim)) else {
        return false;
    };
    let fits = !IS_MICROCONTROLLER
        && input.dtype == Dtype::Float
        && width >= LANES as isize
        && (2..=PAGE_BYTES / size_of::<f32>()).contains(&len)
        && !input.is_empty()
        && !input.is_in_place()
        && input.layout.matches(&out.layout);
    let Some(source) = fits.then(|| input.as_bytes()).flatten() else { return false };

    let (source, width): (&[f32], _) = (cast_slice(source), width as usize);
    let area = len * width;
    let matrices = Units { data: out.data, unit: area * size_of::<f32>() };
    let cost = source.len().saturating_mul(cost);
    threads::split(source.len() / area, cost, [matrices], |matrices, [target]| {
        let sources = source[matrices.start * area..matrices.end * area].chunks_exact(area);
        for (source, target) in sources.zip(cast_slice_mut(target).chunks_exact_mut(area)) {
            // The last strip steps back to end at the edge.
            for first in (0..width).step_by(LANES).map(|first| first.min(width - LANES)) {
                dispatch!(|simd| strip(simd, &source[first..], len, width, &mut target[first..]));
            }
        }
    });
    true
}

/// The first vector of `len` rows that are `pitch` apart.
///
/// ```text
/// max = the greatest of each column
/// for each row: write exp(x - max), and add it to the sum for its place in a vector
/// add those sums as the lanes of a vector would be added
/// scale what was written
/// ```
#[inline(always)]
fn strip<S: Simd>(simd: S, source: &[f32], len: usize, pitch: usize, target: &mut [f32]) {
    let mut max = F32::splat(simd, f32::NEG_INFINITY);
    for row in 0..len {
        // No prefetcher follows so many streams.
        prefetch(&raw const source[row * pitch], 2 * CACHE_LINE);
        max = F32::from_array(simd, *lanes(source, row * pitch)).max(max);
    }
    let mut sums = [F32::splat(simd, 0.0); LANES];
    for row in 0..len {
        let power = (F32::from_array(simd, *lanes(source, row * pitch)) - max).exp_nonpositive();
        sums[row % LANES] += power;
        prefetch(&raw const target[row * pitch], 2 * CACHE_LINE);
        *lanes_mut(target, row * pitch) = power.to_array();
    }
    for half in [8, 4, 2, 1] {
        for place in 0..half {
            sums[place] += sums[place + half];
        }
    }
    let factor = sums[0].recip();
    for row in 0..len {
        let lanes = lanes_mut(target, row * pitch);
        *lanes = (F32::from_array(simd, *lanes) * factor).to_array();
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
