//! Sharing an output between threads, for the engines that walk it by its dimensions.

use core::ops::Range;

use crate::TensorViewMut;
use crate::tensor::Layout;
use crate::threads::{self, Units};

/// The part of an output that one thread writes: some indices of its outermost dimension.
#[derive(Clone)]
pub(super) struct Slab<'a> {
    /// That of the whole output.
    pub layout: &'a Layout,
    cut: Option<(usize, Range<usize>)>,
}

impl<'a> Slab<'a> {
    pub fn whole(layout: &'a Layout) -> Self {
        Self { layout, cut: None }
    }

    /// The indices that it has along `dim`.
    pub fn indices(&self, dim: usize) -> Range<usize> {
        match &self.cut {
            Some((cut, indices)) if *cut == dim => indices.clone(),
            _ => 0..self.layout.sizes()[dim],
        }
    }

    /// Where the output's index zero is, in elements from the slab's first.
    pub fn origin(&self) -> isize {
        let start = |(dim, indices): &(usize, Range<usize>)| {
            indices.start as isize * self.layout.strides()[*dim]
        };
        -self.cut.as_ref().map_or(0, start)
    }
}

/// Calls `work` with slabs that cover `out`, none of them empty, and their bytes. An element `cost`s
/// as much as copying so many bytes.
pub(super) fn for_each_slab(
    out: &mut TensorViewMut<'_>,
    cost: usize,
    work: &(dyn Fn(Slab<'_>, &mut [u8]) + Sync),
) {
    let layout = &out.layout;
    if layout.len() == 0 {
        return;
    }
    let Some(dim) = layout.memory_order().find(|&dim| layout.sizes()[dim] > 1) else {
        return work(Slab::whole(layout), out.data);
    };
    let unit = layout.strides()[dim] as usize * out.dtype.element_size();
    let (units, cost) = (Units { data: out.data, unit }, layout.len().saturating_mul(cost));
    threads::split(layout.sizes()[dim], cost, [units], |indices, [data]| {
        work(Slab { layout, cut: Some((dim, indices)) }, data);
    });
}
