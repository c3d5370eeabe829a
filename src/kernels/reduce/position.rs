//! Where the maximum is. A minimum is the maximum of elements with some bits flipped.

use core::hint::select_unpredictable;
use core::slice::from_mut;

use bytemuck::{cast, cast_slice, cast_slice_mut};

use super::block::Block;
use super::extremes::LargestF32;
use super::fold::{Fold, Run, Word, per_lane};
use super::reducer::Reducer;
use super::vector_fold::{Elements, VectorFold};
use super::{plain_loops, vector_loops};
use crate::simd::{F32, I32, LANES, Simd};

/// The first NaN, or else the first of the largest elements, and its position.
#[derive(Clone, Copy)]
pub(crate) struct Position<E, const FLOAT: bool> {
    pub flip: E,
}

impl<E: Word, const FLOAT: bool> Position<E, FLOAT> {
    /// Whether `earlier` stays the best when `later` is seen.
    #[inline(always)]
    fn holds(earlier: E, later: E) -> bool {
        match (FLOAT, size_of::<E>()) {
            (false, _) => later <= earlier,
            (true, 4) => {
                let (earlier, later): (f32, f32) = (cast(earlier), cast(later));
                (later <= earlier) | earlier.is_nan()
            }
            (true, _) => {
                let (earlier, later): (f64, f64) = (cast(earlier), cast(later));
                (later <= earlier) | earlier.is_nan()
            }
        }
    }
}

impl<E: Word, const FLOAT: bool> Fold for Position<E, FLOAT>
where
    Self: Search<E>,
{
    type Element = E;
    type Part = (E, E);
    type Total = [i64; 2];
    type Value = E;

    const EMPTY: [i64; 2] = match (FLOAT, size_of::<E>()) {
        (false, _) => [i64::MIN, 0],
        (true, 4) => [f32::NEG_INFINITY.to_bits() as i64, 0],
        (true, _) => [f64::NEG_INFINITY.to_bits() as i64, 0],
    };
    const ROW_RUN: usize = if size_of::<E>() == 4 { 1 << 16 } else { 2048 };
    const COLUMN_RUN: usize = 64;
    const SHORTEST_ROW: usize =
        if size_of::<E>() == 4 { vector_loops::shortest_row(4) } else { 2 * LANES };
    const IS_POSITIONAL: bool = true;

    #[inline(always)]
    fn run(self, block: &Block<'_>, data: &[E], totals: &mut [[i64; 2]]) {
        self.search(block, data, totals);
    }

    #[inline(always)]
    fn part(self, element: E, _: E, position: usize) -> (E, E) {
        (element ^ self.flip, E::wrap(position as i64))
    }

    #[inline(always)]
    fn join(self, earlier: (E, E), later: (E, E)) -> (E, E) {
        // The best seldom changes along a run, so a branch is predicted, and beats a select.
        if Self::holds(earlier.0, later.0) { earlier } else { later }
    }

    #[inline(always)]
    fn total(self, (best, position): (E, E), run: Run<E>) -> [i64; 2] {
        [best.into(), run.start as i64 + position.into()]
    }

    #[inline(always)]
    fn merge(self, earlier: [i64; 2], later: [i64; 2]) -> [i64; 2] {
        let holds = Self::holds(E::wrap(earlier[0]), E::wrap(later[0]));
        select_unpredictable(holds, (earlier[0], earlier[1]), (later[0], later[1])).into()
    }

    #[inline(always)]
    fn merge_either(self, a: [i64; 2], b: [i64; 2]) -> [i64; 2] {
        let (earlier, later) = select_unpredictable(a[1] <= b[1], (a, b), (b, a));
        self.merge(earlier, later)
    }

    #[inline(always)]
    fn value(self, [best, _]: [i64; 2], _: f64) -> E {
        E::wrap(best) ^ self.flip
    }

    #[inline(always)]
    fn extra(self, [_, position]: [i64; 2]) -> u64 {
        position as u64
    }
}

impl VectorFold for Position<i32, true> {
    type Parts<S: Simd> = (F32<S>, I32<S>);

    const CHAINS: usize = 2;

    #[inline(always)]
    fn parts<S: Simd>(
        self,
        simd: S,
        elements: Elements<Self>,
        _: Elements<Self>,
        position: usize,
    ) -> Self::Parts<S> {
        let flipped = I32::from_array(simd, elements) ^ self.flip;
        (F32::from_bits(flipped), I32::splat(simd, position as i32))
    }

    #[inline(always)]
    fn join_parts<S: Simd>(self, earlier: Self::Parts<S>, later: Self::Parts<S>) -> Self::Parts<S> {
        let holds = later.0.le(earlier.0) | earlier.0.is_nan();
        (holds.select(earlier.0, later.0), holds.select(earlier.1, later.1))
    }

    #[inline(always)]
    fn to_array<S: Simd>(self, (bests, positions): Self::Parts<S>) -> [(i32, i32); LANES] {
        let (bests, positions) = (bests.to_bits().to_array(), positions.to_array());
        per_lane(|lane| (bests[lane], positions[lane]))
    }

    #[inline(always)]
    fn staggered<S: Simd>(self, (bests, positions): Self::Parts<S>) -> Self::Parts<S> {
        (bests, positions + I32::indices(bests.simd()))
    }

    #[inline(always)]
    fn join_lanes<S: Simd>(self, a: Self::Parts<S>, b: Self::Parts<S>) -> Self::Parts<S> {
        let is_later = b.1.lt(a.1);
        let earlier = (is_later.select(b.0, a.0), a.1.min(b.1));
        self.join_parts(earlier, (is_later.select(a.0, b.0), a.1.max(b.1)))
    }
}

/// Corrects the positions in `totals`, after every `lines` lines of `width` elements were folded as
/// one wide line: what was found in wide line `i`, part `j`, is really in line `i * lines + j`.
pub(super) fn unweave(totals: &mut [u8], width: usize, lines: usize, start: usize) {
    let totals: &mut [[i64; 2]] = cast_slice_mut(totals);
    for (line, totals) in totals.chunks_mut(width).enumerate() {
        for [_, position] in totals {
            *position = (start + line) as i64 + *position * lines as i64;
        }
    }
}

/// The loops for a type of element.
pub(crate) trait Search<E>: Copy {
    fn search(self, block: &Block<'_>, data: &[E], totals: &mut [[i64; 2]]);
}

impl Search<i32> for Position<i32, true> {
    #[inline(always)]
    fn search(self, block: &Block<'_>, data: &[i32], totals: &mut [[i64; 2]]) {
        if block.depth_stride == 1 && block.depth >= 4 * PIECE {
            self.search_long_rows(block, data, totals);
        } else {
            self.search_all(block, data, totals);
        }
    }
}

/// A long row is cut into pieces of this many elements.
const PIECE: usize = 2048;

impl Position<i32, true> {
    #[inline(never)]
    fn search_all(self, block: &Block<'_>, data: &[i32], totals: &mut [[i64; 2]]) {
        vector_loops::run(self, block, data, totals);
    }

    /// A maximum is found sooner than its position. So only the best piece is searched, and
    /// what follows the last.
    #[inline(never)]
    fn search_long_rows(self, block: &Block<'_>, data: &[i32], totals: &mut [[i64; 2]]) {
        let whole = block.depth / PIECE * PIECE;
        for (data, totals) in block.groups(data, totals) {
            for (index, total) in totals.iter_mut().enumerate() {
                let row = &data[index * block.width_stride..][..block.depth];
                let best = self.best_piece(block, &row[..whole]);
                for range in [best..best + PIECE, whole..block.depth] {
                    let (depth, start) = (range.len(), block.start + range.start);
                    let piece = Block { width: 1, depth, start, ..*block };
                    self.search_all(&piece, &row[range], from_mut(total));
                }
            }
        }
    }

    /// Where the piece of `row` starts that has its best element.
    fn best_piece(self, block: &Block<'_>, row: &[i32]) -> usize {
        let extreme: &dyn Reducer =
            if self.flip == 0 { &LargestF32::<false> } else { &LargestF32::<true> };
        let mut best = (row[0] ^ self.flip, 0);
        for (batch, pieces) in row.chunks(LANES * PIECE).enumerate() {
            let (data, width) = (cast_slice(pieces), pieces.len() / PIECE);
            let bests = &mut [0_i32; LANES][..width];
            extreme.clear(cast_slice_mut(bests));
            let pieces = Block { data, width, width_stride: PIECE, depth: PIECE, ..*block };
            extreme.fold(&pieces, cast_slice_mut(bests));
            for (index, &element) in bests.iter().enumerate() {
                if !Self::holds(best.0, element ^ self.flip) {
                    best = (element ^ self.flip, (batch * LANES + index) * PIECE);
                }
            }
        }
        best.1
    }
}

impl<const FLOAT: bool> Search<i64> for Position<i64, FLOAT> {
    #[inline(always)]
    fn search(self, block: &Block<'_>, data: &[i64], totals: &mut [[i64; 2]]) {
        plain_loops::run_with(
            self,
            block,
            data,
            totals,
            #[inline(always)]
            move |run| self.row_part(run),
        );
    }
}

impl<const FLOAT: bool> Position<i64, FLOAT> {
    /// An integer that is equal for ties, and largest for the winner.
    #[inline(always)]
    fn key(self, element: i64) -> i64 {
        let (bits, infinity) = (element ^ self.flip, f64::INFINITY.to_bits() as i64);
        let magnitude = bits & i64::MAX;
        let number = if bits < 0 { -magnitude } else { magnitude };
        if !FLOAT {
            bits
        } else if magnitude > infinity {
            i64::MAX
        } else {
            number
        }
    }

    /// Two passes, since the compiler vectorises a maximum and a test, but not a position.
    #[inline(always)]
    fn row_part(self, run: &[i64]) -> (i64, i64) {
        let mut best = i64::MIN;
        for &element in run {
            best = best.max(self.key(element));
        }
        let mut first = 0;
        for vector in run.as_chunks::<LANES>().0 {
            if vector.iter().fold(false, |found, &element| found | (self.key(element) == best)) {
                break;
            }
            first += LANES;
        }
        while self.key(run[first]) != best {
            first += 1;
        }
        (run[first] ^ self.flip, first as i64)
    }
}
