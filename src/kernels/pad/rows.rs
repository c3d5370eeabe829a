//! Padding planes whose rows are runs in the source too, in one pass over the output.

use core::ops::Range;

use bytemuck::{Pod, cast_slice, cast_slice_mut};

use super::runs::{copy, fill, repeat, reverse, unwind};
use super::{Border, MIDDLE, PaddedAxis, Segment};
use crate::tensor::Memory;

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
    pub fn write(&self, planes: Segment, target: &mut [u8]) {
        let cell = self.columns.pitch;
        // A cell made of smaller elements is not aligned to its own size.
        let aligned = |size: usize| {
            let steps =
                self.rows.segments.iter().fold(planes.step, |all, s| all | s.start | s.step);
            let addresses = self.source.as_ptr().addr() | target.as_ptr().addr();
            (addresses | (planes.start | steps) as usize).is_multiple_of(size)
        };
        match (self.border, cell) {
            (&Border::Constant(pattern), _) => {
                self.write_with(planes, target, |_, border| fill(&pattern, border));
            }
            (Border::Circular, _) => self.write_with(planes, target, copy),
            (Border::Replicate, 1) => self.write_with(planes, target, repeat::<1>),
            (Border::Replicate, 2) => self.write_with(planes, target, repeat::<2>),
            (Border::Replicate, 4) => self.write_with(planes, target, repeat::<4>),
            (Border::Replicate, 8) => self.write_with(planes, target, repeat::<8>),
            (Border::Reflect, 1) => self.reflect::<u8>(planes, target),
            (Border::Reflect, 2) if aligned(2) => self.reflect::<u16>(planes, target),
            (Border::Reflect, 4) if aligned(4) => self.reflect::<u32>(planes, target),
            (Border::Reflect, 8) if aligned(8) => self.reflect::<u64>(planes, target),
            _ => self.write_with(planes, target, |from, to| unwind(cell, from, to)),
        }
    }

    fn reflect<T: Pod>(&self, planes: Segment, target: &mut [u8]) {
        self.write_with(planes, target, |from, to| {
            reverse::<T>(cast_slice(from), cast_slice_mut(to))
        });
    }

    /// The part of a source row that a segment of the columns reads.
    #[inline(always)]
    fn reach(&self, index: usize) -> Range<usize> {
        let segment = self.columns.segments[index];
        if segment.len == 0 {
            return 0..0;
        }
        let (first, last) = (segment.start, segment.at(segment.len - 1));
        first.min(last) as usize..first.max(last) as usize + self.columns.pitch
    }

    /// `border` sets a border from the part of the source that it reads.
    #[inline(never)]
    fn write_with(
        &self,
        planes: Segment,
        mut target: &mut [u8],
        border: impl Fn(&[u8], &mut [u8]),
    ) {
        let (source, pitch) = (self.source, self.rows.pitch);
        let [low, middle, _] =
            self.columns.segments.map(|segment| segment.len * self.columns.pitch);
        let from = [self.reach(0), self.reach(1), self.reach(2)];
        let extent = from[0].end.max(from[1].end).max(from[2].end);
        for plane in 0..planes.len {
            for (index, rows) in self.rows.segments.iter().enumerate() {
                let mut block;
                (block, target) = target.split_at_mut(rows.len * pitch);
                if let (Border::Constant(pattern), true) = (self.border, index != MIDDLE) {
                    fill(pattern, block);
                    continue;
                }
                let mut offset = planes.at(plane) + rows.start;
                while let Some((row, later)) = block.split_at_mut_checked(pitch) {
                    let line: &[u8] = source.run(offset, extent);
                    let (before, rest) = row.split_at_mut(low);
                    let (inside, after) = rest.split_at_mut(middle);
                    border(&line[from[0].clone()], before);
                    copy(&line[from[1].clone()], inside);
                    border(&line[from[2].clone()], after);
                    (block, offset) = (later, offset + rows.step);
                }
            }
        }
    }
}
