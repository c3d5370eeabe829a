//! An operand's rows, for a body to make passes over: where they lie, or else a page at a time.

use core::ops::Range;

use super::port::{Port, Tile};
use super::walk::{Drain, Feed};
use crate::kernels::row::{Gather, Line, LineMut, Scatter};

impl Feed<'_> {
    pub fn line(&self, row: usize) -> Line<'_> {
        match &self.port {
            Port { width: 0, .. } => Line::whole(&[]),
            port if port.has_lines && port.keeps_bytes() => {
                Line::whole(self.run(&Tile::line(row, 0..port.width)))
            }
            _ => Line::paged(self, row),
        }
    }
}

impl Drain<'_> {
    pub fn line(&mut self, row: usize) -> LineMut<'_> {
        match self.port {
            Port { width: 0, .. } => LineMut::whole(&mut []),
            port if port.has_lines && port.keeps_bytes() => {
                LineMut::whole(self.run(&Tile::line(row, 0..port.width)))
            }
            port => LineMut::paged(port, row, self.data, self.origin),
        }
    }
}

impl Gather for Feed<'_> {
    fn width(&self) -> usize {
        self.port.width
    }

    fn identify(&self, row: usize, columns: Range<usize>) -> [usize; 2] {
        self.port.identify(&Tile::line(row, columns))
    }

    fn read(&self, row: usize, columns: Range<usize>, page: &mut [u8]) {
        self.port.read(self.memory, self.origin, &Tile::line(row, columns), page);
    }
}

impl Scatter for Port {
    fn write_page(&self, page: &[u8], row: usize, columns: Range<usize>, to: (&mut [u8], isize)) {
        self.write(page, &Tile::line(row, columns), to.0, to.1);
    }
}
