//! A fully connected layer whose weights stay in float8.

mod access;
mod engine;

use self::access::PerColumn;
use self::engine::Layer;
use crate::tensor::PerAxis;
use crate::{ET_ScalarType as Dtype, Error, ErrorKind, FloatDType, Output, TensorView};

/// Computes `(input · weightᵀ) * scale + bias` in `f32`, and rounds it once to the input's dtype.
///
/// | argument | sizes | dtype |
/// |---|---|---|
/// | `input` | `[..., K]` | `f32`, `f16` or `bf16` |
/// | `weight` | `[N, K]` | any float8 |
/// | `scale` | `[]`, `[1]`, `[1, 1]`, `[N]` or `[N, 1]` | `f32`, `f16`, `bf16` or `f64` |
/// | `bias` | `[N]` | `f32`, `f16`, `bf16` or `f64` |
/// | `out` | `[..., N]` | that of `input` |
///
/// A row of the result has the same bits in any batch, on any CPU and on any number of threads.
///
/// ```
/// use etbridge::{F8E4M3Fn, TensorView, linear_float8};
///
/// let codes = [1.0, 2.0, 3.0, -0.5, 0.0, 448.0].map(F8E4M3Fn::from_f32);
/// let weight = TensorView::from_slice(&codes, &[2, 3])?;
/// let scale = TensorView::from_slice(&[0.5_f32, 2.0], &[2])?;
/// let bias = TensorView::from_slice(&[100.0_f32, 0.0], &[2])?;
/// let input = TensorView::from_slice(&[2.0_f32, 1.0, 0.25], &[1, 3])?;
///
/// let mut out = [0.0_f32; 2];
/// linear_float8(&input, &weight, &scale, Some(&bias), &mut out)?;
/// assert_eq!(out, [102.375, 222.0]);
/// # Ok::<(), etbridge::Error>(())
/// ```
pub fn linear_float8<'o>(
    input: &TensorView<'_>,
    weight: &TensorView<'_>,
    scale: &TensorView<'_>,
    bias: Option<&TensorView<'_>>,
    out: impl Into<Output<'o>>,
) -> Result<(), Error> {
    check_and_run(input, weight, scale, bias, out.into())
}

fn check_and_run(
    input: &TensorView<'_>,
    weight: &TensorView<'_>,
    scale: &TensorView<'_>,
    bias: Option<&TensorView<'_>>,
    out: Output<'_>,
) -> Result<(), Error> {
    if !matches!(input.dtype(), Dtype::Float | Dtype::Half | Dtype::BFloat16) {
        return Err(Error::dtype("Float, Half or BFloat16", input.dtype()).at("input"));
    }
    let Some((&depth, batch)) = input.sizes().split_last() else {
        return Err(Error::invalid("input", "at least one dimension, found none"));
    };
    if weight.dtype().float8_format().is_none() {
        return Err(Error::dtype("a float8 dtype", weight.dtype()).at("weight"));
    }
    let columns = weight.sizes().first().copied().unwrap_or_default();
    weight.layout.expect_sizes(&[columns, depth]).map_err(|kind| kind.at("weight"))?;

    match *scale.sizes() {
        [] | [1] | [1, 1] => Ok(()),
        [_] => scale.layout.expect_sizes(&[columns]),
        [_, _] => scale.layout.expect_sizes(&[columns, 1]),
        _ => Err(ErrorKind::Invalid { expected: "at most two dimensions, found more" }),
    }
    .map_err(|kind| kind.at("scale"))?;
    let scale = per_column(scale, "scale")?;
    if let Some(bias) = bias {
        bias.layout.expect_sizes(&[columns]).map_err(|kind| kind.at("bias"))?;
    }
    let bias = bias.map(|bias| per_column(bias, "bias")).transpose()?;

    out.expect_dtype(input.dtype())?;
    let sizes: PerAxis<usize> = batch.iter().copied().chain([columns]).collect();
    Layer { input, weight, scale, bias }.run(&mut out.resize(&sizes)?);
    Ok(())
}

fn per_column<'a>(view: &'a TensorView<'a>, name: &'static str) -> Result<PerColumn<'a>, Error> {
    FloatDType::try_from(view.dtype()).map_err(|error| error.at(name))?;
    Ok(PerColumn { view, stride: if view.len() == 1 { 0 } else { view.strides()[0] } })
}
