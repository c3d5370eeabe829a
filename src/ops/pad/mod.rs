//! Padding and cropping.

mod amounts;
mod builder;
mod built;
mod constant;
mod engine;

pub(crate) use amounts::Mode;
pub use builder::PadBuilder;
pub use built::Pad;
#[cfg(feature = "alloc")]
pub use built::Padded;

use crate::tensor::PerAxis;
use crate::{Error, ErrorKind, Output, Scalar, TensorView, TensorViewMut};

/// Surrounds `input` with `value`, as PyTorch's `constant_pad_nd` does.
///
/// `pad` holds (before, after) pairs from the last dimension backwards, and negative amounts crop.
/// If any amount is positive, `value` must fit the dtype.
///
/// ```
/// let input = etbridge::TensorView::from_slice(&[1, 2, 3, 4], &[2, 2])?;
/// let mut out = [0; 6];
/// etbridge::constant_pad(&input, &[1, -1, 0, 1], 9, &mut out)?;
/// assert_eq!(out, [9, 1, 9, 3, 9, 9]);
/// # Ok::<(), etbridge::Error>(())
/// ```
pub fn constant_pad<'o>(
    input: &TensorView<'_>,
    pad: &[i64],
    value: impl Into<Scalar>,
    out: impl Into<Output<'o>>,
) -> Result<(), Error> {
    pad_by_pairs(input, pad, "pad", Mode::Constant(value.into()), out.into())
}

/// Mirrors `input` about its first and last elements. Each amount is less than the size it pads.
///
/// `pad` is as in [`constant_pad`].
///
/// ```
/// let mut out = [0; 7];
/// etbridge::reflection_pad(&etbridge::TensorView::from_slice(b"abcd", &[4])?, &[2, 1], &mut out)?;
/// assert_eq!(&out, b"cbabcdc");
/// # Ok::<(), etbridge::Error>(())
/// ```
pub fn reflection_pad<'o>(
    input: &TensorView<'_>,
    pad: &[i64],
    out: impl Into<Output<'o>>,
) -> Result<(), Error> {
    pad_by_pairs(input, pad, "pad", Mode::Reflect, out.into())
}

/// Repeats the first and last elements of `input`.
///
/// `pad` is as in [`constant_pad`].
///
/// ```
/// let mut out = [0; 7];
/// etbridge::replication_pad(&etbridge::TensorView::from_slice(b"abcd", &[4])?, &[2, 1], &mut out)?;
/// assert_eq!(&out, b"aaabcdd");
/// # Ok::<(), etbridge::Error>(())
/// ```
pub fn replication_pad<'o>(
    input: &TensorView<'_>,
    pad: &[i64],
    out: impl Into<Output<'o>>,
) -> Result<(), Error> {
    pad_by_pairs(input, pad, "pad", Mode::Replicate, out.into())
}

/// Crops `input`, and then wraps what is left around, at most once.
///
/// `pad` is as in [`constant_pad`].
///
/// ```
/// let mut out = [0; 5];
/// etbridge::circular_pad(&etbridge::TensorView::from_slice(b"abcd", &[4])?, &[-1, 2], &mut out)?;
/// assert_eq!(&out, b"bcdbc");
/// # Ok::<(), etbridge::Error>(())
/// ```
pub fn circular_pad<'o>(
    input: &TensorView<'_>,
    pad: &[i64],
    out: impl Into<Output<'o>>,
) -> Result<(), Error> {
    pad_by_pairs(input, pad, "pad", Mode::Circular, out.into())
}

/// Pads by PyTorch's list, which errors call `name`.
pub(crate) fn pad_by_pairs(
    input: &TensorView<'_>,
    list: &[i64],
    name: &'static str,
    mode: Mode,
    out: Output<'_>,
) -> Result<(), Error> {
    let (found, limit) = (list.len() as i64, 2 * input.rank() as i64);
    let (pairs, []) = list.as_chunks() else {
        return Err(ErrorKind::Number { expected: "an even number of amounts", found }.at(name));
    };
    if found > limit {
        let expected = "a length of at most twice the rank, which makes";
        return Err(ErrorKind::Limit { expected, limit, found }.at(name));
    }
    let (mut amounts, mut sizes) = (PerAxis::new(), PerAxis::new());
    for from_end in (0..input.rank()).rev() {
        amounts.push(pairs.get(from_end).copied().unwrap_or_default());
    }
    let border = mode.check(input, &amounts, [name; 2], &mut sizes)?;
    out.expect_dtype(input.dtype())?;
    let view = &mut TensorViewMut::blank();
    out.resize_into(&sizes, view)?;
    engine::run(input, &amounts, &border, view);
    Ok(())
}
