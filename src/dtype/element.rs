//! The Rust types that a tensor can hold.

use core::fmt::Debug;

use bytemuck::{CheckedBitPattern, NoUninit};
use half::{bf16, f16};

use crate::{ET_ScalarType, F8E4M3Fn, F8E4M3Fnuz, F8E5M2, F8E5M2Fnuz};

mod private {
    pub trait Sealed {}
}

/// A Rust type that is the element of a tensor. This trait is sealed.
///
/// ```
/// use etbridge::{DType, ET_ScalarType};
///
/// assert_eq!((i64::C_NAME, i64::SCALAR_TYPE), ("int64_t", ET_ScalarType::Long));
/// assert_eq!(<u8 as DType>::from_f64(-1.5), 255);
/// ```
pub trait DType:
    private::Sealed + NoUninit + CheckedBitPattern + Debug + PartialOrd + Send + Sync
{
    /// Zero, or false.
    const ZERO: Self;
    /// One, or true.
    const ONE: Self;
    /// The type's name in C++.
    const C_NAME: &'static str;
    /// The header that [`C_NAME`](Self::C_NAME) needs; `None` for C's own number types.
    const C_DEP: Option<&'static str>;
    /// Whether this is an integer or bool.
    const INTEGRAL: bool;
    /// The tag of tensors that hold this type.
    const SCALAR_TYPE: ET_ScalarType;

    /// The nearest `f64`.
    fn to_f64(&self) -> f64;

    /// Converts as a cast of a `Double` tensor does, which is not how `as` does: an integer keeps
    /// the low bits of what does not fit, and narrow floats are reached through `f32`.
    fn from_f64(value: f64) -> Self;
}

macro_rules! truncate {
    ($name:ident -> $int:ty) => {
        /// Rounds towards zero. NaN and what does not fit give the minimum, as on x86.
        #[inline(always)]
        pub(crate) fn $name(value: f64) -> $int {
            const LOWEST: f64 = <$int>::MIN as f64;
            let fitting = if value.abs() < -LOWEST { value } else { LOWEST };
            // SAFETY: `fitting` is finite and in range. `as` would keep loops from vectorising.
            unsafe { fitting.to_int_unchecked() }
        }
    };
}

truncate!(truncate_to_i32 -> i32);
truncate!(truncate_to_i64 -> i64);

/// As [`truncate_to_i64`], but for what fits only `u64`.
#[inline(always)]
pub(crate) fn truncate_to_u64(value: f64) -> u64 {
    const HALF: f64 = (1_u64 << 63) as f64;
    let wrapped = if (HALF..2.0 * HALF).contains(&value) { value - 2.0 * HALF } else { value };
    truncate_to_i64(wrapped) as u64
}

macro_rules! dtype {
    ($ty:ty, $tag:ident, $c_name:expr, $c_dep:expr, $zero:expr, $one:expr,
     |$x:ident| $to_f64:expr, $from_f64:expr) => {
        impl private::Sealed for $ty {}

        impl DType for $ty {
            const ZERO: Self = $zero;
            const ONE: Self = $one;
            const C_NAME: &'static str = $c_name;
            const C_DEP: Option<&'static str> = $c_dep;
            const INTEGRAL: bool = Self::SCALAR_TYPE.is_integral();
            const SCALAR_TYPE: ET_ScalarType = ET_ScalarType::$tag;

            #[inline]
            fn to_f64(&self) -> f64 {
                let $x = *self;
                $to_f64
            }

            #[inline]
            fn from_f64($x: f64) -> Self {
                $from_f64
            }
        }

        const _: () = assert!(size_of::<$ty>() == ET_ScalarType::$tag.element_size());
    };
}

macro_rules! integers {
    ($($ty:ty, $tag:ident, $c_name:literal, $truncate:ident;)*) => {$(
        dtype!($ty, $tag, $c_name, None, 0, 1, |x| x as f64, $truncate(x) as $ty);
    )*};
}

macro_rules! narrow_floats {
    ($($ty:ty, $tag:ident, $scope:literal;)*) => {$(
        dtype!(
            $ty,
            $tag,
            concat!("executorch::runtime::etensor::", $scope, stringify!($tag)),
            Some("executorch/runtime/core/portable_type/scalar_type.h"),
            <$ty>::ZERO,
            <$ty>::ONE,
            |x| x.to_f32().into(),
            <$ty>::from_f32(x as f32)
        );
    )*};
}

dtype!(bool, Bool, "bool", None, false, true, |x| x.into(), x != 0.0);
dtype!(f32, Float, "float", None, 0.0, 1.0, |x| x.into(), x as f32);
dtype!(f64, Double, "double", None, 0.0, 1.0, |x| x, x);

integers! {
    u8, Byte, "uint8_t", truncate_to_i32;
    i8, Char, "int8_t", truncate_to_i32;
    u16, UInt16, "uint16_t", truncate_to_i32;
    i16, Short, "int16_t", truncate_to_i32;
    u32, UInt32, "uint32_t", truncate_to_i64;
    i32, Int, "int32_t", truncate_to_i32;
    u64, UInt64, "uint64_t", truncate_to_u64;
    i64, Long, "int64_t", truncate_to_i64;
}

narrow_floats! {
    f16, Half, "";
    bf16, BFloat16, "";
    F8E5M2, Float8_e5m2, "unused_dtype::";
    F8E4M3Fn, Float8_e4m3fn, "unused_dtype::";
    F8E5M2Fnuz, Float8_e5m2fnuz, "unused_dtype::";
    F8E4M3Fnuz, Float8_e4m3fnuz, "unused_dtype::";
}
