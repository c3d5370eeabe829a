//! Convolution.
#![allow(clippy::too_many_arguments, reason = "the schema decides")]

use crate::executorch::operator::Operator;
use crate::{Error, Output, TensorView, Window};

pub(super) const OPERATORS: &[Operator] = crate::operators! {
    "aten::convolution.out(Tensor input, Tensor weight, Tensor? bias, SymInt[] stride, SymInt[] padding, SymInt[] dilation, bool transposed, SymInt[] output_padding, SymInt groups, *, Tensor(a!) out) -> Tensor(a!)" => convolution,
};

fn convolution(
    input: &TensorView,
    weight: &TensorView,
    bias: Option<&TensorView>,
    stride: &[i64],
    padding: &[i64],
    dilation: &[i64],
    transposed: bool,
    output_padding: &[i64],
    groups: i64,
    out: Output,
) -> Result<(), Error> {
    let window = Window::new().stride(stride).padding(padding).dilation(dilation).groups(groups);
    let window = if transposed { window.transposed(output_padding) } else { window };
    crate::convolution(input, weight, bias, &window, out)
}
