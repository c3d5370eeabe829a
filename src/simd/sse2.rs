//! SSE2, which every x86-64 CPU has.

use core::arch::x86_64::*;

use bytemuck::must_cast as cast;

use super::{Backend, LANES};

#[derive(Clone, Copy)]
pub struct Sse2;

impl Backend for Sse2 {
    type F32 = [__m128; 4];
    type F64 = [__m128d; 8];
    type I32 = [__m128i; 4];
    type Mask = [__m128i; 4];

    const REGISTER_LANES: usize = 4;
    const REGISTERS: usize = 4;

    #[inline(never)]
    fn vectorize<R>(self, body: impl FnOnce() -> R) -> R {
        body()
    }

    per_register! { [0 1 2 3]
        fn splat_f32(; value: f32) -> F32 = _mm_set1_ps(value);
        fn add_f32(a: F32, b: F32) -> F32 = _mm_add_ps(a, b);
        fn sub_f32(a: F32, b: F32) -> F32 = _mm_sub_ps(a, b);
        fn mul_f32(a: F32, b: F32) -> F32 = _mm_mul_ps(a, b);
        fn div_f32(a: F32, b: F32) -> F32 = _mm_div_ps(a, b);
        fn sqrt_f32(a: F32) -> F32 = _mm_sqrt_ps(a);
        fn min_f32(a: F32, b: F32) -> F32 = _mm_min_ps(a, b);
        fn max_f32(a: F32, b: F32) -> F32 = _mm_max_ps(a, b);
        fn lt_f32(a: F32, b: F32) -> Mask = _mm_castps_si128(_mm_cmplt_ps(a, b));
        fn le_f32(a: F32, b: F32) -> Mask = _mm_castps_si128(_mm_cmple_ps(a, b));
        fn eq_f32(a: F32, b: F32) -> Mask = _mm_castps_si128(_mm_cmpeq_ps(a, b));
        fn and_ordered(mask: Mask, a: F32, b: F32) -> Mask =
            _mm_and_si128(mask, _mm_castps_si128(_mm_cmpord_ps(a, b)));
        fn unordered_f32(a: F32, b: F32) -> Mask = _mm_castps_si128(_mm_cmpunord_ps(a, b));
        fn f32_to_bits(a: F32) -> I32 = _mm_castps_si128(a);
        fn f32_from_bits(a: I32) -> F32 = _mm_castsi128_ps(a);
        fn truncate_to_i32(a: F32) -> I32 = _mm_cvttps_epi32(a);
        fn i32_to_f32(a: I32) -> F32 = _mm_cvtepi32_ps(a);

        fn splat_i32(; value: i32) -> I32 = _mm_set1_epi32(value);
        fn add_i32(a: I32, b: I32) -> I32 = _mm_add_epi32(a, b);
        fn sub_i32(a: I32, b: I32) -> I32 = _mm_sub_epi32(a, b);
        fn mul_i32(a: I32, b: I32) -> I32 = _mm_unpacklo_epi32(
            _mm_shuffle_epi32::<0b10_00>(_mm_mul_epu32(a, b)),
            _mm_shuffle_epi32::<0b10_00>(_mm_mul_epu32(_mm_srli_epi64::<32>(a), _mm_srli_epi64::<32>(b))),
        );
        fn max_u8(a: I32, b: I32) -> I32 = _mm_max_epu8(a, b);
        fn multiply_pairs(a: I32, b: I32) -> I32 = _mm_madd_epi16(a, b);
        fn and_i32(a: I32, b: I32) -> I32 = _mm_and_si128(a, b);
        fn or_i32(a: I32, b: I32) -> I32 = _mm_or_si128(a, b);
        fn xor_i32(a: I32, b: I32) -> I32 = _mm_xor_si128(a, b);
        fn shl_i32(a: I32; bits: u32) -> I32 = _mm_sll_epi32(a, _mm_cvtsi32_si128(bits as i32));
        fn shr_i32(a: I32; bits: u32) -> I32 = _mm_srl_epi32(a, _mm_cvtsi32_si128(bits as i32));
        fn lt_i32(a: I32, b: I32) -> Mask = _mm_cmplt_epi32(a, b);
        fn eq_i32(a: I32, b: I32) -> Mask = _mm_cmpeq_epi32(a, b);

        fn or_mask(a: Mask, b: Mask) -> Mask = _mm_or_si128(a, b);
        fn and_mask(a: Mask, b: Mask) -> Mask = _mm_and_si128(a, b);
        fn not_mask(a: Mask) -> Mask = _mm_xor_si128(a, _mm_set1_epi32(-1));
        fn select(mask: Mask, yes: I32, no: I32) -> I32 =
            _mm_or_si128(_mm_and_si128(mask, yes), _mm_andnot_si128(mask, no));
    }

    per_register! { [0 1 2 3 4 5 6 7]
        fn add_f64(a: F64, b: F64) -> F64 = _mm_add_pd(a, b);
        fn sub_f64(a: F64, b: F64) -> F64 = _mm_sub_pd(a, b);
        fn mul_f64(a: F64, b: F64) -> F64 = _mm_mul_pd(a, b);
        fn div_f64(a: F64, b: F64) -> F64 = _mm_div_pd(a, b);
    }

    #[inline(always)]
    fn fuses(self) -> bool {
        cfg!(target_feature = "fma")
    }

    #[cfg(target_feature = "fma")]
    per_register! { [0 1 2 3]
        fn mul_add_f32(a: F32, b: F32, c: F32) -> F32 = _mm_fmadd_ps(a, b, c);
    }

    #[cfg(not(target_feature = "fma"))]
    #[inline(always)]
    fn mul_add_f32(self, a: Self::F32, b: Self::F32, c: Self::F32) -> Self::F32 {
        cast(super::emulate::mul_add(&cast(a), &cast(b), &cast(c)))
    }

    #[inline(always)]
    fn min_i32(self, a: Self::I32, b: Self::I32) -> Self::I32 {
        self.select(self.lt_i32(a, b), a, b)
    }

    #[inline(always)]
    fn max_i32(self, a: Self::I32, b: Self::I32) -> Self::I32 {
        self.select(self.lt_i32(a, b), b, a)
    }

    #[inline(always)]
    fn widen_u8(self, lanes: [u8; LANES]) -> Self::I32 {
        self.widen_u16(cast(interleave::<1>(lanes, [0; 16])))
    }

    #[inline(always)]
    fn widen_u16(self, lanes: [u16; LANES]) -> Self::I32 {
        let [low, high] = cast(lanes);
        cast([interleave::<2>(low, [0; 16]), interleave::<2>(high, [0; 16])])
    }

    #[inline(always)]
    fn zip_i32(self, a: Self::I32, b: Self::I32) -> [Self::I32; 2] {
        cast(per_register!(@each [0 1 2 3], i, { interleave::<4>(cast(a[i]), cast(b[i])) }))
    }

    #[inline(always)]
    fn zip_i64(self, a: Self::I32, b: Self::I32) -> [Self::I32; 2] {
        cast(per_register!(@each [0 1 2 3], i, { interleave::<8>(cast(a[i]), cast(b[i])) }))
    }

    per_vector! {
        fn unzip_f32(a: Self::F32, b: Self::F32) -> [Self::F32; 2] {
            let all: [__m128; 8] = cast([a, b]);
            [
                per_register!(@each [0 2 4 6], i, { _mm_shuffle_ps::<0x88>(all[i], all[i + 1]) }),
                per_register!(@each [0 2 4 6], i, { _mm_shuffle_ps::<0xdd>(all[i], all[i + 1]) }),
            ]
        }
        fn swap_lanes(a: Self::I32, distance: usize) -> Self::I32 {
            match distance {
                1 => per_register!(@each [0 1 2 3], i, { _mm_shuffle_epi32::<0b10_11_00_01>(a[i]) }),
                2 => per_register!(@each [0 1 2 3], i, { _mm_shuffle_epi32::<0b01_00_11_10>(a[i]) }),
                4 => [a[1], a[0], a[3], a[2]],
                _ => [a[2], a[3], a[0], a[1]],
            }
        }
        fn mask_bits(mask: Self::Mask) -> u16 {
            let [a, b, c, d] = mask;
            _mm_movemask_epi8(_mm_packs_epi16(_mm_packs_epi32(a, b), _mm_packs_epi32(c, d))) as u16
        }
        fn f64_to_f32(a: Self::F64) -> Self::F32 {
            per_register!(@each [0 2 4 6], i, { _mm_movelh_ps(_mm_cvtpd_ps(a[i]), _mm_cvtpd_ps(a[i + 1])) })
        }
        fn f32_to_f64(a: Self::F32) -> Self::F64 {
            cast(per_register!(@each [0 1 2 3], i, {
                [_mm_cvtps_pd(a[i]), _mm_cvtps_pd(_mm_movehl_ps(a[i], a[i]))]
            }))
        }
        fn widen_i8(lanes: [i8; LANES]) -> Self::I32 {
            let [low, high] = interleave::<1>(cast(lanes), cast(lanes));
            let spread: Self::I32 = cast([interleave::<2>(low, low), interleave::<2>(high, high)]);
            per_register!(@each [0 1 2 3], i, { _mm_srai_epi32::<24>(spread[i]) })
        }
        fn widen_i16(lanes: [i16; LANES]) -> Self::I32 {
            let [low, high] = cast(lanes);
            let spread: Self::I32 = cast([interleave::<2>(low, low), interleave::<2>(high, high)]);
            per_register!(@each [0 1 2 3], i, { _mm_srai_epi32::<16>(spread[i]) })
        }
        fn low_u8(a: Self::I32) -> [u8; LANES] {
            let [a, b, c, d] = Sse2.and_i32(a, Sse2.splat_i32(0xff));
            cast(_mm_packus_epi16(_mm_packs_epi32(a, b), _mm_packs_epi32(c, d)))
        }
        fn low_u16(a: Self::I32) -> [u16; LANES] {
            // The only pack saturates as signed, so extend the low half's sign first.
            let [a, b, c, d] =
                per_register!(@each [0 1 2 3], i, { _mm_srai_epi32::<16>(_mm_slli_epi32::<16>(a[i])) });
            cast([_mm_packs_epi32(a, b), _mm_packs_epi32(c, d)])
        }
    }
}

/// Alternates the `SIZE`-byte elements of `a` and `b`.
#[inline(always)]
pub(crate) fn interleave<const SIZE: usize>(a: [u8; 16], b: [u8; 16]) -> [[u8; 16]; 2] {
    let (a, b) = (cast(a), cast(b));
    // SAFETY: this module is built only for targets with SSE2, and these touch no memory.
    cast(unsafe {
        match SIZE {
            1 => [_mm_unpacklo_epi8(a, b), _mm_unpackhi_epi8(a, b)],
            2 => [_mm_unpacklo_epi16(a, b), _mm_unpackhi_epi16(a, b)],
            4 => [_mm_unpacklo_epi32(a, b), _mm_unpackhi_epi32(a, b)],
            8 => [_mm_unpacklo_epi64(a, b), _mm_unpackhi_epi64(a, b)],
            _ => [a, b],
        }
    })
}
