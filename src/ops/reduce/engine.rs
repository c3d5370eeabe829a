//! Running a plan: a tile of results at a time, with their totals on the stack.
//!
//! The order in which a result's elements are combined follows from the plan alone, never from the
//! tile or the thread that it falls to.

use core::ops::Range;

use super::method::Method;
use super::plan::{Plan, Selection, for_each_stretch};
use super::source::Source;
use crate::kernels::convert::Conversion;
use crate::kernels::reduce::{Reducer, SHORT_ROW, fold_block};
use crate::kernels::with_buffer;
use crate::simd::LANES;
use crate::tensor::Layout;
use crate::tensor::axes::Offsets;
use crate::threads::{self, Units};
use crate::{ET_ScalarType as Dtype, TensorView};

const TOTALS_BYTES: usize = 12 << 10;

/// The least cost of a tile that is cut into shares, and the most shares.
const SHARED_COST: usize = 1 << 20;
const MOST_SHARES: usize = 32;
/// Results that need converting or scattering go through a buffer, this many at a time.
const BATCH: usize = 128;

/// The elements of an output, which are none if it is not wanted, and their dtype.
pub(super) type Sink<'a> = (&'a mut [u8], Dtype);

/// Writes the method's values and extras to `sinks`, which are both stored as `layout` says.
pub(super) fn run(
    method: &Method,
    input: &TensorView<'_>,
    selection: Selection,
    layout: &Layout,
    sinks: [Sink<'_>; 2],
) {
    if layout.len() == 0 {
        return;
    }
    let traits = method.reducer.traits();
    let parts = if method.route[0].element_size() < input.dtype.element_size() { 2 } else { 1 };
    let plan = &mut Plan::default();
    plan.make(&input.layout, selection, layout, parts, traits.is_positional);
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
    let shares = if results <= few && result_cost.saturating_mul(tile) >= SHARED_COST {
        1 << (TOTALS_BYTES / (tile * total_bytes)).min(MOST_SHARES).ilog2()
    } else {
        1
    };
    let [(values, value_dtype), (extras, extra_dtype)] = sinks;
    let engine = Engine {
        method,
        reducer: method.reducer,
        plan,
        source,
        dtypes: [value_dtype, extra_dtype],
        count: selection.count,
        total_bytes,
        tile,
        narrowest: if is_any_width_alike { 1 } else { LANES.min(tile) },
        shares,
        result_cost,
    };

    let units = plan.kept().0.iter().fold(plan.across.size, |units, axis| units * axis.size);
    let unit = plan.across.strides[1] as usize;
    let outputs = [(values, value_dtype), (extras, extra_dtype)]
        .map(|(data, dtype)| Units { data, unit: unit * dtype.element_size() });
    let cost = if shares > 1 { 0 } else { result_cost.saturating_mul(results) };
    threads::split(units, cost, outputs, |units, targets| engine.write(units, targets));
}

struct Engine<'a> {
    method: &'a Method,
    reducer: &'a dyn Reducer,
    plan: &'a Plan,
    source: Source<'a>,
    /// Of the two outputs.
    dtypes: [Dtype; 2],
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
    /// Writes `units`, the indices of `across` and the axes outside it, of which `targets` are.
    #[inline(never)]
    fn write(&self, units: Range<usize>, mut targets: [&mut [u8]; 2]) {
        let (across, (outside, inside)) = (self.plan.across, self.plan.kept());
        let first = units.start as isize * across.strides[1];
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
                        for (which, target) in targets.iter_mut().enumerate() {
                            if !target.is_empty() {
                                self.emit(
                                    which,
                                    &totals[new.clone()],
                                    end - rest.start,
                                    target,
                                    at,
                                );
                            }
                        }
                    }
                    rest.start = end;
                }
            });
        };
        with_buffer::<TOTALS_BYTES, _>(self.shares * self.tile * self.total_bytes, |totals| {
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

    /// Writes the values or the extras of `len` totals, from the element `at` of `target` on.
    #[inline]
    fn emit(&self, which: usize, totals: &[u8], len: usize, target: &mut [u8], at: usize) {
        let (dtype, len) = (self.dtypes[which], len * self.plan.bundle.size);
        let target = &mut target[at * dtype.element_size()..];
        if self.step() == 1 && dtype == self.method.results[which] && dtype != Dtype::Bool {
            self.finish(which, totals, &mut target[..len * dtype.element_size()]);
        } else {
            self.emit_converted(which, totals, len, target);
        }
    }

    /// How far apart the results of a tile are in the outputs.
    #[inline]
    fn step(&self) -> usize {
        if self.plan.bundle.size > 1 { 1 } else { self.plan.across.strides[1] as usize }
    }

    #[inline]
    fn finish(&self, which: usize, totals: &[u8], target: &mut [u8]) {
        match which {
            0 => self.reducer.values(totals, self.method.divisor, target),
            _ => self.reducer.extras(totals, target),
        }
    }

    #[inline(never)]
    fn emit_converted(&self, which: usize, totals: &[u8], len: usize, target: &mut [u8]) {
        let (from, to) = (self.method.results[which], self.dtypes[which]);
        let (size, step) = (to.element_size(), self.step());
        let total_bytes = self.reducer.traits().total_bytes;
        with_buffer::<{ 2 * BATCH * size_of::<u64>() }, _>(2 * len * size_of::<u64>(), |buffer| {
            let (results, converted) = buffer.split_at_mut(buffer.len() / 2);
            for start in (0..len).step_by(BATCH) {
                let count = BATCH.min(len - start);
                let results = &mut results[..count * from.element_size()];
                let totals = &totals[start * total_bytes..][..count * total_bytes];
                self.finish(which, totals, results);
                let target = &mut target[start * step * size..];
                if step == 1 {
                    Conversion::new(from, to).run(results, &mut target[..count * size]);
                    continue;
                }
                let converted = &mut converted[..count * size];
                Conversion::new(from, to).run(results, converted);
                match size {
                    1 => scatter::<1>(converted, target, step),
                    2 => scatter::<2>(converted, target, step),
                    4 => scatter::<4>(converted, target, step),
                    _ => scatter::<8>(converted, target, step),
                }
            }
        });
    }
}

/// Copies elements of `SIZE` bytes to places `step` elements apart.
fn scatter<const SIZE: usize>(source: &[u8], target: &mut [u8], step: usize) {
    let target = target.as_chunks_mut::<SIZE>().0;
    for (index, element) in source.as_chunks().0.iter().enumerate() {
        target[index * step] = *element;
    }
}
