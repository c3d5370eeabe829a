//! What masks can do.

use core::fmt;
use core::ops::{BitAndAssign, BitOrAssign, Not};

use super::vector::Operand;
use super::{F32, I32, LANES, Mask, Simd};

/// A vector whose lanes a mask can choose.
pub trait Select<S: Simd> {
    #[doc(hidden)]
    fn select(mask: Mask<S>, yes: Self, no: Self) -> Self;
}

impl<S: Simd> Select<S> for I32<S> {
    #[inline(always)]
    fn select(mask: Mask<S>, yes: Self, no: Self) -> Self {
        Self::new(mask.simd(), mask.simd().select(mask.raw(), yes.raw(), no.raw()))
    }
}

impl<S: Simd> Select<S> for F32<S> {
    #[inline(always)]
    fn select(mask: Mask<S>, yes: Self, no: Self) -> Self {
        Self::from_bits(Select::select(mask, yes.to_bits(), no.to_bits()))
    }
}

impl<S: Simd> Mask<S> {
    /// `value` in every lane.
    #[inline(always)]
    pub fn splat(simd: S, value: bool) -> Self {
        I32::splat(simd, value.into()).eq(I32::splat(simd, 1))
    }

    /// The lanes.
    #[inline(always)]
    pub fn to_array(self) -> [bool; LANES] {
        let bits = self.bits();
        core::array::from_fn(|lane| (bits >> lane) & 1 == 1)
    }

    /// Whether some lane is true.
    #[inline(always)]
    pub fn any(self) -> bool {
        self.bits() != 0
    }

    /// Whether every lane is true.
    #[inline(always)]
    pub fn all(self) -> bool {
        self.bits() == u16::MAX
    }

    /// An [`F32`] with the lanes of `yes` where this is true, and of `no` elsewhere. Each of the two
    /// is an [`F32`] or an `f32`.
    #[inline(always)]
    pub fn select<V: Select<S>>(
        self,
        yes: impl Operand<S, Vector = V>,
        no: impl Operand<S, Vector = V>,
    ) -> V {
        V::select(self, yes.into_vector(self.simd()), no.into_vector(self.simd()))
    }

    /// Where this holds, and neither `a` nor `b` is NaN.
    #[inline(always)]
    pub(crate) fn and_ordered(self, a: F32<S>, b: F32<S>) -> Self {
        Self::new(self.simd(), self.simd().and_ordered(self.raw(), a.raw(), b.raw()))
    }

    /// One bit a lane, the first lowest.
    #[inline(always)]
    pub(crate) fn bits(self) -> u16 {
        self.simd().mask_bits(self.raw())
    }
}

impl<S: Simd> Not for Mask<S> {
    type Output = Self;

    #[inline(always)]
    fn not(self) -> Self {
        Self::new(self.simd(), self.simd().not_mask(self.raw()))
    }
}

impl<S: Simd> BitAndAssign for Mask<S> {
    #[inline(always)]
    fn bitand_assign(&mut self, other: Self) {
        *self = *self & other;
    }
}

impl<S: Simd> BitOrAssign for Mask<S> {
    #[inline(always)]
    fn bitor_assign(&mut self, other: Self) {
        *self = *self | other;
    }
}

impl<S: Simd> fmt::Debug for Mask<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.to_array().fmt(f)
    }
}
