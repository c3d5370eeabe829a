//! Maxima and minima. A minimum is the maximum of elements with some bits flipped.

use core::hint::select_unpredictable;

use bytemuck::cast;

use super::fold::{Fold, Run, Word, run_by};
use super::vector_loops::{Elements, VectorFold};
use crate::simd::{ANY_NAN, F32, I32, LANES, Mask, Shuffle, Simd};

/// The largest element, compared as an integer key. Floats have keys too, if `FLOATS` is set.
#[derive(Clone, Copy)]
pub(crate) struct Largest<E, const FLOATS: bool> {
    flip: E,
    /// The bits that count backwards in a negative float.
    magnitude: E,
    /// How many NaNs of one sign there are. Keys are lowered by this, to wrap those to the top.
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

impl<E: Word, const FLOATS: bool> Fold for Largest<E, FLOATS> {
    type Element = E;
    type Part = E;
    type Total = E;
    type Value = E;

    const EMPTY: E = E::MIN;
    const ROW_RUN: usize = 1 << 16;

    run_by!(plain_loops);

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

    run_by!(vector_loops);

    #[inline(always)]
    fn part(self, element: i32, _: i32, _: usize) -> f32 {
        cast(element)
    }

    #[inline(always)]
    fn join(self, earlier: f32, later: f32) -> f32 {
        let wins = if SMALLEST { later < earlier } else { later > earlier };
        let best = if wins { later } else { earlier };
        select_unpredictable(later.is_nan(), later, best)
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

    // Nothing is rounded, so nothing is lost by a long run.
    const CACHED_COLUMN_RUN: usize = 128;

    #[inline(always)]
    fn parts<S: Simd>(self, simd: S, all: Elements<Self>, _: Elements<Self>, _: usize) -> F32<S> {
        F32::from_array(simd, cast(all))
    }

    #[inline(always)]
    fn join_parts<S: Simd>(self, earlier: F32<S>, later: F32<S>) -> F32<S> {
        or_nan(later.is_nan(), Self::better(earlier, later))
    }

    #[inline(always)]
    fn join_three<S: Simd>(self, first: F32<S>, second: F32<S>, third: F32<S>) -> F32<S> {
        or_nan(second.unordered(third), Self::better(first, Self::better(second, third)))
    }

    /// Looks for NaN once for all, which saves a fifth of the instructions.
    #[inline(always)]
    fn join_nine<S: Simd>(self, first: F32<S>, at: impl Fn(usize) -> F32<S>) -> F32<S> {
        let [a, b, c, d, e, f, g, h] = [at(0), at(1), at(2), at(3), at(4), at(5), at(6), at(7)];
        let zero = I32::splat(first.simd(), 0);
        let numbers = zero.eq(zero).and_ordered(a, b).and_ordered(c, d);
        let numbers = numbers.and_ordered(e, f).and_ordered(g, h);
        let early = Self::better(Self::better(a, b), Self::better(c, d));
        let late = Self::better(Self::better(e, f), Self::better(g, h));
        let best = Self::better(first, Self::better(early, late));
        numbers.select_f32(best, F32::from_bits(I32::splat(first.simd(), ANY_NAN)))
    }

    #[inline(always)]
    fn to_array<S: Simd>(self, parts: F32<S>) -> [f32; LANES] {
        parts.to_array()
    }

    #[inline(always)]
    fn across<S: Simd>(self, parts: F32<S>) -> f32 {
        if parts.is_nan().bits() == 0 {
            parts
                .across(
                    #[inline(always)]
                    |a, b| Self::better(a, b),
                )
                .to_array()[0]
        } else {
            f32::NAN
        }
    }
}

impl<const SMALLEST: bool> LargestF32<SMALLEST> {
    /// `earlier` wins ties, and wherever either is NaN.
    #[inline(always)]
    fn better<S: Simd>(earlier: F32<S>, later: F32<S>) -> F32<S> {
        if SMALLEST { later.min(earlier) } else { later.max(earlier) }
    }
}

#[inline(always)]
fn or_nan<S: Simd>(is_nan: Mask<S>, values: F32<S>) -> F32<S> {
    F32::from_bits(is_nan.select(I32::splat(values.simd(), ANY_NAN), values.to_bits()))
}
