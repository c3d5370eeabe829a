//! Reading the lines of a tensor as keys, a page at a time.

use core::ops::ControlFlow;

use bytemuck::cast_slice_mut;

use super::Direction;
use crate::TensorView;
use crate::driver::{Reader, Tile};
use crate::kernels::convert::Conversion;
use crate::kernels::sort::keys::Encoding;
use crate::kernels::with_buffer;
use crate::tensor::axes::{Axis, steps};

/// The most keys that are at hand at once.
pub(super) const PAGE: usize = 256;

/// Lines that are not empty, for threads to share.
pub(super) struct Source<'a> {
    reader: Reader<'a>,
    lines: usize,
    /// The elements of each.
    len: usize,
    pub encoding: Encoding,
}

impl<'a> Source<'a> {
    /// The axes `across` lead from line to line, and those `along` through one.
    pub fn new(
        input: &TensorView<'a>,
        across: &[Axis<1>],
        along: &[Axis<1>],
        direction: Direction,
    ) -> Self {
        let encoding = Encoding::new(input.dtype, direction == Direction::Descending);
        let conversion = Conversion::new(input.dtype, encoding.dtype);
        let [lines, len] = [across, along].map(|axes| axes.iter().map(|axis| axis.size).product());
        Self { reader: Reader::matrix(input, 0, across, along, conversion), lines, len, encoding }
    }

    pub fn with_keys<R>(&self, work: impl FnOnce(&mut Keys<'_>) -> R) -> R {
        with_buffer::<{ 16 * PAGE }, _>(16 * PAGE.min(self.lines * self.len), |buffer| {
            let (page, stage) = buffer.split_at_mut(buffer.len() / 2);
            let (page, held) = (cast_slice_mut(page), Tile::line(0, 0..0));
            work(&mut Keys { source: self, len: self.len, held, page, stage })
        })
    }
}

/// One thread's way to the keys. A page holds a part of a long line, or several short ones.
pub(super) struct Keys<'a> {
    pub source: &'a Source<'a>,
    /// The elements of a line.
    pub len: usize,
    held: Tile,
    page: &'a mut [u64],
    stage: &'a mut [u8],
}

/// It is given the index of a page's first key, and the keys.
type Visit<'a> = &'a mut dyn FnMut(usize, &[u64]) -> ControlFlow<()>;

impl Keys<'_> {
    /// Calls `visit` with each page of a line in turn, until it breaks.
    pub fn search(&mut self, line: usize, visit: Visit<'_>) {
        for columns in steps(0..self.len, PAGE) {
            if self.held.columns != columns || !self.held.rows.contains(&line) {
                let count = if self.len < PAGE { PAGE / self.len } else { 1 };
                let rows = line..self.source.lines.min(line + count);
                self.held = Tile { rows, columns: columns.clone() };
                let elements = self.source.reader.lend(&self.held, self.stage);
                self.source.encoding.encode(elements, self.page);
            }
            let keys = &self.page[(line - self.held.rows.start) * self.len..][..columns.len()];
            if visit(columns.start, keys).is_break() {
                return;
            }
        }
    }

    /// [`Self::search`] to the end.
    pub fn scan(&mut self, line: usize, mut visit: impl FnMut(usize, &[u64])) {
        self.search(line, &mut |first, keys| {
            visit(first, keys);
            ControlFlow::Continue(())
        });
    }
}
