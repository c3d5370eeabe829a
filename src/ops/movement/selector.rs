//! What chooses the indices of a lookup: integers, a mask, or a scale.

use core::iter::zip;

use bytemuck::Pod;

use crate::kernels::movement::places::{add_indices, add_run, add_scaled};
use crate::ops::indices::for_each_run;
use crate::tensor::Layout;
use crate::tensor::axes::{Axis, Offsets, merge};
use crate::{ET_ScalarType as Dtype, TensorView};

/// Chooses an index of the indexed tensor for each index of a lookup's result.
///
/// It is a list of choices that has strides along the dimensions of that result.
#[derive(Clone, Copy)]
pub(super) struct Selector<'a> {
    pub choices: Choices<'a>,
    /// The dimension of the indexed tensor. A mask also has those that follow.
    pub dim: usize,
    /// The dimension of the result that is the first of the choices.
    pub result_dim: usize,
}

#[derive(Clone, Copy)]
pub(super) enum Choices<'a> {
    /// Of dtype `Long` or `Int`, and from the end if negative.
    Integers(&'a TensorView<'a>),
    /// The `count` places, in row-major order, at which `mask` is not zero.
    Mask { mask: &'a TensorView<'a>, count: usize },
    /// Choice `i` is `i * scale`, rounded down.
    Scaled { scale: f32 },
}

/// How far a mask has been read, so that choices in order cost one pass.
#[derive(Clone, Copy, Default)]
pub(super) struct Cursor {
    read: usize,
    found: usize,
    /// Of the last element that was read, in the indexed tensor.
    offset: isize,
}

impl Selector<'_> {
    /// From one choice to the next along a dimension of the result.
    pub fn stride(&self, result_dim: usize) -> isize {
        let own = result_dim.wrapping_sub(self.result_dim);
        match &self.choices {
            Choices::Integers(view) if own < view.rank() && view.sizes()[own] > 1 => {
                view.strides()[own]
            }
            Choices::Mask { count: 2.., .. } | Choices::Scaled { .. } => isize::from(own == 0),
            _ => 0,
        }
    }

    /// Adds to `table` the offsets in `indexed` of the choices from `first` on, `step` apart.
    /// Only integers have a step above one. They have been checked, and an element has `size` bytes.
    pub fn add_offsets(
        &self,
        (indexed, size): (&Layout, usize),
        [first, step]: [isize; 2],
        cursor: &mut Cursor,
        table: &mut [isize],
    ) {
        // A tensor of rank zero is indexed as if it had one dimension.
        let len = indexed.sizes().get(self.dim).copied().unwrap_or(1);
        let stride = indexed.strides().get(self.dim).map_or(0, |stride| stride * size as isize);
        let along = Axis { size: len, strides: [stride] };
        if step == 0 && table.len() > 1 {
            let mut offset = [0];
            self.add_offsets((indexed, size), [first, 0], cursor, &mut offset);
            return table.iter_mut().for_each(|place| *place += offset[0]);
        }
        match &self.choices {
            Choices::Integers(view) if view.dtype == Dtype::Long => {
                add_integers::<i64>(view, [first, step], along, table);
            }
            Choices::Integers(view) => add_integers::<i32>(view, [first, step], along, table),
            Choices::Scaled { scale } => add_scaled(*scale, first as usize, along, table),
            Choices::Mask { mask, .. } => {
                let strides = zip(mask.strides(), &indexed.strides()[self.dim..]);
                let axes = merge(zip(mask.sizes(), strides).map(|(&len, (&own, &other))| Axis {
                    size: len,
                    strides: [own, other * size as isize],
                }));
                cursor.add_offsets(mask, &axes, first as usize, table);
            }
        }
    }
}

fn add_integers<T: Pod + Into<i64>>(
    view: &TensorView<'_>,
    [first, step]: [isize; 2],
    along: Axis<1>,
    table: &mut [isize],
) {
    if step == 1 {
        let indices: &[T] = view.memory.run(view.origin + first, table.len());
        add_run(indices, along, table);
    } else {
        for (place, count) in zip(table, 0..) {
            let index = view.memory.run::<T>(view.origin + first + count * step, 1);
            add_indices(index, along, core::slice::from_mut(place));
        }
    }
}

impl Cursor {
    /// `axes` walk the mask and the indexed tensor together.
    ///
    /// ```text
    /// for each choice n:
    ///     if the mask has been read past it, start again
    ///     read on until n + 1 elements that are not zero have been found
    /// ```
    fn add_offsets(
        &mut self,
        mask: &TensorView<'_>,
        axes: &[Axis<2>],
        first: usize,
        table: &mut [isize],
    ) {
        let mut unread = Offsets::within(axes, [0, 0], self.read..mask.len());
        for (place, wanted) in zip(table, first + 1..) {
            if self.found > wanted {
                (*self, unread) = (Self::default(), Offsets::new(axes, [0, 0]));
            }
            while self.found < wanted {
                let [own, offset] = unread.next().expect("the choices were counted");
                let found = self.found + usize::from(mask.bytes(own, 1)[0] != 0);
                *self = Self { read: self.read + 1, found, offset };
            }
            *place += self.offset;
        }
    }
}

/// How many elements of a mask are not zero.
pub(super) fn count_chosen(mask: &TensorView<'_>) -> usize {
    let mut count = 0;
    for_each_run(mask, &mut |run| count += run.iter().filter(|&&byte| byte != 0).count());
    count
}
