//! The fully connected layer with float8 weights.

use crate::executorch::operator::Operator;
use crate::{Error, Output, TensorView};

pub(super) const OPERATORS: &[Operator] = crate::operators! {
    "etbridge::linear_float8.out(Tensor input, Tensor weight, Tensor scale, Tensor? bias, *, Tensor(a!) out) -> Tensor(a!)" => linear_float8,
};

fn linear_float8(
    input: &TensorView,
    weight: &TensorView,
    scale: &TensorView,
    bias: Option<&TensorView>,
    out: Output,
) -> Result<(), Error> {
    crate::linear_float8(input, weight, scale, bias, out)
}
