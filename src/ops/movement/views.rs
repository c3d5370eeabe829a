//! Operations that are a view and a copy.

use core::iter::zip;
use core::ops::RangeBounds;

use crate::driver;
use crate::kernels::convert::Conversion;
use crate::tensor::{Layout, PerAxis};
use crate::{Error, ErrorKind, MAX_RANK, Output, TensorView, TensorViewMut};

/// Repeats `input` to have `sizes`: along new leading dimensions, and along those of size one.
/// A size of -1 keeps the input's.
///
/// ```
/// let column = etbridge::TensorView::from_slice(&[1, 2], &[2, 1])?;
/// let mut out = [0; 6];
/// etbridge::expand_copy(&column, &[-1, 3], &mut out)?;
/// assert_eq!(out, [1, 1, 1, 2, 2, 2]);
/// # Ok::<(), etbridge::Error>(())
/// ```
pub fn expand_copy<'o>(
    input: &TensorView<'_>,
    sizes: &[i64],
    out: impl Into<Output<'o>>,
) -> Result<(), Error> {
    let added = added_dims(input, sizes.len()).map_err(|error| error.at("size"))?;
    let mut expanded = PerAxis::new();
    for (dim, &size) in sizes.iter().enumerate() {
        expanded.push(match size {
            -1 if dim >= added => input.sizes()[dim - added],
            _ => count(size).map_err(|kind| kind.at("size"))?,
        });
    }
    copy_view(&input.broadcast_to(&expanded).map_err(|error| error.at("size"))?, out.into())
}

/// Lays copies of `input` side by side, as many along each dimension as `repeats` say. There may be
/// more of those than dimensions, which adds leading ones.
///
/// ```
/// let row = etbridge::TensorView::from_slice(&[1, 2], &[2])?;
/// let mut out = [0; 6];
/// etbridge::repeat(&row, &[3], &mut out)?;
/// assert_eq!(out, [1, 2, 1, 2, 1, 2]);
/// # Ok::<(), etbridge::Error>(())
/// ```
pub fn repeat<'o>(
    input: &TensorView<'_>,
    repeats: &[i64],
    out: impl Into<Output<'o>>,
) -> Result<(), Error> {
    let added = added_dims(input, repeats.len()).map_err(|error| error.at("repeats"))?;
    let mut sizes: PerAxis<usize> =
        (0..added).map(|_| 1).chain(input.sizes().iter().copied()).collect();
    let tile = input.broadcast_to(&sizes)?;
    for (size, &times) in zip(&mut *sizes, repeats) {
        let total =
            count(times).and_then(|times| times.checked_mul(*size).ok_or(ErrorKind::TooLarge));
        *size = total.map_err(|kind| kind.at("repeats"))?;
    }
    let mut view = TensorViewMut::blank();
    resize_like(input, &sizes, out.into(), &mut view)?;
    if view.is_empty() { Ok(()) } else { fill_with_tiles(&tile, &mut view) }
}

/// Each dimension of `out` is seen as two: which copy of `tile`, and which index in it.
fn fill_with_tiles(tile: &TensorView<'_>, out: &mut TensorViewMut<'_>) -> Result<(), Error> {
    let (mut sizes, mut from, mut to) = (PerAxis::new(), PerAxis::new(), PerAxis::new());
    for (dim, &size) in tile.sizes().iter().enumerate() {
        let (own, stride) = (tile.strides()[dim], out.strides()[dim]);
        let times = out.sizes()[dim] / size;
        for (len, strides) in [(times, [0, stride * size as isize]), (size, [own, stride])] {
            if len > 1 && sizes.len() == MAX_RANK {
                return fill_in_turn(tile, out);
            } else if len > 1 {
                sizes.push(len);
                from.push(strides[0]);
                to.push(strides[1]);
            }
        }
    }
    let tiles = tile.part((Layout::strided(&sizes, &from)?, 0));
    let layout = Layout::strided(&sizes, &to)?;
    copy_elements(&tiles, &mut TensorViewMut::new(layout, out.data, out.dtype))
}

/// For more dimensions than a view can have: takes the copies along one of them in turn.
fn fill_in_turn(tile: &TensorView<'_>, out: &mut TensorViewMut<'_>) -> Result<(), Error> {
    let is_repeated = |&dim: &usize| tile.sizes()[dim] < out.sizes()[dim];
    let dim = (0..tile.rank()).find(is_repeated).expect("a tile alone has few enough dimensions");
    let size = tile.sizes()[dim];
    (0..out.sizes()[dim]).step_by(size).try_for_each(|start| {
        let part = out.layout.narrow(dim, start, size, 1);
        fill_with_tiles(tile, &mut out.region().part(part).0)
    })
}

/// Copies a [`slice_by`](TensorView::slice_by) of `input`.
///
/// ```
/// let row = etbridge::TensorView::from_slice(&[0, 1, 2, 3, 4], &[5])?;
/// let mut out = [0; 2];
/// etbridge::slice_copy(&row, 0, -4.., 2, &mut out)?;
/// assert_eq!(out, [1, 3]);
/// # Ok::<(), etbridge::Error>(())
/// ```
pub fn slice_copy<'o>(
    input: &TensorView<'_>,
    dim: i64,
    range: impl RangeBounds<i64>,
    step: i64,
    out: impl Into<Output<'o>>,
) -> Result<(), Error> {
    copy_view(&input.slice_by(dim, range, step)?, out.into())
}

/// Copies a [`select`](TensorView::select)ion of `input`.
///
/// ```
/// let matrix = etbridge::TensorView::from_slice(&[1, 2, 3, 4], &[2, 2])?;
/// let mut out = [0; 2];
/// etbridge::select_copy(&matrix, 1, -1, &mut out)?;
/// assert_eq!(out, [2, 4]);
/// # Ok::<(), etbridge::Error>(())
/// ```
pub fn select_copy<'o>(
    input: &TensorView<'_>,
    dim: i64,
    index: i64,
    out: impl Into<Output<'o>>,
) -> Result<(), Error> {
    copy_view(&input.select(dim, index)?, out.into())
}

/// Copies `input` backwards along each of `dims`.
///
/// ```
/// let matrix = etbridge::TensorView::from_slice(&[1, 2, 3, 4], &[2, 2])?;
/// let mut out = [0; 4];
/// etbridge::flip(&matrix, &[0], &mut out)?;
/// assert_eq!(out, [3, 4, 1, 2]);
/// # Ok::<(), etbridge::Error>(())
/// ```
pub fn flip<'o>(
    input: &TensorView<'_>,
    dims: &[i64],
    out: impl Into<Output<'o>>,
) -> Result<(), Error> {
    copy_view(&input.flip(dims)?, out.into())
}

#[inline(never)]
pub(super) fn copy_view(input: &TensorView<'_>, out: Output<'_>) -> Result<(), Error> {
    let mut view = TensorViewMut::blank();
    resize_like(input, input.sizes(), out, &mut view)?;
    copy_elements(input, &mut view)
}

/// Both have the same sizes and dtype.
pub(super) fn copy_elements(
    input: &TensorView<'_>,
    out: &mut TensorViewMut<'_>,
) -> Result<(), Error> {
    driver::copy(input, Conversion::new(input.dtype, input.dtype), out)
}

/// Gives `sizes` to an output that must have the dtype of `input`.
#[inline(never)]
pub(super) fn resize_like<'o>(
    input: &TensorView<'_>,
    sizes: &[usize],
    out: Output<'o>,
    view: &mut TensorViewMut<'o>,
) -> Result<(), Error> {
    out.expect_dtype(input.dtype)?;
    out.resize_region(sizes, view)
}

/// How many leading dimensions `input` gains if it is to have `rank`.
fn added_dims(input: &TensorView<'_>, rank: usize) -> Result<usize, ErrorKind> {
    if rank > MAX_RANK {
        return Err(ErrorKind::RankLimit { found: rank });
    }
    rank.checked_sub(input.rank()).ok_or(ErrorKind::Length { expected: input.rank(), found: rank })
}

/// A number of elements or of copies.
pub(super) fn count(found: i64) -> Result<usize, ErrorKind> {
    let max = isize::MAX as i64;
    if (0..=max).contains(&found) {
        Ok(found as usize)
    } else {
        Err(ErrorKind::OutOfRange { min: 0, max, found })
    }
}
