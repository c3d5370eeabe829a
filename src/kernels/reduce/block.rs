//! The elements that a reducer is given at once.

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
}

impl Block<'_> {
    /// The elements, from the first on, and the totals of each group.
    #[inline(always)]
    pub(super) fn groups<'a, E, T>(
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
