//! Reading a layer's tensors and writing its output, whatever their layouts.

use core::ops::Range;

use bytemuck::must_cast_slice_mut;

use crate::kernels::convert::Conversion;
use crate::kernels::linear::{STRIP, Sums};
use crate::kernels::transpose::{Plane, scatter};
use crate::simd::prefetch;
use crate::threads::Columns;
use crate::{ET_ScalarType as Dtype, TensorView};

/// `len` elements along one dimension of a tensor, followed by zeros up to `padded`.
pub(super) struct Line<'a> {
    pub view: &'a TensorView<'a>,
    /// Where the first is, from the offset that `read` is given.
    pub start: isize,
    pub stride: isize,
    pub len: usize,
    pub padded: usize,
}

impl<'a> Line<'a> {
    pub fn is_run(&self) -> bool {
        self.stride == 1 && self.len == self.padded
    }

    /// Finds the `lines` at `offsets`: in place if they are runs, and else gathered in `spare`.
    #[inline(always)]
    pub fn read(&self, offsets: &[isize], spare: &'a mut [u8], lines: &mut [&'a [u8]]) {
        if !self.is_run() {
            return self.gather(offsets, spare, lines);
        }
        for (line, offset) in lines.iter_mut().zip(offsets) {
            *line = self.view.bytes(self.start + offset, self.len);
        }
    }

    #[inline(never)]
    fn gather(&self, offsets: &[isize], mut spare: &'a mut [u8], lines: &mut [&'a [u8]]) {
        let (view, size) = (self.view, self.view.dtype.element_size());
        for (line, &row) in lines.iter_mut().zip(offsets) {
            let offset = self.start + row;
            let gathered;
            (gathered, spare) = spare.split_at_mut(self.padded * size);
            let (elements, padding) = gathered.split_at_mut(self.len * size);
            padding.fill(0);
            if self.stride == 1 {
                elements.copy_from_slice(view.bytes(offset, self.len));
            } else {
                let column_step = self.stride * size as isize;
                let plane = Plane {
                    cell: size,
                    rows: 1,
                    columns: self.len,
                    row_step: 0,
                    column_step,
                    target_step: 0,
                };
                plane.gather(view.memory, (view.origin + offset) * size as isize, elements);
            }
            *line = gathered;
        }
    }
}

/// A float for each column of the output, `stride` elements apart.
pub(super) struct PerColumn<'a> {
    pub view: &'a TensorView<'a>,
    pub stride: isize,
}

impl PerColumn<'_> {
    pub fn load(&self, columns: &Range<usize>, values: &mut Sums, spare: &mut [u8]) {
        let (start, len) = (columns.start as isize * self.stride, columns.len());
        let line = Line { view: self.view, start, stride: self.stride, len, padded: len };
        let mut bytes = [&[][..]];
        line.read(&[0], spare, &mut bytes);
        let values = must_cast_slice_mut(&mut values.as_flattened_mut()[..len]);
        Conversion::new(self.view.dtype, Dtype::Float).run(bytes[0], values);
    }
}

/// The columns of the output that one thread writes.
pub(super) struct Target<'a> {
    pub memory: Columns<'a>,
    pub columns: Range<usize>,
    /// How many rows alternate in memory: one, unless the last dimension is not the innermost.
    pub woven: usize,
    /// The bytes of an element.
    pub size: usize,
}

impl Target<'_> {
    /// Asks for a strip's part of `rows` ahead of time, as it is too narrow for the CPU to foresee.
    pub fn prefetch(&mut self, rows: Range<usize>, first: usize) {
        if self.woven == 1 {
            let start = (first - self.columns.start) * self.size;
            for row in rows {
                prefetch(self.memory.row(row), start + STRIP / 2 * self.size);
                prefetch(self.memory.row(row), start + (STRIP - 1) * self.size);
            }
        }
    }

    /// Sets one row from column `first` on.
    #[inline]
    pub fn write(&mut self, row: usize, first: usize, values: &[u8]) {
        let Self { size, woven, .. } = *self;
        let start = (first - self.columns.start) * size;
        if woven == 1 {
            return self.memory.row(row)[start..][..values.len()].copy_from_slice(values);
        }
        let line = &mut self.memory.row(row / woven)[start * woven + row % woven * size..];
        scatter(values, size, line, woven);
    }
}
