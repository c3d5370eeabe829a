//! Choosing and filling. These only move bits, so they take float8 too.

use super::engine::Plan;
use super::promote::{expect_number, promote};
use crate::driver::broadcast;
use crate::kernels::math::selection::{chooser, filler};
use crate::{ET_ScalarType as Dtype, Error, ErrorKind, FloatDType, Input, Output, Scalar};

/// PyTorch's `where`: `input` where `condition`, of bools or `u8`, is true, and `other` elsewhere.
///
/// ```
/// use etbridge::{TensorView, math};
///
/// let keeps = TensorView::from_slice(&[true, false], &[2])?;
/// let scores = TensorView::from_slice(&[1.0_f32, 2.0, 3.0, 4.0], &[2, 2])?;
/// let mut out = [0.0_f32; 4];
/// math::select_where(&keeps, &scores, -1e9, &mut out)?;
/// assert_eq!(out, [1.0, -1e9, 3.0, -1e9]);
/// # Ok::<(), etbridge::Error>(())
/// ```
pub fn select_where<'a, 'o>(
    condition: impl Into<Input<'a>>,
    input: impl Into<Input<'a>>,
    other: impl Into<Input<'a>>,
    out: impl Into<Output<'o>>,
) -> Result<(), Error> {
    choose_promoted([condition.into(), input.into(), other.into()], out.into())
}

/// `input`, but `value` where the bools of `mask` are true. That must fit the dtype, unless it can
/// round to an infinity.
pub fn masked_fill<'a, 'o>(
    input: impl Into<Input<'a>>,
    mask: impl Into<Input<'a>>,
    value: impl Into<Scalar>,
    out: impl Into<Output<'o>>,
) -> Result<(), Error> {
    fill_masked(input.into(), mask.into(), value.into(), out.into())
}

/// Gives `out` these `sizes`, and `fill_value` for every element. That must fit its dtype.
///
/// ```
/// let mut out = [0_u8; 4];
/// etbridge::math::full(&[2, 2], 7, &mut out)?;
/// assert_eq!(out, [7; 4]);
/// assert!(etbridge::math::full(&[2, 2], 300, &mut out).is_err());
/// # Ok::<(), etbridge::Error>(())
/// ```
pub fn full<'o>(
    sizes: &[usize],
    fill_value: impl Into<Scalar>,
    out: impl Into<Output<'o>>,
) -> Result<(), Error> {
    fill(sizes, fill_value.into(), out.into())
}

fn choose_promoted(inputs: [Input<'_>; 3], out: Output<'_>) -> Result<(), Error> {
    const NAMES: [&str; 3] = ["condition", "self", "other"];
    if !matches!(inputs[0].dtype(), Dtype::Bool | Dtype::Byte) {
        return Err(Error::dtype("Bool or Byte", inputs[0].dtype()).at(NAMES[0]));
    }
    choice(inputs, promote(&inputs[1..], &NAMES[1..])?).run(&broadcast(&inputs, &NAMES)?, out)
}

fn fill_masked(
    input: Input<'_>,
    mask: Input<'_>,
    value: Scalar,
    out: Output<'_>,
) -> Result<(), Error> {
    if mask.dtype() != Dtype::Bool {
        return Err(ErrorKind::Dtype { expected: Dtype::Bool, found: mask.dtype() }.at("mask"));
    }
    let dtype = promote(&[input], &["self"])?;
    // Masks of `f16` are filled with -1e9, which stock makes minus infinity.
    if FloatDType::try_from(dtype).is_err() {
        value.check_fits(dtype).map_err(|kind| kind.at("value"))?;
    }
    let plan = choice([mask, value.into(), input], dtype);
    plan.run(&broadcast(&[input, mask], &["self", "mask"])?, out)
}

fn choice([condition, yes, no]: [Input<'_>; 3], dtype: Dtype) -> Plan<'_, 3> {
    let sources = [condition.read_as(condition.dtype()), yes.read_as(dtype), no.read_as(dtype)];
    let cost = 1 + 3 * dtype.element_size();
    Plan { kernel: chooser(dtype), sources, gives: dtype, result: dtype, cost }
}

fn fill(sizes: &[usize], value: Scalar, out: Output<'_>) -> Result<(), Error> {
    let dtype = out.dtype();
    expect_number(dtype, "out")?;
    // PyTorch lets a single narrow float overflow, and masks are made that way.
    let is_single = sizes.iter().all(|&size| size == 1);
    if !(is_single && matches!(dtype, Dtype::Half | Dtype::BFloat16)) {
        value.check_fits(dtype).map_err(|kind| kind.at("fill_value"))?;
    }
    let (sources, cost) = ([Input::from(value).read_as(dtype)], dtype.element_size());
    Plan { kernel: filler(dtype), sources, gives: dtype, result: dtype, cost }.run(sizes, out)
}
