//! Which scale and zero point each element of a run has.

use core::iter::zip;

use bytemuck::{Pod, cast_slice, cast_slice_mut};

use crate::kernels::IS_MICROCONTROLLER;
use crate::kernels::lanes::WRITE_AHEAD;
use crate::simd::{LANES, prefetch};

/// Segments this long are worth one more vector, so that the rest do not straddle cache lines.
const LONG: usize = 8 * LANES;

/// The period of a pattern that is one segment.
const ENDLESS: usize = usize::MAX;

/// Scales and zero points for a run that is cut into segments of equal length. It keeps its place,
/// so a run can be fed in pieces.
#[derive(Clone, Copy)]
pub(crate) struct Pattern<'a> {
    scales: &'a [u8],
    zeros: &'a [u8],
    /// The elements of a segment.
    period: usize,
    /// Whether entries belong to the places in a segment, rather than to whole segments.
    per_element: bool,
    /// The entry of the current segment.
    entry: usize,
    /// The elements of the current segment that are done.
    phase: usize,
}

impl<'a> Pattern<'a> {
    /// The entries that must follow the last of a pattern [`of_elements`](Self::of_elements).
    pub const PADDING: usize = LANES;

    /// An entry for each block of `block` elements, starting `phase` elements into the first.
    /// After the last entry comes the first again.
    #[inline]
    pub fn of_blocks(scales: &'a [u8], zeros: &'a [u8], block: usize, phase: usize) -> Self {
        Self { scales, zeros, period: block, per_element: false, entry: 0, phase }
    }

    /// One entry for all elements.
    #[inline]
    pub fn uniform(scale: &'a [u8], zero: &'a [u8]) -> Self {
        Self::of_blocks(scale, zero, ENDLESS, 0)
    }

    /// An entry for each of `period` elements, and then the same again.
    #[inline]
    pub fn of_elements(scales: &'a [u8], zeros: &'a [u8], period: usize) -> Self {
        Self { scales, zeros, period, per_element: true, entry: 0, phase: 0 }
    }

    /// Sets the target to `body` of the source, the scales and the zero points, and says how many
    /// elements it did. It stops early where there is no room for another vector.
    ///
    /// The last vector of a segment spills into the next, which then writes over it. So segments of
    /// any length are all vector code. A `COMMON` body is worth more copies, in tighter loops.
    /// `four` does what `body` would to four vectors of one block, sooner, or declines.
    ///
    /// ```text
    /// while a whole vector fits, take the first of these that applies:
    ///     blocks of two vectors:          all that are left, in one loop
    ///     blocks of one vector at most:   all that are left, a vector each
    ///     little is left of the segment:  one vector
    ///     a long segment, not aligned:    one vector, of which the part up to a cache line counts
    ///     otherwise:                      the rest of the segment
    /// ```
    #[inline(always)]
    pub(super) fn walk<const COMMON: bool, A: Pod, B: Pod, T: Pod>(
        &mut self,
        run: &mut Run<'_>,
        body: impl Fn([A; LANES], [T; LANES], [T; LANES]) -> [B; LANES],
        four: impl Fn(&[[A; LANES]; 4], T, T) -> Option<[[B; LANES]; 4]>,
    ) -> usize {
        let (source, target): (&[A], &mut [B]) =
            (cast_slice(run.source), cast_slice_mut(run.target));
        let (scales, zeros): (&[T], &[T]) = (cast_slice(self.scales), cast_slice(self.zeros));
        let (source, zeros, len) = (&source[..target.len()], &zeros[..scales.len()], run.len);
        let Self { period, per_element, mut entry, mut phase, .. } = *self;
        let after = |entry: usize| if per_element || entry >= scales.len() { 0 } else { entry };
        let is_tuned = COMMON && !IS_MICROCONTROLLER;
        let mut done = 0;
        while done < len {
            match target.len().checked_sub(LANES) {
                Some(last) if done <= last => {}
                // With one entry, the last vector can step back over what is done.
                Some(last) if period == ENDLESS => done = last,
                _ => break,
            }
            let (from, to) = (source[done..].as_chunks().0, target[done..].as_chunks_mut().0);
            let mut wanted = (len - done).min(period - phase);
            if is_tuned && !per_element && period == 2 * LANES && wanted == period {
                // For short blocks the steps below would be most of the work. This is the usual
                // group of weights.
                let pairs = zip(from.as_chunks::<2>().0, to.as_chunks_mut::<2>().0);
                let blocks = zip(pairs, zip(&scales[entry..], &zeros[entry..]));
                let count = blocks.len();
                for ((from, to), (&scale, &zero)) in blocks {
                    to[0] = body(fetch(&from[0], &to[0]), [scale; LANES], [zero; LANES]);
                    to[1] = body(fetch(&from[1], &to[1]), [scale; LANES], [zero; LANES]);
                }
                (done, entry) = (done + count * period, after(entry + count));
                continue;
            } else if is_tuned && !per_element && period <= LANES && wanted == period {
                for (&scale, &zero) in zip(&scales[entry..], &zeros[entry..]) {
                    match (source[done..].first_chunk(), target[done..].first_chunk_mut()) {
                        (Some(from), Some(to)) if done + period <= len => {
                            *to = body(*from, [scale; LANES], [zero; LANES]);
                        }
                        _ => break,
                    }
                    (done, entry) = (done + period, entry + 1);
                }
                entry = after(entry);
                continue;
            } else if IS_MICROCONTROLLER || wanted < 2 * LANES || (per_element && !COMMON) {
                let (scale, zero) = match per_element {
                    true => (scales[phase..].as_chunks().0[0], zeros[phase..].as_chunks().0[0]),
                    false => ([scales[entry]; LANES], [zeros[entry]; LANES]),
                };
                to[0] = body(fetch(&from[0], &to[0]), scale, zero);
                wanted = wanted.min(LANES);
            } else {
                let skew = wider_side(&from[0], &to[0]).addr().wrapping_neg()
                    / size_of::<A>().max(size_of::<B>())
                    % LANES;
                wanted =
                    if wanted >= LONG && skew > 0 { skew } else { wanted.min(from.len() * LANES) };
                let from = &from[..wanted.div_ceil(LANES)];
                if COMMON && per_element {
                    let entries = zip(scales[phase..].as_chunks().0, zeros[phase..].as_chunks().0);
                    for ((from, to), (&scale, &zero)) in zip(zip(from, to), entries) {
                        *to = body(fetch(from, to), scale, zero);
                    }
                } else {
                    let (scale, zero, mut first) = (scales[entry], zeros[entry], 0);
                    for (from, to) in zip(from.as_chunks().0, to.as_chunks_mut().0) {
                        let Some(results) = four(from, scale, zero) else { break };
                        zip(from, &*to).for_each(|(from, to)| ask_ahead(from, to));
                        (*to, first) = (results, first + 4);
                    }
                    for (from, to) in zip(&from[first..], &mut to[first..]) {
                        *to = body(fetch(from, to), [scale; LANES], [zero; LANES]);
                    }
                }
            }
            (done, phase) = (done + wanted, phase + wanted);
            if phase == period {
                (phase, entry) = (0, after(entry + 1));
            }
        }
        (self.entry, self.phase) = (entry, phase);
        done
    }
}

/// The first `len` elements of a source and a target. If they are fewer than a vector has, what
/// follows is room to spill into; else nothing follows.
pub(super) struct Run<'a> {
    pub source: &'a [u8],
    pub target: &'a mut [u8],
    pub len: usize,
}

/// The side whose memory decides the speed.
#[inline(always)]
fn wider_side<A, B>(from: &[A; LANES], to: &[B; LANES]) -> *const u8 {
    if size_of::<A>() > size_of::<B>() { from.as_ptr().cast() } else { to.as_ptr().cast() }
}

#[inline(always)]
fn ask_ahead<A, B>(from: &[A; LANES], to: &[B; LANES]) {
    prefetch(wider_side(from, to), WRITE_AHEAD);
}

/// Reads `from`, and asks for the memory ahead.
#[inline(always)]
fn fetch<A: Pod, B>(from: &[A; LANES], to: &[B; LANES]) -> [A; LANES] {
    ask_ahead(from, to);
    *from
}
