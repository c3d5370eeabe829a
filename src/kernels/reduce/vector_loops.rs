//! Choosing the vector loop that suits a block.

use super::block::Block;
use super::columns::columns;
use super::plain_loops::singly;
use super::rows::rows;
use super::vector_fold::VectorFold;
use crate::simd::{LANES, dispatch};

/// A row is worth a vector if it fills half of it, whatever the size of its elements.
pub(super) const fn shortest_row(_element_bytes: usize) -> usize {
    LANES / 2
}

#[inline(always)]
pub(super) fn run<F: VectorFold>(
    fold: F,
    block: &Block<'_>,
    data: &[F::Element],
    totals: &mut [F::Total],
) {
    let is_wide = block.width >= LANES;
    if is_wide && block.width_stride == 1 {
        dispatch!(|simd| columns(simd, fold, *block, data, totals));
    } else if block.depth_stride == 1 && (is_wide || block.depth >= LANES) {
        dispatch!(|simd| rows(simd, fold, *block, data, totals));
    } else {
        singly(fold, block, data, totals);
    }
}
