//! Cutting a layer into blocks that stay in the caches, and those into tiles.

use core::ops::Range;

use bytemuck::must_cast_slice_mut;

use crate::kernels::convert::Conversion;
use crate::kernels::linear::{COLUMNS, DEPTH, Panel, ROWS, Sums, Weights, scale_and_shift};
use crate::kernels::transpose::Plane;
use crate::kernels::with_buffer;
use crate::simd::LANES;
use crate::tensor::axes::{Axis, Offsets, merge};
use crate::threads::{self, Columns};
use crate::{ET_ScalarType as Dtype, TensorView, TensorViewMut};

/// The rows of the output that share one decoding of the weights.
const BLOCK_ROWS: usize = 22 * ROWS;
/// The tiles side by side that share activations while those are in the second cache.
const BLOCK_TILES: usize = 4;
const BLOCK_COLUMNS: usize = BLOCK_TILES * COLUMNS;

const PANEL_BYTES: usize = Panel::bytes(DEPTH);
/// Room to gather the activations of a tile, or its weights, which are smaller.
const SPARE_BYTES: usize = ROWS * DEPTH * size_of::<f32>();
const BUFFER_BYTES: usize = PANEL_BYTES + SPARE_BYTES;

/// The sums of a block of the output: for each tile, its rows.
type BlockSums = [[Sums; BLOCK_ROWS]; BLOCK_TILES];

/// A float for each column of the output, `stride` elements apart.
pub(super) struct PerColumn<'a> {
    pub view: &'a TensorView<'a>,
    pub stride: isize,
}

impl PerColumn<'_> {
    fn load(&self, first: usize, values: &mut [f32]) {
        let mut spare = [0_u64; BLOCK_COLUMNS];
        let line =
            Line { view: self.view, stride: self.stride, len: values.len(), padded: values.len() };
        let [bytes] = line.read([first as isize * self.stride], must_cast_slice_mut(&mut spare));
        Conversion::new(self.view.dtype, Dtype::Float).run(bytes, must_cast_slice_mut(values));
    }
}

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
        let order = out.layout.memory_order();
        let batch = order.iter().map(|&dim| usize::from(dim)).filter(|&dim| dim != last);
        // An empty input is never read, and its strides may be anything.
        let stride = |dim: usize| if self.input.is_empty() { 0 } else { self.input.strides()[dim] };
        let batch = merge(batch.map(|dim| Axis { size: out.sizes()[dim], strides: [stride(dim)] }));
        // In memory, the output is [rows / woven, columns, woven].
        let columns = out.sizes()[last];
        let woven = if columns == 1 { 1 } else { out.strides()[last] as usize };
        // Decoding a weight takes as long as copying a byte, and so do eight multiplications.
        let cost =
            self.weight.len().saturating_add(out.len().saturating_mul(self.weight.sizes()[1]) / 8);
        let (pitch, unit) = (columns * woven * size, BLOCK_COLUMNS.min(columns) * woven * size);
        threads::split_columns(cost, out.data, pitch, unit, |blocks, target| {
            let columns = blocks.start * BLOCK_COLUMNS..columns.min(blocks.end * BLOCK_COLUMNS);
            self.run_columns(&batch, &mut Target { memory: target, columns, woven });
        });
    }

    fn run_columns(&self, batch: &[Axis<1>], target: &mut Target<'_>) {
        let mut rows = Offsets::new(batch, [0]);
        let count = rows.len();
        with_buffer::<BUFFER_BYTES, _>(BUFFER_BYTES, |buffer| {
            let (panel, spare) = buffer.split_at_mut(PANEL_BYTES);
            let mut sums: BlockSums = bytemuck::Zeroable::zeroed();
            let mut offsets = [0; BLOCK_ROWS];
            for first_row in (0..count).step_by(BLOCK_ROWS) {
                let offsets = &mut offsets[..BLOCK_ROWS.min(count - first_row)];
                offsets.iter_mut().zip(&mut rows).for_each(|(offset, [row])| *offset = row);
                for first in target.columns.clone().step_by(BLOCK_COLUMNS) {
                    let columns = first..target.columns.end.min(first + BLOCK_COLUMNS);
                    self.sum_block(offsets, &columns, panel, spare, &mut sums);
                    self.finish_block(
                        first_row..first_row + offsets.len(),
                        columns,
                        &mut sums,
                        target,
                    );
                }
            }
        });
    }

    /// Adds to `sums` the products of the input's rows at `offsets` with the weights of `columns`.
    fn sum_block(
        &self,
        offsets: &[isize],
        columns: &Range<usize>,
        panel: &mut [u8],
        spare: &mut [u8],
        sums: &mut BlockSums,
    ) {
        let (depth, dtype) = (self.weight.sizes()[1], self.input.dtype);
        let (row_stride, input_stride) =
            (self.weight.strides()[0], self.input.strides()[self.input.rank() - 1]);
        for start in (0..depth).step_by(DEPTH) {
            let len = DEPTH.min(depth - start);
            let line =
                |view, stride| Line { view, stride, len, padded: len.next_multiple_of(LANES) };
            let (inputs, codes) =
                (line(self.input, input_stride), line(self.weight, self.weight.strides()[1]));
            let input_at = |offset: isize| offset + start as isize * inputs.stride;
            let next_block = (row_stride as usize).wrapping_mul(BLOCK_COLUMNS).wrapping_sub(start);
            let ahead = if start + DEPTH < depth { DEPTH } else { next_block };
            for (first, sums) in columns.clone().step_by(COLUMNS).zip(&mut *sums) {
                // A tile that passes the last column repeats it.
                let rows = core::array::from_fn(|column| {
                    (first + column).min(columns.end - 1) as isize * row_stride
                        + start as isize * codes.stride
                });
                let weights =
                    Weights { dtype: self.weight.dtype, rows: codes.read(rows, spare), ahead };
                if let [offset] = *offsets {
                    let (gathered, widened) = panel.split_at_mut(SPARE_BYTES);
                    let [mut row] = inputs.read([input_at(offset)], gathered);
                    if dtype != Dtype::Float {
                        let widened = &mut widened[..inputs.padded * size_of::<f32>()];
                        Conversion::new(dtype, Dtype::Float).run(row, widened);
                        row = widened;
                    }
                    weights.multiply(row, &mut sums[0]);
                    continue;
                }
                let panel = weights.decode(panel);
                let (tiles, rest) = offsets.as_chunks::<ROWS>();
                let (tile_sums, rest_sums) = sums[..offsets.len()].as_chunks_mut::<ROWS>();
                for (tile, sums) in tiles.iter().zip(tile_sums) {
                    panel.multiply(dtype, inputs.read(tile.map(input_at), spare), sums);
                }
                for (&offset, sums) in rest.iter().zip(rest_sums) {
                    panel.multiply(
                        dtype,
                        inputs.read([input_at(offset)], spare),
                        core::array::from_mut(sums),
                    );
                }
            }
        }
    }

    /// Writes a block of the output from `sums`, which it leaves zero.
    fn finish_block(
        &self,
        rows: Range<usize>,
        columns: Range<usize>,
        sums: &mut BlockSums,
        target: &mut Target<'_>,
    ) {
        // Adding -0 changes nothing, not even a zero's sign.
        let (mut scales, mut biases) = ([0.0; BLOCK_COLUMNS], [-0.0; BLOCK_COLUMNS]);
        self.scale.load(columns.start, &mut scales[..columns.len()]);
        if let Some(bias) = &self.bias {
            bias.load(columns.start, &mut biases[..columns.len()]);
        }
        for (index, row) in rows.enumerate() {
            let mut values = sums.each_mut().map(|tile| core::mem::take(&mut tile[index]));
            let values = scale_and_shift(values.as_flattened_mut(), &scales, &biases);
            target.write(
                row,
                columns.start,
                &values[..columns.len() * size_of::<f32>()],
                self.input.dtype,
            );
        }
    }
}

/// `len` elements along one dimension of a tensor, followed by zeros up to `padded`.
struct Line<'a> {
    view: &'a TensorView<'a>,
    stride: isize,
    len: usize,
    padded: usize,
}

impl<'a> Line<'a> {
    /// The lines that start at `offsets`: in place if they are runs, and else gathered in `spare`.
    #[inline(always)]
    fn read<const N: usize>(&self, offsets: [isize; N], spare: &'a mut [u8]) -> [&'a [u8]; N] {
        let mut lines = [&[][..]; N];
        if self.stride == 1 && self.len == self.padded {
            for (line, offset) in lines.iter_mut().zip(offsets) {
                *line = self.view.bytes(offset, self.len);
            }
        } else {
            self.gather(&offsets, spare, &mut lines);
        }
        lines
    }

    #[inline(never)]
    fn gather(&self, offsets: &[isize], mut spare: &'a mut [u8], lines: &mut [&'a [u8]]) {
        let (view, size) = (self.view, self.view.dtype.element_size());
        for (line, &offset) in lines.iter_mut().zip(offsets) {
            let gathered;
            (gathered, spare) = spare.split_at_mut(self.padded * size);
            let (elements, padding) = gathered.split_at_mut(self.len * size);
            padding.fill(0);
            if self.stride == 1 {
                elements.copy_from_slice(view.bytes(offset, self.len));
            } else {
                let column_step = self.stride * size as isize;
                let plane = Plane {
                    cell: size,
                    rows: 1,
                    columns: self.len,
                    row_step: 0,
                    column_step,
                    target_step: 0,
                };
                plane.gather(view.memory, (view.origin + offset) * size as isize, elements);
            }
            *line = gathered;
        }
    }
}

/// The columns of the output that one thread writes.
struct Target<'a> {
    memory: Columns<'a>,
    columns: Range<usize>,
    /// How many rows alternate in memory: one, unless the last dimension is not the innermost.
    woven: usize,
}

impl Target<'_> {
    /// Rounds the `f32` in `values` to `dtype`, into one row from column `first` on.
    #[inline]
    fn write(&mut self, row: usize, first: usize, values: &[u8], dtype: Dtype) {
        let (size, narrow) = (dtype.element_size(), Conversion::new(Dtype::Float, dtype));
        let (start, len) =
            ((first - self.columns.start) * size, values.len() / size_of::<f32>() * size);
        if self.woven == 1 {
            return narrow.run(values, &mut self.memory.row(row)[start..][..len]);
        }
        let mut rounded = [0_u32; BLOCK_COLUMNS];
        let rounded = &mut must_cast_slice_mut(&mut rounded)[..len];
        narrow.run(values, rounded);
        let line =
            &mut self.memory.row(row / self.woven)[start * self.woven + row % self.woven * size..];
        for (index, element) in rounded.chunks(size).enumerate() {
            line[index * self.woven * size..][..size].copy_from_slice(element);
        }
    }
}
