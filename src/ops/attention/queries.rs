//! Taking a block of queries through the keys, a block of those at a time.

use core::ops::Range;

use bytemuck::must_cast_slice_mut;

use super::block::Block;
use super::plan::{Room, SLAB};
use crate::ET_ScalarType as Dtype;
use crate::kernels::attention::{
    Arrangement, MOST_KEYS, Sight, Softmax, apply_mask, hidden_at_end, hide_later_keys, scale,
};
use crate::kernels::convert::Conversion;
use crate::kernels::plane::Plane;
use crate::kernels::product::tile::multiply;
use crate::kernels::product::{Epilogue, Lanes, Matrix, Panel, Results, Upcoming, dots};
use crate::simd::LANES;
use crate::tensor::Memory;
use crate::tensor::axes::steps;

/// A mask of at most this is what `finfo.min` means, in `f32` and `bf16`: a key to ignore. It does
/// get a weight of exactly zero beside a score above half of this, unless its own is 2^125 or more.
const VERY_LOW: f32 = -((1_u128 << 127) as f32);

/// Takes some columns of the results: a row for each query, in its dtype, so many bytes apart.
pub(super) type Sink<'a> = &'a dyn Fn(&Range<usize>, &[u8], usize);

/// Some queries, and all that they attend to.
pub(super) struct Queries<'a> {
    pub query: Block<'a>,
    pub key: Block<'a>,
    pub value: Block<'a>,
    /// A row for each query, and a column for each key.
    pub mask: Option<Block<'a>>,
    /// That of the first query, under a causal mask.
    pub position: Option<usize>,
    pub scale: f32,
}

impl Queries<'_> {
    #[inline(never)]
    pub fn attend(&self, room: &mut Room<'_>, sink: Sink<'_>) {
        let [count, width] = self.query.sizes;
        if (1..=SLAB).contains(&width) {
            self.load(&(0..width), room.queries);
        }
        let has_float_mask = self.mask.is_some_and(|mask| mask.view.dtype != Dtype::Bool);
        for columns in steps(0..self.value.sizes[1], SLAB) {
            let value = self.value.columns(&columns);
            // A query that has only very low scores weighs those keys after all.
            for floor in [VERY_LOW, f32::NEG_INFINITY] {
                let mut softmax = Softmax::new(self.arrangement());
                self.sum_values(&value, floor, &mut softmax, room);
                if !has_float_mask || floor < VERY_LOW || softmax.all_exceed(count, VERY_LOW / 2.0)
                {
                    softmax.finish(self.arrangement().part(room.totals, columns.len()));
                    break;
                }
            }
            self.write(&columns, room, sink);
        }
    }

    fn arrangement(&self) -> Arrangement {
        Arrangement::new(self.query.sizes[0])
    }

    /// Arranges a block that has a row for each query in `buffer`.
    fn arrange<'b>(&self, block: Block<'_>, buffer: &'b mut [Lanes]) -> &'b mut [Lanes] {
        match self.arrangement() {
            Arrangement::Rows { .. } => block.read(buffer),
            Arrangement::Lanes { .. } => block.transposed().read(buffer),
        }
    }

    fn load(&self, columns: &Range<usize>, queries: &mut [Lanes]) {
        scale(self.arrange(self.query.columns(columns), queries), self.scale);
    }

    /// Leaves the weighted sums of `value` in the totals. Keys whose mask is at most `floor` for all
    /// the queries are left out, where they begin or end a block.
    fn sum_values(
        &self,
        value: &Block<'_>,
        floor: f32,
        softmax: &mut Softmax,
        room: &mut Room<'_>,
    ) {
        let (arrangement, end) = (self.arrangement(), self.end_of_sight());
        let at_once = room.keys(arrangement);
        for block in steps(0..end, at_once) {
            let sight = self.sight(&block, floor, room.staging);
            let Some((seen, changed)) = sight.spans(block.len()) else { continue };
            let keys = block.start + seen.start..block.start + seen.end;
            let value = value.rows(&keys);
            let next = if keys.end == block.end { at_once } else { 0 };
            let next = self.key.rows(&(block.end..end.min(block.end + next))).upcoming();
            self.score(&keys, [value.upcoming(), next], room);

            let scores = arrangement.part(room.scores, keys.len());
            if let Some((mask, changed)) = self.mask.zip(changed) {
                let (keys, scores) = match arrangement {
                    Arrangement::Rows { .. } => (keys.clone(), &mut *scores),
                    Arrangement::Lanes { vectors } => (
                        keys.start + changed.start..keys.start + changed.end,
                        &mut scores[changed.start * vectors..],
                    ),
                };
                let is_bool = mask.view.dtype == Dtype::Bool;
                apply_mask(scores, self.arrange(mask.columns(&keys), room.staging), is_bool);
            }
            if let Some(position) = self.position.filter(|position| position + 1 < keys.end) {
                hide_later_keys(scores, arrangement, keys.clone(), position);
            }

            let totals = arrangement.part(room.totals, value.sizes[1]);
            let update = softmax.weigh(scores, keys.len(), totals);
            let totals = &mut as_results(arrangement, totals, value.sizes[1]);
            match arrangement {
                Arrangement::Rows { queries } => {
                    let strides = [keys.len().next_multiple_of(LANES), 1];
                    let weights =
                        Matrix::new(scores.as_flattened(), [queries, keys.len()], strides).into();
                    let value = &value.panel(room.staging);
                    multiply(&weights, value, &update, totals, Upcoming::NOTHING);
                }
                Arrangement::Lanes { vectors } => {
                    let product = (&Panel::of_rows(scores, vectors), &update, next);
                    multiply_block(&value, true, room.staging, product, totals);
                }
            }
        }
    }

    /// A key from which on none is seen. Most of a cache is empty, and this finds that in long runs.
    fn end_of_sight(&self) -> usize {
        let keys = self.key.sizes[0];
        let is_bools = |mask: &Block<'_>| mask.view.dtype == Dtype::Bool && mask.strides[1] == 1;
        let Some(mask) = self.mask.filter(is_bools) else { return keys };
        (0..mask.distinct_rows()).rev().fold(0, |end, row| {
            let bools = mask.view.bytes(mask.rows(&(row..row + 1)).start, keys);
            keys - hidden_at_end(&bools[end..])
        })
    }

    /// What the mask does to `keys`.
    fn sight(&self, keys: &Range<usize>, floor: f32, staging: &mut [Lanes]) -> Sight {
        let Some(mask) = self.mask else { return Sight::CLEAR };
        let rows = 0..mask.distinct_rows();
        let is_bool = mask.view.dtype == Dtype::Bool;
        // Bools are looked at where they lie, which is 1.7 times as fast for a nearly empty cache.
        if is_bool && mask.strides[1] == 1 && mask.sizes[1] >= MOST_KEYS {
            let first = keys.start.min(mask.sizes[1] - MOST_KEYS);
            let start = |row| mask.start + row as isize * mask.strides[0] + first as isize;
            let rows = rows.map(|row| mask.view.bytes(start(row), MOST_KEYS));
            return Sight::of_bools(rows, keys.start - first);
        }
        let (floor, neutral) = if is_bool { (0.0, 1.0) } else { (floor, 0.0) };
        Sight::of_floats(&mask.columns(keys).rows(&rows).panel(staging), floor, neutral)
    }

    fn score(&self, keys: &Range<usize>, upcoming: [Upcoming; 2], room: &mut Room<'_>) {
        let (arrangement, width) = (self.arrangement(), self.query.sizes[1]);
        let scores = arrangement.part(room.scores, keys.len());
        if width == 0 {
            scores.fill([0.0; LANES]);
        }
        for columns in steps(0..width, SLAB) {
            if width > SLAB {
                self.load(&columns, room.queries);
            }
            let queries = arrangement.part(room.queries, columns.len());
            let key = self.key.rows(keys).columns(&columns);
            let update = if columns.start > 0 { &Epilogue::ADD } else { &Epilogue::SET };
            let scores = &mut as_results(arrangement, scores, keys.len());
            match arrangement {
                Arrangement::Rows { queries: count } => {
                    let strides = [columns.len().next_multiple_of(LANES), 1];
                    let queries =
                        Matrix::new(queries.as_flattened(), [count, columns.len()], strides);
                    let scores = &mut scores.part(0..count, 0..keys.len());
                    dots::multiply(&queries, &key.lines(room.staging), update, scores, upcoming);
                }
                Arrangement::Lanes { vectors } => {
                    let product = (&Panel::of_rows(queries, vectors), update, upcoming[0]);
                    multiply_block(&key, false, room.staging, product, scores);
                }
            }
        }
    }

    /// Rounds the totals, and gives them to `sink`.
    fn write(&self, columns: &Range<usize>, room: &mut Room<'_>, sink: Sink<'_>) {
        const FLOAT: usize = size_of::<f32>();
        let (count, dtype) = (self.query.sizes[0], self.query.view.dtype);
        let pitch = columns.len().next_multiple_of(LANES);
        let mut rows: &mut [u8] = must_cast_slice_mut(room.totals);
        let mut spare: &mut [u8] = must_cast_slice_mut(room.staging);
        if let Arrangement::Lanes { vectors } = self.arrangement() {
            let plane = Plane {
                cell: FLOAT,
                rows: count,
                columns: columns.len(),
                row_step: FLOAT as isize,
                column_step: (vectors * size_of::<Lanes>()) as isize,
                target_step: pitch * FLOAT,
            };
            plane.gather(Memory::new(rows), 0, spare);
            (rows, spare) = (spare, rows);
        }
        let size = dtype.element_size();
        if dtype != Dtype::Float {
            let rounded = &mut spare[..count * pitch * size];
            Conversion::new(Dtype::Float, dtype).run(&rows[..count * pitch * FLOAT], rounded);
            rows = rounded;
        }
        sink(columns, rows, pitch * size);
    }
}

/// Sets `results` from the product of a `block`, or of its transpose, with `right`. One that has to
/// be staged is taken in pieces, each of which makes whole rows of the results.
fn multiply_block(
    block: &Block<'_>,
    is_transposed: bool,
    staging: &mut [Lanes],
    (right, update, mut upcoming): (&Panel<'_>, &Epilogue<'_>, Upcoming),
    results: &mut Results<'_>,
) {
    let [rows, columns] = results.sizes();
    let at_once = match (block.has_rows_of_floats(), is_transposed) {
        (true, _) => rows,
        (false, true) => staging.len() / block.sizes[0] * LANES,
        (false, false) => staging.len() / block.sizes[1].div_ceil(LANES),
    };
    for rows in steps(0..rows, at_once) {
        let left = match is_transposed {
            true => block.columns(&rows).matrix(staging).transposed(),
            false => block.rows(&rows).matrix(staging),
        };
        multiply(&left.into(), right, update, &mut results.part(rows, 0..columns), upcoming);
        upcoming = Upcoming::NOTHING;
    }
}

/// The whole vectors of a `buffer` that holds `len` numbers for each query.
#[inline(always)]
fn as_results(arrangement: Arrangement, buffer: &mut [Lanes], len: usize) -> Results<'_> {
    let [rows, vectors] = arrangement.sizes(len);
    Results::new(buffer.as_flattened_mut(), [rows, vectors * LANES], vectors * LANES)
}
