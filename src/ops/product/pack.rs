//! Laying matrices out as a [`PackedWeight`](crate::PackedWeight) has them.

use core::iter::zip;

use bytemuck::cast_slice_mut;

use crate::driver::copy_box;
use crate::kernels::product::{NIBBLE_OFFSET, NIBBLES};
use crate::simd::LANES;
use crate::tensor::axes::{Axis, steps};
use crate::{ET_ScalarType as Dtype, Error, ErrorKind, Output, TensorView, TensorViewMut};

/// Packs floats, 8-bit codes, scales or zero points: `out[row / 16, column, row % 16]` becomes
/// `matrix[row, column]`, and rows that fill up the last panel are zero.
///
/// `out` is contiguous and has the dtype of `matrix`.
///
/// ```
/// use etbridge::{TensorView, pack_panels};
///
/// let mut packed = [9_i8; 32];
/// pack_panels(&TensorView::from_slice(&[1_i8, 2, 3, 4], &[2, 2])?, &mut packed)?;
/// assert_eq!((&packed[..3], &packed[16..19]), (&[1, 3, 0][..], &[2, 4, 0][..]));
/// # Ok::<(), etbridge::Error>(())
/// ```
pub fn pack_panels<'o>(matrix: &TensorView<'_>, out: impl Into<Output<'o>>) -> Result<(), Error> {
    if matrix.dtype == Dtype::Bool {
        return Err(Error::dtype("a number type", matrix.dtype).at("matrix"));
    }
    let [rows, columns] = sizes(matrix, "matrix")?;
    let (out, size) =
        (zeroed_panels(out.into(), matrix.dtype, rows, columns)?, matrix.dtype.element_size());
    if matrix.is_empty() {
        return Ok(());
    }
    let (down, across) = (matrix.strides()[0], matrix.strides()[1]);
    for (rows, panel) in zip(steps(0..rows, LANES), out.chunks_mut(columns * LANES * size)) {
        let axes = [
            Axis { size: columns, strides: [across, LANES as isize] },
            Axis { size: rows.len(), strides: [down, 1] },
        ];
        copy_box(matrix.memory, matrix.origin + rows.start as isize * down, &axes, size, panel);
    }
    Ok(())
}

/// Packs a matrix of `i8` from -8 to 7 into contiguous words of `i32`: `codes[row, column] + 8` is
/// nibble `column % 8`, counted from the lowest, of `out[row / 16, column / 8, row % 16]`.
///
/// ```
/// use etbridge::{TensorView, pack_int4};
///
/// let mut packed = [9_i32; 16];
/// pack_int4(&TensorView::from_slice(&[-7_i8, 0, 7, 1, 2, 3], &[2, 3])?, &mut packed)?;
/// assert_eq!(packed[..3], [0xf81, 0xba9, 0]);
/// # Ok::<(), etbridge::Error>(())
/// ```
pub fn pack_int4<'o>(codes: &TensorView<'_>, out: impl Into<Output<'o>>) -> Result<(), Error> {
    let [rows, columns] = sizes(codes, "codes")?;
    let codes = codes.typed::<i8>().map_err(|error| error.at("codes"))?;
    if let Some(found) = codes.iter().find(|code| !(-8..8).contains(code)) {
        return Err(ErrorKind::OutOfRange { min: -8, max: 7, found: found.into() }.at("codes"));
    }
    let per_row = columns.div_ceil(NIBBLES);
    let words: &mut [[i32; LANES]] =
        cast_slice_mut(zeroed_panels(out.into(), Dtype::Int, rows, per_row)?);
    let (mut row, mut column) = (0, 0);
    for code in codes.iter() {
        let nibble = i32::from(code) + NIBBLE_OFFSET;
        words[row / LANES * per_row + column / NIBBLES][row % LANES] |=
            nibble << (column % NIBBLES * 4);
        (row, column) = if column + 1 < columns { (row, column + 1) } else { (row + 1, 0) };
    }
    Ok(())
}

fn sizes(matrix: &TensorView<'_>, name: &'static str) -> Result<[usize; 2], Error> {
    matrix
        .sizes()
        .try_into()
        .or(Err(ErrorKind::Rank { expected: 2, found: matrix.rank() }.at(name)))
}

/// Gives `output` the panels for a matrix of these sizes.
pub(crate) fn zeroed_panels(
    output: Output<'_>,
    dtype: Dtype,
    rows: usize,
    columns: usize,
) -> Result<&mut [u8], Error> {
    output.expect_dtype(dtype)?;
    let mut out = TensorViewMut::blank();
    output.resize_into(&[rows.div_ceil(LANES), columns, LANES], &mut out)?;
    if !out.is_contiguous() {
        return Err(Error::invalid("out", "a contiguous tensor, found another layout"));
    }
    out.data.fill(0);
    Ok(out.data)
}
