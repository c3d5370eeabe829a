//! The bytes between the elements of an `ndarray` view, which someone else may be writing.

use core::iter::zip;

use super::{Layout, PerAxis};

/// Where a view has gaps. One that was made from a slice borrows them too, and lists none.
#[derive(Clone, Copy)]
pub(crate) struct Gaps {
    /// The address of the lowest element.
    lowest: usize,
    /// From the innermost axis that skips anything, outwards.
    axes: PerAxis<Spacing>,
}

/// The bytes from one index of an axis to the next, and how many of them its elements reach over.
#[derive(Clone, Copy)]
struct Spacing {
    stride: usize,
    reach: usize,
}

impl Gaps {
    pub const NONE: Self = Self { lowest: 0, axes: PerAxis::new() };

    /// Those of `layout`, whose elements have `size` bytes and start at `lowest`.
    pub fn of(layout: &Layout, size: usize, lowest: *const u8) -> Self {
        let mut sorted = PerAxis::new();
        for (&len, stride) in zip(layout.sizes(), layout.strides()) {
            if len > 1 && *stride != 0 {
                sorted.insert_by_key((len, stride.unsigned_abs() * size), |(_, stride)| stride);
            }
        }
        let (mut axes, mut reach) = (PerAxis::new(), size);
        for &(len, stride) in sorted.iter().rev() {
            // ndarray lets axes overlap only in a view of a whole shared slice.
            if stride < reach {
                return Self::NONE;
            }
            if stride > reach || !axes.is_empty() {
                axes.push(Spacing { stride, reach });
            }
            reach += (len - 1) * stride;
        }
        Self { lowest: lowest.addr(), axes }
    }

    /// Whether any is among the `len` bytes at `start`.
    #[inline(always)]
    pub fn touch(&self, start: *const u8, len: usize) -> bool {
        let mut offset = start.addr().wrapping_sub(self.lowest);
        len > 0
            && self.axes.iter().rev().any(|&Spacing { stride, reach }| {
                offset %= stride;
                offset + len > reach
            })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gaps_are_the_bytes_that_no_index_reaches() {
        let cases = [([2, 3, 2], [20, -5, 1]), ([3, 2, 2], [2, 0, 5]), ([2, 2, 3], [1, 15, 4])];
        for (sizes, strides) in cases {
            let layout = Layout::strided(&sizes, &strides).unwrap();
            let (before, after) = layout.reach();
            let gaps = Gaps::of(&layout, 2, core::ptr::null());
            let own = |place: usize| {
                ndarray::indices(sizes).into_iter().any(|(a, b, c)| {
                    layout.offset(&[a, b, c]) == Some(place as isize - before as isize)
                })
            };
            for place in 0..before + after {
                let start = core::ptr::without_provenance(2 * place);
                assert_eq!(gaps.touch(start, 2), !own(place), "{strides:?} at {place}");
                assert!(own(place + 1) || gaps.touch(start, 4), "{strides:?} from {place}");
            }
        }
    }
}
