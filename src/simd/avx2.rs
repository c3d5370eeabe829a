//! AVX2, with F16C and FMA.

use core::arch::x86_64::*;

use bytemuck::must_cast as cast;

use super::{BYTE_LANES, Backend, LANES};

#[derive(Clone, Copy)]
pub struct Avx2(());

impl Avx2 {
    pub(super) fn is_supported() -> bool {
        x86_has!("avx2", "f16c", "fma")
    }

    /// # Safety
    ///
    /// [`Self::is_supported`] must be true.
    pub(super) const unsafe fn new_unchecked() -> Self {
        Self(())
    }
}

const NEAREST: i32 = _MM_FROUND_TO_NEAREST_INT;
/// Puts in order the quarters of a register whose halves were each made from two sources.
const UNMIX: i32 = 0b11_01_10_00;

impl Backend for Avx2 {
    type F32 = [__m256; 2];
    type F64 = [__m256d; 4];
    type I32 = [__m256i; 2];
    type Mask = [__m256; 2];

    const REGISTER_LANES: usize = 8;
    const REGISTERS: usize = 8;

    #[inline(always)]
    fn vectorize<R>(self, body: impl FnOnce() -> R) -> R {
        #[target_feature(enable = "avx2,f16c,fma")]
        fn enabled<R>(body: impl FnOnce() -> R) -> R {
            body()
        }
        // SAFETY: `self` proves that `is_supported` found each of those features.
        unsafe { enabled(body) }
    }

    per_register! { [0 1]
        fn splat_f32(; value: f32) -> F32 = _mm256_set1_ps(value);
        fn add_f32(a: F32, b: F32) -> F32 = _mm256_add_ps(a, b);
        fn sub_f32(a: F32, b: F32) -> F32 = _mm256_sub_ps(a, b);
        fn mul_f32(a: F32, b: F32) -> F32 = _mm256_mul_ps(a, b);
        fn div_f32(a: F32, b: F32) -> F32 = _mm256_div_ps(a, b);
        fn sqrt_f32(a: F32) -> F32 = _mm256_sqrt_ps(a);
        fn min_f32(a: F32, b: F32) -> F32 = _mm256_min_ps(a, b);
        fn max_f32(a: F32, b: F32) -> F32 = _mm256_max_ps(a, b);
        fn mul_add_f32(a: F32, b: F32, c: F32) -> F32 = _mm256_fmadd_ps(a, b, c);
        fn round_f32(a: F32) -> F32 = _mm256_round_ps::<NEAREST>(a);
        fn lt_f32(a: F32, b: F32) -> Mask = _mm256_cmp_ps::<_CMP_LT_OQ>(a, b);
        fn le_f32(a: F32, b: F32) -> Mask = _mm256_cmp_ps::<_CMP_LE_OQ>(a, b);
        fn eq_f32(a: F32, b: F32) -> Mask = _mm256_cmp_ps::<_CMP_EQ_OQ>(a, b);
        fn and_ordered(mask: Mask, a: F32, b: F32) -> Mask =
            _mm256_and_ps(mask, _mm256_cmp_ps::<_CMP_ORD_Q>(a, b));
        fn unordered_f32(a: F32, b: F32) -> Mask = _mm256_cmp_ps::<_CMP_UNORD_Q>(a, b);
        fn f32_to_bits(a: F32) -> I32 = _mm256_castps_si256(a);
        fn f32_from_bits(a: I32) -> F32 = _mm256_castsi256_ps(a);
        fn truncate_to_i32(a: F32) -> I32 = _mm256_cvttps_epi32(a);
        fn i32_to_f32(a: I32) -> F32 = _mm256_cvtepi32_ps(a);

        fn splat_i32(; value: i32) -> I32 = _mm256_set1_epi32(value);
        fn add_i32(a: I32, b: I32) -> I32 = _mm256_add_epi32(a, b);
        fn sub_i32(a: I32, b: I32) -> I32 = _mm256_sub_epi32(a, b);
        fn mul_i32(a: I32, b: I32) -> I32 = _mm256_mullo_epi32(a, b);
        fn min_i32(a: I32, b: I32) -> I32 = _mm256_min_epi32(a, b);
        fn max_i32(a: I32, b: I32) -> I32 = _mm256_max_epi32(a, b);
        fn max_u8(a: I32, b: I32) -> I32 = _mm256_max_epu8(a, b);
        fn multiply_pairs(a: I32, b: I32) -> I32 = _mm256_madd_epi16(a, b);
        fn and_i32(a: I32, b: I32) -> I32 = _mm256_and_si256(a, b);
        fn or_i32(a: I32, b: I32) -> I32 = _mm256_or_si256(a, b);
        fn xor_i32(a: I32, b: I32) -> I32 = _mm256_xor_si256(a, b);
        fn shl_i32(a: I32; bits: u32) -> I32 = _mm256_sllv_epi32(a, _mm256_set1_epi32(bits as i32));
        fn shr_i32(a: I32; bits: u32) -> I32 = _mm256_srlv_epi32(a, _mm256_set1_epi32(bits as i32));
        fn lt_i32(a: I32, b: I32) -> Mask = _mm256_castsi256_ps(_mm256_cmpgt_epi32(b, a));
        fn eq_i32(a: I32, b: I32) -> Mask = _mm256_castsi256_ps(_mm256_cmpeq_epi32(a, b));

        fn or_mask(a: Mask, b: Mask) -> Mask = _mm256_or_ps(a, b);
        fn and_mask(a: Mask, b: Mask) -> Mask = _mm256_and_ps(a, b);
        fn not_mask(a: Mask) -> Mask = _mm256_xor_ps(a, _mm256_castsi256_ps(_mm256_set1_epi32(-1)));
        fn select(mask: Mask, yes: I32, no: I32) -> I32 = _mm256_castps_si256(
            _mm256_blendv_ps(_mm256_castsi256_ps(no), _mm256_castsi256_ps(yes), mask)
        );
    }

    per_register! { [0 1 2 3]
        fn add_f64(a: F64, b: F64) -> F64 = _mm256_add_pd(a, b);
        fn sub_f64(a: F64, b: F64) -> F64 = _mm256_sub_pd(a, b);
        fn mul_f64(a: F64, b: F64) -> F64 = _mm256_mul_pd(a, b);
        fn div_f64(a: F64, b: F64) -> F64 = _mm256_div_pd(a, b);
    }

    per_vector! {
        fn transpose_quads(quad: impl Fn(usize) -> [u8; 16]) -> [Self::I32; 4] {
            let [low, high] = per_register!(@each [0 8], first, {
                let [a, b, c, d] = per_register!(@each [0 1 2 3], i, {
                    _mm256_setr_m128i(cast(quad(first + i)), cast(quad(first + i + 4)))
                });
                let (a, b) = (_mm256_unpacklo_epi32(a, b), _mm256_unpackhi_epi32(a, b));
                let (c, d) = (_mm256_unpacklo_epi32(c, d), _mm256_unpackhi_epi32(c, d));
                [
                    _mm256_unpacklo_epi64(a, c), _mm256_unpackhi_epi64(a, c),
                    _mm256_unpacklo_epi64(b, d), _mm256_unpackhi_epi64(b, d),
                ]
            });
            per_register!(@each [0 1 2 3], i, { [low[i], high[i]] })
        }
        fn zip_i32(a: Self::I32, b: Self::I32) -> [Self::I32; 2] {
            per_register!(@each [0 1], i, {
                let (low, high) = (_mm256_unpacklo_epi32(a[i], b[i]), _mm256_unpackhi_epi32(a[i], b[i]));
                [_mm256_permute2x128_si256::<0x20>(low, high), _mm256_permute2x128_si256::<0x31>(low, high)]
            })
        }
        fn zip_i64(a: Self::I32, b: Self::I32) -> [Self::I32; 2] {
            per_register!(@each [0 1], i, {
                let (low, high) = (_mm256_unpacklo_epi64(a[i], b[i]), _mm256_unpackhi_epi64(a[i], b[i]));
                [_mm256_permute2x128_si256::<0x20>(low, high), _mm256_permute2x128_si256::<0x31>(low, high)]
            })
        }
        fn unzip_f32(a: Self::F32, b: Self::F32) -> [Self::F32; 2] {
            let [[a, b], [c, d]] = per_register!(@each [0 1], i, {
                let [low, high] = [a, b][i];
                let (even, odd) = (_mm256_shuffle_ps::<0x88>(low, high), _mm256_shuffle_ps::<0xdd>(low, high));
                [_mm256_permute4x64_epi64::<UNMIX>(cast(even)), _mm256_permute4x64_epi64::<UNMIX>(cast(odd))]
            });
            cast([a, c, b, d])
        }
        fn pack_bytes(a: [Self::I32; 4], bits: u32) -> Self::I32 {
            let order = _mm256_broadcastsi128_si256(_mm_setr_epi8(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15));
            per_register!(@each [0 1], i, {
                let [a, b, c, d] = per_register!(@each [0 1 2 3], byte, {
                    _mm256_srav_epi32(a[byte][i], _mm256_set1_epi32(bits as i32))
                });
                _mm256_shuffle_epi8(_mm256_packus_epi16(_mm256_packs_epi32(a, b), _mm256_packs_epi32(c, d)), order)
            })
        }
        fn swap_lanes(a: Self::I32, distance: usize) -> Self::I32 {
            match distance {
                1 => per_register!(@each [0 1], i, { _mm256_shuffle_epi32::<0b10_11_00_01>(a[i]) }),
                2 => per_register!(@each [0 1], i, { _mm256_shuffle_epi32::<0b01_00_11_10>(a[i]) }),
                4 => per_register!(@each [0 1], i, { _mm256_permute2x128_si256::<1>(a[i], a[i]) }),
                _ => [a[1], a[0]],
            }
        }
        fn mask_bits(mask: Self::Mask) -> u16 {
            (_mm256_movemask_ps(mask[0]) | (_mm256_movemask_ps(mask[1]) << 8)) as u16
        }
        fn f64_to_f32(a: Self::F64) -> Self::F32 {
            per_register!(@each [0 2], i, { _mm256_setr_m128(_mm256_cvtpd_ps(a[i]), _mm256_cvtpd_ps(a[i + 1])) })
        }
        fn f32_to_f64(a: Self::F32) -> Self::F64 {
            let [a, b, c, d]: [__m128; 4] = cast(a);
            [_mm256_cvtps_pd(a), _mm256_cvtps_pd(b), _mm256_cvtps_pd(c), _mm256_cvtps_pd(d)]
        }
        fn widen_u8(lanes: [u8; LANES]) -> Self::I32 {
            let [low, high]: [i64; 2] = cast(lanes);
            let (low, high) = (_mm_cvtsi64_si128(low), _mm_cvtsi64_si128(high));
            [_mm256_cvtepu8_epi32(low), _mm256_cvtepu8_epi32(high)]
        }
        fn widen_i8(lanes: [i8; LANES]) -> Self::I32 {
            let [low, high]: [i64; 2] = cast(lanes);
            let (low, high) = (_mm_cvtsi64_si128(low), _mm_cvtsi64_si128(high));
            [_mm256_cvtepi8_epi32(low), _mm256_cvtepi8_epi32(high)]
        }
        fn widen_u16(lanes: [u16; LANES]) -> Self::I32 {
            let [low, high] = cast(lanes);
            [_mm256_cvtepu16_epi32(low), _mm256_cvtepu16_epi32(high)]
        }
        fn widen_i16(lanes: [i16; LANES]) -> Self::I32 {
            let [low, high] = cast(lanes);
            [_mm256_cvtepi16_epi32(low), _mm256_cvtepi16_epi32(high)]
        }
        fn try_round_to_i8(a: [Self::F32; 4], offset: i16) -> Option<[i8; 4 * LANES]> {
            let words = per_register!(@each [0 1 2 3], i, {
                _mm256_packs_epi32(_mm256_cvtps_epi32(a[i][0]), _mm256_cvtps_epi32(a[i][1]))
            });
            // NaN and what is too large have both become the minimum.
            let least = _mm256_min_epi16(_mm256_min_epi16(words[0], words[1]), _mm256_min_epi16(words[2], words[3]));
            if _mm256_movemask_epi8(_mm256_cmpeq_epi16(least, _mm256_set1_epi16(i16::MIN))) != 0 {
                return None;
            }
            let (offset, order) = (_mm256_set1_epi16(offset), _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
            let words = per_register!(@each [0 1 2 3], i, { _mm256_adds_epi16(words[i], offset) });
            Some(cast(per_register!(@each [0 2], i, {
                _mm256_permutevar8x32_epi32(_mm256_packs_epi16(words[i], words[i + 1]), order)
            })))
        }
        fn look_up(table: &[u8; 256], bytes: [u8; BYTE_LANES]) -> [u8; BYTE_LANES] {
            let (rows, bytes): ([__m128i; 16], [__m256i; 2]) = (cast(*table), cast(bytes));
            cast(per_register!(@each [0 1], i, {
                // A shuffle reads the low four bits, and gives zero if the top one is set.
                let (low, high) = (bytes[i], _mm256_xor_si256(bytes[i], _mm256_set1_epi8(i8::MIN)));
                let eight = per_register!(@each [0 1 2 3 4 5 6 7], row, {
                    _mm256_or_si256(
                        _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(rows[row]), low),
                        _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(rows[row + 8]), high),
                    )
                });
                // Each of the other three bits, moved to the top, halves the choice.
                let four = per_register!(@each [0 2 4 6], row, {
                    _mm256_blendv_epi8(eight[row], eight[row + 1], _mm256_slli_epi16::<3>(low))
                });
                let two = per_register!(@each [0 2], row, {
                    _mm256_blendv_epi8(four[row], four[row + 1], _mm256_slli_epi16::<2>(low))
                });
                _mm256_blendv_epi8(two[0], two[1], _mm256_slli_epi16::<1>(low))
            }))
        }
        fn low_u8(a: Self::I32) -> [u8; LANES] {
            let low = _mm256_set1_epi32(0xff);
            let words = _mm256_packus_epi32(_mm256_and_si256(a[0], low), _mm256_and_si256(a[1], low));
            let bytes = _mm256_packus_epi16(words, words);
            // Packing works within each half of a register, which leaves the groups of four mixed.
            let order = _mm256_setr_epi32(0, 4, 1, 5, 0, 0, 0, 0);
            cast(_mm256_castsi256_si128(_mm256_permutevar8x32_epi32(bytes, order)))
        }
        fn low_u16(a: Self::I32) -> [u16; LANES] {
            let low = _mm256_set1_epi32(0xffff);
            let words = _mm256_packus_epi32(_mm256_and_si256(a[0], low), _mm256_and_si256(a[1], low));
            cast(_mm256_permute4x64_epi64::<UNMIX>(words))
        }
        fn f16_to_f32(lanes: [u16; LANES]) -> Self::F32 {
            // By way of one register, or the compiler works out the lanes in halves too.
            let both: __m256i = cast(lanes);
            let (low, high) = (_mm256_castsi256_si128(both), _mm256_extracti128_si256::<1>(both));
            [_mm256_cvtph_ps(low), _mm256_cvtph_ps(high)]
        }
        fn f32_to_f16(a: Self::F32) -> [u16; LANES] {
            cast([_mm256_cvtps_ph::<NEAREST>(a[0]), _mm256_cvtps_ph::<NEAREST>(a[1])])
        }
    }
}
