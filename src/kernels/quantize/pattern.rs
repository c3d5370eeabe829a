//! Which scale and zero point each element of a run has.

use bytemuck::{Pod, Zeroable, cast_slice, cast_slice_mut};

use crate::simd::LANES;

/// Scales and zero points for a run that is cut into segments of equal length. It keeps its place,
/// so a run can be fed in pieces.
#[derive(Clone, Copy)]
pub(crate) struct Pattern<'a> {
    scales: &'a [u8],
    zeros: &'a [u8],
    /// The elements of a segment.
    period: usize,
    /// Whether entries belong to the places in a segment, rather than to whole segments.
    pub(super) per_element: bool,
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

    /// An entry for each of `period` elements, and then the same again.
    #[inline]
    pub fn of_elements(scales: &'a [u8], zeros: &'a [u8], period: usize) -> Self {
        Self { scales, zeros, period, per_element: true, entry: 0, phase: 0 }
    }

    /// Sets `target` to `body` of the source, the scales and the zero points, a vector at a time.
    ///
    /// The last vector of a segment spills into the next, which then writes over it. So segments of
    /// any length are all vector code, and only the end of the run needs padding.
    #[inline(always)]
    pub(super) fn walk<const PER_ELEMENT: bool, A: Pod, B: Pod, T: Pod>(
        &mut self,
        source: &[u8],
        target: &mut [u8],
        body: impl Fn([A; LANES], [T; LANES], [T; LANES]) -> [B; LANES],
    ) {
        let (source, target): (&[A], &mut [B]) = (cast_slice(source), cast_slice_mut(target));
        let (scales, zeros): (&[T], &[T]) = (cast_slice(self.scales), cast_slice(self.zeros));
        let len = target.len();
        let (source, zeros) = (&source[..len], &zeros[..scales.len()]);
        let Self { period, mut entry, mut phase, .. } = *self;
        let roomy = len.saturating_sub(LANES - 1);
        let mut start = 0;
        while start < len {
            let end = start + (period - phase).min(len - start);
            let (scale, zero) = ([scales[entry]; LANES], [zeros[entry]; LANES]);
            let entries = |at: usize| match PER_ELEMENT {
                true => (lanes(scales, at - start + phase), lanes(zeros, at - start + phase)),
                false => (scale, zero),
            };
            // Stores that straddle cache lines are slow enough to be worth one more vector.
            let skew = (target.as_ptr().addr() / size_of::<B>() + start) % LANES;
            let mut step = if period < 8 * LANES { LANES } else { LANES - skew };
            let mut at = start;
            while at < end.min(roomy) {
                let (scale, zero) = entries(at);
                target[at..at + LANES].copy_from_slice(&body(lanes(source, at), scale, zero));
                (at, step) = (at + step, LANES);
            }
            if at < end {
                let (scale, zero) = entries(at);
                let results = body(padded(&source[at..end]), scale, zero);
                copy_few(&results, &mut target[at..end]);
            }
            (phase, start) = (phase + (end - start), end);
            if phase == period {
                phase = 0;
                entry = if PER_ELEMENT || entry + 1 == scales.len() { 0 } else { entry + 1 };
            }
        }
        (self.entry, self.phase) = (entry, phase);
    }
}

#[inline(always)]
fn lanes<T: Pod>(items: &[T], at: usize) -> [T; LANES] {
    items[at..at + LANES].try_into().expect("that is its length")
}

#[cold]
#[inline(never)]
fn padded<T: Pod>(items: &[T]) -> [T; LANES] {
    let mut lanes = <[T; LANES]>::zeroed();
    lanes[..items.len()].copy_from_slice(items);
    lanes
}

#[inline(always)]
fn copy_few<T: Pod>(lanes: &[T; LANES], target: &mut [T]) {
    target.copy_from_slice(&lanes[..target.len()]);
}
