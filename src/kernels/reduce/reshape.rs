//! Giving a block that is very narrow, or very long, a shape that folds sooner.

use super::{Block, Reducer, TOTAL_BYTES, Traits, position};
use crate::kernels::{FEW_BYTES, with_buffer};
use crate::simd::LANES;

/// A gapless block of fewer columns than a vector is widened, if it has this many elements.
pub(crate) const WORTH_WIDENING: usize = 256;

/// A row of this many elements is read in four places at once, which memory serves sooner than one.
const WORTH_QUARTERING: usize = 1 << 15;

/// [`Reducer::fold`], which reads long rows by quarters, and few columns, such as a pixel's colours,
/// many lines at a time. A block that is worth the latter has one group.
#[inline]
pub(crate) fn fold_block(reducer: &dyn Reducer, block: &Block<'_>, totals: &mut [u8]) {
    let &Block { width, width_stride, depth, depth_stride, .. } = block;
    let is_narrow = (2..LANES).contains(&width) && width_stride == 1 && depth_stride == width;
    if is_narrow && width * depth >= WORTH_WIDENING {
        fold_widened(reducer, block, totals);
    } else if depth >= WORTH_QUARTERING && depth_stride == 1 && reducer.traits().is_quartered {
        fold_quartered(reducer, block, totals);
    } else {
        reducer.fold(block, totals);
    }
}

#[inline(never)]
fn fold_quartered(reducer: &dyn Reducer, block: &Block<'_>, totals: &mut [u8]) {
    let &Traits { element_bytes, total_bytes, .. } = reducer.traits();
    let quarter = block.depth / (4 * LANES) * LANES;
    let rest = block.depth - 4 * quarter;
    with_buffer::<FEW_BYTES, _>(4 * TOTAL_BYTES, |buffer| {
        let quarters = &mut buffer[..4 * total_bytes];
        for (index, total) in totals.chunks_mut(total_bytes).enumerate() {
            let (group, row) = (index / block.width, index % block.width);
            let at = group * block.group_stride + row * block.width_stride;
            let data = &block.data[at * element_bytes..];
            let block = Block { data, width: 4, width_stride: quarter, depth: quarter, ..*block };
            reducer.clear(quarters);
            reducer.fold(&block, quarters);
            quarters.chunks(total_bytes).for_each(|later| reducer.merge(total, later));
            let data = &data[4 * quarter * element_bytes..];
            reducer.fold(&Block { data, width: 1, depth: rest, ..block }, total);
        }
    });
}

#[inline(never)]
fn fold_widened(reducer: &dyn Reducer, block: &Block<'_>, totals: &mut [u8]) {
    const WIDEST: usize = 8 * LANES;
    // Sixteen lines are a whole number of vectors.
    let lines = if block.width * LANES <= WIDEST { LANES } else { LANES / 2 };
    let (width, depth) = (block.width * lines, block.depth >> lines.ilog2());
    with_buffer::<{ WIDEST * TOTAL_BYTES }, _>(totals.len() * lines, |buffer| {
        let mut wide = &mut buffer[..totals.len() * lines];
        reducer.clear(wide);
        reducer.fold(&Block { width, depth, depth_stride: width, start: 0, ..*block }, wide);
        if reducer.traits().is_positional {
            position::unweave(wide, block.width, lines, block.start);
        }
        while wide.len() > totals.len() {
            let (low, high) = wide.split_at_mut(wide.len() / 2);
            reducer.merge(low, high);
            wide = low;
        }
        reducer.merge(totals, wide);
    });
    let data = &block.data[width * depth * reducer.traits().element_bytes..];
    let (depth, start) = (block.depth - depth * lines, block.start + depth * lines);
    reducer.fold(&Block { data, depth, start, ..*block }, totals);
}
