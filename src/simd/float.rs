//! The exact operations on vectors of `f32` that users have.

use core::fmt;
use core::ops::{Add, AddAssign, Div, DivAssign, Mul, MulAssign, Neg, Sub, SubAssign};

use super::vector::Operand;
use super::{ANY_NAN, F32, I32, Mask, Shuffle, Simd};

pub(super) const SIGN: i32 = i32::MIN;

macro_rules! comparisons {
    ($($(#[$doc:meta])* fn $name:ident = |$simd:ident, $a:ident, $b:ident| $mask:expr;)*) => {$(
        $(#[$doc])*
        #[inline(always)]
        pub fn $name(self, other: impl Operand<S, Vector = Self>) -> Mask<S> {
            let $simd = self.simd();
            let ($a, $b) = (self.raw(), other.into_vector($simd).raw());
            Mask::new($simd, $mask)
        }
    )*};
}

/// The lanes joined by a method.
macro_rules! across {
    ($vector:expr, $join:ident) => {
        $vector
            .across(
                #[inline(always)]
                |a, b| a.$join(b),
            )
            .to_array()[0]
    };
}

impl<S: Simd> F32<S> {
    /// `value` in every lane.
    #[inline(always)]
    pub fn splat(simd: S, value: f32) -> Self {
        Self::new(simd, simd.splat_f32(value))
    }

    comparisons! {
        /// Where `self < other`, which is false for NaN.
        fn lt = |simd, a, b| simd.lt_f32(a, b);
        /// Where `self <= other`, which is false for NaN.
        fn le = |simd, a, b| simd.le_f32(a, b);
        /// Where `self > other`, which is false for NaN.
        fn gt = |simd, a, b| simd.lt_f32(b, a);
        /// Where `self >= other`, which is false for NaN.
        fn ge = |simd, a, b| simd.le_f32(b, a);
        /// Where `self == other`, which is false for NaN.
        fn eq = |simd, a, b| simd.eq_f32(a, b);
        /// Where `self != other`, which is true for NaN.
        fn ne = |simd, a, b| simd.not_mask(simd.eq_f32(a, b));
    }

    /// Where it is NaN.
    #[inline(always)]
    pub fn is_nan(self) -> Mask<S> {
        self.unordered(self)
    }

    /// Where it is neither infinite nor NaN.
    #[inline(always)]
    pub fn is_finite(self) -> Mask<S> {
        self.abs().lt(f32::INFINITY)
    }

    /// The absolute value.
    #[inline(always)]
    pub fn abs(self) -> Self {
        Self::from_bits(self.to_bits() & !SIGN)
    }

    /// The magnitude of `self` with the sign of `sign`.
    #[inline(always)]
    pub fn copysign(self, sign: impl Operand<S, Vector = Self>) -> Self {
        let (simd, sign) = (self.simd(), sign.into_vector(self.simd()));
        Self::new(simd, simd.copysign_f32(self.raw(), sign.raw()))
    }

    /// The square root, correctly rounded.
    #[inline(always)]
    pub fn sqrt(self) -> Self {
        Self::new(self.simd(), self.simd().sqrt_f32(self.raw()))
    }

    /// `1 / self`, correctly rounded.
    #[inline(always)]
    pub fn recip(self) -> Self {
        1.0 / self
    }

    /// `self * factor + addend`, rounded once. Slow on a CPU without the instruction.
    #[inline(always)]
    pub fn mul_add(
        self,
        factor: impl Operand<S, Vector = Self>,
        addend: impl Operand<S, Vector = Self>,
    ) -> Self {
        let simd = self.simd();
        let (factor, addend) = (factor.into_vector(simd), addend.into_vector(simd));
        Self::new(simd, simd.mul_add_f32(self.raw(), factor.raw(), addend.raw()))
    }

    /// The nearest whole number. Ties go to the even one, as in PyTorch and unlike [`f32::round`].
    #[inline(always)]
    pub fn round(self) -> Self {
        Self::new(self.simd(), self.simd().round_f32(self.raw()))
    }

    /// The greatest whole number that is no greater.
    #[inline(always)]
    pub fn floor(self) -> Self {
        let nearest = self.round();
        nearest - self.lt(nearest).select(1.0, 0.0)
    }

    /// The least whole number that is no less.
    #[inline(always)]
    pub fn ceil(self) -> Self {
        -(-self).floor()
    }

    /// The whole part.
    #[inline(always)]
    pub fn trunc(self) -> Self {
        self.abs().floor().copysign(self)
    }

    /// The lesser, or NaN where either is. -0 is less than 0.
    #[inline(always)]
    pub fn minimum(self, other: impl Operand<S, Vector = Self>) -> Self {
        let other = other.into_vector(self.simd());
        self.least(other).or_nan(self.unordered(other))
    }

    /// The greater, or NaN where either is. 0 is greater than -0.
    #[inline(always)]
    pub fn maximum(self, other: impl Operand<S, Vector = Self>) -> Self {
        let other = other.into_vector(self.simd());
        self.greatest(other).or_nan(self.unordered(other))
    }

    /// `self.maximum(min).minimum(max)`, so NaN where any is, and `max` where `min` is above it.
    #[inline(always)]
    pub fn clamp(
        self,
        min: impl Operand<S, Vector = Self>,
        max: impl Operand<S, Vector = Self>,
    ) -> Self {
        self.maximum(min).minimum(max)
    }

    /// The sum of the lanes. On every CPU, the upper half is added to the lower until one is left.
    #[inline(always)]
    pub fn reduce_sum(self) -> f32 {
        across!(self, add)
    }

    /// The least lane, or NaN if any is.
    #[inline(always)]
    pub fn reduce_min(self) -> f32 {
        if self.is_nan().any() { f32::NAN } else { across!(self, least) }
    }

    /// The greatest lane, or NaN if any is.
    #[inline(always)]
    pub fn reduce_max(self) -> f32 {
        if self.is_nan().any() { f32::NAN } else { across!(self, greatest) }
    }

    /// NaN where `mask` is true.
    #[inline(always)]
    pub(crate) fn or_nan(self, mask: Mask<S>) -> Self {
        Self::from_bits(mask.select(I32::splat(self.simd(), ANY_NAN), self.to_bits()))
    }

    /// No less than the number `bound`, in one instruction on x86. NaN stays.
    #[inline(always)]
    pub(crate) fn at_least(self, bound: f32) -> Self {
        Self::splat(self.simd(), bound).max(self)
    }

    /// No greater than the number `bound`, likewise.
    #[inline(always)]
    pub(crate) fn at_most(self, bound: f32) -> Self {
        Self::splat(self.simd(), bound).min(self)
    }
}

impl<S: Simd> Neg for F32<S> {
    type Output = Self;

    #[inline(always)]
    fn neg(self) -> Self {
        Self::from_bits(self.to_bits() ^ SIGN)
    }
}

/// The forms of an operator with an `f32` on the left, and that assign.
macro_rules! other_forms {
    ($($op:ident $method:ident $assign:ident $assign_method:ident),*) => {$(
        impl<S: Simd> $op<F32<S>> for f32 {
            type Output = F32<S>;

            #[inline(always)]
            fn $method(self, other: F32<S>) -> F32<S> {
                F32::splat(other.simd(), self).$method(other)
            }
        }

        impl<S: Simd, T: Operand<S, Vector = Self>> $assign<T> for F32<S> {
            #[inline(always)]
            fn $assign_method(&mut self, other: T) {
                *self = self.$method(other.into_vector(self.simd()));
            }
        }
    )*};
}

other_forms!(
    Add add AddAssign add_assign, Sub sub SubAssign sub_assign,
    Mul mul MulAssign mul_assign, Div div DivAssign div_assign
);

impl<S: Simd> fmt::Debug for F32<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.to_array().fmt(f)
    }
}
