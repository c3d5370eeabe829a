//! Moving elements between strided places and rows.

use core::ptr::copy_nonoverlapping;

use bytemuck::{Pod, cast, cast_slice_mut, must_cast};

use super::IS_MICROCONTROLLER;
use super::plane::Plane;
use super::spaced::copy_spaced_rows;
use crate::simd::{CACHE_LINE, I32, LANES, Shuffle, Simd, dispatch, interleave, prefetch};
use crate::tensor::Memory;

impl Plane {
    /// Copies the plane whose first cell is at `start`.
    pub fn gather(&self, source: Memory<'_>, start: isize, target: &mut [u8]) {
        let is_long = self.rows.max(self.columns) >= 16;
        if !IS_MICROCONTROLLER && is_long && self.gather_channels(source, start, target) {
            return;
        }
        // Places are linear in the row and the column, so the corners bound them all.
        let down = (self.rows as isize - 1) * self.row_step;
        let across = (self.columns as isize - 1) * self.column_step;
        for corner in [down.min(0) + across.min(0), down.max(0) + across.max(0)] {
            source.run::<u8>(start + corner, self.cell);
        }
        let to =
            target[..(self.rows - 1) * self.target_step + self.columns * self.cell].as_mut_ptr();
        let (from, is_far) = (source.as_ptr().wrapping_offset(start), source.is_far());
        // SAFETY: every cell is inside `source` and has its place inside `target`, as just checked.
        unsafe {
            match self.cell {
                _ if !IS_MICROCONTROLLER && copy_spaced_rows(self, from, to) => {}
                1 => self.copy_squares::<1, 16>(from, to, is_far),
                2 => self.copy_squares::<2, 8>(from, to, is_far),
                4 => {
                    let is_copied = self.has_squares(8)
                        && dispatch!(|simd| self.copy_words(simd, from, to, is_far));
                    if !is_copied {
                        self.copy_squares::<4, 4>(from, to, is_far);
                    }
                }
                8 => self.copy_squares::<8, 2>(from, to, is_far),
                3 => self.copy_cells::<2>(from, to),
                5..8 => self.copy_cells::<4>(from, to),
                9..=16 => self.copy_cells::<8>(from, to),
                17..=32 => self.copy_cells::<16>(from, to),
                33..=64 => self.copy_cells::<32>(from, to),
                65..=128 if !IS_MICROCONTROLLER => self.copy_cells::<64>(from, to),
                cell => {
                    self.for_each_cell(from, to, |from, to| copy_nonoverlapping(from, to, cell))
                }
            }
        }
    }

    /// Serves planes of two to four channels, too narrow for squares, to and from interleaved ones.
    /// For an RGB image on AVX2, that is 22 times as fast as cell by cell in `u8`, and 3.6 in `f32`.
    fn gather_channels(&self, source: Memory<'_>, start: isize, target: &mut [u8]) -> bool {
        macro_rules! by_channels {
            ($cell:ty) => {
                match self.rows.min(self.columns) {
                    2 => self.weave::<$cell, 2>(source, start, target),
                    3 => self.weave::<$cell, 3>(source, start, target),
                    4 if size_of::<$cell>() < 4 => self.weave::<$cell, 4>(source, start, target),
                    _ => false,
                }
            };
        }
        let addresses = source.as_ptr().addr() | start as usize | target.as_ptr().addr();
        let steps = self.column_step as usize | self.target_step;
        if self.row_step != self.cell as isize || (addresses | steps) & (self.cell - 1) != 0 {
            return false;
        }
        match self.cell {
            1 => by_channels!(u8),
            2 => by_channels!(u16),
            4 => by_channels!(u32),
            _ => false,
        }
    }

    /// The compiler turns these loops into shuffles. All addresses and steps are aligned for `T`.
    #[inline(never)]
    fn weave<T: Pod, const CHANNELS: usize>(
        &self,
        source: Memory<'_>,
        start: isize,
        target: &mut [u8],
    ) -> bool {
        let size = size_of::<T>();
        let start = start / size as isize;
        if self.columns == CHANNELS && self.target_step == CHANNELS * size {
            let pixels: &mut [[T; CHANNELS]] =
                cast_slice_mut(&mut target[..self.rows * self.target_step]);
            let step = self.column_step / size as isize;
            let planes: [&[T]; CHANNELS] = core::array::from_fn(|channel| {
                source.run(start + channel as isize * step, self.rows)
            });
            dispatch!(|_simd| {
                let pixels = &mut *pixels;
                let planes = planes.map(|plane| &plane[..pixels.len()]);
                for index in 0..pixels.len() {
                    for channel in 0..CHANNELS {
                        pixels[index][channel] = planes[channel][index];
                    }
                }
            });
        } else if self.rows == CHANNELS && self.column_step == (CHANNELS * size) as isize {
            let pixels: &[[T; CHANNELS]] = source.run(start, self.columns * CHANNELS).as_chunks().0;
            let mut rows = target.chunks_mut(self.target_step);
            let mut planes: [&mut [T]; CHANNELS] = core::array::from_fn(|_| {
                cast_slice_mut(&mut rows.next().unwrap_or_default()[..self.columns * size])
            });
            dispatch!(|_simd| {
                let pixels = &pixels[..planes[0].len()];
                let planes = planes.each_mut().map(|plane| &mut plane[..pixels.len()]);
                for index in 0..pixels.len() {
                    for channel in 0..CHANNELS {
                        planes[channel][index] = pixels[index][channel];
                    }
                }
            });
        } else {
            return false;
        }
        true
    }

    /// Whether it has squares of this `side` whose columns are adjacent in the source.
    #[inline(always)]
    fn has_squares(&self, side: usize) -> bool {
        !IS_MICROCONTROLLER
            && self.row_step == self.cell as isize
            && self.rows.min(self.columns) >= side
    }

    /// Transposes in the 16-byte registers that every CPU has, which `SIDE` cells of `CELL` fill.
    ///
    /// # Safety
    ///
    /// The plane's cells must be readable from `from`, and its rows writable from `to`.
    #[inline(never)]
    unsafe fn copy_squares<const CELL: usize, const SIDE: usize>(
        &self,
        from: *const u8,
        to: *mut u8,
        is_far: bool,
    ) {
        // SAFETY: by the caller's promise, and a line of a square is `SIDE` cells.
        unsafe {
            if self.has_squares(SIDE) {
                self.transpose::<16, SIDE>(from, to, is_far, interleave::<CELL>);
            } else {
                self.for_each_cell(from, to, |from, to| copy_nonoverlapping(from, to, CELL));
            }
        }
    }

    /// Transposes cells of four bytes in wider registers, if there are any. Says whether it did.
    ///
    /// # Safety
    ///
    /// As for [`Self::copy_squares`]. The plane must [have](Self::has_squares) squares of eight.
    #[inline(always)]
    unsafe fn copy_words<S: Simd>(
        &self,
        simd: S,
        from: *const u8,
        to: *mut u8,
        is_far: bool,
    ) -> bool {
        let Self { column_step, target_step, .. } = *self;
        if S::REGISTERS >= 2 * LANES && self.has_squares(LANES) {
            // SAFETY: by the caller's promise, and it has such squares.
            unsafe {
                self.transpose::<CACHE_LINE, LANES>(
                    from,
                    to,
                    is_far,
                    #[inline(always)]
                    |a, b| {
                        let (a, b) = (
                            I32::from_array(simd, must_cast(a)),
                            I32::from_array(simd, must_cast(b)),
                        );
                        let (low, high) = a.zip(b);
                        must_cast([low.to_array(), high.to_array()])
                    },
                );
            }
            return true;
        }
        if S::REGISTER_LANES == 8 {
            self.for_each_square(
                [8, 4],
                (from, to, is_far),
                #[inline(always)]
                // SAFETY: the square is inside the plane, where rows of the source are adjacent.
                |from, to| unsafe {
                    for first in [0, 4] {
                        let (from, to) = (from.add(4 * first), to.add(first * target_step));
                        let lines = simd.transpose_quads(
                            #[inline(always)]
                            |lane| *from.offset((lane % 8) as isize * column_step).cast(),
                        );
                        for (index, line) in lines.into_iter().enumerate() {
                            let [register, _]: [[u8; 32]; 2] = cast(line);
                            *to.add(index * target_step).cast() = register;
                        }
                    }
                },
            );
        }
        S::REGISTER_LANES == 8
    }

    /// Copies by squares of `SIDE` lines of `BYTES`. `zip` alternates the cells of two lines.
    ///
    /// # Safety
    ///
    /// As for [`Self::copy_squares`]. The plane must [have](Self::has_squares) such squares.
    #[inline(always)]
    unsafe fn transpose<const BYTES: usize, const SIDE: usize>(
        &self,
        from: *const u8,
        to: *mut u8,
        is_far: bool,
        zip: impl Fn([u8; BYTES], [u8; BYTES]) -> [[u8; BYTES]; 2],
    ) {
        let Self { column_step, target_step, .. } = *self;
        self.for_each_square(
            [SIDE, BYTES / SIDE],
            (from, to, is_far),
            #[inline(always)]
            // SAFETY: the square is inside the plane, where rows of the source are adjacent.
            |from, to| unsafe {
                let mut square = [[0; BYTES]; SIDE];
                for (index, line) in square.iter_mut().enumerate() {
                    *line = from.offset(index as isize * column_step).cast::<[u8; BYTES]>().read();
                }
                for (index, &line) in shuffle(square, &zip).iter().enumerate() {
                    to.add(index * target_step).cast::<[u8; BYTES]>().write(line);
                }
            },
        );
    }

    /// Calls `copy` with the two corners of squares that cover the plane, which is no smaller than one.
    /// Memory that `is_far` from the caches is asked for ahead.
    #[inline(always)]
    fn for_each_square(
        &self,
        [side, cell]: [usize; 2],
        (from, to, is_far): (*const u8, *mut u8, bool),
        copy: impl Fn(*const u8, *mut u8),
    ) {
        let Self { rows, columns, column_step, target_step, .. } = *self;
        // The squares of a strip write whole cache lines. The last square of each direction steps
        // back to end at the edge.
        let strip = CACHE_LINE / cell;
        let mut first = 0;
        while first < columns {
            for row in (0..rows).step_by(side).map(|row| row.min(rows - side)) {
                let (from, to) =
                    (from.wrapping_add(row * cell), to.wrapping_add(row * target_step));
                // No prefetcher follows these strides. The steps down ask for the next strip's lines.
                for line in (0..side).filter(|_| is_far) {
                    let column = first + strip + row % strip + line;
                    prefetch(from.wrapping_offset(column as isize * column_step), 0);
                    prefetch(to.wrapping_add(line * target_step + first * cell), CACHE_LINE);
                }
                for column in (first..columns.min(first + strip)).step_by(side) {
                    let column = column.min(columns - side);
                    let from = from.wrapping_offset(column as isize * column_step);
                    copy(from, to.wrapping_add(column * cell));
                }
            }
            first += strip;
        }
    }

    /// Copies cells of `HALF` to twice as many bytes, each as two moves that may overlap.
    ///
    /// # Safety
    ///
    /// As for [`Self::copy_squares`], and the cell must be of that size.
    #[inline(never)]
    unsafe fn copy_cells<const HALF: usize>(&self, from: *const u8, to: *mut u8) {
        let last = self.cell - HALF;
        // SAFETY: by the caller's promise, and both moves are inside the cell.
        unsafe {
            self.for_each_cell(from, to, |from, to| {
                copy_nonoverlapping(from, to, HALF);
                copy_nonoverlapping(from.add(last), to.add(last), HALF);
            });
        }
    }

    /// Calls `copy` with the two addresses of each cell, in the target's order unless rows are short.
    #[inline(always)]
    fn for_each_cell(&self, from: *const u8, to: *mut u8, copy: impl Fn(*const u8, *mut u8)) {
        let down = (self.rows, self.row_step, self.target_step);
        let across = (self.columns, self.column_step, self.cell);
        let short = self.columns < self.rows && self.columns * self.cell < CACHE_LINE;
        let (outer, inner) = if short { (across, down) } else { (down, across) };
        for line in 0..outer.0 {
            let mut from = from.wrapping_offset(line as isize * outer.1);
            let mut to = to.wrapping_add(line * outer.2);
            for _ in 0..inner.0 {
                copy(from, to);
                (from, to) = (from.wrapping_offset(inner.1), to.wrapping_add(inner.2));
            }
        }
    }
}

/// Transposes a square, with `zip` to alternate the cells of two lines. Each round of this perfect
/// shuffle moves one bit of a cell's row number to its column number.
#[inline(always)]
fn shuffle<L: Copy, const SIDE: usize>(
    mut square: [L; SIDE],
    zip: &impl Fn(L, L) -> [L; 2],
) -> [L; SIDE] {
    // As a loop, the rounds of a large square would not be unrolled, and go through memory.
    macro_rules! rounds {
        ($($side:literal)*) => {$(
            if SIDE >= $side {
                let before = square;
                for pair in 0..SIDE / 2 {
                    [square[2 * pair], square[2 * pair + 1]] = zip(before[pair], before[pair + SIDE / 2]);
                }
            }
        )*};
    }
    rounds!(2 4 8 16);
    square
}
