//! Folding a block that is very narrow in another shape.

use super::block::Block;
use super::fold::TOTAL_BYTES;
use super::position;
use super::reducer::Reducer;
use crate::kernels::with_buffer;
use crate::simd::LANES;

/// A gapless block of fewer columns than a vector is widened, if it has this many elements.
pub(crate) const WORTH_WIDENING: usize = 256;

/// [`Reducer::fold`], which takes few columns, such as a pixel's colours, many lines at a time.
/// A block that is worth that has one group.
#[inline]
pub(crate) fn fold_block(reducer: &dyn Reducer, block: &Block<'_>, totals: &mut [u8]) {
    let &Block { width, width_stride, depth, depth_stride, .. } = block;
    let is_narrow = (2..LANES).contains(&width) && width_stride == 1 && depth_stride == width;
    if is_narrow && width * depth >= WORTH_WIDENING {
        fold_widened(reducer, block, totals);
    } else {
        reducer.fold(block, totals);
    }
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
