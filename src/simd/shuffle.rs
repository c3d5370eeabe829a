//! Moving lanes about, to combine them in the same order on every CPU.

use bytemuck::cast;

use super::{F32, F64, I32, Simd};

/// A vector of any type, or a pair of them.
pub(crate) trait Shuffle: Copy {
    /// Lane `i` becomes what lane `i ^ distance` was. `distance` is the constant 1, 2, 4 or 8.
    fn swap_lanes(self, distance: usize) -> Self;

    /// The lanes of `self` and `other` in turn: their lower halves, and their upper.
    fn zip(self, other: Self) -> (Self, Self);

    /// The first `count` lanes of `self`, and the others of `rest`.
    fn splice(self, count: usize, rest: Self) -> Self;

    /// Joins the lower half of the lanes with the upper, until all are in the first.
    #[inline(always)]
    fn across(self, join: impl Fn(Self, Self) -> Self) -> Self {
        let eight = join(self, self.swap_lanes(8));
        let four = join(eight, eight.swap_lanes(4));
        let two = join(four, four.swap_lanes(2));
        join(two, two.swap_lanes(1))
    }
}

impl<S: Simd> I32<S> {
    /// The number of each lane.
    #[inline(always)]
    pub fn indices(simd: S) -> Self {
        Self::from_array(simd, [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15])
    }
}

impl<S: Simd> Shuffle for I32<S> {
    #[inline(always)]
    fn swap_lanes(self, distance: usize) -> Self {
        Self::new(self.simd(), self.simd().swap_lanes(self.raw(), distance))
    }

    #[inline(always)]
    fn zip(self, other: Self) -> (Self, Self) {
        let [low, high] = self.simd().zip_i32(self.raw(), other.raw());
        (Self::new(self.simd(), low), Self::new(self.simd(), high))
    }

    #[inline(always)]
    fn splice(self, count: usize, rest: Self) -> Self {
        Self::indices(self.simd()).lt(Self::splat(self.simd(), count as i32)).select(self, rest)
    }
}

impl<S: Simd> Shuffle for F32<S> {
    #[inline(always)]
    fn swap_lanes(self, distance: usize) -> Self {
        Self::from_bits(self.to_bits().swap_lanes(distance))
    }

    #[inline(always)]
    fn zip(self, other: Self) -> (Self, Self) {
        let (low, high) = self.to_bits().zip(other.to_bits());
        (Self::from_bits(low), Self::from_bits(high))
    }

    #[inline(always)]
    fn splice(self, count: usize, rest: Self) -> Self {
        Self::from_bits(self.to_bits().splice(count, rest.to_bits()))
    }
}

/// Each half of the lanes is moved as a vector of twice as many narrow ones.
impl<S: Simd> F64<S> {
    #[inline(always)]
    fn halves(self) -> (I32<S>, I32<S>) {
        let [low, high]: [S::I32; 2] = cast(self.raw());
        (I32::new(self.simd(), low), I32::new(self.simd(), high))
    }

    #[inline(always)]
    fn from_halves((low, high): (I32<S>, I32<S>)) -> Self {
        Self::new(low.simd(), cast([low.raw(), high.raw()]))
    }
}

impl<S: Simd> Shuffle for F64<S> {
    #[inline(always)]
    fn swap_lanes(self, distance: usize) -> Self {
        let (low, high) = self.halves();
        Self::from_halves(match distance {
            8 => (high, low),
            _ => (low, high).swap_lanes(2 * distance),
        })
    }

    #[inline(always)]
    fn zip(self, other: Self) -> (Self, Self) {
        let (simd, (a, b), (c, d)) = (self.simd(), self.halves(), other.halves());
        let (low, high) = (simd.zip_i64(a.raw(), c.raw()), simd.zip_i64(b.raw(), d.raw()));
        (Self::new(simd, cast(low)), Self::new(simd, cast(high)))
    }

    #[inline(always)]
    fn splice(self, count: usize, rest: Self) -> Self {
        let (first, rest) = (self.halves(), rest.halves());
        let low = first.0.splice(2 * count, rest.0);
        Self::from_halves((low, first.1.splice(2 * count.saturating_sub(8), rest.1)))
    }
}

impl<A: Shuffle, B: Shuffle> Shuffle for (A, B) {
    #[inline(always)]
    fn swap_lanes(self, distance: usize) -> Self {
        (self.0.swap_lanes(distance), self.1.swap_lanes(distance))
    }

    #[inline(always)]
    fn zip(self, other: Self) -> (Self, Self) {
        let (a, b) = (self.0.zip(other.0), self.1.zip(other.1));
        ((a.0, b.0), (a.1, b.1))
    }

    #[inline(always)]
    fn splice(self, count: usize, rest: Self) -> Self {
        (self.0.splice(count, rest.0), self.1.splice(count, rest.1))
    }
}
