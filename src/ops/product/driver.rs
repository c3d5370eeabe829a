//! Cutting a product in `f32` into blocks that fit the caches and the stack.
//!
//! ```text
//! for each block of rows:
//!     for each strip of columns:
//!         for each run of the depth:
//!             the weights give a block of panels
//!             results += rows · block, which in the first run start from the addend and the bias
//!         apply the activation and the gate; round and write, unless the results are in the output already
//! ```
//!
//! Runs follow from the sizes alone, so neither blocks nor threads show in the bits.

use core::ops::Range;

use bytemuck::{cast_slice_mut, must_cast_slice};

use super::finish::{Finish, results_in};
use super::target::Part;
use crate::ET_ScalarType as Dtype;
use crate::driver::Tile;
use crate::kernels::product::packed::DEPTH;
use crate::kernels::product::tile::{self, TILE_ROWS, TILE_VECTORS};
use crate::kernels::product::{Epilogue, Lanes, Left, Matrix, Panel, PerColumn, Results, Upcoming};
use crate::kernels::{IS_MICROCONTROLLER, with_zeros};
use crate::simd::LANES;
use crate::tensor::axes::steps;

/// The columns whose weights are used for all rows of a block before the next are.
pub(super) const STRIP: usize = if IS_MICROCONTROLLER { LANES } else { TILE_VECTORS * LANES };
/// The most rows of a block. A run of them stays in the second cache beside a strip's weights.
pub(crate) const BLOCK_ROWS: usize = if IS_MICROCONTROLLER { 4 } else { 32 } * TILE_ROWS;
/// The vectors on the stack: for a block of weights, biases, staged rows and sums.
const STACK_ROOM: usize = if IS_MICROCONTROLLER { 22 << 10 } else { 33 << 10 } / size_of::<Lanes>();
/// The floats of a block of weights that has that room to itself, and of one that shares it.
const LONE_BLOCK: usize = DEPTH * STRIP;
pub(super) const SHARING_BLOCK: usize =
    if IS_MICROCONTROLLER { LONE_BLOCK } else { LONE_BLOCK / 2 };

/// The work of `items` products, as threads count it. A weight takes as long as copying four bytes,
/// and two multiply-adds as one.
pub(crate) fn cost([items, rows, columns]: [usize; 3], depth: usize) -> usize {
    (items * columns).saturating_mul(4 + rows / 2).saturating_mul(depth.max(8))
}

/// The left side of a product. Its columns are steps of the depth.
pub(crate) trait Rows: Sync {
    /// The next steps from `step` on that it can give at once, or none at its end.
    fn steps_from(&self, step: usize) -> Range<usize>;
    /// Whether what it lends is a plain matrix, with all steps from the first.
    fn is_matrix(&self) -> bool;
    /// Whether a tile has to be copied, as `f32`.
    fn needs_staging(&self) -> bool;
    fn lend(&self, tile: &Tile, staging: &mut [Lanes], work: &mut dyn FnMut(&Left<'_>));
}

/// The right side of a product. Its rows are steps of the depth.
pub(crate) trait Weights: Sync {
    /// How it serves results of these sizes, with blocks of at most so many `floats` on the stack.
    /// `is_matrix` is that of the rows.
    fn plan(&self, sizes: [usize; 2], floats: usize, is_matrix: bool) -> Plan;
    /// Where the run that has `step` ends, if the depth does not end sooner.
    fn run_end(&self, step: usize) -> usize;
    /// The weights of a `tile` within one run, for results of so many `rows`.
    fn block<'b>(&'b self, tile: &Tile, rows: usize, room: &'b mut [Lanes]) -> Block<'b>;
    /// Adds to `sums`, whose rows are whole vectors, the products of `left` with a `tile` of runs.
    fn add_products(&self, left: &Matrix<'_>, tile: &Tile, room: &mut [Lanes], sums: &mut [Lanes]);
}

/// How some weights want to be multiplied.
pub(crate) struct Plan {
    /// The most columns at once: whole vectors.
    pub width: usize,
    /// The most steps of a run.
    pub steps: usize,
    /// The vectors that they need for that.
    pub room: usize,
    pub method: Method,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Method {
    /// By [`Weights::block`].
    Blocks,
    /// Likewise, in runs so short that the sums had better stay in the first cache.
    ShortBlocks,
    /// By [`Weights::add_products`], as the rows are too few to repay a block.
    FewRows,
}

/// Weights as the register tile takes them.
pub(crate) struct Block<'a> {
    pub panel: Panel<'a>,
    pub scale: PerColumn<'a>,
    /// The memory of the block after it.
    pub upcoming: Upcoming,
}

/// A product whose arguments were checked to fit each other.
pub(crate) struct Product<'a> {
    pub left: &'a dyn Rows,
    pub weights: &'a dyn Weights,
    pub finish: Finish<'a>,
}

/// The buffers of one thread.
struct Room<'a> {
    weights: &'a mut [Lanes],
    biases: &'a mut [Lanes],
    staging: &'a mut [Lanes],
}

impl Product<'_> {
    /// Writes all of `part`.
    #[inline(never)]
    pub fn run(&self, part: &mut Part<'_>) {
        let Tile { rows, columns } = part.tile();
        let is_alone = part.float_pitch().is_some() && !self.left.needs_staging();
        let floats = if is_alone { LONE_BLOCK } else { SHARING_BLOCK };
        let plan = self.weights.plan([rows.len(), columns.len()], floats, self.left.is_matrix());
        let is_in_place = plan.method == Method::Blocks && part.float_pitch().is_some();

        let vectors = plan.width / LANES;
        let spare = STACK_ROOM - plan.room - vectors;
        let staged = match (self.left.needs_staging(), plan.method) {
            (false, _) => 0,
            (true, Method::FewRows) => rows.len() * plan.steps.div_ceil(LANES),
            (true, _) => (rows.len() * plan.steps.div_ceil(LANES)).min(spare * 3 / 8),
        };
        let tallest =
            if is_in_place { BLOCK_ROWS } else { BLOCK_ROWS.min((spare - staged) / vectors) };
        let height = even_height(rows.len(), tallest);
        let kept = if is_in_place { 0 } else { height * vectors };

        let bytes = (plan.room + vectors + staged + kept) * size_of::<Lanes>();
        with_zeros::<{ STACK_ROOM * size_of::<Lanes>() }, _>(bytes, |buffer| {
            let (weights, rest) = cast_slice_mut(buffer).split_at_mut(plan.room);
            let (biases, rest) = rest.split_at_mut(vectors);
            let (staging, sums) = rest.split_at_mut(staged);
            let room = &mut Room { weights, biases, staging };
            for rows in steps(rows, height) {
                for columns in strips(columns.clone(), plan.width) {
                    let tile = &Tile { rows: rows.clone(), columns };
                    if is_in_place {
                        self.by_blocks(tile, &plan, room, &mut part.results(tile));
                        continue;
                    }
                    let pitch = tile.columns.len().next_multiple_of(LANES);
                    let sums = &mut sums[..rows.len() * pitch / LANES];
                    match plan.method {
                        Method::FewRows => self.by_few_rows(tile, &plan, room, sums),
                        _ => self.by_blocks(tile, &plan, room, &mut results_in(sums, tile)),
                    }
                    part.write(tile, must_cast_slice(sums), Dtype::Float, pitch);
                }
            }
        });
    }

    fn run_from(&self, step: usize) -> Range<usize> {
        let steps = self.left.steps_from(step);
        steps.start..steps.end.min(self.weights.run_end(steps.start))
    }

    fn by_blocks(&self, tile: &Tile, plan: &Plan, room: &mut Room<'_>, results: &mut Results<'_>) {
        let (rows, activation) = (&tile.rows, self.finish.activation);
        let band = match room.staging.len() {
            0 => rows.len(),
            staged => even_height(rows.len(), staged / plan.steps.div_ceil(LANES)),
        };
        let mut epilogue = self.finish.start(tile, room.biases, results);
        let mut run = self.run_from(0);
        if run.is_empty() {
            // A sum of no terms is zero, and not the negative one that stands for no bias.
            let bias = if self.finish.bias.is_some() { epilogue.bias } else { PerColumn::All(0.0) };
            Epilogue { bias, bounds: activation.bounds(), ..epilogue }.apply(results);
        }
        while !run.is_empty() {
            let next = self.run_from(run.end);
            let own = Tile { rows: run.clone(), columns: tile.columns.clone() };
            let Block { panel, scale, mut upcoming } =
                self.weights.block(&own, rows.len(), room.weights);
            let bounds = activation.bounds().filter(|_| next.is_empty());
            for band in steps(0..rows.len(), band) {
                let epilogue = Epilogue { scale, bounds, ..epilogue.of_rows(band.clone()) };
                let results = &mut results.part(band.clone(), 0..tile.columns.len());
                let band = rows.start + band.start..rows.start + band.end;
                self.left.lend(
                    &Tile { rows: band, columns: run.clone() },
                    room.staging,
                    &mut |left| {
                        tile::multiply(left, &panel, &epilogue, results, upcoming);
                    },
                );
                upcoming = Upcoming::NOTHING;
            }
            (run, epilogue) = (next, Epilogue::ADD);
        }
        self.finish.end(tile, results);
    }

    fn by_few_rows(&self, tile: &Tile, plan: &Plan, room: &mut Room<'_>, sums: &mut [Lanes]) {
        if self.finish.bias.is_none() && self.finish.addend.is_none() {
            sums.fill([-0.0; LANES]);
        } else {
            let results = &mut results_in(sums, tile);
            self.finish.start(tile, room.biases, results).apply(results);
        }
        let depth = self.left.steps_from(0);
        let at_once = if room.staging.is_empty() { depth.len() } else { plan.steps };
        for steps in steps(depth, at_once) {
            let left = Tile { rows: tile.rows.clone(), columns: steps.clone() };
            let own = Tile { rows: steps, columns: tile.columns.clone() };
            self.left.lend(&left, room.staging, &mut |left| {
                let left = left.as_matrix().expect("the plan was told so");
                self.weights.add_products(left, &own, room.weights, sums);
            });
        }
        let results = &mut results_in(sums, tile);
        self.finish.activation.apply(results);
        self.finish.apply_gate(tile, results);
    }
}

/// How many of `count` rows to take at once, in blocks of about the same size and of whole tiles.
pub(super) fn even_height(count: usize, most: usize) -> usize {
    if count <= most || most < TILE_ROWS {
        return count.min(most);
    }
    let most = most / TILE_ROWS * TILE_ROWS;
    count.div_ceil(count.div_ceil(most)).next_multiple_of(TILE_ROWS)
}

/// `columns` in parts of at most `width`. If that is more than a strip, a short last vector is a
/// part of its own, so that the others' weights can be read where they lie.
fn strips(mut columns: Range<usize>, width: usize) -> impl Iterator<Item = Range<usize>> {
    core::iter::from_fn(move || {
        let len = width.min(columns.len());
        let part = columns.start
            ..columns.start + if width > STRIP && len > LANES { len - len % LANES } else { len };
        columns.start = part.end;
        (len > 0).then_some(part)
    })
}
