//! The driver's gathering and converting, for engines that walk tensors in an order of their own.

use core::iter::{empty, zip};

use super::port::{Port, Tile};
use crate::kernels::convert::Conversion;
use crate::tensor::axes::Axis;
use crate::tensor::{Layout, Memory};
use crate::{ET_ScalarType as Dtype, TensorView, TensorViewMut};

fn row_major(layout: &Layout) -> impl Iterator<Item = Axis<1>> {
    zip(layout.sizes(), layout.strides()).map(|(&size, &stride)| Axis { size, strides: [stride] })
}

/// Elements of a view as a matrix, to read in any dtype.
pub(crate) struct Reader<'a> {
    port: Port,
    memory: Memory<'a>,
    origin: isize,
}

impl<'a> Reader<'a> {
    /// All of `view` in row-major order, as one row of `dtype`.
    #[inline]
    pub fn new(view: &TensorView<'a>, dtype: Dtype) -> Self {
        let port = Port::new(empty(), row_major(&view.layout), Conversion::new(view.dtype, dtype));
        Self { port, memory: view.memory, origin: view.origin }
    }

    /// The elements that these axes reach, from the one at `offset` from the view's index zero.
    #[inline]
    pub fn matrix(
        view: &TensorView<'a>,
        offset: isize,
        rows: &[Axis<1>],
        columns: &[Axis<1>],
        conversion: Conversion,
    ) -> Self {
        let port = Port::new(rows.iter().copied(), columns.iter().copied(), conversion);
        Self { port, memory: view.memory, origin: view.origin + offset }
    }

    /// Fills the start of `target` with a tile.
    #[inline]
    pub fn read(&self, tile: &Tile, target: &mut [u8]) {
        self.port.read(self.memory, self.origin, tile, target);
    }

    /// A tile: where it lies if it is a run of the right dtype, and else read into `buffer`.
    #[inline]
    pub fn lend<'b>(&self, tile: &Tile, buffer: &'b mut [u8]) -> &'b [u8]
    where
        'a: 'b,
    {
        let [_, size] = self.port.conversion.sizes();
        if self.port.keeps_bytes() && self.port.is_run(tile) {
            let start = (self.origin + self.port.offset(tile)) * size as isize;
            return self.memory.run(start, tile.len() * size);
        }
        self.read(tile, buffer);
        &buffer[..tile.len() * size]
    }
}

/// Elements of an output, to write from any dtype.
pub(crate) struct Writer<'a> {
    port: Port,
    data: &'a mut [u8],
    origin: isize,
}

impl<'a> Writer<'a> {
    /// All of `out` in row-major order, as one row.
    #[inline]
    pub fn new(out: &'a mut TensorViewMut<'_>, dtype: Dtype) -> Self {
        Self::of_part(&out.layout, Conversion::new(dtype, out.dtype), out.data, 0)
    }

    /// For a thread whose `data` lacks the first `skipped` elements of the output's memory.
    #[inline]
    pub fn of_part(
        layout: &Layout,
        conversion: Conversion,
        data: &'a mut [u8],
        skipped: usize,
    ) -> Self {
        let port = Port::new(empty(), row_major(layout), conversion);
        Self { port, data, origin: -(skipped as isize) }
    }

    /// The elements that these axes reach, from the one at `origin` in `data`.
    #[inline]
    pub fn matrix(
        data: &'a mut [u8],
        origin: isize,
        rows: &[Axis<1>],
        columns: &[Axis<1>],
        conversion: Conversion,
    ) -> Self {
        let port = Port::new(rows.iter().copied(), columns.iter().copied(), conversion);
        Self { port, data, origin }
    }

    /// Sets a tile from the start of `source`.
    #[inline]
    pub fn write_tile(&mut self, tile: &Tile, source: &[u8]) {
        self.port.write(source, tile, self.data, self.origin);
    }

    /// Has `make` fill a tile: where it lies if it is a run of the right dtype, and else in `buffer`.
    #[inline]
    pub fn fill(&mut self, tile: &Tile, buffer: &mut [u8], make: impl FnOnce(&mut [u8])) {
        let [size, _] = self.port.conversion.sizes();
        if self.port.conversion.is_copy() && self.port.is_run(tile) {
            let start = (self.origin + self.port.offset(tile)) as usize * size;
            return make(&mut self.data[start..][..tile.len() * size]);
        }
        make(&mut buffer[..tile.len() * size]);
        self.write_tile(tile, buffer);
    }

    /// Sets the elements from `first` on to those of `source`, of which there are some.
    #[inline]
    pub fn write(&mut self, first: usize, source: &[u8]) {
        let len = source.len() >> self.port.conversion.sizes()[0].ilog2();
        self.port.write(source, &Tile::line(0, first..first + len), self.data, self.origin);
    }
}
