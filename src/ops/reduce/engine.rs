//! Running a plan: a tile of results at a time, with their totals on the stack.
//!
//! The order in which a result's elements are combined follows from the plan alone, never from the
//! tile or the thread that it falls to.

use core::ops::Range;

use super::method::{EXTRAS, Method, VALUES};
use super::plan::{Cut, Plan, for_each_stretch};
use super::sink::{Sink, emit};
use super::source::Source;
use crate::kernels::reduce::{Reducer, SHORT_ROW, TILE_BYTES, fold_block};
use crate::kernels::with_zeros;
use crate::simd::LANES;
use crate::tensor::Layout;
use crate::tensor::axes::Offsets;
use crate::threads::{self, Units};
use crate::{TensorView, TensorViewMut};

/// The most shares that a tile is cut into.
const MOST_SHARES: usize = 32;

/// Writes the method's values or its extras, as `which` says, for each block of `input`.
///
/// The sizes of `out` are the numbers of blocks in `cuts`, with any ones added or left out.
#[inline]
pub(crate) fn run(
    method: &Method<'_>,
    input: &TensorView<'_>,
    cuts: &[Cut],
    out: &mut TensorViewMut<'_>,
    which: usize,
) {
    let mut sinks = [Sink::unwanted(), Sink::unwanted()];
    sinks[which] = Sink { data: out.data, dtype: out.dtype.complex_part().unwrap_or(out.dtype) };
    fill(method, input, cuts, &out.layout, &mut sinks);
}

/// [`run`] for both results, in one pass if they are stored alike.
pub(crate) fn run_both(
    method: &Method<'_>,
    input: &TensorView<'_>,
    cuts: &[Cut],
    values: &mut TensorViewMut<'_>,
    extras: &mut TensorViewMut<'_>,
) {
    if values.layout.matches(&extras.layout) {
        let sinks = &mut [
            Sink { data: values.data, dtype: values.dtype },
            Sink { data: extras.data, dtype: extras.dtype },
        ];
        fill(method, input, cuts, &values.layout, sinks);
    } else {
        run(method, input, cuts, values, VALUES);
        run(method, input, cuts, extras, EXTRAS);
    }
}

/// Fills `sinks`, which are both stored as `layout` says.
#[inline(never)]
fn fill(
    method: &Method<'_>,
    input: &TensorView<'_>,
    cuts: &[Cut],
    layout: &Layout,
    sinks: &mut [Sink<'_>; 2],
) {
    if layout.len() == 0 {
        return;
    }
    let traits = method.reducer.traits();
    // A complex sum is two real ones.
    let parts = if method.route[0].element_size() < input.dtype.element_size() { 2 } else { 1 };
    let plan = &mut Plan::default();
    plan.make(&input.layout, cuts, layout, parts, traits);
    let source = Source::new(input, &method.route, parts, plan);

    let (plan, results) = (source.plan, layout.len() * parts);
    // From here on, a bundle of results counts as one.
    let total_bytes = traits.total_bytes * plan.bundle.size;
    let mut tile = plan.across.size.min(source.widest);
    if tile * total_bytes > TILE_BYTES {
        tile = TILE_BYTES / total_bytes;
    }
    // Otherwise a tile narrower than a vector takes another loop, which adds in another order.
    let is_any_width_alike =
        plan.bundle.size > 1 || (plan.is_along_rows() && plan.down.size > SHORT_ROW);
    let result_cost = plan.count.saturating_mul(traits.cost + source.cost);
    // With few results, threads share the elements of each instead.
    let few = if is_any_width_alike { LANES - 1 } else { 8 * LANES };
    let shares = if results <= few && threads::is_worth_splitting(result_cost.saturating_mul(tile))
    {
        1 << (TILE_BYTES / (tile * total_bytes)).min(MOST_SHARES).ilog2()
    } else {
        1
    };

    let engine = Engine {
        method,
        reducer: method.reducer,
        plan,
        source,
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
    method: &'a Method<'a>,
    reducer: &'a dyn Reducer,
    plan: &'a Plan,
    source: Source<'a>,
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
    ///
    /// ```text
    /// for each index of the kept axes outside `across`, and each tile along `across`:
    ///     move the tile's start back, or its end on, if it is too narrow
    ///     for each index of the kept axes inside `across`:
    ///         fold the tile, and emit the results that are new
    /// ```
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
        with_zeros::<TILE_BYTES, _>(self.shares * self.tile * self.total_bytes, |totals| {
            self.source.with_stage(self.shares == 1, &mut |stage| write_all(totals, stage));
        });
    }

    /// Leaves at the start of `totals` those of `width` results, the first of which is at `origin`.
    #[inline]
    fn fold_tile(&self, origin: isize, width: usize, totals: &mut [u8], stage: &mut [u8]) {
        let totals = &mut totals[..self.shares * width * self.total_bytes];
        self.reducer.clear(totals);
        if self.shares == 1 {
            self.fold_range(origin, width, 0..self.plan.count, totals, stage);
        } else {
            self.fold_shares(origin, width, totals);
        }
    }

    /// Folds equal shares of the elements into totals of their own, and merges those in order.
    #[inline(never)]
    fn fold_shares(&self, origin: isize, width: usize, totals: &mut [u8]) {
        let share = self.plan.count.div_ceil(self.shares).next_multiple_of(LANES);
        let unit = width * self.total_bytes;
        let cost = self.result_cost.saturating_mul(width);
        threads::split(self.shares, cost, [Units { data: totals, unit }], |shares, [totals]| {
            self.source.with_stage(true, &mut |stage| {
                for (index, totals) in shares.clone().zip(totals.chunks_mut(unit)) {
                    let range = index * share..self.plan.count.min((index + 1) * share);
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
