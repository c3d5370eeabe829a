//! Copies that see the same elements in another shape.

use core::iter::zip;

use super::views::{copy_elements, copy_view, count, resize_like};
use crate::driver::{Reader, Tile, Writer};
use crate::kernels::with_buffer;
use crate::tensor::axes::steps;
use crate::tensor::{Layout, PerAxis, wrap_dim};
use crate::{
    ET_ScalarType as Dtype, Error, ErrorKind, MAX_RANK, Output, TensorView, TensorViewMut,
};

/// Copies the elements of `input`, in row-major order, to a tensor of other `sizes`. One of those
/// may be -1, for what the others leave.
///
/// ```
/// let matrix = etbridge::TensorView::from_slice(&[1, 2, 3, 4], &[2, 2])?;
/// let mut out = [0; 4];
/// etbridge::view_copy(&matrix.permute(&[1, 0])?, &[-1], &mut out)?;
/// assert_eq!(out, [1, 3, 2, 4]);
/// # Ok::<(), etbridge::Error>(())
/// ```
pub fn view_copy<'o>(
    input: &TensorView<'_>,
    sizes: &[i64],
    out: impl Into<Output<'o>>,
) -> Result<(), Error> {
    let sizes = sizes_for(input.len(), sizes).map_err(|error| error.at("size"))?;
    copy_reshaped(input, &sizes, out.into())
}

/// Copies `input` with a new dimension of size one, which is `dim` of the result.
pub fn unsqueeze_copy<'o>(
    input: &TensorView<'_>,
    dim: i64,
    out: impl Into<Output<'o>>,
) -> Result<(), Error> {
    copy_view(&input.unsqueeze(dim)?, out.into())
}

/// Copies `input` without those of `dims` whose size is one.
///
/// ```
/// let column = etbridge::TensorView::from_slice(&[1, 2], &[2, 1])?;
/// let mut out = etbridge::Tensor::new(column.dtype());
/// etbridge::squeeze_copy(&column, &[0, 1], &mut out)?;
/// assert_eq!(out.view().sizes(), [2]);
/// # Ok::<(), etbridge::Error>(())
/// ```
pub fn squeeze_copy<'o>(
    input: &TensorView<'_>,
    dims: &[i64],
    out: impl Into<Output<'o>>,
) -> Result<(), Error> {
    let mut is_named = [false; MAX_RANK];
    for &dim in dims {
        let dim = wrap_dim(dim, input.rank()).map_err(|error| error.at("dim"))?;
        if core::mem::replace(&mut is_named[dim], true) {
            return Err(Error::invalid("dim", "each dimension at most once, found one twice"));
        }
    }
    let kept = zip(input.sizes(), is_named).filter(|&(&size, is_named)| size != 1 || !is_named);
    let sizes: PerAxis<usize> = kept.map(|(&size, _)| size).collect();
    copy_reshaped(input, &sizes, out.into())
}

/// Copies the elements that these `strides` reach in the memory of `input`, from `offset` on.
/// So, unlike any other operation's, the result depends on the layout, which must have no gaps.
///
/// ```
/// let signal = etbridge::TensorView::from_slice(&[1, 2, 3, 4], &[4])?;
/// let mut windows = [0; 4];
/// etbridge::as_strided_copy(&signal, &[2, 2], &[1, 1], 1, &mut windows)?;
/// assert_eq!(windows, [2, 3, 3, 4]);
/// # Ok::<(), etbridge::Error>(())
/// ```
pub fn as_strided_copy<'o>(
    input: &TensorView<'_>,
    sizes: &[i64],
    strides: &[i64],
    offset: i64,
    out: impl Into<Output<'o>>,
) -> Result<(), Error> {
    if !input.layout.is_dense() {
        return Err(Error::invalid("self", "a tensor without gaps, found one with some"));
    }
    let sizes = counts(sizes).map_err(|error| error.at("size"))?;
    Layout::contiguous(&sizes).map_err(|error| error.at("size"))?;
    let layout = counts(strides)
        .map(|strides| strides.iter().map(|&stride| stride as isize).collect::<PerAxis<_>>())
        .and_then(|strides| Layout::strided(&sizes, &strides))
        .map_err(|error| error.at("stride"))?;
    let offset = count(offset).map_err(|kind| kind.at("storage_offset"))?;
    if layout.len() > 0 && offset + layout.reach().1 > input.len() {
        return Err(Error::invalid("stride", "steps inside the tensor, found some past it"));
    }
    copy_view(&input.part((layout, offset as isize)), out.into())
}

/// Copies complex numbers as pairs of real ones, along a new last dimension.
pub fn view_as_real_copy<'o>(
    input: &TensorView<'_>,
    out: impl Into<Output<'o>>,
) -> Result<(), Error> {
    let dtype =
        input.dtype.complex_part().ok_or(Error::dtype("a complex type", input.dtype).at("self"))?;
    let layout = of_parts(&input.layout).map_err(|error| error.at("self"))?;
    copy_view(
        &TensorView { layout, memory: input.memory, origin: 2 * input.origin, dtype },
        out.into(),
    )
}

/// The inverse of [`view_as_real_copy`].
///
/// ```
/// use etbridge::{ET_ScalarType, Tensor, TensorView};
///
/// let mut number = Tensor::new(ET_ScalarType::ComplexFloat);
/// etbridge::view_as_complex_copy(&TensorView::from_slice(&[3.0_f32, 4.0], &[2])?, &mut number)?;
/// let mut parts = [0.0_f32; 2];
/// etbridge::view_as_real_copy(&number.view(), &mut parts)?;
/// assert_eq!(parts, [3.0, 4.0]);
/// # Ok::<(), etbridge::Error>(())
/// ```
pub fn view_as_complex_copy<'o>(
    input: &TensorView<'_>,
    out: impl Into<Output<'o>>,
) -> Result<(), Error> {
    let (out, mut view) = (out.into(), TensorViewMut::blank());
    out.expect_dtype(match input.dtype {
        Dtype::Half => Dtype::ComplexHalf,
        Dtype::Float => Dtype::ComplexFloat,
        Dtype::Double => Dtype::ComplexDouble,
        found => return Err(Error::dtype("Half, Float or Double", found).at("self")),
    })?;
    let [sizes @ .., 2] = input.sizes() else {
        return Err(Error::invalid("self", "a last dimension of size 2, found none"));
    };
    out.resize_region(sizes, &mut view)?;
    copy_elements(input, &mut TensorViewMut::new(of_parts(&view.layout)?, view.data, input.dtype))
}

/// Where the parts are of the complex numbers that have this layout.
fn of_parts(layout: &Layout) -> Result<Layout, Error> {
    if layout.rank() == MAX_RANK {
        return Err(ErrorKind::RankLimit { found: MAX_RANK + 1 }.into());
    }
    let sizes: PerAxis<usize> = layout.sizes().iter().copied().chain([2]).collect();
    let strides: PerAxis<isize> =
        layout.strides().iter().map(|stride| stride.wrapping_mul(2)).chain([1]).collect();
    Layout::strided(&sizes, &strides)
}

fn counts(numbers: &[i64]) -> Result<PerAxis<usize>, Error> {
    let mut counts = PerAxis::with_rank(numbers.len())?;
    zip(&mut *counts, numbers)
        .try_for_each(|(to, &number)| count(number).map(|found| *to = found))?;
    Ok(counts)
}

/// The `given` sizes of a tensor of `len` elements, with any -1 worked out.
fn sizes_for(len: usize, given: &[i64]) -> Result<PerAxis<usize>, Error> {
    let open = given.iter().position(|&size| size == -1);
    let mut sizes = PerAxis::with_rank(given.len())?;
    for (dim, &size) in given.iter().enumerate() {
        sizes[dim] = if open == Some(dim) { 1 } else { count(size)? };
    }
    let found = Layout::contiguous(&sizes)?.len();
    match open {
        Some(dim) if found > 0 && len.is_multiple_of(found) => sizes[dim] = len / found,
        Some(dim) => return Err(ErrorKind::Divisor { dim, of: len, found }.into()),
        None if found != len => return Err(ErrorKind::Length { expected: len, found }.into()),
        None => {}
    }
    Ok(sizes)
}

/// It is one strided copy if either side can be seen in the shape of the other.
fn copy_reshaped(input: &TensorView<'_>, sizes: &[usize], out: Output<'_>) -> Result<(), Error> {
    const RUN_BYTES: usize = 8192;
    if let Ok(reshaped) = input.reshape(sizes) {
        return copy_view(&reshaped, out);
    }
    let (dtype, mut view) = (input.dtype, TensorViewMut::blank());
    resize_like(input, sizes, out, &mut view)?;
    if let Ok(layout) = view.layout.reshape(input.sizes()) {
        return copy_elements(input, &mut TensorViewMut::new(layout, view.data, dtype));
    }
    let (reader, mut writer) = (Reader::new(input, dtype), Writer::new(&mut view, dtype));
    with_buffer::<RUN_BYTES, _>(input.len().saturating_mul(dtype.element_size()), |buffer| {
        for run in steps(0..input.len(), RUN_BYTES / dtype.element_size()) {
            writer.write(run.start, reader.lend(&Tile::line(0, run), buffer));
        }
    });
    Ok(())
}
