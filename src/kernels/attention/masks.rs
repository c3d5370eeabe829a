//! Finding which keys a mask hides, and hiding their scores.

use core::iter::zip;
use core::ops::Range;

use super::{Arrangement, Lanes, MOST_KEYS};
use crate::kernels::product::Panel;
use crate::simd::{F32, LANES, Shuffle, dispatch};

const HIDDEN: f32 = f32::NEG_INFINITY;

/// What a mask does to a block of keys, over all of some queries. It has a bit for each key.
#[derive(Clone, Copy, Default)]
pub(crate) struct Sight {
    /// Some query sees the key.
    seen: u64,
    /// The mask changes some query's score for it.
    changed: u64,
}

const _: () = assert!(MOST_KEYS <= u64::BITS as usize);

impl Sight {
    /// For no mask.
    pub const CLEAR: Self = Self { seen: u64::MAX, changed: 0 };

    /// From a row of [`MOST_KEYS`] bools for each query, of which the first are `skipped`.
    #[inline(never)]
    pub fn of_bools<'a>(rows: impl Iterator<Item = &'a [u8]>, skipped: usize) -> Self {
        let (mut any, mut all) = ([0; MOST_KEYS], [1; MOST_KEYS]);
        for row in rows {
            // By value, or the compiler keeps these in memory.
            let row: [u8; MOST_KEYS] = bytemuck::pod_read_unaligned(row);
            for key in 0..MOST_KEYS {
                (any[key], all[key]) = (any[key] | row[key], all[key].min(row[key]));
            }
        }
        any.iter_mut().for_each(|is_seen| *is_seen = 1.min(*is_seen));
        Self { seen: to_bits(any) >> skipped, changed: !to_bits(all) >> skipped }
    }

    /// From a row of floats for each query. Those up to `floor` hide, and `neutral` does nothing.
    pub fn of_floats(mask: &Panel<'_>, floor: f32, neutral: f32) -> Self {
        let [rows, vectors] = mask.sizes();
        let mut sight = Self::default();
        dispatch!(|simd| for vector in 0..vectors {
            let (floor, neutral) = (F32::splat(simd, floor), F32::splat(simd, neutral));
            let (mut hides, mut is_neutral) = (floor.le(floor), floor.le(floor));
            for row in 0..rows {
                let lanes = F32::from_array(simd, mask.row(row)[vector]);
                hides &= lanes.le(floor);
                is_neutral &= lanes.eq(neutral);
            }
            sight.seen |= u64::from(!hides.bits()) << (vector * LANES);
            sight.changed |= u64::from(!is_neutral.bits()) << (vector * LANES);
        });
        sight
    }

    /// Of the first `len` keys, those from the first to the last that is seen, and whether the mask
    /// changes any of their scores.
    #[inline]
    pub fn span(self, len: usize) -> Option<(Range<usize>, bool)> {
        let below = |end: usize| u64::MAX >> (u64::BITS as usize - end);
        let seen = self.seen & below(len);
        let keys = seen.trailing_zeros() as usize..seen.checked_ilog2()? as usize + 1;
        let is_changed = (self.changed & below(keys.end)) >> keys.start != 0;
        Some((keys, is_changed))
    }
}

/// A bit for each byte, which is 0 or 1.
#[inline(never)]
fn to_bits(bytes: [u8; MOST_KEYS]) -> u64 {
    // The product gathers the low bits of eight bytes in its highest.
    let gather = |bytes| u64::from_le_bytes(bytes).wrapping_mul(0x0102_0408_1020_4080) >> 56;
    bytes.as_chunks().0.iter().rev().fold(0, |bits, &bytes| (bits << 8) | gather(bytes))
}

/// Adds `mask` to `scores`, or if it `is_bool`, hides those where it is zero. A hidden score is -inf,
/// even if it was NaN.
pub(crate) fn apply_mask(scores: &mut [Lanes], mask: &[Lanes], is_bool: bool) {
    let (hiding, shown) = if is_bool { (0.0, 0) } else { (HIDDEN, -1) };
    dispatch!(|simd| for (scores, &mask) in zip(&mut *scores, mask) {
        let mask = F32::from_array(simd, mask);
        let sum = F32::from_array(simd, *scores) + F32::from_bits(mask.to_bits() & shown);
        *scores =
            mask.eq(F32::splat(simd, hiding)).select(F32::splat(simd, HIDDEN), sum).to_array();
    });
}

/// Hides from each query the `keys` that come after it, where the first query is at `position`.
pub(crate) fn hide_later_keys(
    scores: &mut [Lanes],
    arrangement: Arrangement,
    keys: Range<usize>,
    position: usize,
) {
    let [_, pitch] = arrangement.sizes(keys.len());
    dispatch!(|simd| for (row, scores) in scores.chunks_exact_mut(pitch).enumerate() {
        for (vector, lanes) in scores.iter_mut().enumerate() {
            let (hidden, scores) = (F32::splat(simd, HIDDEN), F32::from_array(simd, *lanes));
            *lanes = match arrangement {
                Arrangement::Rows { .. } => {
                    let seen = (position + row + 1).saturating_sub(keys.start + vector * LANES);
                    scores.splice(seen.min(LANES), hidden)
                }
                Arrangement::Lanes { .. } => {
                    let earlier = (keys.start + row).saturating_sub(position + vector * LANES);
                    hidden.splice(earlier.min(LANES), scores)
                }
            }
            .to_array();
        }
    });
}
