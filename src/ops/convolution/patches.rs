//! The left side of a packed convolution: for each pixel of the result, what the weights meet.

use core::ops::Range;

use super::image::Image;
use crate::driver::Tile;
use crate::kernels::convolution::MOST_DIMS;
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
    /// For a transposed window, the first of the pixels, which are a stride apart. Only some taps
    /// reach those.
    pub phase: Option<[usize; MOST_DIMS]>,
}

impl Patches<'_> {
    fn taps(&self) -> usize {
        self.image.slides.iter().map(|slide| slide.taps).product()
    }

    /// The first tap of a transposed window from `tap` on that reaches the pixels of a `phase`.
    fn next_in_phase(&self, phase: [usize; MOST_DIMS], mut tap: usize) -> Option<usize> {
        'search: while tap < self.taps() {
            let mut inner = 1;
            for (slide, output) in self.image.slides.iter().zip(phase).rev() {
                let index = tap / inner % slide.taps;
                let skipped = slide.next_reaching(output, index) - index;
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

    /// Where a `tap` of a transposed window lies for the first pixel of a `phase`, which it reaches.
    fn offset_in_phase(&self, phase: [usize; MOST_DIMS], mut tap: usize) -> isize {
        let mut offset = 0;
        for (slide, output) in self.image.slides.iter().zip(phase).rev() {
            offset += (slide.behind(output, tap % slide.taps) / slide.stride) as isize * slide.step;
            tap /= slide.taps;
        }
        offset
    }

    /// Fills the start of `segments` with those of some `steps`, and gives their number.
    fn cut(&self, steps: &Range<usize>, segments: &mut [Segment; MOST_TAPS]) -> usize {
        let (channels, stride) = (self.channels, self.image.channel_step);
        let taps = steps.start / channels..steps.end.div_ceil(channels);
        let axes = self.image.slides.each_ref().map(|slide| Axis {
            size: slide.taps,
            strides: [slide.step.wrapping_mul(slide.dilation as isize)],
        });
        let (mut count, mut end) = (0, None);
        for (tap, [offset]) in taps.clone().zip(Offsets::within(&axes[..], [0], taps)) {
            let offset = self.phase.map_or(offset, |phase| self.offset_in_phase(phase, tap));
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
        let own = match self.phase {
            None => first..taps.min((first + 1).next_multiple_of(MOST_TAPS)),
            Some(phase) => self.next_in_phase(phase, first).map_or(0..0, |tap| tap..tap + 1),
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
