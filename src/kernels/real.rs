//! The two float types that kernels compute in, for loops that are left to the compiler.

use core::ops::{Add, Div, Mul, Neg, Sub};

use bytemuck::Pod;

use crate::DType;

/// `f32` or `f64`.
pub(crate) trait Real:
    DType
    + Pod
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Neg<Output = Self>
{
    /// From here on, every value is whole.
    const WHOLE: Self;

    fn from_index(index: usize) -> Self;
    /// Towards zero, saturating.
    fn to_index(self) -> usize;
    fn abs(self) -> Self;
    fn copysign(self, sign: Self) -> Self;

    /// `other`, unless that is no less or either is NaN.
    #[inline(always)]
    fn lower_to(self, other: Self) -> Self {
        if other < self { other } else { self }
    }

    /// `other`, unless that is no greater or either is NaN.
    #[inline(always)]
    fn raise_to(self, other: Self) -> Self {
        if other > self { other } else { self }
    }

    /// To the nearest whole number, and to the even one of two.
    #[inline(always)]
    fn nearest(self) -> Self {
        let shift = if self.abs() < Self::WHOLE { Self::WHOLE.copysign(self) } else { Self::ZERO };
        self + shift - shift
    }

    #[inline(always)]
    fn floor(self) -> Self {
        let nearest = self.nearest();
        nearest - if nearest > self { Self::ONE } else { Self::ZERO }
    }
}

macro_rules! reals {
    ($($ty:ty),*) => {$(
        impl Real for $ty {
            const WHOLE: Self = 1.0 / Self::EPSILON;

            #[inline(always)]
            fn from_index(index: usize) -> Self {
                index as isize as Self
            }

            #[inline(always)]
            fn to_index(self) -> usize {
                self as usize
            }

            #[inline(always)]
            fn copysign(self, sign: Self) -> Self {
                <$ty>::copysign(self, sign)
            }

            #[inline(always)]
            fn abs(self) -> Self {
                <$ty>::abs(self)
            }
        }
    )*};
}

reals!(f32, f64);

/// Runs `body`, which for a type of four bytes is compiled for each instruction set. Few models
/// compute in `f64`.
macro_rules! vectorized {
    ($real:ty, $body:expr) => {
        if const { size_of::<$real>() == 4 } {
            $crate::simd::dispatch!(|_simd| $body)
        } else {
            $body
        }
    };
}

pub(crate) use vectorized;
