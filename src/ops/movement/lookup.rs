//! The one engine that moves elements to and from the places that indices name.
//!
//! It pairs an *indexed* tensor with a *regular* one, which has the sizes of the lookup's result.
//! Along the result's *picked* dimensions some selector's choice changes. Along the others, the
//! *plain* ones, both tensors only have strides.
//!
//! ```text
//! cell = the plain elements that are adjacent in both tensors
//! for each batch of indices of the picked dimensions:
//!     table = their offsets in the indexed tensor, to which each selector adds its own
//!     for each index of the other plain dimensions: move a cell for each place in the table
//! ```

use core::iter::zip;
use core::ops::Range;

use bytemuck::cast_slice_mut;

use super::selector::{Cursor, Selector};
use super::views::resize_like;
use crate::driver::move_bytes;
use crate::kernels::movement::picks::{Adder, Picks, Stretches, TABLE_LEN, find_stretches};
use crate::kernels::movement::places::fill_evenly;
use crate::kernels::with_buffer;
use crate::ops::slabs::{Slab, for_each_slab};
use crate::tensor::axes::{Axis, Offsets, merge, steps};
use crate::tensor::{Layout, PerAxis};
use crate::{Error, MAX_RANK, Output, TensorView, TensorViewMut};

/// Picking an element takes up to as long as copying so many bytes more.
const PICK_COST: usize = 8;
/// A table that serves fewer rows is not worth searching for stretches.
const MANY_ROWS: usize = 3;

/// The shape of a lookup's result.
#[derive(Default)]
pub(super) struct Shape {
    pub sizes: PerAxis<usize>,
    /// For each dimension, that of the indexed tensor which it walks along, if any.
    walks: PerAxis<Option<u8>>,
}

impl Shape {
    /// Adds a dimension. There must be room for it.
    pub fn push(&mut self, size: usize, walks: Option<usize>) {
        self.sizes.push(size);
        self.walks.push(walks.map(|dim| dim as u8));
    }

    pub fn is_empty(&self) -> bool {
        self.sizes.contains(&0)
    }
}

/// A result's shape, and selectors whose choices have been checked unless it is empty.
pub(super) struct Lookup<'a> {
    pub shape: &'a Shape,
    pub selectors: &'a [Selector<'a>],
}

impl Lookup<'_> {
    /// Copies the chosen elements of `input` to `out`.
    pub fn take(&self, input: &TensorView<'_>, out: Output<'_>) -> Result<(), Error> {
        let mut view = TensorViewMut::blank();
        resize_like(input, &self.shape.sizes, out, &mut view)?;
        move_bytes(input, &mut view, |view| self.fill(input, view));
        Ok(())
    }

    fn fill(&self, input: &TensorView<'_>, out: &mut TensorViewMut<'_>) {
        let size = input.dtype.element_size();
        for_each_slab(out, size + PICK_COST, &|regular, target| {
            let (order, origins) =
                (regular.layout.memory_order(), [input.origin, regular.origin()]);
            let walk = Walk { lookup: self, indexed: &input.layout, regular, size };
            let mut room: Stretches = [Default::default(); _];
            walk.run(order.collect(), origins, &mut |picks, corners| {
                let is_shared = corners.len() * picks.rows.size >= MANY_ROWS;
                let table = if is_shared { picks.table } else { &[] };
                let stretches = find_stretches(table, picks.cell, &mut room);
                corners.for_each(|corner| picks.take(stretches, input.memory, corner, target));
            });
        });
    }

    /// Sets the chosen elements of `target` to `values`, which have the result's sizes, or with an
    /// `adder` adds to them. That happens in the order of the choices, so on one thread.
    pub fn put(
        &self,
        values: &TensorView<'_>,
        adder: Option<Adder>,
        target: &mut TensorViewMut<'_>,
    ) {
        if values.is_empty() {
            return;
        }
        let (regular, size) = (Slab::whole(&values.layout), values.dtype.element_size());
        move_bytes(values, target, |target| {
            let walk = Walk { lookup: self, indexed: &target.layout, regular, size };
            walk.run((0..values.rank()).collect(), [0, values.origin], &mut |picks, corners| {
                corners.for_each(|corner| match adder {
                    None => picks.put(values.memory, corner, target.data),
                    Some(adder) => picks.add(adder, values.memory, corner, target.data),
                });
            });
        });
    }
}

/// Gets some picks, and where the indexed and the regular tensor have each set of their rows.
type Visit<'a> = &'a mut dyn FnMut(&Picks<'_>, Offsets<&[Axis<2>], 2>);

/// One thread's part of a lookup whose result is not empty.
struct Walk<'a> {
    lookup: &'a Lookup<'a>,
    indexed: &'a Layout,
    regular: Slab<'a>,
    /// The bytes of an element.
    size: usize,
}

impl Walk<'_> {
    /// Walks the picked dimensions in `order`. The `origins` of the tensors are in elements.
    fn run(&self, order: PerAxis<usize>, origins: [isize; 2], visit: Visit<'_>) {
        let selectors = self.lookup.selectors;
        let (mut picked, mut plain) = (PerAxis::new(), PerAxis::new());
        let mut corner = origins.map(|origin| origin * self.size as isize);
        for &dim in order.iter().filter(|&&dim| self.lookup.shape.sizes[dim] > 1) {
            if selectors.iter().any(|selector| selector.stride(dim) != 0) {
                picked.push(dim);
            } else {
                let indices = self.regular.indices(dim);
                let axis = Axis { size: indices.len(), strides: self.strides(dim) };
                corner = axis.advance(corner, indices.start);
                plain.insert_by_key(axis, |axis| axis.strides[1].unsigned_abs());
            }
        }
        let mut plain = merge(plain.iter().copied());
        let run = plain.pop_if(|axis| axis.strides == [self.size as isize; 2]);
        let cell = self.size * run.map_or(1, |axis| axis.size);
        let rows = plain.pop().unwrap_or(Axis::SINGLE);

        let count: usize = picked.iter().map(|&dim| self.regular.indices(dim).len()).product();
        let mut cursors = [Cursor::default(); MAX_RANK];
        let needs = count.saturating_mul(size_of::<isize>());
        with_buffer::<{ TABLE_LEN * size_of::<isize>() }, _>(needs, |buffer| {
            for batch in steps(0..count, TABLE_LEN) {
                let table: &mut [isize] = &mut cast_slice_mut(buffer)[..batch.len()];
                self.for_each_line(
                    &picked,
                    &batch,
                    &|dim| self.strides(dim)[0],
                    &mut |[first, step], line| {
                        fill_evenly(&mut table[line], first, step);
                    },
                );
                for (selector, cursor) in zip(selectors, &mut cursors) {
                    self.for_each_line(
                        &picked,
                        &batch,
                        &|dim| selector.stride(dim),
                        &mut |choices, line| {
                            selector.add_offsets(
                                (self.indexed, self.size),
                                choices,
                                cursor,
                                &mut table[line],
                            );
                        },
                    );
                }
                self.for_each_line(
                    &picked,
                    &batch,
                    &|dim| self.strides(dim)[1],
                    &mut |[first, step], line| {
                        let picks = Picks { table: &table[line], cell, step, rows };
                        visit(&picks, Offsets::new(&*plain, [corner[0], corner[1] + first]));
                    },
                );
            }
        });
    }

    /// Those of the indexed tensor and of the regular one, in bytes.
    fn strides(&self, dim: usize) -> [isize; 2] {
        let own =
            self.lookup.shape.walks[dim].map_or(0, |own| self.indexed.strides()[own as usize]);
        [own, self.regular.layout.strides()[dim]].map(|stride| stride * self.size as isize)
    }

    /// Cuts a `batch` of the indices of the `picked` dimensions into lines, along which something
    /// with these strides steps evenly. `visit` gets its offset and step, and the line's places in
    /// the batch.
    #[inline(never)]
    fn for_each_line(
        &self,
        picked: &[usize],
        batch: &Range<usize>,
        stride: &dyn Fn(usize) -> isize,
        visit: &mut dyn FnMut([isize; 2], Range<usize>),
    ) {
        let (mut axes, mut origin) = (PerAxis::new(), [0]);
        for &dim in picked {
            let indices = self.regular.indices(dim);
            let axis = Axis { size: indices.len(), strides: [stride(dim)] };
            origin = axis.advance(origin, indices.start);
            axes.push_merged(axis);
        }
        let along = axes.pop().unwrap_or(Axis::SINGLE);
        let lines = batch.start / along.size..batch.end.div_ceil(along.size);
        let (mut skipped, mut done) = (batch.start % along.size, 0);
        for start in Offsets::within(&*axes, origin, lines) {
            let end = batch.len().min(done + along.size - skipped);
            visit([along.advance(start, skipped)[0], along.strides[0]], done..end);
            (skipped, done) = (0, end);
        }
    }
}
