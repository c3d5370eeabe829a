//! Vector loops for totals whose elements are adjacent.
//!
//! A run of a row is folded to a vector of parts, and then the lower half of its lanes is joined
//! with the upper until one is left. Rotating the lanes changes no bit of that, but for which NaN.

use core::hint::black_box;
use core::iter::zip;

use bytemuck::Zeroable;

use super::block::Block;
use super::fold::Run;
use super::vector_fold::{Elements, VectorFold, merge_vector, unrolled, vector_at};
use crate::simd::{LANES, Mask, Shuffle, Simd, prefetch_all};

/// Rows of up to this many elements take a loop with less to set up.
pub(crate) const SHORT_ROW: usize = 128;
/// How many bytes ahead to ask for a single row that is cut into short runs. Each cut breaks the
/// rhythm that the CPU's own prefetcher follows, which costs a large sum up to a third of its speed.
const READ_AHEAD: usize = 4096;

/// `data` has a vector of elements at least. A total does not depend on how many others there are.
///
/// ```text
/// for each sixteen rows, and each run along them:
///     batch[row] = the run of that row, folded to one vector
///     join the lanes of each vector, all sixteen at once if there are that many
///     merge the outcomes into the rows' totals
/// a long row that is alone takes sixteen of its runs in place of sixteen rows
/// ```
#[inline(always)]
pub(super) fn rows<S: Simd, F: VectorFold>(
    simd: S,
    fold: F,
    block: Block<'_>,
    data: &[F::Element],
    totals: &mut [F::Total],
) {
    let zeros = <Elements<F>>::zeroed();
    let (mut batch, mut neutrals) = ([fold.parts(simd, zeros, zeros, 0); LANES], zeros);
    for (data, totals) in block.groups(data, totals) {
        for (index, totals) in totals.chunks_mut(LANES).enumerate() {
            let mut done = 0;
            while done < block.depth {
                // What is left after the last whole run is not worth one of its own.
                let (start, left) = (block.start + done, block.depth - done);
                let len = if left < 2 * F::ROW_RUN { left } else { F::ROW_RUN };
                let is_alone =
                    is_cut_short::<S, F>() && totals.len() == 1 && left > (LANES + 1) * len;
                let (count, stride) =
                    if is_alone { (LANES, len) } else { (totals.len(), block.width_stride) };
                let mut at = index * LANES * block.width_stride + done;
                let slots = zip(&mut batch[..count], &mut neutrals);
                if len <= SHORT_ROW {
                    for (slot, neutral) in slots {
                        (*slot, *neutral) = short_run(simd, fold, data, at, len);
                        at += stride;
                    }
                } else {
                    for (slot, neutral) in slots {
                        if is_alone {
                            prefetch_all(&data[at..][..len], READ_AHEAD);
                        }
                        (*slot, *neutral) = long_run(simd, fold, data, at, len);
                        at += stride;
                    }
                }
                if count == LANES {
                    let parts = across_each::<S, F>(fold, &mut batch);
                    if is_alone {
                        for (part, neutral) in zip(parts, neutrals) {
                            let run = Run { neutral, start: block.start + done, len };
                            totals[0] = fold.merge(totals[0], fold.total(part, run));
                            done += len;
                        }
                        continue;
                    }
                    merge_vector(fold, totals, parts, neutrals, start, len);
                } else {
                    for (total, (lanes, &neutral)) in zip(&mut *totals, zip(&batch, &neutrals)) {
                        let joined = lanes.across(
                            #[inline(always)]
                            |a, b| fold.join_lanes::<S>(a, b),
                        );
                        let part = fold.to_array::<S>(joined)[0];
                        *total = fold.merge(*total, fold.total(part, Run { neutral, start, len }));
                    }
                }
                done += len;
            }
        }
    }
}

/// Whether runs are over so soon that what happens between two of them shows in a long row's time.
const fn is_cut_short<S: Simd, F: VectorFold>() -> bool {
    F::ROW_RUN * size_of::<F::Element>() < READ_AHEAD && S::IS_ROOMY
}

/// Whether parts take so few registers that copies of a step add little to the size of the code.
const fn is_light<S: Simd, F: VectorFold>() -> bool {
    size_of::<F::Parts<S>>() == size_of::<S::F32>() && S::IS_ROOMY
}

/// What [`Shuffle::across`] gives for each of sixteen vectors, in a quarter of the joins.
#[inline(always)]
fn across_each<S: Simd, F: VectorFold>(
    fold: F,
    batch: &mut [F::Parts<S>; LANES],
) -> [F::Part; LANES] {
    // Hiding the bound keeps the compiler from unrolling the loops where that makes much code.
    let mut half = if is_light::<S, F>() { LANES / 2 } else { black_box(LANES / 2) };
    while half > 0 {
        for index in 0..half {
            let (lower, upper) = batch[index].zip(batch[index + half]);
            batch[index] = fold.join_lanes::<S>(lower, upper);
        }
        half /= 2;
    }
    fold.to_array::<S>(batch[0])
}

/// The lanes of a run of `len` elements `at` one of `data`, and its neutral element.
#[inline(always)]
fn short_run<S: Simd, F: VectorFold>(
    simd: S,
    fold: F,
    data: &[F::Element],
    at: usize,
    len: usize,
) -> (F::Parts<S>, F::Element) {
    // The last vector reads on into the next row, and has at least one lane of its own.
    let last = (len - 1) / LANES * LANES;
    let run = &data[at..][..=last];
    let (neutrals, mut numbers) = ([fold.neutral(run[0]); LANES], Mask::splat(simd, true));
    let nothing = fold.parts(simd, neutrals, neutrals, 0);
    let mut parts = nothing;
    for (index, &vector) in run[..last].as_chunks().0.iter().enumerate() {
        parts = fold.step(parts, fold.parts(simd, vector, neutrals, index * LANES), &mut numbers);
    }
    let rest = fold.parts(simd, vector_from(data, at + last), neutrals, last);
    parts = fold.step(parts, rest.splice(len - last, nothing), &mut numbers);
    (fold.staggered::<S>(fold.settle(parts, numbers)), neutrals[0])
}

/// [`short_run`] for more than a vector of elements.
///
/// Its vectors start at cache lines, which doubles their speed beyond the first cache. That only
/// rotates the lanes of the chains, so the result does not depend on where the run lies.
///
/// ```text
/// add the vector that the run starts in, without the lanes before the run
/// while whole rounds are left: add a vector to each chain
/// add the other vectors to the chains in turn, without the lanes past the end
/// join the chains
/// ```
#[inline(always)]
fn long_run<S: Simd, F: VectorFold>(
    simd: S,
    fold: F,
    data: &[F::Element],
    at: usize,
    len: usize,
) -> (F::Parts<S>, F::Element) {
    let mut rest = &data[at..][..len];
    let neutrals = [fold.neutral(rest[0]); LANES];
    let nothing = fold.parts(simd, neutrals, neutrals, 0);
    let mut chains = Chains::<S, F> { fold, parts: [nothing; 4], numbers: Mask::splat(simd, true) };
    let skew = rest.as_ptr().addr() / size_of::<F::Element>() % LANES;
    if S::IS_ROOMY && (1..=at).contains(&skew) {
        let first = fold.parts(simd, vector_at(data, at - skew), neutrals, skew.wrapping_neg());
        chains.add(nothing.splice(skew, first));
        rest = &rest[LANES - skew..];
    }
    // With narrow registers a turn is long enough already.
    let turns = if S::IS_ROOMY { 2 } else { 1 };
    while let Some((round, later)) = rest.split_at_checked(turns * F::CHAINS * LANES) {
        let position = len - rest.len();
        unrolled(
            turns,
            #[inline(always)]
            |turn| {
                let at = turn * F::CHAINS * LANES;
                chains.add_to_each(simd, &round[at..], neutrals, position + at);
            },
        );
        rest = later;
    }
    let mut position = len - rest.len();
    if is_light::<S, F>()
        && let Some(half_round) = rest.get(..F::CHAINS * LANES)
    {
        chains.add_to_each(simd, half_round, neutrals, position);
        position += F::CHAINS * LANES;
    }
    while position < len {
        let next = fold.parts(simd, vector_from(data, at + position), neutrals, position);
        chains.add(next.splice(LANES.min(len - position), nothing));
        position += LANES;
    }
    (chains.lanes(), neutrals[0])
}

/// The parts that take turns at the vectors of a run. The first is next.
struct Chains<S: Simd, F: VectorFold> {
    fold: F,
    parts: [F::Parts<S>; 4],
    numbers: Mask<S>,
}

impl<S: Simd, F: VectorFold> Chains<S, F> {
    #[inline(always)]
    fn add(&mut self, next: F::Parts<S>) {
        let [first, second, third, fourth] = self.parts;
        self.parts = [second, third, fourth, first];
        self.parts[F::CHAINS - 1] = self.fold.step(first, next, &mut self.numbers);
    }

    /// A vector for each chain, read in the order of memory, which is what prefetchers follow.
    #[inline(always)]
    fn add_to_each(
        &mut self,
        simd: S,
        data: &[F::Element],
        neutrals: Elements<F>,
        position: usize,
    ) {
        let fold = self.fold;
        if F::CHAINS == 1 {
            return self.add(fold.parts(simd, vector_at(data, 0), neutrals, position));
        }
        unrolled(
            F::CHAINS / 2,
            #[inline(always)]
            |index| {
                let (a, b) = (2 * index * LANES, (2 * index + 1) * LANES);
                let next = [
                    fold.parts(simd, vector_at(data, a), neutrals, position + a),
                    fold.parts(simd, vector_at(data, b), neutrals, position + b),
                ];
                let pair = &mut self.parts.as_chunks_mut().0[index];
                *pair = fold.step_both(*pair, next, &mut self.numbers);
            },
        );
    }

    /// Joins the lower half of the chains with the upper, until one is left.
    #[inline(always)]
    fn lanes(self) -> F::Parts<S> {
        let Self { fold, parts: [a, b, c, d], numbers } = self;
        let (a, b) = (fold.staggered::<S>(a), fold.staggered::<S>(b));
        let (c, d) = (fold.staggered::<S>(c), fold.staggered::<S>(d));
        let lanes = match F::CHAINS {
            1 => a,
            2 => fold.step_lanes::<S>(a, b),
            _ => fold.step_lanes::<S>(fold.step_lanes::<S>(a, c), fold.step_lanes::<S>(b, d)),
        };
        fold.settle(lanes, numbers)
    }
}

/// The vector that starts `at` an element of `data`. Lanes past the end repeat earlier elements.
#[inline(always)]
fn vector_from<E: Copy>(data: &[E], at: usize) -> [E; LANES] {
    match data[at..].first_chunk() {
        Some(vector) => *vector,
        None => {
            let last = data.len() - LANES;
            vector_at([vector_at(data, last); 2].as_flattened(), at - last)
        }
    }
}
