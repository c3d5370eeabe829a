//! Padding planes whose rows are runs in the source too.
//!
//! A tile of rows is written in passes, the middles and then each border, while it is in the cache.

use super::grid::{Backwards, Forwards, Grid, Repeated, fill};
use super::{Border, MIDDLE, PaddedAxis, Segment};
use crate::tensor::Memory;
use crate::tensor::axes::Axis;

/// The output of a tile, which with its source fits in the first cache.
const TILE_BYTES: usize = 8 << 10;
/// A tile of long rows is larger, since few of them would fit the usual one.
const LONG_ROW_TILE_BYTES: usize = 2 * TILE_BYTES;
/// Up to this size, filling whole rows and then writing over their middles is the quicker way.
const SHORT_ROW_BYTES: usize = 64;

/// The two innermost axes of a pad. A column is a *cell*: an element, or a run that is not padded.
pub(crate) struct Planes<'a> {
    pub source: Memory<'a>,
    pub border: &'a Border,
    pub rows: &'a PaddedAxis,
    /// Its cells are adjacent in the source.
    pub columns: &'a PaddedAxis,
}

impl Planes<'_> {
    /// Writes a plane for each place of `planes`.
    ///
    /// ```text
    /// for each tile, which is a few small planes or some rows of a large one:
    ///     if rows are short and the border is constant: fill it all, and copy the middles over that
    ///     else: copy the middle of each row, then write each row's low border, then its high one
    /// ```
    pub fn write(&self, planes: Segment, target: &mut [u8]) {
        let (row_bytes, plane_bytes) = (self.rows.pitch, self.rows.pitch * self.rows.len());
        let (mut done, at_once) = (0, self.per_tile(planes.len, plane_bytes));
        while done < planes.len {
            let size = at_once.min(planes.len - done);
            let stack = Axis { size, strides: [planes.step, plane_bytes as isize] };
            let target = &mut target[done * plane_bytes..][..size * plane_bytes];
            match self.border {
                Border::Constant(pattern)
                    if row_bytes <= SHORT_ROW_BYTES && target.len() <= TILE_BYTES =>
                {
                    fill(pattern, target);
                    let (rows, columns) = (&self.rows.segments, &self.columns.segments);
                    let from = planes.at(done) + rows[MIDDLE].start + columns[MIDDLE].start;
                    let to = rows[0].len * row_bytes + columns[0].len * self.columns.pitch;
                    let down = Axis {
                        size: rows[MIDDLE].len,
                        strides: [rows[MIDDLE].step, row_bytes as isize],
                    };
                    let len = columns[MIDDLE].len * self.columns.pitch;
                    self.grid(stack, down, [from, to as isize], len).write(Forwards, target);
                }
                _ => self.write_stack(stack, planes.at(done), target),
            }
            done += size;
        }
    }

    /// How many of `count` things of `bytes` each make a tile.
    #[inline]
    fn per_tile(&self, count: usize, bytes: usize) -> usize {
        let tile =
            if self.rows.pitch <= SHORT_ROW_BYTES { TILE_BYTES } else { LONG_ROW_TILE_BYTES };
        if count * bytes <= tile { count } else { (tile / bytes).max(1) }
    }

    /// Writes one plane, or as many as make a tile.
    #[inline]
    fn write_stack(&self, stack: Axis<2>, origin: isize, target: &mut [u8]) {
        let (row_bytes, mut to) = (self.rows.pitch, 0);
        for (index, rows) in self.rows.segments.iter().enumerate() {
            let (mut done, at_once) = (0, self.per_tile(rows.len, row_bytes));
            while done < rows.len {
                let size = at_once.min(rows.len - done);
                let corner = [origin + rows.at(done), to as isize];
                if let (Border::Constant(pattern), true) = (self.border, index != MIDDLE) {
                    self.grid(stack, Axis::SINGLE, corner, size * row_bytes).write(pattern, target);
                } else {
                    let down = Axis { size, strides: [rows.step, row_bytes as isize] };
                    self.write_rows(self.grid(stack, down, corner, 0), target);
                }
                (done, to) = (done + size, to + size * row_bytes);
            }
        }
    }

    #[inline(always)]
    fn grid(&self, a: Axis<2>, b: Axis<2>, corner: [isize; 2], len: usize) -> Grid<'_> {
        let (outer, inner) = if a.size > b.size { (b, a) } else { (a, b) };
        Grid { source: self.source, outer, inner, corner, len }
    }

    /// Writes the rows that start at the places of `grid`.
    #[inline]
    fn write_rows(&self, mut grid: Grid<'_>, target: &mut [u8]) {
        let (cell, [from, to]) = (self.columns.pitch, grid.corner);
        let [low, middle, high] = &self.columns.segments;
        (grid.corner, grid.len) =
            ([from + middle.start, to + (low.len * cell) as isize], middle.len * cell);
        grid.write(Forwards, target);
        for (border, column) in [(low, 0), (high, low.len + middle.len)] {
            if border.len > 0 {
                (grid.corner, grid.len) =
                    ([from + border.start, to + (column * cell) as isize], border.len * cell);
                self.write_border(&mut grid, border, target);
            }
        }
    }

    /// `grid` has the border's runs, and its corner is the first cell of one.
    #[inline]
    fn write_border(&self, grid: &mut Grid<'_>, border: &Segment, target: &mut [u8]) {
        let cell = self.columns.pitch;
        match (self.border, cell) {
            (Border::Constant(pattern), _) => grid.write(pattern, target),
            (Border::Circular, _) => grid.write(Forwards, target),
            _ if border.len == 1 => grid.write(Forwards, target),
            (Border::Replicate, 1) => grid.write(Repeated::<1>, target),
            (Border::Replicate, 2) => grid.write(Repeated::<2>, target),
            (Border::Replicate, 4) => grid.write(Repeated::<4>, target),
            (Border::Replicate, 8) => grid.write(Repeated::<8>, target),
            (Border::Reflect, 1 | 2 | 4 | 8) => {
                grid.corner[0] -= (grid.len - cell) as isize;
                match cell {
                    1 => grid.write(Backwards::<1>, target),
                    2 => grid.write(Backwards::<2>, target),
                    4 => grid.write(Backwards::<4>, target),
                    _ => grid.write(Backwards::<8>, target),
                }
            }
            _ => {
                let across = Axis { size: border.len, strides: [border.step, cell as isize] };
                for index in 0..grid.outer.size {
                    let corner = grid.outer.advance(grid.corner, index);
                    self.grid(grid.inner, across, corner, cell).write(Forwards, target);
                }
            }
        }
    }
}
