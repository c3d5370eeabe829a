//! Resizing `u8` as bytes, two pixels to a multiplication. It gives what [`resize`](super::resize)'s
//! general loops do, for filters whose pixels the stack holds.
//!
//! ```text
//! for each tall tile of the output, in each plane or group of interleaved channels:
//!     for each band of sixteen rows of the input:
//!         transpose it, so that each row has a lane, and weigh its columns
//!         transpose the results back, and weigh the rows for each result that has all of its own
//! ```

use core::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};

use super::taps::{Table, Taps};
use crate::driver::{Reader, Tile, Writer};
use crate::kernels::convert::Conversion;
use crate::kernels::plane::Plane;
use crate::kernels::signal::bytes::{MOST_ELEMENTS, Target, Vector, pair_up, weigh_pairs};
use crate::kernels::{IS_MICROCONTROLLER, with_zeros};
use crate::ops::lines::along;
use crate::ops::slabs::Slab;
use crate::simd::LANES;
use crate::tensor::Memory;
use crate::tensor::axes::{Axis, steps};
use crate::{ET_ScalarType as Dtype, TensorView};

const VECTOR: usize = size_of::<Vector>();
/// The words of a row that are at hand at once, and the vectors of pairs in each direction.
const WORDS: usize = 64;
const PAIRS_ACROSS: usize = 144;
const PAIRS_DOWN: usize = 256;
/// Each block of rows works out the weights across anew, so the table down is the larger.
const TABLE_DOWN: usize = 8 << 10;
const TABLE_ACROSS: usize = 3 << 10;
const BUFFER_BYTES: usize =
    (2 * WORDS + PAIRS_ACROSS + PAIRS_DOWN) * VECTOR + TABLE_DOWN + TABLE_ACROSS;

/// The pairs of pixels that one result has, and a band.
fn pairs_held(taps: &Taps<f64>) -> usize {
    taps.most / 2 + 1 + LANES / 2
}

pub(super) fn fits(down: &Taps<f64>, across: &Taps<f64>) -> bool {
    !IS_MICROCONTROLLER
        && pairs_held(down) <= PAIRS_DOWN / MOST_ELEMENTS
        && pairs_held(across) <= PAIRS_ACROSS
}

#[inline(never)]
pub(super) fn fill(
    input: &TensorView<'_>,
    [down, across]: [&Taps<f64>; 2],
    slab: &Slab<'_>,
    data: &mut [u8],
) {
    with_zeros::<BUFFER_BYTES, _>(BUFFER_BYTES, |buffer| {
        let (tables, vectors) = buffer.split_at_mut(TABLE_DOWN + TABLE_ACROSS);
        let (first, second) = tables.split_at_mut(TABLE_DOWN);
        let mut vectors: &mut [Vector] = cast_slice_mut(vectors);
        let mut take = |len| vectors.split_off_mut(..len).expect("the buffer has them all");
        let mut part = Part {
            down: Table::new(down, 2, first),
            across: Table::new(across, 2, second),
            pairs_down: take(PAIRS_DOWN),
            pairs_across: take(PAIRS_ACROSS),
            words: take(WORDS),
            upright: take(WORDS),
        };
        part.fill(input, slab, data);
    });
}

/// One thread's tables and buffers.
struct Part<'a> {
    down: Table<'a, f64, i16>,
    across: Table<'a, f64, i16>,
    pairs_down: &'a mut [Vector],
    pairs_across: &'a mut [Vector],
    /// What has just been transposed, or rows on their way to the output.
    words: &'a mut [Vector],
    /// The results of a band, with a lane for each row.
    upright: &'a mut [Vector],
}

/// A plane of the input, or some interleaved ones.
struct Source<'a> {
    input: &'a TensorView<'a>,
    reader: Reader<'a>,
    corner: isize,
    elements: usize,
    has_runs: bool,
}

impl Part<'_> {
    fn fill(&mut self, input: &TensorView<'_>, slab: &Slab<'_>, data: &mut [u8]) {
        let (from, to, copy) =
            (&input.layout, slab.layout, Conversion::new(Dtype::Byte, Dtype::Byte));
        let most = (PAIRS_ACROSS / pairs_held(self.across.taps)).min(MOST_ELEMENTS);
        let group = if from.strides()[1] == 1 { slab.indices(1).len().min(most) } else { 1 };
        let vectors = (PAIRS_DOWN / MOST_ELEMENTS / pairs_held(self.down.taps)).min(WORDS / LANES);
        let whole = Tile { rows: slab.indices(2), columns: slab.indices(3) };
        let width = self.across.room().min(vectors * VECTOR / group);
        for Tile { rows, columns } in whole.split([self.down.room(), width]) {
            self.down.fill(rows.clone());
            self.across.fill(columns.clone());
            for (image, channels) in slab.indices(0).flat_map(|image| {
                steps(slab.indices(1), group).map(move |channels| (image, channels))
            }) {
                let elements = channels.len();
                let [(corner, read), (target, written)] = [from, to].map(|layout| {
                    let strides = layout.strides();
                    let corner = image as isize * strides[0] + channels.start as isize * strides[1];
                    (corner, [along(layout, 3), Axis { size: elements, strides: [strides[1]] }])
                });
                let reader = Reader::matrix(input, corner, &[along(from, 2)], &read, copy);
                let has_runs = from.strides()[3] == elements as isize;
                let source = Source { input, reader, corner, elements, has_runs };
                let origin = slab.origin() + target;
                let mut writer = Writer::matrix(data, origin, &[along(to, 2)], &written, copy);
                let columns = columns.start * elements..columns.end * elements;
                self.fill_tile(&source, &Tile { rows: rows.clone(), columns }, &mut writer);
            }
        }
    }

    /// Each vector's worth of a row is a line of its own, whose pixels have four elements.
    fn fill_tile(&mut self, source: &Source<'_>, tile: &Tile, writer: &mut Writer<'_>) {
        let (vectors, bytes) = (tile.columns.len().div_ceil(VECTOR), tile.columns.len());
        let (room, mut held, mut slot) = (PAIRS_DOWN / vectors, 0..0, 0);
        while slot < tile.rows.len() {
            let ready = self.down.ready(slot, held.end).min(LANES);
            if ready == 0 {
                let kept = keep(&mut held, self.down.start(slot), MOST_ELEMENTS);
                self.weigh_band(source, held.end);
                for (vector, pairs) in self.pairs_down.chunks_mut(room).take(vectors).enumerate() {
                    let words = &mut self.words[..LANES];
                    let square = Memory::new(cast_slice(&self.upright[vector * LANES..]));
                    transpose((square, 0, VECTOR as isize), words);
                    pairs.copy_within(kept.clone(), 0);
                    pair_up(MOST_ELEMENTS, words, &mut pairs[kept.len()..]);
                }
                held.end += LANES;
                continue;
            }
            for (vector, pairs) in self.pairs_down.chunks(room).take(vectors).enumerate() {
                let target =
                    &mut Target { words: &mut self.words[vector..], step: vectors, done: 0 };
                let results = self.down.results(slot..slot + ready);
                weigh_pairs(MOST_ELEMENTS, results, (pairs, held.start), target);
            }
            let (stage, pitch): (&mut [u8], _) = (cast_slice_mut(self.words), vectors * VECTOR);
            for row in (1..ready).filter(|_| bytes < pitch) {
                stage.copy_within(row * pitch..row * pitch + bytes, row * bytes);
            }
            let rows = tile.rows.start + slot..tile.rows.start + slot + ready;
            writer.write_tile(&Tile { rows, columns: tile.columns.clone() }, stage);
            slot += ready;
        }
    }

    /// Fills `upright` for the rows from `top` on. Lanes that have no row get anything.
    fn weigh_band(&mut self, source: &Source<'_>, top: usize) {
        let Source { input, elements, .. } = *source;
        let (rows, width) = (top..input.sizes()[2].min(top + LANES), input.sizes()[3]);
        let (count, end) = (self.across.results.len(), self.across.reach().end);
        let (mut slot, mut held) = (0, 0..0);
        let mut target = Target { words: self.upright, step: 1, done: 0 };
        while slot < count {
            let kept = keep(&mut held, self.across.start(slot), elements);
            // Four pixels are as many words as a pixel has elements, and twice as many pairs.
            let room = ((PAIRS_ACROSS - kept.len()) / 2).min(WORDS) / elements;
            let fours = room.min((end - held.end).div_ceil(4).max(1));
            let (pixels, words) =
                (held.end..held.end + 4 * fours, &mut self.words[..fours * elements]);
            let columns = pixels.start * elements..pixels.end.min(width) * elements;
            self.pairs_across.copy_within(kept.clone(), 0);
            let free = &mut self.pairs_across[kept.len()..];
            if source.has_runs && rows.len() == LANES && pixels.end <= width {
                let step = input.strides()[2];
                let start =
                    input.origin + source.corner + top as isize * step + columns.start as isize;
                let (last, len) = (start + (LANES as isize - 1) * step, columns.len());
                // Only the band is lent, or the transpose would ask ahead for memory that is at hand.
                let band =
                    input.memory.narrow(start.min(last) as usize, start.abs_diff(last) + len);
                transpose((band, start - start.min(last), step), words);
            } else if !columns.is_empty() && !rows.is_empty() {
                let step = columns.len() as isize;
                source.reader.read(&Tile { rows: rows.clone(), columns }, cast_slice_mut(free));
                transpose((Memory::new(cast_slice(free)), 0, step), words);
            }
            pair_up(elements, words, free);
            held.end = pixels.end;
            let slots = slot..slot + self.across.ready(slot, held.end);
            slot = slots.end;
            let pairs = (&*self.pairs_across, held.start);
            weigh_pairs(elements, self.across.results(slots), pairs, &mut target);
        }
    }
}

/// Drops the pixels that are `held` before `first`. Gives where the others are among the pairs.
fn keep(held: &mut Range<usize>, first: usize, elements: usize) -> Range<usize> {
    let place = |pixel: usize| (pixel - held.start) / 2 * elements;
    let kept = place(first.min(held.end))..place(held.end);
    *held = first..held.end.max(first);
    kept
}

/// Fills `words` from sixteen rows, of which the first is at `start` and the others `step` apart.
fn transpose((memory, start, step): (Memory<'_>, isize, isize), words: &mut [Vector]) {
    let (rows, columns) = (words.len(), LANES);
    Plane { cell: 4, rows, columns, row_step: 4, column_step: step, target_step: VECTOR }.gather(
        memory,
        start,
        cast_slice_mut(words),
    );
}
