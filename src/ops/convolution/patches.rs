//! The left side of a packed convolution: for each pixel of the result, what the weights meet.

use core::ops::Range;

use super::image::Image;
use crate::driver::Tile;
use crate::kernels::convolution::{MOST_DIMS, Slide};
use crate::kernels::product::{Lanes, Left, Matrix, Segment};
use crate::ops::product::{BLOCK_ROWS, Rows, even_stride, find_corners};
use crate::tensor::axes::{Axis, Offsets};

/// The most taps of a run.
const MOST_TAPS: usize = 64;

/// A matrix with a row for each pixel, and a column for each tap and each channel of one group.
pub(super) struct Patches<'a> {
    pub image: &'a Image<'a>,
    /// Where its memory has the group's first channel, and how many that has.
    pub corner: isize,
    pub channels: usize,
    /// The axes that lead from the patch of one row to that of the next.
    pub rows: &'a [Axis<1>],
    pub reach: Reach,
}

/// Which taps reach the pixels. Where only some do, they are those that reach the first pixel.
#[derive(Clone, Copy)]
pub(super) enum Reach {
    All,
    /// Those of a transposed window, for pixels that are a stride apart.
    Phase([usize; MOST_DIMS]),
    /// Those that lie on the input.
    Inside([usize; MOST_DIMS]),
}

impl Reach {
    /// The first of them from `tap` on along a dimension, or else the number of taps.
    fn next(self, dim: usize, slide: &Slide, tap: usize) -> usize {
        match self {
            Self::All => tap,
            Self::Phase(first) => slide.next_reaching(first[dim], tap),
            Self::Inside(first) => {
                let inside = slide.taps_inside(first[dim]);
                if tap < inside.end { tap.max(inside.start) } else { slide.taps }
            }
        }
    }

    /// Where one of them lies along a dimension, for the first pixel.
    fn place(self, dim: usize, slide: &Slide, tap: usize) -> i64 {
        match self {
            Self::All => slide.place(0, tap),
            Self::Phase(first) => slide.behind(first[dim], tap) / slide.stride,
            Self::Inside(first) => slide.place(first[dim], tap),
        }
    }
}

impl Patches<'_> {
    fn taps(&self) -> usize {
        self.image.slides.iter().map(|slide| slide.taps).product()
    }

    /// The first tap from `tap` on that reaches the pixels.
    fn next_reaching(&self, mut tap: usize) -> Option<usize> {
        'search: while tap < self.taps() {
            let mut inner = 1;
            for (dim, slide) in self.image.slides.iter().enumerate().rev() {
                let index = tap / inner % slide.taps;
                let skipped = self.reach.next(dim, slide, index) - index;
                if skipped > 0 {
                    tap = (tap / inner + skipped) * inner;
                    continue 'search;
                }
                inner *= slide.taps;
            }
            return Some(tap);
        }
        None
    }

    /// Where a `tap` lies for the first pixel, which it reaches.
    fn offset_of(&self, mut tap: usize) -> isize {
        let mut offset = 0;
        for (dim, slide) in self.image.slides.iter().enumerate().rev() {
            offset += self.reach.place(dim, slide, tap % slide.taps) as isize * slide.step;
            tap /= slide.taps;
        }
        offset
    }

    /// Fills the start of `segments` with those of some `steps`, and gives their number.
    fn cut(&self, steps: &Range<usize>, segments: &mut [Segment; MOST_TAPS]) -> usize {
        let (channels, stride) = (self.channels, self.image.channel_step);
        let taps = steps.start / channels..steps.end.div_ceil(channels);
        if !matches!(self.reach, Reach::All) {
            let offset = self.offset_of(taps.start) + (steps.start % channels) as isize * stride;
            segments[0] = Segment::new(offset, steps.len()).expect("a run has some steps");
            return 1;
        }
        let axes = self.image.slides.each_ref().map(|slide| Axis {
            size: slide.taps,
            strides: [slide.step.wrapping_mul(slide.dilation as isize)],
        });
        let (mut count, mut end) = (0, None);
        for (tap, [offset]) in taps.clone().zip(Offsets::within(&axes[..], [0], taps)) {
            let own = steps.start.max(tap * channels)..steps.end.min((tap + 1) * channels);
            let offset = offset + (own.start - tap * channels) as isize * stride;
            // The taps of a line follow each other in an image that is channels-last.
            if end == Some(offset) {
                segments[count - 1].steps = segments[count - 1].steps.saturating_add(own.len());
            } else {
                segments[count] =
                    Segment::new(offset, own.len()).expect("the tap is among the steps");
                count += 1;
            }
            end = Some(offset + own.len() as isize * stride);
        }
        count
    }
}

impl Rows for Patches<'_> {
    fn steps_from(&self, step: usize) -> Range<usize> {
        let (taps, channels) = (self.taps(), self.channels);
        let Some(first) = step.checked_div(channels) else { return 0..0 };
        let own = match self.reach {
            Reach::All => first..taps.min((first + 1).next_multiple_of(MOST_TAPS)),
            _ => self.next_reaching(first).map_or(0..0, |tap| tap..tap + 1),
        };
        step.max(own.start * channels)..own.end * channels
    }

    fn is_matrix(&self) -> bool {
        false
    }

    fn needs_staging(&self) -> bool {
        false
    }

    fn lend(&self, tile: &Tile, _: &mut [Lanes], work: &mut dyn FnMut(&Left<'_>)) {
        let (memory, stride) = (self.image.memory, self.image.channel_step);
        let mut segments = [Segment::UNUSED; MOST_TAPS];
        let count = self.cut(&tile.columns, &mut segments);
        if let (Some(pitch), [only]) = (even_stride(self.rows), &segments[..count]) {
            let start = self.corner + tile.rows.start as isize * pitch + only.offset;
            let sizes = [tile.rows.len(), tile.columns.len()];
            return work(&Matrix::within(memory, start, sizes, [pitch, stride]).into());
        }
        let mut corners = [0; BLOCK_ROWS];
        let corners = &mut corners[..tile.rows.len()];
        find_corners(self.rows, self.corner, tile.rows.start, corners);
        work(&Left::patches(memory, corners, &segments[..count], stride));
    }
}
