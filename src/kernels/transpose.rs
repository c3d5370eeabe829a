//! Gathering a strided plane into rows.

use bytemuck::Pod;

use crate::simd::interleave;
use crate::tensor::Memory;

/// A matrix of cells in a source, and where its rows go in a target. All is counted in bytes.
#[derive(Clone, Copy)]
pub(crate) struct Plane {
    /// The size of a cell: one element, or a short run of them.
    pub cell: usize,
    pub rows: usize,
    pub columns: usize,
    /// From a cell of the source to the one below it.
    pub row_step: isize,
    /// From a cell of the source to the one right of it.
    pub column_step: isize,
    /// From a row of the target to the next. Its cells are adjacent.
    pub target_step: usize,
}

impl Plane {
    /// Copies the plane whose first cell is at `start`.
    pub fn gather(&self, source: Memory<'_>, start: isize, target: &mut [u8]) {
        match self.cell {
            1 => self.gather_sized::<1, 16>(source, start, target),
            2 => self.gather_sized::<2, 8>(source, start, target),
            4 => self.gather_sized::<4, 4>(source, start, target),
            8 => self.gather_sized::<8, 2>(source, start, target),
            3 => self.gather_cells(3, source, start, target),
            12 => self.gather_cells(12, source, start, target),
            16 => self.gather_cells(16, source, start, target),
            cell => self.gather_cells(cell, source, start, target),
        }
    }

    /// `SIDE` cells of `CELL` bytes fill a register.
    #[inline(never)]
    fn gather_sized<const CELL: usize, const SIDE: usize>(
        &self,
        source: Memory<'_>,
        start: isize,
        target: &mut [u8],
    ) where
        [u8; CELL]: Pod,
    {
        let Self { rows, columns, row_step, column_step, target_step, .. } = *self;
        if row_step != CELL as isize || rows < SIDE || columns < SIDE {
            return self.gather_cells(CELL, source, start, target);
        }
        // The last square of each direction steps back to end at the edge.
        for row in (0..rows).step_by(SIDE).map(|row| row.min(rows - SIDE)) {
            for column in (0..columns).step_by(SIDE).map(|column| column.min(columns - SIDE)) {
                let corner = start + (row * CELL) as isize + column as isize * column_step;
                let mut square = [[0; 16]; SIDE];
                for (index, line) in square.iter_mut().enumerate() {
                    line.copy_from_slice(source.run(corner + index as isize * column_step, 16));
                }
                for (index, line) in transpose::<CELL, SIDE>(square).iter().enumerate() {
                    target[(row + index) * target_step + column * CELL..][..16]
                        .copy_from_slice(line);
                }
            }
        }
    }

    /// A cell at a time, along the longer side. Inlined, so that a constant `cell` is a plain move.
    #[inline(always)]
    fn gather_cells(&self, cell: usize, source: Memory<'_>, start: isize, target: &mut [u8]) {
        let down = (self.rows, self.row_step, self.target_step);
        let across = (self.columns, self.column_step, cell);
        let (outer, inner) = if self.rows > self.columns { (across, down) } else { (down, across) };
        for line in 0..outer.0 {
            let (mut from, mut to) = (start + line as isize * outer.1, line * outer.2);
            for _ in 0..inner.0 {
                target[to..to + cell].copy_from_slice(source.run(from, cell));
                (from, to) = (from + inner.1, to + inner.2);
            }
        }
    }
}

/// Each round of a perfect shuffle moves one bit of a cell's row number to its column number.
#[inline(always)]
fn transpose<const CELL: usize, const SIDE: usize>(
    mut square: [[u8; 16]; SIDE],
) -> [[u8; 16]; SIDE] {
    for _ in 0..SIDE.ilog2() {
        let before = square;
        for pair in 0..SIDE / 2 {
            [square[2 * pair], square[2 * pair + 1]] =
                interleave::<CELL>(before[pair], before[pair + SIDE / 2]);
        }
    }
    square
}
