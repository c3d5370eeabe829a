//! Joining tensors along a dimension, and cutting one apart.

use core::iter::zip;

use super::views::count;
use crate::driver;
use crate::kernels::convert::Conversion;
use crate::tensor::PerAxis;
use crate::{ET_ScalarType as Dtype, Error, ErrorKind, Output, Outputs, TensorView, TensorViewMut};

/// Joins `tensors` along `dim`. They must agree in the other dimensions, but one of sizes `[0]` is
/// skipped. Each is converted to the output's dtype, which must be of its kind or of a wider one:
/// bool, integer, float, complex.
///
/// ```
/// use etbridge::TensorView;
///
/// let left = TensorView::from_slice(&[1_u8, 2], &[2, 1])?;
/// let right = TensorView::from_slice(&[0.5_f32, 1.5], &[2, 1])?;
/// let mut out = [0.0_f32; 4];
/// etbridge::cat(&[left, right], 1, &mut out)?;
/// assert_eq!(out, [1.0, 0.5, 2.0, 1.5]);
/// # Ok::<(), etbridge::Error>(())
/// ```
pub fn cat<'o>(
    tensors: &[TensorView<'_>],
    dim: i64,
    out: impl Into<Output<'o>>,
) -> Result<(), Error> {
    cat_list(tensors.iter().copied(), dim, out.into())
}

/// [`cat`] for tensors that are not in a slice.
pub(crate) fn cat_list<'a>(
    tensors: impl Iterator<Item = TensorView<'a>> + Clone,
    dim: i64,
    out: Output<'_>,
) -> Result<(), Error> {
    // Sizes [0] stand for nothing of any shape, as they did before PyTorch had other empty tensors.
    let model = (tensors.clone().find(|tensor| tensor.sizes() != [0]))
        .or_else(|| tensors.clone().next())
        .ok_or(Error::invalid("tensors", "at least one tensor"))?;
    let dim = match model.sizes() {
        [] => return Err(Error::invalid("tensors", "at least one dimension in each")),
        [0] => 0,
        _ => model.layout.existing_dim(dim)?,
    };
    let mut sizes: PerAxis<usize> = model.sizes().iter().copied().collect();
    let mut total = 0_usize;
    for tensor in tensors.clone() {
        promotion(tensor.dtype, out.dtype())?;
        if tensor.sizes() != [0] {
            sizes[dim] = tensor.sizes().get(dim).copied().unwrap_or(0);
            tensor.layout.expect_sizes(&sizes).map_err(|kind| kind.at("tensors"))?;
            total = total.saturating_add(sizes[dim]);
        }
    }
    sizes[dim] = total;
    let (mut view, mut start) = (TensorViewMut::blank(), 0);
    out.resize_region(&sizes, &mut view)?;
    for tensor in tensors.filter(|tensor| !tensor.is_empty()) {
        let len = tensor.sizes()[dim];
        let part = view.layout.narrow(dim, start, len, 1);
        copy_promoted(&tensor, &mut view.region().part(part).0)?;
        start += len;
    }
    Ok(())
}

/// Cuts `input` along `dim` into parts of these `sizes`, and copies each to one of `outs`. Dtypes
/// convert as in [`cat`].
///
/// ```
/// use etbridge::{ET_ScalarType::Int, Tensor, TensorView};
///
/// let row = TensorView::from_slice(&[1, 2, 3], &[3])?;
/// let mut outs = [Tensor::new(Int), Tensor::new(Int)];
/// etbridge::split_with_sizes_copy(&row, &[1, 2], 0, &mut outs[..])?;
/// assert_eq!(outs[1].as_slice::<i32>()?, [2, 3]);
/// # Ok::<(), etbridge::Error>(())
/// ```
pub fn split_with_sizes_copy<'o, 'v: 'o>(
    input: &TensorView<'_>,
    sizes: &[i64],
    dim: i64,
    outs: impl Into<Outputs<'o, 'v>>,
) -> Result<(), Error> {
    split(input, sizes, dim, outs.into())
}

fn split(
    input: &TensorView<'_>,
    sizes: &[i64],
    dim: i64,
    mut outs: Outputs<'_, '_>,
) -> Result<(), Error> {
    let dim = input.layout.existing_dim(dim)?;
    let add = |total: usize, &size: &i64| count(size).map(|size| total.saturating_add(size));
    let found = sizes.iter().try_fold(0, add).map_err(|kind| kind.at("split_sizes"))?;
    let expected = input.sizes()[dim];
    if found != expected {
        return Err(ErrorKind::Size { dim, expected, found }.at("split_sizes"));
    }
    if outs.len() != sizes.len() {
        return Err(ErrorKind::Length { expected: sizes.len(), found: outs.len() }.at("out"));
    }
    let mut part_sizes: PerAxis<usize> = input.sizes().iter().copied().collect();
    for (index, &size) in sizes.iter().enumerate() {
        part_sizes[dim] = size as usize;
        let dtype = outs.dtype(index)?;
        promotion(input.dtype, dtype)?;
        outs.check(index, dtype, &part_sizes)?;
    }
    let (mut view, mut start) = (TensorViewMut::blank(), 0);
    for (out, &size) in zip(outs, sizes) {
        let part = input.part(input.layout.narrow(dim, start, size as usize, 1));
        out.resize_region(part.sizes(), &mut view)?;
        copy_promoted(&part, &mut view)?;
        start += size as usize;
    }
    Ok(())
}

/// Copies `input` to an output of its sizes, whose dtype has been checked.
#[inline(never)]
fn copy_promoted(input: &TensorView<'_>, out: &mut TensorViewMut<'_>) -> Result<(), Error> {
    driver::copy(input, promotion(input.dtype, out.dtype)?, out)
}

/// The conversion, if PyTorch's `can_cast` allows it.
fn promotion(from: Dtype, to: Dtype) -> Result<Conversion, Error> {
    let kind = |dtype: Dtype| {
        [dtype.complex_part().is_some(), dtype.is_floating_point(), dtype.is_integer()]
    };
    let conversion = Conversion::between(from, to).filter(|_| kind(from) <= kind(to));
    conversion.ok_or(ErrorKind::Dtype { expected: from, found: to }.at("out"))
}
