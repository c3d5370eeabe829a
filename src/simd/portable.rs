//! Plain Rust, a lane at a time, for any CPU.

use half::f16;

use super::fused::Fused;
use super::{Backend, LANES, emulate};

#[derive(Clone, Copy)]
pub struct Portable;

/// Methods of [`Backend`] as loops, which the compiler may keep rolled where code must be small.
macro_rules! per_lane {
    ($(
        fn $name:ident($($vector:ident: $lane:ty),* $(; $plain:ident: $ty:ty)?) -> $result:ty
            = $body:expr;
    )*) => {$(
        #[inline]
        fn $name(self $(, $vector: [$lane; LANES])* $(, $plain: $ty)?) -> [$result; LANES] {
            core::array::from_fn(|_lane| {
                $(let $vector = $vector[_lane];)*
                $body
            })
        }
    )*};
}

impl Backend for Portable {
    type F32 = [f32; LANES];
    type F64 = [f64; LANES];
    type I32 = [i32; LANES];
    type Mask = [bool; LANES];

    const REGISTER_LANES: usize = LANES;
    const REGISTERS: usize = 2;

    #[inline(never)]
    fn vectorize<R>(self, body: impl FnOnce() -> R) -> R {
        body()
    }

    #[inline(always)]
    fn fuses(self) -> bool {
        Fused::detect().is_some()
    }

    #[inline]
    fn mul_add_f32(self, a: Self::F32, b: Self::F32, c: Self::F32) -> Self::F32 {
        match Fused::detect() {
            Some(fused) => core::array::from_fn(|lane| fused.mul_add(a[lane], b[lane], c[lane])),
            None => emulate::mul_add(&a, &b, &c),
        }
    }

    /// Sums stay in registers only if no loop indexes them.
    #[inline(always)]
    fn add_product_f32(self, a: f32, b: Self::F32, c: Self::F32) -> Self::F32 {
        let Some(fused) = Fused::detect() else { return self.mul_add_f32([a; LANES], b, c) };
        macro_rules! lanes {
            ($($lane:literal)*) => { [$(fused.mul_add(a, b[$lane], c[$lane])),*] };
        }
        lanes!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15)
    }

    fn mask_bits(self, mask: Self::Mask) -> u16 {
        mask.iter().rfold(0, |bits, &lane| (bits << 1) | u16::from(lane))
    }

    #[inline]
    fn swap_lanes(self, a: Self::I32, distance: usize) -> Self::I32 {
        core::array::from_fn(|lane| a[lane ^ distance])
    }

    #[inline]
    fn zip_i32(self, a: Self::I32, b: Self::I32) -> [Self::I32; 2] {
        [0, 8].map(|first| core::array::from_fn(|lane| [a, b][lane % 2][first + lane / 2]))
    }

    #[inline]
    fn zip_i64(self, a: Self::I32, b: Self::I32) -> [Self::I32; 2] {
        [0, 8].map(|first| {
            core::array::from_fn(|lane| [a, b][lane / 2 % 2][first + lane / 4 * 2 + lane % 2])
        })
    }

    #[inline]
    fn unzip_f32(self, a: Self::F32, b: Self::F32) -> [Self::F32; 2] {
        [0, 1].map(|odd| core::array::from_fn(|lane| [&a, &b][lane / 8][lane % 8 * 2 + odd]))
    }

    per_lane! {
        fn splat_f32(; value: f32) -> f32 = value;
        fn add_f32(a: f32, b: f32) -> f32 = a + b;
        fn sub_f32(a: f32, b: f32) -> f32 = a - b;
        fn mul_f32(a: f32, b: f32) -> f32 = a * b;
        fn div_f32(a: f32, b: f32) -> f32 = a / b;
        fn sqrt_f32(a: f32) -> f32 = libm::sqrtf(a);
        fn min_f32(a: f32, b: f32) -> f32 = if a < b { a } else { b };
        fn max_f32(a: f32, b: f32) -> f32 = if a > b { a } else { b };
        fn lt_f32(a: f32, b: f32) -> bool = a < b;
        fn le_f32(a: f32, b: f32) -> bool = a <= b;
        fn eq_f32(a: f32, b: f32) -> bool = a == b;
        fn and_ordered(mask: bool, a: f32, b: f32) -> bool = mask && !a.is_nan() && !b.is_nan();
        fn unordered_f32(a: f32, b: f32) -> bool = a.is_nan() || b.is_nan();
        fn f32_to_bits(a: f32) -> i32 = a.to_bits() as i32;
        fn f32_from_bits(a: i32) -> f32 = f32::from_bits(a as u32);
        fn truncate_to_i32(a: f32) -> i32 = if a < -(i32::MIN as f32) { a as i32 } else { i32::MIN };
        fn i32_to_f32(a: i32) -> f32 = a as f32;

        fn splat_i32(; value: i32) -> i32 = value;
        fn add_i32(a: i32, b: i32) -> i32 = a.wrapping_add(b);
        fn sub_i32(a: i32, b: i32) -> i32 = a.wrapping_sub(b);
        fn mul_i32(a: i32, b: i32) -> i32 = a.wrapping_mul(b);
        fn min_i32(a: i32, b: i32) -> i32 = a.min(b);
        fn max_i32(a: i32, b: i32) -> i32 = a.max(b);
        fn max_u8(a: i32, b: i32) -> i32 =
            i32::from_ne_bytes(core::array::from_fn(|at| a.to_ne_bytes()[at].max(b.to_ne_bytes()[at])));
        fn multiply_pairs(a: i32, b: i32) -> i32 =
            (i32::from(a as i16) * i32::from(b as i16)).wrapping_add((a >> 16) * (b >> 16));
        fn and_i32(a: i32, b: i32) -> i32 = a & b;
        fn or_i32(a: i32, b: i32) -> i32 = a | b;
        fn xor_i32(a: i32, b: i32) -> i32 = a ^ b;
        fn shl_i32(a: i32; bits: u32) -> i32 = a << bits;
        fn shr_i32(a: i32; bits: u32) -> i32 = (a as u32 >> bits) as i32;
        fn lt_i32(a: i32, b: i32) -> bool = a < b;
        fn eq_i32(a: i32, b: i32) -> bool = a == b;

        fn or_mask(a: bool, b: bool) -> bool = a | b;
        fn and_mask(a: bool, b: bool) -> bool = a & b;
        fn not_mask(a: bool) -> bool = !a;
        fn select(mask: bool, yes: i32, no: i32) -> i32 = if mask { yes } else { no };

        fn f32_to_f64(a: f32) -> f64 = a.into();
        fn f64_to_f32(a: f64) -> f32 = a as f32;
        fn add_f64(a: f64, b: f64) -> f64 = a + b;
        fn sub_f64(a: f64, b: f64) -> f64 = a - b;
        fn mul_f64(a: f64, b: f64) -> f64 = a * b;
        fn div_f64(a: f64, b: f64) -> f64 = a / b;

        fn widen_u8(a: u8) -> i32 = a.into();
        fn widen_i8(a: i8) -> i32 = a.into();
        fn widen_u16(a: u16) -> i32 = a.into();
        fn widen_i16(a: i16) -> i32 = a.into();
        fn low_u8(a: i32) -> u8 = a as u8;
        fn low_u16(a: i32) -> u16 = a as u16;

        // Emulating these by whole vectors would take a kilobyte of a microcontroller's stack.
        fn f16_to_f32(a: u16) -> f32 = f16::from_bits(a).to_f32_const();
        fn f32_to_f16(a: f32) -> u16 = f16::from_f32_const(a).to_bits();
    }
}

/// Alternates the `SIZE`-byte elements of `a` and `b`.
#[cfg(not(any(sse2, neon)))]
#[inline]
pub(crate) fn interleave<const SIZE: usize>(a: [u8; 16], b: [u8; 16]) -> [[u8; 16]; 2] {
    bytemuck::must_cast(core::array::from_fn::<u8, 32, _>(|byte| {
        let element = byte / SIZE;
        [&a, &b][element % 2][element / 2 * SIZE + byte % SIZE]
    }))
}
