//! Padding a few rows one by one, in less time than it takes to set up their planes.

use super::{Border, MIDDLE, PaddedAxis, Segment, fill};
use crate::tensor::Memory;

/// The most work that is done this way, counted in cells of a border. A row counts as several.
const MOST_WORK: usize = 384;
const ROW_WORK: usize = 8;

/// A pad whose innermost axis has cells that are adjacent in the source.
pub(crate) struct Rows<'a> {
    pub source: Memory<'a>,
    pub border: &'a Border,
}

impl Rows<'_> {
    /// Whether an output of `bytes`, whose rows are these `columns`, is little enough.
    #[inline]
    pub fn suit(&self, columns: &PaddedAxis, bytes: usize) -> bool {
        let [low, middle, high] = columns.segments.map(|segment| segment.len);
        let cells = if let Border::Constant(_) = self.border { 0 } else { low + high };
        let row_bytes = (low + middle + high) * columns.pitch;
        bytes.saturating_mul(ROW_WORK + cells) <= row_bytes.saturating_mul(MOST_WORK)
    }

    /// Writes `target` from the source's `origin` on.
    pub fn write(&self, axes: &[PaddedAxis], origin: isize, mut target: &mut [u8]) {
        let Some((axis, inner)) = axes.split_first() else { return };
        for (index, segment) in axis.segments.iter().enumerate() {
            if segment.len == 0 {
                continue;
            }
            let block;
            (block, target) = target.split_at_mut(segment.len * axis.pitch);
            let segment = Segment { start: origin + segment.start, ..*segment };
            match (self.border, inner) {
                (Border::Constant(pattern), _) if index != MIDDLE => fill(pattern, block),
                (_, []) if index == MIDDLE => {
                    block.copy_from_slice(self.source.run(segment.start, block.len()));
                }
                (_, []) => match axis.pitch {
                    1 => self.copy_cells(1, segment, block),
                    2 => self.copy_cells(2, segment, block),
                    4 => self.copy_cells(4, segment, block),
                    cell => self.copy_cells(cell, segment, block),
                },
                _ => (0..segment.len).for_each(|place| {
                    let part = &mut block[place * axis.pitch..][..axis.pitch];
                    self.write(inner, segment.at(place), part);
                }),
            }
        }
    }

    #[inline(always)]
    fn copy_cells(&self, cell: usize, segment: Segment, target: &mut [u8]) {
        for place in 0..segment.len {
            target[place * cell..][..cell]
                .copy_from_slice(self.source.run(segment.at(place), cell));
        }
    }
}
