//! The public reductions.

use super::checked::{self, Selection};
use super::op::ReduceOp;
use crate::{Error, Output, TensorView};

/// Combines the elements of `input` along `dims`, or all of them if `dims` is empty.
///
/// A negative dimension counts from the end. With `keepdim`, the result keeps the reduced
/// dimensions, with size one. A maximum or minimum has the dtype of `input`. For a sum or a product
/// `out` may have another, to which the elements are converted first; integers wrap.
///
/// ```
/// use etbridge::{ReduceOp, TensorView, reduce};
///
/// let matrix = TensorView::from_slice(&[100_i8, 2, 3, 100, 5, -6], &[2, 3])?;
/// let (mut sums, mut largest) = ([0_i64; 3], [0_i8]);
/// reduce(ReduceOp::Sum, &matrix, &[0], false, &mut sums)?;
/// reduce(ReduceOp::Max, &matrix, &[], false, &mut largest)?;
/// assert_eq!((sums, largest), ([200, 7, -3], [100]));
/// # Ok::<(), etbridge::Error>(())
/// ```
pub fn reduce<'o>(
    op: ReduceOp,
    input: &TensorView<'_>,
    dims: &[i64],
    keepdim: bool,
    out: impl Into<Output<'o>>,
) -> Result<(), Error> {
    checked::reduce(op, input, Selection::new(input, dims, keepdim)?, out.into())
}

/// The mean along `dims`, which are as for [`reduce`], into a floating-point or complex `out`.
///
/// ```
/// let pixels = etbridge::TensorView::from_slice(&[255_u8, 0, 254, 4], &[2, 2])?;
/// let mut means = [0_f32; 2];
/// etbridge::mean(&pixels, &[0], false, &mut means)?;
/// assert_eq!(means, [254.5, 2.0]);
/// # Ok::<(), etbridge::Error>(())
/// ```
pub fn mean<'o>(
    input: &TensorView<'_>,
    dims: &[i64],
    keepdim: bool,
    out: impl Into<Output<'o>>,
) -> Result<(), Error> {
    checked::mean(input, Selection::new(input, dims, keepdim)?, out.into())
}

/// The variance of floats along `dims`, which are as for [`reduce`].
///
/// The squared distances of `n` elements from their mean are divided by `max(0, n - correction)`.
///
/// ```
/// let samples = etbridge::TensorView::from_slice(&[10_001_f32, 10_002.0, 10_003.0], &[3])?;
/// let mut variance = [0_f32];
/// etbridge::var(&samples, &[], 1.0, false, &mut variance)?;
/// assert_eq!(variance, [1.0]);
/// # Ok::<(), etbridge::Error>(())
/// ```
pub fn var<'o>(
    input: &TensorView<'_>,
    dims: &[i64],
    correction: f64,
    keepdim: bool,
    out: impl Into<Output<'o>>,
) -> Result<(), Error> {
    let selection = Selection::new(input, dims, keepdim)?;
    checked::var(input, selection, correction, (out.into(), None), ["out"; 2])
}

/// [`var`] and [`mean`] in one pass.
///
/// ```
/// let samples = etbridge::TensorView::from_slice(&[1.0, 5.0], &[2])?;
/// let (mut variance, mut mean) = ([0.0], [0.0]);
/// etbridge::var_mean(&samples, &[0], 0.0, false, &mut variance, &mut mean)?;
/// assert_eq!((variance, mean), ([4.0], [3.0]));
/// # Ok::<(), etbridge::Error>(())
/// ```
pub fn var_mean<'v, 'm>(
    input: &TensorView<'_>,
    dims: &[i64],
    correction: f64,
    keepdim: bool,
    var: impl Into<Output<'v>>,
    mean: impl Into<Output<'m>>,
) -> Result<(), Error> {
    let selection = Selection::new(input, dims, keepdim)?;
    checked::var(input, selection, correction, (var.into(), Some(mean.into())), ["var", "mean"])
}

/// Whether any element along `dims`, which are as for [`reduce`], is not zero.
/// `out` is `bool` or `u8`.
///
/// ```
/// let mask = etbridge::TensorView::from_slice(&[0.0, -0.0, 0.0, f32::NAN], &[2, 2])?;
/// let mut found = [false; 2];
/// etbridge::any(&mask, &[-1], false, &mut found)?;
/// assert_eq!(found, [false, true]);
/// # Ok::<(), etbridge::Error>(())
/// ```
pub fn any<'o>(
    input: &TensorView<'_>,
    dims: &[i64],
    keepdim: bool,
    out: impl Into<Output<'o>>,
) -> Result<(), Error> {
    checked::any(input, Selection::new(input, dims, keepdim)?, out.into())
}

/// The `i64` index along `dim` of the first NaN, or else of the first of the largest elements.
/// With no `dim`, it is an index into all elements in row-major order.
///
/// ```
/// let logits = etbridge::TensorView::from_slice(&[0.1, 0.7, 0.7, 0.9, 0.2, 0.3], &[2, 3])?;
/// let mut classes = [0_i64; 2];
/// etbridge::argmax(&logits, Some(1), false, &mut classes)?;
/// assert_eq!(classes, [1, 0]);
/// # Ok::<(), etbridge::Error>(())
/// ```
pub fn argmax<'o>(
    input: &TensorView<'_>,
    dim: Option<i64>,
    keepdim: bool,
    out: impl Into<Output<'o>>,
) -> Result<(), Error> {
    let selection = Selection::new(input, dim.as_slice(), keepdim)?;
    checked::position(input, false, selection, (None, out.into()), ["out"; 2])
}

/// [`argmax`] for the smallest element. A NaN wins here too.
///
/// ```
/// let costs = etbridge::TensorView::from_slice(&[4, 3, 1, 2], &[2, 2])?;
/// let mut cheapest = [0_i64];
/// etbridge::argmin(&costs, None, false, &mut cheapest)?;
/// assert_eq!(cheapest, [2]);
/// # Ok::<(), etbridge::Error>(())
/// ```
pub fn argmin<'o>(
    input: &TensorView<'_>,
    dim: Option<i64>,
    keepdim: bool,
    out: impl Into<Output<'o>>,
) -> Result<(), Error> {
    let selection = Selection::new(input, dim.as_slice(), keepdim)?;
    checked::position(input, true, selection, (None, out.into()), ["out"; 2])
}

/// [`argmax`] along `dim`, and the elements that it points at.
///
/// ```
/// let scores = etbridge::TensorView::from_slice(&[3, 9, 8, 2], &[2, 2])?;
/// let (mut values, mut indices) = ([0; 2], [0_i64; 2]);
/// etbridge::max_with_indices(&scores, 0, false, &mut values, &mut indices)?;
/// assert_eq!((values, indices), ([8, 9], [1, 0]));
/// # Ok::<(), etbridge::Error>(())
/// ```
pub fn max_with_indices<'v, 'i>(
    input: &TensorView<'_>,
    dim: i64,
    keepdim: bool,
    values: impl Into<Output<'v>>,
    indices: impl Into<Output<'i>>,
) -> Result<(), Error> {
    let (selection, outs) =
        (Selection::new(input, &[dim], keepdim)?, (Some(values.into()), indices.into()));
    checked::position(input, false, selection, outs, ["values", "indices"])
}

/// [`argmin`] along `dim`, and the elements that it points at.
///
/// ```
/// let scores = etbridge::TensorView::from_slice(&[3, 9, 8, 2], &[2, 2])?;
/// let (mut values, mut indices) = ([0; 2], [0_i64; 2]);
/// etbridge::min_with_indices(&scores, 0, false, &mut values, &mut indices)?;
/// assert_eq!((values, indices), ([3, 2], [0, 1]));
/// # Ok::<(), etbridge::Error>(())
/// ```
pub fn min_with_indices<'v, 'i>(
    input: &TensorView<'_>,
    dim: i64,
    keepdim: bool,
    values: impl Into<Output<'v>>,
    indices: impl Into<Output<'i>>,
) -> Result<(), Error> {
    let (selection, outs) =
        (Selection::new(input, &[dim], keepdim)?, (Some(values.into()), indices.into()));
    checked::position(input, true, selection, outs, ["values", "indices"])
}
