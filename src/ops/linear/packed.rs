//! Fully connected layers on packed weights.

use super::layer::{Fused, with_rows};
use crate::ops::product::{Product, cost};
use crate::{ET_ScalarType as Dtype, Error, Output, PackedWeight, TensorView};

/// Computes `input · weightᵀ + bias` in `f32`, and rounds it once to the input's dtype.
///
/// | argument | sizes | dtype |
/// |---|---|---|
/// | `input` | `[..., columns]` | `f32`, `f16` or `bf16` |
/// | `bias` | `[rows]` | `f32`, `f16`, `bf16` or `f64` |
/// | `out` | `[..., rows]` | that of `input` |
///
/// A row of the result has the same bits in any batch, on any CPU and on any number of threads.
///
/// ```
/// use etbridge::{ET_ScalarType, PackedFormat, PackedWeight, Tensor, TensorView};
///
/// let (mut codes, mut scales) = (Tensor::new(ET_ScalarType::Int), Tensor::new(ET_ScalarType::Float));
/// etbridge::pack_int4(&TensorView::from_slice(&[1_i8, 2, 3, 4, -8, 0, 0, 7], &[2, 4])?, &mut codes)?;
/// etbridge::pack_panels(&TensorView::from_slice(&[1.0_f32, 0.5, 2.0, 10.0], &[2, 2])?, &mut scales)?;
/// let format = PackedFormat { bits: 4, group_size: 2, rows: 2, columns: 4 };
/// let weight = PackedWeight::new(&codes.view(), &scales.view(), None, format)?;
///
/// let mut out = [0.0_f32; 2];
/// etbridge::linear_packed(&TensorView::from_slice(&[1.0_f32; 4], &[4])?, &weight, None, &mut out)?;
/// assert_eq!(out, [6.5, 54.0]);
/// # Ok::<(), etbridge::Error>(())
/// ```
pub fn linear_packed<'o>(
    input: &TensorView<'_>,
    weight: &PackedWeight<'_>,
    bias: Option<&TensorView<'_>>,
    out: impl Into<Output<'o>>,
) -> Result<(), Error> {
    check_and_run(input, weight, &Fused { bias, ..Fused::default() }, out.into())
}

/// Computes `input · weightᵀ` as [`linear_packed`] does, and what is `fused` to that.
///
/// ```
/// use etbridge::{Activation, ET_ScalarType, Fused, PackedWeight, Tensor, TensorView};
///
/// let mut panels = Tensor::new(ET_ScalarType::Float);
/// etbridge::pack_panels(&TensorView::from_slice(&[1.0_f32, 2.0, -3.0, -4.0], &[2, 2])?, &mut panels)?;
/// let weight = PackedWeight::of_floats(&panels.view(), 2, 2)?;
///
/// let input = TensorView::from_slice(&[1.0_f32, 1.0], &[2])?;
/// let fused = Fused { residual: Some(&input), activation: Activation::RELU, ..Fused::default() };
/// let mut out = [0.0_f32; 2];
/// etbridge::linear_fused(&input, &weight, &fused, &mut out)?;
/// assert_eq!(out, [4.0, 0.0]);
/// # Ok::<(), etbridge::Error>(())
/// ```
pub fn linear_fused<'o>(
    input: &TensorView<'_>,
    weight: &PackedWeight<'_>,
    fused: &Fused<'_>,
    out: impl Into<Output<'o>>,
) -> Result<(), Error> {
    check_and_run(input, weight, fused, out.into())
}

fn check_and_run(
    input: &TensorView<'_>,
    weight: &PackedWeight<'_>,
    fused: &Fused<'_>,
    out: Output<'_>,
) -> Result<(), Error> {
    if (weight.format.bits, weight.dtype) == (8, Dtype::Int) {
        return Err(Error::dtype("Char or float8, as bits is 8", weight.dtype).at("weight"));
    }
    let sizes = fused.check(input, weight.format)?;
    out.expect_dtype(input.dtype)?;
    with_rows(out, &sizes, &mut |target| {
        fused.with_operands(input, |left, finish| {
            let product = Product { left, weights: weight, finish };
            let cost = cost(target.sizes(), weight.format.columns);
            target.split(cost, &|part| product.run(part));
        });
    })
}
