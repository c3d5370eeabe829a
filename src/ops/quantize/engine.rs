//! Running a kernel over a tensor, with the right scale for each element.
//!
//! In the order of the output's memory a tensor is rows of blocks, and neighbouring rows often have
//! the same scales. Those of a row are converted a window at a time, and serve all such rows.

use super::params::{Scaling, Values};
use super::table::{self, div_rem};
use crate::driver::by_element;
use crate::kernels::quantize::{Kernel, Pattern};
use crate::kernels::with_buffer;
use crate::tensor::{Layout, PerAxis};
use crate::{ET_ScalarType as Dtype, Error, Input, Output, TensorView, TensorViewMut};

/// For the scales and the zero points of a window together.
const WINDOW_BYTES: usize = 8192 + 256;
/// Short rows with a scale for each element are joined up to this length, to fill whole vectors.
const JOINED_ROW: usize = 256;

/// Sizes `out` as `input`, and fills it.
pub(super) fn run(
    kernel: &Kernel,
    scaling: &Scaling<'_>,
    input: &TensorView<'_>,
    out: Output<'_>,
) -> Result<(), Error> {
    let (output, out) = (out, &mut TensorViewMut::blank());
    output.resize_into(input.sizes(), out)?;
    if out.is_empty() {
        return Ok(());
    }
    // The driver converts only numbers, so quantized dtypes go by the integers that they hold.
    let input = if input.dtype == kernel.from { input } else { &input.reinterpret(kernel.from)? };
    out.dtype = kernel.to;
    let [reads, writes] = kernel.formula.dtypes();
    let (source, cost) = (Input::from(input).read_as(reads), kernel.cost());
    match scaling.values {
        Values::Single(mut entry) => {
            let pattern = &kernel.uniform(&mut entry);
            by_element([source], [out.write_as(writes)], cost, &|_, [from], [to]| {
                kernel.formula.run(&mut { *pattern }, from, to);
            })
        }
        Values::Tables(scales, zeros) => {
            let mut spans = PerAxis::new();
            list_spans(scaling, &out.layout, &mut spans);
            let (&row, outer) = spans.split_last().expect("there are several blocks");
            let job = Job { kernel, scales, zeros, row, outer };
            by_element([source], [out.write_as(writes)], cost, &|at, [from], [to]| {
                job.run(at, from, to)
            })
        }
    }
}

/// One or more dimensions that act as one: `count` blocks of `block` indices each.
#[derive(Clone, Copy)]
struct Span {
    count: usize,
    block: usize,
    /// How far apart the scales of neighbouring blocks are.
    step: usize,
}

/// The fewest spans that describe `layout`, the outermost in memory first.
#[inline]
fn list_spans(scaling: &Scaling<'_>, layout: &Layout, spans: &mut PerAxis<Span>) {
    let (mut backwards, mut step) = (PerAxis::new(), 1);
    for dim in (0..layout.rank()).rev() {
        let (count, block) = scaling.blocks.cut(dim);
        backwards.push(Span { count, block, step });
        step *= count;
    }
    for dim in layout.memory_order() {
        let Span { count, block, step } = backwards[layout.rank() - 1 - dim];
        match spans.last_mut() {
            _ if count == 1 && block == 1 => {}
            Some(outer) if count == 1 => outer.block *= block,
            Some(outer) if outer.block == 1 && outer.step == step * count => {
                *outer = Span { count: outer.count * count, block, step };
            }
            _ => spans.push(Span { count, block, step }),
        }
    }
}

struct Job<'a> {
    kernel: &'a Kernel,
    scales: &'a TensorView<'a>,
    zeros: Option<&'a TensorView<'a>>,
    row: Span,
    outer: &'a [Span],
}

/// Columns of one row, or all the columns of several rows that have the same scales.
struct Patch {
    /// The scale of the row's first block.
    first: usize,
    column: usize,
    width: usize,
    rows: usize,
}

impl Job<'_> {
    /// Converts the elements from `position` on in the output's memory.
    fn run(&self, mut position: usize, source: &[u8], target: &mut [u8]) {
        let [from, to] = self.kernel.formula.dtypes().map(Dtype::element_size);
        let mut left = source.len() >> from.ilog2();
        let entries = match self.row.block {
            1 => left.min(self.row.count * self.rows_alike()) + Pattern::PADDING,
            // A run that starts and ends inside blocks has two more than its length suggests.
            block => self.row.count.min((left >> block.ilog2()) + 2),
        };
        let needs = 2 * entries * self.kernel.entry_dtype().element_size();
        with_buffer::<WINDOW_BYTES, _>(needs, |window| {
            let (mut source, mut target) = (source, target);
            while left > 0 {
                let patch = self.patch_at(position, left);
                let len = patch.rows * patch.width;
                let (now, later) = target.split_at_mut(len * to);
                self.fill(&patch, window, &source[..len * from], now);
                (source, target) = (&source[len * from..], later);
                (position, left) = (position + len, left - len);
            }
        });
    }

    /// How many neighbouring rows have the same scales.
    #[inline]
    fn rows_alike(&self) -> usize {
        self.outer.last().map_or(1, |span| span.block)
    }

    /// The largest patch that starts at `position` and has at most `most` elements.
    #[inline]
    fn patch_at(&self, position: usize, most: usize) -> Patch {
        let width = self.row.count * self.row.block;
        let (mut index, column) = div_rem(position, width);
        let alike = self.rows_alike() - div_rem(index, self.rows_alike()).1;
        let mut first = 0;
        for span in self.outer.iter().rev() {
            let place;
            (index, place) = div_rem(div_rem(index, span.block).0, span.count);
            first += place * span.step;
        }
        match column {
            0 if most >= alike * width => Patch { first, column, width, rows: alike },
            0 if most >= width => Patch { first, column, width, rows: most / width },
            _ => Patch { first, column, width: most.min(width - column), rows: 1 },
        }
    }

    /// Fills `scales`, and `zeros`, which start as zeros, with a row's entries from `first` on.
    #[inline]
    fn load(&self, first: usize, scales: &mut [u8], zeros: &mut [u8]) {
        let (step, dtype) = (self.row.step, self.kernel.entry_dtype());
        table::read(self.scales, first, step, dtype, scales);
        if let Some(view) = self.zeros {
            table::read(view, first, step, dtype, zeros);
        }
        self.kernel.prepare(scales, zeros);
    }

    /// ```text
    /// for each stretch of the patch's blocks whose scales fit the window:
    ///     load those scales and zero points, and repeat them if they are few and one to an element
    ///     run the kernel over that stretch of every row
    /// ```
    #[inline]
    fn fill(&self, patch: &Patch, window: &mut [u8], source: &[u8], target: &mut [u8]) {
        let Self { kernel, row, .. } = *self;
        let [from, to] = kernel.formula.dtypes().map(Dtype::element_size);
        let size = kernel.entry_dtype().element_size();
        let (scales, zeros) = window.split_at_mut(window.len() / 2);
        let padding = if row.block == 1 { Pattern::PADDING } else { 0 };
        let room = (scales.len() >> size.ilog2()) - padding;
        let (mut block, mut phase) = div_rem(patch.column, row.block);
        let end = match patch.width == row.count * row.block {
            true => row.count,
            false => div_rem(patch.column + patch.width - 1, row.block).0 + 1,
        };
        let mut done = 0;
        while block < end {
            let mut count = room.min(end - block);
            let width = (count * row.block - phase).min(patch.width - done);
            let (first, bytes) = (patch.first + block * row.step, count * size);
            self.load(first, &mut scales[..bytes], &mut zeros[..bytes]);
            block += count;

            // Rows that fit the window are one run, along which the pattern repeats.
            let (runs, len) = match width == patch.width {
                true => (1, patch.rows * width),
                false => (patch.rows, width),
            };
            let pattern = if row.block == 1 {
                while count < len.min(JOINED_ROW) && 2 * count <= room {
                    scales.copy_within(..count * size, count * size);
                    zeros.copy_within(..count * size, count * size);
                    count *= 2;
                }
                Pattern::of_elements(scales, zeros, count)
            } else {
                Pattern::of_blocks(&scales[..bytes], &zeros[..bytes], row.block, phase)
            };
            for start in (0..runs).map(|run| run * patch.width + done) {
                let source = &source[start * from..][..len * from];
                kernel.formula.run(&mut { pattern }, source, &mut target[start * to..][..len * to]);
            }
            (done, phase) = (done + width, 0);
        }
    }
}
