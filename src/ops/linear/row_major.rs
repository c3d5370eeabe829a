//! Fully connected layers whose weights are a plain matrix, with a row for each output.

use super::layer::{depth_of, result_sizes, row_axes, with_rows};
use super::matrices::check_dtypes;
use crate::driver::expect_broadcast;
use crate::ops::product::{Operand, Plain, Scale, check_bias, check_real, cost};
use crate::tensor::axes::{Axis, merge};
use crate::{ET_ScalarType as Dtype, Error, ErrorKind, FloatDType, Output, Scalar, TensorView};

/// PyTorch's `linear`: `input · weightᵀ + bias`, for an `input` of `[..., K]` and a `weight` of
/// `[N, K]`. `bias` broadcasts to the result, `[..., N]`.
///
/// All have one of the dtypes of [`mm`](crate::mm). Weights that are used again and again are faster
/// in [`linear_fused`](crate::linear_fused).
///
/// ```
/// use etbridge::{TensorView, linear};
///
/// let input = TensorView::from_slice(&[1.0_f32, 2.0], &[2])?;
/// let weight = TensorView::from_slice(&[1.0_f32, 1.0, 3.0, -1.0], &[2, 2])?;
/// let bias = TensorView::from_slice(&[0.5_f32], &[1])?;
/// let mut out = [0.0_f32; 2];
/// linear(&input, &weight, Some(&bias), &mut out)?;
/// assert_eq!(out, [3.5, 1.5]);
/// # Ok::<(), etbridge::Error>(())
/// ```
pub fn linear<'o>(
    input: &TensorView<'_>,
    weight: &TensorView<'_>,
    bias: Option<&TensorView<'_>>,
    out: impl Into<Output<'o>>,
) -> Result<(), Error> {
    plain_layer(input, weight, bias, out.into())
}

fn plain_layer(
    input: &TensorView<'_>,
    weight: &TensorView<'_>,
    bias: Option<&TensorView<'_>>,
    out: Output<'_>,
) -> Result<(), Error> {
    let dtype = check_dtypes((input, "input"), [(Some(weight), "weight"), (bias, "bias")])?;
    let columns = check_weight(input, weight)?;
    if let Some(bias) = bias {
        expect_broadcast(bias.sizes(), &result_sizes(input, columns))
            .map_err(|kind| kind.at("bias"))?;
    }
    run(dtype, [input, weight], Scale::ONE, bias, out)
}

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
/// The result has the same bits on any CPU, on any number of threads and in any layout.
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
    float8_layer(input, weight, scale, bias, out.into())
}

fn float8_layer(
    input: &TensorView<'_>,
    weight: &TensorView<'_>,
    scale: &TensorView<'_>,
    bias: Option<&TensorView<'_>>,
    out: Output<'_>,
) -> Result<(), Error> {
    check_real(input.dtype, "input")?;
    if weight.dtype.float8_format().is_none() {
        return Err(Error::dtype("a float8 dtype", weight.dtype).at("weight"));
    }
    let columns = check_weight(input, weight)?;
    match *scale.sizes() {
        [] | [1] | [1, 1] => Ok(()),
        [_] => scale.layout.expect_sizes(&[columns]),
        [_, _] => scale.layout.expect_sizes(&[columns, 1]),
        _ => Err(ErrorKind::Number { expected: "rank 2 at most", found: scale.rank() as i64 }),
    }
    .map_err(|kind| kind.at("scale"))?;
    FloatDType::try_from(scale.dtype).map_err(|error| error.at("scale"))?;
    check_bias(bias, columns)?;

    let stride = if scale.len() == 1 { 0 } else { scale.strides()[0] };
    let across = [Axis { size: columns, strides: [stride] }];
    let scale = Scale::PerColumn(Operand { view: scale, start: 0, rows: &[], columns: &across });
    run(Dtype::Float, [input, weight], scale, bias, out)
}

/// Returns the columns of the result.
fn check_weight(input: &TensorView<'_>, weight: &TensorView<'_>) -> Result<usize, Error> {
    let (depth, columns) = (depth_of(input)?, weight.sizes().first().copied().unwrap_or_default());
    weight.layout.expect_sizes(&[columns, depth]).map_err(|kind| kind.at("weight"))?;
    Ok(columns)
}

/// Writes the layer's result, which is summed in `dtype`.
fn run(
    dtype: Dtype,
    [input, weight]: [&TensorView<'_>; 2],
    scale: Scale<'_>,
    bias: Option<&TensorView<'_>>,
    out: Output<'_>,
) -> Result<(), Error> {
    out.expect_dtype(input.dtype)?;
    let sizes = result_sizes(input, weight.sizes()[0]);
    with_rows(out, &sizes, &mut |target| {
        let ([rows, steps], [columns, terms]) = (row_axes(input), row_axes(weight));
        let bias_axes = bias.map(|bias| {
            let (rank, last) = (sizes.len(), sizes.len() - 1);
            let axis =
                |dim| Axis { size: sizes[dim], strides: [bias.layout.broadcast_stride(rank, dim)] };
            [merge((0..last).map(axis)), merge([axis(last)])]
        });
        let addend = bias.zip(bias_axes.as_ref()).map(|(view, [rows, columns])| {
            (Operand { view, start: 0, rows, columns }, Scalar::Int(1))
        });
        let depth = weight.sizes()[1];
        let product = Plain {
            dtype,
            left: Operand { view: input, start: 0, rows: &rows, columns: &steps },
            right: &Operand { view: weight, start: 0, rows: &terms, columns: &columns },
            scale,
            addend,
            by_dots: Plain::suits_dots(target.sizes()[1], depth),
        };
        let cost = cost(target.sizes(), depth);
        target.split(cost, &|part| product.run(part));
    })
}
