//! Moving cells between the places in a table and evenly spaced ones.

use core::iter::zip;
use core::ops::Range;

use bytemuck::{Pod, cast_slice, cast_slice_mut};

use crate::tensor::Memory;
use crate::tensor::axes::Axis;
use crate::{ET_ScalarType as Dtype, bf16, f16};

/// The most places of a table.
pub(crate) const TABLE_LEN: usize = 1024;
/// Fewer cells than this are copied sooner one by one.
const LEAST_STRETCH: usize = 16;

/// Some rows of cells in two tensors. All is counted in bytes.
pub(crate) struct Picks<'a> {
    /// Where the indexed tensor has each cell of a row, from the start of that row.
    pub table: &'a [isize],
    /// The size of a cell: one element, or a run of them.
    pub cell: usize,
    /// From a cell of the regular tensor to the next.
    pub step: isize,
    /// The strides are the indexed tensor's and the regular one's.
    pub rows: Axis<2>,
}

/// Calls the instance of a method that copies cells of this size in one or two fixed moves.
macro_rules! by_cell {
    ($picks:ident.$method:ident $arguments:tt) => {
        match $picks.cell {
            1 => $picks.$method::<1, true> $arguments,
            2 => $picks.$method::<2, true> $arguments,
            4 => $picks.$method::<4, true> $arguments,
            8 => $picks.$method::<8, true> $arguments,
            3 => $picks.$method::<2, false> $arguments,
            9..=16 => $picks.$method::<8, false> $arguments,
            17..=32 => $picks.$method::<16, false> $arguments,
            _ => $picks.$method::<0, false> $arguments,
        }
    };
}

/// Copies a cell of `MOVE` bytes if `IS_EXACT`, of up to twice that if not, and any if it is zero.
#[inline(always)]
fn copy_cell<const MOVE: usize, const IS_EXACT: bool>(to: &mut [u8], from: &[u8]) {
    if MOVE == 0 || IS_EXACT {
        return to.copy_from_slice(from);
    }
    let last = to.len() - MOVE;
    to[..MOVE].copy_from_slice(&from[..MOVE]);
    to[last..].copy_from_slice(&from[last..]);
}

impl Picks<'_> {
    /// Copies from the indexed `source` to the regular `target`. Their first rows start at `corner`.
    pub fn take(
        &self,
        stretches: &[Stretch],
        source: Memory<'_>,
        corner: [isize; 2],
        target: &mut [u8],
    ) {
        by_cell!(self.take_cells(stretches, source, corner, target));
    }

    /// ```text
    /// for each row:
    ///     for each stretch: copy the cells before it one by one, and then all of it at once
    ///     copy the rest one by one
    /// ```
    #[inline(never)]
    fn take_cells<const MOVE: usize, const IS_EXACT: bool>(
        &self,
        stretches: &[Stretch],
        source: Memory<'_>,
        corner: [isize; 2],
        target: &mut [u8],
    ) {
        let Self { table, step, rows, .. } = *self;
        let cell = if IS_EXACT { MOVE } else { self.cell };
        for row in 0..rows.size {
            let [from, to] = rows.advance(corner, row);
            if step != cell as isize {
                for (index, place) in table.iter().enumerate() {
                    let to = &mut target[(to + index as isize * step) as usize..][..cell];
                    copy_cell::<MOVE, IS_EXACT>(to, source.run(from + place, cell));
                }
                continue;
            }
            let line = &mut target[to as usize..][..table.len() * cell];
            let one_by_one = |line: &mut [u8], cells: Range<usize>| {
                let targets = line[cells.start * cell..].chunks_exact_mut(cell);
                for (to, place) in zip(targets, &table[cells]) {
                    copy_cell::<MOVE, IS_EXACT>(to, source.run(from + place, cell));
                }
            };
            let mut done = 0;
            for stretch in stretches {
                let (start, end) = (usize::from(stretch.start), usize::from(stretch.end));
                one_by_one(line, done..start);
                let to = &mut line[start * cell..end * cell];
                if IS_EXACT && stretch.is_doubled {
                    double::<MOVE>(to, source.run(from + table[start], to.len() / 2));
                } else {
                    to.copy_from_slice(source.run(from + table[start], to.len()));
                }
                done = end;
            }
            one_by_one(line, done..table.len());
        }
    }

    /// Copies from the regular `source` to the indexed `target`, in the order of the table.
    pub fn put(&self, source: Memory<'_>, corner: [isize; 2], target: &mut [u8]) {
        by_cell!(self.put_cells(source, corner, target));
    }

    /// [`Self::put`], but each cell is added to what is there.
    pub fn add(&self, add: Adder, source: Memory<'_>, corner: [isize; 2], target: &mut [u8]) {
        self.update(self.cell, source, corner, target, add);
    }

    #[inline(never)]
    fn put_cells<const MOVE: usize, const IS_EXACT: bool>(
        &self,
        source: Memory<'_>,
        corner: [isize; 2],
        target: &mut [u8],
    ) {
        let cell = if IS_EXACT { MOVE } else { self.cell };
        self.update(cell, source, corner, target, copy_cell::<MOVE, IS_EXACT>);
    }

    #[inline(always)]
    fn update(
        &self,
        cell: usize,
        source: Memory<'_>,
        corner: [isize; 2],
        target: &mut [u8],
        update: impl Fn(&mut [u8], &[u8]),
    ) {
        for row in 0..self.rows.size {
            let [to, from] = self.rows.advance(corner, row);
            for (index, place) in self.table.iter().enumerate() {
                let from = source.run(from + index as isize * self.step, cell);
                update(&mut target[(to + place) as usize..][..cell], from);
            }
        }
    }
}

/// Writes each cell of `from` twice.
#[inline(always)]
fn double<const CELL: usize>(to: &mut [u8], from: &[u8]) {
    let pairs = to.as_chunks_mut::<CELL>().0.as_chunks_mut::<2>().0;
    zip(pairs, from.as_chunks().0).for_each(|(pair, &cell)| *pair = [cell; 2]);
}

/// A part of a table whose cells are adjacent, and are each named once or twice in a row.
///
/// That is what a pad and an upsampling by two ask for, and is copied 2.5 times as fast as cell by
/// cell.
#[derive(Clone, Copy, Default)]
pub(crate) struct Stretch {
    start: u16,
    end: u16,
    is_doubled: bool,
}

/// Room for the stretches of a table.
pub(crate) type Stretches = [Stretch; TABLE_LEN / LEAST_STRETCH];

/// The stretches in a `table` of cells of this size, in order.
pub(crate) fn find_stretches<'r>(
    table: &[isize],
    cell: usize,
    room: &'r mut Stretches,
) -> &'r [Stretch] {
    let (mut start, mut count) = (0, 0);
    while start + LEAST_STRETCH <= table.len() {
        let is_doubled = table[start] == table[start + 1] && matches!(cell, 1 | 2 | 4 | 8);
        let shift = usize::from(is_doubled);
        let follows = |&(index, &place): &(usize, &isize)| {
            place - table[start] == ((index >> shift) * cell) as isize
        };
        let len = table[start..].iter().enumerate().take_while(follows).count() >> shift << shift;
        if len >= LEAST_STRETCH {
            room[count] = Stretch { start: start as u16, end: (start + len) as u16, is_doubled };
            (start, count) = (start + len, count + 1);
        } else {
            // The last of these cells may be the first of a pair.
            start += (len - 1).max(1);
        }
    }
    &room[..count]
}

/// Adds each element of its second argument to that of its first.
pub(crate) type Adder = fn(&mut [u8], &[u8]);

/// How PyTorch adds two elements of `dtype`: integers wrap, and floats round at each addition.
pub(crate) fn adder(dtype: Dtype) -> Option<Adder> {
    #[inline(always)]
    fn each<T: Pod>(sums: &mut [u8], terms: &[u8], add: impl Fn(T, T) -> T) {
        for (sum, &term) in zip(cast_slice_mut(sums), cast_slice(terms)) {
            *sum = add(*sum, term);
        }
    }

    Some(match dtype.complex_part().unwrap_or(dtype) {
        Dtype::Bool => |a, b| each(a, b, |a: u8, b| u8::from(a | b != 0)),
        Dtype::Byte | Dtype::Char => |a, b| each(a, b, u8::wrapping_add),
        Dtype::Short | Dtype::UInt16 => |a, b| each(a, b, u16::wrapping_add),
        Dtype::Int | Dtype::UInt32 => |a, b| each(a, b, u32::wrapping_add),
        Dtype::Long | Dtype::UInt64 => |a, b| each(a, b, u64::wrapping_add),
        Dtype::Half => |a, b| each(a, b, |a: f16, b| a + b),
        Dtype::BFloat16 => |a, b| each(a, b, |a: bf16, b| a + b),
        Dtype::Float => |a, b| each(a, b, |a: f32, b| a + b),
        Dtype::Double => |a, b| each(a, b, |a: f64, b| a + b),
        _ => return None,
    })
}
