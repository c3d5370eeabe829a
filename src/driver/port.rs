//! A tensor as a matrix, of which any tile can be read or written in any dtype.

use core::iter::empty;
use core::ops::Range;

use super::strided::copy_box;
use crate::kernels::convert::Conversion;
use crate::kernels::plane::Plane;
use crate::kernels::{IS_MICROCONTROLLER, with_buffer};
use crate::tensor::axes::Axis;
use crate::tensor::{Memory, PerAxis};

/// For elements that are both moved and converted, between the two steps.
const TRANSIT_BYTES: usize = if IS_MICROCONTROLLER { 256 } else { 4096 };
/// Rows of so many adjacent elements are converted one by one sooner than gathered first.
const LONG_ROW: usize = 64;

/// Some columns of some rows, neither empty. In a buffer they are row-major, without gaps.
#[derive(Clone)]
pub(crate) struct Tile {
    pub rows: Range<usize>,
    pub columns: Range<usize>,
}

impl Tile {
    /// Some columns of one row.
    #[inline(always)]
    pub fn line(row: usize, columns: Range<usize>) -> Self {
        Self { rows: row..row + 1, columns }
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.rows.len() * self.columns.len()
    }

    /// Its parts of at most `rows` by `columns`, row-major.
    #[inline(always)]
    pub fn split(&self, [rows, columns]: [usize; 2]) -> impl Iterator<Item = Self> + use<> {
        let (all, mut row, mut column) = (self.clone(), self.rows.start, self.columns.start);
        core::iter::from_fn(
            #[inline(always)]
            move || {
                let part = Self {
                    rows: row..row + rows.min(all.rows.end - row),
                    columns: column..column + columns.min(all.columns.end - column),
                };
                column = part.columns.end;
                if column == all.columns.end {
                    (row, column) = (part.rows.end, all.columns.start);
                }
                (part.len() > 0).then_some(part)
            },
        )
    }
}

/// Where a tensor has the elements of a matrix. Some axes count the rows and the others the columns.
pub(super) struct Port {
    rows: PerAxis<Axis<1>>,
    columns: PerAxis<Axis<1>>,
    pub width: usize,
    /// Whether the elements of each row are adjacent.
    pub has_lines: bool,
    /// Whether all are, row after row.
    pub is_flat: bool,
    /// Between the tensor's dtype and the body's, in whichever direction elements go.
    pub conversion: Conversion,
}

impl Port {
    /// Room for [`Self::lay_out`] to fill where it stands. Moving a full one shows in a small call.
    #[inline(always)]
    pub fn blank(conversion: Conversion) -> Self {
        let (rows, columns) = (PerAxis::new(), PerAxis::new());
        Self { rows, columns, width: 1, has_lines: false, is_flat: false, conversion }
    }

    #[inline(always)]
    pub fn new(
        rows: impl Iterator<Item = Axis<1>>,
        columns: impl Iterator<Item = Axis<1>>,
        conversion: Conversion,
    ) -> Self {
        let mut port = Self::blank(conversion);
        port.lay_out(rows, columns);
        port
    }

    /// The axes are listed from the outermost.
    #[inline(always)]
    pub fn lay_out(
        &mut self,
        rows: impl Iterator<Item = Axis<1>>,
        columns: impl Iterator<Item = Axis<1>>,
    ) {
        rows.for_each(|axis| self.rows.push_merged(axis));
        for axis in columns {
            self.width *= axis.size;
            self.columns.push_merged(axis);
        }
        let steps_by = |axes: &[Axis<1>], stride: usize| match axes {
            [] => true,
            [axis] => axis.strides == [stride as isize],
            _ => false,
        };
        self.has_lines = steps_by(&self.columns, 1);
        self.is_flat = self.has_lines && steps_by(&self.rows, self.width);
    }

    /// Whether the elements stay as they are.
    #[inline(always)]
    pub fn keeps_bytes(&self) -> bool {
        self.conversion.keeps_bytes()
    }

    /// Whether each row is one element, again and again.
    #[inline(always)]
    pub fn repeats(&self) -> bool {
        matches!(*self.columns, [Axis { strides: [0], .. }])
    }

    /// Keeps only the first column.
    #[inline]
    pub fn narrow(&mut self) {
        self.columns.clear();
        self.width = 1;
        self.lay_out(empty(), empty());
    }

    /// The part of `tile` that it has: a tensor with a value for each row has one column.
    #[inline(always)]
    pub fn clip(&self, tile: &Tile) -> Tile {
        let columns = if self.width == 1 { 0..1 } else { tile.columns.clone() };
        Tile { rows: tile.rows.clone(), columns }
    }

    /// Equal for tiles that start with the same elements, since the tensor is broadcast.
    #[inline(always)]
    pub fn identify(&self, tile: &Tile) -> [usize; 2] {
        let place = |axes: &[Axis<1>], range: &Range<usize>| match *axes {
            [] | [Axis { strides: [0], .. }] => 0,
            // Indices that differ only along an innermost axis that is broadcast are one element.
            [.., Axis { strides: [0], size }] if range.start % size + range.len() <= size => {
                !(range.start / size)
            }
            _ => range.start,
        };
        [place(&self.rows, &tile.rows), place(&self.columns, &tile.columns)]
    }

    /// Where a tile starts, in a port that [has lines](Self::has_lines).
    #[inline(always)]
    pub fn offset(&self, tile: &Tile) -> isize {
        let row = match *self.rows {
            [] => 0,
            [axis] => tile.rows.start as isize * axis.strides[0],
            _ => Block::first(&self.rows, tile.rows.start..tile.rows.start + 1).offset,
        };
        row + tile.columns.start as isize
    }

    /// Whether the elements of a tile are adjacent.
    #[inline(always)]
    pub fn is_run(&self, tile: &Tile) -> bool {
        if tile.rows.len() == 1 {
            self.has_lines
        } else {
            self.is_flat && tile.columns.len() == self.width
        }
    }

    /// Fills the start of `target` with a tile of the matrix that is at `origin` in `memory`.
    #[inline(never)]
    pub fn read(&self, memory: Memory<'_>, origin: isize, tile: &Tile, target: &mut [u8]) {
        let [from, to] = self.conversion.sizes();
        let gather = |tile: &Tile, target: &mut [u8]| {
            // A row of one value skips the boxes, which were a seventh of a product by channel.
            if tile.rows.len() == 1 && self.repeats() {
                let (cell, columns) = (from, tile.columns.len());
                let at = origin + self.offset(&Tile::line(tile.rows.start, 0..1));
                let row =
                    Plane { cell, rows: 1, columns, row_step: 0, column_step: 0, target_step: 0 };
                return row.gather(memory, at * cell as isize, target);
            }
            self.for_each_box(tile, 0, &mut |[own, dense], axes| {
                copy_box(memory, origin + own, axes, from, &mut target[dense as usize * from..]);
            });
        };
        if self.keeps_bytes() && !self.is_run(tile) {
            return gather(tile, target);
        }
        self.convert(tile, from, &mut |part, done, transit| {
            let source = match transit {
                None => memory.run((origin + self.offset(part)) * from as isize, part.len() * from),
                Some(transit) => {
                    gather(part, transit);
                    transit
                }
            };
            self.conversion.run(source, &mut target[done * to..][..part.len() * to]);
        });
    }

    /// Sets a tile of the matrix that is at `origin` in `data` from the start of `source`.
    #[inline(never)]
    pub fn write(&self, source: &[u8], tile: &Tile, data: &mut [u8], origin: isize) {
        let [from, to] = self.conversion.sizes();
        let scatter = |tile: &Tile, source: &[u8], data: &mut [u8]| {
            self.for_each_box(tile, 1, &mut |[dense, own], axes| {
                let target = &mut data[(origin + own) as usize * to..];
                copy_box(Memory::new(source), dense, axes, to, target);
            });
        };
        if self.keeps_bytes() && !self.is_run(tile) {
            return scatter(tile, source, data);
        }
        self.convert(tile, to, &mut |part, done, transit| {
            let source = &source[done * from..][..part.len() * from];
            if let Some(transit) = transit {
                self.conversion.run(source, transit);
                scatter(part, transit, data);
            } else {
                let start = (origin + self.offset(part)) as usize * to;
                self.conversion.run(source, &mut data[start..][..part.len() * to]);
            }
        });
    }

    /// Calls `step` with parts of a tile, and the number of elements before each. A part is a run
    /// in the tensor, whose elements have `size` bytes, or else comes with a buffer to pass through.
    fn convert(&self, tile: &Tile, size: usize, step: Step<'_>) {
        #[inline(never)]
        fn in_transit(tile: &Tile, size: usize, step: Step<'_>) {
            with_buffer::<TRANSIT_BYTES, _>(tile.len() * size, |transit| {
                let (room, mut done) = (transit.len() >> size.ilog2(), 0);
                for part in tile.split([(room / tile.columns.len()).max(1), room]) {
                    step(&part, done, Some(&mut transit[..part.len() * size]));
                    done += part.len();
                }
            });
        }

        if self.is_run(tile) {
            step(tile, 0, None);
        } else if self.has_lines && tile.columns.len() >= LONG_ROW {
            for (index, row) in tile.rows.clone().enumerate() {
                step(&Tile::line(row, tile.columns.clone()), index * tile.columns.len(), None);
            }
        } else {
            in_transit(tile, size, step);
        }
    }

    /// Cuts a tile into boxes. `visit` gets the corner and the axes of each, in the tensor on side
    /// `own` of the two, and in a buffer on the other.
    fn for_each_box(&self, tile: &Tile, own: usize, visit: Visit<'_>) {
        let sides = |tensor: isize, dense: usize| match own {
            0 => [tensor, dense as isize],
            _ => [dense as isize, tensor],
        };
        let pitch = tile.columns.len();
        for rows in Block::all(&self.rows, tile.rows.clone()) {
            for columns in Block::all(&self.columns, tile.columns.clone()) {
                let mut axes = PerAxis::new();
                for (block, mut dense) in [(&columns, 1), (&rows, pitch)] {
                    for axis in block.inner.iter().rev().chain([&block.cut]) {
                        if axis.size > 1 {
                            let strides = sides(axis.strides[0], dense);
                            axes.push(Axis { size: axis.size, strides });
                            dense *= axis.size;
                        }
                    }
                }
                axes.reverse();
                let (row, column) =
                    (rows.start - tile.rows.start, columns.start - tile.columns.start);
                visit(sides(rows.offset + columns.offset, row * pitch + column), &axes);
            }
        }
    }
}

type Step<'a> = &'a mut dyn FnMut(&Tile, usize, Option<&mut [u8]>);
type Visit<'a> = &'a mut dyn FnMut([isize; 2], &[Axis<2>]);

/// Consecutive indices that make a box: a part of one axis, by the whole of those inside it.
struct Block<'a> {
    start: usize,
    len: usize,
    offset: isize,
    cut: Axis<1>,
    inner: &'a [Axis<1>],
}

impl<'a> Block<'a> {
    /// The fewest blocks that cover `range`: at most two for each axis.
    fn all(axes: &'a [Axis<1>], mut range: Range<usize>) -> impl Iterator<Item = Self> {
        core::iter::from_fn(move || {
            let block = (!range.is_empty()).then(|| Self::first(axes, range.clone()))?;
            range.start += block.len;
            Some(block)
        })
    }

    /// The largest block that `range` starts with.
    ///
    /// ```text
    /// from the innermost axis outwards:
    ///     take it whole, while the range starts at its index 0 and reaches its end
    ///     cut the first that cannot be taken whole
    /// ```
    fn first(axes: &'a [Axis<1>], range: Range<usize>) -> Self {
        let mut block =
            Self { start: range.start, len: 1, offset: 0, cut: Axis::SINGLE, inner: &[] };
        let (mut rest, mut is_whole) = (range.start, true);
        for (depth, axis) in axes.iter().enumerate().rev() {
            let index;
            (rest, index) =
                if rest < axis.size { (0, rest) } else { (rest / axis.size, rest % axis.size) };
            block.offset += index as isize * axis.strides[0];
            if is_whole {
                let size = (axis.size - index).min(range.len() / block.len);
                (block.cut, block.inner) = (Axis { size, ..*axis }, &axes[depth + 1..]);
                (block.len, is_whole) = (block.len * size, size == axis.size);
            }
        }
        block
    }
}
