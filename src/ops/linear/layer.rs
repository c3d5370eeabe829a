//! What all layers share: an input and an output whose last dimensions are rows.

use crate::ops::product::{
    Finish, Operand, Target, axes_of, check_bias, check_real, check_residual,
};
use crate::tensor::PerAxis;
use crate::tensor::axes::Axis;
use crate::{Activation, Error, ErrorKind, Output, PackedFormat, TensorView, TensorViewMut};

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

/// Checks that floats fit a packed weight of this `format`, and gives the sizes of the result.
pub(super) fn check_layer(
    input: &TensorView<'_>,
    format: PackedFormat,
    [bias, residual]: [Option<&TensorView<'_>>; 2],
    activation: Activation,
) -> Result<PerAxis<usize>, Error> {
    check_real(input.dtype, "input")?;
    let (found, expected) = (depth_of(input)?, format.columns);
    if found != expected {
        return Err(ErrorKind::Size { dim: input.rank() - 1, expected, found }.at("input"));
    }
    let sizes = result_sizes(input, format.rows);
    check_bias(bias, format.rows)?;
    check_residual(residual, input.dtype, &sizes)?;
    activation.check().map(|()| sizes)
}

/// Lends `work` what [`check_layer`] checked, as the engine takes it.
pub(super) fn with_operands(
    input: &TensorView<'_>,
    [bias, residual]: [Option<&TensorView<'_>>; 2],
    activation: Activation,
    work: impl FnOnce(&Operand<'_>, Finish<'_>),
) {
    let axes = [Some(input), bias, residual].map(|view| view.map(|view| (view, row_axes(view))));
    let [left, bias, residual] = axes.each_ref().map(|axes| {
        axes.as_ref().map(|(view, [rows, columns])| Operand { view, start: 0, rows, columns })
    });
    let finish = Finish { bias, addend: residual.map(|residual| (residual, 1.0)), activation };
    work(&left.expect("there is an input"), finish);
}
