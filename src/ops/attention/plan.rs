//! How large blocks can be, in the room that the stack has.

use bytemuck::cast_slice_mut;

use crate::kernels::attention::{Arrangement, FEW_QUERIES, MOST_KEYS};
use crate::kernels::product::Lanes;
use crate::kernels::with_zeros;
use crate::simd::LANES;

/// The floats for a block's queries and their totals.
const QUERY_ROOM: usize = 4096;
/// The floats for all. With 32 queries, half of the rest is for their scores and half for staging.
const ROOM: usize = QUERY_ROOM + 2 * 32 * MOST_KEYS;
/// Wider heads are taken in slabs of so many columns.
pub(super) const SLAB: usize = QUERY_ROOM / 2 / FEW_QUERIES;

/// The sizes of a call's blocks. They decide how it rounds, so they follow from its sizes alone.
pub(super) struct Plan {
    pub queries: usize,
    keys: usize,
    /// The columns of a slab of the keys and of the values, rounded up to whole vectors.
    widths: [usize; 2],
    /// The floats for staging.
    staged: usize,
}

impl Plan {
    pub fn new(queries: usize, width: usize, value_width: usize) -> Self {
        let widths = [width, value_width].map(|width| width.clamp(1, SLAB).next_multiple_of(LANES));
        let per_query = widths[0] + widths[1];
        let most = [2 * LANES, LANES].into_iter().find(|&most| {
            // The results are staged whole.
            most * per_query <= QUERY_ROOM && most * (per_query + MOST_KEYS + widths[1]) <= ROOM
        });
        let arrangement = Arrangement::new(queries.min(most.unwrap_or(FEW_QUERIES)));
        let (queries, keys) = match arrangement {
            // These take a block's keys, and then its values, in one piece.
            Arrangement::Rows { queries } => {
                let per_key = queries + widths[0].max(widths[1]);
                (queries, MOST_KEYS.min((ROOM - queries * per_query) / per_key / LANES * LANES))
            }
            Arrangement::Lanes { vectors } => (vectors * LANES, MOST_KEYS),
        };
        let whole_block = keys * widths[0].max(widths[1]).max(queries);
        Self { queries, keys, widths, staged: whole_block.min(ROOM - queries * (per_query + keys)) }
    }

    /// Lends `work` the buffers of one thread.
    #[inline(always)]
    pub fn with_room(&self, work: impl FnOnce(&mut Room<'_>)) {
        let Self { queries, keys, widths, staged } = *self;
        let floats = queries * (widths[0] + widths[1] + keys) + staged;
        with_zeros::<{ ROOM * size_of::<f32>() }, _>(floats * size_of::<f32>(), |bytes| {
            let (queries_room, rest) =
                cast_slice_mut(bytes).split_at_mut(queries * widths[0] / LANES);
            let (totals, rest) = rest.split_at_mut(queries * widths[1] / LANES);
            let (scores, staging) = rest.split_at_mut(queries * keys / LANES);
            let whole_keys = keys.min(staged / widths[0].max(widths[1]) / LANES * LANES);
            work(&mut Room { keys, whole_keys, queries: queries_room, totals, scores, staging });
        });
    }
}

pub(super) struct Room<'a> {
    /// How many keys to take at once; and if they, or their values, are staged in one piece.
    keys: usize,
    whole_keys: usize,
    /// Multiplied by the scale.
    pub queries: &'a mut [Lanes],
    /// The weighted sums of the values so far.
    pub totals: &'a mut [Lanes],
    pub scores: &'a mut [Lanes],
    /// For a piece of any tensor that cannot be read or written in place.
    pub staging: &'a mut [Lanes],
}

impl Room<'_> {
    /// How many keys to take at once. The last block of many queries may have few.
    #[inline]
    pub fn keys(&self, arrangement: Arrangement) -> usize {
        match arrangement {
            Arrangement::Rows { .. } => self.whole_keys,
            Arrangement::Lanes { .. } => self.keys,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_plan_fits_and_can_stage_its_results() {
        let widths = || (0..=SLAB + LANES).step_by(LANES);
        for (width, value_width) in widths().flat_map(|a| widths().skip(1).map(move |b| (a, b))) {
            for queries in 1..40 {
                Plan::new(queries, width, value_width).with_room(|room| {
                    assert!(room.whole_keys >= LANES);
                    assert!(room.staging.len() >= room.totals.len().max(room.scores.len()));
                });
            }
        }
    }
}
