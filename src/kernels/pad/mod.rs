//! Writing padded rows. Only the size of an element matters here, and all is counted in bytes.

mod grid;
mod planes;

use core::ops::Range;

pub(crate) use grid::{Pattern, fill};
pub(crate) use planes::Planes;

/// Neighbours in the output that lie at even steps in the source.
#[derive(Clone, Copy)]
pub(crate) struct Segment {
    pub len: usize,
    pub start: isize,
    pub step: isize,
}

impl Segment {
    /// Where the neighbour at `index` is in the source.
    #[inline(always)]
    pub fn at(&self, index: usize) -> isize {
        self.start + index as isize * self.step
    }
}

/// One axis of the output.
#[derive(Clone, Copy)]
pub(crate) struct PaddedAxis {
    /// The low border, the middle and the high border.
    pub segments: [Segment; 3],
    /// From one place of the output to the next.
    pub pitch: usize,
}

/// The index of the segment that is no border.
pub(crate) const MIDDLE: usize = 1;

impl PaddedAxis {
    /// An axis with no borders.
    #[inline]
    pub const fn plain(len: usize, step: isize, pitch: usize) -> Self {
        let empty = Segment { len: 0, start: 0, step: 0 };
        Self { segments: [empty, Segment { len, start: 0, step }, empty], pitch }
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.segments.iter().map(|segment| segment.len).sum()
    }

    #[inline]
    pub fn is_plain(&self) -> bool {
        self.segments[0].len == 0 && self.segments[2].len == 0
    }

    /// Leaves only the places in `range`.
    pub fn narrow(&mut self, range: Range<usize>) {
        let (mut skip, mut keep) = (range.start, range.len());
        for segment in &mut self.segments {
            let skipped = skip.min(segment.len);
            segment.len = keep.min(segment.len - skipped);
            segment.start = if segment.len == 0 { 0 } else { segment.at(skipped) };
            (skip, keep) = (skip - skipped, keep - segment.len);
        }
    }
}

/// What a border is made of.
#[derive(Clone, Copy)]
pub(crate) enum Border {
    Constant(Pattern),
    /// Cells of the source, backwards.
    Reflect,
    /// One cell of the source.
    Replicate,
    /// Cells of the source, forwards.
    Circular,
}
