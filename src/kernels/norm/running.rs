//! Batch norm by given statistics. An input of one element stands for all.

use bytemuck::{Pod, cast_slice, cast_slice_mut};

use super::line::map_line;
use crate::kernels::lanes::map_lanes;
use crate::simd::{F32, LANES, Simd, dispatch};
use crate::tensor::axes::steps;

/// What a channel is multiplied by.
#[inline]
pub(crate) fn factor(weight: f64, var: f64, eps: f64) -> f64 {
    weight / libm::sqrt(var + eps)
}

/// [`factor`] of each weight and variance, in `f64`.
pub(crate) fn factors(inputs: [&[u8]; 2], eps: f64, out: &mut [u8]) {
    each(inputs, out, |[weight, var]: [f64; 2]| factor(weight, var, eps));
}

/// `(x - mean) * factor + bias`, in `f64` if `wide`, and else in `f32`.
pub(crate) fn apply(wide: bool, inputs: [&[u8]; 4], out: &mut [u8]) {
    if wide {
        return each(inputs, out, |[x, mean, factor, bias]: [f64; 4]| (x - mean) * factor + bias);
    }
    let (inputs, out): ([&[f32]; 4], _) = (inputs.map(cast_slice), cast_slice_mut(out));
    dispatch!(|simd| match inputs {
        [x, &[mean], &[factor], &[bias]] => plane(simd, x, [mean, factor, bias], out),
        _ => map_lanes(
            simd,
            inputs,
            [out],
            false,
            #[inline(always)]
            |[x, mean, factor, bias]| {
                let centred = F32::from_array(simd, x) - F32::from_array(simd, mean);
                [(centred * F32::from_array(simd, factor) + F32::from_array(simd, bias)).to_array()]
            },
        ),
    });
}

/// Batch norm of planes of `area` elements, from plane number `first` on.
#[inline(never)]
pub(crate) fn planes(
    x: &[f32],
    area: usize,
    first: usize,
    [means, vars]: [&[f32]; 2],
    [weights, biases]: [Option<&[f32]>; 2],
    eps: f64,
    out: &mut [f32],
) {
    let (mut channel, mut start) = (first % means.len(), 0);
    let mut batch = [[0.0; 3]; 2 * LANES];
    for planes in steps(0..out.len() / area, batch.len()) {
        // Apart from the vectors: `libm` has a root of SSE2, which stalls some CPUs among those of AVX.
        for terms in &mut batch[..planes.len()] {
            let weight = weights.map_or(1.0, |all| all[channel]);
            let factor = factor(weight.into(), vars[channel].into(), eps) as f32;
            *terms = [means[channel], factor, biases.map_or(-0.0, |all| all[channel])];
            channel = if channel + 1 == means.len() { 0 } else { channel + 1 };
        }
        dispatch!(|simd| for &terms in &batch[..planes.len()] {
            plane(simd, &x[start..][..area], terms, &mut out[start..][..area]);
            start += area;
        });
    }
}

#[inline(always)]
fn plane<S: Simd>(simd: S, x: &[f32], [mean, factor, bias]: [f32; 3], out: &mut [f32]) {
    map_line(
        simd,
        [x],
        out,
        #[inline(always)]
        |[x]| (x - mean) * factor + bias,
    );
}

fn each<T: Pod, const N: usize>(inputs: [&[u8]; N], out: &mut [u8], body: impl Fn([T; N]) -> T) {
    let inputs: [&[T]; N] = inputs.map(cast_slice);
    for (index, result) in cast_slice_mut(out).iter_mut().enumerate() {
        *result = body(inputs.map(|input| input[index.min(input.len() - 1)]));
    }
}
