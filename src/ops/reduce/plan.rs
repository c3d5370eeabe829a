//! From a shape and a set of dimensions to the few loops that walk them.

use core::iter::zip;
use core::mem::replace;
use core::ops::Range;

use crate::kernels::reduce::{TILE_BYTES, TOTAL_BYTES, Traits, WORTH_WIDENING};
use crate::simd::LANES;
use crate::tensor::axes::{Axis, Offsets};
use crate::tensor::{Layout, PerAxis};

/// The most results in a line that is bundled: a tile has room for its totals, whatever they are.
const LONGEST_BUNDLE: usize = TILE_BYTES / TOTAL_BYTES;
/// The fewest lines that are bundled. Threads share those, and no longer their columns.
const FEWEST_BUNDLES: usize = 8;

/// How many blocks a dimension is cut into, and the size of each. A block gives one result.
pub(crate) type Cut = (usize, usize);

/// The loops of a reduction. A reducer runs `across`, `bundle` and `down`, and the engine the rest.
///
/// ```text
/// for each index of the kept axes:            these move in the input and in the output
///     for each index of `around`:             these move in the input alone
///         for `across`, `bundle` and `down`:  one block, for the reducer
///             total[across, bundle] += element
/// ```
#[derive(Default)]
pub(super) struct Plan {
    /// In the order of the output's memory.
    kept: PerAxis<Axis<2>>,
    /// Where among `kept` the axis `across` was.
    place: usize,
    pub across: Axis<2>,
    /// An axis inside `across`, too short to be worth a tile of its own, or else one of size one.
    pub bundle: Axis<2>,
    /// The reduced axes around `down`.
    pub around: PerAxis<Axis<1>>,
    pub down: Axis<1>,
    /// The elements of a result.
    pub count: usize,
    /// As in the reducer's traits.
    shortest_row: usize,
    /// Whether the input is a few elements, row-major, that are read where they lie, since that
    /// is up to 1.6 times as fast as gathering them into vectors.
    is_few: bool,
}

impl Plan {
    /// Fills an empty plan, in place since it is large. `out` has an element for each block.
    /// An element is `parts` numbers, which are reduced apart. The reduced axes stay in their
    /// logical order if the reducer needs that.
    #[inline]
    pub fn make(
        &mut self,
        input: &Layout,
        cuts: &[Cut],
        out: &Layout,
        parts: usize,
        traits: &Traits,
    ) {
        let (mut kept, mut reduced) = (PerAxis::new(), PerAxis::new());
        let mut out_dims = zip(out.sizes(), out.strides()).filter(|&(&size, _)| size > 1);
        let by_output = |axis: Axis<2>| axis.strides[1].unsigned_abs();
        let by_input =
            |axis: Axis<1>| if traits.is_positional { 0 } else { axis.strides[0].unsigned_abs() };
        self.count = 1;
        for (&(count, block), &stride) in zip(cuts, input.strides()) {
            let stride = stride * parts as isize;
            if block != 1 {
                reduced.insert_by_key(Axis { size: block, strides: [stride] }, by_input);
                self.count *= block;
            }
            if count > 1 {
                let (_, out_stride) = out_dims.next().expect("the output has the counts' sizes");
                let strides = [stride * block as isize, out_stride * parts as isize];
                kept.insert_by_key(Axis { size: count, strides }, by_output);
            }
        }
        reduced.iter().for_each(|&axis| self.around.push_merged(axis));
        kept.iter().for_each(|&axis| self.kept.push_merged(axis));
        self.kept.push_merged(Axis { size: parts, strides: [1, 1] });

        let is_plain = input.is_contiguous() && out.is_contiguous() && parts == 1;
        self.is_few = is_plain && self.around.len() <= 1 && input.len() < WORTH_WIDENING;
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
        let (shortest, fewest) = if self.is_few { (2, 2) } else { (LANES, FEWEST_BUNDLES) };
        let is_short = (shortest..=LONGEST_BUNDLE).contains(&self.across.size)
            && self.place == self.kept.len();
        if is_short && self.kept.last().is_some_and(|lines| lines.size >= fewest) {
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
        if width >= LANES || self.is_few {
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
        self.across.size >= LANES && self.across.strides[0] != 1 && !has_rows && !self.is_few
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
