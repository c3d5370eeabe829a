//! What all layers share: an input and an output whose last dimensions are rows.

use core::iter::zip;

use crate::ops::product::{
    Finish, Operand, Target, axes_of, check_bias, check_like_result, check_real,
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

/// What a layer does to its product before that is rounded. By default, nothing:
///
/// ```text
/// activation(product + bias + residual) * gate
/// ```
#[derive(Clone, Copy, Debug, Default)]
pub struct Fused<'a> {
    /// A float for each output.
    pub bias: Option<&'a TensorView<'a>>,
    /// It has the sizes and the dtype of the result.
    pub residual: Option<&'a TensorView<'a>>,
    /// It is computed in `f32`.
    pub activation: Activation,
    /// It is like `residual`.
    pub gate: Option<&'a TensorView<'a>>,
}

impl Fused<'_> {
    /// Checks that these and `input` fit a packed weight of this `format`, and gives the sizes of the result.
    pub(super) fn check(
        &self,
        input: &TensorView<'_>,
        format: PackedFormat,
    ) -> Result<PerAxis<usize>, Error> {
        check_real(input.dtype, "input")?;
        let (found, expected) = (depth_of(input)?, format.columns);
        if found != expected {
            return Err(ErrorKind::Size { dim: input.rank() - 1, expected, found }.at("input"));
        }
        let sizes = result_sizes(input, format.rows);
        check_bias(self.bias, format.rows)?;
        check_like_result(self.residual, input.dtype, &sizes, "residual")?;
        check_like_result(self.gate, input.dtype, &sizes, "gate")?;
        self.activation.check().map(|()| sizes)
    }

    /// Lends `work` what [`Self::check`] checked, as the engine takes it.
    pub(super) fn with_operands(
        &self,
        input: &TensorView<'_>,
        work: impl FnOnce(&Operand<'_>, Finish<'_>),
    ) {
        // The axes are large, so only those that are needed are written, and none is moved.
        let (mut axes, views) =
            ([const { None }; 4], [Some(input), self.bias, self.residual, self.gate]);
        let mut operands = [None; 4];
        for ((operand, axes), view) in zip(zip(&mut operands, &mut axes), views) {
            let Some(view) = view else { continue };
            let [rows, columns] = axes.insert(row_axes(view));
            *operand = Some(Operand { view, start: 0, rows, columns });
        }
        let [left, bias, residual, gate] = operands;
        let (addend, activation) = (residual.map(|residual| (residual, 1.0)), self.activation);
        work(&left.expect("there is an input"), Finish { bias, addend, activation, gate });
    }
}
