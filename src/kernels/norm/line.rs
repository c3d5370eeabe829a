//! A loop over a short run of floats, with next to no set-up.
#![allow(clippy::needless_range_loop, reason = "arrays of slices are indexed side by side")]

use core::array::from_fn;

use crate::kernels::lanes::WRITE_AHEAD;
use crate::simd::{F32, LANES, Simd, prefetch};

/// Sets `out` to `body` of the starts of the `inputs`, a vector at a time.
///
/// [`map_lanes`](crate::kernels::lanes::map_lanes) takes longer to start than a row of 96 to run.
#[inline(always)]
pub(super) fn map_line<S: Simd, const N: usize>(
    simd: S,
    inputs: [&[f32]; N],
    out: &mut [f32],
    body: impl Fn([F32<S>; N]) -> F32<S>,
) {
    let (len, count) = (out.len(), out.len() / LANES);
    let mut vectors = [F32::splat(simd, 0.0); N];
    let whole: [&[[f32; LANES]]; N] = from_fn(|i| &inputs[i].as_chunks().0[..count]);
    let targets = &mut out.as_chunks_mut::<LANES>().0[..count];
    for index in 0..count {
        for i in 0..N {
            vectors[i] = F32::from_array(simd, whole[i][index]);
        }
        prefetch(&raw const targets[index], WRITE_AHEAD);
        targets[index] = body(vectors).to_array();
    }
    if len % LANES == 0 {
        return;
    }
    if let Some(last) = out.last_chunk_mut() {
        for i in 0..N {
            vectors[i] = F32::from_array(simd, inputs[i][len - LANES..len].as_chunks().0[0]);
        }
        *last = body(vectors).to_array();
    } else {
        for i in 0..N {
            vectors[i] = F32::load_first(simd, &inputs[i][..len]);
        }
        body(vectors).store_first(out);
    }
}
