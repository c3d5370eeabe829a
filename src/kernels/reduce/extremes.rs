//! Maxima and minima. A minimum is the maximum of elements with some bits flipped.

use core::iter::zip;

use bytemuck::cast;

use super::block::Block;
use super::fold::{FloatBits, Fold, Run, Word, one_stage, run_by};
use super::plain_loops;
use super::vector_fold::{Elements, VectorFold};
use crate::simd::{ANY_NAN, F32, I32, LANES, Mask, Simd};

/// The largest element, compared as an integer key. Floats have keys too, if `FLOATS` is set.
#[derive(Clone, Copy)]
pub(crate) struct Largest<E, const FLOATS: bool> {
    /// The bits to flip, so that signed order is the order that is wanted.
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

    one_stage! { self:
        part |bits| E::wrap((self.straighten(bits) ^ self.flip).into().wrapping_sub(self.nans())),
        join |a, b| a.max(b),
        value |key, _| self.straighten(E::wrap(key.into().wrapping_add(self.nans())) ^ self.flip),
    }
}

/// The least and the greatest of zero and some floats, in one pass. A NaN that counts makes the
/// greatest NaN.
///
/// As integers, the bits of positive floats are in order, and those of negative ones below zero.
/// So each end is an integer maximum: of the bits, and of the bits with the sign flipped.
#[derive(Clone, Copy)]
pub(crate) struct Span<E> {
    /// The bits of the largest magnitude that counts: infinity's, to skip NaNs.
    pub limit: E,
}

impl<E: FloatBits> Fold for Span<E> {
    type Element = E;
    type Part = (E, E);
    type Total = [E; 2];
    type Value = f64;

    const EMPTY: [E; 2] = [E::ZERO; 2];
    const ROW_RUN: usize = 1 << 16;
    const SHORTEST_ROW: usize = plain_loops::shortest_row(size_of::<E>());

    /// Testing each element doubles the instructions, so only a row that has shown a NaN is tested.
    #[inline(always)]
    fn run(self, block: &Block<'_>, data: &[E], totals: &mut [[E; 2]]) {
        #[cold]
        fn tested<E: FloatBits>(span: Span<E>, run: &[E]) -> (E, E) {
            run.iter()
                .fold((E::ZERO, E::ZERO), |ends, &bits| span.join(ends, span.part(bits, bits, 0)))
        }
        plain_loops::run_with(
            self,
            block,
            data,
            totals,
            #[inline(always)]
            move |run| {
                // Two halves at once, which may share an element, halve the loop's overhead.
                let mut ends = (E::ZERO, E::ZERO);
                for (&a, &b) in zip(run, &run[run.len() / 2..]) {
                    ends = self.join(ends, self.join((a ^ E::MIN, a), (b ^ E::MIN, b)));
                }
                if ends.0.max(ends.1) > self.limit { tested(self, run) } else { ends }
            },
        );
    }

    #[inline(always)]
    fn part(self, element: E, _: E, _: usize) -> (E, E) {
        let magnitude = element & (E::MIN ^ E::wrap(-1));
        let bits = if magnitude > self.limit { E::ZERO } else { element };
        (bits ^ E::MIN, bits)
    }

    #[inline(always)]
    fn join(self, earlier: (E, E), later: (E, E)) -> (E, E) {
        (earlier.0.max(later.0), earlier.1.max(later.1))
    }

    #[inline(always)]
    fn total(self, (below, above): (E, E), _: Run<E>) -> [E; 2] {
        [below, above]
    }

    #[inline(always)]
    fn merge(self, earlier: [E; 2], later: [E; 2]) -> [E; 2] {
        [earlier[0].max(later[0]), earlier[1].max(later[1])]
    }

    #[inline(always)]
    fn value(self, [below, _]: [E; 2], _: f64) -> f64 {
        0.0 - below.to_f64()
    }

    #[inline(always)]
    fn extra(self, [below, above]: [E; 2]) -> u64 {
        (if below.to_f64().is_nan() { below } else { above }).to_f64().to_bits()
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

    one_stage! { self:
        neutral cast(Self::EMPTY),
        part |element| cast(element),
        join |earlier, later| {
            let wins = if SMALLEST { later < earlier } else { later > earlier };
            let best = if wins { later } else { earlier };
            // Choosing between that and a NaN would compile to a masked store, which is slow on AMD.
            f32::from_bits(best.to_bits() | u32::from(later.is_nan()).wrapping_neg())
        },
        value |total, _| total,
    }
}

impl<const SMALLEST: bool> VectorFold for LargestF32<SMALLEST> {
    type Parts<S: Simd> = F32<S>;

    const LOSES_NANS: bool = true;

    #[inline(always)]
    fn parts<S: Simd>(self, simd: S, all: Elements<Self>, _: Elements<Self>, _: usize) -> F32<S> {
        F32::from_array(simd, cast(all))
    }

    #[inline(always)]
    fn join_parts<S: Simd>(self, earlier: F32<S>, later: F32<S>) -> F32<S> {
        later.is_nan().select(nan(later.simd()), Self::better(later, earlier))
    }

    #[inline(always)]
    fn numbers<S: Simd>(self, parts: F32<S>, known: Mask<S>) -> Mask<S> {
        known.and_ordered(parts, parts)
    }

    #[inline(always)]
    fn step<S: Simd>(self, parts: F32<S>, next: F32<S>, numbers: &mut Mask<S>) -> F32<S> {
        let stepped = Self::better(parts, next);
        *numbers = self.numbers(stepped, *numbers);
        stepped
    }

    /// A NaN shows in its step's result, so one comparison finds it in either, and the elements
    /// need no register of their own.
    #[inline(always)]
    fn step_both<S: Simd>(
        self,
        parts: [F32<S>; 2],
        next: [F32<S>; 2],
        numbers: &mut Mask<S>,
    ) -> [F32<S>; 2] {
        let stepped = [Self::better(parts[0], next[0]), Self::better(parts[1], next[1])];
        *numbers = numbers.and_ordered(stepped[0], stepped[1]);
        stepped
    }

    #[inline(always)]
    fn step_by_pair<S: Simd>(
        self,
        parts: F32<S>,
        [a, b]: [F32<S>; 2],
        numbers: &mut Mask<S>,
    ) -> F32<S> {
        let once = Self::better(parts, a);
        let twice = Self::better(once, b);
        *numbers = numbers.and_ordered(once, twice);
        twice
    }

    #[inline(always)]
    fn settle<S: Simd>(self, parts: F32<S>, numbers: Mask<S>) -> F32<S> {
        numbers.select(parts, nan(parts.simd()))
    }

    #[inline(always)]
    fn to_array<S: Simd>(self, parts: F32<S>) -> [f32; LANES] {
        parts.to_array()
    }

    #[inline(always)]
    fn join_lanes<S: Simd>(self, a: F32<S>, b: F32<S>) -> F32<S> {
        a.unordered(b).select(nan(a.simd()), self.step_lanes(a, b))
    }

    #[inline(always)]
    fn step_lanes<S: Simd>(self, a: F32<S>, b: F32<S>) -> F32<S> {
        if SMALLEST { a.least(b) } else { a.greatest(b) }
    }
}

impl<const SMALLEST: bool> LargestF32<SMALLEST> {
    /// `b` wins ties, and wherever either is NaN.
    #[inline(always)]
    fn better<S: Simd>(a: F32<S>, b: F32<S>) -> F32<S> {
        if SMALLEST { a.min(b) } else { a.max(b) }
    }
}

#[inline(always)]
fn nan<S: Simd>(simd: S) -> F32<S> {
    F32::from_bits(I32::splat(simd, ANY_NAN))
}
