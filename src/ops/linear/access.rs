//! Reading a layer's tensors and writing its output, whatever their layouts.

use core::ops::Range;

use bytemuck::must_cast_slice_mut;

use crate::driver::{Reader, Tile};
use crate::kernels::convert::Conversion;
use crate::kernels::linear::{STRIP, Sums};
use crate::kernels::transpose::scatter;
use crate::simd::prefetch;
use crate::tensor::axes::{Axis, merge};
use crate::threads::{self, Columns};
use crate::{ET_ScalarType as Dtype, Error, FloatDType, TensorView, TensorViewMut};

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
            let gathered;
            (gathered, spare) = spare.split_at_mut(self.padded * size);
            let (elements, padding) = gathered.split_at_mut(self.len * size);
            padding.fill(0);
            read_line(view, self.start + row, self.stride, view.dtype, elements);
            *line = gathered;
        }
    }
}

/// Fills `target` with elements of `view` that are `stride` apart from `offset` on, as `dtype`.
#[inline]
fn read_line(view: &TensorView<'_>, offset: isize, stride: isize, dtype: Dtype, target: &mut [u8]) {
    let size = target.len() >> dtype.element_size().ilog2();
    let conversion = Conversion::new(view.dtype, dtype);
    // Setting up a reader would take longer than a strip's biases do.
    if stride == 1 {
        return conversion.run(view.bytes(offset, size), target);
    }
    let reader = Reader::matrix(view, offset, &[], &[Axis { size, strides: [stride] }], conversion);
    reader.read(&Tile::line(0, 0..size), target);
}

/// A float for each column of the output, `stride` elements apart.
pub(super) struct PerColumn<'a> {
    view: &'a TensorView<'a>,
    stride: isize,
}

impl<'a> PerColumn<'a> {
    /// `view` has one element, or one for each column along its first dimension.
    pub fn new(view: &'a TensorView<'a>, name: &'static str) -> Result<Self, Error> {
        FloatDType::try_from(view.dtype()).map_err(|error| error.at(name))?;
        Ok(Self { view, stride: if view.len() == 1 { 0 } else { view.strides()[0] } })
    }

    pub fn load(&self, columns: &Range<usize>, values: &mut Sums) {
        let values = must_cast_slice_mut(&mut values.as_flattened_mut()[..columns.len()]);
        read_line(
            self.view,
            columns.start as isize * self.stride,
            self.stride,
            Dtype::Float,
            values,
        );
    }
}

/// The columns of the output that one thread writes.
pub(super) struct Target<'a> {
    memory: Columns<'a>,
    pub columns: Range<usize>,
    /// How many rows alternate in memory: one, unless the last dimension is not the innermost.
    woven: usize,
    /// The bytes of an element.
    pub size: usize,
}

impl Target<'_> {
    /// Shares the columns of `out` among threads. `work` also gets the axes that lead through
    /// `source`, which has the leading sizes of `out`, in the order of the target's rows.
    pub fn split(
        out: &mut TensorViewMut<'_>,
        source: &TensorView<'_>,
        cost: usize,
        work: &(dyn Fn(&[Axis<1>], &mut Target<'_>) + Sync),
    ) {
        if out.is_empty() {
            return;
        }
        let (last, size) = (out.rank() - 1, out.dtype.element_size());
        let batch = out.layout.memory_order().filter(|&dim| dim != last);
        // An empty source is never read, and its strides may be anything.
        let stride = |dim: usize| if source.is_empty() { 0 } else { source.strides()[dim] };
        let batch = merge(batch.map(|dim| Axis { size: out.sizes()[dim], strides: [stride(dim)] }));
        // In memory, the output is [rows / woven, columns, woven].
        let columns = out.sizes()[last];
        let woven = if columns == 1 { 1 } else { out.strides()[last] as usize };
        let (pitch, unit) = (columns * woven * size, STRIP.min(columns) * woven * size);
        threads::split_columns(cost, out.data, pitch, unit, |strips, memory| {
            let columns = strips.start * STRIP..columns.min(strips.end * STRIP);
            work(&batch, &mut Target { memory, columns, woven, size });
        });
    }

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
