//! Walking tensors with as few loops as their strides allow.

use core::ops::{Deref, Range};

use super::{MAX_RANK, PerAxis};

/// One loop over `N` tensors at once.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Axis<const N: usize> {
    pub size: usize,
    pub strides: [isize; N],
}

impl<const N: usize> Default for Axis<N> {
    #[inline]
    fn default() -> Self {
        Self { size: 0, strides: [0; N] }
    }
}

impl<const N: usize> Axis<N> {
    /// A loop that runs once.
    pub const SINGLE: Self = Self { size: 1, strides: [0; N] };

    /// `offsets`, moved `steps` along this axis.
    #[inline(always)]
    pub fn advance(&self, mut offsets: [isize; N], steps: usize) -> [isize; N] {
        for (offset, stride) in offsets.iter_mut().zip(self.strides) {
            *offset += steps as isize * stride;
        }
        offsets
    }
}

/// Axes that are listed from the outermost.
impl<const N: usize> PerAxis<Axis<N>> {
    /// Adds an inner axis, unless its size is one, or it is one run with the last in every tensor.
    #[inline(always)]
    pub fn push_merged(&mut self, axis: Axis<N>) {
        match self.last_mut() {
            _ if axis.size == 1 => {}
            Some(outer) if outer.strides == axis.advance([0; N], axis.size) => {
                *outer = Axis { size: outer.size * axis.size, ..axis };
            }
            _ => self.push(axis),
        }
    }

    /// Removes the innermost axis if the first tensor has elements along it that are adjacent.
    /// Gives their number, or else one.
    #[inline]
    pub fn pop_run(&mut self) -> usize {
        self.pop_if(|axis| axis.size > 0 && axis.strides[0] == 1).map_or(1, |axis| axis.size)
    }

    /// Removes the axis that best makes a plane to copy with one of `across` elements: that with
    /// the nearest elements in the first tensor, unless the plane would not repay setting it up.
    pub fn take_partner(&mut self, across: usize) -> Axis<N> {
        const SMALL_PLANE: usize = 32;
        let distance =
            |axis: Axis<N>| (axis.size == 1, axis.strides[0].unsigned_abs().wrapping_sub(1));
        let Some(nearest) = (0..self.len()).rev().min_by_key(|&at| distance(self[at])) else {
            return Axis::SINGLE;
        };
        let longest = (0..self.len()).max_by_key(|&at| self[at].size).unwrap_or(nearest);
        let is_small = self[nearest].size * across < SMALL_PLANE;
        self.remove(if is_small && self[longest].size > self[nearest].size {
            longest
        } else {
            nearest
        })
    }
}

/// The fewest axes that walk as these do, which are listed from the outermost.
#[inline]
pub(crate) fn merge<const N: usize>(axes: impl IntoIterator<Item = Axis<N>>) -> PerAxis<Axis<N>> {
    let mut merged = PerAxis::new();
    axes.into_iter().for_each(|axis| merged.push_merged(axis));
    merged
}

/// `range` in consecutive parts of `step`, but for the last. `step_by` would start with a division.
#[inline(always)]
pub(crate) fn steps(mut range: Range<usize>, step: usize) -> impl Iterator<Item = Range<usize>> {
    core::iter::from_fn(move || {
        let part = range.start..range.start + step.min(range.len());
        range.start = part.end;
        (!part.is_empty()).then_some(part)
    })
}

/// The offsets in each tensor of every index of some axes, the last axis fastest.
#[derive(Clone)]
pub(crate) struct Offsets<A, const N: usize> {
    axes: A,
    index: [usize; MAX_RANK],
    offsets: [isize; N],
    remaining: usize,
}

impl<A: Deref<Target = [Axis<N>]>, const N: usize> Offsets<A, N> {
    #[inline]
    pub fn new(axes: A, offsets: [isize; N]) -> Self {
        let remaining = axes.iter().map(|axis| axis.size).product();
        Self { axes, index: Default::default(), offsets, remaining }
    }

    /// Only the indices whose place in the whole walk is in `range`.
    #[inline]
    pub fn within(axes: A, offsets: [isize; N], range: Range<usize>) -> Self {
        let mut walk = Self { axes, index: Default::default(), offsets, remaining: range.len() };
        let mut skipped = range.start;
        for (index, axis) in walk.index.iter_mut().zip(walk.axes.iter()).rev() {
            if skipped > 0 {
                (skipped, *index) = (skipped / axis.size, skipped % axis.size);
                walk.offsets = axis.advance(walk.offsets, *index);
            }
        }
        walk
    }
}

impl<A: Deref<Target = [Axis<N>]>, const N: usize> Iterator for Offsets<A, N> {
    type Item = [isize; N];

    #[inline(always)]
    fn next(&mut self) -> Option<[isize; N]> {
        self.remaining = self.remaining.checked_sub(1)?;
        let current = self.offsets;
        for (index, axis) in self.index.iter_mut().zip(self.axes.iter()).rev() {
            if *index + 1 < axis.size {
                *index += 1;
                self.offsets = axis.advance(self.offsets, 1);
                break;
            }
            self.offsets = axis.advance(self.offsets, index.wrapping_neg());
            *index = 0;
        }
        Some(current)
    }

    #[inline]
    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.remaining, Some(self.remaining))
    }
}

impl<A: Deref<Target = [Axis<N>]>, const N: usize> ExactSizeIterator for Offsets<A, N> {}
