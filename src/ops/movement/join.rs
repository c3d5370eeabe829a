//! Joining tensors along a dimension, and cutting one apart.

use core::iter::zip;

use super::views::count;
use crate::driver;
use crate::kernels::convert::Conversion;
use crate::tensor::PerAxis;
use crate::threads::{self, Units};
use crate::{
    ET_ScalarType as Dtype, Error, ErrorKind, MAX_RANK, Output, Outputs, TensorView, TensorViewMut,
};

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
    let mut sizes = PerAxis::new();
    let dim = joined_sizes(&mut tensors.clone(), dim, out.dtype(), &mut sizes)?;
    let (mut view, mut start) = (TensorViewMut::blank(), 0);
    out.resize_region(&sizes, &mut view)?;
    let mut pieces = Pieces::new(&view, dim);
    for tensor in tensors.filter(|tensor| !tensor.is_empty()) {
        let len = tensor.sizes()[dim];
        if !pieces.take(&tensor, start, &mut view) {
            let part = view.layout.narrow(dim, start, len, 1);
            copy_promoted(&tensor, &mut view.region().part(part).0)?;
        }
        start += len;
    }
    pieces.write(&mut view);
    Ok(())
}

/// Checks `tensors`, and sets `sizes` to those of their join. Gives `dim`, counted from the start.
fn joined_sizes(
    tensors: &mut dyn Iterator<Item = TensorView<'_>>,
    dim: i64,
    dtype: Dtype,
    sizes: &mut PerAxis<usize>,
) -> Result<usize, Error> {
    let (mut along, mut total, mut count) = (None, 0_usize, 0);
    for tensor in tensors {
        promotion(tensor.dtype, dtype)?;
        count += 1;
        let dim = match (tensor.sizes(), along) {
            ([], _) => return Err(Error::invalid("tensors", "a dimension in each, found rank 0")),
            // That stands for nothing of any shape, as it did before PyTorch had other empty tensors.
            ([0], _) => continue,
            (_, Some(dim)) => dim,
            (first, None) => {
                first.iter().for_each(|&size| sizes.push(size));
                *along.insert(tensor.layout.existing_dim(dim)?)
            }
        };
        sizes[dim] = tensor.sizes().get(dim).copied().unwrap_or(0);
        tensor.layout.expect_sizes(sizes).map_err(|kind| kind.at("tensors"))?;
        total = total.saturating_add(sizes[dim]);
    }
    match along {
        Some(dim) => sizes[dim] = total,
        None if count > 0 => sizes.push(0),
        None => return Err(Error::invalid("tensors", "at least one tensor, found none")),
    }
    Ok(along.unwrap_or(0))
}

/// Tensors that each fill a run of every row of the output, and are written together, row by row.
///
/// That is 1.2 to 1.4 times as fast as one after another, which leaves gaps in what is written.
struct Pieces<'a> {
    rows: usize,
    /// The bytes in a row for each index of the joined dimension.
    step: usize,
    /// The elements of each, and where its run starts in a row.
    waiting: PerAxis<(&'a [u8], usize)>,
}

impl<'a> Pieces<'a> {
    /// Shorter runs are not worth a call of `memcpy` each, unless there are few rows.
    const LONG_RUN: usize = 64;
    const FEW_ROWS: usize = 16;

    fn new(out: &TensorViewMut<'_>, dim: usize) -> Self {
        let size_of = |dim: usize| out.sizes()[dim];
        let rows =
            out.layout.memory_order().take_while(|&outer| outer != dim).map(size_of).product();
        let step = out.data.len().checked_div(rows * size_of(dim)).unwrap_or(0);
        let is_plain = out.layout.is_dense() && Conversion::new(out.dtype, out.dtype).is_copy();
        Self { rows: if is_plain { rows } else { 0 }, step, waiting: PerAxis::new() }
    }

    /// Sees to `tensor`, which begins at index `start`, if it is such a piece. Says whether it is.
    fn take(&mut self, tensor: &TensorView<'a>, start: usize, out: &mut TensorViewMut<'_>) -> bool {
        let bytes = tensor.len() * tensor.dtype.element_size();
        let is_piece = self.rows > 1
            && (self.rows <= Self::FEW_ROWS || bytes / Self::LONG_RUN >= self.rows)
            && tensor.dtype == out.dtype
            && tensor.layout.has_dim_order(out.layout.memory_order()) == Ok(true);
        if is_piece {
            if self.waiting.len() == MAX_RANK {
                self.write(out);
            }
            self.waiting.push((tensor.bytes(0, tensor.len()), start * self.step));
        }
        is_piece
    }

    fn write(&mut self, out: &mut TensorViewMut<'_>) {
        if self.waiting.is_empty() {
            return;
        }
        let (pitch, cost) = (out.data.len() / self.rows, 2 * out.data.len());
        let runs: PerAxis<usize> =
            self.waiting.iter().map(|(bytes, _)| bytes.len() / self.rows).collect();
        threads::split(self.rows, cost, [Units { data: out.data, unit: pitch }], |rows, [data]| {
            for (row, line) in zip(rows, data.chunks_exact_mut(pitch)) {
                for (&(bytes, start), &run) in zip(&*self.waiting, &*runs) {
                    line[start..][..run].copy_from_slice(&bytes[row * run..][..run]);
                }
            }
        });
        self.waiting.clear();
    }
}

/// Cuts `input` along `dim` into parts of these `sizes`, and copies each to one of `outs`. Dtypes
/// convert as in [`cat`].
///
/// ```
/// use etbridge::{ET_ScalarType, Tensor, TensorView};
///
/// let row = TensorView::from_slice(&[1, 2, 3], &[3])?;
/// let mut outs = [(); 2].map(|()| Tensor::new(ET_ScalarType::Int));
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
    let dim = input.layout.existing_dim(dim)?;
    let add = |total: usize, &size: &i64| count(size).map(|size| total.saturating_add(size));
    let found = sizes.iter().try_fold(0, add).map_err(|kind| kind.at("split_sizes"))?;
    let expected = input.sizes()[dim];
    if found != expected {
        return Err(ErrorKind::Size { dim, expected, found }.at("split_sizes"));
    }
    split(input, dim, sizes.len(), &|part| sizes[part] as usize, outs.into())
}

/// [`split_with_sizes_copy`] into parts of one `size`, but for a smaller last one.
pub fn split_copy<'o, 'v: 'o>(
    input: &TensorView<'_>,
    size: i64,
    dim: i64,
    outs: impl Into<Outputs<'o, 'v>>,
) -> Result<(), Error> {
    let dim = input.layout.existing_dim(dim)?;
    let (total, size) = (input.sizes()[dim], count(size).map_err(|kind| kind.at("split_size"))?);
    if size == 0 && total > 0 {
        return Err(ErrorKind::OutOfRange { min: 1, max: i64::MAX, found: 0 }.at("split_size"));
    }
    let parts = if total == 0 { 1 } else { total.div_ceil(size) };
    split(input, dim, parts, &|part| size.min(total - part * size), outs.into())
}

/// The sizes of the `parts` add up to that of `dim`.
fn split(
    input: &TensorView<'_>,
    dim: usize,
    parts: usize,
    size_of: &dyn Fn(usize) -> usize,
    mut outs: Outputs<'_, '_>,
) -> Result<(), Error> {
    if outs.len() != parts {
        return Err(ErrorKind::Length { expected: parts, found: outs.len() }.at("out"));
    }
    let mut part_sizes: PerAxis<usize> = input.sizes().iter().copied().collect();
    for index in 0..parts {
        part_sizes[dim] = size_of(index);
        let dtype = outs.dtype(index)?;
        promotion(input.dtype, dtype)?;
        outs.check(index, dtype, &part_sizes)?;
    }
    let (mut view, mut start) = (TensorViewMut::blank(), 0);
    for (out, size) in zip(outs, (0..parts).map(size_of)) {
        let part = input.part(input.layout.narrow(dim, start, size, 1));
        out.resize_region(part.sizes(), &mut view)?;
        copy_promoted(&part, &mut view)?;
        start += size;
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
    let conversion = Conversion::between(from, to).filter(|_| from.can_cast(to));
    conversion.ok_or(ErrorKind::Dtype { expected: from, found: to }.at("out"))
}
