//! From a shape and a set of dimensions to the few loops that walk them.

use core::mem::replace;
use core::ops::Range;

use super::engine::TOTALS_BYTES;
use crate::kernels::reduce::{TOTAL_BYTES, Traits, WORTH_WIDENING};
use crate::simd::LANES;
use crate::tensor::axes::{Axis, Offsets};
use crate::tensor::{Layout, PerAxis, wrap_dim};
use crate::{Error, TensorView};

/// The most results in a line that is bundled: a tile has room for its totals, whatever they are.
const LONGEST_BUNDLE: usize = TOTALS_BYTES / TOTAL_BYTES;
/// The fewest lines that are bundled. Threads share those, and no longer their columns.
const FEWEST_BUNDLES: usize = 8;

/// Which dimensions of an input are reduced, and whether the result keeps them, with size one.
#[derive(Clone, Copy)]
pub(crate) struct Selection {
    /// A bit for each dimension.
    mask: u32,
    keepdim: bool,
    /// How many elements go into each result.
    pub count: usize,
}

impl Selection {
    /// `dims`, or all of them if there are none.
    #[inline]
    pub fn new(input: &TensorView<'_>, dims: &[i64], keepdim: bool) -> Result<Self, Error> {
        if dims.is_empty() {
            return Ok(Self { mask: u32::MAX, keepdim, count: input.len() });
        }
        let mut selection = Self { keepdim, ..Self::NOTHING };
        for &dim in dims {
            let dim = wrap_dim(dim, input.rank()).map_err(|error| error.at("dim"))?;
            if selection.has(dim) {
                return Err(Error::invalid("dim", "each dimension at most once, found one twice"));
            }
            selection.mask |= 1 << dim;
            selection.count *= input.sizes().get(dim).unwrap_or(&1);
        }
        Ok(selection)
    }

    /// Each element is a result of its own.
    pub const NOTHING: Self = Self { mask: 0, keepdim: false, count: 1 };

    #[inline]
    fn has(self, dim: usize) -> bool {
        self.mask >> dim & 1 != 0
    }

    /// If the reduced dimensions of a tensor that has elements are neighbours: those after them.
    #[inline]
    pub(super) fn inner_len(self, sizes: &[usize]) -> Option<usize> {
        let (mut inner, mut reduced) = (1, 1);
        for (dim, &size) in sizes.iter().enumerate().rev() {
            if self.has(dim) {
                reduced *= size;
            } else if reduced == 1 {
                inner *= size;
            } else if size > 1 {
                break;
            }
        }
        (reduced == self.count).then_some(inner)
    }

    /// Appends the sizes of the result to `sizes`.
    #[inline]
    pub(super) fn result_sizes(self, input: &TensorView<'_>, sizes: &mut PerAxis<usize>) {
        for (dim, &size) in input.sizes().iter().enumerate() {
            if self.keepdim || !self.has(dim) {
                sizes.push(if self.has(dim) { 1 } else { size });
            }
        }
    }
}

/// The loops of a reduction. A reducer runs `across`, `bundle` and `down`, and the engine the rest.
///
/// Kept axes have a stride in the input and one in the output, and are in the output's order.
#[derive(Default)]
pub(super) struct Plan {
    kept: PerAxis<Axis<2>>,
    /// Where among `kept` the axis `across` was.
    place: usize,
    pub across: Axis<2>,
    /// An axis inside `across`, too short to be worth a tile of its own, or else one of size one.
    pub bundle: Axis<2>,
    /// The reduced axes around `down`.
    pub around: PerAxis<Axis<1>>,
    pub down: Axis<1>,
    /// As in the reducer's traits.
    shortest_row: usize,
}

impl Plan {
    /// Fills an empty plan, in place since it is large. `out` has the result's sizes, and elements.
    /// An element is `parts` numbers, which are reduced apart. The reduced axes stay in their
    /// logical order if the reducer needs that.
    #[inline]
    pub fn make(
        &mut self,
        input: &Layout,
        selection: Selection,
        out: &Layout,
        parts: usize,
        traits: &Traits,
    ) {
        let (mut kept, mut reduced, mut out_dim) = (PerAxis::new(), PerAxis::new(), 0);
        let by_output = |axis: Axis<2>| axis.strides[1].unsigned_abs();
        let by_input =
            |axis: Axis<1>| if traits.is_positional { 0 } else { axis.strides[0].unsigned_abs() };
        for (dim, (&size, &stride)) in input.sizes().iter().zip(input.strides()).enumerate() {
            let stride = stride * parts as isize;
            if size != 1 && selection.has(dim) {
                reduced.insert_by_key(Axis { size, strides: [stride] }, by_input);
            } else if size != 1 {
                let strides = [stride, out.strides()[out_dim] * parts as isize];
                kept.insert_by_key(Axis { size, strides }, by_output);
            }
            out_dim += usize::from(selection.keepdim || !selection.has(dim));
        }
        reduced.iter().for_each(|&axis| self.around.push_merged(axis));
        kept.iter().for_each(|&axis| self.kept.push_merged(axis));
        self.kept.push_merged(Axis { size: parts, strides: [1, 1] });

        let (across, down) = self.choose(traits.is_positional);
        self.shortest_row = traits.shortest_row;
        self.place = across.unwrap_or(0);
        self.across = across.map_or(Axis { size: 1, strides: [0, 1] }, |at| self.kept.remove(at));
        self.down = down.map_or(Axis::SINGLE, |at| self.around.remove(at));
        self.bundle = Axis::SINGLE;
    }

    /// Puts several short lines of results in a tile, if there are many and they are adjacent.
    #[inline]
    pub fn bundle_lines(&mut self) {
        let is_short =
            (LANES..=LONGEST_BUNDLE).contains(&self.across.size) && self.place == self.kept.len();
        if is_short && self.kept.last().is_some_and(|lines| lines.size >= FEWEST_BUNDLES) {
            self.place -= 1;
            self.bundle = replace(&mut self.across, self.kept.remove(self.place));
        }
    }

    /// The kept and the reduced axis for the reducer: one that fills vectors, if any does.
    #[inline]
    fn choose(&self, is_positional: bool) -> (Option<usize>, Option<usize>) {
        let innermost = self.around.len().checked_sub(1);
        let down = if is_positional { innermost } else { long_axis(&self.around) };
        let Some(adjacent) = self.kept.iter().position(|axis| axis.strides[0] == 1) else {
            return (long_axis(&self.kept), down);
        };
        let width = self.kept[adjacent].size;
        let can_widen = |lines: &Axis<1>| {
            lines.strides == [width as isize] && lines.size * width >= WORTH_WIDENING
        };
        if width >= LANES {
            (Some(adjacent), down)
        } else if self.around.last().is_some_and(can_widen) {
            (Some(adjacent), innermost)
        } else {
            (long_axis(&self.kept), down)
        }
    }

    /// The kept axes that the output stores outside `across`, and those inside it.
    #[inline]
    pub fn kept(&self) -> (&[Axis<2>], &[Axis<2>]) {
        self.kept.split_at(self.place)
    }

    /// Whether a result's elements are better read one after another than beside its neighbours'.
    #[inline]
    pub fn is_along_rows(&self) -> bool {
        let (down, across) = (self.down.strides[0], self.across.strides[0]);
        let is_closer = down == 1 || (self.across.size < LANES && down.abs() < across.abs());
        self.across.size == 1 || (is_closer && !self.is_scattered())
    }

    /// Whether there are results enough for a vector, which must be gathered to fill one.
    #[inline]
    pub fn is_scattered(&self) -> bool {
        let has_rows = self.down.strides == [1] && self.down.size >= self.shortest_row;
        self.across.size >= LANES && self.across.strides[0] != 1 && !has_rows
    }
}

/// The innermost axis that is as long as a vector, or else the longest.
#[inline]
fn long_axis<const N: usize>(axes: &[Axis<N>]) -> Option<usize> {
    (0..axes.len()).max_by_key(|&at| axes[at].size.min(LANES))
}

/// Cuts `range`, of the indices of `outer` and then an axis of `size`, into stretches of that axis.
/// `visit` gets the offsets where the axis starts, the stretch, and its place in the whole walk.
#[inline(always)]
pub(super) fn for_each_stretch<const N: usize>(
    outer: &[Axis<N>],
    size: usize,
    range: Range<usize>,
    mut visit: impl FnMut([isize; N], Range<usize>, usize),
) {
    let line = if range.start == 0 { 0 } else { range.start / size };
    let mut lines = (!outer.is_empty()).then(|| Offsets::within(outer, [0; N], line..usize::MAX));
    let (mut done, mut start) = (range.start, range.start - line * size);
    while done < range.end {
        let len = (size - start).min(range.end - done);
        visit(lines.as_mut().and_then(Iterator::next).unwrap_or([0; N]), start..start + len, done);
        (done, start) = (done + len, 0);
    }
}
