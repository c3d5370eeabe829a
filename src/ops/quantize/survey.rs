//! Finding each block's least and greatest value, and writing what follows from them.

use core::iter::zip;
use core::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};

use super::params::Blocks;
use super::table::{div_rem, number};
use crate::kernels::convert::Conversion;
use crate::kernels::quantize::extremes::{Nans, widen};
use crate::kernels::with_buffer;
use crate::tensor::PerAxis;
use crate::tensor::axes::{Axis, Offsets};
use crate::threads::{self, Units};
use crate::{ET_ScalarType as Dtype, Error, MAX_RANK, Output, TensorView, TensorViewMut};

/// A block's extremes as `f32`, and again as `f64`.
const ENTRY_BYTES: usize = 24;
const WINDOW_BYTES: usize = 512 * ENTRY_BYTES;
/// Threads share a tensor that is one block in this many pieces.
const PIECES: usize = 16;

/// Replaces the least and the greatest value of each block, zero included, with its scale and its
/// zero point.
pub(super) type Choice<'a> = &'a (dyn Fn(&mut [f64], &mut [f64]) + Sync);

/// Gives the outputs their `sizes`, and fills them. The sizes other than one are the numbers of
/// blocks other than one, and no block is empty.
pub(super) fn survey(
    input: &TensorView<'_>,
    blocks: &Blocks<'_>,
    nans: Nans,
    choice: Choice<'_>,
    [scale_out, zero_out]: [Output<'_>; 2],
    sizes: [&[usize]; 2],
) -> Result<(), Error> {
    let (scales, zeros) = (&mut TensorViewMut::blank(), &mut TensorViewMut::blank());
    let names = ["scale_out", "zero_point_out"];
    Output::resize_both((scale_out, zero_out), sizes, (scales, zeros), names)?;
    fill(input, blocks, nans, choice, [scales, zeros]);
    Ok(())
}

fn fill(
    input: &TensorView<'_>,
    blocks: &Blocks<'_>,
    nans: Nans,
    choice: Choice<'_>,
    outs: [&mut TensorViewMut<'_>; 2],
) {
    let (count, dtypes) = (outs[0].len(), [outs[0].dtype, outs[1].dtype]);
    if count == 0 {
        return;
    } else if count == 1
        && input.dtype != Dtype::Double
        && let Some(bytes) = input.as_bytes()
    {
        let [mut low, mut high] = whole(nans, input.dtype, bytes).map(|end| [f64::from(end)]);
        choice(&mut low, &mut high);
        store(&low, dtypes[0], outs[0].data, 1);
        return store(&high, dtypes[1], outs[1].data, 1);
    }

    let (mut across, mut within) = (PerAxis::new(), PerAxis::new());
    let is_row_major = input.is_contiguous() && outs.iter().all(|out| out.is_contiguous());
    if let Some(run) = blocks.run_len().filter(|_| is_row_major) {
        across.push(Axis { size: count, strides: [run as isize, 1, 1] });
        within.push(Axis { size: run, strides: [1] });
    } else {
        list_axes(input, blocks, [outs[0], outs[1]], &mut across, &mut within);
    }

    // Threads can share the outputs only if these are written from start to end.
    let mut expected = 1;
    let in_order = across.iter().rev().all(|axis| {
        let fits = axis.strides[1..] == [expected; 2];
        expected *= axis.size as isize;
        fits
    });
    let cost = if in_order { input.len() * input.dtype.element_size() + count * 64 } else { 0 };
    let (row, run) = (across.pop().unwrap_or(Axis::SINGLE), within.pop_run());
    let job = Job { input, nans, choice, dtypes, across: &across, row, within: &within, run };
    let outs = outs.map(|out| Units { unit: out.dtype.element_size(), data: &mut *out.data });
    threads::split(count, cost, outs, |range, outs| job.run(range, outs));
}

/// Lists the axes from block to block, and those inside one, in the order of the input's memory.
#[inline(never)]
fn list_axes(
    input: &TensorView<'_>,
    blocks: &Blocks<'_>,
    outs: [&TensorViewMut<'_>; 2],
    across: &mut PerAxis<Axis<3>>,
    within: &mut PerAxis<Axis<1>>,
) {
    let mut out_strides = [[0; MAX_RANK]; 2];
    for (strides, out) in zip(&mut out_strides, outs) {
        let several = (0..input.rank()).filter(|&dim| blocks.cut(dim).0 > 1);
        let moving = zip(out.sizes(), out.strides()).filter(|&(&size, _)| size > 1);
        zip(several, moving).for_each(|(dim, (_, &stride))| strides[dim] = stride);
    }
    for dim in input.layout.memory_order() {
        let ((size, block), stride) = (blocks.cut(dim), input.strides()[dim]);
        let step = if size > 1 { stride * block as isize } else { 0 };
        across
            .push_merged(Axis { size, strides: [step, out_strides[0][dim], out_strides[1][dim]] });
        within.push_merged(Axis { size: block, strides: [stride] });
    }
}

/// The extremes of adjacent elements.
fn whole(nans: Nans, dtype: Dtype, bytes: &[u8]) -> [f32; 2] {
    let size = dtype.element_size();
    let len = bytes.len() >> size.ilog2();
    if !threads::is_worth_splitting(bytes.len()) {
        let (mut low, mut high) = ([0.0], [0.0]);
        widen(nans, dtype, bytes, len, &mut low, &mut high);
        return [low[0], high[0]];
    }
    let (mut lows, mut highs) = ([0.0_f32; PIECES], [0.0_f32; PIECES]);
    let outs = [&mut lows, &mut highs].map(|ends| Units { data: cast_slice_mut(ends), unit: 4 });
    threads::split(PIECES, bytes.len(), outs, |pieces, [lows, highs]| {
        let [start, end] = [pieces.start, pieces.end].map(|at| len.min(at * len.div_ceil(PIECES)));
        let (low, high) = (&mut cast_slice_mut(lows)[..1], &mut cast_slice_mut(highs)[..1]);
        widen(nans, dtype, &bytes[start * size..end * size], end - start, low, high);
    });
    let [mut low, mut high] = [0.0; 2];
    for (least, greatest) in zip(lows, highs) {
        low = if least < low { least } else { low };
        high = if greatest > high || greatest.is_nan() { greatest } else { high };
    }
    [low, high]
}

/// Writes `values` to the start of `target`, `step` elements apart.
#[inline]
fn store(values: &[f64], dtype: Dtype, target: &mut [u8], step: usize) {
    Conversion::new(Dtype::Double, dtype).run_spaced(cast_slice(values), target, step);
}

struct Job<'a> {
    input: &'a TensorView<'a>,
    nans: Nans,
    choice: Choice<'a>,
    dtypes: [Dtype; 2],
    /// From row to row of blocks, in the input and the two outputs.
    across: &'a [Axis<3>],
    /// From block to block of a row.
    row: Axis<3>,
    /// From run to run of a block.
    within: &'a [Axis<1>],
    /// The adjacent elements of a run.
    run: usize,
}

impl Job<'_> {
    /// Serves the blocks in `range`, with the parts of the outputs that start at its first.
    #[inline(never)]
    fn run(&self, range: Range<usize>, mut outs: [&mut [u8]; 2]) {
        let (first_row, mut column) = div_rem(range.start, self.row.size);
        let mut rows = Offsets::within(self.across, [0; 3], first_row..usize::MAX);
        let mut left = range.len();
        with_buffer::<WINDOW_BYTES, _>(left.min(self.row.size) * ENTRY_BYTES, |window| {
            let room = window.len() / ENTRY_BYTES;
            let (wide, narrow) = window.split_at_mut(room * 16);
            let (lows, highs) = cast_slice_mut(wide).split_at_mut(room);
            let narrow = &mut cast_slice_mut(narrow)[..2 * room];
            while left > 0
                && let Some(row) = rows.next()
            {
                while left > 0 && column < self.row.size {
                    let count = room.min(left).min(self.row.size - column);
                    let [from, to @ ..] = self.row.advance(row, column);
                    let (lows, highs) = (&mut lows[..count], &mut highs[..count]);
                    self.measure(from, lows, highs, &mut narrow[..2 * count]);
                    (self.choice)(lows, highs);
                    for (which, values) in [lows, highs].into_iter().enumerate() {
                        let (dtype, step) = (self.dtypes[which], self.row.strides[1 + which]);
                        let start = (to[which] as usize - range.start) * dtype.element_size();
                        store(values, dtype, &mut outs[which][start..], step as usize);
                    }
                    (column, left) = (column + count, left - count);
                }
                column = 0;
            }
        });
    }

    /// The extremes of neighbouring blocks, the first of which starts at `origin`.
    fn measure(&self, origin: isize, lows: &mut [f64], highs: &mut [f64], narrow: &mut [f32]) {
        let Self { input, nans, run, .. } = *self;
        let (count, step, dtype) = (lows.len(), self.row.strides[0], input.dtype);
        let runs = Offsets::new(self.within, [origin]);
        let adjacent = step == run as isize;
        if dtype == Dtype::Double || (run == 1 && !adjacent) {
            lows.fill(0.0);
            highs.fill(0.0);
            for [start] in runs {
                for (index, (low, high)) in zip(&mut *lows, &mut *highs).enumerate() {
                    let bytes = input.bytes(start + index as isize * step, run);
                    for element in bytes.chunks_exact(dtype.element_size()) {
                        nans.include(number(dtype, element), low, high);
                    }
                }
            }
            return;
        }
        narrow.fill(0.0);
        let (least, greatest) = narrow.split_at_mut(count);
        for [start] in runs {
            if adjacent {
                widen(nans, dtype, input.bytes(start, count * run), run, least, greatest);
                continue;
            }
            for (index, (low, high)) in zip(least.chunks_mut(1), greatest.chunks_mut(1)).enumerate()
            {
                widen(nans, dtype, input.bytes(start + index as isize * step, run), run, low, high);
            }
        }
        zip(lows, least).for_each(|(wide, narrow)| *wide = (*narrow).into());
        zip(highs, greatest).for_each(|(wide, narrow)| *wide = (*narrow).into());
    }
}
