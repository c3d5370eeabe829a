//! Winograd's algorithm, for a block of tiles at a time.
//!
//! ```text
//! for each block of tiles, in the workspace:
//!     copy the pixels under it, with their padding
//!     transform those into points
//!     for each point: multiply its tiles by its weights
//!     transform the products into lines of the result
//! ```

use bytemuck::{cast_slice_mut, must_cast_slice_mut};

use super::filters::Fitted;
use super::image::Crop;
use super::packed::{Job, Selection};
use crate::driver::Tile;
use crate::error::certain;
use crate::kernels::convolution::winograd::Points;
use crate::kernels::product::Lanes;
use crate::ops::product::{Finish, Operand, Product, Target, cost};
use crate::simd::LANES;
use crate::tensor::axes::Axis;
use crate::threads::{self, Units};
use crate::{TensorView, TensorViewMut};

/// The most tiles of a block. So many repay reading all the weights again.
const MOST_TILES: usize = 64;
/// An element of the result takes as long to gather as so many multiply-adds of a product.
const GATHER_COST: usize = 32;

/// The layout of the transformed inputs, and that of their products. The pixels lie where the
/// products will. A spare vector keeps tiles from falling into the same sets of a cache.
fn layouts(fitted: &Fitted<'_>, side: usize) -> [Points; 2] {
    let (inputs, outputs) = (fitted.shape.depth.div_ceil(LANES), fitted.shape.panels());
    let pitch = |vectors: usize| fitted.shape.sets * vectors + 1;
    [
        Points { side, vectors: inputs, pitch: pitch(inputs) },
        Points { side, vectors: outputs, pitch: pitch(inputs.max(outputs)) },
    ]
}

/// The rows of tiles in one item, and the tiles of each.
fn tiles(fitted: &Fitted<'_>, side: usize) -> [usize; 2] {
    [1, 2].map(|dim| fitted.slides[dim].outputs.div_ceil(side))
}

pub(super) fn workspace_len(fitted: &Fitted<'_>, side: usize) -> Option<usize> {
    let ([inputs, products], [down, across]) = (layouts(fitted, side), tiles(fitted, side));
    (inputs.pitch + products.pitch).checked_mul(down.saturating_mul(across).min(MOST_TILES) * LANES)
}

pub(super) fn run(
    job: &Job<'_>,
    input: &TensorView<'_>,
    side: usize,
    workspace: &mut [f32],
    out: &mut TensorViewMut<'_>,
) {
    let (layouts, [down, across]) = (layouts(job.fitted, side), tiles(job.fitted, side));
    let even = |count: usize, most: usize| count.div_ceil(count.div_ceil(most));
    let width = even(across, MOST_TILES);
    let height = even(down, MOST_TILES / width);
    let (points, products) =
        cast_slice_mut(workspace).split_at_mut(height * width * layouts[0].pitch);
    for item in 0..input.sizes()[0] {
        for tiles in (Tile { rows: 0..down, columns: 0..across }).split([height, width]) {
            let block = Block { job, layouts, item, tiles };
            block.spread(input, products, points);
            block.multiply(points, products);
            block.gather(products, out);
        }
    }
}

struct Block<'a> {
    job: &'a Job<'a>,
    layouts: [Points; 2],
    item: usize,
    tiles: Tile,
}

impl Block<'_> {
    fn spread(&self, input: &TensorView<'_>, pixels: &mut [Lanes], points: &mut [Lanes]) {
        let (fitted, layout, tiles) = (self.job.fitted, self.layouts[0], &self.tiles);
        let [down, across] = [(1, &tiles.rows), (2, &tiles.columns)].map(|(dim, tiles)| {
            let place = |tile, tap| fitted.slides[dim].place(tile * layout.side, tap);
            place(tiles.start, 0)..place(tiles.end, 2)
        });
        let (items, pitch) = (self.item..self.item + 1, layout.vectors * LANES);
        Crop { items, extents: [0..1, down, across], pitch }.copy(
            input,
            fitted,
            pixels.as_flattened_mut(),
        );
        let (data, unit) = (must_cast_slice_mut(points), layout.pitch * size_of::<Lanes>());
        threads::split(
            tiles.len(),
            2 * tiles.len() * unit,
            [Units { data, unit }],
            |own, [points]| {
                layout.spread(pixels, tiles.columns.len(), own, cast_slice_mut(points));
            },
        );
    }

    fn multiply(&self, points: &[Lanes], products: &mut [Lanes]) {
        let (fitted, [inputs, outputs]) = (self.job.fitted, self.layouts);
        let (shape, count) = (fitted.shape, self.tiles.len());
        let axis = |size, vectors: usize| [Axis { size, strides: [(vectors * LANES) as isize] }];
        let floats = |size| [Axis { size, strides: [1] }];
        let (points, products) = (points.as_flattened(), products.as_flattened_mut());
        let lengths = [points.len(), products.len()];
        let view = &certain(TensorView::from_slice(points, &lengths[..1]), "that is its length");
        let out =
            &mut certain(TensorViewMut::from_slice(products, &lengths[1..]), "that is its length");
        let (rows, columns) = (&axis(count, inputs.pitch), &floats(shape.depth));
        let channels = outputs.vectors * LANES;
        let axes =
            [axis(shape.sets, outputs.vectors), axis(count, outputs.pitch), floats(channels)];
        let target = Target::new(out, 0, [&axes[0], &axes[1], &axes[2]]);
        let cost = cost(target.sizes(), shape.depth);
        target.split(cost, &|part| {
            let point = part.item();
            Product {
                left: &Operand {
                    view,
                    start: (point * inputs.vectors * LANES) as isize,
                    rows,
                    columns,
                },
                weights: &fitted.weights.panels_from(point * outputs.vectors, channels),
                finish: Finish::default(),
            }
            .run(part);
        });
    }

    fn gather(&self, products: &[Lanes], out: &mut TensorViewMut<'_>) {
        let (layout, Tile { rows, columns }) = (self.layouts[1], &self.tiles);
        let mut lines = Selection::all(self.job.fitted, 3, 1);
        (lines.first[0], lines.counts[0]) = (self.item, 1);
        for (dim, tiles) in [(2, rows), (3, columns)] {
            lines.first[dim] = tiles.start * layout.side;
            lines.counts[dim] = lines.counts[dim].min(tiles.end * layout.side) - lines.first[dim];
        }
        self.job.split(out, &lines, GATHER_COST, &|part, finish| {
            let (row, line) = (part.item() / layout.side, part.item() % layout.side);
            let products = &products[row * columns.len() * layout.pitch..];
            finish.fill(part, &|tile, epilogue, results| {
                let ranges = [tile.rows.clone(), tile.columns.clone()];
                layout.gather(products, line, ranges, epilogue, results);
            });
        });
    }
}
