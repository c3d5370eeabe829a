//! Batch norm by statistics that were kept in training, which is elementwise.

use bytemuck::cast_slice_mut;

use super::adjacent::{floats, optional_floats, takes_floats};
use super::check::{channels, check_parameter, compute_dtype};
use super::pixels::Images;
use crate::driver::by_element;
use crate::kernels::norm::running;
use crate::kernels::with_buffer;
use crate::tensor::PerAxis;
use crate::tensor::axes::steps;
use crate::threads::{self, Units};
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

    if let Some(images) = Images::new(input, view, 1, 1) {
        images.rescale(parameters, eps, view);
        return Ok(());
    }
    if by_planes(input, parameters, eps, view).is_some() {
        return Ok(());
    }
    by_elements(input, parameters, eps, dtype, view)
}

/// Writes `out`, if all the tensors are contiguous and of `f32`.
fn by_planes(
    input: &TensorView<'_>,
    [weight, bias, mean, var]: [Option<&TensorView<'_>>; 4],
    eps: f64,
    out: &mut TensorViewMut<'_>,
) -> Option<()> {
    let (x, mean, var) = (floats(input)?, floats(mean?)?, floats(var?)?);
    let (weight, bias) = (optional_floats(weight)?, optional_floats(bias)?);
    let planes = takes_floats(out).then(|| input.sizes()[0] * mean.len())?;
    let area = x.len() / planes;
    let outs = [Units { data: out.data, unit: area * size_of::<f32>() }];
    threads::split(planes, x.len().saturating_mul(COST), outs, |planes, [out]| {
        let (x, out) = (&x[planes.start * area..], cast_slice_mut(out));
        running::planes(x, area, planes.start, [mean, var], [weight, bias], eps, out);
    });
    Some(())
}

#[inline(never)]
fn by_elements(
    input: &TensorView<'_>,
    parameters: [Option<&TensorView<'_>>; 4],
    eps: f64,
    dtype: Dtype,
    view: &mut TensorViewMut<'_>,
) -> Result<(), Error> {
    let (channels, size) = (input.sizes()[1], dtype.element_size());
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
                running::factors(inputs, eps, out);
            })?;

            let (x, factors) = (input.slice(1, range.clone())?, factors.view());
            let [mean, factors, bias] =
                [mean, (&factors).into(), bias].map(|input| input.read_as(dtype).parameter());
            let sources = [Input::from(&x).read_as(dtype), mean, factors, bias];
            let mut region = view.region().slice(1, range)?;
            by_element(sources, [region.0.write_as(dtype)], COST, &|_, inputs, [out]| {
                running::apply(dtype == Dtype::Double, inputs, out);
            })
        })
    })
}
