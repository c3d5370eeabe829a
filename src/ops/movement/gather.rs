//! Lookups with one tensor of indices, none of which may be negative.

use bytemuck::bytes_of;

use super::assign::start_from;
use super::index::adder_if;
use super::lookup::{Lookup, Shape};
use super::selector::{Choices, Selector};
use crate::ops::indices::{check_range, expect_integers};
use crate::tensor::{Layout, PerAxis, wrap_dim};
use crate::{Error, ErrorKind, MAX_RANK, Output, Scalar, TensorView, TensorViewMut};

/// Looks up a row of `weight` for each of the `indices`, which are `i64` or `i32`. The result has
/// their sizes, and then the length of a row.
///
/// ```
/// use etbridge::TensorView;
///
/// let weight = TensorView::from_slice(&[0.0_f32, 0.5, 1.0, 1.5], &[2, 2])?;
/// let mut out = [0.0_f32; 4];
/// etbridge::embedding(&weight, &TensorView::from_slice(&[1, 0], &[2])?, &mut out)?;
/// assert_eq!(out, [1.0, 1.5, 0.0, 0.5]);
/// # Ok::<(), etbridge::Error>(())
/// ```
pub fn embedding<'o>(
    weight: &TensorView<'_>,
    indices: &TensorView<'_>,
    out: impl Into<Output<'o>>,
) -> Result<(), Error> {
    if weight.rank() != 2 {
        return Err(ErrorKind::Rank { expected: 2, found: weight.rank() }.at("weight"));
    }
    if indices.rank() == MAX_RANK {
        return Err(ErrorKind::RankLimit { found: MAX_RANK + 1 }.at("out"));
    }
    let mut shape = Shape::default();
    indices.sizes().iter().for_each(|&size| shape.push(size, None));
    shape.push(weight.sizes()[1], Some(1));
    take(weight, &shape, indices, "indices", [0, 0], out.into())
}

/// Takes the indices in `index` along `dim`, and all of the other dimensions. `index` is `i64` or
/// `i32`, of one dimension or none.
///
/// ```
/// use etbridge::TensorView;
///
/// let matrix = TensorView::from_slice(&[1, 2, 3, 4, 5, 6], &[2, 3])?;
/// let mut out = [0; 4];
/// etbridge::index_select(&matrix, 1, &TensorView::from_slice(&[2, 0], &[2])?, &mut out)?;
/// assert_eq!(out, [3, 1, 6, 4]);
/// # Ok::<(), etbridge::Error>(())
/// ```
pub fn index_select<'o>(
    input: &TensorView<'_>,
    dim: i64,
    index: &TensorView<'_>,
    out: impl Into<Output<'o>>,
) -> Result<(), Error> {
    let dim = wrap_dim(dim, input.rank()).map_err(|error| error.at("dim"))?;
    if index.rank() > 1 {
        return Err(ErrorKind::Rank { expected: 1, found: index.rank() }.at("index"));
    }
    if input.rank() == 0 && index.len() != 1 {
        return Err(ErrorKind::Length { expected: 1, found: index.len() }.at("index"));
    }
    let mut shape = Shape::default();
    for (own, &size) in input.sizes().iter().enumerate() {
        if own == dim { shape.push(index.len(), None) } else { shape.push(size, Some(own)) }
    }
    take(input, &shape, index, "index", [dim, dim], out.into())
}

/// For each element of `index`, takes that of `input` at the same place, but along `dim` at the
/// element's value. `index` is `i64` or `i32`, and no larger than `input` in the other dimensions.
///
/// ```
/// use etbridge::TensorView;
///
/// let matrix = TensorView::from_slice(&[1, 2, 3, 4, 5, 6], &[2, 3])?;
/// let mut out = [0; 2];
/// etbridge::gather(&matrix, 1, &TensorView::from_slice(&[2, 0], &[2, 1])?, &mut out)?;
/// assert_eq!(out, [3, 4]);
/// # Ok::<(), etbridge::Error>(())
/// ```
pub fn gather<'o>(
    input: &TensorView<'_>,
    dim: i64,
    index: &TensorView<'_>,
    out: impl Into<Output<'o>>,
) -> Result<(), Error> {
    let dim = wrap_dim(dim, input.rank()).map_err(|error| error.at("dim"))?;
    take(input, &shape_of(input, dim, index)?, index, "index", [dim, 0], out.into())
}

/// The inverse of [`gather`]: copies `input`, and sets the elements that `index` would take to those
/// of `src`, which is no smaller than `index`. One that is named again keeps the last value.
///
/// ```
/// use etbridge::TensorView;
///
/// let (row, src) = (TensorView::from_slice(&[0; 3], &[3])?, TensorView::from_slice(&[7, 8], &[2])?);
/// let mut out = [0; 3];
/// etbridge::scatter(&row, 0, &TensorView::from_slice(&[2, 0], &[2])?, &src, &mut out)?;
/// assert_eq!(out, [8, 0, 7]);
/// # Ok::<(), etbridge::Error>(())
/// ```
pub fn scatter<'o>(
    input: &TensorView<'_>,
    dim: i64,
    index: &TensorView<'_>,
    src: &TensorView<'_>,
    out: impl Into<Output<'o>>,
) -> Result<(), Error> {
    put(input, dim, index, src, false, out.into())
}

/// [`scatter`] that adds, in the order of the indices.
pub fn scatter_add<'o>(
    input: &TensorView<'_>,
    dim: i64,
    index: &TensorView<'_>,
    src: &TensorView<'_>,
    out: impl Into<Output<'o>>,
) -> Result<(), Error> {
    put(input, dim, index, src, true, out.into())
}

/// [`scatter`] of one `value`, which must fit the dtype.
pub fn scatter_value<'o>(
    input: &TensorView<'_>,
    dim: i64,
    index: &TensorView<'_>,
    value: impl Into<Scalar>,
    out: impl Into<Output<'o>>,
) -> Result<(), Error> {
    let (dtype, value) = (input.dtype, value.into());
    if !dtype.is_number() {
        return Err(Error::dtype("bool or a number type", dtype).at("self"));
    }
    if !index.is_empty() {
        value.check_fits(dtype).map_err(|kind| kind.at("value"))?;
    }
    let element = value.to_bytes(dtype, dtype);
    let src = TensorView::from_bytes(dtype, &bytes_of(&element)[..dtype.element_size()], &[])?;
    put(input, dim, index, &src.broadcast_to(index.sizes())?, false, out.into())
}

/// The shape of the lookup that has an element for each of `index`.
fn shape_of(input: &TensorView<'_>, dim: usize, index: &TensorView<'_>) -> Result<Shape, Error> {
    expect_within(index, input, Some(dim))?;
    let mut shape = Shape::default();
    for (own, &size) in index.sizes().iter().enumerate() {
        shape.push(size, (own != dim).then_some(own));
    }
    Ok(shape)
}

/// Checks that `index` is no larger than `tensor`, but along the `free` dimension.
fn expect_within(
    index: &TensorView<'_>,
    tensor: &TensorView<'_>,
    free: Option<usize>,
) -> Result<(), Error> {
    // An empty index may have any shape, and rank zero counts as one.
    if index.is_empty() {
        return Ok(());
    } else if index.rank().max(1) != tensor.rank().max(1) {
        return Err(ErrorKind::Rank { expected: tensor.rank(), found: index.rank() }.at("index"));
    }
    for dim in (0..index.rank().max(1)).filter(|&dim| Some(dim) != free) {
        let (expected, found) = (size_along(tensor, dim), size_along(index, dim));
        if found > expected {
            return Err(ErrorKind::Size { dim, expected, found }.at("index"));
        }
    }
    Ok(())
}

fn size_along(tensor: &TensorView<'_>, dim: usize) -> usize {
    tensor.sizes().get(dim).copied().unwrap_or(1)
}

fn put(
    input: &TensorView<'_>,
    dim: i64,
    index: &TensorView<'_>,
    src: &TensorView<'_>,
    accumulate: bool,
    out: Output<'_>,
) -> Result<(), Error> {
    let dim = wrap_dim(dim, input.rank()).map_err(|error| error.at("dim"))?;
    if src.dtype != input.dtype {
        return Err(ErrorKind::Dtype { expected: input.dtype, found: src.dtype }.at("src"));
    }
    let (adder, mut target) = (adder_if(accumulate, input.dtype)?, TensorViewMut::blank());
    if index.is_empty() {
        return start_from(input, out, &mut target);
    }
    let shape = &shape_of(input, dim, index)?;
    expect_within(index, src, None)?;
    expect_integers(index)
        .and_then(|()| check_range(index, size_along(input, dim), false))
        .map_err(|error| error.at("index"))?;
    let strides: PerAxis<isize> =
        (0..index.rank()).map(|own| src.strides().get(own).copied().unwrap_or(0)).collect();
    let values = src.part((Layout::strided(index.sizes(), &strides)?, 0));
    start_from(input, out, &mut target)?;
    let selectors = &[Selector { choices: Choices::Integers(index), dim, result_dim: 0 }];
    Lookup { shape, selectors }.put(&values, adder, &mut target);
    Ok(())
}

/// `indices`, whose argument has this `name`, choose along `dim` of `input`.
fn take(
    input: &TensorView<'_>,
    shape: &Shape,
    indices: &TensorView<'_>,
    name: &'static str,
    [dim, result_dim]: [usize; 2],
    out: Output<'_>,
) -> Result<(), Error> {
    expect_integers(indices).map_err(|error| error.at(name))?;
    if !shape.is_empty() {
        check_range(indices, size_along(input, dim), false).map_err(|error| error.at(name))?;
    }
    let selectors = &[Selector { choices: Choices::Integers(indices), dim, result_dim }];
    Lookup { shape, selectors }.take(input, out)
}
