//! Finding the smallest keys of a line, in linear time and a fixed room.

use core::ops::ControlFlow;

use bytemuck::cast_slice_mut;

use super::keys::{Keys, PAGE};
use crate::kernels::sort::keys::{count_no_less, find, position_of, widen};
use crate::kernels::with_buffer;
use crate::simd::LANES;

/// The candidates that the stack holds.
const POOL: usize = 2048;
/// So many of the smallest fit there twice, with a page that has just come.
const FEW: usize = (POOL - PAGE) / 2;
const BUCKETS: usize = 2048;
/// So many are found soonest by keeping them in order.
const HANDFUL: usize = 16;

/// Where the smallest so many keys of a line end.
struct Cut {
    /// The last of them.
    key: u64,
    /// How many of them have that key.
    ties: usize,
}

/// Keys from `range[0]` to `range[1]`, of which the first `wanted` are before the cut.
struct Candidates {
    range: [u64; 2],
    wanted: usize,
}

/// Calls `take` with the index and the key of each of the `count` smallest.
pub(super) fn smallest(
    keys: &mut Keys<'_>,
    line: usize,
    count: usize,
    mut take: impl FnMut(usize, u64),
) {
    if count <= HANDFUL {
        let mut best = [(0, 0); HANDFUL];
        handful(keys, line, &mut best[..count]);
        return best[..count].iter().for_each(|&(key, index)| take(index, key));
    }
    let Cut { key: last, mut ties } = cut(keys, line, count);
    let (mut left, mut places) = (count, [0; PAGE]);
    keys.search(line, &mut |first, page| {
        // With no ties left and some keys still to find, there is a smaller key than the last.
        let found = find(page, [0, last - u64::from(ties == 0)], &mut places);
        for place in places[..found].iter().map(|&place| usize::from(place)) {
            let is_tie = page[place] == last;
            if !is_tie || ties > 0 {
                (ties, left) = (ties - usize::from(is_tie), left - 1);
                take(first + place, page[place]);
            }
        }
        if left == 0 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    });
}

/// Fills `best` with the smallest keys and their indices, in order.
fn handful(keys: &mut Keys<'_>, line: usize, best: &mut [(u64, usize)]) {
    let (last, mut len) = (best.len() - 1, 0);
    keys.scan(line, |first, page| {
        let mut at = 0;
        while at < page.len() {
            let key = page[at];
            if len <= last || key < best[last].0 {
                let mut place = len.min(last);
                while place > 0 && key < best[place - 1].0 {
                    best[place] = best[place - 1];
                    place -= 1;
                }
                (best[place], len) = ((key, first + at), len + 1);
            }
            at += 1;
            if at % LANES == 0 && first + at > 4 * HANDFUL {
                at += count_no_less(&page[at..], best[last].0);
            }
        }
    });
}

/// The index of a line's first NaN, or else the first that has its median.
pub(super) fn median(keys: &mut Keys<'_>, line: usize) -> usize {
    let count = keys.len.div_ceil(2);
    let nan = keys.source.encoding.nan().and_then(|nan| position(keys, line, nan));
    nan.unwrap_or_else(|| {
        let middle = if count <= HANDFUL {
            let mut best = [(0, 0); HANDFUL];
            handful(keys, line, &mut best[..count]);
            best[count - 1].0
        } else {
            cut(keys, line, count).key
        };
        position(keys, line, middle).expect("the line has that key")
    })
}

fn position(keys: &mut Keys<'_>, line: usize, key: u64) -> Option<usize> {
    let mut index = None;
    keys.search(line, &mut |first, page| {
        index = position_of(page, key).map(|place| first + place);
        if index.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    });
    index
}

fn cut(keys: &mut Keys<'_>, line: usize, count: usize) -> Cut {
    let mut candidates = Candidates { range: [0, u64::MAX], wanted: count };
    if count > FEW && keys.len > POOL {
        candidates.range.reverse();
        keys.scan(line, |_, page| candidates.range = widen(candidates.range, page));
        let mut is_whole = true;
        while candidates.wanted > FEW && candidates.range[0] < candidates.range[1] {
            candidates.narrow(keys, line, core::mem::take(&mut is_whole));
        }
    }
    match candidates.range {
        [key, last] if key == last => Cut { key, ties: candidates.wanted },
        _ => candidates.choose(keys, line),
    }
}

impl Candidates {
    /// Counts them in buckets, and keeps the one that has the cut. Six passes leave a single key.
    #[inline(never)]
    fn narrow(&mut self, keys: &mut Keys<'_>, line: usize, is_whole_line: bool) {
        let [least, most] = self.range;
        let shift = (most - least).ilog2().saturating_sub(BUCKETS.ilog2() - 1);
        let (mut counts, mut places) = ([0_u32; BUCKETS], [0; PAGE]);
        keys.scan(line, |_, page| {
            let mut count = |key: u64| counts[((key - least) >> shift) as usize % BUCKETS] += 1;
            if is_whole_line {
                return page.iter().for_each(|&key| count(key));
            }
            let found = find(page, [least, most], &mut places);
            places[..found].iter().for_each(|&place| count(page[usize::from(place)]));
        });
        let mut bucket = 0;
        while self.wanted > counts[bucket] as usize {
            self.wanted -= counts[bucket] as usize;
            bucket += 1;
        }
        let first = least + ((bucket as u64) << shift);
        self.range = [first, first.saturating_add((1 << shift) - 1).min(most)];
    }

    /// Collects them in a pool. Whenever that has twice as many as are wanted, the larger ones go,
    /// and no key as large as those is looked at again.
    #[inline(never)]
    fn choose(self, keys: &mut Keys<'_>, line: usize) -> Cut {
        let Self { range: [least, mut most], wanted } = self;
        with_buffer::<{ 8 * POOL }, _>(8 * keys.len.min(2 * wanted + PAGE), |pool| {
            let pool: &mut [u64] = cast_slice_mut(pool);
            let (mut len, mut places) = (0, [0; PAGE]);
            keys.search(line, &mut |_, page| {
                if len >= 2 * wanted {
                    let last = *pool[..len].select_nth_unstable(wanted - 1).1;
                    len = wanted;
                    if last == least {
                        return ControlFlow::Break(());
                    }
                    most = last - 1;
                }
                let found = find(page, [least, most], &mut places);
                for (key, &place) in pool[len..len + found].iter_mut().zip(&places) {
                    *key = page[usize::from(place)];
                }
                len += found;
                ControlFlow::Continue(())
            });
            let (before, &mut key, _) = pool[..len].select_nth_unstable(wanted - 1);
            Cut { key, ties: 1 + before.iter().filter(|&&other| other == key).count() }
        })
    }
}
