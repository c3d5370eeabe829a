//! The lines of tensors along one dimension, counted in the order of an output's memory.

use crate::tensor::axes::{Axis, merge};
use crate::tensor::{Layout, PerAxis};

/// An output without gaps, as `blocks` one after another. Each has `pitch` lines side by side, so
/// that is also the stride along a line.
pub(super) struct Lines {
    /// The other dimensions, the outermost first.
    dims: PerAxis<usize>,
    /// How many of those count the blocks.
    outer: usize,
    pub blocks: usize,
    pub pitch: usize,
}

impl Lines {
    pub fn of(out: &Layout, dim: usize) -> Self {
        let dims: PerAxis<_> = out.memory_order().filter(|&other| other != dim).collect();
        let outer = out.memory_order().take_while(|&other| other != dim).count();
        let count = |dims: &[usize]| dims.iter().map(|&dim| out.sizes()[dim]).product();
        Self { blocks: count(&dims[..outer]), pitch: count(&dims[outer..]), dims, outer }
    }

    pub fn count(&self) -> usize {
        self.blocks * self.pitch
    }

    /// The axes that lead from line to line, in tensors that have the output's other sizes.
    pub fn axes<const N: usize>(&self, layouts: [&Layout; N]) -> PerAxis<Axis<N>> {
        axes_of(&self.dims, layouts)
    }

    /// The same, as those from block to block and those within one.
    pub fn axes_apart(&self, layout: &Layout) -> [PerAxis<Axis<1>>; 2] {
        let (outer, inner) = self.dims.split_at(self.outer);
        [axes_of(outer, [layout]), axes_of(inner, [layout])]
    }
}

/// The axis of one dimension.
pub(super) fn along(layout: &Layout, dim: usize) -> Axis<1> {
    Axis { size: layout.sizes()[dim], strides: [layout.strides()[dim]] }
}

fn axes_of<const N: usize>(dims: &[usize], layouts: [&Layout; N]) -> PerAxis<Axis<N>> {
    merge(dims.iter().map(|&dim| Axis {
        size: layouts[0].sizes()[dim],
        strides: layouts.map(|layout| layout.strides()[dim]),
    }))
}
