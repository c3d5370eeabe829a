//! Products whose right side was not packed beforehand, in any dtype.

use bytemuck::{must_cast_slice, must_cast_slice_mut};

use super::driver::{Block, Method, Plan, Product, Rows, STRIP, Weights};
use super::finish::{Finish, results_in};
use super::operand::{Operand, Source};
use super::target::Part;
use crate::driver::Tile;
use crate::kernels::product::dots::{self, Lines};
use crate::kernels::product::packed::DEPTH;
use crate::kernels::product::tile::TILE_ROWS;
use crate::kernels::product::{Epilogue, Lanes, Matrix, Panel, PerColumn, Upcoming};
use crate::simd::LANES;
use crate::tensor::Memory;
use crate::tensor::axes::steps;
use crate::{ET_ScalarType as Dtype, Scalar};

/// The steps of a run of dot products.
const DOTS_DEPTH: usize = 512;
/// The lines that are gathered at once for those.
const GATHERED_LINES: usize = 4;
/// The columns that a few rows take at once, so that memory is read in longer runs.
const WIDE_STRIP: usize = 4 * STRIP;
/// Up to this many rows, copying a block takes longer than reading it where it lies.
const ROWS_IN_PLACE: usize = 3 * TILE_ROWS;

/// The dtype in which products of `dtype` are summed, if they can be. Integers wrap in any.
pub(crate) fn sum_dtype(dtype: Dtype) -> Option<Dtype> {
    match dtype {
        Dtype::Float | Dtype::Half | Dtype::BFloat16 => Some(Dtype::Float),
        Dtype::Double => Some(Dtype::Double),
        Dtype::ComplexHalf | Dtype::ComplexFloat | Dtype::ComplexDouble => {
            Some(Dtype::ComplexDouble)
        }
        _ if !dtype.is_integer() => None,
        _ => Some(if dtype.element_size() == 8 { Dtype::Long } else { Dtype::Int }),
    }
}

/// What a product is multiplied by.
#[derive(Clone, Copy)]
pub(crate) enum Scale<'a> {
    All(Scalar),
    /// One row, for sums in `f32` only.
    PerColumn(Operand<'a>),
}

impl Scale<'_> {
    pub const ONE: Self = Self::All(Scalar::Int(1));
}

/// `left · right * scale + addend * factor`, whose sizes were checked to fit each other.
pub(crate) struct Plain<'a> {
    /// What it is summed in: a [`sum_dtype`].
    pub dtype: Dtype,
    pub left: Operand<'a>,
    pub right: &'a dyn Source,
    pub scale: Scale<'a>,
    pub addend: Option<(Operand<'a>, Scalar)>,
    /// Whether to take dot products with the columns of `right`, which is then an operand. That has
    /// another order of sums, so it must follow from what [`Self::suits_dots`] is asked.
    pub by_dots: bool,
}

impl Plain<'_> {
    /// Whether dot products are the sooner for so many `rows`, if the right side is column-major.
    pub fn suits_dots(rows: usize, depth: usize) -> bool {
        rows <= TILE_ROWS && depth >= 2 * LANES
    }

    /// Writes all of `part`.
    pub fn run(&self, part: &mut Part<'_>) {
        if self.dtype != Dtype::Float {
            return self.run_wide(part);
        }
        let mut finish = Finish::default();
        match self.addend.map(|(addend, factor)| (addend, factor.to_f64() as f32)) {
            Some((row, 1.0)) if row.rows.iter().all(|axis| axis.strides == [0]) => {
                finish.bias = Some(row);
            }
            addend => finish.addend = addend,
        }
        Product { left: &self.left, weights: self, finish }.run(part);
    }

    fn depth(&self) -> usize {
        self.left.steps_from(0).end
    }

    /// The scales of the columns from `first` on, for which `room` has as many floats.
    fn scales<'b>(&self, tile: &Tile, room: &'b mut [Lanes]) -> PerColumn<'b> {
        match self.scale {
            Scale::All(scale) => PerColumn::All(scale.to_f64() as f32),
            Scale::PerColumn(scales) => {
                let floats = &mut room.as_flattened_mut()[..tile.columns.len()];
                scales.read_floats(0, tile.columns.start, floats);
                PerColumn::Each(room)
            }
        }
    }

    /// The memory of the tile after this one: further down, or else at the top of the next columns.
    fn upcoming(&self, Tile { rows, columns }: &Tile, steps: usize) -> Upcoming {
        let next = match self.depth() {
            depth if rows.end < depth => {
                Tile { rows: rows.end..depth.min(rows.end + steps), columns: columns.clone() }
            }
            depth => Tile {
                rows: 0..depth.min(steps),
                columns: columns.end..columns.end + columns.len(),
            },
        };
        let operand = self.right.operand().filter(|right| right.view.memory.is_far());
        operand.map_or(Upcoming::NOTHING, |right| right.upcoming(&next))
    }
}

impl Weights for Plain<'_> {
    fn plan(&self, [rows, columns]: [usize; 2], floats: usize, _: bool) -> Plan {
        let (columns, depth) = (columns.next_multiple_of(LANES), self.depth().max(1));
        if self.by_dots {
            let (width, steps) = (STRIP.min(columns), DOTS_DEPTH.min(depth));
            let right = self.right.operand().and_then(|right| right.transposed().pitch());
            let gathered = if right.is_some() { 0 } else { GATHERED_LINES * steps.div_ceil(LANES) };
            return Plan { width, steps, room: 1 + gathered, method: Method::FewRows };
        }
        let steps = DEPTH.min(depth);
        let fitting = floats / steps / LANES * LANES;
        let lies_ready = self.right.operand().is_some_and(|right| !right.needs_staging());
        let (width, copied) = match rows {
            // Only a short last vector is copied then.
            ..=TILE_ROWS if lies_ready && columns > STRIP => (WIDE_STRIP, LANES),
            ..=TILE_ROWS => (WIDE_STRIP.min(fitting), WIDE_STRIP.min(fitting)),
            _ => (STRIP.min(fitting), STRIP.min(fitting)),
        };
        let (width, copied) = (width.min(columns), copied.min(columns));
        Plan { width, steps, room: (width + steps * copied) / LANES, method: Method::Blocks }
    }

    fn run_end(&self, step: usize) -> usize {
        (step + 1).next_multiple_of(DEPTH)
    }

    fn block<'b>(&'b self, tile: &Tile, rows: usize, room: &'b mut [Lanes]) -> Block<'b> {
        let vectors = tile.columns.len().div_ceil(LANES);
        let (scales, room) = room.split_at_mut(vectors);
        let (scale, upcoming) = (self.scales(tile, scales), self.upcoming(tile, DEPTH));
        if let Some(right) = self.right.operand().filter(|right| !right.needs_staging())
            && let Some(pitch) = right.pitch()
            && tile.columns.len() == vectors * LANES
            && (rows <= ROWS_IN_PLACE || pitch.unsigned_abs() <= STRIP)
        {
            let (start, sizes) = (right.corner(tile, pitch), [tile.rows.len(), vectors]);
            let panel = Panel::within(right.view.memory, start, sizes, [pitch, LANES as isize]);
            return Block { panel, scale, upcoming };
        }
        let room = &mut room[..tile.rows.len() * vectors];
        self.right.read(tile, Dtype::Float, vectors * LANES, must_cast_slice_mut(room));
        Block { panel: Panel::of_rows(room, vectors), scale, upcoming }
    }

    fn add_products(&self, left: &Matrix<'_>, tile: &Tile, room: &mut [Lanes], sums: &mut [Lanes]) {
        let right = self.right.operand().expect("dots are taken with operands").transposed();
        let (scales, gathered) = room.split_at_mut(1);
        let rows = 0..left.sizes()[0];
        let mut sums =
            results_in(sums, &Tile { rows: rows.clone(), columns: tile.columns.clone() });
        let at_once = if right.pitch().is_some() { LANES } else { GATHERED_LINES };
        for columns in steps(tile.columns.clone(), at_once) {
            let own = columns.start - tile.columns.start..columns.end - tile.columns.start;
            let sums = &mut sums.part(rows.clone(), own);
            let scale = self.scales(&Tile { rows: 0..1, columns: columns.clone() }, scales);
            for run in steps(tile.rows.clone(), DOTS_DEPTH) {
                let piece = Tile { rows: columns.clone(), columns: run.clone() };
                let lines = if let Some(stride) = right.pitch() {
                    let (memory, dtype) = (right.view.memory, right.view.dtype);
                    Lines { memory, dtype, start: right.corner(&piece, stride), stride }
                } else {
                    right.read(&piece, Dtype::Float, run.len(), must_cast_slice_mut(gathered));
                    let memory = Memory::new(must_cast_slice(gathered));
                    Lines { memory, dtype: Dtype::Float, start: 0, stride: run.len() as isize }
                };
                let left = left.columns(run.start - tile.rows.start..run.end - tile.rows.start);
                let next = self.upcoming(&Tile { rows: run, columns: columns.clone() }, DOTS_DEPTH);
                let epilogue = Epilogue { scale, ..Epilogue::ADD };
                dots::multiply(&left, &lines, &epilogue, sums, [next, Upcoming::NOTHING]);
            }
        }
    }
}
