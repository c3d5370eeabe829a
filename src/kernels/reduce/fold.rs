//! What a kind of reduction provides to the loops.

use core::ops::{BitAnd, BitXor, Shr};

use bytemuck::{Pod, cast};

use super::block::Block;
use crate::simd::{F32, F64, LANES, Simd};

/// The most bytes of a total.
pub(crate) const TOTAL_BYTES: usize = 24;
/// The most bytes of all the totals that a block is folded into.
pub(crate) const TILE_BYTES: usize = 12 << 10;

/// The bits of an element, as a signed integer.
pub(crate) trait Word:
    Pod
    + Ord
    + Sync
    + Into<i64>
    + BitAnd<Output = Self>
    + BitXor<Output = Self>
    + Shr<usize, Output = Self>
{
    const MIN: Self;
    const ZERO: Self;

    /// The low bits of `value`.
    fn wrap(value: i64) -> Self;
}

macro_rules! words {
    ($($word:ty),*) => {$(
        impl Word for $word {
            const MIN: Self = Self::MIN;
            const ZERO: Self = 0;

            #[inline(always)]
            fn wrap(value: i64) -> Self {
                value as Self
            }
        }
    )*};
}

words!(i8, i16, i32, i64);

/// The bits of an `f32` or an `f64`.
pub(crate) trait FloatBits: Word {
    const ONE: Self;

    fn to_f64(self) -> f64;
    fn to_lanes<S: Simd>(simd: S, elements: [Self; LANES]) -> F64<S>;
}

impl FloatBits for i32 {
    const ONE: Self = 1_f32.to_bits() as Self;

    #[inline(always)]
    fn to_f64(self) -> f64 {
        f32::from_bits(self as u32).into()
    }

    #[inline(always)]
    fn to_lanes<S: Simd>(simd: S, elements: [Self; LANES]) -> F64<S> {
        F32::from_array(simd, cast(elements)).to_f64()
    }
}

impl FloatBits for i64 {
    const ONE: Self = 1_f64.to_bits() as Self;

    #[inline(always)]
    fn to_f64(self) -> f64 {
        f64::from_bits(self as u64)
    }

    #[inline(always)]
    fn to_lanes<S: Simd>(simd: S, elements: [Self; LANES]) -> F64<S> {
        F64::from_array(simd, cast(elements))
    }
}

/// A bounded stretch of one result's elements.
#[derive(Clone, Copy)]
pub(crate) struct Run<E> {
    /// What [`Fold::neutral`] makes of its first element.
    pub neutral: E,
    /// The position of its first element among all of the result's elements.
    pub start: usize,
    pub len: usize,
}

/// A reduction in two stages. The elements of a run are joined into a part, which is cheap, and
/// parts are merged into a total, which is precise and cannot overflow.
pub(crate) trait Fold: Copy + Sync {
    type Element: Word;
    type Part: Copy;
    type Total: Pod;
    type Value: Pod;

    /// The total of no elements.
    const EMPTY: Self::Total;
    /// Rows of fewer elements are folded sooner if they are first gathered into columns.
    const SHORTEST_ROW: usize;
    /// The length of a run along a row. In vector loops, the last may be twice as long.
    const ROW_RUN: usize = 1024;
    /// The length of a run down a column.
    const COLUMN_RUN: usize = 16;
    /// Whether it must see the elements in their logical order.
    const IS_POSITIONAL: bool = false;
    /// The work for an element, in bytes copied or what takes as long.
    const COST: usize = size_of::<Self::Element>();

    /// Adds `block`, whose elements are `data`, to `totals`, with the loops that suit this fold.
    fn run(self, block: &Block<'_>, data: &[Self::Element], totals: &mut [Self::Total]);

    /// An element that changes nothing in a run that starts with `first`.
    #[inline(always)]
    fn neutral(self, first: Self::Element) -> Self::Element {
        first
    }

    /// The part of one element, at `position` in its run.
    fn part(self, element: Self::Element, neutral: Self::Element, position: usize) -> Self::Part;
    fn join(self, earlier: Self::Part, later: Self::Part) -> Self::Part;
    fn total(self, part: Self::Part, run: Run<Self::Element>) -> Self::Total;
    fn merge(self, earlier: Self::Total, later: Self::Total) -> Self::Total;
    fn value(self, total: Self::Total, divisor: f64) -> Self::Value;

    /// [`Self::merge`], where the elements of the two may come in any order.
    #[inline(always)]
    fn merge_either(self, a: Self::Total, b: Self::Total) -> Self::Total {
        self.merge(a, b)
    }

    /// The bits of the second result, for a fold that has one.
    #[inline(always)]
    fn extra(self, _total: Self::Total) -> u64 {
        0
    }
}

/// `array::from_fn`, sure to be inlined.
#[inline(always)]
pub(super) fn per_lane<T: Copy>(value: impl Fn(usize) -> T) -> [T; LANES] {
    let mut lanes = [value(0); LANES];
    for (lane, slot) in lanes.iter_mut().enumerate() {
        *slot = value(lane);
    }
    lanes
}

/// [`Fold::run`], as a call of the loops in a module.
macro_rules! run_by {
    ($loops:ident) => {
        const SHORTEST_ROW: usize = super::$loops::shortest_row(size_of::<Self::Element>());

        #[inline(always)]
        fn run(
            self,
            block: &super::block::Block<'_>,
            data: &[Self::Element],
            totals: &mut [Self::Total],
        ) {
            super::$loops::run(self, block, data, totals);
        }
    };
}

/// The methods of [`Fold`] for parts that are totals already, each written as a closure.
macro_rules! one_stage {
    (
        $this:ident:
        $(neutral $neutral:expr,)?
        part |$element:ident| $part:expr,
        join |$a:ident, $b:ident| $join:expr,
        value |$total:ident, $divisor:pat_param| $value:expr $(,)?
    ) => {
        $(
            #[inline(always)]
            fn neutral(self, _first: Self::Element) -> Self::Element {
                $neutral
            }
        )?

        #[inline(always)]
        fn part($this, $element: Self::Element, _: Self::Element, _: usize) -> Self::Part {
            $part
        }

        #[inline(always)]
        fn join(self, $a: Self::Part, $b: Self::Part) -> Self::Part {
            $join
        }

        #[inline(always)]
        fn total(self, part: Self::Part, _: super::fold::Run<Self::Element>) -> Self::Total {
            part
        }

        #[inline(always)]
        fn merge(self, earlier: Self::Total, later: Self::Total) -> Self::Total {
            self.join(earlier, later)
        }

        #[inline(always)]
        fn value($this, $total: Self::Total, $divisor: f64) -> Self::Value {
            $value
        }
    };
}

pub(super) use {one_stage, run_by};
