//! The vector types that kernels are written in, their operators, and what only this crate may use.

use core::ops::{Add, BitAnd, BitOr, BitXor, Div, Mul, Shl, Shr, Sub};

use bytemuck::cast;

use super::{LANES, Simd};

/// A vector, or a number that stands for one with that number in every lane. It is sealed.
pub trait Operand<S: Simd>: Copy + Sealed {
    /// The vector that it is or stands for.
    type Vector;

    #[doc(hidden)]
    fn into_vector(self, simd: S) -> Self::Vector;
}

/// No other crate can name this.
pub trait Sealed {}

macro_rules! vectors {
    ($($(#[$doc:meta])* $visible:vis struct $name:ident $(of $lane:ty)?;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy)]
        $visible struct $name<S: Simd>(S, S::$name);

        impl<S: Simd> $name<S> {
            #[inline(always)]
            pub(super) fn new(simd: S, raw: S::$name) -> Self {
                Self(simd, raw)
            }

            #[inline(always)]
            pub(super) fn raw(self) -> S::$name {
                self.1
            }

            /// The instruction set, with which to make other vectors.
            #[inline(always)]
            pub fn simd(self) -> S {
                self.0
            }

            $(
                /// A vector of these lanes.
                #[inline(always)]
                pub fn from_array(simd: S, lanes: [$lane; LANES]) -> Self {
                    Self(simd, cast(lanes))
                }

                /// The lanes.
                #[inline(always)]
                pub fn to_array(self) -> [$lane; LANES] {
                    cast(self.1)
                }
            )?
        }

        impl<S: Simd> Sealed for $name<S> {}

        impl<S: Simd> Operand<S> for $name<S> {
            type Vector = Self;

            #[inline(always)]
            fn into_vector(self, _: S) -> Self {
                self
            }
        }
    )*};
}

vectors! {
    /// Sixteen `f32`.
    ///
    /// `+`, `-`, `*` and `/` work lane by lane, and are exactly IEEE's. Either side may be an `f32`,
    /// as may the arguments of most methods.
    pub struct F32 of f32;
    /// Sixteen `f64`.
    pub(crate) struct F64 of f64;
    /// Sixteen `i32`. Arithmetic wraps, and `>>` shifts zeros in.
    pub(crate) struct I32 of i32;
    /// Sixteen truth values, which comparisons give. `&`, `|` and `!` work lane by lane.
    pub struct Mask;
}

impl Sealed for f32 {}

impl<S: Simd> Operand<S> for f32 {
    type Vector = F32<S>;

    #[inline(always)]
    fn into_vector(self, simd: S) -> F32<S> {
        F32::splat(simd, self)
    }
}

/// Methods that hand their vectors to one primitive.
macro_rules! methods {
    ($($(#[$doc:meta])* fn $name:ident($($other:ident),*) -> $result:ident = $primitive:ident;)*) => {$(
        $(#[$doc])*
        #[inline(always)]
        pub(crate) fn $name(self $(, $other: Self)*) -> $result<S> {
            $result(self.0, self.0.$primitive(self.1 $(, $other.1)*))
        }
    )*};
}

/// Constructors that hand a plain value to one primitive.
macro_rules! constructors {
    ($(fn $name:ident($ty:ty) = $primitive:ident;)*) => {$(
        #[inline(always)]
        pub(crate) fn $name(simd: S, value: $ty) -> Self {
            Self(simd, simd.$primitive(value))
        }
    )*};
}

/// Operators between two vectors, or a vector and a value for every lane.
macro_rules! operators {
    ($name:ident, $lane:ty: $($op:ident $method:ident = $primitive:ident),*) => {$(
        impl<S: Simd> $op for $name<S> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self(self.0, self.0.$primitive(self.1, other.1))
            }
        }

        impl<S: Simd> $op<$lane> for $name<S> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: $lane) -> Self {
                self.$method(Self::splat(self.0, other))
            }
        }
    )*};
}

operators!(F32, f32: Add add = add_f32, Sub sub = sub_f32, Mul mul = mul_f32, Div div = div_f32);
operators!(F64, f64: Add add = add_f64, Sub sub = sub_f64, Mul mul = mul_f64, Div div = div_f64);
operators!(I32, i32: Add add = add_i32, Sub sub = sub_i32, Mul mul = mul_i32);
operators!(I32, i32: BitAnd bitand = and_i32, BitOr bitor = or_i32, BitXor bitxor = xor_i32);
operators!(Mask, bool: BitAnd bitand = and_mask, BitOr bitor = or_mask);

impl<S: Simd> F32<S> {
    constructors! {
        fn from_f16([u16; LANES]) = f16_to_f32;
        fn load_first(&[f32]) = load_first;
    }

    /// The first of each of the `pairs`, and the second.
    #[inline(always)]
    pub(crate) fn unzip(simd: S, pairs: &[[f32; 2]; LANES]) -> [Self; 2] {
        let [a, b] = cast(*pairs);
        let [first, second] = simd.unzip_f32(a, b);
        [Self(simd, first), Self(simd, second)]
    }

    /// Sets up to sixteen `floats` to the first lanes.
    #[inline(always)]
    pub(crate) fn store_first(self, floats: &mut [f32]) {
        self.0.store_first(self.1, floats);
    }

    /// See [`Backend::add_product_f32`](super::Backend::add_product_f32).
    #[inline(always)]
    pub(crate) fn add_product(self, element: f32, factors: Self) -> Self {
        Self(self.0, self.0.add_product_f32(element, factors.1, self.1))
    }

    methods! {
        /// `if self < other { self } else { other }`: `other` wins ties, and wherever either is NaN.
        fn min(other) -> F32 = min_f32;
        /// `if self > other { self } else { other }`: `other` wins ties, and wherever either is NaN.
        fn max(other) -> F32 = max_f32;
        /// The lesser of two numbers, where -0 is less than 0, so that their order does not matter.
        fn least(other) -> F32 = least_f32;
        /// The greater, likewise.
        fn greatest(other) -> F32 = greatest_f32;
        /// Where either is NaN.
        fn unordered(other) -> Mask = unordered_f32;
        fn to_bits() -> I32 = f32_to_bits;
        /// Towards zero. NaN and what does not fit give `i32::MIN`.
        fn truncate_to_i32() -> I32 = truncate_to_i32;
        fn to_f64() -> F64 = f32_to_f64;
    }

    #[inline(always)]
    pub(crate) fn from_bits(bits: I32<S>) -> Self {
        Self(bits.0, bits.0.f32_from_bits(bits.1))
    }

    /// See [`Backend::try_round_to_i8`](super::Backend::try_round_to_i8).
    #[inline(always)]
    pub(crate) fn try_round_to_i8([a, b, c, d]: [Self; 4], offset: i16) -> Option<[i8; 4 * LANES]> {
        a.0.try_round_to_i8([a.1, b.1, c.1, d.1], offset)
    }

    #[inline(always)]
    pub(crate) fn to_f16(self) -> [u16; LANES] {
        self.0.f32_to_f16(self.1)
    }
}

impl<S: Simd> F64<S> {
    methods! {
        fn to_f32() -> F32 = f64_to_f32;
    }

    #[inline(always)]
    pub fn splat(simd: S, value: f64) -> Self {
        Self::from_array(simd, [value; LANES])
    }
}

impl<S: Simd> I32<S> {
    constructors! {
        fn splat(i32) = splat_i32;
        fn from_u8([u8; LANES]) = widen_u8;
        fn from_i8([i8; LANES]) = widen_i8;
        fn from_u16([u16; LANES]) = widen_u16;
        fn from_i16([i16; LANES]) = widen_i16;
    }

    methods! {
        fn min(other) -> I32 = min_i32;
        fn max(other) -> I32 = max_i32;
        /// The greater of each pair of unsigned bytes.
        fn max_bytes(other) -> I32 = max_u8;
        /// Each lane is two `i16`. It becomes the sum of their products.
        fn multiply_pairs(other) -> I32 = multiply_pairs;
        fn lt(other) -> Mask = lt_i32;
        fn eq(other) -> Mask = eq_i32;
        fn to_f32() -> F32 = i32_to_f32;
    }

    /// See [`Backend::pack_bytes`](super::Backend::pack_bytes).
    #[inline(always)]
    pub fn pack_bytes([a, b, c, d]: [Self; 4], bits: u32) -> Self {
        Self(a.0, a.0.pack_bytes([a.1, b.1, c.1, d.1], bits))
    }

    /// The low byte of each lane.
    #[inline(always)]
    pub fn low_u8(self) -> [u8; LANES] {
        self.0.low_u8(self.1)
    }

    /// The low half of each lane.
    #[inline(always)]
    pub fn low_u16(self) -> [u16; LANES] {
        self.0.low_u16(self.1)
    }
}

impl<S: Simd> Shl<u32> for I32<S> {
    type Output = Self;

    #[inline(always)]
    fn shl(self, bits: u32) -> Self {
        Self(self.0, self.0.shl_i32(self.1, bits))
    }
}

impl<S: Simd> Shr<u32> for I32<S> {
    type Output = Self;

    #[inline(always)]
    fn shr(self, bits: u32) -> Self {
        Self(self.0, self.0.shr_i32(self.1, bits))
    }
}
