//! The result of a product: sharing it among threads, and writing it in any dtype and layout.

use core::iter::zip;
use core::ops::Range;

use bytemuck::Pod;

use super::driver::STRIP;
use super::operand::even_stride;
use crate::driver::Tile;
use crate::kernels::convert::Conversion;
use crate::kernels::plane::Plane;
use crate::kernels::product::Results;
use crate::kernels::product::tile::TILE_ROWS;
use crate::kernels::{IS_MICROCONTROLLER, with_buffer};
use crate::tensor::axes::{Axis, Offsets, steps};
use crate::tensor::{Memory, PerAxis};
use crate::threads::{self, Shared};
use crate::{ET_ScalarType as Dtype, TensorViewMut};

/// For sums that are both moved and converted, between the two steps.
const TRANSIT_BYTES: usize = if IS_MICROCONTROLLER { 512 } else { 4096 };

/// Some matrices in an output, no two elements of which are the same.
pub(crate) struct Target<'a> {
    memory: Shared<'a>,
    dtype: Dtype,
    start: isize,
    /// The axes that count the matrices, their rows and their columns.
    axes: [&'a [Axis<1>]; 3],
}

impl<'a> Target<'a> {
    /// The elements of `out` that `axes` reach from the one at `start`.
    pub fn new(out: &'a mut TensorViewMut<'_>, start: isize, axes: [&'a [Axis<1>]; 3]) -> Self {
        let mut by_stride = PerAxis::<Axis<1>>::new();
        for &axis in axes.into_iter().flatten().filter(|axis| axis.size != 1) {
            by_stride.insert_by_key(axis, |axis| axis.strides[0] as usize);
        }
        // Each axis steps past all that those inside it reach, so no element is reached twice.
        let span = by_stride.iter().rev().try_fold(1, |span: usize, axis| {
            let stride = usize::try_from(axis.strides[0]).ok().filter(|&stride| stride >= span)?;
            stride.checked_mul(axis.size.checked_sub(1)?)?.checked_add(span)
        });
        let len = out.data.len() / out.dtype.element_size();
        assert!(span.is_some_and(|span| span <= len && start as usize <= len - span));
        Self { memory: Shared::new(out.data), dtype: out.dtype, start, axes }
    }

    /// The matrices, and the rows and columns of each.
    pub fn sizes(&self) -> [usize; 3] {
        self.axes.map(|axes| axes.iter().map(|axis| axis.size).product())
    }

    /// Calls `work` on any threads with parts that cover all once. `cost` is that of all.
    ///
    /// Tiles are counted down the columns of a wide matrix and along the rows of a tall one, so that
    /// threads share the larger operand out. A thread's range of them makes a few rectangles.
    pub fn split(self, cost: usize, work: &(dyn Fn(&mut Part<'_>) + Sync)) {
        let [items, rows, columns] = self.sizes();
        let (bands, strips) = (rows.div_ceil(TILE_ROWS), columns.div_ceil(STRIP));
        let is_wide = columns > rows;
        let (lines, per_line) = if is_wide { (strips, bands) } else { (bands, strips) };
        threads::split(items * lines * per_line, cost, [], |mut tiles, []| {
            while !tiles.is_empty() {
                let (line, skipped) = (tiles.start / per_line, tiles.start % per_line);
                let (item, line) = (line / lines, line % lines);
                let (outer, inner) = match tiles.len() / per_line {
                    whole if whole > 0 && skipped == 0 => {
                        (line..lines.min(line + whole), 0..per_line)
                    }
                    _ => (line..line + 1, skipped..per_line.min(skipped + tiles.len())),
                };
                tiles.start += outer.len() * inner.len();
                let (bands, strips) = if is_wide { (inner, outer) } else { (outer, inner) };
                let tile = Tile {
                    rows: bands.start * TILE_ROWS..rows.min(bands.end * TILE_ROWS),
                    columns: strips.start * STRIP..columns.min(strips.end * STRIP),
                };
                let start = self.start + offset_of(self.axes[0], item);
                work(&mut Part { target: &self, item, start, tile });
            }
        });
    }
}

/// Where `axes` have the place with this `index`.
#[inline]
fn offset_of(axes: &[Axis<1>], index: usize) -> isize {
    Offsets::within(axes, [0], index..index + 1).next().map_or(0, |[offset]| offset)
}

/// A rectangle of one matrix, which no other thread has any of.
pub(crate) struct Part<'a> {
    target: &'a Target<'a>,
    item: usize,
    start: isize,
    tile: Tile,
}

impl Part<'_> {
    /// Which matrix it is in.
    pub fn item(&self) -> usize {
        self.item
    }

    pub fn tile(&self) -> Tile {
        self.tile.clone()
    }

    /// Calls `work` with pieces of about so many `columns` that cover it, from the last to the first.
    pub fn backwards(&mut self, columns: usize, work: impl Fn(&mut Part<'_>)) {
        let (all, width) = (&self.tile.columns, columns.max(1).next_multiple_of(STRIP));
        for first in all.clone().step_by(width).rev() {
            let columns = first..all.end.min(first + width);
            work(&mut Part { tile: Tile { columns, ..self.tile() }, ..*self });
        }
    }

    pub fn dtype(&self) -> Dtype {
        self.target.dtype
    }

    /// The distance of the rows, if that is even and the elements of each are adjacent.
    pub fn pitch(&self) -> Option<usize> {
        let [_, rows, columns] = self.target.axes;
        even_stride(rows).filter(|_| even_stride(columns) == Some(1)).map(|pitch| pitch as usize)
    }

    /// The same, if they are `f32` in which sums can be kept.
    pub fn float_pitch(&self) -> Option<usize> {
        self.pitch().filter(|_| self.dtype() == Dtype::Float)
    }

    fn expect_own(&self, tile: &Tile) {
        let is_inside = |inner: &Range<usize>, outer: &Range<usize>| {
            outer.start <= inner.start && inner.start < inner.end && inner.end <= outer.end
        };
        assert!(is_inside(&tile.rows, &self.tile.rows));
        assert!(is_inside(&tile.columns, &self.tile.columns));
    }

    /// A `tile` where it lies. It must have a [`Self::pitch`], and elements of the size of `T`.
    pub fn results<T: Pod>(&mut self, tile: &Tile) -> Results<'_, T> {
        self.expect_own(tile);
        let pitch = self.pitch().expect("the caller asked");
        let first = self.start as usize + tile.rows.start * pitch + tile.columns.start;
        let start = self.target.memory.as_ptr().cast::<T>().wrapping_add(first);
        assert!(
            start.is_aligned()
                && size_of::<T>() == self.dtype().element_size()
                && self.dtype() != Dtype::Bool
        );
        // SAFETY: these are elements of the target, which `new` found in the output. They are in
        // this part and so in no other, and it is borrowed meanwhile.
        unsafe { Results::from_raw(start, [tile.rows.len(), tile.columns.len()], pitch) }
    }

    /// Sets a `tile` from `sums` of `dtype`, whose rows are `pitch` elements apart.
    pub fn write(&mut self, tile: &Tile, sums: &[u8], dtype: Dtype, pitch: usize) {
        self.expect_own(tile);
        let [_, rows, columns] = self.target.axes;
        if even_stride(columns) == Some(1) {
            return self.write_lines(rows, tile, sums, dtype, pitch);
        }
        if even_stride(rows) != Some(1) || tile.rows.len() == 1 {
            return self.scatter(tile, sums, dtype, pitch);
        }
        self.write_transposed(tile, sums, dtype, pitch);
    }

    /// [`Self::write`], where the elements of a column are adjacent. Only this needs the buffer.
    #[inline(never)]
    fn write_transposed(&mut self, tile: &Tile, sums: &[u8], dtype: Dtype, pitch: usize) {
        let ([_, _, columns], size) = (self.target.axes, dtype.element_size());
        with_buffer::<TRANSIT_BYTES, _>(tile.len() * size, |transit| {
            let room = transit.len() / size;
            let across = tile.columns.len().min(16);
            for piece in tile.split([room / across, across]) {
                let (row, column) =
                    (piece.rows.start - tile.rows.start, piece.columns.start - tile.columns.start);
                let plane = Plane {
                    cell: size,
                    rows: piece.columns.len(),
                    columns: piece.rows.len(),
                    row_step: size as isize,
                    column_step: (pitch * size) as isize,
                    target_step: piece.rows.len() * size,
                };
                plane.gather(Memory::new(sums), ((row * pitch + column) * size) as isize, transit);
                let flipped = Tile { rows: piece.columns, columns: piece.rows };
                self.write_lines(columns, &flipped, transit, dtype, plane.columns);
            }
        });
    }

    /// [`Self::write`] for a `tile` of this part, or for its transpose if the axes are swapped. The
    /// elements of each of its rows are adjacent.
    fn write_lines(
        &mut self,
        rows: &[Axis<1>],
        tile: &Tile,
        sums: &[u8],
        dtype: Dtype,
        pitch: usize,
    ) {
        let conversion = Conversion::new(dtype, self.target.dtype);
        let ([from, to], len) = (conversion.sizes(), tile.columns.len());
        let rows = Offsets::within(rows, [self.start], tile.rows.clone());
        for ([row], sums) in zip(rows, sums.chunks(pitch * from)) {
            let start = (row as usize + tile.columns.start) * to;
            // SAFETY: these are elements of this part, and so of no other, and it is borrowed.
            let elements = unsafe { self.target.memory.part(start..start + len * to) };
            conversion.run(&sums[..len * from], elements);
        }
    }

    /// [`Self::write`], an element at a time.
    #[inline(never)]
    fn scatter(&mut self, tile: &Tile, sums: &[u8], dtype: Dtype, pitch: usize) {
        const PIECE: usize = 64;
        let conversion = Conversion::new(dtype, self.target.dtype);
        let ([from, to], [_, rows, columns]) = (conversion.sizes(), self.target.axes);
        let (mut places, mut rounded) = ([0; PIECE], [0_u128; PIECE]);
        for piece in steps(tile.columns.clone(), PIECE) {
            let offsets = Offsets::within(columns, [0], piece.clone());
            zip(&mut places, offsets).for_each(|(place, [offset])| *place = offset);
            let rounded = &mut bytemuck::must_cast_slice_mut(&mut rounded)[..piece.len() * to];
            let rows = Offsets::within(rows, [self.start], tile.rows.clone());
            for ([row], sums) in zip(rows, sums.chunks(pitch * from)) {
                let skipped = piece.start - tile.columns.start;
                conversion.run(&sums[skipped * from..][..piece.len() * from], rounded);
                let put = |size: usize| {
                    for (place, bytes) in zip(&places, rounded.chunks_exact(size)) {
                        let start = (row + place) as usize * size;
                        // SAFETY: it is an element of this part, and so of no other, and it is borrowed.
                        unsafe { self.target.memory.part(start..start + size) }
                            .copy_from_slice(bytes);
                    }
                };
                // A size that the compiler knows is one move.
                if to == size_of::<f32>() { put(size_of::<f32>()) } else { put(to) }
            }
        }
    }
}
