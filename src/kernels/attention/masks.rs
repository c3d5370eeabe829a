//! Finding which keys a mask hides, and hiding their scores.

use core::iter::zip;
use core::ops::Range;

use bytemuck::must_cast;

use super::{Arrangement, Lanes, MOST_KEYS};
use crate::kernels::product::Panel;
use crate::simd::{CACHE_LINE, F32, LANES, Shuffle, dispatch};

const HIDDEN: f32 = f32::NEG_INFINITY;

/// What a mask does to a block of keys, over all of some queries. It has a bit for each key.
#[derive(Clone, Copy, Default)]
pub(crate) struct Sight {
    /// Some query sees the key.
    seen: u128,
    /// The mask changes some query's score for it.
    changed: u128,
}

const _: () = assert!(MOST_KEYS <= u128::BITS as usize);

impl Sight {
    /// For no mask.
    pub const CLEAR: Self = Self { seen: u128::MAX, changed: 0 };

    /// From a row of [`MOST_KEYS`] bools for each query, of which the first are `skipped`.
    #[inline(never)]
    pub fn of_bools<'a>(rows: impl Iterator<Item = &'a [u8]>, skipped: usize) -> Self {
        // A true byte other than 1 may then count as a change, which costs only time.
        let (mut any, mut all) = ([0; MOST_KEYS / 8], [ONES; MOST_KEYS / 8]);
        for row in rows {
            let row: Bools = bytemuck::pod_read_unaligned(row);
            for word in 0..row.len() {
                (any[word], all[word]) = (any[word] | row[word], all[word] & row[word]);
            }
        }
        let any = must_cast(must_cast::<_, [u8; MOST_KEYS]>(any).map(|byte| byte.min(1)));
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
            sight.seen |= u128::from(!hides.bits()) << (vector * LANES);
            sight.changed |= u128::from(!is_neutral.bits()) << (vector * LANES);
        });
        sight
    }

    /// Of the first `len` keys, those from the first to the last that is seen; and of those, the ones
    /// from the first to the last whose scores the mask changes.
    #[inline]
    pub fn spans(self, len: usize) -> Option<(Range<usize>, Option<Range<usize>>)> {
        let span = |bits: u128, len: usize| {
            let bits = bits & (u128::MAX >> (u128::BITS as usize - len));
            Some(bits.trailing_zeros() as usize..bits.checked_ilog2()? as usize + 1)
        };
        let seen = span(self.seen, len)?;
        let changed = span(self.changed >> seen.start, seen.len());
        Some((seen, changed))
    }
}

/// A byte for each key.
type Bools = [u64; MOST_KEYS / 8];
const ONES: u64 = u64::from_le_bytes([1; 8]);

/// A bit for each byte, which is 0 or 1.
#[inline(never)]
fn to_bits(words: Bools) -> u128 {
    // The product gathers the low bits of eight bytes in its highest.
    let gather = |word: u64| word.wrapping_mul(0x0102_0408_1020_4080) >> 56;
    words.iter().rev().fold(0, |bits, &word| (bits << 8) | u128::from(gather(word)))
}

/// How many of the last of `bools` are false, to the cache line.
#[inline]
pub(crate) fn hidden_at_end(bools: &[u8]) -> usize {
    let is_hidden = |line: &&[u8; CACHE_LINE]| {
        must_cast::<_, [u64; CACHE_LINE / 8]>(**line).iter().fold(0, |any, word| any | word) == 0
    };
    bools.as_rchunks().1.iter().rev().take_while(is_hidden).count() * CACHE_LINE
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
