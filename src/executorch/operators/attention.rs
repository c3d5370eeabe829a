//! Scaled dot-product attention, and the rotary embedding of its queries and keys.

use crate::executorch::Operator;
use crate::{Error, ErrorKind, Output, Pairs, TensorView};

pub(super) const OPERATORS: &[Operator] = crate::operators! {
    "etbridge::attention.out(Tensor query, Tensor key, Tensor value, Tensor? mask, bool is_causal, float? scale, *, Tensor(a!) out) -> Tensor(a!)" => attention,
    "etbridge::rotary.out(Tensor input, Tensor cos, Tensor sin, int width, bool interleaved, *, Tensor(a!) out) -> Tensor(a!)" => rotary,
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

fn rotary(
    input: &TensorView,
    cos: &TensorView,
    sin: &TensorView,
    width: i64,
    interleaved: bool,
    out: Output,
) -> Result<(), Error> {
    let not_positive = ErrorKind::Number { expected: "a positive number", found: width };
    let width = usize::try_from(width).or(Err(not_positive.at("width")))?;
    let pairs = if interleaved { Pairs::Neighbours } else { Pairs::Halves };
    crate::rotary(input, cos, sin, width, pairs, out)
}
