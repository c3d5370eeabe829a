//! Folding blocks of elements into running totals, one for each result.
//!
//! A [`fold::Fold`] says how elements combine, and one of two sets of loops runs it.
//! The rest of the library sees only a [`Reducer`], and totals as bytes.

mod columns;
mod extremes;
mod fold;
mod moments;
mod plain_loops;
mod position;
mod reducer;
mod rows;
mod sums;
mod vector_loops;

pub(crate) use extremes::{Largest, LargestF32};
pub(crate) use moments::Moments;
pub(crate) use position::Position;
pub(crate) use sums::{ByteSum, DoubleSum, FloatProduct, FloatSum, IntegerProduct, IntegerSum};

use super::{FEW_BYTES, with_buffer};
use crate::simd::LANES;

/// The most bytes of an element, or of a result.
pub(crate) const NUMBER_BYTES: usize = size_of::<u64>();
/// The most bytes of a total.
pub(crate) const TOTAL_BYTES: usize = 24;

/// Rows of up to this many elements take a loop with less to set up.
pub(crate) const SHORT_ROW: usize = 128;

/// `depth` elements for each of `width` totals, and as many such groups as there are totals for.
/// Strides are counted in elements.
#[derive(Clone, Copy)]
pub(crate) struct Block<'a> {
    pub data: &'a [u8],
    pub group_stride: usize,
    pub width: usize,
    pub width_stride: usize,
    pub depth: usize,
    pub depth_stride: usize,
    /// How many elements of each result come before these.
    pub start: usize,
    /// Whether the elements are unlikely to be in a cache. That changes no result.
    pub is_far: bool,
}

impl Block<'_> {
    /// The elements, from the first on, and the totals of each group.
    #[inline(always)]
    fn groups<'a, E, T>(
        &self,
        data: &'a [E],
        totals: &'a mut [T],
    ) -> impl Iterator<Item = (&'a [E], &'a mut [T])> + use<'a, E, T> {
        let (Self { group_stride, width, .. }, mut rest, mut at) = (*self, totals, 0);
        core::iter::from_fn(move || {
            let totals = rest.split_off_mut(..width)?;
            at += group_stride;
            Some((&data[at - group_stride..], totals))
        })
    }
}

/// What a reducer needs and gives.
pub(crate) struct Traits {
    pub element_bytes: usize,
    pub total_bytes: usize,
    /// Whether it must see the elements in their logical order.
    pub is_positional: bool,
    /// Whether it is quicker to fold a long row as four.
    pub is_quartered: bool,
    /// The work for an element, in bytes copied or what takes as long.
    pub cost: usize,
    /// Rows of fewer elements are folded sooner if they are first gathered into columns.
    pub shortest_row: usize,
    /// Whether bytes of zero are the totals of no elements.
    pub starts_as_zeros: bool,
}

/// One kind of reduction of one type of element. All slices are aligned for what they hold.
pub(crate) trait Reducer: Sync {
    fn traits(&self) -> &'static Traits;

    /// Sets `totals` to those of no elements.
    fn clear(&self, totals: &mut [u8]);

    /// Adds `block` to `totals`. How floats round depends on the block's depth and strides,
    /// and on whether it is as wide as a vector, but not on a total's place in it.
    fn fold(&self, block: &Block<'_>, totals: &mut [u8]);

    /// Adds the totals of `other` elements to `totals`.
    fn merge(&self, totals: &mut [u8], other: &[u8]);

    /// Writes the results. Sums and variances are divided by `divisor`.
    fn values(&self, totals: &[u8], divisor: f64, target: &mut [u8]);

    /// Writes the second results: positions as `i64`, or means as `f64`.
    fn extras(&self, totals: &[u8], target: &mut [u8]);
}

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
