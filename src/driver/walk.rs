//! Walking all operands tile by tile, with those that need it passing through the stack.

use core::array::from_fn;
use core::iter::zip;
use core::mem::take;

use super::operand::{Sink, Source};
use super::port::{Port, Tile};
use crate::kernels::{IS_MICROCONTROLLER, with_buffer};
use crate::tensor::axes::Axis;
use crate::tensor::{Layout, Memory};
use crate::threads::{self, Units};

/// For a tile of every operand that is staged.
const STAGE_BYTES: usize = 24 << 10;
/// So much of that stays in the first cache, with the tiles of the other operands.
const CACHED_BYTES: usize = 16 << 10;
/// In its place on a small stack, for two operands: `CELL_STEP` elements of any dtype.
const SMALL_STAGE_BYTES: usize = 1024;
/// The most that one operand takes of that, unless a whole row needs more.
const TILE_BYTES: usize = 8192;
/// Threads share a single row in multiples of this many elements, and so never a cache line.
const SHARE: usize = 1024;

/// Turns runs of the inputs into runs of the outputs. Its first argument is the place of their first
/// element in the walk. Runs come in any order, and on any thread.
pub(crate) type Body<'a, const N: usize, const M: usize> =
    &'a (dyn Fn(usize, [&[u8]; N], [&mut [u8]; M]) + Sync);

/// The indices of an operation as a matrix. Each list of dimensions starts with the outermost.
pub(super) struct Space<'a> {
    pub sizes: &'a [usize],
    pub row_dims: &'a [usize],
    pub column_dims: &'a [usize],
}

impl Space<'_> {
    /// All its rows and columns.
    #[inline]
    pub fn whole(&self) -> Tile {
        let count = |dims: &[usize]| dims.iter().map(|&dim| self.sizes[dim]).product();
        Tile { rows: 0..count(self.row_dims), columns: 0..count(self.column_dims) }
    }

    /// Lays out the blank `port` of a tensor that broadcasts to these sizes.
    #[inline(never)]
    pub fn lay_out(&self, port: &mut Port, layout: &Layout) {
        let axis = |&dim: &usize| Axis {
            size: self.sizes[dim],
            strides: [layout.broadcast_stride(self.sizes.len(), dim)],
        };
        port.lay_out(self.row_dims.iter().map(axis), self.column_dims.iter().map(axis));
    }
}

/// An input on its way to the body.
pub(super) struct Feed<'a> {
    pub port: Port,
    pub memory: Memory<'a>,
    pub origin: isize,
    /// The output whose very elements these are, and through which they are read.
    pub alias: Option<usize>,
}

impl<'a> Feed<'a> {
    #[inline(always)]
    pub fn blank(source: &'a Source<'_>) -> Self {
        let (memory, origin) = source.memory();
        Self { port: Port::blank(source.conversion), memory, origin, alias: None }
    }

    /// A tile that is a run of the body's dtype.
    #[inline(always)]
    pub fn run(&self, tile: &Tile) -> &'a [u8] {
        let [size, _] = self.port.conversion.sizes();
        self.memory.run((self.origin + self.port.offset(tile)) * size as isize, tile.len() * size)
    }
}

/// The part of an output that one thread writes.
pub(super) struct Drain<'a> {
    pub port: &'a Port,
    pub data: &'a mut [u8],
    /// Where the matrix starts, counted from `data`: before it, for all but the first thread.
    pub origin: isize,
}

impl Drain<'_> {
    /// A tile that is a run of the body's dtype.
    #[inline(always)]
    pub fn run(&mut self, tile: &Tile) -> &mut [u8] {
        let [size, _] = self.port.conversion.sizes();
        let start = (self.origin + self.port.offset(tile)) as usize;
        &mut self.data[start * size..][..tile.len() * size]
    }
}

/// Calls `work` with parts of `whole`, on the pool's threads if it `cost`s enough. A single row is
/// cut only if `cuts_rows`. Each part gets a stretch of every output, so these must be flat.
#[inline(always)]
pub(super) fn share<const M: usize>(
    whole: &Tile,
    cuts_rows: bool,
    cost: usize,
    ports: &[Port; M],
    sinks: [Sink<'_>; M],
    work: impl Fn(&Tile, [Drain<'_>; M]) + Sync,
) {
    let cost = if ports.iter().all(|port| port.is_flat) { cost } else { 0 };
    let by_columns = cuts_rows && whole.rows.len() == 1;
    let units = if by_columns { whole.columns.len().div_ceil(SHARE) } else { whole.rows.len() };
    let elements = ports.each_ref().map(|port| if by_columns { SHARE } else { port.width });
    let mut sinks = sinks.into_iter();
    let outputs = from_fn::<_, M, _>(|out| {
        let sink = sinks.next().expect("there is one for each port");
        Units { data: sink.data, unit: elements[out] * sink.conversion.sizes()[1] }
    });
    threads::split(units, cost, outputs, |units, mut parts| {
        let drains = from_fn(|out| Drain {
            port: &ports[out],
            data: take(&mut parts[out]),
            origin: -((units.start * elements[out]) as isize),
        });
        let part = match by_columns {
            true => Tile::line(0, units.start * SHARE..whole.columns.end.min(units.end * SHARE)),
            false => Tile { rows: units, columns: whole.columns.clone() },
        };
        work(&part, drains);
    });
}

/// Which operands pass through the stage, and in what tiles.
pub(super) struct Walk<'a, const N: usize, const M: usize> {
    feeds: &'a [Feed<'a>; N],
    /// The bytes that an element of each takes on the stage: none if it is used where it lies.
    staged_inputs: [usize; N],
    staged_outputs: [usize; M],
    /// Whether an operand that is used where it lies has gaps between its rows.
    has_gaps: bool,
}

impl<'a, const N: usize, const M: usize> Walk<'a, N, M> {
    const IS_SMALL: bool = IS_MICROCONTROLLER && N + M <= 2;

    /// With `takes_lines`, a call for each row is preferred to staging rows that are not adjacent.
    #[inline(always)]
    pub fn new(feeds: &'a [Feed<'a>; N], outputs: &[Port; M], takes_lines: bool) -> Self {
        let mut has_gaps = false;
        let mut staged = |port: &Port, is_alias: bool, side: usize| {
            let fits = port.is_flat || (takes_lines && port.has_lines);
            if fits && port.keeps_bytes() && !is_alias {
                has_gaps |= !port.is_flat;
                0
            } else {
                port.conversion.sizes()[side]
            }
        };
        let staged_inputs = from_fn(|i| staged(&feeds[i].port, feeds[i].alias.is_some(), 1));
        let staged_outputs = from_fn(|out| staged(&outputs[out], false, 0));
        Self { feeds, staged_inputs, staged_outputs, has_gaps }
    }

    /// The elements of a tile of the best size, and of the largest, if any operand is staged.
    #[inline(always)]
    pub fn room(&self) -> Option<[usize; 2]> {
        let sizes = || self.staged_inputs.iter().chain(&self.staged_outputs);
        let stage = if Self::IS_SMALL { SMALL_STAGE_BYTES } else { STAGE_BYTES };
        let cells = |bytes: usize| Some(bytes.checked_div(sizes().sum())? / CELL_STEP * CELL_STEP);
        let best = cells(stage.min(CACHED_BYTES))?.min(TILE_BYTES >> sizes().max()?.ilog2());
        Some([best, cells(stage)?])
    }

    /// Runs `body` over `part`, in tiles of `shape`, and a row at a time if `by_row` or it must.
    ///
    /// ```text
    /// for each tile:
    ///     read each staged input, unless the stage has those elements from the tile before
    ///     call the body, once or for each row
    ///     write each staged output
    /// ```
    #[inline(always)]
    pub fn run(
        &self,
        part: &Tile,
        shape: [usize; 2],
        by_row: bool,
        mut drains: [Drain<'_>; M],
        body: impl Fn(usize, [&[u8]; N], [&mut [u8]; M]),
    ) {
        let width = drains[0].port.width;
        let shape = [shape[0].min(part.rows.len()), shape[1].min(part.columns.len())];
        let has_singles = self.feeds.iter().any(|feed| feed.port.width < width);
        let by_row = by_row || has_singles || self.has_gaps || shape[1] < width;
        let cells = (shape[0] * shape[1]).next_multiple_of(CELL_STEP);
        let bytes = self.staged_inputs.iter().chain(&self.staged_outputs).sum::<usize>();
        let work = |mut stage: &mut [u8]| {
            let mut carve = |size| stage.split_off_mut(..cells * size).expect("the tile fits");
            let inputs: [_; N] = self.staged_inputs.map(&mut carve);
            let mut outputs: [_; M] = self.staged_outputs.map(&mut carve);
            let mut held = [None; N];
            for tile in part.split(shape) {
                for i in (0..N).filter(|&i| self.staged_inputs[i] > 0) {
                    let Feed { port, memory, origin, alias } = &self.feeds[i];
                    let tile = port.clip(&tile);
                    // The first tile with these elements is the largest, but its pitch may differ.
                    let pitch = if shape[0] > 1 { tile.columns.len() } else { 0 };
                    let identity = Some((port.identify(&tile), pitch));
                    if let Some(out) = alias.map(|out| &drains[out]) {
                        port.read(Memory::new(out.data), out.origin, &tile, inputs[i]);
                    } else if core::mem::replace(&mut held[i], identity) != identity {
                        port.read(*memory, *origin, &tile, inputs[i]);
                    }
                }

                let rows = if by_row { 1 } else { tile.rows.len() };
                let mut skipped = 0;
                while skipped < tile.rows.len() {
                    let first = tile.rows.start + skipped;
                    let run = Tile { rows: first..first + rows, columns: tile.columns.clone() };
                    let place = |run: &Tile, size: usize| {
                        let start = skipped * run.columns.len() * size;
                        start..start + run.len() * size
                    };
                    let mut sources: [&[u8]; N] = [&[]; N];
                    for (i, source) in sources.iter_mut().enumerate() {
                        let run = self.feeds[i].port.clip(&run);
                        *source = match self.staged_inputs[i] {
                            0 => self.feeds[i].run(&run),
                            size => &inputs[i][place(&run, size)],
                        };
                    }
                    let mut targets: [&mut [u8]; M] = from_fn(|_| Default::default());
                    for (out, (drain, stage)) in zip(&mut drains, &mut outputs).enumerate() {
                        let run = drain.port.clip(&run);
                        targets[out] = match self.staged_outputs[out] {
                            0 => drain.run(&run),
                            size => &mut stage[place(&run, size)],
                        };
                    }
                    body(first * width + tile.columns.start, sources, targets);
                    skipped += rows;
                }

                for (drain, stage) in zip(&mut drains, &outputs).filter(|(_, s)| !s.is_empty()) {
                    drain.port.write(stage, &drain.port.clip(&tile), drain.data, drain.origin);
                }
            }
        };
        match Self::IS_SMALL {
            true => with_buffer::<SMALL_STAGE_BYTES, _>(cells * bytes, work),
            false => with_buffer::<STAGE_BYTES, _>(cells * bytes, work),
        }
    }
}

/// Each operand has room for a multiple of so many elements, which keeps the next one aligned.
const CELL_STEP: usize = 32;
