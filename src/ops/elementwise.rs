//! Feeding an elementwise kernel adjacent elements, whatever the two layouts are.

use core::iter::zip;

use crate::kernels::convert::has_stray_bools;
use crate::kernels::transpose::{Plane, pick};
use crate::kernels::with_buffer;
use crate::tensor::axes::{Axis, Offsets};
use crate::tensor::{Memory, PerAxis};
use crate::threads::{self, Units};
use crate::{ET_ScalarType, TensorView, TensorViewMut};

/// Turns a run of input elements into as many output elements. Its first argument is where the run
/// starts in the output's memory, in elements. Runs can be cut anywhere, and come in any order.
pub(crate) type Kernel<'a> = &'a (dyn Fn(usize, &[u8], &mut [u8]) + Sync);

/// The input is gathered in tiles of this size, which with their output stay in the first cache.
const TILE_BYTES: usize = 8192;
/// Runs this long are worth a call of their own.
const LONG_RUN_BYTES: usize = 128;
/// Up to this many elements are moved one by one, sooner than a plan could be made.
pub(crate) const FEW: usize = 16;
/// No kernel costs enough for threads to help with this many.
pub(crate) const ONE_THREAD: usize = 4096;
/// Threads share a run in multiples of this many elements, and so never a cache line.
const SHARE: usize = 1024;

/// Sets each element of `out` from the one of `input` at the same index. With no `kernel`, copies.
///
/// Both have the same sizes. `cost` gives the kernel's work for an element, in bytes copied or what
/// takes as long.
#[inline(always)]
pub(crate) fn map(
    input: &TensorView<'_>,
    out: &mut TensorViewMut<'_>,
    cost: impl FnOnce() -> usize,
    kernel: Option<Kernel<'_>>,
) {
    let is_one_run = input.is_contiguous() && out.is_contiguous() && !input.memory.is_empty();
    if is_one_run && out.len() <= ONE_THREAD {
        return run(kernel, 0, input.bytes(0, out.len()), out.data);
    }
    let sizes = [input.dtype.element_size(), out.dtype.element_size()];
    Job { input, sizes, kernel }.run_any(out, cost());
}

#[inline(always)]
fn run(kernel: Option<Kernel<'_>>, position: usize, source: &[u8], target: &mut [u8]) {
    match kernel {
        Some(kernel) => kernel(position, source, target),
        None => target.copy_from_slice(source),
    }
}

/// Copies one to [`FEW`] elements of `size` bytes, over the `axes` of the source and the target.
#[inline(always)]
pub(crate) fn pick_few(
    source: Memory<'_>,
    origin: isize,
    axes: impl Iterator<Item = Axis<2>>,
    size: usize,
    target: &mut [u8],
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
    pick(source, &places[..known], size, target);
}

/// Leaves only zeros and ones in a `Bool` output into which the bytes of `input` were copied.
#[inline]
pub(crate) fn mend_bools(input: &TensorView<'_>, out: &mut TensorViewMut<'_>) {
    if out.dtype == ET_ScalarType::Bool {
        // Looking is quicker than writing, and the smaller tensor is quicker still.
        let smaller = input.as_bytes().filter(|bytes| bytes.len() < out.len());
        if has_stray_bools(smaller.unwrap_or(out.data)) {
            out.normalize_bools();
        }
    }
}

struct Job<'a> {
    input: &'a TensorView<'a>,
    /// The bytes of an element of the input, and of the output.
    sizes: [usize; 2],
    kernel: Option<Kernel<'a>>,
}

impl Job<'_> {
    #[inline(never)]
    fn run_any(&self, out: &mut TensorViewMut<'_>, cost: usize) {
        let (input, len, cost) = (self.input, out.len(), out.len().saturating_mul(cost));
        if len == 0 {
            return;
        } else if !input.layout.matches(&out.layout) {
            return if len <= FEW { self.rearrange_few(out) } else { self.rearrange(out, cost) };
        }
        let shares = Units { data: out.data, unit: SHARE * self.sizes[1] };
        threads::split(len.div_ceil(SHARE), cost, [shares], |shares, [target]| {
            let (start, end) = (shares.start * SHARE, len.min(shares.end * SHARE));
            if input.memory.is_empty() {
                self.in_place(start, target);
            } else {
                run(self.kernel, start, input.bytes(start as isize, end - start), target);
            }
        });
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
        let (input, size, len) = (self.input, self.sizes[0], out.len());
        let axes = zip(zip(out.layout.sizes(), input.strides()), out.layout.strides());
        let axes = axes.map(|((&size, &from), &to)| Axis { size, strides: [from, to] });
        with_buffer::<{ FEW * 16 }, _>(0, |buffer| {
            pick_few(input.memory, input.origin, axes, size, buffer);
            run(self.kernel, 0, &buffer[..len * size], out.data);
        });
    }

    #[inline(never)]
    fn rearrange(&self, out: &mut TensorViewMut<'_>, cost: usize) {
        let mut axes = PerAxis::new();
        for dim in out.layout.memory_order() {
            let strides = [self.input.strides()[dim], out.strides()[dim]];
            axes.push_merged(Axis { size: out.sizes()[dim], strides });
        }
        // Threads share the outermost axis, which gives each one stretch of the output.
        let (&outermost, inner) = axes.split_first().expect("there are several elements");
        let unit = outermost.strides[1] as usize;
        let has_small_slabs = inner.len() > 1 && unit * self.sizes[0] <= TILE_BYTES / 4;
        let slabs = Units { data: out.data, unit: unit * self.sizes[1] };
        threads::split(outermost.size, cost, [slabs], |slabs, [target]| {
            let [origin, position] = outermost.advance([0, 0], slabs.start);
            let mut part = Part { job: self, position: position as usize, target };
            let slabs = Axis { size: slabs.len(), ..outermost };
            if has_small_slabs && self.kernel.is_some() {
                part.fill_in_batches(slabs, inner, origin);
            } else {
                part.fill(slabs, inner, origin);
            }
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
        run(
            self.job.kernel,
            self.position + offset,
            source,
            &mut self.target[offset * size..][..len * size],
        );
    }

    /// Fills it from the input's `origin` on, along `slabs` and the axes inside them.
    #[inline(never)]
    fn fill(&mut self, slabs: Axis<2>, inner: &[Axis<2>], origin: isize) {
        let mut axes = PerAxis::new();
        axes.push(slabs);
        inner.iter().for_each(|&axis| axes.push(axis));
        let run = axes.pop_run();
        let long = run * self.job.sizes[0] >= LONG_RUN_BYTES;
        if (long && self.job.kernel.is_some()) || axes.is_empty() {
            for [from, to] in Offsets::new(&*axes, [origin, 0]) {
                self.emit(self.job.input.bytes(from, run), to as usize, run);
            }
            return;
        }
        // Rows of the plane are adjacent in the output, and its columns nearly so in the input.
        let across = axes.pop().unwrap_or(Axis::SINGLE);
        let down = axes.take_partner(across.size * run);
        self.planes(Offsets::new(&*axes, [origin, 0]), down, across, run);
    }

    /// [`Self::fill`] for small slabs, many of which are gathered for each call of the kernel.
    #[inline(never)]
    fn fill_in_batches(&mut self, slabs: Axis<2>, inner: &[Axis<2>], origin: isize) {
        let (size, unit) = (self.job.sizes[0], slabs.strides[1] as usize);
        let copy = &Job { sizes: [size; 2], kernel: None, ..*self.job };
        with_buffer::<TILE_BYTES, _>(slabs.size.saturating_mul(unit * size), |buffer| {
            let batch = buffer.len() / (unit * size);
            for first in steps(slabs.size, batch) {
                let ([from, to], count) =
                    (slabs.advance([origin, 0], first), batch.min(slabs.size - first));
                let target = &mut buffer[..count * unit * size];
                Part { job: copy, position: 0, target }.fill(
                    Axis { size: count, ..slabs },
                    inner,
                    from,
                );
                self.emit(target, to as usize, count * unit);
            }
        });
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
