//! Combining the lanes of one vector, in the same order on every CPU.
#![allow(dead_code, reason = "each family of kernels uses a part, and any may be left out")]

use bytemuck::cast;

use super::{F32, F64, I32, Simd};

/// A vector whose lanes can be folded into one.
pub(crate) trait Across: Copy {
    type Lane;

    /// Lane `i` becomes what lane `i ^ distance` was. `distance` is the constant 1, 2, 4 or 8.
    fn swap_lanes(self, distance: usize) -> Self;

    fn first(self) -> Self::Lane;

    /// Joins the lower half of the lanes with the upper, until one is left.
    #[inline(always)]
    fn across(self, join: impl Fn(Self, Self) -> Self) -> Self::Lane {
        let eight = join(self, self.swap_lanes(8));
        let four = join(eight, eight.swap_lanes(4));
        let two = join(four, four.swap_lanes(2));
        join(two, two.swap_lanes(1)).first()
    }
}

impl<S: Simd> Across for I32<S> {
    type Lane = i32;

    #[inline(always)]
    fn swap_lanes(self, distance: usize) -> Self {
        Self::new(self.simd(), self.simd().swap_lanes(self.raw(), distance))
    }

    #[inline(always)]
    fn first(self) -> i32 {
        self.to_array()[0]
    }
}

impl<S: Simd> Across for F32<S> {
    type Lane = f32;

    #[inline(always)]
    fn swap_lanes(self, distance: usize) -> Self {
        Self::from_bits(self.to_bits().swap_lanes(distance))
    }

    #[inline(always)]
    fn first(self) -> f32 {
        self.to_array()[0]
    }
}

impl<S: Simd> Across for F64<S> {
    type Lane = f64;

    #[inline(always)]
    fn swap_lanes(self, distance: usize) -> Self {
        let (simd, [low, high]): (S, [S::I32; 2]) = (self.simd(), cast(self.raw()));
        let halves = match distance {
            8 => [high, low],
            _ => [simd.swap_lanes(low, 2 * distance), simd.swap_lanes(high, 2 * distance)],
        };
        Self::new(simd, cast(halves))
    }

    #[inline(always)]
    fn first(self) -> f64 {
        self.to_array()[0]
    }
}

impl<A: Across, B: Across> Across for (A, B) {
    type Lane = (A::Lane, B::Lane);

    #[inline(always)]
    fn swap_lanes(self, distance: usize) -> Self {
        (self.0.swap_lanes(distance), self.1.swap_lanes(distance))
    }

    #[inline(always)]
    fn first(self) -> Self::Lane {
        (self.0.first(), self.1.first())
    }
}
