//! Running a plan: a tile of results at a time, with their totals on the stack.
//!
//! The order in which a result's elements are combined follows from the plan alone, never from the
//! tile or the thread that it falls to.

use core::ops::Range;

use super::method::Method;
use super::plan::{Plan, Selection, for_each_stretch};
use super::sink::{Sink, emit};
use super::source::Source;
use super::unplanned;
use crate::TensorView;
use crate::kernels::reduce::{Reducer, SHORT_ROW, fold_block};
use crate::kernels::with_zeros;
use crate::simd::LANES;
use crate::tensor::Layout;
use crate::tensor::axes::Offsets;
use crate::threads::{self, Units};

pub(super) const TOTALS_BYTES: usize = 12 << 10;

/// The most shares that a tile is cut into.
const MOST_SHARES: usize = 32;

/// Writes the method's values and extras to `sinks`, which are both stored as `layout` says.
#[inline(never)]
pub(super) fn run(
    method: &Method,
    input: &TensorView<'_>,
    selection: Selection,
    layout: &Layout,
    sinks: &mut [Sink<'_>; 2],
) {
    if let Some(block) = unplanned::whole_block(method, input, selection, layout) {
        unplanned::run(method, &block, layout.len(), sinks);
    } else if layout.len() > 0 {
        run_planned(method, input, selection, layout, sinks);
    }
}

#[inline(never)]
fn run_planned(
    method: &Method,
    input: &TensorView<'_>,
    selection: Selection,
    layout: &Layout,
    sinks: &mut [Sink<'_>; 2],
) {
    let traits = method.reducer.traits();
    let parts = if method.route[0].element_size() < input.dtype.element_size() { 2 } else { 1 };
    let plan = &mut Plan::default();
    plan.make(&input.layout, selection, layout, parts, traits);
    let source = Source::new(input, &method.route, plan);

    let (plan, results) = (source.plan, layout.len() * parts);
    // From here on, a bundle of results counts as one.
    let total_bytes = traits.total_bytes * plan.bundle.size;
    let mut tile = plan.across.size.min(source.widest);
    if tile * total_bytes > TOTALS_BYTES {
        tile = TOTALS_BYTES / total_bytes;
    }
    let is_any_width_alike =
        plan.bundle.size > 1 || (plan.is_along_rows() && plan.down.size > SHORT_ROW);
    let result_cost = selection.count.saturating_mul(traits.cost + source.cost);
    // With few results, threads share the elements of each instead.
    let few = if is_any_width_alike { LANES - 1 } else { 8 * LANES };
    let shares = if results <= few && threads::is_worth_splitting(result_cost.saturating_mul(tile))
    {
        1 << (TOTALS_BYTES / (tile * total_bytes)).min(MOST_SHARES).ilog2()
    } else {
        1
    };

    let engine = Engine {
        method,
        reducer: method.reducer,
        plan,
        source,
        count: selection.count,
        total_bytes,
        tile,
        narrowest: if is_any_width_alike { 1 } else { LANES.min(tile) },
        shares,
        result_cost,
    };

    let units = plan.kept().0.iter().fold(plan.across.size, |units, axis| units * axis.size);
    let unit = plan.across.strides[1] as usize;
    let dtypes = [sinks[0].dtype, sinks[1].dtype];
    let outputs = sinks
        .each_mut()
        .map(|sink| Units { data: sink.data, unit: unit * sink.dtype.element_size() });
    let cost = if shares > 1 { 0 } else { result_cost.saturating_mul(results) };
    threads::split(units, cost, outputs, |units, [values, extras]| {
        engine.write(
            units,
            [Sink { data: values, dtype: dtypes[0] }, Sink { data: extras, dtype: dtypes[1] }],
        );
    });
}

struct Engine<'a> {
    method: &'a Method,
    reducer: &'a dyn Reducer,
    plan: &'a Plan,
    source: Source<'a>,
    /// The elements of a result.
    count: usize,
    total_bytes: usize,
    /// The most results in a tile.
    tile: usize,
    /// The fewest. A narrower tile would take another loop, so it repeats some of its neighbour.
    narrowest: usize,
    /// How many pieces a result's elements are cut into, whether or not there are threads.
    shares: usize,
    result_cost: usize,
}

impl Engine<'_> {
    /// Fills `sinks`, which hold just these `units`: indices of `across` and the axes outside it.
    #[inline(never)]
    fn write(&self, units: Range<usize>, mut sinks: [Sink<'_>; 2]) {
        let (across, (outside, inside)) = (self.plan.across, self.plan.kept());
        let first = units.start as isize * across.strides[1];
        let bundle = self.plan.bundle.size;
        let step = if bundle > 1 { 1 } else { across.strides[1] as usize };
        let mut write_all = |totals: &mut [u8], stage: &mut [u8]| {
            for_each_stretch(outside, across.size, units.clone(), |origin, mut rest, _| {
                while !rest.is_empty() {
                    let end = rest.end.min(rest.start + self.tile);
                    let start = rest.start.min(end.saturating_sub(self.narrowest));
                    let width = end.max(self.narrowest) - start;
                    let new =
                        (rest.start - start) * self.total_bytes..(end - start) * self.total_bytes;
                    for corner in Offsets::new(inside, origin) {
                        self.fold_tile(across.advance(corner, start)[0], width, totals, stage);
                        let at = (across.advance(corner, rest.start)[1] - first) as usize;
                        let len = (end - rest.start) * bundle;
                        emit(self.method, &totals[new.clone()], len, &mut sinks, at, step);
                    }
                    rest.start = end;
                }
            });
        };
        with_zeros::<TOTALS_BYTES, _>(self.shares * self.tile * self.total_bytes, |totals| {
            self.source.with_stage(self.shares == 1, &mut |stage| write_all(totals, stage));
        });
    }

    /// Leaves at the start of `totals` those of `width` results, the first of which is at `origin`.
    #[inline]
    fn fold_tile(&self, origin: isize, width: usize, totals: &mut [u8], stage: &mut [u8]) {
        let totals = &mut totals[..self.shares * width * self.total_bytes];
        self.reducer.clear(totals);
        if self.shares == 1 {
            self.fold_range(origin, width, 0..self.count, totals, stage);
        } else {
            self.fold_shares(origin, width, totals);
        }
    }

    #[inline(never)]
    fn fold_shares(&self, origin: isize, width: usize, totals: &mut [u8]) {
        let share = self.count.div_ceil(self.shares).next_multiple_of(LANES);
        let unit = width * self.total_bytes;
        let cost = self.result_cost.saturating_mul(width);
        threads::split(self.shares, cost, [Units { data: totals, unit }], |shares, [totals]| {
            self.source.with_stage(true, &mut |stage| {
                for (index, totals) in shares.clone().zip(totals.chunks_mut(unit)) {
                    let range = index * share..self.count.min((index + 1) * share);
                    self.fold_range(origin, width, range, totals, stage);
                }
            });
        });
        let (first, rest) = totals.split_at_mut(unit);
        rest.chunks(unit).for_each(|later| self.reducer.merge(first, later));
    }

    /// Adds to each total the elements whose place in its walk is in `range`.
    #[inline(never)]
    fn fold_range(
        &self,
        origin: isize,
        width: usize,
        range: Range<usize>,
        totals: &mut [u8],
        stage: &mut [u8],
    ) {
        let down = self.plan.down;
        for_each_stretch(&self.plan.around, down.size, range, |[line], mut rest, mut position| {
            while !rest.is_empty() {
                let depth = rest.len().min(self.source.deepest);
                let [at] = down.advance([origin + line], rest.start);
                let block = self.source.block(at, width, depth, position, stage);
                fold_block(self.reducer, &block, totals);
                (rest.start, position) = (rest.start + depth, position + depth);
            }
        });
    }
}
