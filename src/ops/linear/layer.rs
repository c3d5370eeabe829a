//! What all layers share: an input and an output whose last dimensions are rows.

use crate::ops::product::{Target, axes_of};
use crate::tensor::PerAxis;
use crate::tensor::axes::Axis;
use crate::{Error, ErrorKind, Output, TensorView, TensorViewMut};

/// The axes that lead to a tensor's rows, and those that lead along one.
pub(super) type RowAxes = [PerAxis<Axis<1>>; 2];

pub(super) fn row_axes(view: &TensorView<'_>) -> RowAxes {
    let last = view.rank() - 1;
    [axes_of(&view.layout, 0..last), axes_of(&view.layout, last..last + 1)]
}

/// The length of a row of `input`.
pub(super) fn depth_of(input: &TensorView<'_>) -> Result<usize, Error> {
    let depth = input.sizes().last().copied();
    depth.ok_or(ErrorKind::Number { expected: "rank 1 at least", found: 0 }.at("input"))
}

/// The sizes of `input`, with `columns` as the last.
pub(super) fn result_sizes(input: &TensorView<'_>, columns: usize) -> PerAxis<usize> {
    input.sizes()[..input.rank() - 1].iter().copied().chain([columns]).collect()
}

/// Gives `output` its `sizes`, and unless it is empty, lends `work` its rows as one matrix.
pub(super) fn with_rows(
    output: Output<'_>,
    sizes: &[usize],
    work: &mut dyn FnMut(Target<'_>),
) -> Result<(), Error> {
    let out = &mut TensorViewMut::blank();
    output.resize_into(sizes, out)?;
    if !out.is_empty() {
        let [rows, columns] = row_axes(&out.view());
        work(Target::new(out, 0, [&[], &rows, &columns]));
    }
    Ok(())
}
