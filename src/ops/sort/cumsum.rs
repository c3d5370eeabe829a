//! Running sums along a dimension.

use bytemuck::cast_slice_mut;

use super::expect_real;
use crate::driver::{Reader, Tile, Writer};
use crate::kernels::convert::Conversion;
use crate::kernels::sort::sums::{Sums, Total};
use crate::kernels::with_buffer;
use crate::ops::lines::{Lines, along};
use crate::tensor::axes::{Axis, steps};
use crate::tensor::wrap_dim;
use crate::threads::{self, Units};
use crate::{Error, Output, TensorView, TensorViewMut};

/// The elements of a tile, and the most lines that it has side by side.
const TILE: usize = 1024;
const STRIP: usize = 512;
/// An element takes as long as copying so many bytes.
const COST: usize = 16;

/// Sets each element to the sum of those up to it along `dim`.
///
/// They are converted to the output's dtype first. Floats are summed in `f64`, and integers wrap.
///
/// ```
/// let input = etbridge::TensorView::from_slice(&[true, false, true], &[3])?;
/// let mut out = [0_i64; 3];
/// etbridge::cumsum(&input, 0, &mut out)?;
/// assert_eq!(out, [1, 1, 2]);
/// # Ok::<(), etbridge::Error>(())
/// ```
pub fn cumsum<'o>(
    input: &TensorView<'_>,
    dim: i64,
    out: impl Into<Output<'o>>,
) -> Result<(), Error> {
    run(input, dim, out.into())
}

fn run(input: &TensorView<'_>, dim: i64, out: Output<'_>) -> Result<(), Error> {
    let dim = wrap_dim(dim, input.rank()).map_err(|error| error.at("dim"))?;
    expect_real(input.dtype, "self")?;
    expect_real(out.dtype(), "out")?;
    let mut view = TensorViewMut::blank();
    out.resize_into(input.sizes(), &mut view)?;
    let input = if input.rank() == 0 {
        view.layout = view.layout.unsqueeze(0)?;
        &input.unsqueeze(0)?
    } else {
        input
    };
    match view.dtype.is_floating_point() {
        _ if view.is_empty() => {}
        true => sum_in::<f64>(input, dim, &mut view),
        false => sum_in::<i64>(input, dim, &mut view),
    }
    Ok(())
}

/// Sees both tensors as a matrix, with a column for each of the lines that lie side by side.
fn sum_in<T: Total>(input: &TensorView<'_>, dim: usize, out: &mut TensorViewMut<'_>) {
    let (lines, len) = (Lines::of(&out.layout, dim), input.sizes()[dim]);
    let [mut rows, columns] = lines.axes_apart(&input.layout);
    rows.push(along(&input.layout, dim));
    let widen = Conversion::via(input.dtype, out.dtype, T::SCALAR_TYPE);
    let reader = Reader::matrix(input, 0, &rows, &columns, widen);
    let (narrow, pitch) = (Conversion::new(T::SCALAR_TYPE, out.dtype), lines.pitch);
    let (count, strip) = (out.len(), pitch.min(STRIP));
    let blocks = Units { data: out.data, unit: len * pitch * out.dtype.element_size() };
    threads::split(lines.blocks, count.saturating_mul(COST), [blocks], |blocks, [data]| {
        let rows = blocks.start * len..blocks.end * len;
        let down = [Axis { size: lines.blocks * len, strides: [pitch as isize] }];
        let across = [Axis { size: pitch, strides: [1] }];
        let origin = -((rows.start * pitch) as isize);
        let mut writer = Writer::matrix(data, origin, &down, &across, narrow);
        with_buffer::<{ 8 * (2 * STRIP + TILE) }, _>(8 * (2 * strip + count.min(TILE)), |buffer| {
            let (room, stage) = buffer.split_at_mut(8 * 2 * strip);
            for columns in steps(0..pitch, STRIP) {
                let width = columns.len();
                let mut sums = Sums::<T>::new(len, &mut cast_slice_mut(room)[..2 * width]);
                for tile in (Tile { rows: rows.clone(), columns }).split([TILE / width, width]) {
                    let values = &mut stage[..8 * tile.len()];
                    reader.read(&tile, values);
                    sums.add(cast_slice_mut(values));
                    writer.write_tile(&tile, values);
                }
            }
        });
    });
}
