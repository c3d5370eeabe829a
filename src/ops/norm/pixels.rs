//! The norms of images whose channels are innermost, with a lane for each channel.
//!
//! The driver would gather each channel's row from all over the image, in every pass. Here a pass
//! reads the image once, in the order of its memory, which is 10 to 40 times as fast.
//!
//! ```text
//! for each item, and each block of whole groups:
//!     guess each group's mean from a few pixels
//!     sum each channel about that, and join the channels of a group
//!     write (x - centre) * factor + offset, from a table of each
//! ```

use core::iter::zip;
use core::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};

use crate::driver::{Reader, Tile, Writer};
use crate::kernels::convert::Conversion;
use crate::kernels::norm::channels::{accumulate, carry, rescale};
use crate::kernels::norm::moments::{Moments, Normalizer, to_single};
use crate::kernels::norm::{activate, running};
use crate::kernels::with_zeros;
use crate::simd::LANES;
use crate::tensor::axes::steps;
use crate::threads::{self, Units};
use crate::{Activation, ET_ScalarType as Dtype, TensorView, TensorViewMut};

/// The most elements in a line, and so the most channels in a block. Its tables fit the first cache.
const WIDTH: usize = 512;
const LINE_BYTES: usize = WIDTH * size_of::<f32>();
/// So many lines are summed in `f32`, and those sums in `f64`.
const RUN: usize = 64;
/// So many lines of `f32` are summed at once, and as many written before they are activated.
const BAND: usize = 4;
/// So many lines give the guess at a mean.
const SAMPLES: usize = 16;
/// For the totals of all stretches. Threads share the lines in stretches that follow from the
/// sizes alone, so their number does not change the sums.
const TOTALS_BYTES: usize = 16 << 10;
const MOST_STRETCHES: usize = 16;
/// The work for an element in each of the two passes, in bytes copied or what takes as long.
const COST: usize = 8;

/// Items of pixels of channels, without gaps.
pub(super) struct Images<'a> {
    bytes: &'a [u8],
    dtype: Dtype,
    channels: usize,
    /// The bytes of an item.
    item: usize,
}

impl<'a> Images<'a> {
    /// `input` as so many `items` with groups of `group` channels, if it and `out` lie that way.
    pub fn new(
        input: &TensorView<'a>,
        out: &TensorViewMut<'_>,
        items: usize,
        group: usize,
    ) -> Option<Self> {
        let (channels, dtype) = (input.sizes()[1], input.dtype);
        let fits = dtype != Dtype::Double
            && channels > 1
            && group <= WIDTH
            && !input.is_empty()
            && !input.is_in_place()
            && input.strides()[1] == 1
            && (items == 1 || input.strides()[0] == (input.len() / items) as isize)
            && input.layout.matches(&out.layout);
        let bytes = fits.then(|| input.as_bytes()).flatten()?;
        Some(Self { bytes, dtype, channels, item: bytes.len() / items })
    }

    /// Normalises each `group` of channels of each item. `stats` get each mean and rstd.
    #[inline(never)]
    pub fn normalize(
        &self,
        group: usize,
        normalizer: Normalizer,
        [weight, bias]: [Option<&TensorView<'_>>; 2],
        activation: Activation,
        [out, stats @ ..]: &mut [TensorViewMut<'_>; 3],
    ) {
        let mut done = 0;
        self.for_each_block(group, activation, out, &mut |block, [centres, factors, offsets]| {
            read(weight, 1.0, &block.channels, factors);
            read(bias, -0.0, &block.channels, offsets);
            block.measure(group, centres, &mut |centres, [slips, variances]| {
                // The mean and the rstd of each group take the place of its moments.
                let groups = zip(steps(0..factors.len(), group), zip(&mut *slips, &mut *variances));
                for (channels, (slip, variance)) in groups {
                    let rough = centres[channels.start];
                    let rstd = f64::from(libm::sqrtf(normalizer.spread(*variance) as f32).recip());
                    for channel in channels {
                        let factor = rstd * f64::from(factors[channel]);
                        factors[channel] = factor as f32;
                        offsets[channel] = (f64::from(offsets[channel]) - *slip * factor) as f32;
                    }
                    (*slip, *variance) = (f64::from(rough) + *slip, rstd);
                }
                for (out, values) in zip(&mut *stats, [&*slips, &*variances]) {
                    if !out.data.is_empty() {
                        Writer::new(out, Dtype::Double).write(done, cast_slice(values));
                    }
                }
                done += slips.len();
            });
        });
    }

    /// Batch norm by a given weight, bias, mean and variance.
    #[inline(never)]
    pub fn rescale(
        &self,
        [weight, bias, mean, var]: [Option<&TensorView<'_>>; 4],
        eps: f64,
        out: &mut TensorViewMut<'_>,
    ) {
        self.for_each_block(1, Activation::None, out, &mut |block, [centres, factors, offsets]| {
            read(weight, 1.0, &block.channels, factors);
            read(var, 1.0, &block.channels, offsets);
            for (factor, &var) in zip(&mut *factors, &*offsets) {
                *factor = running::factor((*factor).into(), var.into(), eps) as f32;
            }
            read(mean, 0.0, &block.channels, centres);
            read(bias, -0.0, &block.channels, offsets);
            repeat(centres, block.channels.len());
        });
    }

    /// Writes each block, once `prepare` has filled a line of centres, and a factor and an offset
    /// for each channel.
    fn for_each_block(
        &self,
        group: usize,
        activation: Activation,
        out: &mut TensorViewMut<'_>,
        prepare: &mut dyn FnMut(&Block<'_>, [&mut [f32]; 3]),
    ) {
        for (bytes, target) in zip(self.bytes.chunks(self.item), out.data.chunks_mut(self.item)) {
            for channels in steps(0..self.channels, WIDTH / group * group) {
                let (count, block) = (channels.len(), Block::new(self, bytes, channels));
                let room = block.width.next_multiple_of(LANES);
                with_zeros::<{ 3 * LINE_BYTES }, _>(3 * room * size_of::<f32>(), |tables| {
                    let (centres, rest) = cast_slice_mut(tables).split_at_mut(room);
                    let (factors, offsets) = rest.split_at_mut(room);
                    prepare(&block, [centres, &mut factors[..count], &mut offsets[..count]]);
                    repeat(factors, count);
                    repeat(offsets, count);
                    block.write([centres, factors, offsets], activation, target);
                });
            }
        }
    }
}

/// Starts `table` with a parameter's values for these `channels`, or else with `absent`.
fn read(view: Option<&TensorView<'_>>, absent: f32, channels: &Range<usize>, table: &mut [f32]) {
    let (tile, table) = (Tile::line(0, channels.clone()), &mut table[..channels.len()]);
    match view {
        Some(view) => Reader::new(view, Dtype::Float).read(&tile, cast_slice_mut(table)),
        None => table.fill(absent),
    }
}

/// Fills `table` with copies of its first `count` elements.
fn repeat(table: &mut [f32], mut count: usize) {
    while count < table.len() {
        table.copy_within(..count.min(table.len() - count), count);
        count *= 2;
    }
}

/// Takes the centres, and the [slip and the variance](Moments) of each group.
type Found<'a> = &'a mut dyn FnMut(&[f32], [&mut [f64]; 2]);

/// Some channels of an item, as lines of adjacent elements. If they are all of its channels, a line
/// has several pixels, and the last may have fewer.
struct Block<'a> {
    bytes: &'a [u8],
    dtype: Dtype,
    channels: Range<usize>,
    pixels: usize,
    lines: usize,
    /// The elements of a line, and from the start of one to that of the next.
    width: usize,
    pitch: usize,
}

impl<'a> Block<'a> {
    fn new(images: &Images<'_>, bytes: &'a [u8], channels: Range<usize>) -> Self {
        let (dtype, all) = (images.dtype, images.channels);
        let pixels = bytes.len() / dtype.element_size() / all;
        // A line is whole vectors if it can be, and short if filling its tables would not pay.
        let most = (WIDTH / all).min(pixels / 8).max(1);
        let whole = LANES >> all.trailing_zeros().min(LANES.ilog2());
        let together = if most < whole { most } else { most / whole * whole };
        let (width, pitch) = (together * channels.len(), together * all);
        Self { bytes, dtype, channels, pixels, lines: pixels.div_ceil(together), width, pitch }
    }

    /// Where the bytes of some lines are in the item, with any between them.
    #[inline]
    fn place(&self, lines: Range<usize>) -> Range<usize> {
        let [start, last] =
            [lines.start, lines.end - 1].map(|line| line * self.pitch + self.channels.start);
        let size = self.dtype.element_size();
        start * size..self.bytes.len().min((last + self.width) * size)
    }

    /// The bytes that a line needs to be converted in.
    fn stage_bytes(&self) -> usize {
        if self.dtype == Dtype::Float { 0 } else { LINE_BYTES }
    }

    /// Lines of `f32` where they lie, or else one line that is converted on the `stage`.
    #[inline]
    fn floats<'s>(&'s self, lines: Range<usize>, stage: &'s mut [u8]) -> &'s [f32] {
        let bytes = &self.bytes[self.place(lines)];
        if self.dtype == Dtype::Float {
            return cast_slice(bytes);
        }
        let floats = &mut stage[..2 * bytes.len()];
        Conversion::new(self.dtype, Dtype::Float).run(bytes, floats);
        cast_slice(floats)
    }

    fn cost(&self) -> usize {
        (self.lines * self.width).saturating_mul(COST)
    }

    /// Sets a line of `centres` near the means of groups, and calls `found` with those.
    #[inline(never)]
    fn measure(&self, group: usize, centres: &mut [f32], found: Found<'_>) {
        let count = self.channels.len();
        let unit = 2 * count * size_of::<f64>();
        let stretches = (self.lines / RUN).clamp(1, MOST_STRETCHES.min(TOTALS_BYTES / unit));
        let stretch = self.lines.div_ceil(stretches);
        let moments = |totals: &[f64], centres: &[f32], channels: Range<usize>, share: f64| {
            let sums = [0, count].map(|at| totals[at..][channels.clone()].iter().sum());
            Moments::new(centres[channels.start].into(), sums, share)
        };
        // Moves the centres that are too far from their means, or all. Says whether any has moved.
        let recentre = |totals: &[f64], centres: &mut [f32], share: f64, always: bool| {
            let mut has_moved = false;
            for channels in steps(0..count, group) {
                let moments = moments(totals, centres, channels.clone(), share);
                if let Some(centre) =
                    moments.better_centre(to_single).filter(|_| always || !moments.is_sound())
                {
                    centres[channels].fill(centre as f32);
                    has_moved = true;
                }
            }
            if has_moved {
                repeat(centres, count);
            }
            has_moved
        };
        with_zeros::<TOTALS_BYTES, _>(stretches * unit, |room| {
            if self.lines >= 2 * SAMPLES {
                let totals = cast_slice_mut(&mut room[..unit]);
                let step = (self.lines - 1) / SAMPLES;
                self.sum(0..SAMPLES, step, centres, totals);
                let share = 1.0 / (SAMPLES * self.width / count * group) as f64;
                recentre(totals, centres, share, true);
            }
            let share = 1.0 / (self.pixels * group) as f64;
            for is_last in [false, true] {
                let all = [Units { data: room, unit }];
                threads::split(stretches, self.cost(), all, |part, [totals]| {
                    for (index, totals) in zip(part, totals.chunks_mut(unit)) {
                        let lines = index * stretch..self.lines.min((index + 1) * stretch);
                        self.sum(lines, 1, centres, cast_slice_mut(totals));
                    }
                });
                let (totals, others) = cast_slice_mut::<_, f64>(room).split_at_mut(2 * count);
                for other in others.chunks(2 * count) {
                    zip(&mut *totals, other).for_each(|(total, other)| *total += other);
                }
                if is_last || !recentre(totals, centres, share, false) {
                    break;
                }
            }
            // A group's moments take the place of sums that have been read.
            let totals = cast_slice_mut(room);
            for (index, channels) in steps(0..count, group).enumerate() {
                let moments = moments(totals, centres, channels, share);
                (totals[index], totals[count + index]) = (moments.slip, moments.variance);
            }
            let (slips, variances) = totals.split_at_mut(count);
            found(centres, [slips, variances].map(|all| &mut all[..count / group]));
        });
    }

    /// Sets `totals` to each channel's sum of `x - centre`, and then each one's of its square, over
    /// the lines whose numbers are `step` times these.
    #[inline(never)]
    fn sum(&self, lines: Range<usize>, step: usize, centres: &[f32], totals: &mut [f64]) {
        totals.fill(0.0);
        let (slip_totals, square_totals) = totals.split_at_mut(self.channels.len());
        let bytes = size_of_val(centres);
        with_zeros::<{ 3 * LINE_BYTES }, _>(2 * bytes + self.stage_bytes(), |room| {
            let (sums, stage) = room.split_at_mut(2 * bytes);
            let (slips, squares) = cast_slice_mut(sums).split_at_mut(centres.len());
            for run in steps(lines, RUN) {
                let mut line = run.start;
                // The item's last line may be short.
                while self.dtype == Dtype::Float && line + BAND <= run.end.min(self.lines - 1) {
                    let x = self.floats(line * step..(line + BAND - 1) * step + 1, stage);
                    accumulate::<BAND>(
                        x,
                        [self.width, step * self.pitch],
                        centres,
                        [slips, squares],
                    );
                    line += BAND;
                }
                for line in (line..run.end).map(|line| line * step) {
                    let x = self.floats(line..line + 1, stage);
                    accumulate::<1>(x, [x.len(), step * self.pitch], centres, [slips, squares]);
                }
                carry(&mut slips[..self.width], slip_totals);
                carry(&mut squares[..self.width], square_totals);
            }
        });
    }

    /// Sets the block in an `item` of the out, from a line of centres, factors and offsets.
    #[inline(never)]
    fn write(&self, tables: [&[f32]; 3], activation: Activation, item: &mut [u8]) {
        let unit = self.pitch * self.dtype.element_size();
        threads::split(self.lines, self.cost(), [Units { data: item, unit }], |lines, [out]| {
            let skipped = lines.start * unit;
            with_zeros::<{ 2 * LINE_BYTES }, _>(2 * self.stage_bytes(), |room| {
                let (stage, results) = room.split_at_mut(self.stage_bytes());
                let is_run = self.dtype == Dtype::Float && self.width == self.pitch;
                for band in steps(lines, if is_run { BAND } else { 1 }) {
                    let (x, place) = (self.floats(band.clone(), stage), self.place(band));
                    let target = &mut out[place.start - skipped..place.end - skipped];
                    let finish = |results: &mut [u8]| {
                        rescale(x, self.width, tables, cast_slice_mut(results));
                        activate(activation, cast_slice_mut(results));
                    };
                    if self.dtype == Dtype::Float {
                        finish(target);
                    } else {
                        let results = &mut results[..size_of_val(x)];
                        finish(results);
                        Conversion::new(Dtype::Float, self.dtype).run(results, target);
                    }
                }
            });
        });
    }
}
