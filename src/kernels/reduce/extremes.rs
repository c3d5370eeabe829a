//! Maxima and their positions. A minimum is the maximum of elements with some bits flipped.

use core::hint::select_unpredictable;

use bytemuck::cast;

use super::fold::{Elements, ExactFold, Fold, Run, VectorFold, Word, per_lane};
use crate::simd::{Across, F32, I32, LANES, Simd};

/// The largest element, compared as an integer key. Floats have keys too, if `FLOATS` is set.
#[derive(Clone, Copy)]
pub(crate) struct Largest<E, const FLOATS: bool> {
    flip: E,
    /// The bits that count backwards in a negative float.
    magnitude: E,
    /// How many NaNs of one sign there are. Keys are lowered by this, so the lowest wrap to the top.
    nans: E,
}

/// The constructors of [`Largest`], for each size, since those of a trait cannot be `const`.
macro_rules! keys {
    ($($word:ty, $floats:literal;)*) => {$(
        impl Largest<$word, $floats> {
            pub const fn signed(smallest: bool) -> Self {
                Self { flip: -(smallest as $word), magnitude: 0, nans: 0 }
            }

            pub const fn unsigned(smallest: bool) -> Self {
                Self { flip: -(smallest as $word) ^ <$word>::MIN, magnitude: 0, nans: 0 }
            }

            /// `digits` is the format's `MANTISSA_DIGITS`.
            #[allow(dead_code, reason = "some sizes have no float that is served so")]
            pub const fn float(smallest: bool, digits: u32) -> Self {
                let nans = (1 << (digits - 1)) - 1;
                Self { magnitude: <$word>::MAX, nans, ..Self::signed(smallest) }
            }
        }
    )*};
}

keys! {
    i8, false;
    i16, true;
    i32, false;
    i64, true;
}

impl<E: Word, const FLOATS: bool> Largest<E, FLOATS> {
    /// Between sign and magnitude, and two's complement. It is its own inverse.
    #[inline(always)]
    fn straighten(self, bits: E) -> E {
        if FLOATS { bits ^ ((bits >> (8 * size_of::<E>() - 1)) & self.magnitude) } else { bits }
    }

    #[inline(always)]
    fn nans(self) -> i64 {
        if FLOATS { self.nans.into() } else { 0 }
    }
}

impl<E: Word, const FLOATS: bool> ExactFold for Largest<E, FLOATS> {}

impl<E: Word, const FLOATS: bool> Fold for Largest<E, FLOATS> {
    type Element = E;
    type Part = E;
    type Total = E;
    type Value = E;

    const EMPTY: E = E::MIN;
    const ROW_RUN: usize = 1 << 16;
    const GROUP: usize = if size_of::<E>() < 4 { 4 } else { 1 };

    #[inline(always)]
    fn part(self, element: E, _: E, _: usize) -> E {
        E::wrap((self.straighten(element) ^ self.flip).into().wrapping_sub(self.nans()))
    }

    #[inline(always)]
    fn join(self, earlier: E, later: E) -> E {
        earlier.max(later)
    }

    #[inline(always)]
    fn total(self, part: E, _: Run<E>) -> E {
        part
    }

    #[inline(always)]
    fn merge(self, earlier: E, later: E) -> E {
        earlier.max(later)
    }

    #[inline(always)]
    fn value(self, key: E, _: f64) -> E {
        self.straighten(E::wrap(key.into().wrapping_add(self.nans())) ^ self.flip)
    }
}

/// The largest `f32`, by the float instructions, which are fewer than a key takes.
#[derive(Clone, Copy)]
pub(crate) struct LargestF32<const SMALLEST: bool>;

impl<const SMALLEST: bool> Fold for LargestF32<SMALLEST> {
    type Element = i32;
    type Part = f32;
    type Total = f32;
    type Value = f32;

    const EMPTY: f32 = if SMALLEST { f32::INFINITY } else { f32::NEG_INFINITY };
    const ROW_RUN: usize = 1 << 16;

    #[inline(always)]
    fn part(self, element: i32, _: i32, _: usize) -> f32 {
        cast(element)
    }

    #[inline(always)]
    fn join(self, earlier: f32, later: f32) -> f32 {
        let wins = if SMALLEST { later < earlier } else { later > earlier };
        let best = if wins { later } else { earlier };
        if later.is_nan() { later } else { best }
    }

    #[inline(always)]
    fn total(self, part: f32, _: Run<i32>) -> f32 {
        part
    }

    #[inline(always)]
    fn merge(self, earlier: f32, later: f32) -> f32 {
        self.join(earlier, later)
    }

    #[inline(always)]
    fn value(self, total: f32, _: f64) -> f32 {
        total
    }
}

impl<const SMALLEST: bool> VectorFold for LargestF32<SMALLEST> {
    type Parts<S: Simd> = F32<S>;

    #[inline(always)]
    fn parts<S: Simd>(self, simd: S, all: Elements<Self>, _: Elements<Self>, _: usize) -> F32<S> {
        F32::from_array(simd, cast(all))
    }

    #[inline(always)]
    fn join_parts<S: Simd>(self, earlier: F32<S>, later: F32<S>) -> F32<S> {
        let best = if SMALLEST { later.min(earlier) } else { later.max(earlier) };
        // All ones are a NaN, and setting them is cheaper than a blend.
        let bits = best.to_bits();
        F32::from_bits(later.is_nan().select(I32::splat(bits.simd(), -1), bits))
    }

    #[inline(always)]
    fn each<S: Simd>(self, parts: F32<S>) -> [f32; LANES] {
        parts.to_array()
    }

    #[inline(always)]
    fn across<S: Simd>(self, parts: F32<S>) -> f32 {
        parts.across(
            #[inline(always)]
            |a, b| self.join_parts(a, b),
        )
    }
}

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

impl<E: Word, const FLOAT: bool> Fold for Position<E, FLOAT> {
    type Element = E;
    type Part = (E, E);
    type Total = [i64; 2];
    type Value = E;

    const EMPTY: [i64; 2] = match (FLOAT, size_of::<E>()) {
        (false, _) => [i64::MIN, 0],
        (true, 4) => [f32::NEG_INFINITY.to_bits() as i64, 0],
        (true, _) => [f64::NEG_INFINITY.to_bits() as i64, 0],
    };
    const ROW_RUN: usize = 1 << 16;
    const COLUMN_RUN: usize = 64;
    const GROUP: usize = if size_of::<E>() == 4 { 4 } else { 1 };
    const IS_POSITIONAL: bool = true;

    #[inline(always)]
    fn part(self, element: E, _: E, position: usize) -> (E, E) {
        (element ^ self.flip, E::wrap(position as i64))
    }

    #[inline(always)]
    fn join(self, earlier: (E, E), later: (E, E)) -> (E, E) {
        select_unpredictable(Self::holds(earlier.0, later.0), earlier, later)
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
    fn value(self, [best, _]: [i64; 2], _: f64) -> E {
        E::wrap(best) ^ self.flip
    }

    #[inline(always)]
    fn extra(self, [_, position]: [i64; 2]) -> u64 {
        position as u64
    }
}

impl<const FLOAT: bool> ExactFold for Position<i64, FLOAT> {
    #[inline(always)]
    fn moved(self, (best, position): (i64, i64), lanes: usize) -> (i64, i64) {
        (best, position + lanes as i64)
    }

    #[inline(always)]
    fn join_any(self, a: (i64, i64), b: (i64, i64)) -> (i64, i64) {
        let in_order = a.1 <= b.1;
        self.join(select_unpredictable(in_order, a, b), select_unpredictable(in_order, b, a))
    }
}

impl VectorFold for Position<i32, true> {
    type Parts<S: Simd> = (F32<S>, I32<S>);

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
        let holds = later.0.le(earlier.0).or(earlier.0.is_nan());
        (holds.select_f32(earlier.0, later.0), holds.select(earlier.1, later.1))
    }

    #[inline(always)]
    fn each<S: Simd>(self, (bests, positions): Self::Parts<S>) -> [(i32, i32); LANES] {
        let (bests, positions) = (bests.to_bits().to_array(), positions.to_array());
        per_lane(|lane| (bests[lane], positions[lane]))
    }

    #[inline(always)]
    fn across<S: Simd>(self, (bests, positions): Self::Parts<S>) -> (i32, i32) {
        let simd = bests.simd();
        let best = F32::splat(simd, LargestF32::<false>.across(bests));
        // The lane rides in the low bits, to tell whose element it is: zeros differ in sign.
        let lanes = I32::from_array(simd, per_lane(|lane| lane as i32));
        let tagged = ((positions + lanes) << LANES.ilog2()) | lanes;
        let ties = bests.eq(best).or(bests.is_nan()).select(tagged, I32::splat(simd, i32::MAX));
        let first = ties.across(I32::min);
        (bests.to_bits().to_array()[first as usize % LANES], first >> LANES.ilog2())
    }
}
