//! The norms of contiguous tensors of `f32`, whose rows need no gathering.

use bytemuck::{cast_slice, cast_slice_mut};

use super::plan::COST;
use crate::kernels::IS_MICROCONTROLLER;
use crate::kernels::norm::adjacent::Rows;
use crate::threads::{self, Units};
use crate::{ET_ScalarType as Dtype, TensorView, TensorViewMut};

/// The elements of a tensor that has some, if they are `f32` and in row-major order.
pub(super) fn floats<'a>(view: &TensorView<'a>) -> Option<&'a [f32]> {
    let fits = !IS_MICROCONTROLLER
        && view.dtype == Dtype::Float
        && view.is_contiguous()
        && !view.is_empty()
        && !view.is_in_place();
    fits.then(|| view.as_bytes()).flatten().map(cast_slice)
}

/// [`floats`] of a parameter that may be absent, which fits too.
pub(super) fn optional_floats<'a>(view: Option<&TensorView<'a>>) -> Option<Option<&'a [f32]>> {
    view.map_or(Some(None), |view| floats(view).map(Some))
}

/// Whether an out is such a tensor.
pub(super) fn takes_floats(out: &TensorViewMut<'_>) -> bool {
    out.dtype == Dtype::Float && out.is_contiguous()
}

/// Writes the out, and the statistics unless they are blank.
pub(super) fn normalize(
    rows: &Rows<'_>,
    x: &[f32],
    [out, mean, rstd]: &mut [TensorViewMut<'_>; 3],
) {
    let outs = [(out, rows.len), (mean, 1), (rstd, 1)]
        .map(|(view, len)| Units { data: view.data, unit: len * size_of::<f32>() });
    threads::split(x.len() / rows.len, x.len().saturating_mul(COST), outs, |part, outs| {
        let [out, means, rstds] = outs.map(|out| match out {
            [] => Default::default(),
            out => cast_slice_mut(out),
        });
        rows.run(part.start, &x[part.start * rows.len..part.end * rows.len], out, [means, rstds]);
    });
}
