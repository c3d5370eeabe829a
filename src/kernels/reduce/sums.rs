//! Sums and products.

use core::marker::PhantomData;

use bytemuck::cast;
use half::f16;

use super::fold::{FloatBits, Fold, Run, Word, one_stage, run_by};
use super::vector_fold::{Elements, VectorFold};
use crate::kernels::lanes::{BFloat16, Codec, Float, Half};
use crate::simd::{F32, F64, LANES, Simd};

/// A format that an `f32` holds exactly.
pub(crate) trait Summand: Codec {
    type Bits: Word;

    fn to_f32(bits: Self::Bits) -> f32;
}

impl Summand for Float {
    type Bits = i32;

    #[inline(always)]
    fn to_f32(bits: i32) -> f32 {
        cast(bits)
    }
}

impl Summand for Half {
    type Bits = i16;

    #[inline(always)]
    fn to_f32(bits: i16) -> f32 {
        f16::from_bits(bits as u16).to_f32_const()
    }
}

impl Summand for BFloat16 {
    type Bits = i16;

    #[inline(always)]
    fn to_f32(bits: i16) -> f32 {
        cast(i32::from(bits) << 16)
    }
}

/// The methods of [`VectorFold`] that follow from an operator on a vector of floats.
macro_rules! float_lanes {
    ($operator:tt, |$parts:ident| $each:expr) => {
        #[inline(always)]
        fn join_parts<S: Simd>(self, a: Self::Parts<S>, b: Self::Parts<S>) -> Self::Parts<S> {
            a $operator b
        }

        #[inline(always)]
        fn to_array<S: Simd>(self, $parts: Self::Parts<S>) -> [f64; LANES] {
            $each.to_array()
        }
    };
}

/// Adds short runs in `f32`, and their sums in `f64`.
#[derive(Clone, Copy)]
pub(crate) struct FloatSum<C>(pub C);

impl<C: Summand> Fold for FloatSum<C> {
    type Element = C::Bits;
    type Part = f64;
    type Total = f64;
    type Value = f32;

    const EMPTY: f64 = 0.0;
    const ROW_RUN: usize = 512;

    run_by!(vector_loops);

    one_stage! { self:
        neutral Word::ZERO,
        part |element| C::to_f32(element).into(),
        join |a, b| a + b,
        value |total, divisor| (total * divisor.recip()) as f32,
    }
}

impl<C: Summand> VectorFold for FloatSum<C> {
    type Parts<S: Simd> = F32<S>;

    #[inline(always)]
    fn parts<S: Simd>(self, simd: S, all: Elements<Self>, _: Elements<Self>, _: usize) -> F32<S> {
        self.0.decode(simd, cast(all))
    }

    float_lanes!(+, |parts| parts.to_f64());
}

/// Adds runs of `f64`, and keeps what adding those sums rounds away.
#[derive(Clone, Copy)]
pub(crate) struct DoubleSum;

impl Fold for DoubleSum {
    type Element = i64;
    type Part = f64;
    type Total = [f64; 2];
    type Value = f64;

    const EMPTY: [f64; 2] = [0.0; 2];
    const ROW_RUN: usize = 256;

    run_by!(vector_loops);

    #[inline(always)]
    fn neutral(self, _first: i64) -> i64 {
        0
    }

    #[inline(always)]
    fn part(self, element: i64, _: i64, _: usize) -> f64 {
        element.to_f64()
    }

    #[inline(always)]
    fn join(self, earlier: f64, later: f64) -> f64 {
        earlier + later
    }

    #[inline(always)]
    fn total(self, part: f64, _: Run<i64>) -> [f64; 2] {
        [part, 0.0]
    }

    #[inline(always)]
    fn merge(self, [a, a_lost]: [f64; 2], [b, b_lost]: [f64; 2]) -> [f64; 2] {
        let sum = a + b;
        let added = sum - a;
        [sum, a_lost + b_lost + ((a - (sum - added)) + (b - added))]
    }

    #[inline(always)]
    fn value(self, [sum, lost]: [f64; 2], divisor: f64) -> f64 {
        (if lost.is_finite() { sum + lost } else { sum }) / divisor
    }
}

impl VectorFold for DoubleSum {
    type Parts<S: Simd> = F64<S>;

    const CHAINS: usize = 2;

    #[inline(always)]
    fn parts<S: Simd>(self, simd: S, all: Elements<Self>, _: Elements<Self>, _: usize) -> F64<S> {
        FloatBits::to_lanes(simd, all)
    }

    float_lanes!(+, |parts| parts);
}

/// Multiplies in `f64`, whose range keeps a product of `f32` clear of slow subnormals.
#[derive(Clone, Copy)]
pub(crate) struct FloatProduct<E>(pub PhantomData<E>);

impl<E: FloatBits> Fold for FloatProduct<E> {
    type Element = E;
    type Part = f64;
    type Total = f64;
    type Value = f64;

    const EMPTY: f64 = 1.0;

    run_by!(vector_loops);

    one_stage! { self:
        neutral E::ONE,
        part |element| element.to_f64(),
        join |a, b| a * b,
        value |total, _| total,
    }
}

impl<E: FloatBits> VectorFold for FloatProduct<E> {
    type Parts<S: Simd> = F64<S>;

    const CHAINS: usize = 2;

    #[inline(always)]
    fn parts<S: Simd>(self, simd: S, all: Elements<Self>, _: Elements<Self>, _: usize) -> F64<S> {
        E::to_lanes(simd, all)
    }

    float_lanes!(*, |parts| parts);
}

/// Adds signed integers in 64 bits, wrapping.
#[derive(Clone, Copy)]
pub(crate) struct IntegerSum<E>(pub PhantomData<E>);

impl<E: Word> Fold for IntegerSum<E> {
    type Element = E;
    type Part = i64;
    type Total = i64;
    type Value = i64;

    const EMPTY: i64 = 0;
    const ROW_RUN: usize = 8192;

    run_by!(plain_loops);

    one_stage! { self:
        neutral E::ZERO,
        part |element| element.into(),
        join |a, b| a.wrapping_add(b),
        value |total, _| total,
    }
}

/// Multiplies in 64 bits, wrapping.
#[derive(Clone, Copy)]
pub(crate) struct IntegerProduct;

impl Fold for IntegerProduct {
    type Element = i64;
    type Part = i64;
    type Total = i64;
    type Value = i64;

    const EMPTY: i64 = 1;

    run_by!(plain_loops);

    one_stage! { self:
        neutral 1,
        part |element| element,
        join |a, b| a.wrapping_mul(b),
        value |total, _| total,
    }
}

/// Adds bytes, each read as `min(byte ^ bias, cap) - bias`.
#[derive(Clone, Copy)]
pub(crate) struct ByteSum {
    bias: u8,
    cap: u8,
}

impl ByteSum {
    pub const BOOL: Self = Self { bias: 0, cap: 1 };
    pub const UNSIGNED: Self = Self { bias: 0, cap: u8::MAX };
    pub const SIGNED: Self = Self { bias: 128, cap: u8::MAX };
}

impl Fold for ByteSum {
    type Element = i8;
    type Part = u32;
    type Total = i64;
    type Value = i64;

    const EMPTY: i64 = 0;
    const ROW_RUN: usize = 8192;
    const COST: usize = 2;

    run_by!(plain_loops);

    #[inline(always)]
    fn neutral(self, _first: i8) -> i8 {
        self.bias as i8
    }

    #[inline(always)]
    fn part(self, element: i8, _: i8, _: usize) -> u32 {
        (element as u8 ^ self.bias).min(self.cap).into()
    }

    #[inline(always)]
    fn join(self, earlier: u32, later: u32) -> u32 {
        earlier.wrapping_add(later)
    }

    #[inline(always)]
    fn total(self, part: u32, run: Run<i8>) -> i64 {
        i64::from(part) - i64::from(self.bias) * run.len as i64
    }

    #[inline(always)]
    fn merge(self, earlier: i64, later: i64) -> i64 {
        earlier.wrapping_add(later)
    }

    #[inline(always)]
    fn value(self, total: i64, _: f64) -> i64 {
        total
    }
}
