//! Vectors of either float, so that sampling is written once for both.

use core::array::from_fn;
use core::ops::{Add, Div, Mul, Sub};

use crate::kernels::real::Real;
use crate::simd::{F32, F64, I32, LANES, Simd};

/// `+`, `-` and `*` with an `Other` on the right.
pub(crate) trait With<Other>:
    Copy + Add<Other, Output = Self> + Sub<Other, Output = Self> + Mul<Other, Output = Self>
{
}

impl<V, O> With<O> for V where V: Copy + Add<O, Output = V> + Sub<O, Output = V> + Mul<O, Output = V>
{}

/// Sixteen `T`.
pub(crate) trait Lanes<T, S: Simd>: With<Self> + With<T> + Div<T, Output = Self> {
    fn new(simd: S, lanes: [T; LANES]) -> Self;
    /// The first of each pair, and the second.
    fn of_pairs(simd: S, pairs: &[[T; 2]; LANES]) -> [Self; 2];
    fn lanes(self) -> [T; LANES];
    /// Rounded once in `f32`.
    fn times_plus(self, factor: T, addend: T) -> Self;
    fn rounded(self) -> Self;
    fn floored(self) -> Self;
    fn size(self) -> Self;
    /// `other` wins wherever either is NaN.
    fn lesser(self, other: Self) -> Self;
    fn greater(self, other: Self) -> Self;
    /// All ones where the two are equal, and else zeros.
    fn matches(self, other: Self) -> I32<S>;
    /// Zero where `mask` has zeros.
    fn masked(self, mask: I32<S>) -> Self;
    /// Of whole numbers that fit.
    fn integers(self) -> [i32; LANES];
}

/// A float that has [`Lanes`].
pub(crate) trait Float: Real {
    type Lanes<S: Simd>: Lanes<Self, S>;

    #[inline(always)]
    fn splat<S: Simd>(self, simd: S) -> Self::Lanes<S> {
        Lanes::new(simd, [self; LANES])
    }
}

impl Float for f32 {
    type Lanes<S: Simd> = F32<S>;
}

impl Float for f64 {
    type Lanes<S: Simd> = F64<S>;
}

macro_rules! lanes {
    ($vector:ident of $real:ty: $(fn $name:ident $arguments:tt -> $result:ty $body:block)*) => {
        impl<S: Simd> Lanes<$real, S> for $vector<S> {
            #[inline(always)]
            fn new(simd: S, lanes: [$real; LANES]) -> Self {
                Self::from_array(simd, lanes)
            }

            #[inline(always)]
            fn lanes(self) -> [$real; LANES] {
                self.to_array()
            }

            $(
                #[inline(always)]
                fn $name $arguments -> $result $body
            )*
        }
    };
}

lanes! { F32 of f32:
    fn of_pairs(simd: S, pairs: &[[f32; 2]; LANES]) -> [Self; 2] { Self::unzip(simd, pairs) }
    fn times_plus(self, factor: f32, addend: f32) -> Self { self.mul_add(factor, addend) }
    fn rounded(self) -> Self { self.round() }
    fn floored(self) -> Self { self.floor() }
    fn size(self) -> Self { self.abs() }
    fn lesser(self, other: Self) -> Self { self.min(other) }
    fn greater(self, other: Self) -> Self { self.max(other) }
    fn matches(self, other: Self) -> I32<S> {
        self.eq(other).select(I32::splat(self.simd(), -1), I32::splat(self.simd(), 0))
    }
    fn masked(self, mask: I32<S>) -> Self { Self::from_bits(self.to_bits() & mask) }
    fn integers(self) -> [i32; LANES] { self.truncate_to_i32().to_array() }
}

lanes! { F64 of f64:
    fn of_pairs(simd: S, pairs: &[[f64; 2]; LANES]) -> [Self; 2] {
        [0, 1].map(|part| Self::from_array(simd, pairs.map(|pair| pair[part])))
    }
    fn times_plus(self, factor: f64, addend: f64) -> Self { self * factor + addend }
    fn rounded(self) -> Self { by_lane(self, self, |a, _| Real::nearest(a)) }
    fn floored(self) -> Self { by_lane(self, self, |a, _| Real::floor(a)) }
    fn size(self) -> Self { by_lane(self, self, |a, _| a.abs()) }
    fn lesser(self, other: Self) -> Self { by_lane(other, self, Real::lower_to) }
    fn greater(self, other: Self) -> Self { by_lane(other, self, Real::raise_to) }
    fn matches(self, other: Self) -> I32<S> {
        let (a, b) = (self.to_array(), other.to_array());
        I32::from_array(self.simd(), from_fn(|lane| -i32::from(a[lane] == b[lane])))
    }
    fn masked(self, mask: I32<S>) -> Self {
        let (a, mask) = (self.to_array(), mask.to_array());
        Self::from_array(self.simd(), from_fn(|lane| if mask[lane] == 0 { 0.0 } else { a[lane] }))
    }
    fn integers(self) -> [i32; LANES] { self.to_array().map(|lane| lane as i32) }
}

/// Few models compute in `f64`, so the levels share these loops.
#[inline(always)]
fn by_lane<S: Simd>(a: F64<S>, b: F64<S>, function: fn(f64, f64) -> f64) -> F64<S> {
    #[inline(never)]
    fn apply(a: &[f64; LANES], b: &[f64; LANES], function: fn(f64, f64) -> f64) -> [f64; LANES] {
        from_fn(|lane| function(a[lane], b[lane]))
    }
    F64::from_array(a.simd(), apply(&a.to_array(), &b.to_array(), function))
}
