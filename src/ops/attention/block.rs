//! A part of a tensor as a matrix of `f32`: in place where it can be, and else in a buffer.

use core::ops::Range;

use bytemuck::{must_cast_slice, must_cast_slice_mut};

use crate::driver::{Reader, Tile};
use crate::kernels::convert::Conversion;
use crate::kernels::product::dots::Lines;
use crate::kernels::product::{Lanes, Matrix, Panel, Upcoming};
use crate::simd::LANES;
use crate::tensor::Memory;
use crate::tensor::axes::Axis;
use crate::{ET_ScalarType as Dtype, TensorView};

/// Some rows and columns of a view.
#[derive(Clone, Copy)]
pub(super) struct Block<'a> {
    pub view: &'a TensorView<'a>,
    /// In elements from the view's index zero.
    pub start: isize,
    pub sizes: [usize; 2],
    pub strides: [isize; 2],
}

impl<'a> Block<'a> {
    #[inline(always)]
    pub fn rows(self, rows: &Range<usize>) -> Self {
        let start = self.start + rows.start as isize * self.strides[0];
        Self { start, sizes: [rows.len(), self.sizes[1]], ..self }
    }

    #[inline(always)]
    pub fn columns(self, columns: &Range<usize>) -> Self {
        self.transposed().rows(columns).transposed()
    }

    #[inline(always)]
    pub fn transposed(self) -> Self {
        let ([rows, columns], [down, across]) = (self.sizes, self.strides);
        Self { sizes: [columns, rows], strides: [across, down], ..self }
    }

    /// The rows, less those that a broadcast repeats.
    #[inline(always)]
    pub fn distinct_rows(&self) -> usize {
        if self.strides[0] == 0 { 1 } else { self.sizes[0] }
    }

    /// Its rows, if they are runs.
    #[inline(always)]
    pub fn upcoming(&self) -> Upcoming {
        let size = self.view.dtype.element_size();
        Upcoming {
            start: self.view.as_ptr().wrapping_offset(self.start * size as isize),
            rows: if self.strides[1] == 1 { self.sizes[0] } else { 0 },
            row_bytes: self.sizes[1] * size,
            stride: self.strides[0] * size as isize,
        }
    }

    /// Converts it into the start of `buffer`, where zeros fill each row to whole vectors.
    #[inline(never)]
    pub fn read<'b>(&self, buffer: &'b mut [Lanes]) -> &'b mut [Lanes] {
        let [rows, columns] = self.sizes;
        let pitch = columns.next_multiple_of(LANES);
        let buffer = &mut buffer[..rows * pitch / LANES];
        let [down, across] =
            [0, 1].map(|dim| [Axis { size: self.sizes[dim], strides: [self.strides[dim]] }]);
        let conversion = Conversion::new(self.view.dtype, Dtype::Float);
        Reader::matrix(self.view, self.start, &down, &across, conversion)
            .read(&Tile { rows: 0..rows, columns: 0..columns }, must_cast_slice_mut(buffer));
        if pitch > columns {
            let floats = buffer.as_flattened_mut();
            for row in (0..rows).rev() {
                floats.copy_within(row * columns..(row + 1) * columns, row * pitch);
                floats[row * pitch + columns..(row + 1) * pitch].fill(0.0);
            }
        }
        buffer
    }

    #[inline(always)]
    pub fn has_rows_of_floats(&self) -> bool {
        self.view.dtype == Dtype::Float && self.strides[1] == 1
    }

    /// For the left side of a product. Rows that are far apart are read sooner than gathered.
    #[inline]
    pub fn matrix(&self, staging: &'a mut [Lanes]) -> Matrix<'a> {
        if self.has_rows_of_floats() {
            return self.in_place(self.sizes[1]);
        }
        let strides = [self.sizes[1].next_multiple_of(LANES), 1];
        Matrix::new(self.read(staging).as_flattened(), self.sizes, strides)
    }

    /// For dot products with its rows.
    #[inline]
    pub fn lines(&self, staging: &'a mut [Lanes]) -> Lines<'a> {
        let Self { view, start, strides: [stride, step], .. } = *self;
        if step == 1 {
            return Lines {
                memory: view.memory,
                dtype: view.dtype,
                start: view.origin + start,
                stride,
            };
        }
        let memory = Memory::new(must_cast_slice(self.read(staging)));
        let stride = self.sizes[1].next_multiple_of(LANES) as isize;
        Lines { memory, dtype: Dtype::Float, start: 0, stride }
    }

    /// With rows of whole vectors.
    #[inline]
    pub fn panel(&self, staging: &'a mut [Lanes]) -> Panel<'a> {
        let vectors = self.sizes[1].div_ceil(LANES);
        if self.has_rows_of_floats() && self.sizes[1] == vectors * LANES {
            return self.in_place(vectors);
        }
        Panel::of_rows(self.read(staging), vectors)
    }

    #[inline(always)]
    fn in_place<const CELL: usize>(&self, cells: usize) -> Matrix<'a, CELL> {
        let (start, strides) = (self.view.origin + self.start, [self.strides[0], CELL as isize]);
        Matrix::within(self.view.memory, start, [self.sizes[0], cells], strides)
    }
}
