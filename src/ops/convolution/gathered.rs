//! The right side of a plain convolution: what each weight meets at each pixel of the result.

use core::ops::Range;

use bytemuck::{Pod, cast_slice_mut};

use crate::driver::Tile;
use crate::kernels::convert::Conversion;
use crate::kernels::convolution::{MOST_DIMS, Slide};
use crate::kernels::with_buffer;
use crate::ops::product::Source;
use crate::tensor::axes::steps;
use crate::{ET_ScalarType as Dtype, TensorView};

/// For patches that are yet to be converted.
const TRANSIT_BYTES: usize = 4096;

/// A matrix with a row for each channel and tap of one group, and a column for each pixel.
pub(super) struct Gathered<'a> {
    pub input: &'a TensorView<'a>,
    /// Where the input's memory has the group's first channel.
    pub corner: isize,
    pub slides: &'a [Slide; MOST_DIMS],
}

impl Source for Gathered<'_> {
    fn read(&self, tile: &Tile, dtype: Dtype, pitch: usize, target: &mut [u8]) {
        let conversion = Conversion::new(self.input.dtype, dtype);
        let [from, to] = conversion.sizes();
        if conversion.is_copy() {
            let target = &mut target[..tile.rows.len() * pitch * to];
            return self.gather(tile.rows.clone(), tile.columns.clone(), pitch, target);
        }
        with_buffer::<TRANSIT_BYTES, _>(tile.rows.len() * pitch * from, |transit| {
            for rows in steps(tile.rows.clone(), transit.len() / (pitch * from)) {
                let (done, len) = ((rows.start - tile.rows.start) * pitch, rows.len() * pitch);
                self.gather(rows, tile.columns.clone(), pitch, &mut transit[..len * from]);
                conversion.run(&transit[..len * from], &mut target[done * to..][..len * to]);
            }
        });
    }
}

impl Gathered<'_> {
    /// Fills `target` with some of the matrix, in the input's dtype and in rows of `pitch`.
    #[inline(never)]
    fn gather(&self, rows: Range<usize>, pixels: Range<usize>, pitch: usize, target: &mut [u8]) {
        target.fill(0);
        match self.input.dtype.element_size() {
            1 => self.gather_as::<u8>(rows, pixels, pitch, target),
            2 => self.gather_as::<u16>(rows, pixels, pitch, cast_slice_mut(target)),
            4 => self.gather_as::<u32>(rows, pixels, pitch, cast_slice_mut(target)),
            _ => self.gather_as::<u64>(rows, pixels, pitch, cast_slice_mut(target)),
        }
    }

    /// ```text
    /// for each part of the pixels that is in one line of the result:
    ///     for each tap: find the pixels for which it lies on the input
    ///         for each channel: copy those
    /// ```
    fn gather_as<T: Pod>(
        &self,
        rows: Range<usize>,
        pixels: Range<usize>,
        pitch: usize,
        target: &mut [T],
    ) {
        let Self { input, corner, slides: [deep, down, across] } = *self;
        let (all_taps, channel_step) = (deep.taps * down.taps * across.taps, input.strides()[1]);
        // Where a line has just one pixel, this may wrap, and is not used.
        let step = across.step.wrapping_mul(across.stride as isize);
        let mut pixel = pixels.start;
        while pixel < pixels.end {
            let (line, x) = (pixel / across.outputs, pixel % across.outputs);
            let (z, y) = (line / down.outputs, line % down.outputs);
            let xs = x..across.outputs.min(x + pixels.end - pixel);
            let mut tap = Tap::of(rows.start, self.slides);
            for first_row in 0..all_taps.min(rows.len()) {
                if let Some(z) = deep.inside(deep.place(z, tap.index[0]))
                    && let Some(y) = down.inside(down.place(y, tap.index[1]))
                    && let Some((outputs, first)) = across.reach(xs.clone(), tap.index[2])
                {
                    let mut from = corner + tap.channel as isize * channel_step;
                    from += z as isize * deep.step
                        + y as isize * down.step
                        + first as isize * across.step;
                    let (mut row, column) = (first_row, pixel - pixels.start + outputs.start - x);
                    while row < rows.len() {
                        let to = &mut target[row * pitch + column..][..outputs.len()];
                        if step == 1 {
                            to.copy_from_slice(input.memory.run(from, to.len()));
                        } else {
                            for (index, element) in to.iter_mut().enumerate() {
                                *element = input.memory.run(from + index as isize * step, 1)[0];
                            }
                        }
                        (row, from) = (row + all_taps, from + channel_step);
                    }
                }
                tap.advance(self.slides);
            }
            pixel += xs.len();
        }
    }
}

/// What a row of the matrix stands for.
struct Tap {
    channel: usize,
    index: [usize; MOST_DIMS],
}

impl Tap {
    fn of(row: usize, slides: &[Slide; MOST_DIMS]) -> Self {
        let mut tap = Self { channel: row, index: [0; MOST_DIMS] };
        for (index, slide) in tap.index.iter_mut().zip(slides).rev() {
            (tap.channel, *index) = (tap.channel / slide.taps, tap.channel % slide.taps);
        }
        tap
    }

    #[inline(always)]
    fn advance(&mut self, slides: &[Slide; MOST_DIMS]) {
        for (index, slide) in self.index.iter_mut().zip(slides).rev() {
            *index += 1;
            if *index < slide.taps {
                return;
            }
            *index = 0;
        }
        self.channel += 1;
    }
}
