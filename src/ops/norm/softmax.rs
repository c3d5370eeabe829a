//! Softmax and its logarithm.

use super::check::compute_dtype;
use super::columns;
use crate::driver::by_row;
use crate::kernels::norm::rows;
use crate::tensor::wrap_dim;
use crate::{ET_ScalarType as Dtype, Error, Input, Output, TensorView, TensorViewMut};

/// The work for an element, in bytes copied or what takes as long.
const COST: usize = 20;

/// `exp(x) / sum(exp(x))` along `dim`, for `f16`, `bf16`, `f32` or `f64`.
///
/// A row that has a NaN or plus infinity, or only minus infinities, becomes NaN.
///
/// ```
/// let scores = etbridge::TensorView::from_slice(&[3.0, 3.0, f32::NEG_INFINITY], &[1, 3])?;
/// let mut shares = [0.0_f32; 3];
/// etbridge::softmax(&scores, -1, &mut shares)?;
/// assert_eq!(shares, [0.5, 0.5, 0.0]);
/// # Ok::<(), etbridge::Error>(())
/// ```
pub fn softmax<'o>(
    input: &TensorView<'_>,
    dim: i64,
    out: impl Into<Output<'o>>,
) -> Result<(), Error> {
    run(input, dim, false, out.into())
}

/// The logarithm of [`softmax`], without its underflow.
///
/// ```
/// let scores = etbridge::TensorView::from_slice(&[0.0_f32, 500.0], &[2])?;
/// let mut logs = [0.0_f32; 2];
/// etbridge::log_softmax(&scores, 0, &mut logs)?;
/// assert_eq!(logs, [-500.0, 0.0]);
/// # Ok::<(), etbridge::Error>(())
/// ```
pub fn log_softmax<'o>(
    input: &TensorView<'_>,
    dim: i64,
    out: impl Into<Output<'o>>,
) -> Result<(), Error> {
    run(input, dim, true, out.into())
}

fn run(input: &TensorView<'_>, dim: i64, is_log: bool, out: Output<'_>) -> Result<(), Error> {
    let dtype = compute_dtype(input, "self")?;
    let along = wrap_dim(dim, input.rank()).map_err(|error| error.at("dim"))?;
    out.expect_dtype(input.dtype())?;
    let view = &mut TensorViewMut::blank();
    out.resize_region(input.sizes(), view)?;
    if columns::softmax(input, along, is_log, COST, view) {
        return Ok(());
    }
    let (source, sink) = (Input::from(input).read_as(dtype), view.write_as(dtype));
    by_row(input.sizes(), &|dim| dim == along, [source], ([sink], 1), COST, &|[x], [mut out]| {
        rows::softmax(dtype == Dtype::Double, is_log, x, &mut out);
    })
}
