//! Scaled dot-product attention.

use crate::executorch::Operator;
use crate::{Error, Output, TensorView};

pub(super) const OPERATORS: &[Operator] = crate::operators! {
    "etbridge::attention.out(Tensor query, Tensor key, Tensor value, Tensor? mask, bool is_causal, float? scale, *, Tensor(a!) out) -> Tensor(a!)" => attention,
};

fn attention(
    query: &TensorView,
    key: &TensorView,
    value: &TensorView,
    mask: Option<&TensorView>,
    is_causal: bool,
    scale: Option<f64>,
    out: Output,
) -> Result<(), Error> {
    crate::attention(query, key, value, mask, is_causal, scale, out)
}
