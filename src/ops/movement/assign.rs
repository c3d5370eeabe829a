//! Writing one tensor over another, or over a part that strides can name.

use core::ops::RangeBounds;

use super::views::{copy_elements, resize_like};
use crate::driver::{self, expect_broadcast};
use crate::kernels::convert::Conversion;
use crate::tensor::Layout;
use crate::{ET_ScalarType as Dtype, Error, ErrorKind, Output, TensorView, TensorViewMut};

/// PyTorch's `copy_`: sets `target` to `src`, which is broadcast to its sizes and cast to its dtype.
///
/// ```
/// use etbridge::{TensorView, TensorViewMut};
///
/// let mut data = [0_u8; 4];
/// let row = TensorView::from_slice(&[1.5_f32, 2.5], &[2])?;
/// etbridge::assign(&mut TensorViewMut::from_slice(&mut data, &[2, 2])?, &row)?;
/// assert_eq!(data, [1, 2, 1, 2]);
/// # Ok::<(), etbridge::Error>(())
/// ```
pub fn assign(target: &mut TensorViewMut<'_>, src: &TensorView<'_>) -> Result<(), Error> {
    let layout = target.layout;
    assign_like(layout.sizes(), src, target.into())
}

/// [`assign`] to an out that is yet to get these `sizes`. `src` may be [in place](TensorView::is_in_place).
pub(crate) fn assign_like(
    sizes: &[usize],
    src: &TensorView<'_>,
    out: Output<'_>,
) -> Result<(), Error> {
    let conversion = conversion(src, out.dtype())?;
    expect_broadcast(src.sizes(), sizes).map_err(|kind| kind.at("src"))?;
    let view = &mut TensorViewMut::blank();
    out.resize_region(sizes, view)?;
    match src.is_in_place() {
        // A program writes back the state that it has updated where it lies, however large.
        true if conversion.is_copy() => Ok(()),
        true => driver::copy(src, conversion, view),
        false => driver::copy(&src.broadcast_to(sizes)?, conversion, view),
    }
}

/// Copies `input`, but with `src` for its [`slice_by`](TensorView::slice_by). That has the sizes of
/// the slice, and is cast to the dtype of `input`.
///
/// ```
/// use etbridge::TensorView;
///
/// let (row, src) = (TensorView::from_slice(&[0; 4], &[4])?, TensorView::from_slice(&[7, 8], &[2])?);
/// let mut out = [0; 4];
/// etbridge::slice_scatter(&row, &src, 0, 1.., 2, &mut out)?;
/// assert_eq!(out, [0, 7, 0, 8]);
/// # Ok::<(), etbridge::Error>(())
/// ```
pub fn slice_scatter<'o>(
    input: &TensorView<'_>,
    src: &TensorView<'_>,
    dim: i64,
    range: impl RangeBounds<i64>,
    step: i64,
    out: impl Into<Output<'o>>,
) -> Result<(), Error> {
    let range = (range.start_bound().cloned(), range.end_bound().cloned());
    replace_part(input, src, &|layout| layout.slice(dim, range, step), out.into())
}

/// [`slice_scatter`] for a [`select`](TensorView::select)ion.
pub fn select_scatter<'o>(
    input: &TensorView<'_>,
    src: &TensorView<'_>,
    dim: i64,
    index: i64,
    out: impl Into<Output<'o>>,
) -> Result<(), Error> {
    replace_part(input, src, &|layout| layout.select(dim, index), out.into())
}

/// Finds a part of a tensor, and where that starts.
type Part<'a> = &'a dyn Fn(&Layout) -> Result<(Layout, isize), Error>;

fn replace_part(
    input: &TensorView<'_>,
    src: &TensorView<'_>,
    part: Part<'_>,
    out: Output<'_>,
) -> Result<(), Error> {
    src.layout.expect_sizes(part(&input.layout)?.0.sizes()).map_err(|kind| kind.at("src"))?;
    let (conversion, mut target) = (conversion(src, input.dtype)?, TensorViewMut::blank());
    start_from(input, out, &mut target)?;
    let part = part(&target.layout)?;
    driver::copy(src, conversion, &mut target.region().part(part).0)
}

/// Lends `out` as a `target` that has the elements of `input`, which may be there already.
pub(super) fn start_from<'o>(
    input: &TensorView<'_>,
    out: Output<'o>,
    target: &mut TensorViewMut<'o>,
) -> Result<(), Error> {
    resize_like(input, input.sizes(), out, target)?;
    if input.is_in_place() { Ok(()) } else { copy_elements(input, target) }
}

fn conversion(src: &TensorView<'_>, dtype: Dtype) -> Result<Conversion, Error> {
    Conversion::between(src.dtype, dtype)
        .ok_or(ErrorKind::Dtype { expected: dtype, found: src.dtype }.at("src"))
}
