//! Feeding an elementwise kernel adjacent elements, whatever the two layouts are.

use core::iter::zip;

use crate::kernels::transpose::{Plane, pick};
use crate::kernels::with_buffer;
use crate::tensor::Memory;
use crate::tensor::axes::{Axis, Offsets, merge};
use crate::threads::{self, Units};
use crate::{TensorView, TensorViewMut};

/// Turns a run of input elements into as many output elements. Its first argument is where the run
/// starts in the output's memory, in elements. Runs can be cut anywhere, and come in any order.
pub(crate) type Kernel<'a> = &'a (dyn Fn(usize, &[u8], &mut [u8]) + Sync);

/// The input is gathered in tiles of this size, which with their output stay in the first cache.
const TILE_BYTES: usize = 8192;
/// Runs this long are worth a call of their own.
const LONG_RUN_BYTES: usize = 128;
/// Up to this many elements are moved one by one, sooner than a plan could be made.
pub(crate) const FEW: usize = 16;
/// Threads share a run in multiples of this many elements, and so never a cache line.
const SHARE: usize = 1024;

/// Sets each element of `out` from the one of `input` at the same index. With no `kernel`, copies.
///
/// Both have the same sizes. `cost` is the kernel's work for an element, in bytes copied or what
/// takes as long.
#[inline]
pub(crate) fn map(
    input: &TensorView<'_>,
    out: &mut TensorViewMut<'_>,
    cost: usize,
    kernel: Option<Kernel<'_>>,
) {
    let len = out.len();
    if len == 0 {
        return;
    }
    let sizes = [input.dtype.element_size(), out.dtype.element_size()];
    let job = Job { input, sizes, kernel };
    let cost = len.saturating_mul(cost);
    if !input.layout.matches(&out.layout) {
        return if len <= FEW { job.rearrange_few(out) } else { job.rearrange(out, cost) };
    }
    let shares = Units { data: out.data, unit: SHARE * sizes[1] };
    threads::split(len.div_ceil(SHARE), cost, [shares], |shares, [target]| {
        let (start, end) = (shares.start * SHARE, len.min(shares.end * SHARE));
        if input.memory.is_empty() {
            job.in_place(start, target);
        } else {
            job.run(start, input.bytes(start as isize, end - start), target);
        }
    });
}

/// [`map`] for one to [`FEW`] elements of `size` bytes, over the `axes` of the input and the output.
#[inline(always)]
pub(crate) fn map_few(
    source: Memory<'_>,
    origin: isize,
    size: usize,
    axes: impl Iterator<Item = Axis<2>>,
    target: &mut [u8],
    kernel: Option<Kernel<'_>>,
) {
    // Where each element is on both sides. Each axis repeats the list so far.
    let (mut places, mut known) = ([[0; 2]; FEW], 1);
    places[0][0] = origin;
    for axis in axes {
        for index in known..known * axis.size {
            places[index % FEW] = axis.advance(places[(index - known) % FEW], 1);
        }
        known *= axis.size;
    }
    match kernel {
        None => pick(source, &places[..known], size, target),
        Some(kernel) => with_buffer::<{ FEW * 16 }, _>(0, |buffer| {
            pick(source, &places[..known], size, buffer);
            kernel(0, &buffer[..known * size], target);
        }),
    }
}

struct Job<'a> {
    input: &'a TensorView<'a>,
    /// The bytes of an element of the input, and of the output.
    sizes: [usize; 2],
    kernel: Option<Kernel<'a>>,
}

impl Job<'_> {
    #[inline]
    fn run(&self, position: usize, source: &[u8], target: &mut [u8]) {
        match self.kernel {
            Some(kernel) => kernel(position, source, target),
            None => target.copy_from_slice(source),
        }
    }

    #[inline(never)]
    fn in_place(&self, start: usize, target: &mut [u8]) {
        let Some(kernel) = self.kernel else { return };
        with_buffer::<TILE_BYTES, _>(target.len(), |buffer| {
            let count = buffer.len() / self.sizes[1];
            for (index, part) in target.chunks_mut(buffer.len()).enumerate() {
                let source = &mut buffer[..part.len()];
                source.copy_from_slice(part);
                kernel(start + index * count, source, part);
            }
        });
    }

    #[inline(never)]
    fn rearrange_few(&self, out: &mut TensorViewMut<'_>) {
        let axes = zip(zip(out.layout.sizes(), self.input.strides()), out.layout.strides());
        let axes = axes.map(|((&size, &from), &to)| Axis { size, strides: [from, to] });
        map_few(self.input.memory, self.input.origin, self.sizes[0], axes, out.data, self.kernel);
    }

    #[inline(never)]
    fn rearrange(&self, out: &mut TensorViewMut<'_>, cost: usize) {
        let order = out.layout.memory_order();
        let axes = merge(order.iter().map(|&dim| usize::from(dim)).map(|dim| Axis {
            size: out.sizes()[dim],
            strides: [self.input.strides()[dim], out.strides()[dim]],
        }));
        // Threads share the outermost axis, which gives each one stretch of the output.
        let outermost = axes[0];
        let unit = outermost.strides[1] as usize;
        let slabs = Units { data: out.data, unit: unit * self.sizes[1] };
        threads::split(outermost.size, cost, [slabs], |slabs, [target]| {
            let mut axes = axes;
            axes[0].size = slabs.len();
            let [origin, position] = outermost.advance([0, 0], slabs.start);
            let mut part = Part { job: self, position: position as usize, target };

            let run = match axes.last() {
                Some(&Axis { size, strides: [1, _] }) => axes.pop().map_or(1, |_| size),
                _ => 1,
            };
            let long = run * self.sizes[0] >= LONG_RUN_BYTES;
            if (long && self.kernel.is_some()) || axes.is_empty() {
                for [from, to] in Offsets::new(&*axes, [origin, 0]) {
                    part.emit(self.input.bytes(from, run), to as usize, run);
                }
                return;
            }
            // Rows of the plane are adjacent in the output, and its columns nearly so in the input.
            let across = axes.pop().unwrap_or(Axis::SINGLE);
            let nearest =
                (0..axes.len()).rev().min_by_key(|&axis| axes[axis].strides[0].unsigned_abs());
            let down = nearest.map_or(Axis::SINGLE, |axis| axes.remove(axis));
            part.planes(Offsets::new(&*axes, [origin, 0]), down, across, run);
        });
    }
}

/// A stretch of the output, from the element at `position` on.
struct Part<'a> {
    job: &'a Job<'a>,
    position: usize,
    target: &'a mut [u8],
}

impl Part<'_> {
    #[inline]
    fn emit(&mut self, source: &[u8], offset: usize, len: usize) {
        let size = self.job.sizes[1];
        self.job.run(
            self.position + offset,
            source,
            &mut self.target[offset * size..][..len * size],
        );
    }

    /// Fills a plane of runs at each of `corners`, a tile at a time.
    #[inline]
    fn planes(
        &mut self,
        corners: Offsets<&[Axis<2>], 2>,
        down: Axis<2>,
        across: Axis<2>,
        run: usize,
    ) {
        let (input, size, copies) = (self.job.input, self.job.sizes[0], self.job.kernel.is_none());
        let cell = run * size;
        let (tile_rows, tile_columns) = tile_shape(down.size, across.size, cell, copies);
        let pitch = down.strides[1] as usize;
        let needs = if copies { 0 } else { tile_rows * tile_columns * cell };
        with_buffer::<TILE_BYTES, _>(needs, |buffer| {
            for corner in corners {
                for row in steps(down.size, tile_rows) {
                    for column in steps(across.size, tile_columns) {
                        let [from, to] = across.advance(down.advance(corner, row), column);
                        let (start, to) = ((input.origin + from) * size as isize, to as usize);
                        let columns = tile_columns.min(across.size - column);
                        let plane = Plane {
                            cell,
                            rows: tile_rows.min(down.size - row),
                            columns,
                            row_step: down.strides[0] * size as isize,
                            column_step: across.strides[0] * size as isize,
                            target_step: if copies { pitch * size } else { columns * cell },
                        };
                        if copies {
                            plane.gather(input.memory, start, &mut self.target[to * size..]);
                            continue;
                        }
                        plane.gather(input.memory, start, buffer);
                        let width = columns * run;
                        let (lines, len) = if width == pitch {
                            (1, plane.rows * width)
                        } else {
                            (plane.rows, width)
                        };
                        for line in 0..lines {
                            self.emit(
                                &buffer[line * len * size..][..len * size],
                                to + line * pitch,
                                len,
                            );
                        }
                    }
                }
            }
        });
    }
}

/// `(0..end).step_by(step)`, without the division that it starts with.
#[inline]
fn steps(end: usize, step: usize) -> impl Iterator<Item = usize> {
    core::iter::successors(Some(0), move |at| Some(at + step)).take_while(move |&at| at < end)
}

/// The rows and columns of a tile: whole cache lines both ways, where the plane has them.
/// A copy needs no buffer, and so takes whole rows.
#[inline]
fn tile_shape(rows: usize, columns: usize, cell: usize, copies: bool) -> (usize, usize) {
    if rows * columns * cell <= TILE_BYTES || cell >= LONG_RUN_BYTES {
        return (rows, columns);
    }
    let cells = TILE_BYTES / cell;
    let fit = |size: usize, room: usize| if size <= room { size } else { 1 << room.ilog2() };
    let band = fit(rows, (LONG_RUN_BYTES / cell).clamp(4, 64));
    let tile_columns = if copies { columns } else { fit(columns, cells / band) };
    (fit(rows, band.max(cells / tile_columns)), tile_columns)
}
