//! Running sums.
//!
//! A line is summed in groups of four, and each result is the sum of the groups before it plus that
//! of its own group so far. So only one addition in four waits for the one before. Results never
//! fall while the elements are not negative, which a sampler relies on.

use core::iter::zip;

use bytemuck::Pod;

use crate::DType;
use crate::simd::dispatch;

const GROUP: usize = 4;

/// What sums are kept in.
pub(crate) trait Total: DType + Pod {
    fn plus(self, other: Self) -> Self;
}

impl Total for f64 {
    #[inline(always)]
    fn plus(self, other: Self) -> Self {
        self + other
    }
}

impl Total for i64 {
    #[inline(always)]
    fn plus(self, other: Self) -> Self {
        self.wrapping_add(other)
    }
}

/// The sums of lines of one length that lie side by side.
pub(crate) struct Sums<'a, T> {
    len: usize,
    /// How many elements of each have been added.
    done: usize,
    /// For each line, the sum of its whole groups, and that of the group that has begun.
    before: &'a mut [T],
    begun: &'a mut [T],
}

impl<'a, T: Total> Sums<'a, T> {
    /// `room` has two elements for each line.
    pub fn new(len: usize, room: &'a mut [T]) -> Self {
        room.fill(T::ZERO);
        let (before, begun) = room.split_at_mut(room.len() / 2);
        Self { len, done: 0, before, begun }
    }

    /// Makes sums of the next `values`, which have an element of each line in turn. Where the lines
    /// end, new ones begin.
    pub fn add(&mut self, mut values: &mut [T]) {
        if self.before.len() > 1 {
            let rows = values.chunks_exact_mut(self.before.len());
            return dispatch!(|_simd| for row in rows {
                self.add_row(row);
            });
        }
        while !values.is_empty() {
            let part;
            (part, values) = values.split_at_mut(values.len().min(self.len - self.done));
            self.add_part(part);
        }
    }

    #[inline(always)]
    fn add_row(&mut self, row: &mut [T]) {
        self.done += 1;
        let is_last = self.done == self.len;
        let ends_group = self.done.is_multiple_of(GROUP);
        for (value, (before, begun)) in zip(row, zip(&mut *self.before, &mut *self.begun)) {
            let group = begun.plus(*value);
            *value = before.plus(group);
            (*before, *begun) = match (is_last, ends_group) {
                (true, _) => (T::ZERO, T::ZERO),
                (_, true) => (*value, T::ZERO),
                _ => (*before, group),
            };
        }
        self.done = if is_last { 0 } else { self.done };
    }

    /// Adds some of a single line.
    #[inline(always)]
    fn add_part(&mut self, part: &mut [T]) {
        let (mut before, mut begun) = (self.before[0], self.begun[0]);
        let mut add = |values: &mut [T], ends_group: bool| {
            for value in values {
                begun = begun.plus(*value);
                *value = before.plus(begun);
            }
            if ends_group {
                (before, begun) = (before.plus(begun), T::ZERO);
            }
        };
        let missing = self.done.wrapping_neg() % GROUP;
        self.done += part.len();
        let (head, rest) = part.split_at_mut(missing.min(part.len()));
        add(head, head.len() == missing);
        let (groups, tail) = rest.as_chunks_mut::<GROUP>();
        groups.iter_mut().for_each(|group| add(group, true));
        add(tail, false);
        if self.done == self.len {
            (self.done, before, begun) = (0, T::ZERO, T::ZERO);
        }
        (self.before[0], self.begun[0]) = (before, begun);
    }
}
