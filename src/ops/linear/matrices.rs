//! Products of two matrices, and of two batches of them.

use crate::driver::expect_broadcast;
use crate::ops::product::{Operand, Plain, Scale, Target, cost, sum_dtype};
use crate::tensor::axes::Axis;
use crate::tensor::{Layout, PerAxis};
use crate::{ET_ScalarType as Dtype, Error, ErrorKind, Output, Scalar, TensorView, TensorViewMut};

/// The product of a `left` of `[M, K]` and a `right` of `[K, N]`.
///
/// Both and `out` have one dtype: an integer, a float of 16 bits or more, or a complex number. `f16`
/// and `bf16` are summed in `f32` and rounded once. Integers wrap.
///
/// ```
/// use etbridge::{TensorView, mm};
///
/// let left = TensorView::from_slice(&[1, 2, 3, 4], &[2, 2])?;
/// let right = TensorView::from_slice(&[10, 1], &[2, 1])?;
/// let mut out = [0; 2];
/// mm(&left, &right, &mut out)?;
/// assert_eq!(out, [12, 34]);
/// # Ok::<(), etbridge::Error>(())
/// ```
pub fn mm<'o>(
    left: &TensorView<'_>,
    right: &TensorView<'_>,
    out: impl Into<Output<'o>>,
) -> Result<(), Error> {
    run(2, (left, "self"), right, None, out.into())
}

/// [`mm`] for each matrix of a `left` of `[B, M, K]` and a `right` of `[B, K, N]`.
pub fn bmm<'o>(
    left: &TensorView<'_>,
    right: &TensorView<'_>,
    out: impl Into<Output<'o>>,
) -> Result<(), Error> {
    run(3, (left, "self"), right, None, out.into())
}

/// `beta * addend + alpha * (left · right)`, as in [`mm`]. `addend` broadcasts to the result, and is
/// not read if `beta` is 0.
pub fn addmm<'o>(
    addend: &TensorView<'_>,
    left: &TensorView<'_>,
    right: &TensorView<'_>,
    beta: impl Into<Scalar>,
    alpha: impl Into<Scalar>,
    out: impl Into<Output<'o>>,
) -> Result<(), Error> {
    run(2, (left, "mat1"), right, Some((addend, [beta.into(), alpha.into()])), out.into())
}

/// Checks that the `others` have the dtype of the first, and gives the dtype of their sums.
pub(super) fn check_dtypes(
    (first, name): (&TensorView<'_>, &'static str),
    others: [(Option<&TensorView<'_>>, &'static str); 2],
) -> Result<Dtype, Error> {
    let (expected, served) = (first.dtype, "an integer, complex, or a float of 16 bits or more");
    let dtype = sum_dtype(expected).ok_or(Error::dtype(served, expected).at(name))?;
    for (other, name) in others {
        if let Some(found) = other.map(|other| other.dtype).filter(|&found| found != expected) {
            return Err(ErrorKind::Dtype { expected, found }.at(name));
        }
    }
    Ok(dtype)
}

fn run(
    rank: usize,
    (left, name): (&TensorView<'_>, &'static str),
    right: &TensorView<'_>,
    sum: Option<(&TensorView<'_>, [Scalar; 2])>,
    output: Output<'_>,
) -> Result<(), Error> {
    let addend = sum.map(|(addend, _)| addend);
    let dtype = check_dtypes((left, name), [(Some(right), "mat2"), (addend, "self")])?;
    if left.rank() != rank {
        return Err(ErrorKind::Rank { expected: rank, found: left.rank() }.at(name));
    }
    let (batch, [rows, depth]) = left.sizes().split_last_chunk().expect("its rank was checked");
    let columns = right.sizes().last().copied().unwrap_or_default();
    let sizes_with = |first| batch.iter().copied().chain([first, columns]).collect::<PerAxis<_>>();
    right.layout.expect_sizes(&sizes_with(*depth)).map_err(|kind| kind.at("mat2"))?;
    let sizes = sizes_with(*rows);
    let [beta, alpha] = sum.map_or([Scalar::Int(0), Scalar::Int(1)], |(_, factors)| factors);
    for (factor, name) in [(beta, "beta"), (alpha, "alpha")] {
        let holder = if left.dtype.is_integer() { left.dtype } else { dtype };
        factor.check_fits(holder.complex_part().unwrap_or(holder)).map_err(|kind| kind.at(name))?;
    }
    if let Some(addend) = addend {
        expect_broadcast(addend.sizes(), &sizes).map_err(|kind| kind.at("self"))?;
    }
    output.expect_dtype(left.dtype)?;
    let out = &mut TensorViewMut::blank();
    output.resize_into(&sizes, out)?;
    if out.is_empty() {
        return Ok(());
    }

    // A matrix times a few columns is their transposes times it, which are a few rows.
    let is_flipped = columns < *rows && Plain::suits_dots(columns, *depth);
    let axes = |layout: &Layout, sizes: &[usize]| {
        let axis = |dim: usize| {
            let stride = if layout.len() == 0 { 0 } else { layout.broadcast_stride(rank, dim) };
            [Axis { size: sizes[dim], strides: [stride] }]
        };
        let (down, across) = (axis(rank - 2), axis(rank - 1));
        let items = if rank == 3 { axis(0) } else { [Axis::SINGLE] };
        if is_flipped { [items, across, down] } else { [items, down, across] }
    };
    let (left, right) = if is_flipped { (right, left) } else { (left, right) };
    let [left, right] = [left, right].map(|view| (view, axes(&view.layout, view.sizes())));
    let addend = addend.filter(|_| beta.to_f64() != 0.0);
    let addend = addend.map(|view| (view, axes(&view.layout, &sizes)));
    let [items, down, across] = axes(&out.layout, &sizes);
    let target = Target::new(out, 0, [&items, &down, &across]);
    let cost = cost(target.sizes(), *depth);
    target.split(cost, &|part| {
        let item = part.item();
        Plain {
            dtype,
            left: matrix(&left, item),
            right: &matrix(&right, item),
            scale: Scale::All(alpha),
            addend: addend.as_ref().map(|addend| (matrix(addend, item), beta)),
            by_dots: is_flipped,
        }
        .run(part);
    });
    Ok(())
}

/// One of the matrices of a view, which comes with the axes of its items, rows and columns.
fn matrix<'a>(
    (view, [items, rows, columns]): &'a (&'a TensorView<'a>, [[Axis<1>; 1]; 3]),
    item: usize,
) -> Operand<'a> {
    Operand { view, start: items[0].advance([0], item)[0], rows, columns }
}
