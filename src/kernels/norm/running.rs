//! Batch norm by given statistics. An input of one element stands for all.

use bytemuck::{Pod, cast_slice, cast_slice_mut};

use crate::kernels::lanes::map_lanes;
use crate::simd::{F32, dispatch};

/// `weight / sqrt(var + eps)`, in `f64`.
pub(crate) fn factors(inputs: [&[u8]; 2], eps: f64, out: &mut [u8]) {
    each(inputs, out, |[weight, var]: [f64; 2]| weight / libm::sqrt(var + eps));
}

/// `(x - mean) * factor + bias`, in `f64` if `wide`, and else in `f32`.
pub(crate) fn apply(wide: bool, inputs: [&[u8]; 4], out: &mut [u8]) {
    if wide {
        return each(inputs, out, |[x, mean, factor, bias]: [f64; 4]| (x - mean) * factor + bias);
    }
    let (inputs, out): ([&[f32]; 4], _) = (inputs.map(cast_slice), cast_slice_mut(out));
    dispatch!(|simd| match inputs {
        [x, &[mean], &[factor], &[bias]] => map_lanes(
            simd,
            [x],
            [out],
            false,
            #[inline(always)]
            |[x]| [((F32::from_array(simd, x) - mean) * factor + bias).to_array()],
        ),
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

fn each<T: Pod, const N: usize>(inputs: [&[u8]; N], out: &mut [u8], body: impl Fn([T; N]) -> T) {
    let inputs: [&[T]; N] = inputs.map(cast_slice);
    for (index, result) in cast_slice_mut(out).iter_mut().enumerate() {
        *result = body(inputs.map(|input| input[index.min(input.len() - 1)]));
    }
}
