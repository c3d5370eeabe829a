//! What the norms ask of the type that they compute in.

use core::ops::{Add, Mul, Sub};

use crate::kernels::row::Vector;
use crate::simd::{F32, Shuffle, Simd};

pub(super) trait Real:
    Vector + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self>
{
    fn lane(value: f64) -> Self::Lane;
    /// The value that [`Self::lane`] has.
    fn round(value: f64) -> f64;
    /// A vector on the same instruction set as this one.
    fn splat(self, value: f64) -> Self;
    /// The greater, or `other` if either is NaN.
    fn greater(self, other: Self) -> Self;
    /// The greatest lane, in every lane. None is NaN.
    fn spread_greatest(self) -> Self;
    fn sum(self) -> f64;
    /// One over the root of `value`, on the same instruction set as this vector.
    fn rsqrt(self, value: f64) -> f64;
    /// For lanes that are at most 0, or NaN.
    fn exp_nonpositive(self) -> Self;
    fn scale(values: &mut [Self::Lane], factor: f64);
}

impl<S: Simd> Real for F32<S> {
    #[inline(always)]
    fn lane(value: f64) -> f32 {
        value as f32
    }

    #[inline(always)]
    fn round(value: f64) -> f64 {
        (value as f32).into()
    }

    #[inline(always)]
    fn splat(self, value: f64) -> Self {
        F32::splat(self.simd(), value as f32)
    }

    #[inline(always)]
    fn greater(self, other: Self) -> Self {
        self.max(other)
    }

    #[inline(always)]
    fn spread_greatest(self) -> Self {
        self.across(
            #[inline(always)]
            |a, b| a.max(b),
        )
    }

    #[inline(always)]
    fn sum(self) -> f64 {
        self.reduce_sum().into()
    }

    #[inline(always)]
    fn rsqrt(self, value: f64) -> f64 {
        Real::splat(self, value).sqrt().recip().to_array()[0].into()
    }

    #[inline(always)]
    fn exp_nonpositive(self) -> Self {
        F32::exp_nonpositive(self)
    }

    #[inline(always)]
    fn scale(values: &mut [f32], factor: f64) {
        let (vectors, rest) = values.as_chunks_mut::<{ crate::simd::LANES }>();
        vectors.iter_mut().for_each(|lanes| *lanes = lanes.map(|lane| lane * factor as f32));
        rest.iter_mut().for_each(|value| *value *= factor as f32);
    }
}

/// Few models compute in `f64`, so it gets one plain loop and no copy for each instruction set.
impl Vector for f64 {
    type Lane = f64;
    type Lanes = f64;

    fn load(self, lanes: f64) -> f64 {
        lanes
    }

    fn store(self) -> f64 {
        self
    }

    fn first_lanes(self, count: usize, rest: f64) -> f64 {
        if count > 0 { self } else { rest }
    }
}

impl Real for f64 {
    fn lane(value: f64) -> f64 {
        value
    }

    fn round(value: f64) -> f64 {
        value
    }

    fn splat(self, value: f64) -> f64 {
        value
    }

    fn greater(self, other: f64) -> f64 {
        if self > other { self } else { other }
    }

    fn spread_greatest(self) -> f64 {
        self
    }

    fn sum(self) -> f64 {
        self
    }

    fn rsqrt(self, value: f64) -> f64 {
        1.0 / libm::sqrt(value)
    }

    fn exp_nonpositive(self) -> f64 {
        libm::exp(self)
    }

    fn scale(values: &mut [f64], factor: f64) {
        values.iter_mut().for_each(|value| *value *= factor);
    }
}
