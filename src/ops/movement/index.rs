//! PyTorch's advanced indexing, to read and to write.

use super::assign::start_from;
use super::lookup::{Lookup, Shape};
use super::selector::{Choices, Selector, count_chosen};
use crate::driver::broadcast_into;
use crate::kernels::movement::picks::{Adder, adder};
use crate::ops::indices::check_range;
use crate::tensor::{Layout, PerAxis};
use crate::{
    ET_ScalarType as Dtype, Error, ErrorKind, MAX_RANK, Output, TensorView, TensorViewMut,
};

/// An item for each leading dimension, or for several if it is a mask.
type Indices<'l, 'a> = &'l mut dyn Iterator<Item = Option<TensorView<'a>>>;

const TOO_MANY: ErrorKind =
    ErrorKind::Invalid { expected: "no more indices than the tensor has dimensions" };

/// What `input[indices]` is in PyTorch.
///
/// | an item of `indices` | what it takes |
/// |---|---|
/// | `None` | all of a dimension, as those past the list are taken |
/// | `i64` or `i32` | those indices along a dimension, from the end if negative |
/// | `bool` or `u8` | where it is true, in as many dimensions as it has |
///
/// The items broadcast together, a mask as a list of what it takes. Their dimensions stand where
/// they do in the result, or first if a `None` is between them.
///
/// ```
/// use etbridge::TensorView;
///
/// let matrix = TensorView::from_slice(&[1, 2, 3, 4, 5, 6], &[2, 3])?;
/// let columns = TensorView::from_slice(&[-1, 0], &[2])?;
/// let mut out = [0; 4];
/// etbridge::index(&matrix, &[None, Some(columns)], &mut out)?;
/// assert_eq!(out, [3, 1, 6, 4]);
/// # Ok::<(), etbridge::Error>(())
/// ```
pub fn index<'o>(
    input: &TensorView<'_>,
    indices: &[Option<TensorView<'_>>],
    out: impl Into<Output<'o>>,
) -> Result<(), Error> {
    take_from_list(input, &mut indices.iter().copied(), out.into())
}

/// Copies `input` to `out`, and then does [`index_put_in_place`] there.
///
/// ```
/// use etbridge::TensorView;
///
/// let row = TensorView::from_slice(&[1, 2, 3], &[3])?;
/// let mask = TensorView::from_slice(&[true, false, true], &[3])?;
/// let mut out = [0; 3];
/// etbridge::index_put(&row, &[Some(mask)], &TensorView::from_slice(&[9], &[])?, false, &mut out)?;
/// assert_eq!(out, [9, 2, 9]);
/// # Ok::<(), etbridge::Error>(())
/// ```
pub fn index_put<'o>(
    input: &TensorView<'_>,
    indices: &[Option<TensorView<'_>>],
    values: &TensorView<'_>,
    accumulate: bool,
    out: impl Into<Output<'o>>,
) -> Result<(), Error> {
    put_from_list(input, &mut indices.iter().copied(), values, accumulate, out.into())
}

/// Sets the elements of `target` that [`index`] would take to `values`, which broadcast to that
/// result, or with `accumulate` adds to them. It touches no others.
///
/// An element that is named again keeps the last value, or gets each added in turn.
///
/// ```
/// use etbridge::{TensorView, TensorViewMut};
///
/// let mut cache = [0; 6];
/// let mut rows = TensorViewMut::from_slice(&mut cache, &[3, 2])?;
/// let position = TensorView::from_slice(&[1], &[1])?;
/// let new = TensorView::from_slice(&[7, 8], &[1, 2])?;
/// etbridge::index_put_in_place(&mut rows, &[Some(position)], &new, false)?;
/// assert_eq!(cache, [0, 0, 7, 8, 0, 0]);
/// # Ok::<(), etbridge::Error>(())
/// ```
pub fn index_put_in_place(
    target: &mut TensorViewMut<'_>,
    indices: &[Option<TensorView<'_>>],
    values: &TensorView<'_>,
    accumulate: bool,
) -> Result<(), Error> {
    update_from_list(target, &mut indices.iter().copied(), values, accumulate)
}

/// [`index`] for indices that are not in a slice.
pub(crate) fn take_from_list(
    input: &TensorView<'_>,
    indices: Indices<'_, '_>,
    out: Output<'_>,
) -> Result<(), Error> {
    with_lookup(&input.layout, indices, |lookup| lookup.take(input, out))
}

/// [`index_put`] likewise. `input` may be [in place](TensorView::is_in_place).
pub(crate) fn put_from_list(
    input: &TensorView<'_>,
    indices: Indices<'_, '_>,
    values: &TensorView<'_>,
    accumulate: bool,
    out: Output<'_>,
) -> Result<(), Error> {
    with_lookup(&input.layout, indices, |lookup| {
        let (values, adder) = check_values(lookup, input.dtype, values, accumulate)?;
        let mut target = TensorViewMut::blank();
        start_from(input, out, &mut target)?;
        lookup.put(&values, adder, &mut target);
        Ok(())
    })
}

/// [`index_put_in_place`] likewise.
pub(crate) fn update_from_list(
    target: &mut TensorViewMut<'_>,
    indices: Indices<'_, '_>,
    values: &TensorView<'_>,
    accumulate: bool,
) -> Result<(), Error> {
    let layout = target.layout;
    with_lookup(&layout, indices, |lookup| {
        let (values, adder) = check_values(lookup, target.dtype, values, accumulate)?;
        target.settle();
        lookup.put(&values, adder, target);
        Ok(())
    })
}

/// `values` with the sizes of the lookup's result, and how to add them if they `accumulate`.
fn check_values<'v>(
    lookup: &Lookup<'_>,
    dtype: Dtype,
    values: &TensorView<'v>,
    accumulate: bool,
) -> Result<(TensorView<'v>, Option<Adder>), Error> {
    if values.dtype != dtype {
        return Err(ErrorKind::Dtype { expected: dtype, found: values.dtype }.at("values"));
    }
    let sizes = &*lookup.shape.sizes;
    crate::driver::expect_broadcast(values.sizes(), sizes).map_err(|kind| kind.at("values"))?;
    let adder = adder_if(accumulate, dtype)?;
    Ok((values.broadcast_to(sizes).map_err(|error| error.at("indices"))?, adder))
}

pub(super) fn adder_if(accumulate: bool, dtype: Dtype) -> Result<Option<Adder>, Error> {
    let refusal = Error::dtype("a dtype that can be accumulated", dtype).at("self");
    accumulate.then(|| adder(dtype).ok_or(refusal)).transpose()
}

/// Checks `indices` against a tensor of this layout, and calls `work` with their lookup.
#[inline(always)]
fn with_lookup(
    layout: &Layout,
    indices: Indices<'_, '_>,
    work: impl FnOnce(&Lookup<'_>) -> Result<(), Error>,
) -> Result<(), Error> {
    let mut items = PerAxis::new();
    for item in indices {
        if items.len() == MAX_RANK {
            return Err(TOO_MANY.at("indices"));
        }
        items.push(item);
    }
    let (mut selectors, mut shape) = (PerAxis::new(), Shape::default());
    read_selectors(layout, &items, &mut selectors)
        .and_then(|()| place_selectors(layout, &mut selectors, &mut shape))
        .map_err(|error| error.at("indices"))?;
    work(&Lookup { shape: &shape, selectors: &selectors })
}

/// Makes a selector of each tensor among the `items`, with its place in the result yet to be found.
fn read_selectors<'a>(
    layout: &Layout,
    items: &'a [Option<TensorView<'a>>],
    selectors: &mut PerAxis<Selector<'a>>,
) -> Result<(), Error> {
    let mut dim = 0;
    for item in items {
        let mask = item.as_ref().filter(|item| matches!(item.dtype, Dtype::Bool | Dtype::Byte));
        let end = dim + mask.map_or(1, TensorView::rank);
        let sizes = layout.sizes().get(dim..end).ok_or(TOO_MANY)?;
        if let Some(mask) = mask {
            mask.layout.expect_sizes(sizes)?;
            let choices = Choices::Mask { mask, count: count_chosen(mask) };
            selectors.push(Selector { choices, dim, result_dim: 0 });
        } else if let Some(view) = item {
            if !matches!(view.dtype, Dtype::Long | Dtype::Int) {
                return Err(Error::dtype("Long, Int, Bool or Byte", view.dtype));
            }
            selectors.push(Selector { choices: Choices::Integers(view), dim, result_dim: 0 });
        }
        dim = end;
    }
    Ok(())
}

/// The sizes of a selector's choices, and how many dimensions of the indexed tensor it takes.
fn extent<'s>(selector: &'s Selector<'_>) -> (&'s [usize], usize) {
    match &selector.choices {
        Choices::Mask { mask, count } => (core::slice::from_ref(count), mask.rank()),
        Choices::Integers(view) => (view.sizes(), 1),
        Choices::Scaled { .. } => unreachable!("no index is a scale"),
    }
}

/// Works out the result's shape and each selector's place in it, and checks their choices.
fn place_selectors(
    layout: &Layout,
    selectors: &mut [Selector<'_>],
    shape: &mut Shape,
) -> Result<(), Error> {
    let rank = selectors.iter().map(|selector| extent(selector).0.len()).max().unwrap_or(0);
    let mut picked: PerAxis<usize> = (0..rank).map(|_| 1).collect();
    let (first, mut taken) = (selectors.first().map_or(0, |selector| selector.dim), 0_u32);
    let mut are_adjacent = true;
    for selector in &*selectors {
        let (sizes, dims) = extent(selector);
        broadcast_into(&mut picked, sizes)?;
        are_adjacent &= selector.dim == first + taken.count_ones() as usize;
        taken |= ((1 << dims) - 1) << selector.dim;
    }
    let found = layout.rank() - taken.count_ones() as usize + rank;
    if found > MAX_RANK {
        return Err(ErrorKind::RankLimit { found }.into());
    }

    let before = if are_adjacent { first } else { 0 };
    let kept = |shape: &mut Shape, dim: usize| shape.push(layout.sizes()[dim], Some(dim));
    (0..before).for_each(|dim| kept(shape, dim));
    picked.iter().for_each(|&size| shape.push(size, None));
    (before..layout.rank()).filter(|dim| taken >> dim & 1 == 0).for_each(|dim| kept(shape, dim));

    for selector in selectors {
        selector.result_dim = before + rank - extent(selector).0.len();
        if let (Choices::Integers(view), false) = (&selector.choices, shape.is_empty()) {
            check_range(view, layout.sizes()[selector.dim], true)?;
        }
    }
    Ok(())
}
