//! Folding a block that is very narrow, or very long, in another shape.

use super::block::Block;
use super::fold::TOTAL_BYTES;
use super::position;
use super::reducer::{Reducer, Traits};
use crate::kernels::{FEW_BYTES, with_buffer};
use crate::simd::LANES;

/// A gapless block of fewer columns than a vector is widened, if it has this many elements.
pub(crate) const WORTH_WIDENING: usize = 256;

/// A sum of this many adjacent elements is that of its four quarters. This is no faster: it is part
/// of the order of additions, and so of the result's bits.
const QUARTERED_ROW: usize = 1 << 15;

/// [`Reducer::fold`], which takes long rows by quarters, and few columns, such as a pixel's colours,
/// many lines at a time. A block that is worth the latter has one group.
#[inline]
pub(crate) fn fold_block(reducer: &dyn Reducer, block: &Block<'_>, totals: &mut [u8]) {
    let &Block { width, width_stride, depth, depth_stride, .. } = block;
    let is_narrow = (2..LANES).contains(&width) && width_stride == 1 && depth_stride == width;
    if is_narrow && width * depth >= WORTH_WIDENING {
        fold_widened(reducer, block, totals);
    } else if depth >= QUARTERED_ROW && depth_stride == 1 && reducer.traits().is_quartered {
        fold_quartered(reducer, block, totals);
    } else {
        reducer.fold(block, totals);
    }
}

#[inline(never)]
fn fold_quartered(reducer: &dyn Reducer, block: &Block<'_>, totals: &mut [u8]) {
    let &Traits { element_bytes, total_bytes, .. } = reducer.traits();
    let quarter = block.depth / (4 * LANES) * LANES;
    with_buffer::<FEW_BYTES, _>(total_bytes, |buffer| {
        let subtotal = &mut buffer[..total_bytes];
        for (index, total) in totals.chunks_mut(total_bytes).enumerate() {
            let (group, row) = (index / block.width, index % block.width);
            let at = group * block.group_stride + row * block.width_stride;
            let part = |index: usize, depth: usize| {
                let data = &block.data[(at + index * quarter) * element_bytes..];
                Block { data, width: 1, depth, ..*block }
            };
            for index in 0..4 {
                reducer.clear(subtotal);
                reducer.fold(&part(index, quarter), subtotal);
                reducer.merge(total, subtotal);
            }
            reducer.fold(&part(4, block.depth - 4 * quarter), total);
        }
    });
}

/// ```text
/// fold every `lines` lines as one wide line, into `lines` totals for each column
/// merge the upper half of those into the lower, until one is left for each column
/// fold the lines that are left over
/// ```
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
