//! A [`PackedWeight`] as the right side of a product.

use core::iter::zip;
use core::ops::Range;

use super::driver::{Block, Method, Plan, SHARING_BLOCK, STRIP, Weights};
use super::packed::PackedWeight;
use crate::ET_ScalarType as Dtype;
use crate::driver::Tile;
use crate::kernels::product::packed::{DEPTH, PanelBytes, Strip, decodes_in_registers};
use crate::kernels::product::{Lanes, Matrix, Panel, PerColumn, Upcoming};
use crate::simd::LANES;
use crate::tensor::Memory;

/// The steps of a run of `f32` weights. A strip of so many fits in the second cache.
const IN_PLACE_DEPTH: usize = 512;
/// The most strips of a block of those.
const MOST_STRIPS: usize = 4;
/// The steps that a few rows are converted for at once.
const STAGED_DEPTH: usize = 4 * DEPTH;

impl PackedWeight<'_> {
    fn longest_run(&self) -> usize {
        if self.dtype == Dtype::Float { IN_PLACE_DEPTH } else { DEPTH }
    }

    /// Calls `work` with the panels of `columns`, which are at most a strip.
    #[inline(always)]
    fn with_strip<R>(&self, columns: &Range<usize>, work: impl FnOnce(&Strip<'_>) -> R) -> R {
        self.with_panels::<{ STRIP / LANES }, _>(columns, work)
    }

    /// The same for the `MOST` panels.
    #[inline(always)]
    pub(super) fn with_panels<const MOST: usize, R>(
        &self,
        columns: &Range<usize>,
        work: impl FnOnce(&Strip<'_>) -> R,
    ) -> R {
        let mut panels = [PanelBytes { codes: &[], scales: &[], zeros: &[] }; MOST];
        zip(&mut panels, columns.clone().step_by(LANES))
            .for_each(|(panel, row)| *panel = self.panel(row));
        work(&Strip {
            panels: &panels[..columns.len().div_ceil(LANES)],
            dtype: self.dtype,
            scale_dtype: self.scale_dtype,
            group_size: self.format.group_size,
        })
    }

    /// The `f32` weights of a `tile` where they lie, and the memory of the block after them.
    fn in_place(&self, tile: &Tile) -> (Panel<'_>, Upcoming) {
        let (depth, first) = (self.format.columns, tile.columns.start / LANES);
        let sizes = [tile.rows.len(), tile.columns.len().div_ceil(LANES)];
        let start = ((first * depth + tile.rows.start) * LANES) as isize;
        let strides = [LANES as isize, (depth * LANES) as isize];
        let panel = Panel::within(Memory::new(self.codes), start, sizes, strides);

        let (first, step) =
            if tile.rows.end < depth { (first, tile.rows.end) } else { (first + sizes[1], 0) };
        let (steps, size) = ((depth - step).min(IN_PLACE_DEPTH), size_of::<Lanes>());
        // After the last panel of one matrix come those of the next group or point.
        let panels = (self.codes.len() / (depth * size) - first).min(sizes[1]);
        // Whole panels follow each other.
        let (rows, steps) =
            if steps == depth { (panels.min(1), panels * steps) } else { (panels, steps) };
        let start = self.codes.as_ptr().wrapping_add((first * depth + step) * size);
        let upcoming =
            Upcoming { start, rows, row_bytes: steps * size, stride: (depth * size) as isize };
        (panel, upcoming)
    }
}

impl Weights for PackedWeight<'_> {
    fn plan(&self, [rows, columns]: [usize; 2], floats: usize, is_matrix: bool) -> Plan {
        let (width, group_size) =
            (STRIP.min(columns.next_multiple_of(LANES)), self.format.group_size);
        if is_matrix
            && self.format.columns > 0
            && decodes_in_registers(self.dtype, group_size, rows)
        {
            let steps = if rows <= 2 { STAGED_DEPTH } else { DEPTH };
            return Plan { width, steps, room: 0, method: Method::FewRows };
        }
        let steps = self.longest_run().min(group_size);
        if self.dtype == Dtype::Float && !self.has_scales {
            // Short panels go side by side, so that each row is read and written in one go.
            let strips = (IN_PLACE_DEPTH / steps).min(MOST_STRIPS);
            let width = (strips * STRIP).min(columns.next_multiple_of(LANES));
            return Plan { width, steps, room: 0, method: Method::Blocks };
        }
        let decoded = if self.dtype == Dtype::Float { 0 } else { steps };
        let is_short = group_size < DEPTH.min(self.format.columns);
        let (method, floats) =
            if is_short { (Method::ShortBlocks, SHARING_BLOCK) } else { (Method::Blocks, floats) };
        let width = width.min(floats / decoded.max(1) / LANES * LANES);
        Plan { width, steps, room: (1 + decoded) * width / LANES, method }
    }

    fn run_end(&self, step: usize) -> usize {
        let next_multiple = |size: usize| (step + 1).next_multiple_of(size);
        next_multiple(self.longest_run()).min(next_multiple(self.format.group_size))
    }

    fn block<'b>(&'b self, tile: &Tile, _: usize, room: &'b mut [Lanes]) -> Block<'b> {
        let vectors = tile.columns.len().div_ceil(LANES);
        let (scales, decoded) = room.split_at_mut(vectors.min(room.len()));
        let mut scale = PerColumn::All(1.0);
        if self.has_scales {
            self.with_strip(&tile.columns, |strip| strip.read_scales(tile.rows.start, scales));
            scale = PerColumn::Each(scales);
        }
        if self.dtype == Dtype::Float {
            let (panel, upcoming) = self.in_place(tile);
            return Block { panel, scale, upcoming };
        }
        let decoded = &mut decoded[..tile.rows.len() * vectors];
        self.with_strip(&tile.columns, |strip| strip.decode(tile.rows.clone(), decoded));
        Block { panel: Panel::of_rows(decoded, vectors), scale, upcoming: Upcoming::NOTHING }
    }

    fn add_products(&self, left: &Matrix<'_>, tile: &Tile, _: &mut [Lanes], sums: &mut [Lanes]) {
        self.with_strip(&tile.columns, |strip| strip.add_products(left, tile.rows.start, sums));
    }
}
