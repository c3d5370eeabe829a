//! Batch norm by statistics that were kept in training, which is elementwise.

use bytemuck::{Pod, cast_slice, cast_slice_mut};

use super::check::{channels, check_parameter, compute_dtype};
use crate::driver::by_element;
use crate::kernels::lanes::map_lanes;
use crate::kernels::with_buffer;
use crate::simd::{F32, dispatch};
use crate::tensor::PerAxis;
use crate::tensor::axes::steps;
use crate::{ET_ScalarType as Dtype, Error, Input, Output, TensorView, TensorViewMut};

/// For the factors of as many channels as are done at once.
const FACTOR_BYTES: usize = 8192;
/// The work for an element, in bytes copied or what takes as long.
const COST: usize = 10;

/// `(x - mean) * (weight / sqrt(var + eps)) + bias` for an `input` of `[N, C, ...]`.
///
/// The four others are `[C]`. Dtypes are as for [`layer_norm`](crate::layer_norm).
///
/// ```
/// use etbridge::{TensorView, batch_norm_inference};
///
/// let input = TensorView::from_slice(&[5.0_f32, 7.0], &[1, 2])?;
/// let mean = TensorView::from_slice(&[1.0_f32, 8.0], &[2])?;
/// let var = TensorView::from_slice(&[4.0_f32, 0.25], &[2])?;
/// let mut out = [0.0_f32; 2];
/// batch_norm_inference(&input, None, None, &mean, &var, 0.0, &mut out)?;
/// assert_eq!(out, [2.0, -2.0]);
/// # Ok::<(), etbridge::Error>(())
/// ```
pub fn batch_norm_inference<'o>(
    input: &TensorView<'_>,
    weight: Option<&TensorView<'_>>,
    bias: Option<&TensorView<'_>>,
    running_mean: &TensorView<'_>,
    running_var: &TensorView<'_>,
    eps: f64,
    out: impl Into<Output<'o>>,
) -> Result<(), Error> {
    run(input, [weight, bias, Some(running_mean), Some(running_var)], eps, out.into())
}

fn run(
    input: &TensorView<'_>,
    parameters: [Option<&TensorView<'_>>; 4],
    eps: f64,
    out: Output<'_>,
) -> Result<(), Error> {
    let (dtype, channels) = (compute_dtype(input, "input")?, channels(input)?);
    let names = ["weight", "bias", "running_mean", "running_var"];
    for (parameter, name) in parameters.into_iter().zip(names) {
        check_parameter(input, parameter, &[channels], name)?;
    }
    out.expect_dtype(input.dtype())?;
    let view = &mut TensorViewMut::blank();
    out.resize_region(input.sizes(), view)?;
    if view.is_empty() {
        return Ok(());
    }

    let size = dtype.element_size();
    with_buffer::<FACTOR_BYTES, _>(channels.saturating_mul(size), |buffer| {
        steps(0..channels, buffer.len() / size).try_for_each(|part| {
            let sizes: PerAxis<usize> =
                (1..input.rank()).map(|dim| if dim == 1 { part.len() } else { 1 }).collect();
            let range = part.start as i64..part.end as i64;
            let mut parts = [None; 4];
            for (part, whole) in parts.iter_mut().zip(parameters) {
                *part =
                    whole.map(|view| view.slice(0, range.clone())?.reshape(&sizes)).transpose()?;
            }
            let [weight, bias, mean, var] =
                parts.each_ref().map(|part| part.as_ref().map(Input::from));
            // Adding -0 changes nothing, not even a zero's sign.
            let [weight, bias, mean, var] = [(weight, 1.0), (bias, -0.0), (mean, 0.0), (var, 1.0)]
                .map(|(input, absent)| input.unwrap_or(Input::from(absent)));

            let mut factors =
                TensorViewMut::from_bytes(dtype, &mut buffer[..part.len() * size], &sizes)?;
            let sources = [weight, var].map(|input| input.read_as(Dtype::Double));
            by_element(sources, [factors.write_as(Dtype::Double)], 0, &|_, inputs, [out]| {
                each(inputs, out, |[weight, var]: [f64; 2]| weight / libm::sqrt(var + eps));
            })?;

            let (x, factors) = (input.slice(1, range.clone())?, factors.view());
            let [mean, factors, bias] =
                [mean, (&factors).into(), bias].map(|input| input.read_as(dtype).parameter());
            let sources = [Input::from(&x).read_as(dtype), mean, factors, bias];
            let mut region = view.region().slice(1, range)?;
            by_element(sources, [region.0.write_as(dtype)], COST, &|_, inputs, [out]| {
                apply(dtype == Dtype::Double, inputs, out);
            })
        })
    })
}

fn apply(wide: bool, inputs: [&[u8]; 4], out: &mut [u8]) {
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

/// An input of one element stands for all.
fn each<T: Pod, const N: usize>(inputs: [&[u8]; N], out: &mut [u8], body: impl Fn([T; N]) -> T) {
    let inputs: [&[T]; N] = inputs.map(cast_slice);
    for (index, result) in cast_slice_mut(out).iter_mut().enumerate() {
        *result = body(inputs.map(|input| input[index.min(input.len() - 1)]));
    }
}
