//! Lookups with one tensor of indices, none of which may be negative.

use super::lookup::{Lookup, Shape};
use super::selector::{Choices, Selector};
use crate::ops::indices::{check_range, expect_integers};
use crate::tensor::wrap_dim;
use crate::{Error, ErrorKind, MAX_RANK, Output, TensorView};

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
    // Rank zero counts as one, and an empty index may have any shape.
    if index.rank().max(1) != input.rank().max(1) && !index.is_empty() {
        return Err(ErrorKind::Rank { expected: input.rank(), found: index.rank() }.at("index"));
    }
    let mut shape = Shape::default();
    for (own, &found) in index.sizes().iter().enumerate() {
        if own != dim && !index.is_empty() && found > input.sizes()[own] {
            let expected = input.sizes()[own];
            return Err(ErrorKind::Size { dim: own, expected, found }.at("index"));
        }
        shape.push(found, (own != dim).then_some(own));
    }
    take(input, &shape, index, "index", [dim, 0], out.into())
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
    let len = input.sizes().get(dim).copied().unwrap_or(1);
    if !shape.is_empty() {
        check_range(indices, len, false).map_err(|error| error.at(name))?;
    }
    let selectors = &[Selector { choices: Choices::Integers(indices), dim, result_dim }];
    Lookup { shape, selectors }.take(input, out)
}
