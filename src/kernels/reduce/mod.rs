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
mod reshape;
mod rows;
mod sums;
mod vector_loops;

pub(crate) use extremes::{Largest, LargestF32};
pub(crate) use moments::Moments;
pub(crate) use position::Position;
pub(crate) use reshape::{WORTH_WIDENING, fold_block};
pub(crate) use sums::{ByteSum, DoubleSum, FloatProduct, FloatSum, IntegerProduct, IntegerSum};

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
