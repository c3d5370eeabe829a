//! Cutting a layer into blocks that stay in the caches, and those into tiles.

use core::ops::Range;

use bytemuck::must_cast_slice;

use super::access::{Line, PerColumn, Target};
use crate::kernels::convert::Conversion;
use crate::kernels::linear::{
    COLUMNS, DEPTH, Panel, ROWS, STRIP, Sums, TILES, Weights, scale_and_shift,
};
use crate::kernels::with_buffer;
use crate::simd::LANES;
use crate::tensor::axes::{Axis, Offsets, merge};
use crate::threads;
use crate::{ET_ScalarType as Dtype, TensorView, TensorViewMut};

/// The most rows of the output that share one decoding of the weights.
const BLOCK_ROWS: usize = 22 * ROWS;
/// With fewer rows than this, decoding costs more than the cache saves.
const FEWEST_ROWS: usize = 8 * ROWS;
/// The activations that can stay in the second cache while the weights stream through it.
const CACHED_BYTES: usize = 512 << 10;

const PANEL_BYTES: usize = Panel::bytes(DEPTH);
/// Room to gather the activations of a tile, or its weights, which are smaller.
const SPARE_BYTES: usize = ROWS * DEPTH * size_of::<f32>();
const BUFFER_BYTES: usize = PANEL_BYTES + SPARE_BYTES;

/// The arguments of a layer, checked.
pub(super) struct Layer<'a> {
    pub input: &'a TensorView<'a>,
    pub weight: &'a TensorView<'a>,
    pub scale: PerColumn<'a>,
    pub bias: Option<PerColumn<'a>>,
}

impl Layer<'_> {
    pub fn run(&self, out: &mut TensorViewMut<'_>) {
        if out.is_empty() {
            return;
        }
        let (last, size) = (out.rank() - 1, out.dtype.element_size());
        let batch = out.layout.memory_order().filter(|&dim| dim != last);
        // An empty input is never read, and its strides may be anything.
        let stride = |dim: usize| if self.input.is_empty() { 0 } else { self.input.strides()[dim] };
        let batch = merge(batch.map(|dim| Axis { size: out.sizes()[dim], strides: [stride(dim)] }));
        // In memory, the output is [rows / woven, columns, woven].
        let columns = out.sizes()[last];
        let woven = if columns == 1 { 1 } else { out.strides()[last] as usize };
        // Decoding a weight takes as long as copying four bytes, and two multiplications as one.
        let products = out.len().saturating_mul(self.weight.sizes()[1]);
        let cost = self.weight.len().saturating_mul(4).saturating_add(products / 2);
        let (pitch, unit) = (columns * woven * size, STRIP.min(columns) * woven * size);
        threads::split_columns(cost, out.data, pitch, unit, |strips, target| {
            let columns = strips.start * STRIP..columns.min(strips.end * STRIP);
            self.run_columns(&batch, &mut Target { memory: target, columns, woven, size });
        });
    }

    fn run_columns(&self, batch: &[Axis<1>], target: &mut Target<'_>) {
        let mut rows = Offsets::new(batch, [0]);
        let (count, depth) = (rows.len(), self.weight.sizes()[1]);
        let at_once = block_rows(count, depth * self.input.dtype.element_size());
        with_buffer::<BUFFER_BYTES, _>(BUFFER_BYTES, |buffer| {
            let mut sums = [Sums::default(); BLOCK_ROWS];
            let mut offsets = [0; BLOCK_ROWS];
            for first_row in (0..count).step_by(at_once) {
                let offsets = &mut offsets[..at_once.min(count - first_row)];
                offsets.iter_mut().zip(&mut rows).for_each(|(offset, [row])| *offset = row);
                let sums = &mut sums[..offsets.len()];
                for first in target.columns.clone().step_by(STRIP) {
                    let columns = first..target.columns.end.min(first + STRIP);
                    target.prefetch(first_row..first_row + sums.len(), first);
                    for start in (0..depth).step_by(DEPTH) {
                        let block = Block::new(self, columns.clone(), start);
                        match *offsets {
                            [offset] => block.add_row(offset, buffer, &mut sums[0]),
                            _ => block.add_rows(offsets, buffer, sums),
                        }
                    }
                    self.finish(sums, columns, buffer, target, first_row);
                }
            }
        });
    }

    /// Writes the output from `sums`, which it leaves zero.
    fn finish(
        &self,
        sums: &mut [Sums],
        columns: Range<usize>,
        buffer: &mut [u8],
        target: &mut Target<'_>,
        first_row: usize,
    ) {
        // Adding -0 changes nothing, not even a zero's sign.
        let (mut scales, mut biases) = (Sums::default(), [[-0.0; COLUMNS]; TILES]);
        self.scale.load(&columns, &mut scales, buffer);
        if let Some(bias) = &self.bias {
            bias.load(&columns, &mut biases, buffer);
        }
        scale_and_shift(sums, &scales, &biases);
        let rounded = &mut buffer[..sums.len() * STRIP * target.size];
        Conversion::new(Dtype::Float, self.input.dtype).run(must_cast_slice(sums), rounded);
        for row in 0..sums.len() {
            let values = &rounded[row * STRIP * target.size..][..columns.len() * target.size];
            target.write(first_row + row, columns.start, values);
        }
        sums.fill(Sums::default());
    }
}

/// How many of `count` rows of activations to take at once, in blocks of about the same size.
fn block_rows(count: usize, row_bytes: usize) -> usize {
    let most = (CACHED_BYTES / row_bytes.max(1)).clamp(FEWEST_ROWS, BLOCK_ROWS);
    count.div_ceil(count.div_ceil(most)).next_multiple_of(ROWS)
}

/// Up to [`DEPTH`] terms of the dot products of some columns.
struct Block<'a> {
    inputs: Line<'a>,
    weights: Line<'a>,
    columns: Range<usize>,
    /// From these weights to those of the next block.
    ahead: usize,
}

impl<'a> Block<'a> {
    #[inline]
    fn new(layer: &Layer<'a>, columns: Range<usize>, start: usize) -> Self {
        let rest = layer.weight.sizes()[1] - start;
        let len = rest.min(DEPTH);
        let line = |view: &'a TensorView<'a>| {
            let stride = view.strides()[view.rank() - 1];
            Line {
                view,
                start: start as isize * stride,
                stride,
                len,
                padded: len.next_multiple_of(LANES),
            }
        };
        let next_columns = (layer.weight.strides()[0] as usize).wrapping_mul(STRIP);
        let ahead = if rest > DEPTH { DEPTH } else { next_columns.wrapping_sub(start) };
        Self { inputs: line(layer.input), weights: line(layer.weight), columns, ahead }
    }

    fn tiles(&self) -> Range<usize> {
        0..self.columns.len().div_ceil(COLUMNS)
    }

    /// The weights of a tile. Past the last column, that one repeats.
    #[inline(always)]
    fn tile<'s>(&'s self, tile: usize, spare: &'s mut [u8]) -> Weights<'s> {
        let (view, first, last) =
            (self.weights.view, self.columns.start + tile * COLUMNS, self.columns.end - 1);
        let offsets: [isize; COLUMNS] =
            core::array::from_fn(|column| last.min(first + column) as isize * view.strides()[0]);
        let mut weights = Weights { dtype: view.dtype, rows: [&[]; COLUMNS], ahead: self.ahead };
        self.weights.read(&offsets, spare, &mut weights.rows);
        weights
    }

    /// Adds the products with the one row of the input at `offset`.
    fn add_row(&self, offset: isize, buffer: &mut [u8], sums: &mut Sums) {
        let (spare, rest) = buffer.split_at_mut(SPARE_BYTES);
        let (gathered, widened) = rest.split_at_mut(SPARE_BYTES);
        let mut row = [&[][..]];
        self.inputs.read(&[offset], gathered, &mut row);
        if self.inputs.view.dtype != Dtype::Float {
            let widened = &mut widened[..self.inputs.padded * size_of::<f32>()];
            Conversion::new(self.inputs.view.dtype, Dtype::Float).run(row[0], widened);
            row[0] = widened;
        }
        self.tiles().for_each(|tile| self.tile(tile, spare).multiply(row[0], sums, tile));
    }

    /// Adds the products with the rows of the input at `offsets`.
    fn add_rows(&self, offsets: &[isize], buffer: &mut [u8], sums: &mut [Sums]) {
        let (panel, spare) = buffer.split_at_mut(PANEL_BYTES);
        let (dtype, mut rows) = (self.inputs.view.dtype, [&[][..]; BLOCK_ROWS]);
        let rows = &mut rows[..offsets.len()];
        if self.inputs.is_run() {
            self.inputs.read(offsets, &mut [], rows);
        }
        for tile in self.tiles() {
            let panel = self.tile(tile, spare).decode(panel);
            if self.inputs.is_run() {
                panel.multiply(dtype, rows, sums, tile);
                continue;
            }
            for (offsets, sums) in offsets.chunks(ROWS).zip(sums.chunks_mut(ROWS)) {
                let gathered = &mut [&[][..]; ROWS][..offsets.len()];
                self.inputs.read(offsets, spare, gathered);
                panel.multiply(dtype, gathered, sums, tile);
            }
        }
    }
}
