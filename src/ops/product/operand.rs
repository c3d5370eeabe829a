//! Some dimensions of a tensor as a matrix: in place where that can be, and else through a buffer.

use core::ops::Range;

use bytemuck::must_cast_slice_mut;

use super::driver::Rows;
use crate::driver::{Reader, Tile};
use crate::kernels::convert::Conversion;
use crate::kernels::product::{Lanes, Left, Matrix, Results, Upcoming};
use crate::tensor::axes::{Axis, Offsets, merge};
use crate::tensor::{Layout, PerAxis};
use crate::{ET_ScalarType as Dtype, TensorView};

/// The fewest axes that walk `dims` of a tensor in their order.
#[inline]
pub(crate) fn axes_of(layout: &Layout, dims: Range<usize>) -> PerAxis<Axis<1>> {
    // An empty tensor is never read, and its strides may be anything.
    let stride = |dim: usize| if layout.len() == 0 { 0 } else { layout.strides()[dim] };
    merge(dims.map(|dim| Axis { size: layout.sizes()[dim], strides: [stride(dim)] }))
}

/// The distance of the places that `axes` reach, if it is even. That of a single place is one.
#[inline(always)]
pub(crate) fn even_stride(axes: &[Axis<1>]) -> Option<isize> {
    match axes {
        [] | [Axis { size: 1, .. }] => Some(1),
        [axis] => Some(axis.strides[0]),
        _ => None,
    }
}

/// Sets `corners` to the places that `axes` reach from `start`, from the `first` on, a line at a time.
pub(crate) fn find_corners(
    axes: &[Axis<1>],
    start: isize,
    first: usize,
    mut corners: &mut [isize],
) {
    let (&line, outer) = axes.split_last().unwrap_or((&Axis::SINGLE, &[]));
    let lines = first / line.size..(first + corners.len()).div_ceil(line.size);
    let mut skipped = first % line.size;
    for start in Offsets::within(outer, [start], lines) {
        let own;
        (own, corners) = corners.split_at_mut(corners.len().min(line.size - skipped));
        own.iter_mut().zip(skipped..).for_each(|(corner, x)| [*corner] = line.advance(start, x));
        skipped = 0;
    }
}

/// A matrix of which any tile can be read.
pub(crate) trait Source: Sync {
    /// Fills the start of `target` with a tile as `dtype`, in rows of `pitch` that end in zeros.
    fn read(&self, tile: &Tile, dtype: Dtype, pitch: usize, target: &mut [u8]);

    /// Where its elements are, unless they have to be gathered.
    fn operand(&self) -> Option<&Operand<'_>> {
        None
    }
}

/// The elements of a view that these axes reach.
#[derive(Clone, Copy)]
pub(crate) struct Operand<'a> {
    pub view: &'a TensorView<'a>,
    /// In elements from the view's index zero.
    pub start: isize,
    pub rows: &'a [Axis<1>],
    pub columns: &'a [Axis<1>],
}

impl<'a> Operand<'a> {
    #[inline]
    pub fn transposed(self) -> Self {
        Self { rows: self.columns, columns: self.rows, ..self }
    }

    /// The distance of the rows, if that is even and the elements of each are adjacent.
    #[inline]
    pub fn pitch(&self) -> Option<isize> {
        even_stride(self.rows).filter(|_| even_stride(self.columns) == Some(1))
    }

    /// Where the view's memory has the first element of a `tile`, if rows have this `pitch`.
    #[inline]
    pub fn corner(&self, tile: &Tile, pitch: isize) -> isize {
        let down = tile.rows.start as isize * pitch;
        self.view.origin + self.start + down + tile.columns.start as isize
    }

    /// A tile where it lies, if it has rows of adjacent `f32`.
    #[inline]
    pub fn in_place(&self, tile: &Tile) -> Option<Matrix<'a>> {
        let pitch = self.pitch().filter(|_| self.view.dtype == Dtype::Float)?;
        let sizes = [tile.rows.len(), tile.columns.len()];
        Some(Matrix::within(self.view.memory, self.corner(tile, pitch), sizes, [pitch, 1]))
    }

    /// The runs of memory that make a `tile`, which need not exist, if it is made of runs.
    pub fn upcoming(&self, tile: &Tile) -> Upcoming {
        let flipped = Tile { rows: tile.columns.clone(), columns: tile.rows.clone() };
        let (pitch, tile) = match (self.pitch(), self.transposed().pitch()) {
            (Some(pitch), _) => (pitch, tile),
            (_, Some(pitch)) => (pitch, &flipped),
            _ => return Upcoming::NOTHING,
        };
        let size = self.view.dtype.element_size();
        let corner = self.corner(tile, pitch).wrapping_mul(size as isize);
        Upcoming {
            start: self.view.memory.as_ptr().wrapping_offset(corner),
            rows: tile.rows.len(),
            row_bytes: tile.columns.len() * size,
            stride: pitch.wrapping_mul(size as isize),
        }
    }

    /// Sets `results` to a `tile`.
    pub fn copy_floats(&self, tile: &Tile, results: &mut Results<'_>) {
        let repeats = even_stride(self.columns) == Some(0);
        for (index, row) in tile.rows.clone().enumerate() {
            let floats = results.row(index);
            if repeats {
                Self { columns: &[], ..*self }.read_floats(row, 0, &mut floats[..1]);
                let first = floats[0];
                floats.fill(first);
            } else {
                self.read_floats(row, tile.columns.start, floats);
            }
        }
    }

    /// Sets `floats` to a `row`, from column `first` on.
    #[inline]
    pub fn read_floats(&self, row: usize, first: usize, floats: &mut [f32]) {
        let (len, target) = (floats.len(), must_cast_slice_mut(floats));
        self.read(&Tile::line(row, first..first + len), Dtype::Float, len, target);
    }
}

impl Source for Operand<'_> {
    fn read(&self, tile: &Tile, dtype: Dtype, pitch: usize, target: &mut [u8]) {
        let (view, size) = (self.view, dtype.element_size());
        let conversion = Conversion::new(view.dtype, dtype);
        let (len, pitch) = (tile.columns.len() * size, pitch * size);
        match self.pitch() {
            // Setting up a reader would take longer than a strip's biases do.
            Some(own) if tile.rows.len() == 1 => {
                let line = view.bytes(self.corner(tile, own) - view.origin, tile.columns.len());
                conversion.run(line, &mut target[..len]);
            }
            _ => Reader::matrix(view, self.start, self.rows, self.columns, conversion)
                .read(tile, target),
        }
        if pitch > len {
            for row in (0..tile.rows.len()).rev() {
                target.copy_within(row * len..(row + 1) * len, row * pitch);
                target[row * pitch + len..(row + 1) * pitch].fill(0);
            }
        }
    }

    fn operand(&self) -> Option<&Operand<'_>> {
        Some(self)
    }
}

impl Rows for Operand<'_> {
    fn steps_from(&self, step: usize) -> Range<usize> {
        step..self.columns.iter().map(|axis| axis.size).product()
    }

    fn is_matrix(&self) -> bool {
        true
    }

    fn needs_staging(&self) -> bool {
        self.view.dtype != Dtype::Float || self.pitch().is_none()
    }

    fn lend(&self, tile: &Tile, staging: &mut [Lanes], work: &mut dyn FnMut(&Left<'_>)) {
        let matrix = self.in_place(tile).unwrap_or_else(|| {
            let steps = tile.columns.len();
            self.read(tile, Dtype::Float, steps, must_cast_slice_mut(staging));
            Matrix::new(staging.as_flattened(), [tile.rows.len(), steps], [steps, 1])
        });
        work(&matrix.into());
    }
}
